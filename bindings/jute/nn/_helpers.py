"""Small functions that Jittor's `nn` has."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from .. import _core
from .._core import Var

__all__ = ["_pair", "_triple", "backward", "identity", "mish", "skip_init"]

_Value = TypeVar("_Value")


def _pair(x: Any) -> Any:
    """A number twice. A sequence is returned as it is."""
    return x if isinstance(x, Iterable) else (x,) * 2


def _triple(x: Any) -> Any:
    """A number three times. A sequence is returned as it is."""
    return x if isinstance(x, Iterable) else (x,) * 3


def identity(input: _Value) -> _Value:
    """Gives its argument."""
    return input


def mish(x: Var, inplace: bool = False) -> Var:
    """x * tanh(softplus(x)). `inplace` changes nothing.

    >>> jt.nn.mish([-1.0, 0.0, 7.0])
    jt.Var([-0.3034  0.      7.    ], dtype=float32)
    """
    return _core.mish(x)


def backward(v: Var, *args: Any, **kw: Any) -> Any:
    """`Var.backward`, which says what to use in its place."""
    return v.backward(*args, **kw)


def skip_init(module_cls: Callable[..., _Value], *args: Any, **kw: Any) -> _Value:
    """`module_cls(*args, **kw)`. First values are lazy: those that a load replaces before any sync cost nothing."""
    return module_cls(*args, **kw)
