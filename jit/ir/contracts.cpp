#include "jit/ir/contracts.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace jute {
namespace {

bool broadcasts(const Shape& from, const Shape& to) {
  const int extra = to.rank() - from.rank();
  if (extra < 0) return false;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis + extra]) return false;
  }
  return true;
}

bool is_well_typed(const Program& program, const Value& value) {
  const Primitive& row = primitive(value.operation.prim);
  if (value.operands.size() != row.arity) return false;
  const Dtype dtype = program[value.operands.back()].dtype;
  for (int position = 0; position < row.arity; ++position) {
    const bool is_condition = row.typing == Typing::selection && position == 0;
    if (program[value.operands[position]].dtype != (is_condition ? Dtype::boolean : dtype)) return false;
  }
  switch (row.typing) {
    case Typing::number: return value.dtype == dtype && dtype != Dtype::boolean;
    case Typing::floating: return value.dtype == dtype && is_float(dtype);
    case Typing::integer: return value.dtype == dtype && is_integer(dtype);
    case Typing::bits: return value.dtype == dtype && !is_float(dtype);
    case Typing::comparison: return value.dtype == Dtype::boolean && dtype != Dtype::boolean;
    case Typing::selection: return value.dtype == dtype;
    case Typing::conversion: return true;
    case Typing::same_size:
      return size_of(value.dtype) == size_of(dtype) && value.dtype != Dtype::boolean && dtype != Dtype::boolean;
  }
  return false;
}

bool can_combine(const Value& value) {
  const Combine combine = value.operation.combine;
  if (combine == Combine::assign) return value.kind() == Kind::reindex_reduce;
  if (primitive(prim_of(combine)).typing == Typing::bits) return !is_float(value.dtype);
  return value.dtype != Dtype::boolean && !is_half(value.dtype);
}

bool has_valid_map(const Program& program, const Value& value, const Shape& loop, const Shape& indexed) {
  const Value& second = program[value.operands[1]];
  return std::ssize(value.operation.map().point) == indexed.rank() && second.dtype == value.dtype &&
         broadcasts(second.shape, value.shape) &&
         std::all_of(value.operands.begin() + 2, value.operands.end(),
                     [&](ValueId id) { return is_integer(program[id].dtype) && broadcasts(program[id].shape, loop); });
}

/// Returns `shape` with `size` along `axis`.
Shape with(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

bool is_product(const Shape& a, const Shape& b, const Shape& result) {
  const int last = a.rank() - 1;
  return last >= 1 && b == with(with(a, last - 1, a[last]), last, b.back()) && result == with(a, last, b.back());
}

bool is_convolution(const Shape& image, const Shape& weight, const Shape& output, std::int64_t groups) {
  const int rank = image.rank();
  return rank >= 3 && rank <= 5 && weight.rank() == rank && output.rank() == rank && output[0] == image[0] &&
         output.back() == weight[0] && weight[0] % groups == 0 && image.back() % groups == 0 &&
         image.back() / groups == weight[1];
}

bool is_attention(const std::vector<Shape>& operands, const Value& value) {
  const bool is_gradient = value.kind() == Kind::attention_gradient;
  const std::size_t mask = is_gradient ? 6 : 3;
  if (operands.size() < mask || operands.size() > mask + 1 || operands[0].rank() != 4 || operands[1].rank() != 4) {
    return false;
  }
  const Shape &q = operands[0], &k = operands[1], &v = operands[2];
  const Shape output = with(q, 3, v.back()), statistics = with(q, 3, 2);
  if (k != with(q, 2, k[2]) || v != with(k, 3, v.back())) return false;
  if (operands.size() > mask && operands[mask] != with(q, 3, k[2])) return false;
  if (!is_gradient) return value.shape == Shape{output.numel() + statistics.numel()};
  return operands[3] == output && operands[4] == statistics && operands[5] == output &&
         value.shape == Shape{q.numel() + k.numel() + v.numel()};
}

Dtype widened(Dtype dtype) { return is_half(dtype) ? Dtype::float32 : dtype; }

/// Returns the dtype that operand `position` of a matmul, a convolution or an attention must have.
Dtype operand_dtype(const Program& program, const Value& value, std::size_t position) {
  if (info_of(value.kind()).detail != DetailType::attention) return value.dtype;
  const Dtype query = program[value.operands[0]].dtype;
  return position < 3 || position == 5 ? query : widened(query);
}

/// Checks the operands of a matmul, a convolution or an attention.
bool has_fitting_operands(const Program& program, const Value& value) {
  std::vector<Shape> shapes;
  for (const ValueId id : value.operands) {
    if (program[id].dtype != operand_dtype(program, value, shapes.size())) return false;
    shapes.push_back(program[id].shape);
  }
  if (info_of(value.kind()).detail == DetailType::attention) return is_attention(shapes, value);
  if (shapes.size() != 2) return false;
  if (value.kind() == Kind::matmul) return is_product(shapes[0], shapes[1], value.shape);
  const std::int64_t groups = value.operation.convolution().groups;
  switch (value.kind()) {
    case Kind::convolution: return is_convolution(shapes[0], shapes[1], value.shape, groups);
    case Kind::convolution_image_gradient: return is_convolution(value.shape, shapes[1], shapes[0], groups);
    default: return is_convolution(shapes[0], value.shape, shapes[1], groups);
  }
}

}  // namespace

bool keeps_its_contract(const Program& program, const Value& value) {
  if (is_complex(value.dtype)) return false;
  if (value.kind() == Kind::opaque) return true;
  if (value.operands.empty()) {
    if (value.kind() != Kind::coordinate) return info_of(value.kind()).is_leaf;
    return std::has_single_bit(value.operation.axes.bits) &&
           (value.dtype == Dtype::int32 || value.dtype == Dtype::int64);
  }
  const Kind kind = value.kind();
  const bool is_unary = kind == Kind::reshape || kind == Kind::reduce || kind == Kind::scan || kind == Kind::sort;
  if (is_unary && value.operands.size() != 1) return false;
  const Value& source = program[value.operands[0]];
  if (kind == Kind::sort) {
    return value.dtype == Dtype::int32 && source.shape.rank() == 2 && value.shape.rank() == 2 &&
           value.shape[0] == source.shape[0] && value.shape[1] <= source.shape[1];
  }
  const Dtype dtype = kind == Kind::attention ? widened(source.dtype) : source.dtype;
  if (kind != Kind::elementwise && value.dtype != dtype) return false;
  switch (kind) {
    case Kind::elementwise:
      return is_well_typed(program, value) && std::ranges::all_of(value.operands, [&](ValueId id) {
               return broadcasts(program[id].shape, value.shape);
             });
    case Kind::reshape: return source.shape.numel() == value.shape.numel();
    case Kind::reduce: {
      std::int64_t kept = 1;
      for (int axis = 0; axis < source.shape.rank(); ++axis) {
        kept *= value.operation.axes.has(axis) ? 1 : source.shape[axis];
      }
      return can_combine(value) && kept == value.shape.numel();
    }
    case Kind::reindex: return value.operands.size() >= 2 && has_valid_map(program, value, value.shape, source.shape);
    case Kind::reindex_reduce:
      return value.operands.size() >= 2 && can_combine(value) &&
             has_valid_map(program, value, source.shape, value.shape);
    case Kind::scan: return can_combine(value) && value.shape.rank() == 3 && value.shape == source.shape;
    default: return is_heavy(kind) && is_float(value.dtype) && has_fitting_operands(program, value);
  }
}

}  // namespace jute
