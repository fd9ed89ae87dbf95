/// How the runtime calls an operator that is a C++ class.
#pragma once

#include "codegen_templates/custom/operator_abi.h"  // IWYU pragma: export
