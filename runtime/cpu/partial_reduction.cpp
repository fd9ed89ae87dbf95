#include "runtime/cpu/partial_reduction.h"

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

/// A task takes up to this many columns. With many parts it takes fewer, down to two cache lines, so that the work of
/// a few hundred columns is shared too.
constexpr std::int64_t kColumns = 256, kFewestColumns = 32, kTaskElements = 1 << 13;

/// Combines elements of type T in accumulators of type Total.
template <class T, class Total, class Combiner>
void combine_with(const jit::PartialReduction& reduction, const void* partials, void* result, Combiner combine) {
  const std::int64_t width = std::min(round_up(ceil_div(kTaskElements, reduction.parts), kFewestColumns), kColumns);
  parallel_for(ceil_div(reduction.count, width), [&](std::int64_t task, int /*thread*/) {
    const std::int64_t first = task * width;
    const std::int64_t columns = std::min(width, reduction.count - first);
    const T* part = static_cast<const T*>(partials) + first;
    std::array<Total, kColumns> totals;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::copy_n(part, columns, totals.begin());
    for (std::int64_t number = 1; number < reduction.parts; ++number) {
      part += reduction.count;
      for (std::int64_t column = 0; column < columns; ++column) {
        totals[column] = combine(totals[column], static_cast<Total>(part[column]));
      }
    }
    std::transform(totals.begin(), totals.begin() + columns, static_cast<T*>(result) + first,
                   [](Total total) { return static_cast<T>(total); });
  });
}

template <class T>
void combine_as(const jit::PartialReduction& reduction, const void* partials, void* result) {
  // Unsigned, so that integers wrap.
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  switch (reduction.combine) {
    case Combine::add: return combine_with<T, Wide>(reduction, partials, result, std::plus());
    case Combine::multiply: return combine_with<T, Wide>(reduction, partials, result, std::multiplies());
    case Combine::maximum:
      return combine_with<T, T>(reduction, partials, result, [](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    case Combine::minimum:
      return combine_with<T, T>(reduction, partials, result, [](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    if (reduction.combine == Combine::bitwise_and)
      return combine_with<T, Wide>(reduction, partials, result, std::bit_and());
    if (reduction.combine == Combine::bitwise_or)
      return combine_with<T, Wide>(reduction, partials, result, std::bit_or());
    combine_with<T, Wide>(reduction, partials, result, std::bit_xor());
  }
}

}  // namespace

void combine_partials(const jit::PartialReduction& reduction, const void* partials, void* result) {
  switch (reduction.dtype) {
    case Dtype::int8: return combine_as<std::int8_t>(reduction, partials, result);
    case Dtype::int16: return combine_as<std::int16_t>(reduction, partials, result);
    case Dtype::int32: return combine_as<std::int32_t>(reduction, partials, result);
    case Dtype::int64: return combine_as<std::int64_t>(reduction, partials, result);
    case Dtype::boolean:
    case Dtype::uint8: return combine_as<std::uint8_t>(reduction, partials, result);
    case Dtype::uint16: return combine_as<std::uint16_t>(reduction, partials, result);
    case Dtype::uint32: return combine_as<std::uint32_t>(reduction, partials, result);
    case Dtype::uint64: return combine_as<std::uint64_t>(reduction, partials, result);
    case Dtype::float32: return combine_as<float>(reduction, partials, result);
    case Dtype::float64: return combine_as<double>(reduction, partials, result);
    default: throw InternalError("16-bit floats are widened before they are reduced");
  }
}

}  // namespace jute
