"""Making arrays. Constants and ranges take no memory until they are read."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy

from .. import _core
from ._dispatch import SMALL, Unsupported, as_dtype, fall_back, implements, known, operand, supported, view_by
from ._native import DTYPES, ArrayLike, DTypeLike, ShapeLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray

DEVICE = "cpu"
_INT64, _FLOAT64 = numpy.dtype("int64"), numpy.dtype("float64")
# A longer list is not searched for arrays.
_MOST_ITEMS = 256


def check_device(device: object) -> None:
    if device is not None and device != DEVICE:
        raise ValueError(f'Device not understood. Only "cpu" is allowed, but received: {device}')


def _shape(shape: ShapeLike) -> tuple[int, ...]:
    is_single = not hasattr(shape, "__len__") or getattr(shape, "ndim", 1) == 0
    sizes = (operator.index(shape),) if is_single else tuple(map(operator.index, shape))
    if any(size < 0 for size in sizes):
        raise ValueError("negative dimensions are not allowed")
    return sizes


def _holds_pending_arrays(data: object, depth: int = 0) -> bool:
    """Whether nested lists hold an array that NumPy would have to compute, or whose gradient it would lose."""
    if isinstance(data, native.Array):
        return not native.is_computed(data) or native.must_record()
    if not isinstance(data, list | tuple) or not 0 < len(data) <= _MOST_ITEMS or depth > 4:
        return False
    return any(_holds_pending_arrays(item, depth + 1) for item in data if type(item) not in (int, float))


def _stacked(data: ArrayLike) -> ndarray:
    if not isinstance(data, list | tuple) or not _holds_pending_arrays(data):
        return operand(data)
    parts = [_stacked(item) for item in data]
    if len({part.shape for part in parts}) > 1:
        raise ValueError("setting an array element with a sequence. The requested array has an inhomogeneous shape")
    dtype = numpy.result_type(*(part.dtype for part in parts))
    return native.concat([as_dtype(part, dtype)[None] for part in parts], 0)


def _from_items(items: ArrayLike, dtype: DTypeLike) -> ndarray:
    eager = native.call_if_eager(numpy.array, (items, dtype), {}, _MOST_ITEMS)
    if eager is not NotImplemented:
        return eager
    if _holds_pending_arrays(items):
        with contextlib.suppress(Unsupported):
            x = _stacked(items)
            return x if dtype is None else as_dtype(x, dtype)
    return native.to_array(items if dtype is None else numpy.asarray(items, dtype))


def _shared_with(data: ArrayLike, dtype: DTypeLike) -> Any:
    array = numpy.asarray(data, dtype, copy=False)
    if array.dtype not in DTYPES or not (array.flags.c_contiguous and array.flags.writeable and array.flags.aligned):
        raise ValueError("Unable to avoid copy: jute.numpy shares only dense, writable memory of its own dtypes")
    return native.borrowed(array)


def asarray(
    obj: ArrayLike, /, dtype: DTypeLike = None, order: Any = None, *, device: object = None, copy: bool | None = None
) -> ndarray:
    """As `numpy.asarray`, but an ndarray is copied unless `copy` is False, and `order` is ignored.

    Strings, objects and other dtypes that jute lacks give an ndarray of NumPy.
    """
    check_device(device)
    if dtype is not None and numpy.dtype(dtype) not in DTYPES:
        return numpy.array(obj, dtype, copy=copy)  # type: ignore[return-value]
    if isinstance(obj, native.Array | _core.Var):
        x = native.to_array(obj)
    elif copy is False:
        return _shared_with(obj, dtype)
    elif isinstance(obj, list | tuple):
        return _from_items(obj, dtype)
    else:
        return native.to_array(obj if dtype is None else numpy.asarray(obj, dtype))
    if dtype is not None and x.dtype != dtype and copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if native.is_scalar(x):
        x = x[...]
    elif not copy and (dtype is None or x.dtype == dtype):
        return x
    return native.astype(x, x.dtype if dtype is None else numpy.dtype(dtype))


def array(
    object: ArrayLike,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    like: ArrayLike = None,
) -> ndarray:
    """As `numpy.array`, but `order` and `like` are ignored."""
    if subok and isinstance(object, numpy.ndarray) and type(object) is not numpy.ndarray:
        return numpy.array(object, dtype, copy=copy, subok=True, ndmin=ndmin)  # type: ignore[return-value]
    x = asarray(object, dtype, copy=copy)
    return x if x.ndim >= ndmin else x[(None,) * (ndmin - x.ndim)]


asfortranarray = asarray


def asanyarray(a: ArrayLike, dtype: DTypeLike = None, order: Any = None, *, copy: bool | None = None) -> ndarray:
    """As `asarray`, but a subclass of NumPy's, such as a masked array, stays what it is."""
    return array(a, dtype, copy=copy, subok=True)


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    """As `numpy.ascontiguousarray`."""
    x = array(a, dtype, copy=None, ndmin=1)
    return x if x.flags.c_contiguous else copy(x)


def from_dlpack(x: Any, /, *, device: object = None, copy: bool | None = None) -> ndarray:
    """An array over the memory of any tensor that has `__dlpack__`."""
    check_device(device)
    if isinstance(x, native.Array):
        return asarray(x, copy=copy)
    if x.__dlpack_device__()[0] != 1:
        return asarray(_core.from_dlpack(x, copy=copy or None)).reshape(tuple(x.shape))
    host = numpy.from_dlpack(x)
    can_share = host.flags.c_contiguous and host.flags.writeable and host.flags.aligned
    return asarray(host, copy=False if can_share and not copy else copy)


@implements(eager=SMALL)
def copy(a: ArrayLike) -> ndarray:
    return asarray(a, copy=True)


@implements()
def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: object = None) -> ndarray:
    check_device(device)
    array = operand(x)
    return native.astype(array, supported(dtype)) if copy else as_dtype(array, supported(dtype))


@implements()
def full(shape: ShapeLike, fill_value: ArrayLike, dtype: DTypeLike = None, *, device: object = None) -> ndarray:
    check_device(device)
    sizes = _shape(shape)
    if type(fill_value) in (bool, int, float, complex):
        number = numpy.full((), fill_value, dtype)
        return native.full(sizes, number[()], supported(number.dtype))
    fill = operand(fill_value)
    result = native.full(sizes, 0, fill.dtype if dtype is None else supported(dtype))
    result[...] = fill
    return result


@implements()
def zeros(shape: ShapeLike, dtype: DTypeLike = None, *, device: object = None) -> ndarray:
    check_device(device)
    return native.full(_shape(shape), 0, supported(dtype))


@implements()
def ones(shape: ShapeLike, dtype: DTypeLike = None, *, device: object = None) -> ndarray:
    check_device(device)
    return native.full(_shape(shape), 1, supported(dtype))


@implements()
def empty(shape: ShapeLike, dtype: DTypeLike = None, *, device: object = None) -> ndarray:
    check_device(device)
    return native.full(_shape(shape), 0, supported(dtype))


def new_array(shape: ShapeLike, dtype: DTypeLike = None, *layout: Any, **options: Any) -> Any:
    """`ndarray(...)`. With a buffer or strides it gives NumPy's own array, which shares that memory."""
    return numpy.ndarray(known(shape), dtype, *layout, **options) if layout or options else empty(shape, dtype)


@implements()
def full_like(
    a: ArrayLike, fill_value: ArrayLike, dtype: DTypeLike = None, *, shape: ShapeLike = None, device: object = None
) -> ndarray:
    x = a if type(a) is numpy.ndarray else operand(a)
    return full(x.shape if shape is None else shape, fill_value, x.dtype if dtype is None else dtype, device=device)


@implements()
def zeros_like(a: ArrayLike, dtype: DTypeLike = None, *, shape: ShapeLike = None, device: object = None) -> ndarray:
    x = a if type(a) is numpy.ndarray else operand(a)
    return zeros(x.shape if shape is None else shape, x.dtype if dtype is None else dtype, device=device)


@implements()
def ones_like(a: ArrayLike, dtype: DTypeLike = None, *, shape: ShapeLike = None, device: object = None) -> ndarray:
    return full_like(a, 1, dtype, shape=shape, device=device)


@implements()
def empty_like(
    prototype: ArrayLike, dtype: DTypeLike = None, *, shape: ShapeLike = None, device: object = None
) -> ndarray:
    return zeros_like(prototype, dtype, shape=shape, device=device)


@implements()
def arange(
    start: ArrayLike = None,
    stop: ArrayLike = None,
    step: ArrayLike = 1,
    dtype: DTypeLike = None,
    *,
    device: object = None,
) -> ndarray:
    check_device(device)
    if start is None or stop is None:
        start, stop = 0, start if stop is None else stop
    bounds = first, end, stride = known((start, stop, 1 if step is None else step))
    found = numpy.result_type(_INT64, *(supported(numpy.asarray(bound).dtype) for bound in bounds))
    wanted = found if dtype is None else supported(dtype)
    if (
        "c" in (found.kind, wanted.kind)
        or wanted.kind == "b"
        or (found.kind == "f" and wanted.kind != "f")
        or stride == 0
    ):
        raise Unsupported
    span = (end - first) / stride if found.kind == "f" else -((int(first) - int(end)) // int(stride))
    if not math.isfinite(span):
        raise ValueError("arange: cannot compute length")
    count = max(math.ceil(span), 0)
    if wanted.kind != "f":
        return as_dtype(native.index((count,), 0, _INT64) * int(stride) + int(first), wanted)
    # NumPy rounds the first two values, and steps by their difference.
    first, second = wanted.type(first), wanted.type(first + stride if count > 1 else first)
    return native.index((count,), 0, wanted) * (second - first) + first


@implements()
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    *,
    device: object = None,
) -> Any:
    check_device(device)
    count, first, last = operator.index(num), operand(start), operand(stop)
    if count < 2 or first.ndim or last.ndim:
        raise Unsupported
    working = numpy.result_type(
        *(x if type(x) in (int, float, complex) else operand(x).dtype for x in (start, stop)), 1.0
    )
    first, last = as_dtype(first, working), as_dtype(last, working)
    step = (last - first) / (count - 1 if endpoint else count)
    places = native.index((count,), 0, _INT64)
    values = as_dtype(places, working) * step + first
    values = native.where(places == count - 1, last, values) if endpoint else values
    if dtype is not None:
        values = as_dtype(values // 1 if supported(dtype).kind in "iu" else values, dtype)
    return (values, step) if retstep else values


@implements()
def logspace(
    start: ArrayLike, stop: ArrayLike, num: int = 50, endpoint: bool = True, base: float = 10.0, dtype: DTypeLike = None
) -> ndarray:
    if numpy.ndim(base):
        raise Unsupported
    values = base ** linspace(start, stop, num, endpoint)
    return values if dtype is None else as_dtype(values, dtype)


def _above_diagonal(rows: int, columns: int | None) -> ndarray:
    """Each element is its column less its row."""
    shape = _shape((rows, rows if columns is None else columns))
    return native.index(shape, 1, _INT64) - native.index(shape, 0, _INT64)


@implements()
def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, *, device: object = None) -> ndarray:
    check_device(device)
    return as_dtype(_above_diagonal(N, M) == k, supported(dtype))


@implements()
def identity(n: int, dtype: DTypeLike = None) -> ndarray:
    return eye(n, dtype=dtype)


@implements()
def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> ndarray:
    return as_dtype(_above_diagonal(N, M) <= k, supported(dtype))


def _triangle(m: ArrayLike, keeps: Callable[[ndarray], ndarray]) -> ndarray:
    x = operand(m)
    if x.ndim < 2:
        raise Unsupported
    return native.where(keeps(_above_diagonal(*x.shape[-2:])), x, native.full((), 0, x.dtype))


@implements(eager=SMALL)
def tril(m: ArrayLike, k: int = 0) -> ndarray:
    return _triangle(m, lambda above: above <= k)


@implements(eager=SMALL)
def triu(m: ArrayLike, k: int = 0) -> ndarray:
    return _triangle(m, lambda above: above >= k)


@implements()
def diag(v: ArrayLike, k: int = 0) -> ndarray:
    x = operand(v)
    if x.ndim == 2:
        return view_by(numpy.diagonal, x, k)
    if x.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    size = len(x) + abs(k)
    result = zeros(size * size, x.dtype)
    result[k if k >= 0 else -k * size :: size + 1][: len(x)] = x
    return result.reshape(size, size)


@implements()
def meshgrid(*xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[ndarray, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[:2] = 1, 0
    grids = [
        operand(x).reshape([-1 if k == axis else 1 for k in range(len(xi))]) for x, axis in zip(xi, axes, strict=True)
    ]
    if not sparse:
        shape = numpy.broadcast_shapes(*(grid.shape for grid in grids))
        grids = [view_by(numpy.broadcast_to, grid, shape) for grid in grids]
    return tuple(asarray(grid, copy=copy or None) for grid in grids)


@implements()
def indices(dimensions: ShapeLike, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    shape = _shape(dimensions)
    if not shape:
        raise Unsupported
    grids = meshgrid(*(arange(size, dtype=dtype) for size in shape), sparse=sparse, indexing="ij")
    return grids if sparse else native.concat([grid[None] for grid in grids], 0)


def fromfunction(
    function: Callable[..., Any], shape: ShapeLike, *, dtype: DTypeLike = float, like: ArrayLike = None, **kwargs: Any
) -> Any:
    """As `numpy.fromfunction`, but `like` is ignored."""
    sizes = _shape(shape)
    return function(*(as_dtype(native.index(sizes, axis, _INT64), dtype) for axis in range(len(sizes))), **kwargs)


class _Grid:
    """Slices as coordinates. An imaginary step is a count of points, and then the stop is the last of them."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        lines = [self._line(item) for item in (key if isinstance(key, tuple) else (key,))]
        if not isinstance(key, tuple):
            return lines[0]
        dtype = numpy.result_type(*(line.dtype for line in lines))
        grids = meshgrid(*(as_dtype(line, dtype) for line in lines), sparse=self._sparse, indexing="ij")
        return grids if self._sparse else native.concat([grid[None] for grid in grids], 0)

    @staticmethod
    def _line(item: slice) -> ndarray:
        start, stop, step = known((item.start or 0, item.stop, 1 if item.step is None else item.step))
        if numpy.iscomplexobj(step):
            count = int(abs(step))
            return arange(count, dtype=_FLOAT64) * ((stop - start) / max(count - 1, 1)) + start
        return arange(start, stop, step)


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)


class _Joiner:
    """`r_` and `c_`, which run in NumPy."""

    def __init__(self, theirs: Any) -> None:
        self._theirs = theirs

    def __getitem__(self, key: Any) -> Any:
        return fall_back(self._theirs.__getitem__, (key,), {})


r_, c_ = _Joiner(numpy.r_), _Joiner(numpy.c_)
