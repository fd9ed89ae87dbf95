/// Recurring Programs replay their Plans. Everything here needs the graph's lock.
#pragma once

#include <memory>

#include "runtime/device/device.h"
#include "runtime/sync/snapshot.h"

namespace jute {

/// Gives the loaded Plan of the snapshot's Program. It plans and compiles only if no equal Program has run lately.
std::shared_ptr<Executable> executable_for(const Snapshot& snapshot, Device& device);

void forget_plans();

}  // namespace jute
