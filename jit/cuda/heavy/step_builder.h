/// What the CUDA schedules of the heavy kinds share: ways to cut work, and a builder for their Step.
#pragma once

#include <array>
#include <bit>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "codegen_templates/cuda/heavy/params.h"
#include "jit/cuda/target.h"
#include "jit/ir/sizes.h"
#include "jit/plan/heavy_node.h"
#include "jit/plan/library_problem.h"

namespace jute::jit::cuda_heavy {

using namespace cuda_abi;

inline constexpr Int kWarpThreads = 32;
/// About two blocks for each multiprocessor of a large GPU. A sum is cut until there are this many, whatever the
/// device, so that its order is the same on all.
inline constexpr Int kEnoughBlocks = 256;

constexpr Int blocks_for(Int threads) { return ceil_div(threads, kThreads); }

Divisor divisor(Int size);
/// These two cut `extent` into parts of exactly `size`, or into about `parts` equal ones that are multiples of
/// `multiple`.
Cut cut_by(Int extent, Int size);
Cut cut_into(Int extent, Int parts, Int multiple = 1);

/// Returns the kernels' name for the elements of `dtype`. A bool is a byte here.
std::string element_type(Dtype dtype);

/// Returns `address` moved on by `elements` of `dtype`.
Argument advanced(Argument address, Int elements, Dtype dtype);

View dense_view(Argument address, const Shape& shape);
bool is_dense(const View& view);

/// Names a class in codegen_templates/cuda/heavy/, whose data members are the kernel's argument words.
struct Template {
  std::string_view file;
  std::string type;
  /// Asks for one block per multiprocessor. Otherwise the assembler spills registers so that two blocks fit.
  bool needs_all_registers = false;
};

/// Collects the Calls, the workspace and the library alternatives of one heavy node.
class StepBuilder {
 public:
  StepBuilder(Dtype dtype, const CudaTarget& target, bool use_tensorcore);

  Dtype dtype() const { return dtype_; }
  const CudaTarget& target() const { return target_; }
  bool allows_tf32() const { return allows_tf32_; }
  /// The size of the type that floats are summed in.
  Int accumulator_bytes() const { return dtype_ == Dtype::float64 ? 8 : 4; }
  std::size_t calls() const { return step_.calls.size(); }

  /// Reserves `bytes` of the Step's workspace, and returns their address.
  Argument take_workspace(Int bytes);

  /// Adds a Call of `kernel`, whose words are `addresses` and then `params`.
  template <class Params>
  void launch(const Template& kernel, std::initializer_list<Argument> addresses, const Params& params, Int blocks,
              Int shared_bytes = 0) {
    add_call(kernel, addresses, std::bit_cast<std::array<Int, sizeof(Params) / sizeof(Int)>>(params), blocks,
             shared_bytes);
  }

  /// Writes the elements of `source` to `result`, in row-major order.
  void copy(const View& source, const Argument& result);
  /// Returns `view` if it is dense and row-major, and otherwise a copy that is.
  View dense(const View& view);
  /// Like `dense`, but the runtime may keep the copy from run to run. No Call may come before it.
  View packed(const View& weight);

  /// Offers a library call that may replace the Calls from `first_call` on.
  void offer(const decltype(LibraryProblem::work)& work, std::vector<Argument> arguments, std::size_t first_call);
  /// Makes the Calls from `first_call` on run only after the last library call that was offered.
  void follow_library(std::size_t first_call);

  Step finish() && { return std::move(step_); }

 private:
  void add_call(const Template& kernel, std::initializer_list<Argument> addresses, std::span<const Int> params,
                Int blocks, Int shared_bytes);

  Dtype dtype_;
  CudaTarget target_;
  bool allows_tf32_;
  Step step_;
};

void schedule_matmul(const HeavyNode& node, StepBuilder& builder);
void schedule_convolution(const HeavyNode& node, StepBuilder& builder);
void schedule_attention(const HeavyNode& node, StepBuilder& builder);
void schedule_attention_gradient(const HeavyNode& node, StepBuilder& builder);
void schedule_scan(const HeavyNode& node, StepBuilder& builder);
void schedule_sort(const HeavyNode& node, StepBuilder& builder);

}  // namespace jute::jit::cuda_heavy
