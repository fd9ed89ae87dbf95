#pragma once

#include <functional>
#include <span>
#include <vector>

#include "jit/cuda/point_emitter.h"

namespace jute::jit::cuda {

/// One of the threads that share a loop, and how many they are.
struct Share {
  Code member, members;
};

/// For each store of a nest, the variables that its terms are combined into: one for all lanes, or one for each. A
/// store with none goes to memory.
using Totals = std::vector<std::vector<Code>>;

/// The parts that every form of kernel writes a nest with.
class NestEmitter {
 public:
  /// Some of the nest's axes, counted through as if they were one. The vector axis runs fastest.
  struct Box {
    std::vector<int> axes;
    std::int64_t count;
    Code end;
    /// For all axes but the first.
    std::vector<Divisor> divisors;
  };

  NestEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const NestSchedule& schedule,
              const KernelMemory& memory);

  PointEmitter& points() { return points_; }
  /// A place with no coordinate yet.
  ThreadPoint empty_point(int width = 1) const { return {std::vector<Code>(nest_.rank()), width}; }

  Box box(Axes axes);
  /// `outer`, at the point of `box` that has this number.
  ThreadPoint locate(ThreadPoint outer, const Box& box, const Code& number);

  /// Writes `body` for packs and for single points, and the test that chooses. Nothing is hoisted out of either.
  void each_width(const std::function<void(int width)>& body);

  /// Writes this thread's share of a loop over `box`, whose every step gives `body` one place or several.
  /// Work that depends only on `outer` goes before the loop if `hoists`.
  void sweep(const ThreadPoint& outer, const Box& box, const Share& share, bool hoists,
             const std::function<void(std::span<const ThreadPoint>)>& body);

  /// Does all the nest's work at `places`. Every load comes before the first store.
  void step(std::span<const ThreadPoint> points, const Totals& totals);

  /// Writes a value for each lane of `place`, whatever the store's `combine` and the place's `live` say.
  void write(const Store& store, const ThreadPoint& point, std::vector<Code> lanes);
  /// The same, but it combines them with what is there, if the store does.
  void update(const Store& store, const ThreadPoint& point, std::vector<Code> terms);

  /// Writes `body` where `condition` holds, if there is one.
  void only_if(const std::optional<Code>& condition, const std::function<void()>& body);

  /// A new variable that holds the identity of the store's `combine`.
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
