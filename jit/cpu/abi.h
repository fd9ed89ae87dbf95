/// How a compiled kernel is called. The definitions are with the templates, because kernels include them too.
#pragma once

#include "codegen_templates/cpu/abi.h"  // IWYU pragma: export
