/// Where time and memory go, by kernel and by the user's line.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device/storage.h"
#include "runtime/device/tensor.h"
#include "runtime/graph/var.h"

namespace jute {

class Snapshot;
struct OpaqueCall;

/// A fused kernel or an opaque node.
struct StepSummary {
  struct Value {
    /// Identifies the value across steps. `id_of` gives that of a Var.
    std::int64_t id;
    TensorType type;
  };

  std::string name;
  std::vector<Value> reads, writes;
  /// These three are counted as in jit/launch_summary.h.
  std::int64_t bytes_read = 0, bytes_written = 0;
  double operations = 0;
};

/// Returns the steps that computing `vars` would take, in order. Nothing is compiled or run.
std::vector<StepSummary> outline(std::span<const Var> vars);
std::int64_t id_of(const Var& var);

/// One run of a fused kernel or an opaque node.
struct ProfileEvent {
  std::string name;
  /// The type of its largest result.
  TensorType type;
  /// Where its main operator was recorded, and under which mark. Empty if that was before profiling began.
  std::string site, mark;
  /// On the steady clock. Compiling is left out.
  std::int64_t start_ns, duration_ns;
  std::int64_t bytes_read, bytes_written;
  double operations;
};

/// Throws ValueError if a profile is being taken. On a GPU, each kernel is waited for meanwhile.
void start_profile();
std::vector<ProfileEvent> stop_profile();
/// Labels the operators that this thread records from now on. Returns the mark that it replaces.
std::string set_profile_mark(std::string mark);

/// The memory in use at its peak, since `watch_memory` was last switched on.
struct MemoryPeak {
  /// The bytes of stored results, by the line that recorded them.
  std::map<std::string, std::int64_t> by_site;
  /// The bytes that the running Program needed besides.
  std::int64_t intermediates = 0;
  std::int64_t total = 0;
};
void watch_memory(bool on);
bool is_watching_memory();
MemoryPeak memory_peak();

/// The runtime calls these under the graph's lock, while the step timer is on. `note_program` and `note_opaque` turn
/// the timer's intervals into events.
namespace profiler {

void note_recorded(const Node& node);
void note_program(const Snapshot& snapshot, const Device& device, std::span<const std::shared_ptr<Storage>> memory);
void note_opaque(const Node& node, const OpaqueCall& call, std::span<const Tensor> inputs);

}  // namespace profiler
}  // namespace jute
