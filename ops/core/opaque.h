/// Tools for operators that run as ordinary C++ on the host, such as a library's routine, and for their gradients.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/graph/opaque.h"
#include "runtime/graph/var.h"

namespace jute {

using HostFunction = std::function<void(std::span<const Tensor> inputs, std::span<const Tensor> outputs)>;

/// Records a call of `function` and returns its pending results, which have no gradient. `function` must keep the
/// contract of Opaque::run. `name` is not copied, so it must be a literal.
std::vector<Var> on_host(const std::vector<Var>& inputs, const std::vector<TensorType>& outputs, HostFunction function,
                         std::string_view name = "host function");

/// Lets a host function use the thread pool: calls `body(first, end)` on ranges that cover `count` items. `cost` is the
/// number of operations per item, and small jobs stay on one thread. If ranges throw, the first one's error wins.
void in_parallel(std::int64_t count, std::int64_t cost, const std::function<void(std::int64_t, std::int64_t)>& body);

/// Returns the gradient of each input, given that of each output in `upstream`. In both, no Var stands for zero. It
/// must capture no Var, since a replay calls it for other tensors.
using Pullback = std::function<std::vector<Var>(std::span<const Var> inputs, std::span<const Var> outputs,
                                                std::span<const Var> upstream)>;

/// Returns the values of `outputs`, with gradients that reach `inputs` through `pullback` alone. The pullback's
/// arguments carry their history, so if it is written with operators, the gradients have gradients.
std::vector<Var> with_pullback(const std::vector<Var>& inputs, const std::vector<Var>& outputs, Pullback pullback);

/// Returns the value of `gradient`, which the user's code computed from `operands`. A second derivative through it
/// throws GradientError, since zero would be silently wrong. `op` leads that error, and must be a literal.
Var with_no_derivative(std::string_view op, const std::vector<Var>& operands, const Var& gradient);

}  // namespace jute
