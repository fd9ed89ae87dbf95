#include "runtime/cpu/fold.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <type_traits>

#include "jit/ir/error.h"
#include "jit/ir/sizes.h"
#include "runtime/process/thread_pool.h"

namespace jute {
namespace {

constexpr std::int64_t kColumns = 256;

/// Folds elements of type T in accumulators of type Total.
template <class T, class Total, class Combiner>
void fold_with(const jit::PartialReduction& fold, const void* partials, void* result, Combiner combine) {
  parallel_for(ceil_div(fold.count, kColumns), [&](std::int64_t task, int /*thread*/) {
    const std::int64_t first = task * kColumns;
    const std::int64_t columns = std::min(kColumns, fold.count - first);
    const T* part = static_cast<const T*>(partials) + first;
    std::array<Total, kColumns> totals;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::copy_n(part, columns, totals.begin());
    for (std::int64_t number = 1; number < fold.parts; ++number) {
      part += fold.count;
      for (std::int64_t column = 0; column < columns; ++column) {
        totals[column] = combine(totals[column], static_cast<Total>(part[column]));
      }
    }
    std::transform(totals.begin(), totals.begin() + columns, static_cast<T*>(result) + first,
                   [](Total total) { return static_cast<T>(total); });
  });
}

template <class T>
void fold_as(const jit::PartialReduction& fold, const void* partials, void* result) {
  // Unsigned, so that integers wrap.
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  switch (fold.combine) {
    case Combine::add: return fold_with<T, Wide>(fold, partials, result, std::plus());
    case Combine::multiply: return fold_with<T, Wide>(fold, partials, result, std::multiplies());
    case Combine::maximum:
      return fold_with<T, T>(fold, partials, result, [](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    case Combine::minimum:
      return fold_with<T, T>(fold, partials, result, [](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    if (fold.combine == Combine::bitwise_and) return fold_with<T, Wide>(fold, partials, result, std::bit_and());
    if (fold.combine == Combine::bitwise_or) return fold_with<T, Wide>(fold, partials, result, std::bit_or());
    fold_with<T, Wide>(fold, partials, result, std::bit_xor());
  }
}

}  // namespace

void fold_partials(const jit::PartialReduction& fold, const void* partials, void* result) {
  switch (fold.dtype) {
    case Dtype::int8: return fold_as<std::int8_t>(fold, partials, result);
    case Dtype::int16: return fold_as<std::int16_t>(fold, partials, result);
    case Dtype::int32: return fold_as<std::int32_t>(fold, partials, result);
    case Dtype::int64: return fold_as<std::int64_t>(fold, partials, result);
    case Dtype::boolean:
    case Dtype::uint8: return fold_as<std::uint8_t>(fold, partials, result);
    case Dtype::uint16: return fold_as<std::uint16_t>(fold, partials, result);
    case Dtype::uint32: return fold_as<std::uint32_t>(fold, partials, result);
    case Dtype::uint64: return fold_as<std::uint64_t>(fold, partials, result);
    case Dtype::float32: return fold_as<float>(fold, partials, result);
    case Dtype::float64: return fold_as<double>(fold, partials, result);
    default: throw InternalError("16-bit floats are widened before they are reduced");
  }
}

}  // namespace jute
