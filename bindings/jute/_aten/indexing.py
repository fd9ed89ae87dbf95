"""Translations of slices, gathers and scatters."""

import math
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Var
from .table import cast, require, translates
from .tensors import Layout, permuted, unpermuted


def _along(x: Var, dim: int, subscript: Any) -> tuple[Any, ...]:
    return (slice(None),) * (dim % x.ndim) + (subscript,)


def _flat(x: Var) -> Var:
    return _core.reshape(x, x.numel())


def from_start(index: Var, size: int) -> Var:
    """Moves a negative index out of range, where PyTorch refuses one and jute would count from the end."""
    return _core.ternary(index < 0, index - size, index)


@translates("slice")
def take_slice(out: Layout, x: Var, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Var:
    return _core.getitem(x, _along(x, dim, slice(*slice(start, end, step).indices(x.shape[dim]))))


@translates("slice_scatter")
def put_slice(out: Layout, x: Var, src: Var, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Var:
    return _put(x, _along(x, dim, slice(*slice(start, end, step).indices(x.shape[dim]))), src)


translates("select")(lambda out, x, dim, index: _core.getitem(x, _along(x, dim, index)))
translates("select_scatter")(lambda out, x, src, dim, index: _put(x, _along(x, dim, index), src))
translates("index_select")(lambda out, x, dim, index: _core.getitem(x, _along(x, dim, from_start(index, x.shape[dim]))))


@translates("embedding")
def embedding(out: Layout, weight: Var, indices: Var, *gradient_options: Any) -> Var:
    return _core.embedding(from_start(indices, weight.shape[0]), weight)


@translates("gather")
def gather(out: Layout, x: Var, dim: int, index: Var, sparse_grad: bool = False) -> Var:
    return _core.gather(x, dim, from_start(index, x.shape[dim]))


def _subscripts(x: Var, indices: Sequence[Var | None]) -> tuple[list[int], tuple[Any, ...]]:
    """Returns an order for the axes of x, and subscripts for that order.

    PyTorch moves indexed axes to the front if a slice lies between them, and jute leaves them in place.
    """
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    require(all(index.dtype in ("int32", "int64") for index in given.values()), "integer indices")
    first = min(given) if max(given) - min(given) < len(given) else 0
    others = [axis for axis in range(x.ndim) if axis not in given]
    return [*others[:first], *given, *others[first:]], (slice(None),) * first + tuple(given.values())


@translates("index _unsafe_index")
def index(out: Layout, x: Var, indices: Sequence[Var | None]) -> Var:
    order, subscripts = _subscripts(x, indices)
    return _core.getitem(permuted(x, order), subscripts)


def _put(x: Var, subscripts: tuple[Any, ...], values: Var, op: str = "void") -> Var:
    return _core.setitem(_core.clone(x), subscripts, cast(values, str(x.dtype)), op)


@translates("index_put _unsafe_index_put")
def index_put(out: Layout, x: Var, indices: Sequence[Var | None], values: Var, accumulate: bool = False) -> Var:
    given = [index for index in indices if index is not None]
    # A Var of shape [1] may stand for a tensor without axes, but then the values could not have this many.
    has_axes = any(index.shape != (1,) for index in given) or values.ndim > x.ndim - len(given)
    require(has_axes or indices[0] is not None or values.numel() == 1, "indices with axes after a slice")
    order, subscripts = _subscripts(x, indices)
    return unpermuted(_put(permuted(x, order), subscripts, values, "add" if accumulate else "void"), order)


@translates("put")
def put_flat(out: Layout, x: Var, index: Var, source: Var, accumulate: bool = False) -> Var:
    x, index, source = _flat(x), _flat(index), _flat(source)
    return _core.reshape(_put(x, (index,), source, "add" if accumulate else "void"), out.var_shape)


@translates("diagonal_scatter")
def put_diagonal(out: Layout, x: Var, src: Var, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Var:
    steps = _core.index((src.shape[-1],), 0)
    plane = [dim1 % x.ndim, dim2 % x.ndim]
    order = [axis for axis in range(x.ndim) if axis not in plane] + plane
    subscripts = (..., steps + max(-offset, 0), steps + max(offset, 0))
    return unpermuted(_put(permuted(x, order), subscripts, src), order)


@translates("scatter")
def scatter(out: Layout, x: Var, dim: int, index: Var, src: Any, reduce: str = "void") -> Var:
    if not index.numel():  # Its axes need not match those of x.
        return x
    if isinstance(src, Var):
        src = _core.getitem(src, tuple(slice(size) for size in index.shape))
    else:
        src = _core.full(index.shape, src, out.var_dtype)
    return _core.scatter(_core.clone(x), dim, from_start(index, x.shape[dim]), src, reduce)


translates("scatter_add")(lambda out, x, dim, index, src: scatter(out, x, dim, index, src, "add"))


@translates("scatter_reduce.two")
def scatter_reduce(out: Layout, x: Var, dim: int, index: Var, src: Var, reduce: str, include_self: bool = True) -> Var:
    return _core.scatter_reduce(x, dim, from_start(index, x.shape[dim]), src, reduce, include_self)


@translates("index_reduce")
def index_reduce(out: Layout, x: Var, dim: int, index: Var, source: Var, reduce: str, include_self: bool = True) -> Var:
    along = _core.reshape(index, (index.numel(),) + (1,) * (x.ndim - 1 - dim % x.ndim))
    return scatter_reduce(out, x, dim, _core.broadcast(along, source.shape), source, reduce, include_self)


def _places(mask: Var, shape: Sequence[int], otherwise: int) -> Var:
    """Numbers the true elements of a mask in row-major order, as a vector."""
    chosen = _flat(_core.broadcast(mask, shape))
    return _core.ternary(chosen, _core.cumsum(cast(chosen, "int64"), 0) - 1, otherwise)


@translates("masked_scatter")
def masked_scatter(out: Layout, x: Var, mask: Var, source: Var) -> Var:
    taken = _core.getitem(_flat(source), _places(mask, out.var_shape, 0))
    return _core.ternary(mask, _core.reshape(taken, out.var_shape), x)


@translates("masked_scatter_backward")
def masked_scatter_backward(out: Layout, upstream: Var, mask: Var, sizes: Sequence[int]) -> Var:
    terms = _core.segment_sum(_flat(upstream), _places(mask, upstream.shape, -1), math.prod(sizes))
    return _core.reshape(terms, out.var_shape)


@translates("nonzero_static")
def nonzero_static(out: Layout, x: Var, size: int, fill_value: int = -1) -> Var:
    places = _places(cast(x, "bool"), x.shape, -1)
    coordinates = _core.stack([_flat(_core.index(x.shape, axis, "int64")) for axis in range(x.ndim)], 1)
    found = _core.segment_max(coordinates, places, size)
    return _core.ternary(found < 0, fill_value, found)
