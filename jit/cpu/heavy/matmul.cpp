/// The schedule of matmul: which mode runs, which operands are packed, and how the work is cut.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "codegen_templates/cpu/heavy/matmul/matmul_params.h"
#include "jit/cpu/heavy/schedule.h"

namespace jute::jit::heavy {
namespace {

using abi::RightSource;
using Mode = abi::MatmulMode;

/// Up to these many rows, reading the right operand in place beats packing it.
constexpr Int kMostDotRows = 8;
constexpr Int kMostAddRows = 4;

/// The most rows in a task: enough to repay packing the right operand, yet so few that a slow thread's tasks can be
/// stolen.
constexpr Int kMostRows = 512;

/// With up to so many rows, fetching and packing the right operand is much of the work.
constexpr Int kFewRows = 192;

/// Up to this many rows do not repay packing. They read shallow blocks of the right operand in place, which fit in L2
/// whatever its stride.
constexpr Int kMostUnpackedRows = 24;
constexpr Int kUnpackedDepthBlock = 96;

/// Matrices with at most this many elements in each operand are multiplied in runs, which share the cost of a task.
constexpr Int kSmallMatrix = 2304;

/// Returns the batch axes, innermost first, with neighbours merged where their strides allow.
std::vector<abi::BatchAxis> batch_axes(const View& left, const View& right) {
  std::vector<abi::BatchAxis> axes;
  for (int axis = left.shape.rank() - 3; axis >= 0; --axis) {
    const abi::BatchAxis next{left.shape[axis], left.strides[axis], right.strides[axis]};
    if (next.size == 1) continue;
    if (!axes.empty() && next.left_stride == axes.back().size * axes.back().left_stride &&
        next.right_stride == axes.back().size * axes.back().right_stride) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(next);
    }
  }
  return axes;
}

class MatmulScheduler {
 public:
  MatmulScheduler(const HeavyNode& node, const Machine& machine)
      : node_(node), machine_(machine), axes_(batch_axes(node.operands[0], node.operands[1])) {
    const int last = node.operands[0].shape.rank() - 1;
    rows_ = node.operands[0].shape[last - 1];
    columns_ = node.operands[1].shape[last];
    for (std::size_t position = 0; position < node.operands.size(); position += 2) {
      const View& left = node.operands[position];
      const View& right = node.operands[position + 1];
      terms_.push_back({left.address,
                        right.address,
                        {{left.strides[last - 1], left.strides[last]},
                         {right.strides[last - 1], right.strides[last]},
                         depth_,
                         depth_ + left.shape[last]}});
      depth_ += left.shape[last];
    }
    if (terms_.size() == 1) reshape();
    params_.terms = std::ssize(terms_);
    params_.batch_rank = std::ssize(axes_);
    params_.batches = node.result.shape.numel() / (rows_ * columns_);
    params_.cuts.depth = cut_depth(depth_, node.result.shape.numel());
  }

  HeavySchedule schedule() && {
    const Mode mode = choose_mode();
    if (mode == Mode::small_matrices) return std::move(*this).small_matrices();
    mode == Mode::tiles ? schedule_tiles() : schedule_few_rows(mode);
    take_memory();

    const abi::ProductCuts& cuts = params_.cuts;
    if (params_.right_source == RightSource::workspace && node_.repetition == Repetition::first) {
      add_call(Mode::pack_right, cuts.columns.parts, 8 * depth_ * columns_);
    }
    if (mode == Mode::tiles && may_keep_right()) offer_packed_right();
    // Reading an element costs about as much as using it a few times.
    add_call(mode, params_.batches * cuts.depth.parts * cuts.rows.parts * cuts.columns.parts,
             params_.batches * (rows_ + 4) * round_up(columns_, machine_.width) * depth_);
    if (cuts.depth.parts > 1) {
      add_call(Mode::add_partials, params_.batches * rows_, 4 * node_.result.shape.numel() * cuts.depth.parts);
    }
    return std::move(schedule_);
  }

 private:
  struct Term {
    Argument left, right;
    abi::MatmulTerm sizes;
  };

  static Template kernel() { return {"matmul/matmul", "Matmul"}; }

  abi::MatrixStrides& left() { return terms_[0].sizes.left; }
  abi::MatrixStrides& right() { return terms_[0].sizes.right; }

  /// Merges batches that share their right operand into the rows, and transposes a product with one column.
  void reshape() {
    if (!axes_.empty() && axes_.front().right_stride == 0 &&
        (rows_ == 1 || axes_.front().left_stride == rows_ * left().row)) {
      if (rows_ == 1) left().row = axes_.front().left_stride;
      rows_ *= axes_.front().size;
      axes_.erase(axes_.begin());
    }
    if (columns_ > 1 || rows_ == 1 || (is_small() && depth_ < machine_.width)) return;
    params_.transposed = 1;
    std::swap(terms_[0].left, terms_[0].right);
    std::swap(rows_, columns_);
    right() = {std::exchange(left().column, right().row), std::exchange(left().row, 0)};
    for (abi::BatchAxis& axis : axes_) std::swap(axis.left_stride, axis.right_stride);
  }

  bool is_small() const {
    return !axes_.empty() && !is_half(machine_.dtype) && columns_ <= 4 * machine_.width &&
           depth_ * std::max(rows_, round_up(columns_, machine_.width)) <= kSmallMatrix;
  }

  /// Whether tiles can read the right operand in place.
  bool has_whole_vectors() { return right().column == 1 && right().row != 0 && columns_ % machine_.width == 0; }

  Mode choose_mode() {
    if (terms_.size() > 1) return Mode::tiles;
    if (right().row == 1 && depth_ >= machine_.width && rows_ <= kMostDotRows) return Mode::dot_rows;
    if (is_small() && params_.transposed == 0) return Mode::small_matrices;
    if (right().column == 1 && rows_ <= kMostAddRows && columns_ >= machine_.width) return Mode::add_rows;
    return Mode::tiles;
  }

  HeavySchedule small_matrices() && {
    params_.cuts.rows = cut_into(rows_, 1);
    params_.cuts.columns = cut_into(columns_, 1);
    const Int packed = depth_ * round_up(columns_, machine_.width);
    params_.small_batches = cut_by(axes_.front().size, ceil_div(kSmallMatrix, std::max(packed, rows_ * depth_)));
    if (right().row == 0 || (right().column != 1 && columns_ > 1)) params_.right_source = RightSource::scratch;
    scratch_.take(params_.small_batches.size * packed);
    add_call(Mode::small_matrices, params_.batches / axes_.front().size * params_.small_batches.parts,
             params_.batches * (rows_ + 4) * (depth_ + 4) * round_up(columns_, machine_.width));
    return std::move(schedule_);
  }

  void schedule_few_rows(Mode mode) {
    abi::ProductCuts& cuts = params_.cuts;
    // Long runs suit the prefetcher, but the sums or the left operand must stay in the L1 cache.
    const Int run = kL1Bytes / 2 / machine_.accumulator_bytes;
    const Int shares = ceil_div(machine_.threads, params_.batches * cuts.depth.parts);
    const Int fewest_parts = ceil_div(mode == Mode::add_rows ? columns_ * rows_ : columns_, run);
    cuts.rows = cut_into(rows_, 1);
    cuts.columns = cut_into(columns_, round_up(fewest_parts, shares), machine_.tile_columns);
    cuts.depth_block = cut_by(cuts.depth.size, run, 16).size;
    cuts.row_block = rows_;
    params_.packs_left = is_half(machine_.dtype) || left().column != 1 ? 1 : 0;
  }

  void schedule_tiles() {
    abi::ProductCuts& cuts = params_.cuts;
    cuts.depth_block = cut_by(cuts.depth.size, kDepthBlock, 16).size;
    cuts.row_block = kRowBlock;
    choose_packing();
    params_.pairs_steps = machine_.has_paired_steps && params_.right_source == RightSource::scratch ? 1 : 0;
    const bool fetches_right = params_.right_source == RightSource::scratch && terms_.size() == 1;
    if (fetches_right && rows_ <= kMostUnpackedRows && has_whole_vectors() && !is_half(machine_.dtype)) {
      params_.right_source = RightSource::in_place;
      cuts.depth_block = cut_by(cuts.depth.size, kUnpackedDepthBlock, 16).size;
    }
    params_.looks_ahead = fetches_right && params_.batches * depth_ * columns_ > machine_.block_elements / 2 ? 1 : 0;
    // With few rows, smaller blocks leave less to fetch before the work starts.
    const Int block = machine_.block_elements / (params_.looks_ahead != 0 && rows_ <= kFewRows ? 3 : 1);
    cut_product(cuts,
                {.rows = rows_,
                 .columns = columns_,
                 .count = params_.batches * cuts.depth.parts,
                 .depth = cuts.depth.size,
                 .most_rows = kMostRows,
                 .most_columns = std::min<Int>(block / cuts.depth_block, 1024),
                 .left_cost = params_.packs_left != 0 ? 8 : 3,
                 .right_cost = params_.right_source == RightSource::scratch ? 8 : 3},
                machine_);
  }

  /// Decides which operands are packed. An operand is read in place if its block is too compact for cache conflicts, or
  /// if it is read only once.
  void choose_packing() {
    const auto is_compact = [&](Int step) {
      return std::abs(step) * params_.cuts.depth_block * machine_.accumulator_bytes <= kL1Bytes;
    };
    const bool must_pack = is_half(machine_.dtype) || terms_.size() > 1;
    const bool left_serves = left().column == 1 || is_compact(left().column) || columns_ <= machine_.tile_columns;
    params_.packs_left = must_pack || !left_serves ? 1 : 0;
    if (!must_pack && has_whole_vectors() && is_compact(right().row)) return;
    const bool keeps_right =
        node_.repetition != Repetition::none && rows_ <= kFewRows && params_.batches == 1 && params_.transposed == 0;
    params_.right_source = keeps_right ? RightSource::workspace : RightSource::scratch;
  }

  /// Whether the right operand is one float matrix that the tasks would pack. 16-bit floats are never kept widened.
  bool may_keep_right() const {
    const bool is_one_matrix = terms_.size() == 1 && params_.batches == 1;
    return params_.right_source == RightSource::scratch && is_one_matrix && !is_half(machine_.dtype);
  }

  /// Adds a Call that packs the right operand for keeping. It is told nothing of the left one, so that products with
  /// any number of rows share the copy.
  void offer_packed_right() {
    const abi::MatmulParams params{.mode = Mode::pack_right,
                                   .cuts = {.rows = cut_into(1, 1),
                                            .columns = cut_by(columns_, machine_.tile_columns, machine_.tile_columns),
                                            .depth = cut_into(depth_, 1)},
                                   .terms = 1};
    packed_right_ = {.base = Argument::Base::packed};
    Call call =
        make_call(kernel(), {{}, {}, packed_right_}, params.cuts.columns.parts, 8 * depth_ * columns_, machine_);
    append(call, params);
    call.arguments.insert(call.arguments.end(), {{}, terms_[0].right});
    append(call, abi::MatmulTerm{.right = right(), .end = depth_});
    schedule_.calls.push_back(std::move(call));
    schedule_.packing = {terms_[0].right, {}, strips_size(depth_, columns_, machine_) * machine_.accumulator_bytes};
  }

  /// Lays out the scratch and the workspace.
  void take_memory() {
    const abi::ProductCuts& cuts = params_.cuts;
    if (params_.right_source == RightSource::scratch) {
      scratch_.take(strips_size(cuts.depth_block, cuts.columns.size, machine_));
    }
    if (params_.packs_left != 0) {
      params_.left_offset = scratch_.take(cuts.row_block * abi::padded_stride(cuts.depth_block + machine_.width));
    }
    if (is_half(machine_.dtype)) {
      params_.sums_offset = scratch_.take(cuts.rows.size * abi::padded_stride(cuts.columns.size));
    }

    ScratchLayout workspace;
    // add_row reads whole vectors.
    if (cuts.depth.parts > 1) workspace.take((node_.result.shape.numel() * cuts.depth.parts) + machine_.width);
    if (params_.right_source == RightSource::workspace) {
      packed_right_ = workspace_at(workspace.take(strips_size(depth_, columns_, machine_)), machine_);
    }
    schedule_.workspace_bytes = workspace.bytes(machine_);
  }

  void add_call(Mode mode, Int tasks, Int multiply_adds) {
    params_.mode = mode;
    Call call = make_call(kernel(), {node_.result.address, workspace_at(0, machine_), packed_right_}, tasks,
                          multiply_adds, machine_);
    append(call, params_);
    for (const abi::BatchAxis& axis : axes_) append(call, axis);
    for (const Term& term : terms_) {
      call.arguments.insert(call.arguments.end(), {term.left, term.right});
      append(call, term.sizes);
    }
    append_epilogue(call, node_.epilogue);
    call.scratch_bytes = scratch_.bytes(machine_);
    schedule_.calls.push_back(std::move(call));
  }

  const HeavyNode& node_;
  const Machine& machine_;
  std::vector<abi::BatchAxis> axes_;
  std::vector<Term> terms_;
  Int rows_, columns_, depth_ = 0;
  abi::MatmulParams params_{};
  ScratchLayout scratch_;
  Argument packed_right_;
  HeavySchedule schedule_;
};

}  // namespace

HeavySchedule schedule_matmul(const HeavyNode& node, const Machine& machine) {
  return MatmulScheduler(node, machine).schedule();
}

}  // namespace jute::jit::heavy
