#include "jit/cuda/point_emitter.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <ranges>

#include "jit/cuda/scalar_code.h"
#include "jit/ir/size_classes.h"

namespace jute::jit::cuda {
namespace {

/// More loads in flight would take too many registers.
constexpr std::size_t kMostEarlyLoads = 64;

std::string signed_type(bool is_wide) { return is_wide ? "i64" : "i32"; }
bool is_zero(const Argument& argument) { return argument.constant == 0 && argument.multiples.empty(); }

/// Returns `index` without its constant and its offsets, which are known at launch.
Index moving_part(const Index& index) {
  Index moving;
  for (const auto& [atom, factor] : index.terms()) {
    if (atom.kind != Atom::Kind::offset) moving += Index(atom) * factor;
  }
  return moving;
}

}  // namespace

Divisor::Divisor(LoopBuilder& builder, std::int64_t divisor, bool is_literal, bool is_wide)
    : divisor_(is_literal ? literal(divisor) : builder.word(signed_type(is_wide), {divisor})), is_wide_(is_wide) {
  if (is_literal) return;
  const auto by = static_cast<std::uint64_t>(std::max<std::int64_t>(divisor, 1));
  const auto shift = static_cast<int>(std::bit_width(by - 1));
  const auto multiplier = (((__uint128_t{1} << shift) - by) << (is_wide ? 64 : 32)) / by + 1;
  magic_.push_back(builder.word(signed_type(is_wide), {static_cast<std::int64_t>(multiplier)}));
  magic_.push_back(builder.word(signed_type(is_wide), {shift}));
}

Code Divisor::quotient(Code dividend) const {
  if (magic_.empty())
    return code(is_wide_ ? "i64(u64({0}) / {1})" : "i32(u32({0}) / {1})", std::move(dividend), divisor_);
  return code("quotient({0}, {1}, {2})", std::move(dividend), magic_[0], magic_[1]);
}

PointEmitter::PointEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const KernelMemory& memory,
                           int vector_axis)
    : builder_(builder),
      program_(program),
      nest_(nest),
      memory_(memory),
      dependence_(nest),
      vector_axis_(vector_axis),
      sites_(nest.exprs.size()) {}

template <class Compute>
Code PointEmitter::remembered(Memo& memo, Axes axes, const ThreadPoint& point, int lane, const std::string& type,
                              const char* stem, const Compute& compute) {
  SmallVector<int, 6> key{axes.has(vector_axis_) ? lane : 0};
  for (int axis = 0; axis < nest_.rank(); ++axis) {
    if (axes.has(axis)) key.push_back(point.coordinates[axis].variable);
  }
  for (const Known& known : std::views::reverse(memo)) {
    if (known.key == key && builder_.is_open(known.scope)) return known.variable;
  }
  Code result = compute();
  const LoopBuilder::Scope scope = builder_.scope_for(axes);
  if (result.variable == Code::kNoVariable) result = builder_.define_in(scope, type, stem, std::move(result));
  memo.push_back({std::move(key), scope, result});
  return result;
}

// Values

Code PointEmitter::value(ExprId id, const ThreadPoint& point, int lane) {
  return remembered(sites_[id].values, dependence_.of(id), point, lane, value_type(nest_.exprs[id].dtype), "v",
                    [&] { return compute(id, point, lane); });
}

void PointEmitter::provide(ExprId load, const ThreadPoint& point, int lane, Code value) {
  remembered(sites_[load].values, dependence_.of(load), point, lane, value_type(nest_.exprs[load].dtype), "v",
             [&] { return std::move(value); });
}

std::optional<Code> PointEmitter::guard(ExprId id, const ThreadPoint& point, int lane) {
  std::optional<Code> all;
  for (; id != kNoExpr; id = nest_.exprs[id].guard) {
    Code holds = value(id, point, lane);
    all = all ? code("{0} && {1}", std::move(holds), std::move(*all)) : std::move(holds);
  }
  return all;
}

Code PointEmitter::compute(ExprId id, const ThreadPoint& point, int lane) {
  const Expr& expr = nest_.exprs[id];
  Site& site = sites_[id];
  switch (expr.kind) {
    case Expr::Kind::scalar: {
      const Value& scalar = program_[expr.value];
      Argument bits{scalar.constant.value_or(0)};
      if (!scalar.constant) bits.multiples.push_back({scalar.first_argument, 1});
      if (!site.word) site.word = builder_.word("Word", std::move(bits));
      return code("from_word<" + element_type(expr.dtype) + ">({0})", *site.word);
    }
    case Expr::Kind::index:
      if (!site.sum) site.sum = sum_of(expr.index, is_wide(expr.index), true);
      return code(value_type(expr.dtype) + "({0})", evaluate(*site.sum, point, lane));
    case Expr::Kind::condition:
      if (!site.sum) {
        site.sum = sum_of(expr.index, is_wide(expr.index) || expr.extent > kLargestNarrow, true);
        site.word = builder_.word(site.sum->is_wide ? "u64" : "u32", {expr.extent});
      }
      // As unsigned, a negative index is too large.
      return code("wrapping({0}) < {1}", evaluate(*site.sum, point, lane), *site.word);
    case Expr::Kind::guarded: {
      Code holds = *guard(expr.guard, point, lane);
      Code inside = value(expr.operands[0], point, lane);
      return code("{0} ? {1} : {2}", std::move(holds), std::move(inside), value(expr.operands[1], point, lane));
    }
    case Expr::Kind::load: return load(id, point, lane);
    default: return apply(id, point, lane);
  }
}

Code PointEmitter::apply(ExprId id, const ThreadPoint& point, int lane) {
  const Expr& expr = nest_.exprs[id];
  const int arity = primitive(expr.prim).arity;
  std::vector<Code> operands;
  operands.reserve(arity);
  for (int position = 0; position < arity; ++position) operands.push_back(value(expr.operands[position], point, lane));
  if (expr.prim == Prim::checked_index) {
    std::optional<Code>& record = sites_[id].word;
    if (!record) record = builder_.pointer("Fault*", {.base = Argument::Base::faults, .id = expr.value});
    operands.insert(operands.end(), {guard(expr.guard, point, lane).value_or(code("true")), *record, literal(0)});
  }
  return apply_code(expr.prim, expr.dtype, nest_.exprs[expr.operands[arity - 1]].dtype, std::move(operands));
}

// Memory

Code PointEmitter::load(ExprId id, const ThreadPoint& point, int lane) {
  const Expr& expr = nest_.exprs[id];
  if (const auto held = memory_.registers.find(expr.value); held != memory_.registers.end()) return held->second;
  const Access access{expr.value, &expr.index, expr.guard, id};
  const auto guarded = [&](Code read, const std::string& type) {
    const std::optional<Code> holds = guard(expr.guard, point, lane);
    return holds ? code("{0} ? {1} : " + type + "{}", *holds, std::move(read)) : read;
  };
  const std::string element = element_type(expr.dtype);
  if (point.width == 1 || !is_packed(access)) {
    return decoded(expr.dtype, guarded(code("*{0}", address(access, point, lane)), element));
  }
  const std::string type = fmt::format("Pack<{}, {}>", element, point.width);
  Code pack = remembered(sites_[id].packs, dependence_.of(id), point, 0, type, "pack", [&] {
    return guarded(code(fmt::format("load_pack<{}>({{0}})", point.width), address(access, point, 0)), type);
  });
  return decoded(expr.dtype, code("{0}.lanes[{1}]", std::move(pack), literal(lane)));
}

void PointEmitter::load_early(std::span<const ThreadPoint> points) {
  std::vector<Access> loads = accesses_of(nest_);
  std::erase_if(loads, [](const Access& access) { return access.load == kNoExpr; });
  if (loads.size() * points.size() * points[0].width > kMostEarlyLoads) return;
  for (const Access& access : loads) {
    for (const ThreadPoint& point : points) {
      for (int lane = 0; lane < (is_packed(access) ? 1 : point.width); ++lane) value(access.load, point, lane);
    }
  }
}

const PointEmitter::Address& PointEmitter::address_of(const Access& access) {
  if (const auto known = addresses_.find(access.index); known != addresses_.end()) return known->second;
  const Dtype dtype = program_[access.value].dtype;
  Code base;
  if (const auto origin = memory_.origins.find(access.value); origin != memory_.origins.end()) {
    const Argument shift = launch_part(*access.index, 1);
    base = is_zero(shift) ? origin->second : code("{0} + {1}", origin->second, builder_.word("i64", shift));
  } else {
    base = builder_.pointer((access.load == kNoExpr ? "" : "const ") + element_type(dtype) + "*",
                            cuda::address_of(access.value, launch_part(*access.index, size_of(dtype))));
  }
  const Index moving = moving_part(*access.index);
  const auto shared = std::ranges::find_if(
      offsets_, [&](const auto& offset) { return offset.first == access.value && offset.second.index == moving; });
  Sum& offset = shared != offsets_.end()
                    ? shared->second
                    : offsets_.emplace_back(access.value, sum_of(moving, is_wide(moving), false)).second;
  return addresses_[access.index] = {std::move(base), &offset};
}

Code PointEmitter::base(const Access& access) { return address_of(access).base; }

Code PointEmitter::address(const Access& access, const ThreadPoint& point, int lane) {
  const auto& [base, offset] = address_of(access);
  return offset->index.is_constant() ? base : code("{0} + {1}", base, evaluate(*offset, point, lane));
}

// Indices

bool PointEmitter::is_wide(const Index& index) const {
  const auto is_large = [](Range range) { return range.low < -kLargestNarrow || range.high > kLargestNarrow; };
  return builder_.size_type() == "i64" || is_large(index.range()) ||
         std::ranges::any_of(index.terms(),
                             [&](const Term& term) { return is_large((Index(term.atom) * term.factor).range()); });
}

PointEmitter::Sum PointEmitter::sum_of(const Index& index, bool is_wide, bool has_start) {
  Sum sum{index, is_wide, std::nullopt, {}};
  if (has_start) sum.start = builder_.word(signed_type(is_wide), launch_part(index, 1));
  for (const auto& [atom, factor] : index.terms()) {
    const bool is_literal = atom.kind == Atom::Kind::offset || std::abs(factor) <= kTinyExtent;
    sum.factors.push_back(is_literal ? literal(factor) : builder_.word(signed_type(is_wide), {factor}));
  }
  return sum;
}

Code PointEmitter::evaluate(Sum& sum, const ThreadPoint& point, int lane) {
  return remembered(sum.memo, dependence_.of(sum.index), point, lane, signed_type(sum.is_wide), "at", [&] {
    std::optional<Code> total = sum.start;
    for (std::size_t position = 0; position < sum.factors.size(); ++position) {
      const auto& [atom, factor] = sum.index.terms()[position];
      if (atom.kind == Atom::Kind::offset) continue;
      Code term = evaluate(atom, sum.is_wide, point, lane);
      if (factor != 1) term = code("{0} * {1}", std::move(term), sum.factors[position]);
      total = total ? code("{0} + {1}", std::move(*total), std::move(term)) : std::move(term);
    }
    return std::move(*total);
  });
}

Code PointEmitter::evaluate(const Atom& atom, bool is_wide, const ThreadPoint& point, int lane) {
  const std::string type = signed_type(is_wide);
  if (atom.inner) return code(type + "({0})", divide(atom, point, lane));
  if (atom.kind == Atom::Kind::data) return code(type + "({0})", value(static_cast<ExprId>(atom.id), point, lane));
  Code coordinate = point.coordinates[atom.id];
  if (atom.id == vector_axis_ && lane > 0) coordinate = code("{0} + {1}", std::move(coordinate), literal(lane));
  return type == builder_.size_type() ? coordinate : code(type + "({0})", std::move(coordinate));
}

Code PointEmitter::divide(const Atom& atom, const ThreadPoint& point, int lane) {
  const Index& inner = *atom.inner;
  const auto known = std::ranges::find_if(
      divisions_, [&](const Division& other) { return other.by == atom.id && other.dividend.index == inner; });
  Division* division = known == divisions_.end() ? nullptr : &*known;
  if (division == nullptr) {
    const bool wide = is_wide(inner) || atom.id > kLargestNarrow;
    divisions_.push_back({atom.id, sum_of(inner, wide, !is_zero(launch_part(inner, 1)) || moving_part(inner) == 0),
                          Divisor(builder_, atom.id, atom.id <= kTinyExtent, wide)});
    division = &divisions_.back();
  }
  const Code dividend = evaluate(division->dividend, point, lane);
  const Divisor& divisor = division->divisor;
  const std::string type = signed_type(division->dividend.is_wide);
  Code quotient = remembered(division->memo, dependence_.of(atom), point, lane, type, "q", [&] {
    if (inner.range().low >= 0) return divisor.quotient(dividend);
    return code("sign_mask({0}) ^ {1}", dividend, divisor.quotient(code("sign_mask({0}) ^ {0}", dividend)));
  });
  return atom.kind == Atom::Kind::quotient ? quotient : divisor.remainder(dividend, std::move(quotient));
}

}  // namespace jute::jit::cuda
