/// The opaque node of a collective.
#pragma once

#include <memory>

#include "runtime/device/communicator.h"
#include "runtime/graph/var.h"

namespace jute {

/// Records `exchange` of x as an opaque node with effects, whose result is stopped. A send gives one zero, a receive
/// reads only the dtype and shape of x, and a reduce gives zeros on every rank but its root.
Var record_collective(std::shared_ptr<Communicator> job, const Exchange& exchange, const Var& x);

}  // namespace jute
