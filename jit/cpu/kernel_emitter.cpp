#include "jit/cpu/kernel_emitter.h"

#include <fmt/core.h>

#include <algorithm>

#include "jit/cpu/arrangement.h"
#include "jit/cpu/compensation.h"
#include "jit/cpu/nest_emitter.h"
#include "jit/cpu/schedule.h"
#include "jit/cpu/tiling.h"
#include "jit/cpu/vector_code.h"
#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

std::string source_of(const Loops& loops, bool has_exact_halves) {
  verify(loops);
  std::string source = has_exact_halves ? "#define JUTE_EXACT_HALVES\n" : "";
  for (const std::string_view prelude : loops.preludes) {
    source += fmt::format("#include \"codegen_templates/cpu/{}.h\"\n", prelude);
  }
  source +=
      "using namespace jute::kernel;\n\nextern \"C\" void kernel(const Word* arguments, const Tile& tile, char* "
      "scratch) {\n";
  return source + to_string(loops) + "}\n";
}

/// Writes what surrounds a kernel's nests: the loops over planes and blocks of rows, and the addresses of values that
/// are not in their own memory.
class KernelEmitter {
 public:
  KernelEmitter(const Program& program, Arrangement arrangement, const CpuTarget& target, int threads)
      : program_(program),
        lanes_(target.lanes),
        schedule_(schedule_kernel(program, arrangement, target, threads)),
        kernel_(std::move(arrangement.kernel)),
        field_copies_(std::move(arrangement.field_copies)),
        blocks_(std::move(arrangement.blocks).value_or(TransposedBlocks{})) {}

  Step emit() && {
    builder_.need("memory");
    memory_.streamable = schedule_.streamable;
    for (const FieldCopy& copy : field_copies_) add_copy(copy);
    const Span rows = tile_span("row");
    const Span columns = schedule_.nests[0].column_axis ? tile_span("column") : Span{};
    for (std::size_t position = 0; position < kernel_.nests.size(); ++position) {
      const NestSchedule& loops = schedule_.nests[position];
      add_partials(kernel_.nests[position].nest, loops);
      memory_.cuts_cache_lines |=
          loops.joints.axis == loops.vector_axis &&
          std::ranges::any_of(loops.joints.cuts, [](std::int64_t cut) { return cut % 16 != 0; });
      scratch_bytes_ = std::max(scratch_bytes_, scratch_bytes_of(loops));
    }

    if (kernel_.planes > 1) {
      builder_.for_loop("plane", columns.begin, columns.end, literal(1), LoopBuilder::kEveryAxis,
                        [&](const Code& plane) { emit_blocks(rows, {plane, code("{0} + 1", plane)}); });
    } else if (schedule_.has_blocks) {
      emit_blocks(rows, columns);
    } else if (may_crowd_a_cell(program_, kernel_.nests[0].nest)) {
      emit_scatter_both_ways(rows, columns);
    } else {
      emit_nests(rows, columns, std::nullopt);
    }

    if (!schedule_.streamable.empty()) builder_.run(code("finish_streaming()"));

    auto [loops, arguments] = std::move(builder_).finish();
    std::string source = source_of(loops, std::ranges::any_of(kernel_.nests, bitcasts_half, &KernelNest::nest));
    step_.calls.push_back({std::move(source), std::move(arguments), schedule_.grid, scratch_bytes_, schedule_.work});
    return std::move(step_);
  }

 private:
  Span tile_span(std::string_view side) {
    return {builder_.define("Int", "begin", {fmt::format("tile.{}_begin", side)}),
            builder_.define("Int", "end", {fmt::format("tile.{}_end", side)})};
  }

  std::string pointer_type(ValueId value) {
    if (is_half(program_[value].dtype)) builder_.need("half");
    return fmt::format("{}*", element_type(program_[value].dtype));
  }

  /// Gives each tile a partial result of its own if the grid cuts a reduction. With one tile, that is the result
  /// itself.
  void add_partials(const Nest& nest, const NestSchedule& loops) {
    const bool by_rows = loops.row_axis && nest.reduced.has(*loops.row_axis);
    const bool by_columns = loops.column_axis && nest.reduced.has(*loops.column_axis);
    const std::int64_t column_parts = by_columns ? schedule_.grid.column_parts() : 1;
    const std::int64_t parts = column_parts * (by_rows ? schedule_.grid.row_parts() : 1);
    for (const Store& store : nest.stores) {
      if (!store.combine || !(by_rows || by_columns)) continue;
      const Value& value = program_[store.value];
      Argument first{.base = Argument::Base::value, .id = store.value};
      if (parts > 1) {
        const Argument partials{step_.workspace_bytes, Argument::Base::workspace};
        step_.partial_reductions.push_back(
            {partials, std::exchange(first, partials), parts, value.shape.numel(), value.dtype, *store.combine});
        step_.workspace_bytes += round_up(parts * bytes_of(value), kCacheLineBytes);
      }
      Code origin = builder_.pointer(pointer_type(store.value), std::move(first));
      if (by_rows) {
        origin = code("{0} + tile.row_part * {1}", origin, builder_.size(column_parts * value.shape.numel()));
      }
      if (by_columns) origin = code("{0} + tile.column_part * {1}", origin, builder_.size(value.shape.numel()));
      memory_.origins[store.value] = builder_.define(pointer_type(store.value), "partial", origin);
      if (nest.scatter) start_partial_target(store, parts > 1 ? value.shape.numel() : 0);
    }
  }

  /// Initialises a scatter's partial result: the first tile's as a copy of the target, and the others' with the
  /// identity.
  void start_partial_target(const Store& store, std::int64_t elements) {
    const Code target = builder_.pointer(pointer_type(store.value), {.base = Argument::Base::value, .id = store.value});
    const Code empty = identity_code(store.combine.value_or(Combine::add), program_[store.value].dtype);
    builder_.for_loop("j", literal(0), builder_.size(elements), literal(1), {}, [&](const Code& index) {
      builder_.run(code("store_one({0} + {1}, tile.row_part + tile.column_part == 0 ? load_one({2} + {1}) : {3})",
                        memory_.origins[store.value], index, target, empty));
    });
  }

  /// Writes a scatter's loops twice, plain and compensated. A test inside one loop would slow it by a fifth, even if it
  /// always failed.
  void emit_scatter_both_ways(const Span& rows, const Span& columns) {
    const Nest& nest = kernel_.nests[0].nest;
    PointEmitter points(builder_, program_, nest, memory_, schedule_.nests[0].vector_axis, lanes_);
    const auto [is_needed, compensation] = emit_compensation(builder_, program_, nest, points, step_);
    const auto emit_loops = [&] { emit_nests(rows, columns, std::nullopt); };
    builder_.branch(code("!{0}", is_needed), LoopBuilder::kEveryAxis, emit_loops);
    memory_.compensation = compensation;
    builder_.branch(is_needed, LoopBuilder::kEveryAxis, emit_loops);
  }

  /// Adds the Call that makes a field copy, before the kernel's own.
  void add_copy(const FieldCopy& copy) {
    const Argument address{step_.workspace_bytes, Argument::Base::workspace};
    step_.calls.push_back(field_copy_call(program_, copy, address));
    step_.in_sequence = true;
    step_.workspace_bytes +=
        round_up(copy.fields * copy.pitch() * size_of(program_[copy.value].dtype), kCacheLineBytes);
    memory_.origins[copy.value] = builder_.pointer(pointer_type(copy.value), address);
  }

  void emit_blocks(const Span& rows, const Span& columns) {
    const Code length = builder_.size(schedule_.block_rows);
    builder_.for_loop("row", rows.begin, rows.end, length, {}, [&](const Code& row) {
      const Span block{row, builder_.define("Int", "end", code("min({0} + {1}, {2})", row, length, rows.end))};
      const Code continues = builder_.define("bool", "continues", code("{0} != {1}", row, rows.begin));
      for (const Local& local : kernel_.locals) add_local(local, columns.begin, row, continues);
      for (const TransposedBlock& held : blocks_.values) {
        const Code room = take_scratch(held.value, held.fields * blocks_.pitch());
        const std::string type = pointer_type(held.value);
        memory_.origins[held.value] = builder_.define(type, "fields", code("(" + type + "){0} - {1}", room, row));
        if (held.is_read) transpose(held, columns.begin, block);
      }
      emit_nests(block, columns, continues);
      for (const TransposedBlock& held : blocks_.values) {
        if (held.is_written) transpose(held, columns.begin, block);
      }
    });
  }

  Code take_scratch(ValueId value, std::int64_t elements) {
    const std::int64_t bytes = round_up(elements * size_of(program_[value].dtype), kCacheLineBytes);
    const std::int64_t offset = std::exchange(scratch_bytes_, scratch_bytes_ + bytes);
    return builder_.define("char*", "room", code("scratch + {0}", builder_.size(offset)));
  }

  /// Copies a block of rows from a value's memory to the scratch, or back.
  void transpose(const TransposedBlock& held, const Code& plane, const Span& block) {
    const KernelMemory own;
    PointEmitter points(builder_, program_, kernel_.nests[0].nest, own, schedule_.nests[0].vector_axis, lanes_);
    if (kernel_.planes > 1) points.set_coordinate(0, plane);
    builder_.need("transpose");
    const Code fields = code(held.is_read ? "{0} + {1}" : "(const " + pointer_type(held.value) + "){0} + {1}",
                             memory_.origins[held.value], block.begin);
    const Code stride = builder_.size(held.stride);
    builder_.run(code("transpose_rows({0}, {1}, {2} + {3} * {4}, {4}, {5}, {6} - {3})", fields,
                      builder_.size(blocks_.pitch()), points.address(held.value, held.corner, held.is_written),
                      block.begin, stride, builder_.size(held.fields), block.end));
  }

  /// Changes a local's addresses so that each of its slices is only a block long, and returns the distance between
  /// slices.
  std::int64_t close_up_slices(const Local& local) {
    const std::int64_t whole = kernel_.rows * local.row_elements;
    const std::int64_t pitch = pitch_for(schedule_.block_rows * local.row_elements);
    each_address(kernel_, local.value, [&](Index& address) { address += floor_div(address, whole) * (pitch - whole); });
    return pitch;
  }

  /// Puts a local in the scratch, which holds only the current block of it. Nests address it as if it were whole,
  /// from an origin that moves with the block.
  void add_local(const Local& local, const Code& plane, const Code& row, const Code& continues) {
    const std::int64_t row_bytes = local.row_elements * size_of(program_[local.value].dtype);
    const std::int64_t overlap = local.halo.high - local.halo.low;
    const std::string type = pointer_type(local.value);
    std::int64_t elements = (schedule_.block_rows + overlap) * local.row_elements;
    std::int64_t plane_elements = program_[local.value].shape.numel() / kernel_.planes;
    if (local.slices > 1) plane_elements = elements = local.slices * close_up_slices(local);
    const Code room = take_scratch(local.value, elements);

    Code first_row = row;
    if (local.halo != Range{0, 0}) {
      first_row = code("{0} + {1}", row, builder_.size(local.halo.low));
      // The window slides: the previous block's last rows are moved to just before this block's new rows.
      builder_.branch(continues, {}, [&] {
        const Code carried = builder_.define(
            "char*", "carried", code("{0} + {1}", room, builder_.size((overlap - local.rows_carried) * row_bytes)));
        builder_.run(code("__builtin_memmove({0}, {0} + {1}, {2})", carried,
                          builder_.size(schedule_.block_rows * row_bytes),
                          builder_.size(local.rows_carried * row_bytes)));
      });
    }
    Code origin = code("(" + type + "){0} - {1} * {2}", room, first_row, builder_.size(local.row_elements));
    if (kernel_.planes > 1) {
      origin = code("{0} - {1} * {2}", origin, plane, builder_.size(plane_elements));
    }
    memory_.origins[local.value] = builder_.define(type, "local", origin);
  }

  /// Writes every nest for one block. A nest with a halo runs ahead of the block, and skips the rows that the previous
  /// block computed.
  void emit_nests(const Span& block, const Span& columns, const std::optional<Code>& continues) {
    for (std::size_t position = 0; position < kernel_.nests.size(); ++position) {
      const auto& [nest, row_axis, halo] = kernel_.nests[position];
      Span rows = block;
      if (row_axis && continues && (halo != Range{0, 0} || nest.extents[*row_axis] != kernel_.rows)) {
        const Code high = builder_.size(halo.high);
        rows.begin = builder_.define(
            "Int", "begin",
            code("max({0} + ({1} ? {2} : {3}), 0)", block.begin, *continues, high, builder_.size(halo.low)));
        rows.end = builder_.define(
            "Int", "end", code("min({0} + {1}, {2})", block.end, high, builder_.size(nest.extents[*row_axis])));
      }
      NestContext context{rows, columns, continues, memory_};
      if (continues && kernel_.planes > 1 && nest.reduced.has(0)) {
        context.continues = code("{0} || {1} != tile.column_begin", *continues, columns.begin);
      }
      emit_nest(builder_, program_, nest, schedule_.nests[position], context, lanes_);
    }
  }

  const Program& program_;
  const int lanes_;
  const Schedule schedule_;
  FusedKernel kernel_;
  const std::vector<FieldCopy> field_copies_;
  const TransposedBlocks blocks_;
  LoopBuilder builder_;
  KernelMemory memory_;
  std::int64_t scratch_bytes_ = 0;
  Step step_;
};

}  // namespace

Step emit_kernel(const Program& program, const FusedKernel& kernel, const CpuTarget& target, int threads) {
  return KernelEmitter(program, arrange(program, kernel, target.lanes), target, threads).emit();
}

}  // namespace jute::jit
