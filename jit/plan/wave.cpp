#include "jit/plan/wave.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

namespace jute::jit {
namespace {

void move_element(auto& elements, int from, int to) {
  const auto first = elements.begin();
  from < to ? std::rotate(first + from, first + from + 1, first + to + 1)
            : std::rotate(first + to, first + from, first + from + 1);
}

/// The values in memory, each with the axis that was moved to the end, if any.
using Stored = std::map<ValueId, std::optional<int>>;

class WaveCopier {
 public:
  WaveCopier(const Program& whole, const Stored& stored) : whole_(whole), stored_(stored) {}

  WaveProgram copy(const Wave& wave) && {
    collect(wave);
    for (auto& [id, copy] : copies_) copy = stored_.contains(id) ? add_input(id) : add_computed(id);
    for (const auto& [id, inner_axis] : wave.results) {
      const ValueId result = inner_axis ? add_move(copies_[id], *inner_axis, last_axis(id)) : copies_[id];
      part_.program[result].kept = true;
    }
    return std::move(part_);
  }

 private:
  void collect(const Wave& wave) {
    std::vector<ValueId> unvisited;
    unvisited.reserve(wave.results.size());
    for (const Wave::Result& result : wave.results) unvisited.push_back(result.value);
    while (!unvisited.empty()) {
      const ValueId id = unvisited.back();
      unvisited.pop_back();
      if (!copies_.try_emplace(id).second || stored_.contains(id)) continue;
      unvisited.insert(unvisited.end(), whole_[id].operands.begin(), whole_[id].operands.end());
    }
  }

  ValueId add_computed(ValueId id) {
    Value value = whole_[id];
    for (ValueId& operand : value.operands) operand = copies_[operand];
    return add(std::move(value), id);
  }

  ValueId add_input(ValueId id) {
    Value buffer{.dtype = whole_[id].dtype, .shape = whole_[id].shape, .kept = whole_[id].kept};
    const std::optional<int> inner_axis = stored_.at(id);
    if (!inner_axis) return add(std::move(buffer), id);
    move_element(buffer.shape, *inner_axis, last_axis(id));
    return add_move(add(std::move(buffer), id), last_axis(id), *inner_axis);
  }

  ValueId add_move(ValueId source, int from, int to) {
    Value move = axis_move(part_.program[source].dtype, part_.program[source].shape, from, to);
    const ValueId origin = part_.origin[source];
    const Value fill{.operation = {.kind = Kind::scalar}, .dtype = move.dtype, .shape = {1}, .constant = 0};
    move.operands = {source, add(fill, origin)};
    return add(std::move(move), origin);
  }

  ValueId add(Value value, ValueId origin) {
    part_.program.values.push_back(std::move(value));
    part_.origin.push_back(origin);
    return part_.program.size() - 1;
  }

  int last_axis(ValueId id) const { return whole_[id].shape.rank() - 1; }

  const Program& whole_;
  const Stored& stored_;
  /// From the ids of the whole Program to those of the wave's.
  std::map<ValueId, ValueId> copies_;
  WaveProgram part_;
};

}  // namespace

Value axis_move(Dtype dtype, const Shape& source, int from, int to) {
  Shape shape = source;
  move_element(shape, from, to);
  Point point = coordinates_of(shape);
  move_element(point, to, from);
  return {{.kind = Kind::reindex, .detail = std::make_shared<const Detail>(IndexMap{std::move(point)})}, dtype, shape};
}

std::vector<WaveProgram> programs_of(const Program& whole, const std::vector<Wave>& waves) {
  std::vector<WaveProgram> programs;
  Stored stored;
  for (const Wave& wave : waves) {
    programs.push_back(WaveCopier(whole, stored).copy(wave));
    for (const auto& [id, inner_axis] : wave.results) stored[id] = inner_axis;
    for (const ValueId id : wave.opaque) stored[id] = std::nullopt;
  }
  return programs;
}

}  // namespace jute::jit
