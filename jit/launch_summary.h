/// What each launch of a Plan does, in the terms of a profile or a drawing.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {

/// Its values are those of the Program as it was recorded.
struct Outline {
  /// Its operations, as "matmul, add, maximum".
  std::string name;
  std::vector<ValueId> reads, writes;
  /// Its heavy value, or else its last.
  ValueId chief = 0;
  /// Each value counts once, and no more of it than a gather takes.
  std::int64_t bytes_read = 0, bytes_written = 0;
  /// Of floats. A multiply-add is two, and any other function one.
  double operations = 0;
};

/// Of the launch that makes `writes` from `reads`, which are values of the simplified Program.
Outline outline_of(const Simplified& simplified, std::span<const ValueId> reads, std::span<const ValueId> writes);

}  // namespace jute::jit
