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

namespace jute::jit {

/// One word that a kernel is given: `constant`, plus the address that `base` names, plus multiples of the Program's
/// arguments. Plans fold sizes and offsets into such words, which keeps them out of the source.
struct Argument {
  enum class Base : std::uint8_t {
    none,
    value,      ///< The memory of value `id`.
    workspace,  ///< Memory that all Calls of one Step share, aligned to 64 bytes (CUDA: 256), not cleared.
    kernel,     ///< The entry point of the Step's epilogue, an abi::Kernel.
    streams,    ///< Nothing, but the planner makes the word 0 unless value `id` is best written past the caches.
    faults,     ///< The abi::Fault of the checked index `id`.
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

/// The part of `index` that is known at launch, its constant and its offsets, times `scale`.
Argument launch_part(const Index& index, std::int64_t scale);

/// Rows by columns, cut into tiles of one size, but for the last ones. The tiles run in any order on any thread.
/// A thread starts with a run of neighbours, in row-major order.
struct Grid {
  std::int64_t rows = 1, tile_rows = 1;
  std::int64_t columns = 1, tile_columns = 1;

  std::int64_t row_parts() const { return (rows + tile_rows - 1) / tile_rows; }
  std::int64_t column_parts() const { return (columns + tile_columns - 1) / tile_columns; }
  std::int64_t tiles() const { return row_parts() * column_parts(); }
};

/// The shape of a launch on CUDA. No count is 0.
struct CudaGrid {
  std::array<std::int64_t, 3> blocks{1, 1, 1};
  std::array<int, 3> threads{1, 1, 1};
  /// Dynamic shared memory. Past 48 KB, the function must be allowed it first.
  std::int64_t shared_bytes = 0;
};

/// A kernel's parameters may take 4 KB.
inline constexpr int kMostCudaWords = 512;

/// On the CPU, a kernel that is run once for each tile of `grid`. On CUDA, one launch of the source's function
/// "kernel", whose only parameter is a struct of exactly the `arguments` (codegen_templates/cuda/abi.cuh).
struct Call {
  std::string source;
  std::vector<Argument> arguments = {};
  Grid grid = {};
  std::int64_t scratch_bytes = 0;
  /// About how many vector instructions all tiles take together. Small Calls stay on the caller's thread.
  std::int64_t work = 0;
  CudaGrid cuda = {};
};

/// What is asked of one of NVIDIA's libraries. jit/cuda/heavy/ defines it.
struct LibraryProblem;

/// Stands for its Step's calls from `first_call` up to `end_call`. Those run instead if the library is missing or
/// declines, so a Plan does not depend on which libraries a machine has.
struct LibraryCall {
  std::shared_ptr<const LibraryProblem> problem;
  std::vector<Argument> arguments;
  std::size_t first_call = 0, end_call = 0;
};

/// Combines the partial results of a reduction that was split over tiles, in a fixed order.
struct Fold {
  /// `parts` arrays of `count` elements, one after the other.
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

/// One launch: a fused kernel, several independent ones of one form, or a heavy node.
///
/// On CUDA everything runs in order on one stream, and there are no `folds` and no `epilogue`: those are further Calls.
/// Independent kernels share a Call, whose words are a table with a row for each.
struct Step {
  /// First.
  std::optional<Copy> copy;
  /// Only on the CPU.
  std::optional<Zeroing> zeroing;
  std::vector<Call> calls;
  /// Whether each Call must end before the next starts.
  bool in_sequence = false;
  /// The source that Argument::Base::kernel stands for.
  std::string epilogue;
  /// Last.
  std::vector<Fold> folds;
  std::int64_t workspace_bytes = 0;
  /// Only on CUDA, in the order of the calls that they stand for.
  std::vector<LibraryCall> libraries;

  void each_argument(const std::function<void(Argument&)>& visit);
};

/// A kept value's memory: new, or that of a buffer which nobody else can see.
struct Output {
  ValueId value;
  std::int64_t bytes;
  std::optional<ValueId> donor;
};

/// On the CPU, a Step overwrites no buffer if it and the Steps after it have more work than this, about a second of one
/// core's. Until then the Plan can be abandoned, and nothing is lost.
inline constexpr std::int64_t kLongWork = std::int64_t{1} << 32;

/// How many Steps come before the first that may overwrite a buffer.
std::size_t interruptible_steps(const std::vector<Step>& steps);

/// In a finished Plan, Argument::Base::value names only buffers and outputs. Every intermediate and every Step's
/// workspace lies in one arena, which Argument::Base::workspace then stands for.
struct Plan {
  std::vector<Step> steps;
  std::vector<Output> outputs;
  std::int64_t arena_bytes = 0;
};

/// Every source that `plan` may run, once each, in order. They point into it.
std::vector<std::string_view> sources_of(const Plan& plan);

}  // namespace jute::jit
