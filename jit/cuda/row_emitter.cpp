#include "jit/cuda/row_emitter.h"

#include <fmt/core.h>

#include <algorithm>

#include "jit/cuda/row_registers.h"
#include "jit/cuda/scalar_code.h"
#include "jit/ir/error.h"
#include "jit/ir/sizes.h"

namespace jute::jit::cuda {
namespace {

/// A larger team would leave each thread only 64 registers.
constexpr int kLargestTeam = 512;
/// The shared memory that a block should take, and the most that it can on any device of an architecture.
constexpr std::int64_t kUsualSharedBytes = 48 << 10;
std::int64_t most_shared_bytes(const CudaTarget& target) { return (target.sm == 75 ? 64 : 96) << 10; }
/// Scratch that is spilled to global memory, and partial results, should fit in the L2 cache.
constexpr std::int64_t kCachedBytes = 16 << 20;
constexpr std::int64_t kLeastBlocks = 128;
/// If there are enough rows, a team sums at least this many, or storing and combining the partial results would take
/// noticeable time.
constexpr std::int64_t kRowsPerSum = 8;
constexpr std::int64_t kMostPrefetchedBytes = 16 << 10;

bool sums_rows(const Nest& nest, const Store& store) { return store.combine && nest.reduced.has(0); }
Axes inner_axes(const Nest& nest) { return {Axes::all(nest.rank()).bits & ~1U}; }

class RowEmitter {
 public:
  explicit RowEmitter(KernelWriter& writer)
      : writer_(writer),
        builder_(writer.builder),
        program_(writer.program),
        kernel_(writer.kernel),
        held_(choose_row_registers(program_, kernel_, writer.schedules)) {}

  Step emit() && {
    builder_.need("teams");
    const int team = choose_team();
    has_long_rows_ = longest_row() > std::int64_t{team} * held_.points;
    lay_out_scratch();
    choose_grid(team);
    const std::vector<Code> partials =
        sums_.empty() ? std::vector<Code>{} : writer_.add_partials(sums_, grid_.blocks[0]);
    start_scratch();
    start_registers();

    const std::string& type = builder_.size_type();
    const Code rows = builder_.size(kernel_.rows);
    share_ = {builder_.define(type, "member", code("threadIdx.x")),
              builder_.define(type, "members", code("blockDim.x"))};
    const Code teams = builder_.define(type, "teams", code(type + "(blocks) * blockDim.y"));
    // Teams past the last row skip the work, but must still reach every barrier.
    builder_.for_loop("first", code(type + "(block) * blockDim.y"), rows, teams, LoopBuilder::kEveryAxis,
                      [&](const Code& first) {
                        row_ = builder_.define(type, "row", code("{0} + threadIdx.y", first));
                        live_ = builder_.define("bool", "live", code("{0} < {1}", row_, rows));
                        if (!sums_.empty()) {
                          const Code next = builder_.define(type, "next", code("{0} + {1}", row_, teams));
                          builder_.branch(code("{0} < {1}", next, rows), {}, [&] { prefetch_inputs(next); });
                        }
                        emit_row();
                      });

    store_held_sums();
    for (std::size_t position = 0; position < sums_.size(); ++position) {
      const ValueId id = sums_[position]->value;
      builder_.run(code("finish_totals({0}, {1}, {2}, {3}, {4})", partials[position], writer_.memory.origins.at(id),
                        count_of(id), team_bytes_code_, combiner_code(*sums_[position]->combine)));
    }
    Step step = std::move(writer_).finish(grid_, kLargestTeam);
    step.in_sequence = true;
    return step;
  }

 private:
  void lay_out_scratch() {
    const auto reserve = [&](ValueId id, std::int64_t elements) {
      offsets_.emplace_back(id, team_bytes_);
      team_bytes_ += round_up(elements * size_of(program_[id].dtype), 16);
    };
    for (const auto& [nest, row_axis, halo] : kernel_.nests) {
      ensure(row_axis == 0 && halo == Range{0, 0}, "a team's rows are outermost, and have no halo");
      for (const Store& store : nest.stores) {
        if (!sums_rows(nest, store)) continue;
        sums_.push_back(&store);
        reserve(store.value, program_[store.value].shape.numel());
      }
    }
    sum_bytes_ = team_bytes_;
    for (const Local& local : kernel_.locals) {
      if (local.row_elements == 1) continue;
      reserve(local.value, find_held(local.value) == nullptr || has_long_rows_ ? local.row_elements : 0);
    }
  }

  std::int64_t longest_row() const {
    std::int64_t longest = 1;
    for (const KernelNest& part : kernel_.nests) longest = std::max(longest, part.nest.extents.numel() / kernel_.rows);
    return longest;
  }

  /// Returns the team's size: the fewest threads that cover the longest row in one step of some nest, but enough to
  /// read whole memory sectors.
  int choose_team() const {
    const std::int64_t longest = longest_row();
    int team = kLargestTeam;
    for (std::size_t position = 0; position < kernel_.nests.size(); ++position) {
      if (kernel_.nests[position].nest.extents.numel() / kernel_.rows < longest) continue;
      const NestSchedule& schedule = writer_.schedules[position];
      const std::int64_t packs = longest / schedule.likely_width();
      team = std::max(threads_for(packs, 4), threads_for(ceil_div(packs, schedule.likely_copies()), team));
    }
    return team;
  }

  void choose_grid(int team) {
    int teams = std::max(kThreads / team, 1);
    const auto slots = [&] { return std::int64_t{team} * teams * 8; };
    while (team * teams > kWarp && teams > 1 && slots() + (teams * team_bytes_) > kUsualSharedBytes) teams /= 2;
    slot_bytes_ = slots();
    is_spilled_ = slot_bytes_ + (teams * team_bytes_) > most_shared_bytes(writer_.target);

    std::int64_t blocks = ceil_div(kernel_.rows, teams);
    if (const std::int64_t bytes = is_spilled_ ? teams * team_bytes_ : sum_bytes_; bytes > 0) {
      const std::int64_t most = std::min(kCachedBytes / bytes, sums_.empty() ? blocks : blocks / kRowsPerSum);
      blocks = std::min(blocks, std::clamp(most, kLeastBlocks, kBlocksWanted));
    }
    grid_ = {{blocks, 1, 1}, {team, teams, 1}, slot_bytes_ + (is_spilled_ ? 0 : teams * team_bytes_)};
  }

  Code count_of(ValueId id) { return builder_.word("i32", {program_[id].shape.numel()}); }

  void start_scratch() {
    if (offsets_.empty()) return;
    const Argument spill =
        is_spilled_ ? writer_.take_workspace(grid_.blocks[0] * grid_.threads[1] * team_bytes_) : Argument{};
    team_bytes_code_ = builder_.word("Int", {team_bytes_});
    const Code spilled = builder_.pointer("char*", spill);
    const Code scratch = builder_.define(
        "char*", "scratch",
        code("team_scratch({0}, {1}, {2})", spilled, builder_.word("Int", {slot_bytes_}), team_bytes_code_));
    for (const auto& [id, offset] : offsets_) {
      const std::string type = element_type(program_[id].dtype) + "*";
      scratch_arrays_[id] =
          builder_.define(type, "room", code("(" + type + ")({0} + {1})", scratch, builder_.word("Int", {offset})));
    }
    writer_.memory.origins = scratch_arrays_;
    for (const Store* sum : sums_) {
      builder_.run(code("start_totals({0}, {1}, {2})", scratch_arrays_.at(sum->value), count_of(sum->value),
                        identity_code(*sum->combine, program_[sum->value].dtype)));
    }
  }

  const HeldValue* find_held(ValueId id) const {
    const auto found = std::ranges::find(held_.values, id, &HeldValue::value);
    return found == held_.values.end() ? nullptr : &*found;
  }

  void declare_registers(ValueId id, const Code& start) {
    for (int point = 0; point < held_.points; ++point) {
      registers_[id].push_back(builder_.define_mutable(value_type(program_[id].dtype), "held", start));
    }
  }

  /// A thread must take the same points in every nest, so all nests use packs or none does.
  void start_registers() {
    if (held_.values.empty()) return;
    is_long_ = builder_.word("bool", {has_long_rows_ ? 1 : 0});
    for (std::size_t position = 0; position < kernel_.nests.size(); ++position) {
      if (has_one_point_per_row(kernel_.nests[position].nest)) continue;
      const std::optional<Code> fits = writer_.nest_emitter(position).fits_packs();
      all_fit_ = all_fit_ ? builder_.define("bool", "fits", code("{0} && {1}", *all_fit_, *fits)) : fits;
    }
    for (const Store* sum : sums_) {
      if (find_held(sum->value) == nullptr) continue;
      declare_registers(sum->value, identity_code(*sum->combine, program_[sum->value].dtype));
    }
  }

  /// Calls `visit` with each lane of each of a step's points, and the register that holds value `id` there.
  template <class Visit>
  void each_register(ValueId id, std::span<const ThreadPoint> points, const Visit& visit) const {
    auto held = registers_.at(id).begin();
    for (const ThreadPoint& point : points) {
      for (int lane = 0; lane < point.width; ++lane) visit(point, lane, *held++);
    }
  }

  /// Writes one step of nest `position`, which takes the held values from their registers and leaves them there.
  void emit_step(std::size_t position, NestEmitter& emitter, std::span<const ThreadPoint> points,
                 const Totals& totals) {
    const Nest& nest = kernel_.nests[position].nest;
    PointEmitter& values = emitter.points();
    const auto hold = [&](ValueId id, ExprId expr, Combine combine) {
      each_register(id, points, [&](const ThreadPoint& point, int lane, const Code& held) {
        builder_.assign(held, combine_code(combine, program_[id].dtype, held, values.value(expr, point, lane)));
      });
    };
    for (const Access& access : accesses_of(nest)) {
      const HeldValue* value = find_held(access.value);
      if (value == nullptr || access.load == kNoExpr) continue;
      emitter.only_if(value->first_nest == position ? std::nullopt : std::optional(is_long_),
                      [&] { hold(access.value, access.load, Combine::assign); });
      each_register(access.value, points, [&](const ThreadPoint& point, int lane, const Code& held) {
        values.provide(access.load, point, lane, held);
      });
    }
    std::map<ValueId, Code> stored_if;
    for (const Store& store : nest.stores) {
      if (find_held(store.value) != nullptr && scratch_arrays_.contains(store.value)) stored_if[store.value] = is_long_;
    }
    emitter.step(points, totals, stored_if);
    for (const Store& store : nest.stores) {
      if (find_held(store.value) != nullptr) hold(store.value, store.expr, store.combine.value_or(Combine::assign));
    }
  }

  /// Moves the sums that the threads have held into the team's scratch, where the sums of long rows are already.
  void store_held_sums() {
    for (const HeldValue& sum : held_.values) {
      if (!sum.is_sum) continue;
      const Nest& nest = kernel_.nests[sum.first_nest].nest;
      const Store& store = *std::ranges::find(nest.stores, sum.value, &Store::value);
      NestEmitter emitter = writer_.nest_emitter(sum.first_nest);
      const NestEmitter::Box box = emitter.box(inner_axes(nest));
      const auto store_step = [&](std::span<const ThreadPoint> points) {
        for (auto held = registers_.at(sum.value).begin(); const ThreadPoint& point : points) {
          emitter.only_if(point.live, [&] { emitter.write(store, point, {held, held + point.width}); });
          held += point.width;
        }
      };
      emitter.only_if(code("!{0}", is_long_), [&] {
        emitter.each_width(
            all_fit_, [&](int width) { emitter.sweep(emitter.empty_point(width), box, share_, true, store_step); });
      });
    }
  }

  void emit_row() {
    // A local is addressed as if it were whole, from an origin that moves with the row.
    for (const Local& local : kernel_.locals) {
      if (local.row_elements == 1) continue;
      writer_.memory.origins[local.value] = builder_.define(
          element_type(program_[local.value].dtype) + "*", "local",
          code("{0} - {1} * {2}", scratch_arrays_.at(local.value), row_, builder_.word("Int", {local.row_elements})));
    }
    for (std::size_t position = 0; position < kernel_.nests.size(); ++position) {
      const Nest& nest = kernel_.nests[position].nest;
      if (reads_unsynced(nest)) sync();
      NestEmitter emitter = writer_.nest_emitter(position);
      const Totals totals =
          has_one_point_per_row(nest) ? emit_single_point(nest, emitter) : emit_whole_row(position, emitter);
      keep_row_results(nest, emitter, totals);
    }
    // The next row overwrites the locals, which other members may still be reading.
    const auto is_shared = [&](const Local& local) {
      return local.row_elements > 1 && find_held(local.value) == nullptr;
    };
    if (std::ranges::any_of(kernel_.locals, is_shared)) sync();
  }

  /// Prefetches the inputs of the team's next row. Teams that sum over rows take many rows each, and few of them fit on
  /// a device, so memory would otherwise idle while they reduce.
  void prefetch_inputs(const Code& row) {
    std::vector<ValueId> known;
    for (const KernelNest& part : kernel_.nests) {
      for (const Access& access : accesses_of(part.nest)) {
        const std::int64_t stride = access.index->factor_of(0);
        if (access.load == kNoExpr) known.push_back(access.value);
        if (has_one_point_per_row(part.nest) || stride <= 1 || std::ranges::count(known, access.value) != 0) continue;
        known.push_back(access.value);
        const int size = size_of(program_[access.value].dtype);
        const std::int64_t bytes = std::min(stride, part.nest.extents.numel() / kernel_.rows) * size;
        const Code first = builder_.pointer("const char*", address_of(access.value, launch_part(*access.index, size)));
        const Code step = builder_.word("Int", {stride * size});
        builder_.run(code("prefetch_row({0} + {1} * {2}, {3})", first, row, step,
                          builder_.word("i32", {std::min(bytes, kMostPrefetchedBytes)})));
      }
    }
  }

  ThreadPoint at_row(const NestEmitter& emitter, int width) const {
    ThreadPoint point = emitter.empty_point(width);
    std::ranges::fill(point.coordinates, row_);
    return point;
  }

  /// Writes a nest with one point per row. Every member of the team computes that point for itself.
  Totals emit_single_point(const Nest& nest, NestEmitter& emitter) {
    Totals totals;
    for (const Store& store : nest.stores) {
      const std::string type = value_type(program_[store.value].dtype);
      totals.push_back({builder_.define_mutable(type, "single", {type + "{}"})});
    }
    emitter.only_if(live_, [&] {
      for (std::size_t position = 0; position < totals.size(); ++position) {
        builder_.assign(totals[position][0], emitter.points().value(nest.stores[position].expr, at_row(emitter, 1), 0));
      }
    });
    // A result may overwrite an operand's memory, so all members must have read it before one of them stores.
    const auto is_in_memory = [&](const Access& access) {
      return access.load != kNoExpr && !writer_.memory.registers.contains(access.value);
    };
    const auto escapes = [&](const Store& store) { return !store.combine && is_written(store.value); };
    if (std::ranges::any_of(accesses_of(nest), is_in_memory) && std::ranges::any_of(nest.stores, escapes)) sync();
    return totals;
  }

  /// Writes a nest whose row the team's members share, and combines their totals.
  Totals emit_whole_row(std::size_t position, NestEmitter& emitter) {
    const Nest& nest = kernel_.nests[position].nest;
    for (const HeldValue& value : held_.values) {
      if (value.first_nest != position || value.is_sum) continue;
      declare_registers(value.value, {value_type(program_[value.value].dtype) + "{}"});
    }
    const bool reduces_row = nest.reduced.meets(inner_axes(nest));
    Totals totals;
    for (const Store& store : nest.stores) {
      totals.push_back(store.combine && reduces_row ? std::vector{emitter.new_total(store)} : std::vector<Code>{});
      // Only the thread that stored a point of a held value reads it.
      if (!store.combine && find_held(store.value) == nullptr) unsynced_.push_back(store.value);
    }
    const NestEmitter::Box box = emitter.box(inner_axes(nest));
    emitter.only_if(live_, [&] {
      emitter.each_width(held_.values.empty() ? emitter.fits_packs() : all_fit_, [&](int width) {
        emitter.sweep(at_row(emitter, width), box, share_, true,
                      [&](std::span<const ThreadPoint> points) { emit_step(position, emitter, points, totals); });
      });
    });
    for (std::size_t store = 0; store < totals.size(); ++store) {
      for (const Code& total : totals[store]) {
        builder_.assign(total, code("reduce_along_x({0}, {1})", total, combiner_code(*nest.stores[store].combine)));
      }
    }
    return totals;
  }

  /// Lets later nests read the row's results from their variables. The team's first member stores those that the kernel
  /// writes.
  void keep_row_results(const Nest& nest, NestEmitter& emitter, const Totals& totals) {
    for (std::size_t position = 0; position < totals.size(); ++position) {
      const Store& store = nest.stores[position];
      if (totals[position].empty()) continue;
      const Code& result = writer_.memory.registers[store.value] = totals[position][0];
      if (!is_written(store.value)) continue;
      emitter.only_if(code("{0} && threadIdx.x == 0", live_), [&] {
        sums_rows(nest, store) ? emitter.update(store, at_row(emitter, 1), {result})
                               : emitter.write(store, at_row(emitter, 1), {result});
      });
    }
  }

  bool is_written(ValueId id) const { return std::ranges::count(kernel_.writes, id) != 0; }

  bool reads_unsynced(const Nest& nest) const {
    return std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
      return expr.kind == Expr::Kind::load && std::ranges::count(unsynced_, expr.value) != 0;
    });
  }

  void sync() {
    builder_.run(code("sync_team()"));
    unsynced_.clear();
  }

  KernelWriter& writer_;
  LoopBuilder& builder_;
  const Program& program_;
  const FusedKernel& kernel_;
  const RowRegisters held_;
  /// For each held value, a variable for each point of a step.
  std::map<ValueId, std::vector<Code>> registers_;
  /// Whether a row takes the team several steps, so that the registers cannot hold it.
  bool has_long_rows_ = false;
  Code is_long_;
  /// If values are held, whether every nest can use packs.
  std::optional<Code> all_fit_;
  /// The stores that combine over the rows.
  std::vector<const Store*> sums_;
  /// The offset of each such sum, and of each local, in a team's scratch.
  std::vector<std::pair<ValueId, std::int64_t>> offsets_;
  std::map<ValueId, Code> scratch_arrays_;
  /// The bytes of a team's sums, of its whole scratch, and of the block's slots for reduce_threads.
  std::int64_t sum_bytes_ = 0, team_bytes_ = 0, slot_bytes_ = 0;
  bool is_spilled_ = false;
  BlockGrid grid_;
  Code team_bytes_code_, row_, live_;
  Share share_;
  /// The values that members have stored since the last barrier.
  std::vector<ValueId> unsynced_;
};

}  // namespace

Step emit_rows(KernelWriter&& writer) { return RowEmitter(writer).emit(); }

}  // namespace jute::jit::cuda
