#include "jit/launch_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "jit/ir/operation_count.h"

namespace jute::jit {
namespace {

constexpr std::size_t kMostNames = 8;

/// Returns "" for a value that only supplies operands, and does no work.
std::string name_for(const Value& value) {
  switch (value.kind()) {
    case Kind::buffer:
    case Kind::scalar:
    case Kind::coordinate:
    case Kind::reshape: return "";
    case Kind::elementwise: return std::string(primitive(value.operation.prim).name);
    case Kind::reduce:
    case Kind::reindex_reduce: return fmt::format("{} {}", name_of(value.kind()), name_of(value.operation.combine));
    default: return std::string(name_of(value.kind()));
  }
}

/// Returns how many elements of `operand` its `user` touches. A scatter touches no more of its base than it has terms.
std::int64_t elements_touched(const Program& program, const Value& user, ValueId operand) {
  const std::int64_t elements = program[operand].shape.numel();
  const bool is_base = user.kind() == Kind::reindex_reduce && operand == user.operands[1];
  return is_base ? std::min(elements, program[user.operands[0]].shape.numel()) : elements;
}

}  // namespace

LaunchSummary summarize_launch(const Simplified& simplified, std::span<const ValueId> reads,
                               std::span<const ValueId> writes) {
  const Program& program = simplified.program;
  std::map<ValueId, std::int64_t> elements_read;
  for (const ValueId id : reads) elements_read[id] = 0;
  std::set<ValueId> computed(writes.begin(), writes.end());
  for (std::vector<ValueId> next(writes.begin(), writes.end()); !next.empty();) {
    const Value& value = program[next.back()];
    next.pop_back();
    for (const ValueId operand : value.operands) {
      if (const auto read = elements_read.find(operand); read != elements_read.end()) {
        read->second += value.kind() == Kind::reindex ? value.shape.numel() : elements_touched(program, value, operand);
      } else if (computed.insert(operand).second) {
        next.push_back(operand);
      }
    }
  }

  LaunchSummary summary;
  for (const auto& [id, elements] : elements_read) {
    summary.reads.push_back(simplified.origin[id]);
    summary.bytes_read += std::min(elements, program[id].shape.numel()) * size_of(program[id].dtype);
  }
  for (const ValueId id : writes) {
    summary.writes.push_back(simplified.origin[id]);
    const Value& value = program[id];
    const bool updates_base = value.kind() == Kind::reindex_reduce && elements_read.contains(value.operands[1]);
    const std::int64_t elements =
        updates_base ? elements_touched(program, value, value.operands[1]) : value.shape.numel();
    summary.bytes_written += elements * size_of(value.dtype);
  }
  std::vector<std::string> names;
  ValueId main_value = *computed.rbegin();
  for (const ValueId id : computed) {
    if (is_float(program[id].dtype)) summary.operations += operation_count(program, program[id]);
    if (is_heavy(program[id].kind())) main_value = id;
    const std::string name = name_for(program[id]);
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (names.size() > kMostNames) {
    names[kMostNames - 1] = "...";
    names.erase(names.begin() + kMostNames, names.end() - 1);
  }
  summary.main_value = simplified.origin[main_value];
  summary.name = names.empty() ? "fill" : fmt::format("{}", fmt::join(names, ", "));
  return summary;
}

LaunchSummary summarize_opaque(const Program& program, ValueId id) {
  return {name_for(program[id]), {program[id].operands.begin(), program[id].operands.end()}, {id}, id};
}

}  // namespace jute::jit
