/// The few kinds of node that every operator is made of.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "jit/ir/dtype.h"
#include "jit/ir/index.h"
#include "jit/ir/primitives.h"
#include "jit/ir/shape.h"

namespace jute {

/// Operands are listed in order. Unless a kind says otherwise, they have the result's dtype. Any of them may be empty.
enum class Kind : std::uint8_t {
  /// Memory that holds its value already.
  buffer,
  /// Every element is the node's one argument.
  scalar,
  /// Every element is its own coordinate along the one axis in `axes`. int32 or int64.
  coordinate,
  /// `prim` of operands that broadcast to the result as in NumPy, with dtypes as its Typing says.
  elementwise,
  /// (source): the same elements in the same row-major order.
  reshape,
  /// (source) folded by `combine` over `axes`. The result has any shape that holds the kept axes in order.
  /// Not for 16-bit floats, and for bools only with a bitwise `combine`.
  reduce,
  /// (source, fill, data...): result[i] = source[map(i)], or fill[i] where that is out of range.
  /// `fill` and the integer `data` broadcast to the result.
  reindex,
  /// (source, base, data...): the result starts as `base`, broadcast. Then, for each i of the source in row-major
  /// order, result[map(i)] is combined with source[i], unless that is out of range. The integer `data` broadcast to
  /// the source. Dtypes as for reduce, but `assign` takes any.
  reindex_reduce,
  /// One result of code that the compiler cannot see into (runtime/graph/opaque.h). No Program holds it: it runs in
  /// between.
  opaque,

  // The heavy kinds have schedules of their own. All but scan and sort take floats only.

  /// (a [batch..., M, K], b [batch..., K, N]) gives [batch..., M, N]. The batch axes are equal.
  matmul,
  /// (image [N, spatial..., C], weight [O, C / groups, kernel...]) gives [N, spatial..., O], with 1 to 3 spatial axes.
  convolution,
  /// (upstream, weight) gives the image's gradient. It is also the transposed convolution.
  convolution_image_gradient,
  /// (image, upstream) gives the weight's gradient.
  convolution_weight_gradient,
  /// (query [B, H, L, D], key [B, H, S, D], value [B, H, S, E], and perhaps a mask [B, H, L, S]) gives one
  /// axis: the output [B, H, L, E], then each row's statistics [B, H, L, 2]. A weight is exp(score - the first) times
  /// the second. Their logarithm in one number would lose the second beside a huge mask. float32 or float64.
  attention,
  /// (query, key, value, output, statistics, upstream, and perhaps the mask) gives one axis: the gradients of query,
  /// key and value, one after the other.
  attention_gradient,
  /// (source [outer, length, inner]) gives that shape: each element combined with all before it along the middle axis.
  /// Dtypes as for reduce.
  scan,
  /// (keys [rows, length]) of any dtype gives int32 [rows, count]: the places of each row's `count` first keys, least
  /// first if `combine` is minimum and greatest first if it is maximum. It is stable, and NaN is the greatest.
  sort,
};

constexpr bool is_heavy(Kind kind) { return kind >= Kind::matmul; }
std::string_view name_of(Kind kind);

enum class Combine : std::uint8_t { add, multiply, maximum, minimum, bitwise_and, bitwise_or, bitwise_xor, assign };

/// The primitive that does it. `assign` has none.
Prim prim_of(Combine combine);
std::string_view name_of(Combine combine);

/// The bits of the element that `combine` leaves every other alone with: -infinity for a float maximum.
std::int64_t identity_of(Combine combine, Dtype dtype);

/// Holds when 0 <= index < extent.
struct Bound {
  Index index;
  std::int64_t extent;

  bool operator==(const Bound&) const = default;
};

/// One Index for each axis of the side that is indexed, over the coordinates of the other side.
/// Offset k is the node's argument k, and data k is its operand 2 + k.
struct IndexMap {
  Point point;
  /// A place is out of range unless these hold too.
  std::vector<Bound> bounds = {};
};

/// Output place o reads image place o * stride - padding + tap * dilation, and 0 outside the image.
struct Convolution {
  std::array<std::int64_t, 3> stride{1, 1, 1}, padding{0, 0, 0}, dilation{1, 1, 1};
  std::int64_t groups = 1;
};

/// What attention does with its mask. The last two give just what the plain operators that they stand for would.
enum class Masking : std::uint8_t {
  /// It is added, but -infinity hides a key whatever that holds. A query that sees no key gives 0.
  hides,
  /// It is added. A query whose scores are all -infinity gives NaN.
  adds,
  /// It is 0, or at most kHighestFill. There it takes the score's place, and no gradient passes.
  fills,
};

inline constexpr double kHighestFill = -1;

struct Attention {
  double scale;
  /// Query i sees keys 0 to i.
  bool causal;
  Masking masking = Masking::hides;

  /// A mask's element that is at most this takes the score's place. With NaN, none does.
  double highest_fill() const;
};

using Detail = std::variant<IndexMap, Convolution, Attention>;

/// What a node does, apart from its operands, arguments, dtype and shape.
struct Operation {
  Kind kind = Kind::buffer;
  Prim prim = Prim::cast;
  Combine combine = Combine::add;
  Axes axes = {};
  std::shared_ptr<const Detail> detail = nullptr;

  const IndexMap& map() const { return std::get<IndexMap>(*detail); }
  const Convolution& convolution() const { return std::get<Convolution>(*detail); }
  const Attention& attention() const { return std::get<Attention>(*detail); }

  /// Appends words that are equal only for equal operations.
  void encode(std::vector<std::int64_t>& words) const;
};

/// Whether a reduce of a source of this shape is so short that it is written out, and then counts as elementwise work.
/// The first axis never is: it is the batch, whose size must not matter.
bool is_unrolled(const Operation& reduce, const Shape& source);

/// A node's scalar, as the bits of its dtype in the low bytes, or its map's offsets. No plan depends on them.
using Arguments = SmallVector<std::int64_t, 2>;

}  // namespace jute
