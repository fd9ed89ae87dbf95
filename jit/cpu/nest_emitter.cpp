#include "jit/cpu/nest_emitter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <span>

#include "jit/cpu/vector_code.h"

namespace jute::jit {
namespace {

/// The terms that one accumulator takes before it is added to the total.
constexpr int kTermsPerBlock = 64;
constexpr std::int64_t kTransposePitch = pitch_for(kTransposeColumns);
constexpr std::int64_t kTransposeBytes = kTransposeRows * kTransposePitch * 8;
/// How many coordinates `owned_scatter` filters at a time.
constexpr std::int64_t kOwnedBlock = 512;

using Body = std::function<void()>;
/// The accumulators of each store: a vector for each copy if the store combines, and none otherwise.
using Totals = std::vector<std::vector<Code>>;

class NestEmitter {
 public:
  NestEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const NestSchedule& schedule,
              const NestContext& context, int lanes)
      : builder_(builder),
        program_(program),
        nest_(nest),
        schedule_(schedule),
        context_(context),
        lanes_(lanes),
        axis_(schedule.vector_axis),
        points_(builder, program, nest, context.memory, schedule.vector_axis, lanes) {}

  void emit() {
    for (const auto& [load, elements] : schedule_.prefetches) points_.prefetch_beyond(load, builder_.size(elements));
    for (const int axis : schedule_.inner) points_.note_inner_loop(axis);
    const std::span<const int> outer = schedule_.outer;
    if (!schedule_.transposed.empty()) {
      loops(outer.first(outer.size() - 1), [&] { transposed_tiles(outer.back()); });
    } else if (schedule_.splits_target) {
      owned_scatter();
    } else if (nest_.scatter) {
      scatter(outer);
    } else if (nest_.reduced.has(axis_)) {
      loops(outer, [&] { reduce_across_lanes(); });
    } else {
      loops(outer, [&] {
        vector_loop(span_of(axis_), [&] {
          schedule_.reduced.empty() ? inner_points() : loops(schedule_.inner, [&] { reduce_in_lanes(); });
        });
      });
    }
  }

 private:
  // Loops

  Span span_of(int axis) {
    if (axis == schedule_.row_axis) return context_.rows;
    if (axis == schedule_.column_axis) return context_.columns;
    const bool is_exact = nest_.is_tiny(axis) && std::ranges::count(schedule_.outer, axis) == 0;
    return {literal(0), is_exact ? literal(nest_.extents[axis]) : builder_.size(nest_.extents[axis])};
  }

  /// Calls `body` with each piece of `span` between the joints along `axis`. There, the points know which part they
  /// belong to.
  void pieces(int axis, const Span& span, const std::function<void(const Span&)>& body) {
    if (axis != schedule_.joints.axis) return body(span);
    const auto size = [&](std::int64_t cut) { return nest_.is_tiny(axis) ? literal(cut) : builder_.size(cut); };
    for (std::size_t next = 1; next < schedule_.joints.cuts.size(); ++next) {
      const Range piece{schedule_.joints.cuts[next - 1], schedule_.joints.cuts[next] - 1};
      for (ExprId id = 0; id < std::ssize(nest_.exprs); ++id) {
        const std::optional<Range> part = holds_along(nest_.exprs[id], axis);
        if (!part) continue;
        if (hull(*part, piece) == *part) points_.assume(id, true);
        if (part->high < piece.low || part->low > piece.high) points_.assume(id, false);
      }
      body({builder_.define("Int", "begin", code("max({0}, {1})", span.begin, size(piece.low))),
            builder_.define("Int", "end", code("min({0}, {1})", span.end, size(piece.high + 1)))});
      points_.forget_assumptions();
    }
  }

  void loop(int axis, const Span& whole, const Body& body) {
    pieces(axis, whole, [&](const Span& span) {
      builder_.for_loop("j", span.begin, span.end, literal(1), Axes::only(axis),
                        [&](const Code& counter) { at_coordinate(axis, counter, body); });
    });
  }

  void at_coordinate(int axis, const Code& coordinate, const Body& body) {
    points_.set_coordinate(axis, coordinate);
    known_.add(axis);
    body();
    known_.bits &= ~Axes::only(axis).bits;
  }

  void rows_of_two_axes(const Body& body) {
    const Code inner = builder_.size(nest_.extents[1]);
    builder_.for_loop("row", context_.rows.begin, context_.rows.end, literal(1), Axes::all(2), [&](const Code& row) {
      at_coordinate(0, builder_.define("Int", "j", code("{0} / {1}", row, inner)),
                    [&] { at_coordinate(1, builder_.define("Int", "j", code("{0} % {1}", row, inner)), body); });
    });
  }

  void loops(std::span<const int> axes, const Body& body) {
    if (axes.empty()) return body();
    if (schedule_.row_axes == 2 && axes.front() == 0) return rows_of_two_axes([&] { loops(axes.subspan(2), body); });
    loop(axes.front(), span_of(axes.front()), [&] { loops(axes.subspan(1), body); });
  }

  void blocks(const Span& span, std::int64_t length, const std::function<void(const Span&)>& body) {
    builder_.for_loop("block", span.begin, span.end, literal(length), {}, [&](const Code& begin) {
      body({begin, builder_.define("Int", "end", code("min({0} + {1}, {2})", begin, literal(length), span.end))});
    });
  }

  Code start_vector_loop(const Span& span) {
    Code at = builder_.define_mutable("Int", "at", span.begin);
    points_.set_coordinate(axis_, at);
    return at;
  }

  std::int64_t unmasked_width() const { return std::int64_t{schedule_.copies} * lanes_; }

  /// Writes the unmasked loop, which runs while all of its vectors end by `end`.
  void unmasked_until(const Code& end, const Body& body) {
    const Code at = points_.coordinate(axis_);
    const Code last = builder_.define("Int", "last", code("{0} - {1}", end, literal(unmasked_width())));
    builder_.while_loop(code("{0} <= {1}", at, last), Axes::only(axis_), [&] {
      points_.set_lanes({schedule_.copies});
      body();
      builder_.assign(at, code("{0} + {1}", at, literal(unmasked_width())));
    });
    points_.set_lanes({});
  }

  void masked_step(const Code& end, const Body& body) {
    const Code at = points_.coordinate(axis_);
    Lanes lanes{schedule_.masked_copies};
    for (int copy = 0; copy < lanes.copies; ++copy) {
      lanes.counts.push_back(builder_.define(
          "Int", "left",
          copy == 0 ? code("{0} - {1}", end, at) : code("max({0} - {1}, 0)", lanes.counts.back(), literal(lanes_))));
      lanes.masks.push_back(builder_.define("Bool", "live", code("first_lanes({0})", lanes.counts.back())));
    }
    points_.set_lanes(std::move(lanes));
    body();
    builder_.assign(at, code("{0} + {1}", at, literal(std::int64_t{schedule_.masked_copies} * lanes_)));
    points_.set_lanes({});
  }

  void masked_until(const Code& end, const Body& body) {
    builder_.while_loop(code("{0} < {1}", points_.coordinate(axis_), end), Axes::only(axis_),
                        [&] { masked_step(end, body); });
  }

  void vector_loop(const Span& span, const Body& body) {
    pieces(axis_, span, [&](const Span& piece) { vector_piece(piece, body); });
  }

  /// Writes a loop along the vector axis: unmasked in the middle, and masked at borders and in the tail.
  void vector_piece(const Span& span, const Body& body) {
    const Code at = start_vector_loop(span);
    const std::optional<Span> middle = schedule_.copies > 0 ? within_borders(span) : std::nullopt;
    if (!middle) {
      if (schedule_.copies > 0) unmasked_until(span.end, body);
      return masked_until(span.end, body);
    }
    const Code has_more = code("{0} < {1}", at, span.end);
    builder_.while_loop(has_more, {}, [&] {
      builder_.branch(code("{0} >= {1}", at, middle->begin), {}, [&] { unmasked_until(middle->end, body); });
      builder_.branch(has_more, Axes::only(axis_), [&] { masked_step(span.end, body); });
    });
  }

  bool has_borders() const {
    for (ExprId id = 0; id < std::ssize(nest_.exprs); ++id) {
      if (points_.is_solvable_border(id) || points_.is_solvable_margin(id)) return true;
    }
    return false;
  }

  /// Returns the part of `span` in which every border condition holds and every margin's fails, whatever the inner
  /// loops do. Empty if there is no such condition.
  std::optional<Span> within_borders(const Span& span) {
    std::optional<Span> middle;
    for (ExprId id = 0; id < std::ssize(nest_.exprs); ++id) {
      const bool is_margin = points_.is_solvable_margin(id);
      if (!is_margin && !points_.is_solvable_border(id)) continue;
      const auto [from, to] = middle.value_or(span);
      const auto [begin, end] = solve(nest_.exprs[id], is_margin);
      // A margin that does not reach the start leaves the part before it.
      middle = {
          builder_.define("Int", "from",
                          code(is_margin ? "{1} <= {0} ? max({0}, {2}) : {0}" : "max({0}, {1})", from, begin, end)),
          builder_.define(
              "Int", "to",
              code(is_margin ? "{1} <= {0} ? {3} : min({3}, {1})" : "min({3}, {2})", from, begin, end, to))};
    }
    return middle;
  }

  /// Returns where along the vector axis `condition` holds throughout the inner loops, or else `somewhere` in them.
  Span solve(const Expr& condition, bool somewhere) {
    Index outer = condition.index.constant();
    Index inner;
    for (const auto& [atom, factor] : condition.index.terms()) {
      const bool is_known = (points_.dependence().of(atom).bits & ~known_.bits) == 0;
      if (!atom.is_coordinate(axis_)) (is_known ? outer : inner) += Index(atom) * factor;
    }
    // The condition is: -slack_below <= step * i <= slack_above.
    const std::int64_t step = condition.index.factor_of(axis_);
    const auto [low, high] = inner.range();
    Index slack_below = outer + (somewhere ? high : low);
    Index slack_above = Index(condition.extent - 1 - (somewhere ? low : high)) - outer;
    if (step < 0) std::swap(slack_below, slack_above);
    if (step == 0) {
      const Code fails = code("min({0}, {1}) < 0", points_.scalar(slack_below), points_.scalar(slack_above));
      return {literal(0),
              builder_.define("Int", "high", code("{0} ? 0 : {1}", fails, builder_.size(nest_.extents[axis_])))};
    }
    return {builder_.define("Int", "low", points_.scalar(floor_div(slack_below, std::abs(step)) * -1)),
            builder_.define("Int", "high", points_.scalar(floor_div(slack_above, std::abs(step)) + 1))};
  }

  // Elementwise work

  /// Writes the work at one vector of points. All values are computed before the first store, since a store may
  /// overwrite an operand's memory.
  void point(const Totals& totals) {
    const Lanes& lanes = points_.lanes();
    std::vector<std::vector<Code>> results;
    for (const Store& store : nest_.stores) {
      std::vector<Code>& vectors = results.emplace_back();
      for (int copy = 0; copy < lanes.copies; ++copy) vectors.push_back(points_.value(store.expr, copy));
    }
    for (std::size_t position = 0; position < results.size(); ++position) {
      const Store& store = nest_.stores[position];
      if (!store.combine) {
        points_.write(store, results[position]);
        continue;
      }
      for (int copy = 0; copy < lanes.copies; ++copy) {
        Code term = results[position][copy];
        // A dead lane loads 0, but its term need not be the identity: exp(0) is 1.
        if (lanes.are_masked() && nest_.reduced.has(axis_)) {
          term = code("select({0}, {1}, {2})", lanes.masks[copy], term, identity(store));
        }
        accumulate(store, totals[position][copy], std::move(term));
      }
    }
  }

  void inner_points() {
    const std::span<const int> axes = schedule_.inner;
    if (axes.empty()) return point({});
    loops(axes.first(axes.size() - 1),
          [&] { points_.interleave_writes(axes.back(), [&] { loops(axes.last(1), [&] { point({}); }); }); });
  }

  /// Writes loops over tiles. Each tile transposes its operands into the scratch, and then reads them densely.
  void transposed_tiles(int across) {
    builder_.need("transpose");
    blocks(span_of(across), kTransposeRows, [&](const Span& rows) {
      blocks(span_of(axis_), kTransposeColumns, [&](const Span& columns) {
        std::vector<Code> tiles;
        tiles.reserve(schedule_.transposed.size());
        for (const ExprId id : schedule_.transposed) {
          tiles.push_back(transpose(id, across, rows, columns, std::ssize(tiles)));
        }
        loop(across, rows, [&] {
          for (std::size_t position = 0; position < tiles.size(); ++position) {
            const ExprId id = schedule_.transposed[position];
            const Code row = code("{0} + ({1} - {2}) * {3} - {4}", tiles[position], points_.coordinate(across),
                                  rows.begin, literal(kTransposePitch), columns.begin);
            points_.redirect(id, builder_.define(pointer_type(id), "p", row));
          }
          vector_loop(columns, [&] { point({}); });
        });
      });
    });
  }

  Code transpose(ExprId id, int across, const Span& rows, const Span& columns, std::int64_t number) {
    const Expr& load = nest_.exprs[id];
    const std::int64_t stride = load.index.factor_of(axis_);
    const Index corner = load.index - Index::coordinate(across, nest_.extents[across]) -
                         Index::coordinate(axis_, nest_.extents[axis_]) * stride;
    const Code step = builder_.size(stride);
    const Code from =
        code("{0} + {1} + {2} * {3}", points_.address(load.value, corner, false), rows.begin, columns.begin, step);
    const Code room = code("scratch + {0}", literal(number * kTransposeBytes));
    Code tile = builder_.define(pointer_type(id), "tile", code("(" + pointer_type(id) + ")({0})", room));
    builder_.run(code(
        "transpose_tile<" + std::string(element_type(load.dtype)) + ", true>({0}, {1}, {2}, {3}, {4} - {5}, {6} - {7})",
        tile, literal(kTransposePitch), from, step, rows.end, rows.begin, columns.end, columns.begin));
    return tile;
  }

  std::string pointer_type(ExprId id) const { return fmt::format("{}*", element_type(nest_.exprs[id].dtype)); }

  // Scatters

  void scatter(std::span<const int> axes) {
    loops(axes, [&] { vector_loop(span_of(axis_), [&] { points_.scatter(nest_.stores[0]); }); });
  }

  /// Writes a scatter in which each tile owns a range of the target. A block's points that fall in this range are
  /// listed first, because a branch on each point could not be predicted.
  void owned_scatter() {
    const Index& target = nest_.scatter->owner;
    const std::span<const int> outer = schedule_.outer;
    std::size_t last = outer.size() - 1;
    while (!points_.dependence().of(target).has(outer[last])) --last;
    const int axis = outer[last];
    loops(outer.first(last), [&] {
      blocks(span_of(axis), kOwnedBlock, [&](const Span& block) {
        const Code owned = builder_.define("Int*", "owned", {"(Int*)scratch"});
        const Code count = builder_.define_mutable("Int", "count", literal(0));
        builder_.for_loop("at", block.begin, block.end, literal(lanes_), LoopBuilder::kEveryAxis, [&](const Code& at) {
          PointEmitter scan(builder_, program_, nest_, context_.memory, axis, lanes_);
          for (const int known : outer.first(last)) scan.set_coordinate(known, points_.coordinate(known));
          scan.set_coordinate(axis, at);
          const Code left = code("{0} - {1}", block.end, at);
          scan.set_lanes(
              {.counts = {left}, .masks = {builder_.define("Bool", "live", code("first_lanes({0})", left))}});
          builder_.assign(count, code("append_lanes({0}, {1}, {2}, {3})", owned, count, at,
                                      scan.lanes_within(target, context_.rows.begin, context_.rows.end)));
        });
        builder_.for_loop("k", literal(0), count, literal(1), Axes::only(axis), [&](const Code& next) {
          at_coordinate(axis, builder_.define("Int", "j", code("{0}[{1}]", owned, next)),
                        [&] { scatter(outer.subspan(last + 1)); });
        });
      });
    });
  }

  // Reductions

  Code identity(const Store& store) const {
    return identity_code(store.combine.value_or(Combine::add), program_[store.value].dtype);
  }

  void accumulate(const Store& store, const Code& total, Code term) {
    builder_.assign(total, combine_code(builder_, store.combine.value_or(Combine::add), program_[store.value].dtype,
                                        total, std::move(term)));
  }

  Totals start_totals(int copies, std::string_view stem) {
    Totals totals;
    for (const Store& store : nest_.stores) {
      std::vector<Code>& vectors = totals.emplace_back();
      for (int copy = 0; copy < copies && store.combine; ++copy) {
        vectors.push_back(builder_.define_mutable(vector_type(program_[store.value].dtype), stem, identity(store)));
      }
    }
    return totals;
  }

  /// Adds each copy of `parts` to the same copy of `totals`, or to its only one.
  void add_to(const Totals& totals, const Totals& parts) {
    for (std::size_t position = 0; position < totals.size(); ++position) {
      for (std::size_t copy = 0; copy < parts[position].size(); ++copy) {
        accumulate(nest_.stores[position], totals[position][copy % totals[position].size()], parts[position][copy]);
      }
    }
  }

  /// Stores the totals. A sum over rows first adds what the tile's earlier blocks stored.
  void finish(const Totals& totals) {
    for (std::size_t position = 0; position < totals.size(); ++position) {
      const Store& store = nest_.stores[position];
      if (!store.combine) continue;
      if (context_.continues && schedule_.row_axis && nest_.reduced.has(*schedule_.row_axis)) {
        builder_.branch(*context_.continues, {}, [&] {
          const std::vector<Code> earlier = points_.read_back(store);
          for (std::size_t copy = 0; copy < earlier.size(); ++copy) {
            accumulate(store, totals[position][copy], earlier[copy]);
          }
        });
      }
      points_.write(store, totals[position]);
    }
  }

  /// Writes a reduction that keeps the vector axis, so each lane has a total of its own.
  void reduce_in_lanes() {
    const int copies = points_.lanes().copies;
    const Totals totals = start_totals(copies, "total");
    const std::span<const int> reduced = schedule_.reduced;
    const int last = reduced.back();
    const bool sums_floats = std::ranges::any_of(nest_.stores, [&](const Store& store) {
      return store.combine == Combine::add && is_float(program_[store.value].dtype);
    });
    loops(reduced.first(reduced.size() - 1), [&] {
      // The kernel's own blocks of rows are short already.
      if (!sums_floats || nest_.is_tiny(last) || last == schedule_.row_axis) {
        return loop(last, span_of(last), [&] { point(totals); });
      }
      blocks(span_of(last), kTermsPerBlock, [&](const Span& block) {
        const Totals parts = start_totals(copies, "part");
        loop(last, block, [&] { point(parts); });
        add_to(totals, parts);
      });
    });
    finish(totals);
  }

  /// Adds the terms of `row`, which runs along the vector axis, to `totals` in blocks.
  void add_row_to(const Totals& totals, const Span& row) {
    const int copies = std::max(schedule_.copies, 1);
    const std::int64_t block_length = std::int64_t{kTermsPerBlock} * copies * lanes_;
    if (schedule_.copies == 0 || has_borders()) {
      return blocks(row, block_length, [&](const Span& block) {
        const Totals parts = start_totals(copies, "part");
        vector_piece(block, [&] { point(parts); });
        add_to(totals, parts);
      });
    }
    // The tail is outside the blocks, so a short row pays nothing for them.
    const Code at = start_vector_loop(row);
    builder_.while_loop(code("{0} + {1} <= {2}", at, literal(unmasked_width()), row.end), {}, [&] {
      const Totals parts = start_totals(copies, "part");
      unmasked_until(code("min({0} + {1}, {2})", at, literal(block_length), row.end), [&] { point(parts); });
      add_to(totals, parts);
    });
    masked_until(row.end, [&] { point(totals); });
  }

  /// Writes a reduction along the vector axis. The lanes share the terms, and are combined at the end.
  void reduce_across_lanes() {
    const Totals totals = start_totals(1, "total");
    loops(schedule_.reduced, [&] { pieces(axis_, span_of(axis_), [&](const Span& row) { add_row_to(totals, row); }); });
    builder_.need("reduce");
    for (std::size_t position = 0; position < totals.size(); ++position) {
      const Store& store = nest_.stores[position];
      if (!store.combine) continue;
      const Code& total = totals[position][0];
      builder_.assign(total, code("reduce_lanes({0}, {1})", total,
                                  combiner_code(builder_, *store.combine, program_[store.value].dtype)));
    }
    finish(totals);
  }

  LoopBuilder& builder_;
  const Program& program_;
  const Nest& nest_;
  const NestSchedule& schedule_;
  const NestContext& context_;
  const int lanes_;
  /// The vector axis.
  const int axis_;
  PointEmitter points_;
  /// The axes of the open scalar loops.
  Axes known_;
};

}  // namespace

std::int64_t scratch_bytes_of(const NestSchedule& schedule) {
  return schedule.splits_target ? kOwnedBlock * 8 : std::ssize(schedule.transposed) * kTransposeBytes;
}

void emit_nest(LoopBuilder& builder, const Program& program, const Nest& nest, const NestSchedule& schedule,
               const NestContext& context, int lanes) {
  std::string_view comment = nest.reduced.empty() ? "elementwise" : "reduction";
  if (nest.scatter) comment = "scatter";
  builder.block_with_own_words(comment, [&] { NestEmitter(builder, program, nest, schedule, context, lanes).emit(); });
}

}  // namespace jute::jit
