"""Small functions that Jittor's `nn` has."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .. import _core
from .._complex import view_as_complex
from .._core import Var
from ._pooling import pool_proportionally

__all__ = ["_fft2", "_pair", "_triple", "adaptive_avg_pool2d", "backward", "identity", "mish", "skip_init"]

_Value = TypeVar("_Value")


def _pair(x: Any) -> Any:
    """A number twice. A sequence is returned as it is."""
    return x if isinstance(x, Iterable) else (x,) * 2


def _triple(x: Any) -> Any:
    """A number three times. A sequence is returned as it is."""
    return x if isinstance(x, Iterable) else (x,) * 3


def _fft2(x: Var, inverse: bool = False) -> Var:
    """`fft.fft2` or its inverse, of x [N, H, W, 2], which holds the real and the imaginary parts."""
    if x.ndim != 4 or x.shape[3] != 2:
        raise ValueError(f"_fft2: the shape is {x.shape}; expected [N, H, W, 2]")
    z = view_as_complex(x)
    return (z.ifft2() if inverse else z.fft2()).value


def adaptive_avg_pool2d(input: Var, output_size: int | Sequence[int | None]) -> Var:
    """Shrinks the last two axes to `output_size` by means. A size of None keeps that axis.

    The windows are PyTorch's. They differ from `AdaptiveAvgPool2d`'s where `output_size` does not divide the size.

    >>> jt.nn.adaptive_avg_pool2d(jt.arange(6.0).reshape(1, 1, 6), (1, 4)).tolist()
    [[[0.5, 1.5, 3.5, 4.5]]]
    """
    return pool_proportionally(input, "mean", output_size, 2)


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
