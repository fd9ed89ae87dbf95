"""Reductions and scans."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _elementwise as each
from ._creation import full
from ._dispatch import SMALL, Unsupported, as_dtype, implements, operand
from ._manipulation import concatenate, diagonal, ravel
from ._native import ArrayLike, Axes, DTypeLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray


@implements(eager=SMALL)
def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> ndarray:
    if axis is None and not keepdims and where is True and (masked := native.unmasked(a)):
        a, where = masked  # The sum of `x[mask]` does not need its size.
    return each.add.reduce(operand(a), axis, dtype, keepdims=keepdims, **_given(initial, where))


@implements(eager=SMALL)
def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = True,
) -> ndarray:
    return each.multiply.reduce(operand(a), axis, dtype, keepdims=keepdims, **_given(initial, where))


def _given(initial: ArrayLike, where: ArrayLike) -> dict[str, Any]:
    return {"where": where} if initial is None else {"where": where, "initial": initial}


@implements(eager=SMALL)
def max(
    a: ArrayLike, axis: Axes = None, *, keepdims: bool = False, initial: ArrayLike = None, where: ArrayLike = True
) -> ndarray:
    return each.maximum.reduce(operand(a), axis, keepdims=keepdims, **_given(initial, where))


@implements(eager=SMALL)
def min(
    a: ArrayLike, axis: Axes = None, *, keepdims: bool = False, initial: ArrayLike = None, where: ArrayLike = True
) -> ndarray:
    return each.minimum.reduce(operand(a), axis, keepdims=keepdims, **_given(initial, where))


@implements(eager=SMALL)
def amax(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    return max(a, axis, keepdims=keepdims)


@implements(eager=SMALL)
def amin(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    return min(a, axis, keepdims=keepdims)


@implements(eager=SMALL)
def ptp(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    x = operand(a)
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


@implements(eager=SMALL)
def any(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike = True) -> ndarray:
    return each.logical_or.reduce(operand(a), axis, bool, keepdims=keepdims, where=where)


@implements(eager=SMALL)
def all(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike = True) -> ndarray:
    return each.logical_and.reduce(operand(a), axis, bool, keepdims=keepdims, where=where)


@implements(eager=SMALL)
def count_nonzero(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    return sum(as_dtype(operand(a), bool), axis, numpy.intp, keepdims=keepdims)


def _count(x: ndarray, axis: Axes) -> int:
    return x.size if axis is None else math.prod(x.shape[k] for k in normalize_axis_tuple(axis, x.ndim))


def _averaged(x: ndarray, dtype: DTypeLike) -> tuple[ndarray, numpy.dtype[Any]]:
    """Returns x in the dtype that its mean is summed in, and the mean's dtype."""
    result = numpy.dtype(dtype) if dtype is not None else x.dtype if x.dtype.kind in "fc" else numpy.dtype(float)
    if result.kind not in "fc" or x.size == 0:
        raise Unsupported
    return as_dtype(x, numpy.promote_types(result, numpy.float32)), result


@implements(eager=SMALL)
def mean(a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False) -> ndarray:
    if axis is None and not keepdims and (masked := native.unmasked(a)):
        (x, result), mask = _averaged(masked[0], dtype), masked[1]
        return as_dtype(sum(x, where=mask) / count_nonzero(mask), result)
    x, result = _averaged(operand(a), dtype)
    return as_dtype(sum(x, axis, keepdims=keepdims) / _count(x, axis), result)


def _squared(x: ndarray) -> ndarray:
    return each.square(each.real(x)) + each.square(each.imag(x)) if x.dtype.kind == "c" else each.square(x)


@implements(eager=SMALL)
def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> ndarray:
    x, result = _averaged(operand(a), dtype)
    freedom = _count(x, axis) - (ddof if correction is None else correction)
    if freedom <= 0 or (ddof and correction is not None):
        raise Unsupported
    squares = sum(_squared(x - mean(x, axis, keepdims=True)), axis, keepdims=keepdims)
    return as_dtype(squares / freedom, numpy.finfo(result).dtype)


@implements(eager=SMALL)
def std(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> ndarray:
    freedom: dict[str, Any] = {"ddof": ddof} if correction is None else {"ddof": ddof, "correction": correction}
    return each.sqrt(var(operand(a), axis, dtype, keepdims=keepdims, **freedom))


@implements(eager=SMALL)
def average(a: ArrayLike, axis: int | None = None, weights: ArrayLike = None, *, keepdims: bool = False) -> ndarray:
    x = operand(a)
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    w = operand(weights)
    if w.shape != x.shape:
        if not isinstance(axis, int) or w.shape != (x.shape[axis],):
            raise Unsupported
        w = w.reshape([-1 if k == axis % x.ndim else 1 for k in range(x.ndim)])
    dtype = numpy.result_type(x.dtype, w.dtype, *([] if x.dtype.kind in "fc" else [float]))
    total = sum(w, axis, dtype, keepdims=keepdims)
    if any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return sum(as_dtype(x, dtype) * w, axis, keepdims=keepdims) / total


@implements(eager=SMALL)
def nansum(a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False) -> ndarray:
    x = operand(a)
    return sum(x, axis, dtype, keepdims=keepdims, where=~each.isnan(x))


@implements(eager=SMALL)
def nanmean(a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False) -> ndarray:
    x, result = _averaged(operand(a), dtype)
    return as_dtype(nansum(x, axis, keepdims=keepdims) / count_nonzero(~each.isnan(x), axis, keepdims=keepdims), result)


def _place_of(extreme: str, a: ArrayLike, axis: int | None, keepdims: bool) -> ndarray:
    x = operand(a)
    if x.size == 0 or x.ndim == 0 or x.dtype.kind == "c":
        raise Unsupported
    if axis is not None:
        return native.arg_reduce(x, extreme, normalize_axis_index(axis, x.ndim), bool(keepdims))
    place = native.arg_reduce(ravel(x), extreme, 0, False)
    return place.reshape((1,) * x.ndim) if keepdims else place


@implements(eager=SMALL)
def argmax(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    return _place_of("max", a, axis, keepdims)


@implements(eager=SMALL)
def argmin(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    return _place_of("min", a, axis, keepdims)


@implements(eager=SMALL)
def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None) -> ndarray:
    x = operand(a)
    return each.add.accumulate(ravel(x) if axis is None or x.ndim == 0 else x, axis or 0, dtype)


@implements(eager=SMALL)
def cumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None) -> ndarray:
    x = operand(a)
    return each.multiply.accumulate(ravel(x) if axis is None or x.ndim == 0 else x, axis or 0, dtype)


def _with_initial(scan: Any, initial: int, x: ArrayLike, axis: int | None, dtype: DTypeLike, include: bool) -> ndarray:
    if axis is None and operand(x).ndim > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")
    totals = scan(x, axis, dtype)
    if not include:
        return totals
    along = normalize_axis_index(axis or 0, totals.ndim)
    shape = (*totals.shape[:along], 1, *totals.shape[along + 1 :])
    return concatenate([full(shape, initial, totals.dtype), totals], along)


@implements()
def cumulative_sum(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike = None, include_initial: bool = False
) -> ndarray:
    return _with_initial(cumsum, 0, x, axis, dtype, include_initial)


@implements()
def cumulative_prod(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike = None, include_initial: bool = False
) -> ndarray:
    return _with_initial(cumprod, 1, x, axis, dtype, include_initial)


@implements(eager=SMALL)
def trace(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None) -> ndarray:
    return sum(diagonal(operand(a), offset, axis1, axis2), -1, dtype)


@implements(eager=SMALL)
def allclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    return bool(all(each.isclose(a, b, rtol, atol, equal_nan)))


@implements(eager=SMALL)
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    x, y = operand(a1), operand(a2)
    return x.shape == y.shape and bool(all((x == y) | (each.isnan(x) & each.isnan(y)) if equal_nan else x == y))
