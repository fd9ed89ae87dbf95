/// Joining Vars, and taking them apart.
#pragma once

#include <span>
#include <vector>

#include "ops/base/operand.h"

namespace jute {

Var concat(std::span<const Var> parts, int dim = 0);
Var stack(std::span<const Var> parts, int dim = 0);

/// `length` places along `dim`, from `start`.
Var narrow(const Var& x, int dim, std::int64_t start, std::int64_t length);
/// Parts of `size`; the last may be shorter.
std::vector<Var> split(const Var& x, std::int64_t size, int dim = 0);
/// Parts of the given sizes, which add up to the axis.
std::vector<Var> split_sizes(const Var& x, std::span<const std::int64_t> sizes, int dim = 0);
/// At most `count` parts of equal size; the last may be shorter.
std::vector<Var> chunk(const Var& x, std::int64_t count, int dim = 0);
std::vector<Var> unbind(const Var& x, int dim = 0);

}  // namespace jute
