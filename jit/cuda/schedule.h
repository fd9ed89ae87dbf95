/// Chooses how the points of a nest are divided among threads.
///
/// Every choice but `fills_packs` shapes the source, so it depends only on the classes of sizes.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/cuda/target.h"
#include "jit/passes/fusion/form_kernel.h"

namespace jute::jit::cuda {

struct NestSchedule {
  /// Neighbouring threads take neighbouring points along this axis.
  int vector_axis = 0;
  /// How many points along the vector axis make a pack, which one access moves. A kernel tests at launch whether sizes
  /// and addresses allow packs, and otherwise takes single points.
  int width = 1;
  /// The packs, or else the single points, that a thread takes in one step, so that their loads overlap.
  int packs = 1, singles = 1;
  /// Whether the sizes allow packs.
  bool fills_packs = false;
  /// Loads that are contiguous along `tile_axis` instead, and so go through shared memory.
  std::vector<ExprId> transposed;
  int tile_axis = 0;

  /// The width and the copies that the kernel takes if its addresses are aligned. The grid is sized for these.
  int likely_width() const { return fills_packs ? width : 1; }
  int likely_copies() const { return fills_packs ? packs : singles; }
};

/// A load or a store.
struct Access {
  ValueId value;
  const Index* index;
  ExprId guard;
  /// kNoExpr for a store.
  ExprId load;
};

std::vector<Access> accesses_of(const Nest& nest);

/// Whether the points of a pack along `axis` are neighbours in memory, and are guarded alike.
bool is_packed(const Dependence& dependence, const Access& access, int axis);

/// What a scatter must do about points that write the same element.
enum class Collisions : std::uint8_t {
  harmless,  ///< No points collide, or those that do assign the same value.
  atomic,
  ordered,  ///< The last point's value must win.
};
Collisions collisions_of(const Nest& nest);

[[nodiscard]] NestSchedule schedule_nest(const Program& program, const FusedKernel& kernel, const KernelNest& part,
                                         const CudaTarget& target);

}  // namespace jute::jit::cuda
