/// The few kinds of node that every operator is made of.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "jit/ir/dtype.h"
#include "jit/ir/enum_table.h"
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
  /// (source) reduced by `combine` over `axes`. The result has any shape that holds the kept axes in order.
  /// Not for 16-bit floats, and for bools only with a bitwise `combine`.
  reduce,
  /// (source, fill, data...): result[i] = source[map(i)], or fill[i] where that is out of range.
  /// `fill` and the integer `data` broadcast to the result.
  reindex,
  /// (source, base, data...): the result starts as `base`, broadcast. Then, for each i of the source in row-major
  /// order, result[map(i)] is combined with source[i], unless that is out of range. The integer `data` broadcast to
  /// the source. Dtypes as for reduce, but `assign` takes any.
  reindex_reduce,
  /// (inputs...) of any dtypes and shapes: one result of code that the compiler cannot see into. The Program holds only
  /// this slot for it, and the runtime holds the code (runtime/graph/opaque.h). Its argument says which result it is.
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
  /// the second, which one log-sum-exp would lose beside a huge mask. The mask and the result have at least 32 bits.
  attention,
  /// (query, key, value, output, statistics, upstream, and perhaps the mask) gives one axis: the gradients of query,
  /// key and value, one after the other. They and the upstream gradient have the query's dtype.
  attention_gradient,
  /// (source [outer, length, inner]) gives that shape: each element combined with all before it along the middle axis.
  /// Dtypes as for reduce.
  scan,
  /// (keys [rows, length]) of any dtype gives int32 [rows, count]: the positions of each row's `count` first keys,
  /// least first if `combine` is minimum and greatest first if it is maximum. It is stable, and NaN is the greatest.
  sort,
};

/// Which alternative of Detail an Operation holds.
enum class DetailType : std::uint8_t { none, map, convolution, attention };

struct KindInfo {
  Kind id;
  /// Manifests store the name, so it never changes.
  std::string_view name;
  /// Whether it never has operands.
  bool is_leaf = false;
  /// Whether each target has a kernel of its own for it, in place of a fused one.
  bool is_heavy = false;
  /// Whether it reads Operation::combine.
  bool has_combine = false;
  DetailType detail = DetailType::none;
  /// Whether elementwise work on its result can join its kernel.
  bool takes_epilogue = false;
};

inline constexpr KindInfo kKinds[] = {
    {.id = Kind::buffer, .name = "buffer", .is_leaf = true},
    {.id = Kind::scalar, .name = "scalar", .is_leaf = true},
    {.id = Kind::coordinate, .name = "coordinate", .is_leaf = true},
    {.id = Kind::elementwise, .name = "elementwise"},
    {.id = Kind::reshape, .name = "reshape"},
    {.id = Kind::reduce, .name = "reduce", .has_combine = true},
    {.id = Kind::reindex, .name = "reindex", .detail = DetailType::map},
    {.id = Kind::reindex_reduce, .name = "reindex_reduce", .has_combine = true, .detail = DetailType::map},
    {.id = Kind::opaque, .name = "opaque"},
    {.id = Kind::matmul, .name = "matmul", .is_heavy = true, .takes_epilogue = true},
    {.id = Kind::convolution,
     .name = "convolution",
     .is_heavy = true,
     .detail = DetailType::convolution,
     .takes_epilogue = true},
    {.id = Kind::convolution_image_gradient,
     .name = "convolution_image_gradient",
     .is_heavy = true,
     .detail = DetailType::convolution,
     .takes_epilogue = true},
    {.id = Kind::convolution_weight_gradient,
     .name = "convolution_weight_gradient",
     .is_heavy = true,
     .detail = DetailType::convolution},
    {.id = Kind::attention, .name = "attention", .is_heavy = true, .detail = DetailType::attention},
    {.id = Kind::attention_gradient, .name = "attention_gradient", .is_heavy = true, .detail = DetailType::attention},
    {.id = Kind::scan, .name = "scan", .is_heavy = true, .has_combine = true},
    {.id = Kind::sort, .name = "sort", .is_heavy = true, .has_combine = true},
};
static_assert(has_a_row_for_each_enumerator<kKinds>(), "kKinds needs one row for each Kind, in the enum's order");

constexpr const KindInfo& info_of(Kind kind) { return row_in(kKinds, kind); }
constexpr std::string_view name_of(Kind kind) { return info_of(kind).name; }
constexpr bool is_heavy(Kind kind) { return info_of(kind).is_heavy; }

/// How a reduction, scatter or scan combines two elements. With `assign`, the later element wins.
enum class Combine : std::uint8_t { add, multiply, maximum, minimum, bitwise_and, bitwise_or, bitwise_xor, assign };

struct CombineInfo {
  Combine id;
  /// Manifests store the name, so it never changes.
  std::string_view name;
  std::optional<Prim> prim;
};

inline constexpr CombineInfo kCombines[] = {
    {Combine::add, "add", Prim::add},
    {Combine::multiply, "multiply", Prim::multiply},
    {Combine::maximum, "maximum", Prim::maximum},
    {Combine::minimum, "minimum", Prim::minimum},
    {Combine::bitwise_and, "bitwise_and", Prim::bitwise_and},
    {Combine::bitwise_or, "bitwise_or", Prim::bitwise_or},
    {Combine::bitwise_xor, "bitwise_xor", Prim::bitwise_xor},
    {Combine::assign, "assign", std::nullopt},
};
static_assert(has_a_row_for_each_enumerator<kCombines>(),
              "kCombines needs one row for each Combine, in the enum's order");

constexpr std::string_view name_of(Combine combine) { return row_in(kCombines, combine).name; }
/// Returns the primitive that combines two elements. `combine` must not be `assign`, which has none.
Prim prim_of(Combine combine);

/// Returns the bits of the identity element of `combine`, such as -infinity for the maximum of floats.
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
  /// A point is also out of range unless all of these hold.
  std::vector<Bound> bounds = {};
};

/// Output position o reads image position o * stride - padding + tap * dilation, and 0 outside the image.
struct Convolution {
  std::array<std::int64_t, 3> stride{1, 1, 1}, padding{0, 0, 0}, dilation{1, 1, 1};
  std::int64_t groups = 1;
};

/// What attention does with its mask. `adds` and `fills` give exactly what the plain operators would.
enum class Masking : std::uint8_t {
  /// The mask is added to the scores, but -infinity hides a key whatever its content. A query with no key gives 0.
  hides,
  /// The mask is added to the scores. A query whose scores are all -infinity gives NaN.
  adds,
  /// Each element of the mask is 0, or at most kHighestFill. The latter replaces the score, and passes no gradient.
  fills,
};

inline constexpr double kHighestFill = -1;

struct Attention {
  double scale;
  /// Query i sees keys 0 to i.
  bool causal;
  Masking masking = Masking::hides;

  /// Returns the highest element of a mask that replaces its score, or NaN if none does.
  double highest_fill() const;
};

using Detail = std::variant<IndexMap, Convolution, Attention>;

/// What a node does, apart from its operands, arguments, dtype and shape.
struct Operation {
  Kind kind = Kind::buffer;
  Prim prim = Prim::cast;
  Combine combine = Combine::add;
  /// Opaque nodes that have this set run in the order of their recording.
  bool has_effects = false;
  Axes axes = {};
  std::shared_ptr<const Detail> detail = nullptr;

  const IndexMap& map() const { return std::get<IndexMap>(*detail); }
  const Convolution& convolution() const { return std::get<Convolution>(*detail); }
  const Attention& attention() const { return std::get<Attention>(*detail); }

  /// Appends words that are equal only for equal operations.
  void encode(std::vector<std::int64_t>& words) const;
};

/// Whether a reduce of a source of this shape is so short that it is unrolled, and counts as elementwise work.
/// One over the first axis never is: that axis is the batch, whose size must not change the kernel.
bool is_unrolled(const Operation& reduce, const Shape& source);

/// A node's scalar, as the bits of its dtype in the low bytes, or its map's offsets. No plan depends on them.
using Arguments = SmallVector<std::int64_t, 2>;

}  // namespace jute
