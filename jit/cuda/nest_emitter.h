/// Writes one thread's loops over a nest.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "jit/cuda/point_emitter.h"

namespace jute::jit::cuda {

/// This thread's index among the threads that share a loop, and their count.
struct Share {
  Code member, members;
};

/// For each store of a nest, the variables that its terms are combined into: one for all lanes, or one for each. A
/// store with none writes to memory.
using Totals = std::vector<std::vector<Code>>;

/// The loops and stores that every form of kernel builds a nest from.
class NestEmitter {
 public:
  /// Some of the nest's axes, flattened into one loop. The vector axis runs fastest.
  struct Box {
    std::vector<int> axes;
    std::int64_t count;
    Code end;
    /// The extents of all axes but the first, to split a flat number into coordinates.
    std::vector<Divisor> divisors;
  };

  NestEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const NestSchedule& schedule,
              const KernelMemory& memory);

  PointEmitter& points() { return points_; }
  /// Returns a ThreadPoint with no coordinates yet.
  ThreadPoint empty_point(int width = 1) const { return {std::vector<Code>(nest_.rank()), width}; }

  Box box(Axes axes);
  /// Returns `outer` with the coordinates of point `number` of `box` filled in.
  ThreadPoint locate(ThreadPoint outer, const Box& box, const Code& number);

  /// Writes the test of whether sizes and addresses allow packs. There is none if the schedule has no packs.
  std::optional<Code> fits_packs();
  /// Writes `body` for packs and for single points, and `fits` chooses. Nothing is hoisted out of either.
  void each_width(const std::optional<Code>& fits, const std::function<void(int width)>& body);
  void each_width(const std::function<void(int width)>& body) { each_width(fits_packs(), body); }

  /// Writes this thread's share of a loop over `box`. Each step passes `body` one ThreadPoint or several. If `hoists`,
  /// work that depends only on `outer` goes before the loop.
  void sweep(const ThreadPoint& outer, const Box& box, const Share& share, bool hoists,
             const std::function<void(std::span<const ThreadPoint>)>& body);

  /// Writes all of the nest's work at `points`. Every load comes before the first store. A value that has a condition
  /// in `stored_if` goes to memory only where that holds.
  void step(std::span<const ThreadPoint> points, const Totals& totals, const std::map<ValueId, Code>& stored_if = {});

  /// Stores a value for each lane of `point`. It ignores the store's `combine` and the point's `live`.
  void write(const Store& store, const ThreadPoint& point, std::vector<Code> lanes);
  /// As `write`, but if the store has a `combine`, it combines the terms with what memory holds.
  void update(const Store& store, const ThreadPoint& point, std::vector<Code> terms);

  /// Writes `body` under `condition`, or unconditionally if there is none.
  void only_if(const std::optional<Code>& condition, const std::function<void()>& body);

  /// Returns a new variable that holds the identity of the store's `combine`.
  Code new_total(const Store& store);

 private:
  void accumulate(const Store& store, std::span<const ThreadPoint> points, const std::vector<Code>& totals);
  std::vector<Code> lanes_of(const Store& store, const ThreadPoint& point);

  LoopBuilder& builder_;
  const Program& program_;
  const Nest& nest_;
  const NestSchedule& schedule_;
  PointEmitter points_;
};

inline Access access_of(const Store& store) { return {store.value, &store.index, store.guard, kNoExpr}; }

}  // namespace jute::jit::cuda
