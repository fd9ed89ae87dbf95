/// The schedule of a narrow product, which jit/ir/narrow_product.h describes.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "codegen_templates/cpu/heavy/matmul/narrow_params.h"
#include "jit/cpu/heavy/schedule.h"
#include "jit/ir/narrow_product.h"

namespace jute::jit::heavy {
namespace {

using Mode = abi::NarrowMode;

/// Up to these many rows, multiplying by the decoded lines as they lie beats packing them.
constexpr Int kMostDotRows = 8;
constexpr Int kMostAddRows = 4;
/// Each part of the rows decodes the weights again.
constexpr Int kMostRows = 512;
/// The most columns of a task, so that the decoded lines stay in the L1 cache.
constexpr Int kMostColumns = 384;
/// The dot product of a longer group could overflow 32 bits.
constexpr Int kLongestByteSpan = Int{1} << 16;
constexpr Int kBytesAhead = 8192;

/// Returns the strides of an operand that broadcasts to `codes`, whose lines have that many `groups`.
abi::CodeStrides strides_of(const View& operand, const Shape& codes, Int groups) {
  const auto along = [&](int axis) {
    const int own = axis - (codes.rank() - operand.shape.rank());
    return own >= 0 ? operand.strides[own] : 0;
  };
  if (codes.rank() == 2) return {groups * along(0), along(0), along(1)};
  return {along(0), along(1), along(codes.rank() - 1)};
}

/// Returns the kernel's type for a zero point or a scale. The `neutral` one changes no weight.
std::string_view type_of(const View& coefficients, float neutral) {
  if (!coefficients.is_word) return info_of(coefficients.dtype).element;
  const Argument& word = coefficients.address;
  return word.multiples.empty() && word.constant == std::bit_cast<std::int32_t>(neutral) ? "Absent" : "Given";
}

class NarrowScheduler {
 public:
  NarrowScheduler(const HeavyNode& node, const Machine& machine)
      : node_(node),
        machine_(machine),
        codes_(node.operands[NarrowOperand::codes]),
        zero_(node.operands[NarrowOperand::zero]),
        scale_(node.operands[NarrowOperand::scale]),
        rows_(node.result.shape[0]),
        columns_(node.result.shape[1]),
        depth_(node.operands[NarrowOperand::left].shape[1]),
        halves_(codes_.shape.rank() == 4 ? 2 : 1),
        may_round_(may_round_left(node.operation) && !scale_.is_word) {
    const View& left = node.operands[NarrowOperand::left];
    bool are_columns = node.operation.axes.has(0);
    const Int groups = (are_columns ? depth_ : columns_) / (halves_ * codes_.shape.back());
    layout_ = {.codes = strides_of(codes_, codes_.shape, groups),
               .zero = strides_of(zero_, codes_.shape, groups),
               .scale = strides_of(scale_, codes_.shape, groups),
               .span = codes_.shape.back(),
               .ahead = 0};
    // A weight that was transposed before it was cast is dense across its lines.
    if (groups * halves_ == 1 && layout_.codes.line == 1) {
      for (auto* strides : {&layout_.codes, &layout_.zero, &layout_.scale}) std::swap(strides->line, strides->code);
      are_columns = !are_columns;
      layout_.span = are_columns ? depth_ : columns_;
    }
    params_ = {.left = {left.strides[0], left.strides[1]}, .lines_are_columns = are_columns ? 1 : 0, .groups = groups};
  }

  HeavySchedule schedule() && {
    const Mode mode = choose_mode();
    const abi::ProductCuts& cuts = params_.cuts = cut_work(mode);
    const Int line_bytes = std::max<Int>(std::abs(layout_.codes.line) * size_of(codes_.dtype), 1);
    const bool streams = mode == Mode::one_row || mode == Mode::byte_dots;
    layout_.ahead = layout_.codes.line * (streams ? ceil_div(kBytesAhead, line_bytes) : abi::kStagedLines);
    const Int tasks = cuts.rows.parts * cuts.columns.parts, multiply_adds = (rows_ + 4) * columns_ * depth_;

    if (mode == Mode::byte_dots) {
      // This holds a packed strip with its scales, and also what one row needs.
      scratch_.take(abi::kByteDotVectors * machine_.width * ((line_bytes / 4) + params_.groups + (2 * machine_.width)));
      schedule_.workspace_bytes = rows_ * ((params_.groups * Int{sizeof(abi::RoundedGroup)}) + depth_);
      add_call(Mode::round_left, rows_, 32 * rows_ * depth_);
      add_call(mode, tasks, multiply_adds / 2);
    } else {
      if (mode == Mode::tiles) scratch_.take(strips_size(cuts.depth_block, cuts.columns.size, machine_));
      const Int staged_length = params_.lines_are_columns != 0 ? cuts.depth_block : cuts.columns.size;
      params_.staged_stride = abi::padded_stride(staged_length + machine_.width);
      params_.staged_offset = scratch_.take(abi::kStagedLines * params_.staged_stride);
      add_call(mode, tasks, multiply_adds);
    }
    return std::move(schedule_);
  }

 private:
  Mode choose_mode() const {
    if (params_.left.column != 1) return Mode::tiles;
    if (params_.lines_are_columns == 0) return rows_ <= kMostAddRows ? Mode::few_rows : Mode::tiles;
    const auto& [codes, zero, scale, span, _] = layout_;
    const bool has_even_groups = codes.code == 1 && zero.code == 0 && scale.code == 0;
    const auto is_dense = [&](const abi::CodeStrides& strides, Int group) {
      return (params_.groups == 1 || strides.group == group) && strides.line == params_.groups * group;
    };
    if (may_round_ && machine_.has_byte_dots && has_even_groups && is_dense(codes, span) && is_dense(scale, 1) &&
        size_of(codes_.dtype) == 1 && span % 4 == 0 && span <= kLongestByteSpan) {
      return Mode::byte_dots;
    }
    if (rows_ == 1 && has_even_groups && span % machine_.width == 0) return Mode::one_row;
    return rows_ <= kMostDotRows ? Mode::few_rows : Mode::tiles;
  }

  abi::ProductCuts cut_work(Mode mode) const {
    abi::ProductCuts cuts{.rows = cut_into(rows_, 1),
                          .columns = {},
                          .depth = cut_into(depth_, 1),
                          .depth_block = cut_by(depth_, kDepthBlock, 32).size,
                          .row_block = kRowBlock};
    if (mode == Mode::byte_dots)
      cuts.rows = cut_by(rows_, ceil_div(2 * machine_.block_elements, depth_), abi::kTileRows);
    if (mode != Mode::tiles) {
      const Int parts = round_up(ceil_div(columns_, kMostColumns), ceil_div(machine_.threads, cuts.rows.parts));
      cuts.columns = cut_into(columns_, parts, abi::kByteDotVectors * machine_.width);
      return cuts;
    }
    cut_product(cuts,
                {.rows = rows_,
                 .columns = columns_,
                 .count = 1,
                 .depth = depth_,
                 .most_rows = kMostRows,
                 .most_columns = std::min(machine_.block_elements / cuts.depth_block, kMostColumns),
                 .left_cost = 3,
                 .right_cost = 12},
                machine_);
    return cuts;
  }

  void add_call(Mode mode, Int tasks, Int multiply_adds) {
    const std::string variant = fmt::format(", NarrowWeights<{}, {}, {}, {}>, {}", info_of(codes_.dtype).element,
                                            halves_, type_of(zero_, 0), type_of(scale_, 1), may_round_);
    const auto operand = [&](int position) { return node_.operands[position].address; };
    Call call =
        make_call({"matmul/narrow_matmul", "NarrowMatmul", variant},
                  {node_.result.address, operand(NarrowOperand::left), workspace_at(0, machine_), codes_.address,
                   zero_.address, scale_.address, operand(NarrowOperand::shift), operand(NarrowOperand::mask)},
                  tasks, multiply_adds, machine_);
    params_.mode = mode;
    append(call, layout_);
    append(call, params_);
    append_epilogue(call, node_.epilogue);
    call.scratch_bytes = scratch_.bytes(machine_);
    schedule_.calls.push_back(std::move(call));
  }

  const HeavyNode& node_;
  const Machine& machine_;
  const View &codes_, &zero_, &scale_;
  const Int rows_, columns_, depth_, halves_;
  const bool may_round_;
  abi::NarrowLayout layout_{};
  abi::NarrowParams params_{};
  ScratchLayout scratch_;
  HeavySchedule schedule_;
};

}  // namespace

HeavySchedule schedule_narrow_matmul(const HeavyNode& node, const Machine& machine) {
  return NarrowScheduler(node, machine).schedule();
}

}  // namespace jute::jit::heavy
