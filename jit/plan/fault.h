/// How a kernel reports a bad index. The definition is with the templates, because kernels include it too.
#pragma once

#include "codegen_templates/fault.h"  // IWYU pragma: export
