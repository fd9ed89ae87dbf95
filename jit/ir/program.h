/// The compiler's input: a graph of values, in a flat list.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jit/ir/operation.h"

namespace jute {

/// A position in Program::values.
using ValueId = int;

/// One node of a Program, and the tensor that it gives.
struct Value {
  Operation operation;
  Dtype dtype;
  Shape shape;
  SmallVector<ValueId, 3> operands = {};
  /// Where this value's arguments start among the Program's.
  int first_argument = 0;
  /// Whether the value's memory outlives the Program, because the value was asked for or will be read later. A buffer
  /// that is not kept may be overwritten.
  bool kept = false;
  /// The bits of a scalar that a pass made. A recorded scalar is an argument instead.
  std::optional<std::int64_t> constant = std::nullopt;
  /// Whether a pass made the value as the base of one scatter, so that nothing else reads it.
  bool is_private_base = false;

  Kind kind() const { return operation.kind; }
};

/// The pending graph at a sync, without addresses, scalars and offsets, so that a loop's steps are equal Programs.
/// Operands come before their users.
struct Program {
  std::vector<Value> values;

  int size() const { return static_cast<int>(values.size()); }
  const Value& operator[](ValueId id) const { return values[id]; }
  Value& operator[](ValueId id) { return values[id]; }
};

/// Throws InternalError for a value that breaks its Kind's contract.
void verify(const Program& program);

/// Returns one line of text for value `id`, or a line for each value.
std::string to_string(const Program& program, ValueId id);
std::string to_string(const Program& program);

}  // namespace jute
