/// Runs the schedule of one heavy node, for the tests of its kernels.
#pragma once

#include <memory>
#include <vector>

#include "jit/cpu/heavy/heavy.h"
#include "tests/codegen_templates/prelude.h"

namespace jute::testing {

using abi::Int;

/// A strided operand or result. Its memory ends at a fence, and holds NaN wherever it has no element.
class Array {
 public:
  /// `order` lists the axes from the outermost in memory, and each of them is `gap` longer there than its size.
  /// An axis that is not listed is broadcast.
  Array(Dtype dtype, const Shape& shape, const std::vector<int>& order, Int gap = 0);
  Array(Dtype dtype, const Shape& shape);

  /// Fills it with multiples of 1/8 from -1 to 1, which every float holds exactly.
  Array& randomize();
  /// Fills it with numbers whose sums round.
  Array& randomize_finely();
  /// Makes an axis run backwards.
  Array& flip(int axis);

  /// Elements in row-major order.
  std::vector<double> values() const;
  void assign(const std::vector<double>& values);

  Dtype dtype() const { return dtype_; }
  const Shape& shape() const { return view_.shape; }
  const jit::View& view() const { return view_; }

 private:
  char* element(Int position) const;

  Dtype dtype_;
  jit::View view_;
  char* origin_;
  std::shared_ptr<Fenced<char>> memory_;
};

/// Runs the node's tiles backwards on this thread, cut as for `threads`, and returns the result. If the kind takes an
/// epilogue, checks that it sees each element once, and finished.
std::vector<double> run_heavy(const Operation& operation, const std::vector<Array>& operands, const Array& result,
                              const jit::CpuTarget& target, int threads);

/// The largest difference, relative to the largest expected value or to 1. NaN counts as infinite.
double relative_error(const std::vector<double>& got, const std::vector<double>& expected);

/// What rounding alone may add to relative_error.
double tolerance_of(Dtype dtype);

/// The host's own target, and for float32 the other widths too.
std::vector<jit::CpuTarget> targets_for(Dtype dtype);

}  // namespace jute::testing
