/// Running the pending graph.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/var.h"

namespace jute {

struct Program;

/// Computes `vars`, and every held pending Var of this thread's making that no operator has consumed, so that nothing
/// pins activations. With no `vars` it is `sync_all`. Other threads can record and sync meanwhile, unless the caller
/// holds the graph's lock.
///
/// A GPU may still be at work when it returns, unless `device_sync` is set.
///
/// An index out of range raises IndexError once, and again whenever a Var that depends on it is asked for. The CPU's
/// are raised here. A GPU's are raised by the first sync after it has found them, so at the latest by one that waits.
void sync(std::span<const Var> vars = {}, bool device_sync = false);

/// Values that are being replaced, as a training step replaces weights, and that are needed again if that fails.
class SavedValues {
 public:
  explicit SavedValues(std::span<const Var> vars);
  ~SavedValues();
  SavedValues(const SavedValues&) = delete;
  SavedValues& operator=(const SavedValues&) = delete;

  /// Syncs `replacements`, and lets go of the saved values. If it throws, the saved values are intact. It checks every
  /// index first, and so can still let the replacements overwrite them.
  void commit(std::span<const Var> replacements);
  /// The saved values, stopped. There are none after `commit` has succeeded.
  std::vector<Var> values() const;

 private:
  std::vector<Node*> nodes_;
};

/// Syncs `var` so that the host can read it, which means waiting if it lies on a device.
void sync_for_host(const Var& var);

/// Runs the opaque nodes with effects that are still waiting, and only what they need.
void run_effects();

/// Whether reading `var` would run nothing.
bool is_computed(const Var& var);

/// Returns the address of the elements, if they lie computed and checked on the host, and else null. It syncs nothing.
/// The address is valid while the caller holds the graph's lock.
const void* computed_data(const Var& var);

/// Returns the Program that would compute `vars`.
Program program_of(std::span<const Var> vars);

/// Describes the kernels that `vars` would take, their source, and why each boundary is there. Nothing is compiled or
/// run.
std::string explain(std::span<const Var> vars);

/// Returns cached memory to the system, and forgets cached plans.
void release_caches();

// For the runtime alone, under the graph's lock.

/// Flush once enough has been recorded, which bounds the pending graph when nobody syncs. Call the first after
/// recording `node`, and the second before making a buffer.
void flush_if_due(const Node& node);
void flush_if_due(std::size_t new_bytes);
/// Computes the unconsumed nodes, and leaves any fault for the next sync to raise.
void flush();
/// Computes `nodes` alone, and leaves any fault for the next sync to raise.
void flush(std::vector<Node*> nodes);
/// A sync that the user did not ask for, and that so does not count towards history's age (history_bound.h).
void sync_eagerly(const Var& var);

}  // namespace jute
