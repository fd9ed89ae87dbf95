"""Advanced indexing: subscripts that hold arrays. Basic ones never come here."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy

from ._dispatch import Unsupported, view_by
from ._native import native

if TYPE_CHECKING:
    from ._ndarray import ndarray


def _index_array(item: Any) -> ndarray:
    index = native.to_array(item)
    if isinstance(item, list | tuple) and index.size == 0:
        return native.astype(index, numpy.dtype(numpy.intp))
    if not isinstance(index, native.Array) or index.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays are "
            "valid indices"
        )
    return index


def check_bounds(index: ndarray, size: int, axis: int) -> None:
    """Raises at the call for indices that are known. A kernel checks the others."""
    if index.size > 0 and native.is_computed(index):
        known = native.computed(index)
        for extreme in int(known.min()), int(known.max()):
            if not -size <= extreme < size:
                raise IndexError(f"index {extreme} is out of bounds for axis {axis} with size {size}")


def _split(x: ndarray, key: Any) -> tuple[ndarray, int, list[ndarray]]:
    """Returns a view of x, the first of its axes that arrays index, and those arrays, which index neighbouring axes."""
    is_basic = (slice, type(None), type(...))
    items = [
        item if isinstance(item, is_basic) else _index_array(item) for item in (key if type(key) is tuple else (key,))
    ]
    widths = [
        int(isinstance(item, slice)) if isinstance(item, is_basic) else item.ndim if item.dtype == bool else 1
        for item in items
    ]
    if sum(widths) > x.ndim:
        raise IndexError(f"too many indices for array: array is {x.ndim}-dimensional, but {sum(widths)} were indexed")

    basic: list[Any] = []
    indexed: list[int] = []
    arrays, places = [], []
    axis = view_axis = 0
    for place, (item, width) in enumerate(zip(items, widths, strict=True)):
        if isinstance(item, is_basic):
            basic.append(item)
            width = x.ndim - sum(widths) if item is ... else width
            axis, view_axis = axis + width, view_axis + (1 if item is None else width)
            continue
        if item.dtype != bool:
            check_bounds(item, x.shape[axis], axis)
        # A mask without axes indexes a new one.
        basic += [slice(None)] * width or [None]
        arrays.append(item if width else item[None])
        indexed += range(view_axis, view_axis + max(width, 1))
        places.append(place)
        axis, view_axis = axis + width, view_axis + max(width, 1)
    view = x[tuple(basic)]
    if places[-1] - places[0] + 1 == len(places):
        return view, indexed[0], arrays
    # Arrays that stand apart put their axes first.
    return view_by(numpy.moveaxis, view, indexed, range(len(indexed))), 0, arrays


def get_advanced(x: ndarray, key: Any) -> ndarray:
    return native.gather(*_split(x, key))


def set_advanced(x: ndarray, key: Any, value: ndarray) -> None:
    view, first, arrays = _split(x, key)
    view[...] = native.scatter(view, first, arrays, value, "void")


def combine_at(x: ndarray, key: Any, terms: ndarray, combiner: str) -> None:
    """Combines `terms` into `x[key]`, once for each time that an element is named."""
    items = key if type(key) is tuple else (key,)
    if not any(isinstance(item, list | numpy.ndarray | native.Array) for item in items):
        raise Unsupported
    view, first, arrays = _split(x, key)
    view[...] = native.scatter(view, first, arrays, terms, combiner)
