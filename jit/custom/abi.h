/// How the runtime calls the user's code.
#pragma once

#include "codegen_templates/custom/abi.h"  // IWYU pragma: export
