"""Translations of what makes a tensor from numbers. The options, such as dtype and memory format, all show in `out`."""

from typing import Any

from .. import _core
from .._core import Var
from .table import cast, translates
from .tensors import Layout


@translates("full full_like new_full")
def full(out: Layout, *arguments: Any, **options: Any) -> Var:
    return _core.full(out.var_shape, arguments[-1], out.var_dtype)


@translates("scalar_tensor")
def scalar_tensor(out: Layout, value: Any, **options: Any) -> Var:
    return cast(value, out.var_dtype)


@translates("empty empty_like empty_permuted empty_strided new_empty new_empty_strided _efficientzerotensor")
def zeros(out: Layout, *arguments: Any, **options: Any) -> Var:
    return _core.zeros(out.var_shape, dtype=out.var_dtype)


@translates("arange.start_step")
def arange(out: Layout, start: Any, end: Any, step: Any = 1, **options: Any) -> Var:
    dtype = "float64" if out.dtype.is_floating_point else "int64"
    return cast(_core.index(out.shape, 0, "int64"), dtype) * cast(step, dtype) + cast(start, dtype)


@translates("arange.default")
def arange_from_zero(out: Layout, end: Any, **options: Any) -> Var:
    return _core.index(out.shape, 0, "int64")


@translates("prims::iota")
def iota(out: Layout, length: int, start: int, step: int, **options: Any) -> Var:
    return arange(out, start, None, step)
