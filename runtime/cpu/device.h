/// The host's processors as a Device. All work has finished when a call returns.
#pragma once

#include "runtime/device/device.h"

namespace jute::cpu {

Device& device();

}  // namespace jute::cpu
