"""`numpy.fft`. Transforms run at the call, in NumPy's pocketfft."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ._creation import asarray, check_device
from ._dispatch import Unsupported, implements, known, operand
from ._host import on_host
from ._manipulation import roll
from ._native import ArrayLike, Axes, DTypeLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray


def _along_one(transform: Callable[..., ndarray]) -> Callable[..., ndarray]:
    def call(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> ndarray:
        x = operand(a)
        along = normalize_axis_index(axis, x.ndim)
        if norm not in (None, "backward") or (transform is not native.irfft and n not in (None, x.shape[along])):
            raise Unsupported
        length = (2 * (x.shape[along] - 1) if n is None else n,) if transform is native.irfft else ()
        return transform(x, along, *length)

    return call


def _along_several(one: Callable[..., ndarray], default_axes: Axes) -> Callable[..., ndarray]:
    def call(a: ArrayLike, s: Any = None, axes: Axes = default_axes, norm: str | None = None) -> ndarray:
        x = operand(a)
        if s is not None:
            raise Unsupported
        chosen = range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim)
        return functools.reduce(lambda partial, axis: one(partial, None, axis, norm), chosen, x)

    return call


_forward, _inverse = _along_one(native.fft), _along_one(native.ifft)

fft, ifft = on_host(numpy.fft.fft, _forward), on_host(numpy.fft.ifft, _inverse)
rfft, irfft = on_host(numpy.fft.rfft, _along_one(native.rfft)), on_host(numpy.fft.irfft, _along_one(native.irfft))
fft2 = on_host(numpy.fft.fft2, _along_several(_forward, (-2, -1)))
ifft2 = on_host(numpy.fft.ifft2, _along_several(_inverse, (-2, -1)))
fftn = on_host(numpy.fft.fftn, _along_several(_forward, None))
ifftn = on_host(numpy.fft.ifftn, _along_several(_inverse, None))
rfft2, irfft2 = on_host(numpy.fft.rfft2), on_host(numpy.fft.irfft2)
rfftn, irfftn = on_host(numpy.fft.rfftn), on_host(numpy.fft.irfftn)
hfft, ihfft = on_host(numpy.fft.hfft), on_host(numpy.fft.ihfft)


@implements(numpy.fft)
def fftfreq(n: int, d: float = 1.0, device: object = None, *, dtype: DTypeLike = None) -> ndarray:
    check_device(device)
    return asarray(numpy.fft.fftfreq(known(n), float(d)), dtype)


@implements(numpy.fft)
def rfftfreq(n: int, d: float = 1.0, device: object = None, *, dtype: DTypeLike = None) -> ndarray:
    check_device(device)
    return asarray(numpy.fft.rfftfreq(known(n), float(d)), dtype)


def _shifted(x: ndarray, axes: Axes, direction: int) -> ndarray:
    chosen = tuple(range(x.ndim)) if axes is None else normalize_axis_tuple(axes, x.ndim)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in chosen], chosen)


@implements(numpy.fft)
def fftshift(x: ArrayLike, axes: Axes = None) -> ndarray:
    return _shifted(operand(x), axes, 1)


@implements(numpy.fft)
def ifftshift(x: ArrayLike, axes: Axes = None) -> ndarray:
    return _shifted(operand(x), axes, -1)


__all__ = list(numpy.fft.__all__)
