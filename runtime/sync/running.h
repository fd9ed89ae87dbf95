/// Runs one Program, and settles its nodes. Everything here needs the graph's lock, and may release it if the caller
/// has entered it only once.
#pragma once

#include <memory>
#include <span>

#include "runtime/sync/snapshot.h"

namespace jute {

/// Returns a snapshot that can run. If another thread is computing some of the nodes, this waits for them first.
std::unique_ptr<Snapshot> take_snapshot(std::span<Node* const> wanted, std::span<Node* const> replaced = {});

/// Fails the nodes that depend on a value which failed in an earlier run. Returns whether there were any.
bool inherit_failures(const Snapshot& snapshot);

/// Runs the snapshot's Program and settles the nodes that it keeps. If this throws, the graph is as it was. Returns
/// false, with nothing run, if other threads have used the graph while the Program was compiled: take a new snapshot.
bool run(std::unique_ptr<Snapshot> snapshot);

}  // namespace jute
