/// How a compiled kernel is called. The definition lies with the templates, because kernels include it too.
#pragma once

#include "codegen_templates/cpu/abi.h"  // IWYU pragma: export
