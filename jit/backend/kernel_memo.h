/// Spares the planner from writing the same kernel's source twice.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "jit/backend/backend.h"

namespace jute::jit {

/// Remembers the results of Backend::emit_kernel. Writing source is most of planning, and the same kernels recur: in
/// every layer of a network, and in the Programs of a growing sequence, none of which equals the one before.
class KernelMemo {
 public:
  /// Returns exactly what `backend.emit_kernel` would.
  [[nodiscard]] Step emit(const Program& program, const FusedKernel& kernel, const Backend& backend);

 private:
  /// The back end's memo_key, and the kernel as words.
  using Key = std::pair<std::string, std::vector<std::int64_t>>;

  /// In keys and Steps, values and arguments are numbered in the order in which the kernel first mentions them.
  std::map<Key, Step> steps_;
};

}  // namespace jute::jit
