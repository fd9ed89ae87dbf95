"""Translations of operators that only move elements."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Var
from .table import cast, translates
from .tensors import Layout, permuted


@translates("alias clone detach lift_fresh_copy _to_copy prims::convert_element_type")
@translates("view.default view_copy.default _unsafe_view squeeze unsqueeze")
def same_elements(out: Layout, x: Var, *arguments: Any, **options: Any) -> Var:
    return _core.reshape(x, out.var_shape)


@translates("expand")
def expand(out: Layout, x: Var, size: Any = None, implicit: bool = False) -> Var:
    return _core.broadcast(x, out.var_shape)


translates("copy")(lambda out, target, source, non_blocking=False: expand(out, source))
translates("permute permute_copy")(lambda out, x, dims: permuted(x, [axis % x.ndim for axis in dims]))
translates("flip")(lambda out, x, dims: _core.flip(x, dims) if dims else x)
translates("repeat")(lambda out, x, repeats: _core.repeat(x, repeats or [1]))
translates("diagonal")(lambda out, x, offset=0, dim1=0, dim2=1: _core.diagonal(x, offset, dim1, dim2))
translates("constant_pad_nd")(lambda out, x, pad, value=0: _core.pad(x, pad, "constant", value))
translates("split_with_sizes")(lambda outs, x, sizes, dim=0: _core.split(x, list(sizes), dim))


@translates("cat")
def cat(out: Layout, tensors: Sequence[Var], dim: int = 0) -> Var:
    # An empty tensor of one axis goes with any shape.
    parts = [cast(x, out.var_dtype) for x in tensors if x.numel()]
    return _core.concat(parts, dim) if parts else _core.zeros(out.var_shape, dtype=out.var_dtype)


@translates("unfold")
def windows(out: Layout, x: Var, dimension: int, size: int, step: int) -> Var:
    if len(out.shape) == 1:  # x has no axes.
        return _core.broadcast(x, out.shape)
    indices = [f"i{axis}" for axis in range(x.ndim)]
    indices[dimension] += f"*{step}+i{x.ndim}"
    return _core.reindex(x, out.shape, indices)
