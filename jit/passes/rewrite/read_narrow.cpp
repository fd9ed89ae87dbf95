#include "jit/passes/rewrite/read_narrow.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "jit/ir/narrow_product.h"
#include "jit/ir/points.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

constexpr int kMostViews = 8;

/// These stand in for a zero point or a scale that was not given.
constexpr ValueId kZero = 0, kOne = 1;

void prepend_zero_and_one(Simplified& simplified) {
  std::vector<Value>& values = simplified.program.values;
  for (Value& value : values) {
    for (ValueId& operand : value.operands) operand += 2;
  }
  const auto constant = [](float number) {
    return Value{.operation = {.kind = Kind::scalar},
                 .dtype = Dtype::float32,
                 .shape = {1},
                 .constant = std::bit_cast<std::int32_t>(number)};
  };
  values.insert(values.begin(), {constant(0), constant(1)});
  simplified.origin.insert(simplified.origin.begin(), 2, 0);
}

bool is_narrow(Dtype dtype) { return is_half(dtype) || dtype == Dtype::int8 || dtype == Dtype::uint8; }

bool may_become_narrow(const Program& program, const Value& value) {
  return value.kind() == Kind::matmul && value.dtype == Dtype::float32 && value.operands.size() == 2 &&
         value.shape.rank() == 2 && value.shape[1] >= kFewestNarrowColumns && program[value.operands[1]].shape[0] > 1;
}

/// A right operand as it was recorded: every element of `decoded`, in lines that are its columns or its rows.
struct Lines {
  ValueId decoded;
  Axes along;
};

class Matcher {
 public:
  using Operands = decltype(Value::operands);

  explicit Matcher(const Program& program) : program_(program) {}

  /// Follows the views back from `right`, to the value whose elements they arrange.
  std::optional<Lines> lines_of(ValueId right) const {
    const Shape& matrix = program_[right].shape;
    const Point own = coordinates_of(matrix);
    std::optional<Point> point = own;
    ValueId id = right;
    for (int views = 0; views < kMostViews && point && program_[id].kind() != Kind::elementwise; ++views) {
      if (program_[id].kept || program_[id].operands.empty()) return std::nullopt;
      point = look_through(program_, program_[id], *point);
      id = program_[id].operands[0];
    }
    const Shape& shape = program_[id].shape;
    if (!point || shape.numel() != matrix.numel() || shape.rank() < 2) return std::nullopt;
    for (const int along : {0, 1}) {
      const Shape lines{matrix[1 - along], matrix[along]};
      // Either the first axis counts the lines, or it counts all their groups.
      const bool has_whole_groups = shape.rank() == 2 ? lines[1] % shape[1] == 0 : shape[0] == lines[0];
      if (has_whole_groups && *point == reshaped({own[1 - along], own[along]}, lines, shape)) {
        return Lines{id, Axes::only(along)};
      }
    }
    return std::nullopt;
  }

  /// Returns the operands of the narrow product of `left` and `decoded`.
  std::optional<Operands> operands_of(ValueId left, ValueId decoded) const {
    const Shape& shape = program_[decoded].shape;
    ValueId rest = decoded;
    // Takes the outermost operation off `rest`, if it is `prim`, and returns that operation's other operand.
    const auto peel = [&](Prim prim) -> std::optional<ValueId> {
      if (!applies(rest, prim) || program_[rest].shape != shape) return std::nullopt;
      const auto& operands = program_[rest].operands;
      const int main = prim == Prim::multiply && program_[operands[0]].shape != shape ? 1 : 0;
      rest = operands[main];
      return operands[operands.size() - 1 - main];
    };
    const ValueId scale = uncast(peel(Prim::multiply).value_or(kOne));
    const ValueId zero = uncast(peel(Prim::subtract).value_or(kZero));
    if (!peel(Prim::cast) || !is_narrow(program_[rest].dtype) || is_scalar(rest)) return std::nullopt;
    if (shape.rank() <= 3 && program_[rest].shape == shape) return Operands{left, rest, zero, scale, kZero, kZero};

    const std::optional<ValueId> mask = peel(Prim::bitwise_and), shifts = peel(Prim::right_shift);
    const std::optional<ValueId> shift = shifts ? step_of(*shifts) : std::nullopt;
    const bool has_two_codes_in_a_byte = mask && shift && is_scalar(*mask) && shape.rank() == 4 && !is_scalar(rest) &&
                                         program_[rest].dtype == Dtype::uint8 &&
                                         program_[rest].shape == Shape{shape[0], shape[1], 1, shape[3]};
    if (!has_two_codes_in_a_byte || differs_by_half(zero) || differs_by_half(scale)) return std::nullopt;
    return Operands{left, rest, zero, scale, *shift, *mask};
  }

 private:
  bool is_scalar(ValueId id) const { return program_[id].kind() == Kind::scalar; }

  /// A value that is kept is computed anyway, so nothing looks into it.
  bool applies(ValueId id, Prim prim) const {
    return program_[id].kind() == Kind::elementwise && program_[id].operation.prim == prim && !program_[id].kept;
  }

  ValueId uncast(ValueId id) const {
    if (!applies(id, Prim::cast)) return id;
    const ValueId source = program_[id].operands[0];
    const bool is_plain = !is_scalar(source) && program_[source].shape == program_[id].shape;
    return is_plain && is_narrow(program_[source].dtype) ? source : id;
  }

  bool differs_by_half(ValueId id) const {
    const Shape& shape = program_[id].shape;
    return shape.rank() > 1 && shape[shape.rank() - 2] != 1 && !is_scalar(id);
  }

  /// Returns the scalar s, if `shifts` is the column [0, s].
  std::optional<ValueId> step_of(ValueId shifts) const {
    if (!applies(shifts, Prim::multiply) || program_[shifts].shape != Shape{2, 1}) return std::nullopt;
    const ValueId half = program_[shifts].operands[0], step = program_[shifts].operands[1];
    const bool counts = applies(half, Prim::cast) && program_[program_[half].operands[0]].kind() == Kind::coordinate &&
                        program_[program_[half].operands[0]].operation.axes.has(0);
    return counts && is_scalar(step) && program_[half].shape == Shape{2, 1} ? std::optional(step) : std::nullopt;
  }

  const Program& program_;
};

}  // namespace

Simplified read_narrow(Simplified simplified) {
  Program& program = simplified.program;
  const auto is_candidate = [&](const Value& value) { return may_become_narrow(program, value); };
  const auto widens = [&](const Value& value) {
    return value.kind() == Kind::elementwise && value.dtype == Dtype::float32 &&
           is_narrow(program[value.operands[0]].dtype);
  };
  if (std::ranges::none_of(program.values, widens) || std::ranges::none_of(program.values, is_candidate)) {
    return simplified;
  }
  prepend_zero_and_one(simplified);
  const Matcher matcher(program);
  for (Value& value : program.values) {
    const std::optional<Lines> lines = is_candidate(value) ? matcher.lines_of(value.operands[1]) : std::nullopt;
    if (!lines) continue;
    if (auto operands = matcher.operands_of(value.operands[0], lines->decoded)) {
      value.operands = std::move(*operands);
      value.operation.axes = lines->along;
    }
  }
  return without_dead_values(std::move(simplified));
}

}  // namespace jute::jit
