#include "jit/cpu/point_emitter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "jit/cpu/vector_code.h"
#include "jit/ir/size_classes.h"
#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

/// Whether `index` needs 64-bit lanes. Intermediate sums may wrap, but a dividend must not.
bool is_wide(const Index& index) {
  const Range range = index.range();
  return range.low < -kLargestNarrow - 1 || range.high > kLargestNarrow ||
         std::ranges::any_of(index.terms(), [](const Term& term) {
           return term.atom.inner && (term.atom.id > kLargestNarrow || is_wide(*term.atom.inner));
         });
}

bool is_zero(const Argument& argument) { return argument.constant == 0 && argument.multiples.empty(); }

Code plus(Code sum, Code term) {
  return sum.pattern == "0" ? std::move(term) : code("{0} + {1}", std::move(sum), std::move(term));
}

std::optional<Code> both(std::optional<Code> a, const std::optional<Code>& b) {
  if (a && b) return code("{0} & {1}", std::move(*a), *b);
  return a ? a : b;
}

std::string typed(std::string_view function, std::string_view type) {
  return fmt::format("{}<{}>({{0}})", function, type);
}

}  // namespace

PointEmitter::PointEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const KernelMemory& memory,
                           int vector_axis, int lane_count)
    : builder_(builder),
      program_(program),
      nest_(nest),
      memory_(memory),
      dependence_(nest),
      vector_axis_(vector_axis),
      lane_count_(lane_count),
      coordinates_(nest.rank()),
      values_(nest.exprs.size()),
      is_margin_(nest.exprs.size()) {
  for (const Expr& expr : nest.exprs) {
    if (expr.kind != Expr::Kind::guarded || nest.exprs[expr.guard].is_border) continue;
    const Expr& otherwise = nest.exprs[expr.operands[1]];
    const bool is_offset =
        nest.exprs[expr.guard].index.mentions([](const Atom& atom) { return atom.kind == Atom::Kind::offset; });
    is_margin_[expr.guard] =
        is_offset && otherwise.kind == Expr::Kind::guarded && nest.exprs[otherwise.guard].is_border;
  }
}

// Values

Code PointEmitter::value(ExprId id, int copy) {
  const Axes axes = dependence_.of(id);
  if (!builder_.is_open(values_[id].scope)) {
    // All copies of an operation are written together, so the processor finds independent work side by side.
    std::vector<Code> copies = compute(id, varies(axes) ? lanes_.copies : 1);
    const LoopBuilder::Scope scope = builder_.scope_for(axes);
    for (Code& one : copies) {
      if (one.variable == Code::kNoVariable) {
        one = builder_.define_in(scope, vector_type(nest_.exprs[id].dtype), "v", std::move(one));
      }
    }
    values_[id] = {scope, std::move(copies)};
  }
  return values_[id].content[varies(axes) ? copy : 0];
}

std::vector<Code> PointEmitter::compute(ExprId id, int copies) {
  const Expr& expr = nest_.exprs[id];
  const bool per_lane = varies(dependence_.of(id));
  if (is_half(expr.dtype)) builder_.need("half");
  std::optional<Access> loaded;
  if (const auto row = redirected_.find(id); row != redirected_.end()) {
    loaded = {row->second, Index::coordinate(vector_axis_, nest_.extents[vector_axis_]), 1, {}};
  } else if (expr.kind == Expr::Kind::load) {
    loaded = access(expr.value, expr.index, false);
    loaded->is_guarded = guard_mask(expr.guard, per_lane, 0).has_value();
    if (loaded->stride == 1) prefetch(id, *loaded);
  }

  const auto compute_copy = [&](int copy) -> Code {
    if (loaded) return load(*loaded, active_mask(expr.guard, per_lane, copy), copy);
    switch (expr.kind) {
      case Expr::Kind::scalar: {
        const Value& scalar = program_[expr.value];
        Argument word{scalar.constant.value_or(0)};
        if (!scalar.constant) word.multiples.push_back({scalar.first_argument, 1});
        return code("load_one({0})", builder_.word_address(element_type(expr.dtype), std::move(word)));
      }
      case Expr::Kind::index: {
        const bool wide = expr.dtype == Dtype::int64 || is_wide(expr.index);
        Code index = vector_index(expr.index, wide, copy);
        if (!wide || expr.dtype == Dtype::int64) return index;
        return apply_code(builder_, Prim::cast, expr.dtype, Dtype::int64, {std::move(index)});
      }
      case Expr::Kind::condition: return compute_condition(expr, copy);
      case Expr::Kind::guarded: {
        if (is_known_to_fail(expr.guard, per_lane)) return value(expr.operands[1], copy);
        const std::optional<Code> mask = guard_mask(expr.guard, per_lane, copy);
        Code inside = value(expr.operands[0], copy);
        return mask ? code("select({0}, {1}, {2})", *mask, std::move(inside), value(expr.operands[1], copy)) : inside;
      }
      default: return compute_apply(id, copy);
    }
  };
  std::vector<Code> result;
  result.reserve(copies);
  for (int copy = 0; copy < copies; ++copy) result.push_back(compute_copy(copy));
  return result;
}

void PointEmitter::prefetch(ExprId load, const Access& access) {
  const auto ahead = prefetches_.find(load);
  if (ahead == prefetches_.end()) return;
  const int copies_per_line = std::max(kCacheLineBytes / (lane_count_ * size_of(nest_.exprs[load].dtype)), 1);
  for (int copy = 0; copy < lanes_.copies; copy += copies_per_line) {
    builder_.run(code("prefetch({0})", plus(first_lane(access, copy), ahead->second)));
  }
}

Code PointEmitter::compute_apply(ExprId id, int copy) {
  const Expr& expr = nest_.exprs[id];
  const int arity = primitive(expr.prim).arity;
  std::vector<Code> operands;
  operands.reserve(arity);
  for (int position = 0; position < arity; ++position) operands.push_back(value(expr.operands[position], copy));
  if (expr.prim == Prim::checked_index) {
    operands.push_back(active_mask(expr.guard, varies(dependence_.of(id)), copy).value_or(code("splat<Bool>(-1)")));
    operands.push_back(builder_.pointer("Fault*", {.base = Argument::Base::faults, .id = expr.value}));
    operands.push_back(literal(0));
  }
  return apply_code(builder_, expr.prim, expr.dtype, nest_.exprs[expr.operands[arity - 1]].dtype, std::move(operands));
}

// Guards

Code PointEmitter::compute_condition(const Expr& expr, int copy) {
  // As unsigned, a negative index is too large.
  if (!varies(dependence_.of(expr.index))) {
    return code("splat<Bool>(u64({0}) < u64({1}) ? -1 : 0)", scalar(expr.index), builder_.size(expr.extent));
  }
  const bool wide = is_wide(expr.index) || expr.extent > kLargestNarrow;
  const std::string_view type = wide ? "U64" : "U32";
  return code("mask({0} < {1})", code(typed("bit_cast", type), vector_index(expr.index, wide, copy)),
              code(typed("splat", type), builder_.size(expr.extent)));
}

Code PointEmitter::lanes_within(const Index& index, const Code& begin, const Code& end) {
  return code("{0} & mask(bit_cast<U64>({1} - {2}) < u64({3} - {2}))", lanes_.masks[0], vector_index(index, true, 0),
              begin, end);
}

bool PointEmitter::is_solvable(ExprId condition) const {
  const Expr& expr = nest_.exprs[condition];
  if (assumed_.contains(condition) || is_known_to_fail(expr.guard, true)) return false;
  const bool reads_data = expr.index.mentions([](const Atom& atom) { return atom.kind == Atom::Kind::data; });
  // A condition that picks among a few components, as in a stack, has no middle in which it always holds.
  const bool picks_component = !expr.index.mentions([this](const Atom& atom) {
    const auto axis = static_cast<int>(atom.id);
    return atom.kind == Atom::Kind::coordinate && !nest_.is_tiny(axis) && !inner_axes_.has(axis);
  });
  return !reads_data && !picks_component && expr.index.range().bounded() &&
         dependence_.stride(expr.index, vector_axis_);
}

bool PointEmitter::is_solvable_border(ExprId condition) const {
  return nest_.exprs[condition].is_border && is_solvable(condition);
}

bool PointEmitter::is_solvable_margin(ExprId condition) const {
  return is_margin_[condition] && is_solvable(condition);
}

bool PointEmitter::is_known_to_fail(ExprId guard, bool per_lane) const {
  for (; guard != kNoExpr; guard = nest_.exprs[guard].guard) {
    if (assumed_.contains(guard) && !assumed_.at(guard)) return true;
    if (per_lane && !lanes_.are_masked() && is_solvable_margin(guard)) return true;
  }
  return false;
}

/// Returns the mask of the lanes in which `guard` holds, or nothing if it is known to hold. Code that is hoisted out of
/// the vector loop serves both the masked and the unmasked body, so it tests every border.
std::optional<Code> PointEmitter::guard_mask(ExprId guard, bool per_lane, int copy) {
  if (is_known_to_fail(guard, per_lane)) return code("Bool{}");
  std::optional<Code> mask;
  for (; guard != kNoExpr; guard = nest_.exprs[guard].guard) {
    if (assumed_.contains(guard)) continue;
    if (!per_lane || lanes_.are_masked() || !is_solvable_border(guard))
      mask = both(std::move(mask), value(guard, copy));
  }
  return mask;
}

/// Returns the mask of the lanes that are live and pass `guard`, or nothing if all do.
std::optional<Code> PointEmitter::active_mask(ExprId guard, bool per_lane, int copy) {
  return both(guard_mask(guard, per_lane, copy), per_lane ? lanes_.live(copy) : std::nullopt);
}

// Memory

std::pair<Index, Index> PointEmitter::split(const Index& index) const {
  Index varying;
  for (const auto& [atom, factor] : index.terms()) {
    if (varies(dependence_.of(atom))) varying += Index(atom) * factor;
  }
  return {index - varying, varying};
}

Code PointEmitter::address(ValueId value, const Index& index, bool is_written) {
  for (const auto& [scope, known] : addresses_) {
    if (known.value == value && known.is_written == is_written && builder_.is_open(scope) && known.index == index) {
      return known.code;
    }
  }
  const Dtype dtype = program_[value].dtype;
  if (is_half(dtype)) builder_.need("half");
  const std::string type = fmt::format("{}{}*", is_written ? "" : "const ", element_type(dtype));
  Code result;
  if (const auto origin = memory_.origins.find(value); origin != memory_.origins.end()) {
    const Argument shift = launch_part(index, 1);
    result = is_zero(shift) ? origin->second : plus(origin->second, builder_.size(shift));
  } else {
    Argument start = launch_part(index, size_of(dtype));
    start.base = Argument::Base::value;
    start.id = value;
    result = builder_.pointer(type, std::move(start));
  }
  result = add_terms(std::move(result), index);
  const LoopBuilder::Scope scope = builder_.scope_for(dependence_.of(index));
  if (result.variable == Code::kNoVariable) result = builder_.define_in(scope, type, "p", std::move(result));
  addresses_.push_back({scope, {value, index, is_written, result}});
  return result;
}

PointEmitter::Access PointEmitter::access(ValueId value, const Index& index, bool is_written) {
  auto [uniform, varying] = split(index);
  const std::optional<std::int64_t> stride = dependence_.stride(index, vector_axis_);
  if (stride != 0 && stride != 1) builder_.need("gather");
  Code base = address(value, uniform, is_written);
  return {std::move(base), std::move(varying), stride, stride ? factor_code(*stride) : Code{}};
}

Code PointEmitter::lane_zero(int copy) const {
  return copy == 0 ? coordinates_[vector_axis_]
                   : plus(coordinates_[vector_axis_], literal(std::int64_t{copy} * lane_count_));
}

Code PointEmitter::first_lane(const Access& access, int copy) {
  if (access.stride != 1) return plus(access.base, code("{0} * {1}", lane_zero(copy), access.stride_code));
  Code first = plus(access.base, coordinates_[vector_axis_]);
  return copy == 0 ? first : plus(std::move(first), literal(std::int64_t{copy} * lane_count_));
}

Code PointEmitter::offsets(const Index& varying, int copy) { return vector_index(varying, is_wide(varying), copy); }

Code PointEmitter::load(const Access& access, const std::optional<Code>& mask, int copy) {
  Code call;
  if (!access.stride) {
    call = code("gather({0}, {1}", access.base, offsets(access.varying, copy));
  } else if (*access.stride == 0) {
    call = code("load_one({0}", access.base);
  } else if (*access.stride == 1) {
    call = code(mask && access.is_guarded ? "load_if_any({0}" : "load({0}", first_lane(access, copy));
  } else {
    call = code("load_strided({0}, {1}", first_lane(access, copy), access.stride_code);
  }
  call.pattern += mask ? fmt::format(", {{{}}})", call.operands.size()) : ")";
  if (mask) call.operands.push_back(*mask);
  return call;
}

std::vector<Code> PointEmitter::read_back(const Store& store) {
  const Access target = access(store.value, store.index, true);
  std::vector<Code> vectors;
  vectors.reserve(lanes_.copies);
  for (int copy = 0; copy < lanes_.copies; ++copy) vectors.push_back(load(target, lanes_.live(copy), copy));
  return vectors;
}

/// Returns the argument that says whether this store bypasses the caches, or nothing if it never does.
std::optional<Code> PointEmitter::bypass_cache_word(ValueId value, const Index& index) {
  if (std::ranges::count(memory_.streamable, value) == 0) return std::nullopt;
  // A cache line that gets both ordinary and non-temporal stores is far slower than with either kind alone.
  const bool has_whole_lines = std::ranges::all_of(index.terms(), [&](const Term& term) {
    return term.atom.is_coordinate(vector_axis_) || term.factor * size_of(program_[value].dtype) % kCacheLineBytes == 0;
  });
  return builder_.size({has_whole_lines && !memory_.cuts_cache_lines ? 1 : 0, Argument::Base::bypass_cache, value});
}

void PointEmitter::write(const Store& store, const std::vector<Code>& vectors) {
  if (const auto waiting = components_.find(store.value); waiting != components_.end()) {
    return builder_.run(code("{0}.vectors[{1}] = {2}", waiting->second, coordinates_[component_axis_], vectors[0]));
  }
  const Access target = access(store.value, store.index, true);
  const std::optional<Code> bypass_cache =
      target.stride == 1 ? bypass_cache_word(store.value, store.index) : std::nullopt;
  for (int copy = 0; copy < std::ssize(vectors); ++copy) {
    const Code& vector = vectors[copy];
    const std::optional<Code> live = lanes_.live(copy);
    if (!target.stride) {
      builder_.run(code("scatter({0}, {1}, {2}, {3}, {4})", target.base, offsets(target.varying, copy), vector,
                        live.value_or(code("splat<Bool>(-1)")),
                        combiner_code(builder_, Combine::assign, program_[store.value].dtype)));
    } else if (*target.stride == 0) {
      builder_.run(code("store_one({0}, {1})", target.base, vector));
    } else if (bypass_cache) {
      builder_.run(live ? code("store_first({0}, {1}, {2}, {3})", first_lane(target, copy), vector, lanes_.counts[copy],
                               *bypass_cache)
                        : code("store({0}, {1}, {2})", first_lane(target, copy), vector, *bypass_cache));
    } else if (*target.stride == 1) {
      builder_.run(live ? code("store_first({0}, {1}, {2})", first_lane(target, copy), vector, lanes_.counts[copy])
                        : code("store({0}, {1})", first_lane(target, copy), vector));
    } else {
      builder_.run(
          live ? code("store_strided({0}, {1}, {2}, {3})", first_lane(target, copy), target.stride_code, vector, *live)
               : code("store_strided({0}, {1}, {2})", first_lane(target, copy), target.stride_code, vector));
    }
  }
}

void PointEmitter::interleave_writes(int axis, const std::function<void()>& loop) {
  const std::int64_t count = nest_.extents[axis];
  component_axis_ = axis;
  for (const Store& store : nest_.stores) {
    if (dependence_.stride(store.index, axis) != 1 || dependence_.stride(store.index, vector_axis_) != count) continue;
    const std::string type = fmt::format("Components<{}, {}>", vector_type(program_[store.value].dtype), count);
    components_[store.value] = builder_.define_mutable(type, "components", {type + "()"});
  }
  loop();
  for (const Store& store : nest_.stores) {
    const auto waiting = components_.extract(store.value);
    if (waiting.empty()) continue;
    const Index first = store.index - Index::coordinate(axis, count);
    const Code target = first_lane(access(store.value, first, true), 0);
    builder_.run(lanes_.are_masked()
                     ? code("{0}.store_first_points({1}, {2})", waiting.mapped(), target, lanes_.counts[0])
                     : code("{0}.store_points({1}, {2})", waiting.mapped(), target,
                            bypass_cache_word(store.value, first).value_or(literal(0))));
  }
}

void PointEmitter::scatter(const Store& store) {
  const Dtype dtype = program_[store.value].dtype;
  const Combine combine = store.combine.value_or(Combine::assign);
  const Code term = value(store.expr, 0);
  const std::optional<Code> mask = guard_mask(store.guard, true, 0);
  const Access target = access(store.value, store.index, true);

  // Lanes with a fixed stride never collide, so they can be combined at once, if the guard is the same for all of them.
  const bool is_strided = memory_.compensation ? target.stride == 1 : target.stride.value_or(0) != 0;
  if (is_strided && !(mask && varies(dependence_.of_guard(store.guard)))) {
    const auto update = [&] {
      if (target.stride != 1) return write(store, {combine_code(builder_, combine, dtype, read_back(store)[0], term)});
      const Code cells = first_lane(target, 0), count = lanes_.are_masked() ? lanes_.counts[0] : literal(lane_count_);
      if (memory_.compensation)
        return builder_.run(code("{0}.add({1}, {2}, {3})", *memory_.compensation, cells, term, count));
      const Code total = combine_code(builder_, combine, dtype, code("load_cells({0}, {1})", cells, count), term);
      builder_.run(code("store_cells({0}, {1}, {2})", cells, total, count));
    };
    return mask ? builder_.branch(code("any({0})", *mask), {}, update) : update();
  }
  const Code lane_offsets = offsets(target.varying, 0),
             live = both(mask, lanes_.live(0)).value_or(code("splat<Bool>(-1)"));
  if (memory_.compensation) {
    return builder_.run(
        code("{0}.add_each({1}, {2}, {3}, {4})", *memory_.compensation, target.base, lane_offsets, term, live));
  }
  builder_.need("gather");
  builder_.run(code("scatter({0}, {1}, {2}, {3}, {4})", target.base, lane_offsets, term, live,
                    combiner_code(builder_, combine, dtype)));
}

// Indices

/// Returns a tiny factor as a literal, and any other as an argument, so that the source depends only on size classes.
Code PointEmitter::factor_code(std::int64_t factor) {
  return std::abs(factor) <= kTinyExtent ? literal(factor) : builder_.size(factor);
}

Code PointEmitter::times(Code term, std::int64_t factor) {
  return factor == 1 ? std::move(term) : code("{0} * {1}", std::move(term), factor_code(factor));
}

Code PointEmitter::add_terms(Code sum, const Index& index) {
  for (const auto& [atom, factor] : index.terms()) {
    if (atom.kind != Atom::Kind::offset) sum = plus(std::move(sum), times(scalar_atom(atom), factor));
  }
  return sum;
}

Code PointEmitter::scalar(const Index& index) { return add_terms(builder_.size(launch_part(index, 1)), index); }

Code PointEmitter::scalar_atom(const Atom& atom) {
  if (atom.kind == Atom::Kind::coordinate) return coordinates_[atom.id];
  if (atom.kind == Atom::Kind::data) return code("Int({0}[0])", value(static_cast<ExprId>(atom.id), 0));
  for (const auto& [scope, known] : divisions_) {
    if (builder_.is_open(scope) && known.first == atom) return known.second;
  }
  const bool is_quotient = atom.kind == Atom::Kind::quotient;
  const std::string_view of_any = is_quotient ? "floor_div({0}, {1})" : "floor_mod({0}, {1})";
  const std::string_view of_natural = is_quotient ? "{0} / {1}" : "{0} % {1}";
  Code dividend = is_zero(launch_part(*atom.inner, 1)) ? add_terms(literal(0), *atom.inner) : scalar(*atom.inner);
  Code division = code(atom.inner->range().low < 0 ? of_any : of_natural, std::move(dividend), factor_code(atom.id));
  const LoopBuilder::Scope scope = builder_.scope_for(dependence_.of(atom));
  divisions_.push_back({scope, {atom, builder_.define_in(scope, "Int", "k", std::move(division))}});
  return divisions_.back().content.second;
}

Code PointEmitter::vector_index(const Index& index, bool wide, int copy) {
  const Dtype dtype = wide ? Dtype::int64 : Dtype::int32;
  const std::string type = vector_type(dtype);
  const auto spread = [&](Code value) { return code(typed("splat", type), std::move(value)); };
  const auto [uniform, varying] = split(index);
  Code sum = uniform == 0 && !varying.is_constant() ? literal(0) : spread(scalar(uniform));
  for (const auto& [atom, factor] : varying.terms()) {
    Code term;
    if (atom.kind == Atom::Kind::coordinate) {
      term = plus(spread(lane_zero(copy)), {fmt::format("lane_ids<{}>()", type)});
    } else if (atom.kind == Atom::Kind::data) {
      const auto data = static_cast<ExprId>(atom.id);
      term = apply_code(builder_, Prim::cast, dtype, nest_.exprs[data].dtype, {value(data, copy)});
    } else {
      const Prim division = atom.kind == Atom::Kind::quotient ? Prim::floor_divide : Prim::mod;
      Code dividend = vector_index(*atom.inner, wide, copy);
      term = apply_code(builder_, division, dtype, dtype, {std::move(dividend), spread(factor_code(atom.id))});
    }
    sum = plus(std::move(sum),
               factor == 1 ? std::move(term) : code("{0} * {1}", std::move(term), spread(factor_code(factor))));
  }
  return sum;
}

}  // namespace jute::jit
