"""Sorting, searching and counting."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from . import _elementwise as each
from . import _reductions as reductions
from ._creation import zeros
from ._dispatch import SMALL, Unsupported, as_dtype, fall_back, implements, operand, promoted
from ._host import on_host
from ._manipulation import ravel, stack
from ._native import ArrayLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray


def _ordered(how: Any, theirs: Any, a: ArrayLike, axis: int | None, descending: bool) -> ndarray:
    x = ravel(operand(a)) if axis is None else operand(a)
    if x.dtype.kind == "c" or x.ndim == 0:
        raise Unsupported
    along = normalize_axis_index(-1 if axis is None else axis, x.ndim)
    # Equal values differ only in their places.
    options = {"stable": theirs is numpy.argsort}
    if not descending and (eager := native.call_if_eager(theirs, (x, along), options, SMALL)) is not NotImplemented:
        return eager
    return how(x, along, bool(descending)) if x.size else fall_back(theirs, (x, along), {})


@implements()
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    """As `numpy.sort`, but always stable."""
    return _ordered(native.sort, numpy.sort, a, axis, descending)


@implements()
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    """As `numpy.argsort`, but always stable."""
    return _ordered(native.argsort, numpy.argsort, a, axis, descending)


@implements(eager=SMALL)
def nonzero(a: ArrayLike) -> tuple[ndarray, ...]:
    return each.where(operand(a))


@implements(eager=SMALL)
def flatnonzero(a: ArrayLike) -> ndarray:
    return nonzero(ravel(a))[0]


@implements(eager=SMALL)
def argwhere(a: ArrayLike) -> ndarray:
    if operand(a).ndim == 0:
        raise Unsupported
    return stack(nonzero(a), 1)


@implements(eager=SMALL)
def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: ArrayLike = None) -> ndarray:
    known, values = promoted(operand(a), operand(v))
    if known.ndim != 1 or known.size == 0 or known.dtype.kind == "c" or side not in ("left", "right"):
        raise Unsupported
    known = known if sorter is None else known[sorter]
    return native.result(native.searchsorted(known, ravel(values), side == "right").reshape(values.shape))


@implements(eager=SMALL)
def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> ndarray:
    bins = operand(x)
    terms = operand(1) if weights is None else operand(weights)
    if bins.ndim != 1 or bins.size == 0 or bins.dtype.kind not in "iu" or terms.dtype.kind == "c":
        raise Unsupported
    lowest, highest = reductions.min(bins), reductions.max(bins)
    if lowest < 0 or (weights is not None and terms.shape != bins.shape):
        raise Unsupported
    counts = zeros(max(int(highest) + 1, minlength), numpy.intp if weights is None else float)
    return native.scatter(counts, 0, [bins], as_dtype(terms, counts.dtype), "add")


def _bins_of(x: ndarray, edges: ndarray, are_even: bool) -> ndarray:
    """Returns each element's bin, which means nothing for one outside the edges."""
    last = len(edges) - 2
    if not are_even:
        return each.clip(searchsorted(edges, x, "right") - 1, 0, last)
    low, high = edges[0], edges[-1]
    guess = each.clip(as_dtype((x - low) / (high - low) * (last + 1), "int32"), 0, last)
    # Rounding may have put an element beside an edge on its wrong side.
    bins = guess - (x < edges[guess]) + (x >= edges[guess + 1])
    return each.clip(bins, 0, last)


@implements(eager=SMALL)
def histogram(
    a: ArrayLike, bins: ArrayLike = 10, range: Any = None, density: bool | None = None, weights: ArrayLike = None
) -> tuple[ndarray, ndarray]:
    x, terms = operand(a), operand(1 if weights is None else weights)
    if isinstance(bins, str) or x.size == 0 or x.dtype.kind not in "iuf" or terms.dtype.kind not in "if":
        raise Unsupported
    if weights is not None and terms.shape != x.shape:
        raise ValueError("weights should have the same shape as a.")
    are_even = numpy.ndim(bins) == 0
    ends = [reductions.min(x), reductions.max(x)] if are_even and range is None else [0]
    sample = numpy.array([native.computed(operand(end)) for end in ends], x.dtype)
    edges = operand(numpy.histogram_bin_edges(sample, numpy.asarray(bins)[()], range))
    if len(edges) < 2:
        raise Unsupported
    x = as_dtype(ravel(x), numpy.result_type(x.dtype, edges.dtype))
    is_inside = (x >= edges[0]) & (x <= edges[-1])
    terms = each.where(is_inside, terms if weights is None else ravel(terms), 0)
    counts = native.scatter(zeros(len(edges) - 1, terms.dtype), 0, [_bins_of(x, edges, are_even)], terms, "add")
    return (counts / (edges[1:] - edges[:-1]) / reductions.sum(counts) if density else counts), edges


def _unique_values(x: Any, /) -> Any:
    """The distinct values. They are sorted, as libraries expect, though NumPy's are not."""
    return numpy.unique(x, equal_nan=False)


unique = on_host(numpy.unique)
unique_all, unique_counts = on_host(numpy.unique_all), on_host(numpy.unique_counts)
unique_inverse = on_host(numpy.unique_inverse)
unique_values = on_host(functools.wraps(numpy.unique_values, ("__name__", "__qualname__"), ())(_unique_values))
