#include "jit/backend/kernel_memo.h"

#include <algorithm>

namespace jute::jit {
namespace {

constexpr std::size_t kMostKernels = 2048;

/// Numbers names in the order of their first mention.
struct Numbering {
  std::vector<int> names;

  int number(int name) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) return static_cast<int>(found - names.begin());
    names.push_back(name);
    return static_cast<int>(names.size()) - 1;
  }
};

/// All that the emitter looks at, as words that do not depend on where in a Program the kernel stands.
class Signature {
 public:
  Signature(const Program& program, const FusedKernel& kernel) {
    words.reserve(256);
    put(kernel.heavy.has_value(), kernel.planes, kernel.rows, kernel.nests.size(), kernel.locals.size());
    for (const auto& [nest, row_axis, halo] : kernel.nests) {
      put(row_axis.value_or(-1), halo.low, halo.high);
      add(program, nest);
    }
    for (const Local& local : kernel.locals) {
      put(values.number(local.value), local.row_elements, local.halo.low, local.halo.high, local.rows_carried,
          local.slices);
    }
    for (const ValueId id : values.names) put(program[id].dtype, program[id].shape.numel());
  }

  std::vector<std::int64_t> words;
  Numbering values, arguments;

 private:
  template <class... Parts>
  void put(Parts... parts) {
    (words.push_back(static_cast<std::int64_t>(parts)), ...);
  }

  void add(const Index& index) {
    put(index.constant(), index.terms().size());
    for (const auto& [atom, factor] : index.terms()) {
      put(factor, atom.kind, atom.kind == Atom::Kind::offset ? arguments.number(static_cast<int>(atom.id)) : atom.id,
          atom.range.low, atom.range.high);
      if (atom.inner) add(*atom.inner);
    }
  }

  void add(const Program& program, const Nest& nest) {
    put(nest.rank(), nest.reduced.bits, nest.exprs.size(), nest.stores.size(),
        nest.scatter ? nest.scatter->owners : -1);
    for (const std::int64_t extent : nest.extents) put(extent);
    for (const Expr& expr : nest.exprs) {
      put(expr.kind, expr.dtype, expr.prim, expr.operands[0], expr.operands[1], expr.operands[2], expr.guard,
          expr.extent, expr.is_border);
      if (expr.kind == Expr::Kind::load || expr.prim == Prim::checked_index) put(values.number(expr.value));
      if (expr.kind != Expr::Kind::scalar) continue;
      const Value& scalar = program[expr.value];
      put(scalar.constant.has_value(), scalar.constant ? *scalar.constant : arguments.number(scalar.first_argument));
    }
    for (const Store& store : nest.stores) {
      put(values.number(store.value), store.expr, store.combine ? static_cast<int>(*store.combine) : -1, store.guard);
    }
    Nest::each_index(nest, [this](const Index& index) { add(index); });
  }
};

template <class OfValue, class OfArgument>
Step renamed(Step step, OfValue of_value, OfArgument of_argument) {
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
    return renamed(
        known->second, [&](int number) { return values.names[number]; },
        [&](int number) { return arguments.names[number]; });
  }
  Step step = backend.emit_kernel(program, kernel);
  if (steps_.size() == kMostKernels) steps_.clear();
  steps_.emplace(
      std::move(key),
      renamed(step, [&](int name) { return values.number(name); }, [&](int name) { return arguments.number(name); }));
  return step;
}

}  // namespace jute::jit
