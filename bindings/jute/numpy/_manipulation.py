"""Views of arrays, and joining and repeating them."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ._creation import arange, asarray
from ._dispatch import (
    IMPLEMENTATIONS,
    SMALL,
    Unsupported,
    as_dtype,
    fall_back,
    implements,
    in_numpy,
    known,
    operand,
    promoted,
    view_by,
)
from ._native import ArrayLike, Axes, DTypeLike, ShapeLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray


def _view_function(theirs: Callable[..., Any], arrays: int | None = 1) -> Callable[..., Any]:
    """Makes jute's form of a function that only takes views of its leading `arrays` arguments, or of all."""

    @functools.wraps(theirs, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and all(type(x) is numpy.ndarray for x in args[:arrays]):  # A view of a copy would lose writes.
            return theirs(*args[:arrays], *known(args[arrays or len(args) :]), **kwargs)
        try:
            viewed = [operand(x) for x in args[:arrays]]
        except Unsupported:
            return fall_back(theirs, args, kwargs)
        # The other arguments are read, and NumPy would turn a view without axes into a scalar by reading it.
        rest = [known(x) for x in args[len(viewed) :]]
        if not viewed or (theirs is numpy.flip and viewed[0].ndim == 0):
            return native.call_numpy(theirs, args, kwargs, native.Calling.on_loan)
        return view_by(theirs, *viewed, *rest, **{name: known(x) for name, x in kwargs.items()})

    IMPLEMENTATIONS[theirs] = call
    return call


transpose = permute_dims = _view_function(numpy.transpose)
matrix_transpose = _view_function(numpy.matrix_transpose)
swapaxes = _view_function(numpy.swapaxes)
moveaxis = _view_function(numpy.moveaxis)
rollaxis = _view_function(numpy.rollaxis)
squeeze = _view_function(numpy.squeeze)
expand_dims = _view_function(numpy.expand_dims)
_flip = _view_function(numpy.flip)
fliplr = _view_function(numpy.fliplr)
flipud = _view_function(numpy.flipud)
rot90 = _view_function(numpy.rot90)
diagonal = _view_function(numpy.diagonal)
broadcast_to = _view_function(numpy.broadcast_to)
split = _view_function(numpy.split)
array_split = _view_function(numpy.array_split)
hsplit = _view_function(numpy.hsplit)
vsplit = _view_function(numpy.vsplit)
dsplit = _view_function(numpy.dsplit)
atleast_1d = _view_function(numpy.atleast_1d, None)
atleast_2d = _view_function(numpy.atleast_2d, None)
atleast_3d = _view_function(numpy.atleast_3d, None)
_view_function(numpy.lib.stride_tricks.sliding_window_view)


@implements()
def flip(m: ArrayLike, axis: Axes = None) -> ndarray:
    # Loops reverse vectors often, and a subscript is the quickest view.
    return m[::-1] if axis is None and isinstance(m, native.Array) and m.ndim == 1 else _flip(m, axis)


@implements()
def broadcast_arrays(*args: ArrayLike) -> tuple[ndarray, ...]:
    arrays = [operand(x) for x in args]
    shape = numpy.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in arrays)


@implements()
def reshape(a: ArrayLike, /, shape: ShapeLike, order: str = "C", *, copy: bool | None = None) -> ndarray:
    if type(a) is numpy.ndarray:  # A view of a copy would lose writes.
        return a.reshape(known(shape), order=order, copy=copy)  # type: ignore[call-overload]
    x, sizes = operand(a), known(shape)
    if order == "F":
        return transpose(reshape(transpose(x), sizes[::-1] if isinstance(sizes, tuple) else sizes, copy=copy))
    if order != "C":
        raise Unsupported
    if not copy:
        wanted = sizes if type(sizes) is tuple else (sizes,)
        if (view := native.reshaped(x, (x.size,) if wanted == (-1,) else wanted)) is not None:
            return view
        try:
            return view_by(numpy.ndarray.reshape, x, sizes, copy=False)
        except ValueError:
            if copy is False:
                raise
    return view_by(numpy.ndarray.reshape, asarray(x, copy=True), sizes)


@implements()
def ravel(a: ArrayLike, order: str = "C") -> ndarray:
    if type(a) is numpy.ndarray:
        return a.ravel(order)  # type: ignore[arg-type, return-value]
    if order not in ("C", "F"):
        raise Unsupported
    x = operand(a)
    return reshape(x, (x.size,), order, copy=None if native.is_dense(x) else True)


@implements()
def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    if operand(x).ndim == 0:
        raise ValueError("Input array must be at least 1-d.")
    return tuple(moveaxis(x, axis, 0))


@implements(eager=SMALL)
def concatenate(arrays: Sequence[ArrayLike], /, axis: int | None = 0, *, dtype: DTypeLike = None) -> ndarray:
    parts = [operand(x) if axis is not None else ravel(operand(x)) for x in arrays]
    if not parts or parts[0].ndim == 0:
        raise Unsupported
    common = numpy.result_type(*{part.dtype for part in parts})
    if dtype is not None and not numpy.can_cast(common, dtype, "same_kind"):
        raise Unsupported
    parts = [as_dtype(part, common if dtype is None else dtype) for part in parts]
    return native.concat(parts, normalize_axis_index(axis or 0, parts[0].ndim))


concat = concatenate


@implements(eager=SMALL)
def stack(arrays: Sequence[ArrayLike], axis: int = 0, *, dtype: DTypeLike = None) -> ndarray:
    parts = [operand(x) for x in arrays]
    if len({part.shape for part in parts}) != 1:
        raise Unsupported
    place = normalize_axis_index(axis, parts[0].ndim + 1)
    return concatenate([part[(slice(None),) * place + (None,)] for part in parts], place, dtype=dtype)


@implements(eager=SMALL)
def vstack(tup: Sequence[ArrayLike], *, dtype: DTypeLike = None) -> ndarray:
    return concatenate([atleast_2d(x) for x in tup], 0, dtype=dtype)


@implements(eager=SMALL)
def hstack(tup: Sequence[ArrayLike], *, dtype: DTypeLike = None) -> ndarray:
    parts = [atleast_1d(x) for x in tup]
    return concatenate(parts, 0 if parts and parts[0].ndim == 1 else 1, dtype=dtype)


@implements()
def dstack(tup: Sequence[ArrayLike]) -> ndarray:
    return concatenate([atleast_3d(x) for x in tup], 2)


@implements(eager=SMALL)
def column_stack(tup: Sequence[ArrayLike]) -> ndarray:
    return concatenate([x if x.ndim > 1 else x.reshape(-1, 1) for x in map(operand, tup)], 1)


@implements(eager=SMALL)
def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> ndarray:
    return concatenate([arr, values], axis)


@implements(eager=SMALL)
def roll(a: ArrayLike, shift: ShapeLike, axis: Axes = None) -> ndarray:
    x = operand(a)
    if axis is None:
        return roll(ravel(x), shift, 0).reshape(x.shape)
    totals = [0] * x.ndim
    for step, along in numpy.broadcast(known(shift), normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)):
        totals[along] += operator.index(step)
    axes = [along for along in range(x.ndim) if totals[along] and x.size]
    return native.roll(x, [totals[along] % x.shape[along] for along in axes], axes) if axes else asarray(x, copy=True)


@implements(eager=int(SMALL**0.5))
def tile(A: ArrayLike, reps: ShapeLike) -> ndarray:
    x, counts = operand(A), tuple(numpy.atleast_1d(known(reps)).tolist())
    rank = max(x.ndim, len(counts))
    sizes, counts = (1,) * (rank - x.ndim) + x.shape, (1,) * (rank - len(counts)) + counts
    pairs = list(zip(counts, sizes, strict=True))
    spread = x.reshape([size for _, own in pairs for size in (1, own)])
    tiled = broadcast_to(spread, [size for pair in pairs for size in pair])
    return reshape(tiled, tuple(count * size for count, size in pairs), copy=True)


@implements(eager=SMALL)
def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> ndarray:
    x = ravel(operand(a)) if axis is None or operand(a).ndim == 0 else operand(a)
    along, counts = normalize_axis_index(axis or 0, x.ndim), operand(repeats)
    if counts.dtype.kind not in "iu" or counts.ndim > 1 or x.size == 0:
        raise Unsupported
    if counts.size != 1:
        if native.gradient_depth() == 0:  # The size takes a sync, so little could fuse, and NumPy's loop is quicker.
            return in_numpy(numpy.repeat, (x, counts, along), {}, native.Calling.read_only)
        return native.repeat(x, as_dtype(counts, "int64"), along)
    before, after, count = x.shape[: along + 1], x.shape[along + 1 :], counts.item()
    spread = broadcast_to(x.reshape((*before, 1, *after)), (*before, count, *after))
    return reshape(spread, (*before[:-1], before[-1] * count, *after), copy=True)


_PAD_MODES = {
    "constant": "constant",
    "edge": "replicate",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "wrap": "circular",
}


@implements(eager=SMALL)
def pad(array: ArrayLike, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> ndarray:
    x, given = operand(array), numpy.asarray(known(pad_width))
    if mode not in _PAD_MODES or given.dtype.kind != "i" or x.ndim == 0 or x.size == 0 or numpy.ndim(constant_values):
        raise Unsupported
    widths = numpy.broadcast_to(given, (x.ndim, 2))
    if widths.min() < 0 or (mode not in ("constant", "edge") and (widths.max(1) >= x.shape).any()):
        raise Unsupported
    fill = numpy.asarray(constant_values).astype(x.dtype)[()]
    return native.pad(x, widths[::-1].ravel().tolist(), _PAD_MODES[mode], fill)


@implements(eager=SMALL)
def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None) -> ndarray:
    x, index = ravel(operand(a)) if axis is None else operand(a), operand(indices)
    if index.dtype.kind not in "iu":
        raise Unsupported
    picked = x[(slice(None),) * normalize_axis_index(axis or 0, x.ndim) + (index,)]
    return native.result(picked)


@implements(eager=SMALL)
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> ndarray:
    x, index = ravel(operand(arr)) if axis is None else operand(arr), operand(indices)
    if index.dtype.kind not in "iu" or index.ndim != x.ndim:
        raise Unsupported
    along = normalize_axis_index(axis or 0, x.ndim)
    lines = (arange(size).reshape([size if k == own else 1 for k in range(x.ndim)]) for own, size in enumerate(x.shape))
    return x[tuple(index if own == along else line for own, line in enumerate(lines))]


@implements()
def fill_diagonal(a: ArrayLike, val: ArrayLike) -> None:
    if not isinstance(a, native.Array) or a.ndim != 2 or operand(val).ndim:
        raise Unsupported
    size = min(a.shape)
    view_by(numpy.einsum, "ii->i", a[:size, :size])[...] = val


@implements()
def copyto(dst: ArrayLike, src: ArrayLike, *, where: ArrayLike = True) -> None:
    if not isinstance(dst, native.Array):
        raise Unsupported
    source = promoted(src, dst)[0] if type(src) is int else operand(src)
    if not numpy.can_cast(source.dtype, dst.dtype, "same_kind"):
        raise Unsupported
    dst[...] = source if where is True else native.where(operand(where), as_dtype(source, dst.dtype), dst)


@implements()
def shape(a: ArrayLike) -> tuple[int, ...]:
    return a.shape if isinstance(a, native.Array) else numpy.shape(a)


@implements()
def ndim(a: ArrayLike) -> int:
    return len(shape(a))


@implements()
def size(a: ArrayLike, axis: Axes = None) -> int:
    sizes = shape(a)
    return math.prod(sizes if axis is None else (sizes[k] for k in normalize_axis_tuple(axis, len(sizes))))
