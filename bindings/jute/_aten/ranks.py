"""Translations of operators that sort and search. Like jute, PyTorch takes NaN for the largest value."""

from typing import Any

from .. import _core
from .._core import Var
from .elementwise import common_dtype
from .indexing import from_start
from .table import cast, require, translates
from .tensors import Layout, permuted

translates("kthvalue")(lambda outs, x, k, dim=-1, keepdim=False: tuple(_core.kthvalue(x, k, dim, True)))


@translates("sort")
def sort(outs: Any, x: Var, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    return tuple(_core.sort(x, dim, descending, True))


@translates("topk")
def topk(outs: Any, x: Var, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return tuple(_core.topk(x, k, dim, largest))


def _enter_median(name: str, skips_nan: bool) -> None:
    @translates(f"{name}.dim")
    def along(outs: Any, x: Var, dim: int, keepdim: bool = False) -> Any:
        size, numbers = x.shape[dim], _core.sum(cast(x == x, "int64"), dim, True)
        require(size, "an axis with elements")
        middle = _core.maximum(numbers - 1, 0) // 2
        place = middle if skips_nan else _core.ternary(numbers < size, numbers, middle)
        return [_core.gather(part, dim, place) for part in sort(outs, x, dim)]

    translates(f"{name}.default")(lambda out, x: along(None, _core.reshape(x, x.numel()), 0)[0])


_enter_median("median", skips_nan=False)
_enter_median("nanmedian", skips_nan=True)


@translates("mode")
def mode(outs: Any, x: Var, dim: int = -1, keepdim: bool = False) -> Any:
    """The smallest of the most frequent values, and its last index."""
    dim %= x.ndim
    values, indices = sort(outs, permuted(x, [*range(dim), *range(dim + 1, x.ndim), dim]))
    equals_before = _core.index(values.shape, values.ndim - 1) - _core.searchsorted(values, values)
    place = _core.argmax(_core.ternary(values == values, equals_before, 0), -1, True)[0]
    return _core.gather(values, -1, place), _core.gather(indices, -1, place)


@translates("searchsorted")
def searchsorted(
    out: Layout, keys: Var, wanted: Any, out_int32: bool = False, right: bool = False, side: str | None = None,
    sorter: Var | None = None,
) -> Var:  # fmt: skip
    if sorter is not None:
        keys = _core.gather(keys, -1, from_start(sorter, keys.shape[-1]))
    dtype = common_dtype(keys, wanted)
    return _core.searchsorted(cast(keys, dtype), cast(wanted, dtype), right or side == "right")


translates("bucketize")(lambda out, wanted, keys, **options: searchsorted(out, keys, wanted, **options))
