"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_tuple

from . import _elementwise as each
from ._dispatch import SMALL, SMALL_PRODUCT, Unsupported, as_dtype, implements, operand, promoted, view_by
from ._manipulation import moveaxis, ravel, stack, transpose
from ._native import ArrayLike, native
from ._reductions import sum

if TYPE_CHECKING:
    from ._ndarray import ndarray


def _factors(*arrays: ArrayLike) -> tuple[list[ndarray], numpy.dtype[Any]]:
    """Returns the arrays in the dtype that their product is summed in, and the product's dtype."""
    factors = promoted(*map(operand, arrays))
    dtype = factors[0].dtype
    return [as_dtype(x, "int32") for x in factors] if dtype.kind == "b" else factors, dtype


@implements(eager=SMALL_PRODUCT)
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    (a, b), dtype = _factors(x1, x2)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("matmul: an operand does not have enough dimensions (has 0, and at least 1 is required)")
    return as_dtype(native.matmul(a, b), dtype)


@implements(eager=SMALL_PRODUCT)
def dot(a: ArrayLike, b: ArrayLike) -> ndarray:
    x, y = operand(a), operand(b)
    if x.ndim == 0 or y.ndim == 0:
        return x * y
    return matmul(x, y) if y.ndim <= 2 else native.result(tensordot(x, y, (-1, -2)))


@implements(eager=SMALL_PRODUCT)
def inner(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    x, y = operand(a), operand(b)
    return x * y if x.ndim == 0 or y.ndim == 0 else native.result(tensordot(x, y, (-1, -1)))


@implements(eager=SMALL_PRODUCT)
def vdot(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    x = ravel(operand(a))
    return matmul(each.conjugate(x) if x.dtype.kind == "c" else x, ravel(b))


@implements()
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    (a, b), dtype = _factors(moveaxis(x1, axis, -1), moveaxis(x2, axis, -1))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: the vectors have the sizes {a.shape[-1]} and {b.shape[-1]}")
    return as_dtype(sum(each.conjugate(a) * b, -1), dtype)


@implements(eager=int(SMALL**0.5))
def outer(a: ArrayLike, b: ArrayLike) -> ndarray:
    return ravel(operand(a))[:, None] * ravel(operand(b))


@implements()
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> ndarray:
    x, y = operand(a), operand(b)
    given = axes if numpy.iterable(axes) else (range(-int(axes), 0), range(axes))
    left, right = (normalize_axis_tuple(side, z.ndim) for side, z in zip(given, (x, y), strict=True))
    if [x.shape[k] for k in left] != [y.shape[k] for k in right]:
        raise ValueError("shape-mismatch for sum")
    rows, columns = ([k for k in range(z.ndim) if k not in side] for side, z in ((left, x), (right, y)))
    row_sizes, column_sizes = [x.shape[k] for k in rows], [y.shape[k] for k in columns]
    depth = math.prod(x.shape[k] for k in left)
    product = matmul(
        transpose(x, (*rows, *left)).reshape(math.prod(row_sizes), depth),
        transpose(y, (*right, *columns)).reshape(depth, math.prod(column_sizes)),
    )
    return product.reshape(row_sizes + column_sizes)


@implements()
def einsum(*operands: ArrayLike, optimize: Any = False) -> ndarray:
    """As `numpy.einsum`, but the order of the products is always optimised."""
    equation = operands[0]
    if not isinstance(equation, str):
        raise Unsupported
    if len(operands) > 2:  # The work is at most the product of the operands' sizes.
        eager = native.call_if_eager(numpy.einsum, operands, {}, int(SMALL_PRODUCT ** (1 / (len(operands) - 1))))
        if eager is not NotImplemented:
            return eager
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    is_view = len(operands) == 2 and (set(inputs) == set(output) if arrow else len(set(inputs)) == len(inputs))
    if is_view and type(operands[1]) is numpy.ndarray:  # A view of a copy would lose writes.
        return numpy.einsum(*operands)
    arrays, dtype = _factors(*operands[1:])
    if is_view and arrays[0].ndim > 0:
        return view_by(numpy.einsum, equation, operand(operands[1]))
    return as_dtype(native.einsum(equation, arrays), dtype)


@implements()
def kron(a: ArrayLike, b: ArrayLike) -> ndarray:
    x, y = operand(a), operand(b)
    rank = max(x.ndim, y.ndim)
    outer_sizes, inner_sizes = ((1,) * (rank - z.ndim) + z.shape for z in (x, y))
    blocks = x.reshape([n for size in outer_sizes for n in (size, 1)])
    blocks = blocks * y.reshape([n for size in inner_sizes for n in (1, size)])
    return blocks.reshape([m * n for m, n in zip(outer_sizes, inner_sizes, strict=True)]) if rank else blocks


@implements(eager=SMALL)
def cross(a: ArrayLike, b: ArrayLike, *, axis: int = -1) -> ndarray:
    x, y = moveaxis(operand(a), axis, -1), moveaxis(operand(b), axis, -1)
    if (x.shape[-1], y.shape[-1]) != (3, 3):
        raise Unsupported
    parts = [x[..., j] * y[..., k] - x[..., k] * y[..., j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return moveaxis(stack(parts, -1), -1, axis)
