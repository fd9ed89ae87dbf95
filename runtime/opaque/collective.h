#pragma once

#include <memory>

#include "runtime/device/communicator.h"
#include "runtime/graph/var.h"

namespace jute {

/// The stopped result of `exchange` of x, as an opaque node with effects. A send gives one zero, a receive reads only
/// the dtype and shape of x, and a reduce gives zeros off its root.
Var record_collective(std::shared_ptr<Communicator> job, const Exchange& exchange, const Var& x);

}  // namespace jute
