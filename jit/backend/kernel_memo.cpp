#include "jit/backend/kernel_memo.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <type_traits>

namespace jute::jit {
namespace {

/// A memo that is full is emptied.
constexpr std::size_t kMostKernels = 2048;

/// Renumbers the ids of values or arguments from 0, in the order in which they are first seen.
struct Numbering {
  std::vector<int> ids;

  int number(int id) {
    const auto found = std::ranges::find(ids, id);
    if (found != ids.end()) return static_cast<int>(found - ids.begin());
    ids.push_back(id);
    return static_cast<int>(ids.size()) - 1;
  }
};

/// Everything that emit_kernel reads of a kernel, as words that do not depend on where in a Program the kernel stands.
///
/// A field that is missing here would give one kernel the source of another. So each struct is taken apart with a
/// structured binding, which stops compiling when the struct gains a field. Add the new field to the words, or say why
/// no back end reads it.
class Signature {
 public:
  Signature(const Program& program, const FusedKernel& kernel) : program_(program) {
    // The nests and locals imply `reads` and `writes`. The last three are for the planner and for emit_heavy.
    const auto& [heavy, nests, planes, rows, locals, reads, writes, overwrites, heavy_escapes, roots] = kernel;
    words.reserve(256);
    put(heavy.has_value(), planes, rows, nests, locals);
    for (const ValueId id : values.ids) put(program[id].dtype, program[id].shape.numel());
  }

  std::vector<std::int64_t> words;
  Numbering values, arguments;

 private:
  template <class... Parts>
  void put(const Parts&... parts) {
    (add(parts), ...);
  }

  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void add(Number number) {
    words.push_back(static_cast<std::int64_t>(number));
  }

  template <class T>
  void add(const std::optional<T>& optional) {
    add(optional.has_value());
    if (optional) add(*optional);
  }

  template <std::ranges::sized_range Items>
  void add(const Items& items) {
    add(std::ranges::size(items));
    for (const auto& item : items) add(item);
  }

  void add(const KernelNest& part) {
    const auto& [nest, row_axis, halo] = part;
    put(nest, row_axis, halo);
  }

  void add(const Local& local) {
    const auto& [value, row_elements, halo, rows_carried, slices] = local;
    put(values.number(value), row_elements, halo, rows_carried, slices);
  }

  void add(const Nest& nest) {
    const auto& [extents, reduced, exprs, stores, scatter] = nest;
    put(extents, reduced.bits, exprs, stores, scatter);
  }

  void add(const Expr& expr) {
    const auto& [kind, dtype, prim, operands, guard, value, index, extent, is_border] = expr;
    const auto& [first, second, third] = operands;
    put(kind, dtype, prim, first, second, third, guard, index, extent, is_border);
    // In any other Expr, `value` only records where the Expr came from.
    if (kind == Expr::Kind::load || prim == Prim::checked_index) put(values.number(value));
    if (kind == Expr::Kind::scalar) {
      const Value& scalar = program_[value];
      put(scalar.constant.has_value(), scalar.constant ? *scalar.constant : arguments.number(scalar.first_argument));
    }
  }

  void add(const Store& store) {
    const auto& [value, expr, index, combine, guard] = store;
    put(values.number(value), expr, index, combine, guard);
  }

  void add(const Scatter& scatter) {
    const auto& [owner, owners] = scatter;
    put(owner, owners);
  }

  void add(const Index& index) { put(index.constant(), index.terms()); }

  void add(const Term& term) {
    const auto& [atom, factor] = term;
    const auto& [kind, id, range, inner] = atom;
    put(factor, kind, kind == Atom::Kind::offset ? arguments.number(static_cast<int>(id)) : id, range);
    if (inner) add(*inner);
  }

  void add(const Range& range) {
    const auto& [low, high] = range;
    put(low, high);
  }

  const Program& program_;
};

/// Returns `step` with the ids of its values and arguments mapped through the two functions.
template <class OfValue, class OfArgument>
Step renumbered(Step step, OfValue of_value, OfArgument of_argument) {
  step.each_argument([&](Argument& argument) {
    using enum Argument::Base;
    if (argument.base == value || argument.base == faults || argument.base == bypass_cache) {
      argument.id = of_value(argument.id);
    }
    for (Argument::Multiple& multiple : argument.multiples) multiple.argument = of_argument(multiple.argument);
  });
  return step;
}

}  // namespace

Step KernelMemo::emit(const Program& program, const FusedKernel& kernel, const Backend& backend) {
  Signature signature(program, kernel);
  Numbering& values = signature.values;
  Numbering& arguments = signature.arguments;
  Key key{backend.memo_key(), std::move(signature.words)};
  if (const auto known = steps_.find(key); known != steps_.end()) {
    return renumbered(
        known->second, [&](int number) { return values.ids[number]; },
        [&](int number) { return arguments.ids[number]; });
  }
  Step step = backend.emit_kernel(program, kernel);
  if (steps_.size() == kMostKernels) steps_.clear();
  steps_.emplace(
      std::move(key),
      renumbered(step, [&](int id) { return values.number(id); }, [&](int id) { return arguments.number(id); }));
  return step;
}

}  // namespace jute::jit
