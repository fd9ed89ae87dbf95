/// Collective operators across the ranks of a job. A process that is in no job counts as a job of one rank.
///
/// Each is lazy, and runs once even if its result is dropped. Every rank must call the same ones in the same order, on
/// the same dtypes and shapes; otherwise the next sync throws ValueError. Gradients are those of the sum of all ranks'
/// losses, and are collectives too.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/base/operand.h"

namespace jute {

/// `op` is add, mean, maximum, minimum or multiply. The result has the dtype that `reduce` gives for that `op`.
Var all_reduce(const Var& x, std::string_view op = "add");
/// The same on `root`, and zeros elsewhere.
Var reduce_to_rank(const Var& x, std::string_view op = "add", int root = 0);
/// Rank r gets part r of the all_reduce, cut along axis 0.
Var reduce_scatter(const Var& x, std::string_view op = "add");

Var broadcast_from_rank(const Var& x, int root = 0);
/// Joins the ranks' Vars along axis 0.
Var all_gather(const Var& x);
/// Cuts x along axis 0, sends part r to rank r, and joins what arrives.
Var all_to_all(const Var& x);

/// Sends x, and returns a zero through which the receiver's gradient flows back to x.
Var send_to_rank(const Var& x, int destination);
/// Receives what `source` sends, which must have the dtype and shape of `like`. The gradient of `like` is zero, but
/// asking for it sends the result's gradient back to `source`.
Var receive_from_rank(const Var& like, int source);

/// These pack small Vars into buckets, so that a model takes a few collectives. The results are stopped.
std::vector<Var> mean_over_ranks(std::span<const Var> vars);
std::vector<Var> broadcast_from_rank(std::span<const Var> vars, int root);

}  // namespace jute
