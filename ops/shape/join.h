/// Joining Vars, and taking them apart.
#pragma once

#include <span>
#include <vector>

#include "ops/base/operand.h"

namespace jute {

Var concat(std::span<const Var> parts, int dim = 0);
Var stack(std::span<const Var> parts, int dim = 0);

/// The slice of `length` elements from `start` along `dim`.
Var narrow(const Var& x, int dim, std::int64_t start, std::int64_t length);
/// Splits x into parts of `size` along `dim`; the last may be shorter.
std::vector<Var> split(const Var& x, std::int64_t size, int dim = 0);
/// Splits x into parts of the given sizes, which must add up to the size of `dim`.
std::vector<Var> split_sizes(const Var& x, std::span<const std::int64_t> sizes, int dim = 0);
/// Splits x into at most `count` parts of equal size; the last may be shorter.
std::vector<Var> chunk(const Var& x, std::int64_t count, int dim = 0);
/// Returns each slice along `dim`, without that axis.
std::vector<Var> unbind(const Var& x, int dim = 0);

}  // namespace jute
