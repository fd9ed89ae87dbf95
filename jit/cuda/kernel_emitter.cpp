#include "jit/cuda/kernel_emitter.h"

#include <fmt/core.h>

#include <algorithm>

#include "jit/cuda/row_emitter.h"
#include "jit/cuda/scalar_code.h"
#include "jit/ir/sizes.h"

namespace jute::jit::cuda {
namespace {

/// The side of a transposed tile. One extra column in shared memory puts each element of a column in a bank of its own.
constexpr int kTile = 32;
constexpr int kTileBytes = kTile * (kTile + 1) * sizeof(double);
/// A reduction with at most this many steps for each thread is not split: it ends sooner than a second launch would
/// start.
constexpr std::int64_t kMostUnsplitSteps = 8;
/// A reduction with more steps than this for each thread is split, or its rounding errors would grow.
constexpr std::int64_t kMostSteps = 1024;

Code as_size(const KernelWriter& writer, std::string_view count) {
  return {fmt::format("{}({})", writer.builder.size_type(), count)};
}

/// Writes an elementwise kernel or a scatter. The grid gives each thread one step, unless misaligned addresses rule out
/// the packs that the sizes allow.
Step emit_elementwise(KernelWriter&& writer) {
  LoopBuilder& builder = writer.builder;
  const Nest& nest = writer.kernel.nests[0].nest;
  const bool is_ordered = collisions_of(nest) == Collisions::ordered;
  const Code phase = is_ordered ? writer.phase() : Code{};
  NestEmitter emitter = writer.nest_emitter(0);
  const NestEmitter::Box box = emitter.box(Axes::all(nest.rank()));
  const std::string& type = builder.size_type();
  const Share share{builder.define(type, "thread",
                                   code("{0} * {1} + {2}", as_size(writer, "block"), literal(kThreads),
                                        as_size(writer, "threadIdx.x"))),
                    builder.define(type, "threads", code("{0} * {1}", as_size(writer, "blocks"), literal(kThreads)))};

  const auto assign_if_last = [&](const ThreadPoint& point) {
    const Store& store = nest.stores[0];
    const Value& target = writer.program[store.value];
    builder.need("scatter");
    const Code claims =
        builder.pointer(type + "*", writer.take_workspace(target.shape.numel() * (type == "i64" ? 8 : 4)));
    const Code start = builder.pointer(element_type(target.dtype) + "*", address_of(store.value));
    emitter.only_if(emitter.points().guard(store.guard, point, 0), [&] {
      const Code claim = code("{0} + ({1} - {2})", claims, emitter.points().address(access_of(store), point, 0), start);
      emitter.only_if(code("is_last_writer({0}, {1}, {2})", phase, claim, point.number),
                      [&] { emitter.write(store, point, {emitter.points().value(store.expr, point, 0)}); });
    });
  };
  emitter.each_width([&](int width) {
    emitter.sweep(emitter.empty_point(width), box, share, false, [&](std::span<const ThreadPoint> points) {
      is_ordered ? assign_if_last(points[0]) : emitter.step(points, {});
    });
  });

  const NestSchedule& schedule = writer.schedules[0];
  const std::int64_t blocks = ceil_div(box.count, kThreads * schedule.likely_width() * schedule.likely_copies());
  Step step = std::move(writer).finish({{blocks, 1, 1}, {kThreads, 1, 1}}, kThreads, is_ordered ? 3 : 1);
  step.in_sequence = nest.scatter.has_value();
  return step;
}

/// Writes an elementwise kernel with transposed operands. A block reads a square of each into shared memory along the
/// tile axis, and then works along the vector axis.
Step emit_transpose(KernelWriter&& writer) {
  LoopBuilder& builder = writer.builder;
  const Nest& nest = writer.kernel.nests[0].nest;
  const NestSchedule& schedule = writer.schedules[0];
  const int across = schedule.vector_axis;
  const int down = schedule.tile_axis;
  const std::string& type = builder.size_type();
  constexpr int kRowsAtOnce = kThreads / kTile;

  NestEmitter emitter = writer.nest_emitter(0);
  const NestEmitter::Box others = emitter.box({Axes::all(nest.rank()).bits & ~(1U << across) & ~(1U << down)});
  const std::int64_t tiles_across = ceil_div(nest.extents[across], kTile);
  const std::int64_t tiles_down = ceil_div(nest.extents[down], kTile);
  const std::int64_t tiles = others.count * tiles_down * tiles_across;
  const Divisor by_across(builder, tiles_across, false, type == "i64");
  const Divisor by_down(builder, tiles_down, false, type == "i64");
  const Code columns = builder.size(nest.extents[across]);
  const Code rows = builder.size(nest.extents[down]);
  const Code x = builder.define(type, "x", as_size(writer, "threadIdx.x"));
  const Code y = builder.define(type, "y", as_size(writer, "threadIdx.y"));
  std::vector<Code> squares;
  for (const ExprId load : schedule.transposed) {
    const std::string pointer = value_type(nest.exprs[load].dtype) + "*";
    squares.push_back(builder.define(
        pointer, "square", {fmt::format("({})(shared_memory() + {})", pointer, squares.size() * kTileBytes)}));
  }
  const auto slot = [&](std::size_t square, const Code& column, const Code& row) {
    return code(fmt::format("{{0}} + {{1}} * {} + {{2}}", kTile + 1), squares[square], column, row);
  };
  const auto later = [&](int copy) { return copy == 0 ? y : code("{0} + {1}", y, literal(copy * kRowsAtOnce)); };

  const auto emit_tile = [&](const Code& tile) {
    const Code band = builder.define(type, "q", by_across.quotient(tile));
    const Code plane = builder.define(type, "q", by_down.quotient(band));
    const Code left = builder.define(type, "left", code("{0} * {1}", by_across.remainder(tile, band), literal(kTile)));
    const Code top = builder.define(type, "top", code("{0} * {1}", by_down.remainder(band, plane), literal(kTile)));
    ThreadPoint point = emitter.locate(emitter.empty_point(), others, plane);
    const auto clamped = [&](const Code& start, const Code& offset, const Code& end) {
      return builder.define(type, "k", code("minimum({0} + {1}, {2} - 1)", start, offset, end));
    };

    builder.block("reading", [&] {
      std::vector<Code> stores;
      point.coordinates[down] = clamped(top, x, rows);
      for (int copy = 0; copy < kTile / kRowsAtOnce; ++copy) {
        point.coordinates[across] = clamped(left, later(copy), columns);
        for (std::size_t square = 0; square < squares.size(); ++square) {
          stores.push_back(code("*{0} = {1}", slot(square, later(copy), x),
                                emitter.points().value(schedule.transposed[square], point, 0)));
        }
      }
      for (Code& store : stores) builder.run(std::move(store));
    });
    builder.run(code("__syncthreads()"));
    point.coordinates[across] = builder.define(type, "k", code("{0} + {1}", left, x));
    emitter.only_if(code("{0} < {1} && {2} + {3} < {4}", point.coordinates[across], columns, top, y, rows), [&] {
      std::vector<ThreadPoint> points;
      for (int copy = 0; copy < kTile / kRowsAtOnce; ++copy) {
        Code row = y;
        if (copy > 0) {
          point.live = builder.define("bool", "live", code("{0} + {1} < {2}", top, later(copy), rows));
          row = builder.define(type, "y", code("{0} ? {1} : {2}", *point.live, later(copy), y));
        }
        point.coordinates[down] = builder.define(type, "k", code("{0} + {1}", top, row));
        for (std::size_t square = 0; square < squares.size(); ++square) {
          emitter.points().provide(schedule.transposed[square], point, 0, code("*{0}", slot(square, x, row)));
        }
        points.push_back(point);
      }
      emitter.step(points, {});
    });
    builder.run(code("__syncthreads()"));
  };
  builder.for_loop("tile", as_size(writer, "block"), builder.size(tiles), as_size(writer, "blocks"),
                   LoopBuilder::kEveryAxis, emit_tile);

  Step step =
      std::move(writer).finish({{tiles, 1, 1}, {kTile, kRowsAtOnce, 1}, std::ssize(squares) * kTileBytes}, kThreads);
  step.in_sequence = true;
  return step;
}

/// Returns the grid of a reduction. Threads along x follow the vector axis. Threads along y follow the kept axes if the
/// vector axis is reduced, and otherwise the reduced axes. If that leaves the device idle, blocks along y split the
/// reduced axes further.
BlockGrid grid_for_reducing(const Nest& nest, const NestSchedule& schedule) {
  const bool is_across = nest.reduced.has(schedule.vector_axis);
  std::int64_t terms = 1;
  std::int64_t results = 1;
  for (int axis = 0; axis < nest.rank(); ++axis) (nest.reduced.has(axis) ? terms : results) *= nest.extents[axis];
  (is_across ? terms : results) /= schedule.likely_width();

  const std::int64_t steps = ceil_div(terms, schedule.likely_copies());
  const std::int64_t wanted = ceil_div(kBlocksWanted * kThreads, results);
  // A team is the threads that share a result. It takes four neighbours to read whole sectors, and up to a warp can
  // reduce without a barrier.
  const int team = is_across ? std::max(threads_for(terms, 4),
                                        threads_for(std::min(steps, std::max<std::int64_t>(wanted, kWarp)), kThreads))
                             : threads_for(std::min(steps, wanted), kThreads / threads_for(results, kWarp));
  const int teams = kThreads / team;
  const std::int64_t blocks = ceil_div(results, teams);
  const std::int64_t own_steps = ceil_div(steps, team);
  std::int64_t parts = own_steps <= kMostUnsplitSteps ? 1 : std::min(own_steps / 2, kBlocksWanted / blocks);
  parts = std::clamp(std::max(parts, ceil_div(own_steps, kMostSteps)), std::int64_t{1}, kBlocksWanted);
  return {{blocks, parts, 1}, {is_across ? team : teams, is_across ? teams : team, 1}, kThreads * sizeof(double)};
}

Step emit_reduction(KernelWriter&& writer) {
  LoopBuilder& builder = writer.builder;
  const Nest& nest = writer.kernel.nests[0].nest;
  const bool is_across = nest.reduced.has(writer.schedules[0].vector_axis);
  const BlockGrid grid = grid_for_reducing(nest, writer.schedules[0]);
  const std::string& type = builder.size_type();

  std::vector<const Store*> reductions;
  for (const Store& store : nest.stores) {
    if (store.combine) reductions.push_back(&store);
  }
  const std::vector<Code> partials = writer.add_partials(reductions, grid.blocks[1]);
  for (std::size_t position = 0; position < reductions.size(); ++position) {
    const Value& value = writer.program[reductions[position]->value];
    writer.memory.origins[reductions[position]->value] =
        builder.define(element_type(value.dtype) + "*", "partial",
                       code("{0} + blockIdx.y * {1}", partials[position], builder.word("Int", {value.shape.numel()})));
  }

  NestEmitter emitter = writer.nest_emitter(0);
  const NestEmitter::Box kept = emitter.box({Axes::all(nest.rank()).bits & ~nest.reduced.bits});
  const NestEmitter::Box reduced = emitter.box(nest.reduced);
  const char within = is_across ? 'x' : 'y';
  const char between = is_across ? 'y' : 'x';
  const Share share{builder.define(type, "member", {fmt::format("blockIdx.y * blockDim.{0} + threadIdx.{0}", within)}),
                    builder.define(type, "members", {fmt::format("gridDim.y * blockDim.{}", within)})};

  // The test of alignment is the same for a whole block, so all its threads reach the same barriers.
  emitter.each_width([&](int width) {
    const int lanes = is_across ? 1 : width;
    const Code span = builder.define(type, "span", {fmt::format("blockDim.{} * {}", between, lanes)});
    const auto emit_results = [&](const Code& first) {
      const Code number =
          builder.define(type, "result", code(fmt::format("{{0}} + threadIdx.{} * {}", between, lanes), first));
      const Code live = builder.define("bool", "live", code("{0} < {1}", number, kept.end));
      ThreadPoint point = emitter.locate(emitter.empty_point(width), kept, number);
      Totals totals;
      for (const Store& store : nest.stores) {
        totals.emplace_back();
        for (int lane = 0; lane < lanes && store.combine; ++lane) totals.back().push_back(emitter.new_total(store));
      }
      emitter.only_if(live, [&] {
        emitter.sweep(point, reduced, share, true,
                      [&](std::span<const ThreadPoint> points) { emitter.step(points, totals); });
      });
      for (const Store* store : reductions) {
        for (const Code& total : totals[store - nest.stores.data()]) {
          builder.assign(
              total, code(fmt::format("reduce_along_{}({{0}}, {{1}})", within), total, combiner_code(*store->combine)));
        }
      }
      emitter.only_if(code(fmt::format("{{0}} && threadIdx.{} == 0", within), live), [&] {
        for (const Store* store : reductions) emitter.write(*store, point, totals[store - nest.stores.data()]);
      });
    };
    builder.for_loop("first", code("{0} * {1}", as_size(writer, "block"), span), kept.end,
                     code("{0} * {1}", as_size(writer, "blocks"), span), LoopBuilder::kEveryAxis, emit_results);
  });

  Step step = std::move(writer).finish(grid, kThreads);
  step.in_sequence = true;
  return step;
}

}  // namespace

Step emit_kernel(const Program& program, const FusedKernel& kernel, const CudaTarget& target) {
  KernelWriter writer(program, kernel, target);
  const Nest& nest = kernel.nests[0].nest;
  if (kernel.nests.size() > 1) return emit_rows(std::move(writer));
  if (!writer.schedules[0].transposed.empty()) return emit_transpose(std::move(writer));
  return nest.scatter || nest.reduced.empty() ? emit_elementwise(std::move(writer)) : emit_reduction(std::move(writer));
}

}  // namespace jute::jit::cuda
