/// How operators add to the graph.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "jit/ir/operation.h"
#include "runtime/graph/gradient.h"
#include "runtime/graph/opaque.h"
#include "runtime/graph/var.h"

namespace jute {

struct Varying;

/// Adds a node, and computes nothing unless the graph is due for a flush. The operator has checked its arguments, and
/// keeps the contract of the Kind. A shape past kMaxRank or kMaxElements, or with a negative size, throws ValueError.
///
/// A float or complex result requires a gradient. Without a `rule`, none flows through it.
///
/// Only a reshape may have a complex operand or result, and any other Kind throws TypeError. A reshape may also be
/// between complex numbers and their parts, which lie along a last axis of 2.
Var record(const Operation& operation, Dtype dtype, const Shape& shape, const Operands& operands,
           GradientRule rule = {}, const Arguments& arguments = {});

/// Adds an opaque node with one or more results. They are all stopped: ops/core/opaque.h gives them a gradient.
/// `opaque` sees the shape [1] for a tensor without axes, and may be destroyed on any thread.
std::vector<Var> record_opaque(std::shared_ptr<Opaque> opaque, std::span<const Var> inputs,
                               std::span<const TensorType> outputs);

/// Returns a stopped Var whose every element has these bits. It is the cheapest node, and takes no memory until it is
/// read.
Var record_scalar(Dtype dtype, std::int64_t bits, const Shape& shape = {});

/// Like `record_scalar`, for one of the numbers that a traced function is given anew at each call.
Var record_number(Dtype dtype, double number, const Shape& shape, const Varying& varying);

/// Two uint64 scalars from which random values are made.
struct Draw {
  Var number, seed;
};
/// Takes the next draw of the process's generator.
Draw record_draw();

/// Records Prim::checked_index of an int32 or int64 Var. A fault raises IndexError with `op`, which must be a literal,
/// and the user's line of this call. Only the Vars that depend on the index fail.
Var record_checked_index(std::string_view op, const Var& index, std::int64_t size);

// For the runtime alone, under the graph's lock.

/// Returns `var`, or a copy if its memory is exposed. The owner of exposed memory may change it before a pending
/// operator runs.
Var frozen(const Var& var);
/// The bare node of `record`, with no references yet. The operands must be `frozen`.
Node* add_node(const Operation& operation, Dtype dtype, const Shape& shape, const Operands& operands,
               const Arguments& arguments);

}  // namespace jute
