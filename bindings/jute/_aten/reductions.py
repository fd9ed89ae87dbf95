"""Translations of reductions and scans."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Var
from .table import cast, translates, widened
from .tensors import Layout


def _axes(x: Var, dim: int | Sequence[int] | None) -> tuple[int, ...]:
    """No axes means all."""
    return tuple(sorted(axis % x.ndim for axis in ([dim] if isinstance(dim, int) else dim or range(x.ndim))))


def _reduction(function: Callable[..., Var]) -> Callable[..., Var]:
    def reduce(out: Layout, x: Var, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Var:
        return function(widened(cast(x, out.var_dtype), out), _axes(x, dim), True)

    return reduce


translates("sum")(_reduction(_core.sum))
translates("mean")(_reduction(_core.mean))
translates("prod")(_reduction(_core.prod))
translates("amax max.default")(_reduction(_core.max))
translates("amin min.default")(_reduction(_core.min))


@translates("any")
def any_true(out: Layout, x: Var, dim: Any = None, keepdim: bool = False) -> Var:
    x = cast(x, "bool")
    return x if dim == [] else _core.any(x, _axes(x, dim), True)


@translates("var_mean.correction")
def var_mean(outs: Sequence[Layout], x: Var, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    x, axes = widened(x, outs[0]), _axes(x, dim)
    count = math.prod(x.shape[axis] for axis in axes)
    mean = _core.mean(x, axes, True)
    squares = _core.sum(_core.sqr(x - mean), axes, True)
    return squares / max(count - (1 if correction is None else correction), 0), mean


@translates("var.correction")
def var(out: Layout, *arguments: Any, **options: Any) -> Var:
    return var_mean([out], *arguments, **options)[0]


def _enter_extreme(name: str, find: Callable[..., Any]) -> None:
    @translates(f"arg{name}")
    def position(out: Layout, x: Var, dim: int | None = None, keepdim: bool = False) -> Var:
        return (find(_core.reshape(x, -1), 0) if dim is None else find(x, dim))[0]

    translates(f"{name}.dim")(lambda outs, x, dim, keepdim=False: tuple(find(x, dim))[::-1])


_enter_extreme("max", _core.argmax)
_enter_extreme("min", _core.argmin)
translates("cumsum")(lambda out, x, dim, dtype=None: _core.cumsum(widened(x, out), dim))
translates("cumprod")(lambda out, x, dim, dtype=None: _core.cumprod(widened(x, out), dim))
translates("cummax")(lambda outs, x, dim: tuple(_core.cummax(x, dim)))
translates("cummin")(lambda outs, x, dim: tuple(_core.cummin(x, dim)))
translates("_softmax")(lambda out, x, dim, half_to_float: _core.softmax(widened(x, out), dim))
translates("_log_softmax")(lambda out, x, dim, half_to_float: _core.log_softmax(widened(x, out), dim))


def _differences(out: Layout, a: Var, b: Var) -> Var:
    """Each row of `a` less each row of `b`. It is fused into its reader, and never stored."""
    return _core.unsqueeze(widened(a, out), -2) - _core.unsqueeze(widened(b, out), -3)


@translates("_cdist_forward")
def distances(out: Layout, a: Var, b: Var, p: float, compute_mode: int | None) -> Var:
    return _core.norm(_differences(out, a, b), p, -1)


@translates("_cdist_backward")
def distances_backward(out: Layout, upstream: Var, a: Var, b: Var, p: float, lengths: Var) -> Var:
    gaps = _differences(out, a, b)
    share = _core.abs(gaps) / _core.unsqueeze(lengths, -1)
    slope = cast(share == 1, str(gaps.dtype)) if p == math.inf else _core.pow(share, p - 1)
    terms = _core.unsqueeze(upstream, -1) * _core.sign(gaps) * slope
    return _core.sum(_core.ternary((gaps != 0) & (p != 0), terms, 0), -2)
