/// Operators that a library computes, where the meta-operators cannot serve.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/graph/opaque.h"

namespace jute {

using HostFunction = std::function<void(std::span<const Tensor> inputs, std::span<const Tensor> outputs)>;

/// Pending, stopped results of `function`, under the contract of Opaque::run. `name` must be a literal.
std::vector<Var> on_host(const std::vector<Var>& inputs, const std::vector<TensorType>& outputs, HostFunction function,
                         std::string_view name = "host function");

/// For host functions: calls `body(first, end)` on ranges that cover `count` items, on several threads if their `cost`
/// each, in operations, repays that. It throws what the earliest range to fail threw.
void in_parallel(std::int64_t count, std::int64_t cost, const std::function<void(std::int64_t, std::int64_t)>& body);

/// The gradient of each input, or no Var for zero. `upstream` has one for each output, or no Var for zero.
using Pullback = std::function<std::vector<Var>(std::span<const Var> inputs, std::span<const Var> outputs,
                                                std::span<const Var> upstream)>;

/// The values of `outputs`, with gradients that reach `inputs` through `pullback` alone. What that is given carries its
/// history, so if it is written with operators, the gradients have gradients.
std::vector<Var> with_pullback(const std::vector<Var>& inputs, const std::vector<Var>& outputs, Pullback pullback);

/// The value of `gradient`, which the user's code for `op`, a literal, made of `operands`. A second derivative through
/// it throws GradientError, since zero would be silently wrong.
Var with_no_derivative(std::string_view op, const std::vector<Var>& operands, const Var& gradient);

}  // namespace jute
