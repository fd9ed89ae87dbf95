"""Discrete Fourier transforms of any length, with gradients. An inverse divides by the length."""

from . import _core
from ._complex import ComplexNumber, covered, float_parts, joined
from ._core import Var

__all__ = ["fft", "fft2", "ifft", "ifft2", "irfft", "rfft"]


def fft(x: Var | ComplexNumber, *, dim: int = -1) -> ComplexNumber:
    """The transform along `dim`.

    >>> jt.fft.fft(jt.array([1.0, 2.0])).real.tolist()
    [3.0, -1.0]
    """
    return covered(_core._fft(joined(x), dim), float_parts(x))


def ifft(x: Var | ComplexNumber, *, dim: int = -1) -> ComplexNumber:
    """The inverse of `fft`.

    >>> jt.fft.ifft(jt.array([3.0, -1.0])).real.tolist()
    [1.0, 2.0]
    """
    return covered(_core._ifft(joined(x), dim), float_parts(x))


def fft2(x: Var | ComplexNumber) -> ComplexNumber:
    """The transform along the last two axes.

    >>> jt.fft.fft2(jt.ones(2, 2)).real.tolist()
    [[4.0, 0.0], [0.0, 0.0]]
    """
    return fft(fft(x), dim=-2)


def ifft2(x: Var | ComplexNumber) -> ComplexNumber:
    """The inverse of `fft2`.

    >>> jt.fft.ifft2(jt.ones(2, 2)).real.tolist()
    [[1.0, 0.0], [0.0, 0.0]]
    """
    return ifft(ifft(x), dim=-2)


def rfft(x: Var, *, dim: int = -1) -> ComplexNumber:
    """The first `n // 2 + 1` bins of the transform of n real samples. The others are their conjugates.

    >>> jt.fft.rfft(jt.array([1.0, 0.0, 1.0, 0.0])).real.tolist()
    [2.0, 0.0, 2.0]
    """
    return covered(_core._rfft(x, dim), float_parts(x))


def irfft(x: Var | ComplexNumber, n: int | None = None, dim: int = -1) -> Var:
    """The inverse of `rfft`, with `n` samples. By default that is an even number.

    >>> jt.fft.irfft(jt.array([2.0, 0.0, 2.0])).tolist()
    [1.0, 0.0, 1.0, 0.0]
    """
    return _core._irfft(joined(x), n, dim).cast(float_parts(x))
