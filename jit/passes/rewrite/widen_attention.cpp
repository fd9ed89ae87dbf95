#include "jit/passes/rewrite/widen_attention.h"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

namespace jute::jit {
namespace {

bool is_narrow_attention(const Program& program, const Value& value) {
  return info_of(value.kind()).detail == DetailType::attention && is_half(program[value.operands[0]].dtype);
}

class Widener {
 public:
  Simplified run(const Simplified& narrow) {
    std::vector<ValueId> renamed;
    for (Value value : narrow.program.values) {
      for (ValueId& operand : value.operands) operand = renamed[operand];
      renamed.push_back(is_narrow_attention(program(), value) ? add_widened(std::move(value)) : add(std::move(value)));
      result_.origin.resize(program().size(), narrow.origin[renamed.size() - 1]);
    }
    return without_dead_values(std::move(result_));
  }

 private:
  const Program& program() const { return result_.program; }

  ValueId add(Value value) {
    result_.program.values.push_back(std::move(value));
    return program().size() - 1;
  }

  ValueId cast(ValueId id, Dtype dtype, bool kept = false) {
    return add({.operation = {.kind = Kind::elementwise, .prim = Prim::cast},
                .dtype = dtype,
                .shape = program()[id].shape,
                .operands = {id},
                .kept = kept});
  }

  ValueId add_widened(Value attention) {
    for (ValueId& operand : attention.operands) operand = widened(operand);
    if (!is_half(attention.dtype)) return add(std::move(attention));
    const Dtype narrow = std::exchange(attention.dtype, Dtype::float32);
    const bool kept = std::exchange(attention.kept, false);
    return cast(add(std::move(attention)), narrow, kept);
  }

  /// Whether `value` only reshapes or repeats the elements of its source.
  bool is_view(const Value& value) const {
    if (value.kind() != Kind::reindex) return value.kind() == Kind::reshape;
    return value.operands.size() == 2 && value.shape.numel() > program()[value.operands[0]].shape.numel();
  }

  /// Returns the float32 twin of `id`. The operator puts up to two views around an operand, and the cast goes inside.
  ValueId widened(ValueId id, int views = 2) {
    if (!is_half(program()[id].dtype)) return id;
    if (const auto found = twins_.find(id); found != twins_.end()) return found->second;
    if (views == 0 || !is_view(program()[id])) return twins_[id] = cast(id, Dtype::float32);
    Value view = program()[id];
    for (ValueId& operand : view.operands) operand = widened(operand, views - 1);
    view.dtype = Dtype::float32;
    view.kept = view.is_private_base = false;
    return twins_[id] = add(std::move(view));
  }

  Simplified result_;
  std::unordered_map<ValueId, ValueId> twins_;
};

}  // namespace

Simplified widen_attention(Simplified simplified) {
  const Program& program = simplified.program;
  const auto is_narrow = [&](const Value& value) { return is_narrow_attention(program, value); };
  if (std::ranges::none_of(program.values, is_narrow)) return simplified;
  return Widener().run(simplified);
}

}  // namespace jute::jit
