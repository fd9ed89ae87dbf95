#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jit/ir/operation.h"

namespace jute {

/// A place in Program::values.
using ValueId = int;

struct Value {
  Operation operation;
  Dtype dtype;
  Shape shape;
  SmallVector<ValueId, 3> operands = {};
  /// Where this value's arguments start among the Program's.
  int first_argument = 0;
  /// Its memory outlives the Program: somebody asked for it or will read it. A buffer that is not kept may be
  /// overwritten.
  bool kept = false;
  /// The bits of a scalar that a pass made, and that so has no argument.
  std::optional<std::int64_t> constant = std::nullopt;
  /// A pass made it as the base of one scatter, and nothing else reads it.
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

/// A line for one value, or for each.
std::string to_string(const Program& program, ValueId id);
std::string to_string(const Program& program);

}  // namespace jute
