"""Jittor's ComplexNumber, as a cover over Vars of a complex dtype."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._base.flags import flag_scope
from ._core import DType, NanoVector, Var
from ._typing import Ints

_Operand: TypeAlias = "ComplexNumber | Var | complex | np.ndarray"


class ComplexNumber:
    """A complex tensor. `value` is a Var whose last axis holds the real and the imaginary part.

    With `is_concat_value`, `real` is that Var. `real` may also be a Var of a complex dtype. Arithmetic takes
    ComplexNumbers, Vars and numbers.

    >>> (jt.nn.ComplexNumber(jt.array([1.0]), jt.array([2.0])) * 1j).value.tolist()
    [[-2.0, 1.0]]
    """

    __array_ufunc__ = None  # An ndarray on the left leaves the operator to this class.

    def __init__(self, real: Var, imag: Var | None = None, is_concat_value: bool = False) -> None:
        if not isinstance(real, Var):
            real = _core._as_operands([real] if imag is None else [real, imag])[0]
        if real.dtype.is_complex():
            if imag is not None or is_concat_value:
                raise TypeError(f"ComplexNumber: real is {real.dtype}, so it must be the only argument")
            self.value = _core._view_as_real(real)
            return
        if is_concat_value:
            if real.shape[-1] != 2:
                raise ValueError(f"ComplexNumber: shape {real.shape} should end in 2, for the two parts")
            self.value = real
            return
        imag = _core.zeros_like(real) if imag is None else _core._as_operands([real, imag])[1]
        if imag.shape != real.shape:
            raise ValueError(f"ComplexNumber: real has shape {real.shape}, but imag has shape {imag.shape}")
        self.value = _core.stack([real, imag], -1)

    @property
    def real(self) -> Var:
        """The real part."""
        return self.value[..., 0]

    @real.setter
    def real(self, part: Var) -> None:
        self.value[..., 0] = part

    @property
    def imag(self) -> Var:
        """The imaginary part."""
        return self.value[..., 1]

    @imag.setter
    def imag(self, part: Var) -> None:
        self.value[..., 1] = part

    @property
    def shape(self) -> NanoVector:
        """The shape of either part."""
        return self.real.shape

    @property
    def dtype(self) -> DType:
        """The dtype of either part."""
        return self.value.dtype

    @property
    def requires_grad(self) -> bool:
        """That of `value`."""
        return self.value.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.value.requires_grad = wanted

    def stop_grad(self) -> "ComplexNumber":
        """Stops gradients at `value`."""
        return view_as_complex(self.value.stop_grad())

    def start_grad(self) -> "ComplexNumber":
        """Makes `value` a new leaf."""
        return view_as_complex(self.value.start_grad())

    def detach(self) -> "ComplexNumber":
        """The same numbers as a new leaf."""
        return view_as_complex(self.value.detach())

    def numpy(self) -> np.ndarray:
        """A copy of the elements, in a complex ndarray."""
        parts = np.atleast_2d(self.value.numpy())
        joined = np.result_type(parts.dtype, np.complex64)
        return parts.astype(np.finfo(joined).dtype).view(joined)[..., 0]

    def __repr__(self) -> str:
        return f"ComplexNumber({self.numpy()}, dtype={self.dtype})"

    def _of_each_part(self, linear: Callable[[Var], Var]) -> "ComplexNumber":
        return ComplexNumber(linear(self.real), linear(self.imag))

    def __getitem__(self, key: Any) -> "ComplexNumber":
        return self._of_each_part(lambda part: part[key])

    def reshape(self, shape: Ints, *more: int) -> "ComplexNumber":
        """As for a Var."""
        return self._of_each_part(lambda part: part.reshape(shape, *more))

    def transpose(self, *axes: Ints) -> "ComplexNumber":
        """As for a Var. It does not conjugate."""
        return self._of_each_part(lambda part: part.transpose(*axes))

    permute = transpose

    def squeeze(self, dim: int = 0) -> "ComplexNumber":
        """As for a Var."""
        return self._of_each_part(lambda part: part.squeeze(dim))

    def unsqueeze(self, dim: int = 0) -> "ComplexNumber":
        """As for a Var."""
        return self._of_each_part(lambda part: part.unsqueeze(dim))

    def broadcast(self, shape: Ints, dims: Ints = ()) -> "ComplexNumber":
        """As for a Var."""
        return self._of_each_part(lambda part: part.broadcast(shape, dims))

    def sum(self, dims: Ints = (), keepdims: bool = False) -> "ComplexNumber":
        """As for a Var."""
        return self._of_each_part(lambda part: part.sum(dims, keepdims))

    def conj(self) -> "ComplexNumber":
        """The conjugates."""
        return ComplexNumber(self.real, -self.imag)

    def norm(self) -> Var:
        """Each element's magnitude."""
        return _core.abs(joined(self)).cast(float_parts(self))

    __abs__ = norm

    def exp(self) -> "ComplexNumber":
        """e to the power of each element."""
        return _lifted(_core.exp, self)

    def fft2(self) -> "ComplexNumber":
        """The Fourier transform along the last two axes."""
        return covered(_core._fft(_core._fft(joined(self), -1), -2), float_parts(self))

    def ifft2(self) -> "ComplexNumber":
        """The inverse of `fft2`."""
        return covered(_core._ifft(_core._ifft(joined(self), -1), -2), float_parts(self))

    def _operand(self, other: _Operand) -> "ComplexNumber | Var":
        if isinstance(other, Var) and other.dtype.is_complex():
            return ComplexNumber(other)
        if isinstance(other, (ComplexNumber, Var)):
            return other
        dtype = self.dtype if self.dtype.is_float() else None
        if np.iscomplexobj(other):
            return ComplexNumber(_core.array(np.real(other), dtype), _core.array(np.imag(other), dtype))
        return _core.array(np.asarray(other), dtype)

    def __neg__(self) -> "ComplexNumber":
        return view_as_complex(-self.value)

    def __add__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.add, self, self._operand(other))

    def __sub__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.sub, self, self._operand(other))

    def __rsub__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.sub, self._operand(other), self)

    def __mul__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.mul, self, self._operand(other))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.truediv, self, self._operand(other))

    def __rtruediv__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.truediv, self._operand(other), self)

    def __matmul__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.matmul, self, self._operand(other))

    def __rmatmul__(self, other: _Operand) -> "ComplexNumber":
        return _lifted(operator.matmul, self._operand(other), self)


def joined(x: ComplexNumber | Var) -> Var:
    """Returns a ComplexNumber's elements as a Var of a complex dtype. A Var stays as it is."""
    return _core._view_as_complex(x.value) if isinstance(x, ComplexNumber) else x


def covered(z: Var, parts: DType) -> ComplexNumber:
    """The inverse of `joined`. A ComplexNumber's parts may be integers or 16-bit floats, so it takes their dtype."""
    return view_as_complex(ComplexNumber(z).value.cast(parts))


def float_parts(x: Any) -> DType:
    """Returns the dtype that a function such as `sqrt` gives the parts of x."""
    return _core.unary(x.real, "sqrt").dtype if isinstance(x, (ComplexNumber, Var)) else float_parts(ComplexNumber(x))


def _lifted(op: Callable[..., Var], *operands: ComplexNumber | Var) -> ComplexNumber:
    """Applies `op` to complex Vars. The result's parts get the dtype that `op` gives for real operands."""
    if _core.flags.amp_reg:  # Mixed precision leaves complex numbers alone.
        with flag_scope(amp_reg=0):
            return _lifted(op, *operands)
    parts = op(*(x.real for x in operands)).dtype  # This result is dropped, and so never computed.
    if not parts.is_float():  # float32 would round integers.
        operands = tuple(
            view_as_complex(x.value.float64()) if isinstance(x, ComplexNumber) else x.float64() for x in operands
        )
    return covered(op(*map(joined, operands)), parts)


def product(name: str, a: Any, b: Any, *args: Any, **kwargs: Any) -> ComplexNumber:
    """Calls the product `name` of the extension, where a or b is a ComplexNumber."""
    operands = (a, a._operand(b)) if isinstance(a, ComplexNumber) else (b._operand(a), b)
    return _lifted(lambda x, y: getattr(_core, name)(x, y, *args, **kwargs), *operands)


def polar(abs: Var, angle: Var) -> ComplexNumber:
    """The complex numbers with these magnitudes and angles.

    >>> jt.nn.polar(jt.array([2.0]), jt.array([0.0])).value.tolist()
    [[2.0, 0.0]]
    """
    abs, angle = _core._as_operands([abs, angle])
    return covered(_core._polar(abs, angle), _core.binary(abs, _core.unary(angle, "cos"), "multiply").dtype)


def view_as_complex(x: Var) -> ComplexNumber:
    """Reads a last axis of 2 as the real and the imaginary part.

    >>> jt.nn.view_as_complex(jt.array([[1.0, 2.0]])).imag.tolist()
    [2.0]
    """
    return ComplexNumber(x, is_concat_value=True)


def view_as_real(x: ComplexNumber | Var) -> Var:
    """The real and the imaginary part, along a new last axis.

    >>> jt.nn.view_as_real(jt.nn.ComplexNumber(jt.array([1.0]))).tolist()
    [[1.0, 0.0]]
    """
    if isinstance(x, Var) and x.dtype.is_complex():
        return _core._view_as_real(x)
    if not isinstance(x, ComplexNumber):
        raise TypeError(f"view_as_real: x is a {type(x).__name__}; expected a ComplexNumber, or a complex dtype")
    return x.value.clone()


def stft(
    x: Var,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Var | None = None,
    center: bool = True,
    onesided: bool = True,
) -> ComplexNumber:
    """The short-time Fourier transform of a real signal [batch..., time], as [batch..., bins, frames].

    Frames have `n_fft` samples and start `hop_length` apart, by default a quarter of that. Each is multiplied by
    `window`, of `win_length` samples, in its middle. With `center` the signal is first reflected by half a frame.

    >>> jt.stft(jt.ones(8), 4, 4, center=False).real.tolist()
    [[4.0, 4.0], [0.0, 0.0], [0.0, 0.0]]
    """
    return covered(_core._stft(x, n_fft, hop_length, win_length, window, center, onesided), float_parts(x))
