"""Translations of what makes complex numbers and takes them apart, and of Fourier transforms."""

import math
from collections.abc import Sequence

from .. import _core
from .._core import Var
from .table import translates, widened
from .tensors import Layout

translates("view_as_real")(lambda out, z: _core._view_as_real(z))
translates("view_as_complex")(lambda out, parts: _core._view_as_complex(parts))
translates("_conj _conj_physical")(lambda out, z: z.conj())
translates("angle")(lambda out, z: (z if z.dtype.is_complex() else widened(z, out)).angle())
translates("polar")(lambda out, length, angle: _core._polar(length, angle))


@translates("complex")
def from_parts(out: Layout, real: Var, imag: Var) -> Var:
    return _core._view_as_complex(_core.stack([_core.broadcast(part, out.var_shape) for part in (real, imag)], -1))


def _normalized(x: Var, lengths: Sequence[int], normalization: int, is_inverse: bool) -> Var:
    """PyTorch divides by 1, the root of the count, or the count. jute's inverse has divided by the count."""
    exponent = is_inverse - normalization / 2
    return x * math.prod(lengths) ** exponent if exponent else x


def _along_each(x: Var, dims: Sequence[int], forward: bool) -> Var:
    for dim in dims:
        x = (_core._fft if forward else _core._ifft)(x, dim)
    return x


@translates("_fft_c2c")
def transform(out: Layout, x: Var, dims: Sequence[int], normalization: int, forward: bool) -> Var:
    return _normalized(_along_each(x, dims, forward), [x.shape[dim] for dim in dims], normalization, not forward)


@translates("_fft_r2c")
def transform_real(out: Layout, x: Var, dims: Sequence[int], normalization: int, onesided: bool) -> Var:
    bins = _along_each((_core._rfft if onesided else _core._fft)(x, dims[-1]), dims[:-1], True)
    return _normalized(bins, [x.shape[dim] for dim in dims], normalization, False)


@translates("_fft_c2r")
def transform_to_real(out: Layout, x: Var, dims: Sequence[int], normalization: int, length: int) -> Var:
    signal = _core._irfft(_along_each(x, dims[:-1], False), length, dims[-1])
    return _normalized(signal, [out.shape[dim] for dim in dims], normalization, True)
