"""Differences, interpolation, polynomials and covariances."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from . import _elementwise as each
from ._creation import zeros_like
from ._dispatch import SMALL, Unsupported, as_dtype, implements, operand
from ._manipulation import atleast_2d, broadcast_to, concatenate, diagonal, squeeze
from ._native import ArrayLike, DTypeLike, native
from ._reductions import mean, sum
from ._sorting import searchsorted

if TYPE_CHECKING:
    from ._ndarray import ndarray


def _neighbours(x: ndarray, axis: int) -> tuple[ndarray, ndarray]:
    """Returns x without its last slice along `axis`, and without its first."""
    leading = (slice(None),) * normalize_axis_index(axis, x.ndim)
    return x[(*leading, slice(-1))], x[(*leading, slice(1, None))]


@implements(eager=SMALL)
def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> ndarray:
    x = operand(a)
    if n < 0 or x.ndim == 0:
        raise Unsupported
    if n > 0 and (prepend is not None or append is not None):
        along = normalize_axis_index(axis, x.ndim)
        edge = (*x.shape[:along], 1, *x.shape[along + 1 :])
        parts = [operand(part) for part in (prepend, x, append) if part is not None]
        x = concatenate([part if part.ndim else broadcast_to(part, edge) for part in parts], along)
    for _ in range(n):
        before, after = _neighbours(x, axis)
        x = after != before if x.dtype == bool else after - before
    return x


@implements(eager=SMALL)
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> ndarray:
    heights = operand(y)
    if x is not None and operand(x).ndim == 1:
        along = normalize_axis_index(axis, heights.ndim)
        dx = diff(x).reshape([-1 if k == along else 1 for k in range(heights.ndim)])
    elif x is not None:
        dx = diff(x, axis=axis)
    before, after = _neighbours(heights, axis)
    return sum(dx * (after + before) / 2.0, axis)


@implements(eager=SMALL)
def interp(x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: ArrayLike = None, right: ArrayLike = None) -> ndarray:
    given = at, knots, values = operand(x), operand(xp), operand(fp)
    if knots.ndim != 1 or knots.shape != values.shape or len(knots) < 2 or any(z.dtype.kind == "c" for z in given):
        raise Unsupported
    at, knots, values = (as_dtype(z, float) for z in given)
    k = native.result(each.clip(searchsorted(knots, at, "right") - 1, 0, len(knots) - 2))[None]
    slopes = diff(values) / diff(knots)
    start, height = knots[k], values[k]
    inside = slopes[k] * (at - start) + height
    # An infinite knot or value makes that NaN. NumPy then goes back from the next knot, or keeps a level value.
    from_next = each.where(values[:-1] == values[1:], values[1:], values[1:] - slopes)
    inside = each.where(each.isnan(inside) & ~each.isnan(at), from_next[k], inside)
    inside = each.where(at == start, height, inside)[0]
    inside = each.where(at == knots[-1], values[-1], inside)
    inside = each.where(at > knots[-1], values[-1] if right is None else right, inside)
    return native.result(each.where(at < knots[0], values[0] if left is None else left, inside))


@implements(eager=SMALL)
def polyval(p: ArrayLike, x: ArrayLike) -> ndarray:
    at = operand(x)
    total = zeros_like(at)
    for coefficient in operand(p):
        total = total * at + coefficient
    return total


@implements()
def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    *,
    dtype: DTypeLike = None,
) -> ndarray:
    given = [operand(x) for x in (m, y) if x is not None]
    if any(x.ndim > 2 or x.size == 0 for x in given):
        raise Unsupported
    dtype = numpy.result_type(*(x.dtype for x in given), float) if dtype is None else dtype
    rows = concatenate([atleast_2d(x) if rowvar or x.ndim == 1 else x.T for x in given], dtype=dtype)
    freedom = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    if freedom <= 0:
        raise Unsupported
    centred = rows - mean(rows, 1, keepdims=True)
    return squeeze(centred @ each.conjugate(centred.T) * (1 / freedom))


@implements()
def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike = None) -> Any:
    covariance = operand(cov(x, y, rowvar, dtype=dtype))
    if covariance.ndim == 0 or covariance.dtype.kind == "c":
        raise Unsupported
    deviations = each.sqrt(diagonal(covariance))
    return each.clip(covariance / deviations[:, None] / deviations, -1, 1)
