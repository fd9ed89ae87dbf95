/// What the compiler makes of a Program: everything that the runtime needs to run it, again and again.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/ir/program.h"
#include "jit/ir/sizes.h"

namespace jute::jit {

/// One 64-bit word that a kernel is given: `constant`, plus the address that `base` names, plus multiples of the
/// Program's arguments. Sizes and offsets travel in such words, which keeps them out of the source.
struct Argument {
  enum class Base : std::uint8_t {
    none,
    value,         ///< The memory of value `id`.
    workspace,     ///< Memory that all Calls of one Step share. It has the Policy's alignment, and is not cleared.
    packed,        ///< The result of the Step's Packing.
    kernel,        ///< The entry point of the Step's epilogue, an abi::Kernel.
    bypass_cache,  ///< No address. assign_memory makes the word 0 unless value `id` is best written past the caches.
    faults,        ///< The abi::Fault in which the checked index `id` reports a value that is out of range.
  };
  struct Multiple {
    int argument;
    std::int64_t factor;
  };

  std::int64_t constant = 0;
  Base base = Base::none;
  ValueId id = 0;
  std::vector<Multiple> multiples = {};
};

/// Returns the part of `index` that is known at launch, which is its constant and its offsets, times `scale`.
Argument launch_part(const Index& index, std::int64_t scale);

/// The work of a Call for a pool of threads: rows by columns, cut into tiles. All tiles but the last in each direction
/// have one size. They run in any order on any thread, though a thread starts with neighbours in row-major order.
struct Grid {
  std::int64_t rows = 1, tile_rows = 1;
  std::int64_t columns = 1, tile_columns = 1;

  std::int64_t row_parts() const { return ceil_div(rows, tile_rows); }
  std::int64_t column_parts() const { return ceil_div(columns, tile_columns); }
  std::int64_t tiles() const { return row_parts() * column_parts(); }
};

/// The work of a Call for a GPU: blocks of threads. No count is 0.
struct BlockGrid {
  std::array<std::int64_t, 3> blocks{1, 1, 1};
  std::array<int, 3> threads{1, 1, 1};
  /// Dynamic shared memory. For more than 48 KB, the runtime must first raise the function's limit.
  std::int64_t shared_bytes = 0;
};

/// The Call::template_cost of a heavy kernel, which is slower to compile than any fused kernel.
inline constexpr std::int64_t kHeavyTemplateCost = std::int64_t{1} << 24;

/// One run of the function "kernel" in `source`. A thread pool calls it once for each tile of `grid`. A GPU launches it
/// on `block_grid`, with a struct of exactly the `arguments` as its only parameter.
struct Call {
  std::string source;
  std::vector<Argument> arguments = {};
  Grid grid = {};
  /// The memory that each thread of the pool needs for itself.
  std::int64_t scratch_bytes = 0;
  /// About how many vector instructions all tiles take together. Small Calls stay on the caller's thread.
  std::int64_t work = 0;
  BlockGrid block_grid = {};
  /// What the templates that `source` includes add to the cost of compiling it, counted in bytes of source.
  std::int64_t template_cost = 0;

  /// See KernelSource.
  std::int64_t compile_cost() const { return std::ssize(source) + template_cost; }
};

/// What is asked of a vendor's library. library_problem.h defines it.
struct LibraryProblem;

/// A library's routine that replaces its Step's Calls from `first_call` up to `end_call`. Those Calls run if the
/// library is missing or declines, so a Plan does not depend on which libraries a machine has.
struct LibraryCall {
  std::shared_ptr<const LibraryProblem> problem;
  std::vector<Argument> arguments;
  std::size_t first_call = 0, end_call = 0;
  /// These run after the routine, and only if it has done the work.
  std::vector<Call> then = {};
};

/// Says that a Step's first Call only copies a weight into the layout that the other Calls read. The runtime may keep
/// that copy with the weight, and skip the Call while the weight is unchanged. So that other Plans can use the copy
/// too, the Call's arguments should depend on nothing but the weight.
struct Packing {
  /// The address of the weight.
  Argument weight;
  /// Where the copy goes if it is not kept. With no base it is then not made, and the other Calls get a null address.
  Argument workspace;
  std::int64_t bytes;
};

/// A reduction that was split over tiles. The runtime combines its partial results, in a fixed order.
struct PartialReduction {
  /// The address of `parts` arrays of `count` elements, one after the other.
  Argument partials;
  Argument result;
  std::int64_t parts, count;
  Dtype dtype;
  Combine combine;
};

struct Copy {
  Argument from, to;
  std::int64_t bytes;
};

struct Zeroing {
  Argument start;
  std::int64_t bytes;
};

/// One launch: a fused kernel, several independent kernels with one source, or a heavy node. It runs its `copy`, its
/// `zeroing`, its `calls` and its `partial_reductions`, in that order.
///
/// A back end fills in only what its device runs. On a GPU's stream everything runs in order, and epilogues and the
/// combining of partial results are further Calls.
struct Step {
  std::optional<Copy> copy;
  std::optional<Zeroing> zeroing;
  std::vector<Call> calls;
  /// Whether each Call must end before the next starts.
  bool in_sequence = false;
  /// The source of the kernel that Argument::Base::kernel stands for.
  std::string epilogue;
  std::vector<PartialReduction> partial_reductions;
  std::int64_t workspace_bytes = 0;
  /// In the order of the Calls that they replace. One that is followed by another with the same first Call replaces
  /// more Calls, and is preferred.
  std::vector<LibraryCall> libraries;
  std::optional<Packing> packing;

  void each_argument(const std::function<void(Argument&)>& visit);
};

/// A kept value, which needs memory that outlives the Plan.
struct Output {
  ValueId value;
  std::int64_t bytes;
  /// An input that nobody else can see, whose memory the value takes over. Without one, the value gets new memory.
  std::optional<ValueId> donor;
};

/// About a second of one core's work. In an interruptible Plan, only the last Steps, which together have at most this
/// much work, may overwrite an input. Before them, Ctrl-C can abandon the Plan and lose nothing.
inline constexpr std::int64_t kLongWork = std::int64_t{1} << 32;

/// Returns how many Steps come before the first that may overwrite an input.
std::size_t interruptible_steps(const std::vector<Step>& steps);

/// In a finished Plan, Argument::Base::value names only inputs and outputs. Every intermediate and every Step's
/// workspace lies in one arena, which Argument::Base::workspace then stands for. A Step has a Packing only if its
/// weight is an input that outlives the Plan.
struct Plan {
  std::vector<Step> steps;
  std::vector<Output> outputs;
  std::int64_t arena_bytes = 0;
};

struct KernelSource {
  std::string_view text;
  /// Larger for a source that takes longer to compile. Only the order of the costs means anything.
  std::int64_t compile_cost = 0;
};

/// Returns every source that `plan` may run, once each, in order. The texts point into `plan`.
std::vector<KernelSource> sources_of(const Plan& plan);

}  // namespace jute::jit
