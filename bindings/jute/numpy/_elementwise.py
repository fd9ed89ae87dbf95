"""Elementwise functions. Each ufunc's kernel gets operands of the dtypes in which NumPy would compute."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING, Any

import numpy

from ._dispatch import SMALL, Unsupported, as_dtype, implements, operand, promoted, view_by
from ._native import ArrayLike, native
from ._ufunc import ufunc

if TYPE_CHECKING:
    from ._ndarray import ndarray

add = ufunc(numpy.add, "add")
subtract = ufunc(numpy.subtract, "subtract")
multiply = ufunc(numpy.multiply, "multiply")
divide = ufunc(numpy.divide, "divide")
floor_divide = ufunc(numpy.floor_divide, "floor_divide")
fmod = ufunc(numpy.fmod, "fmod")
maximum = ufunc(numpy.maximum, "maximum")
minimum = ufunc(numpy.minimum, "minimum")
hypot = ufunc(numpy.hypot, "hypot")
arctan2 = ufunc(numpy.arctan2, "arctan2")
negative = ufunc(numpy.negative, "negative")
sign = ufunc(numpy.sign, "sign")
sqrt = ufunc(numpy.sqrt, "sqrt")
cbrt = ufunc(numpy.cbrt, "cbrt")
exp = ufunc(numpy.exp, "exp")
expm1 = ufunc(numpy.expm1, "expm1")
log = ufunc(numpy.log, "log")
log1p = ufunc(numpy.log1p, "log1p")
log2 = ufunc(numpy.log2, "log2")
log10 = ufunc(numpy.log10, "log10")
sin = ufunc(numpy.sin, "sin")
cos = ufunc(numpy.cos, "cos")
tan = ufunc(numpy.tan, "tan")
arcsin = ufunc(numpy.arcsin, "arcsin")
arccos = ufunc(numpy.arccos, "arccos")
arctan = ufunc(numpy.arctan, "arctan")
sinh = ufunc(numpy.sinh, "sinh")
cosh = ufunc(numpy.cosh, "cosh")
tanh = ufunc(numpy.tanh, "tanh")
arcsinh = ufunc(numpy.arcsinh, "arcsinh")
arccosh = ufunc(numpy.arccosh, "arccosh")
arctanh = ufunc(numpy.arctanh, "arctanh")
deg2rad = ufunc(numpy.deg2rad, "deg2rad")
rad2deg = ufunc(numpy.rad2deg, "rad2deg")
floor = ufunc(numpy.floor, "floor")
ceil = ufunc(numpy.ceil, "ceil")
trunc = ufunc(numpy.trunc, "trunc")
isnan = ufunc(numpy.isnan, "isnan")
isinf = ufunc(numpy.isinf, "isinf")
isfinite = ufunc(numpy.isfinite, "isfinite")
equal = ufunc(numpy.equal, "equal")
not_equal = ufunc(numpy.not_equal, "not_equal")
less = ufunc(numpy.less, "less")
less_equal = ufunc(numpy.less_equal, "less_equal")
greater = ufunc(numpy.greater, "greater")
greater_equal = ufunc(numpy.greater_equal, "greater_equal")
logical_and = ufunc(numpy.logical_and, "logical_and")
logical_or = ufunc(numpy.logical_or, "logical_or")
logical_xor = ufunc(numpy.logical_xor, "logical_xor")
logical_not = ufunc(numpy.logical_not, "logical_not")
bitwise_and = ufunc(numpy.bitwise_and, "bitwise_and")
bitwise_or = ufunc(numpy.bitwise_or, "bitwise_or")
bitwise_xor = ufunc(numpy.bitwise_xor, "bitwise_xor")
left_shift = ufunc(numpy.left_shift, "left_shift")
right_shift = ufunc(numpy.right_shift, "right_shift")
remainder = ufunc(numpy.remainder, "mod")
power = ufunc(numpy.power, "pow")
float_power = ufunc(numpy.float_power, "pow")
absolute = ufunc(numpy.absolute, "abs")
fabs = ufunc(numpy.fabs, "abs")
square = ufunc(numpy.square, "sqr")
rint = ufunc(numpy.rint, "round")
invert = ufunc(numpy.invert, "bitwise_not")
radians = ufunc(numpy.radians, "deg2rad")
degrees = ufunc(numpy.degrees, "rad2deg")


def _select(condition: ndarray, yes: ArrayLike, no: ArrayLike) -> ndarray:
    return native.where(condition, *promoted(yes, no))


def _real_only(x: ndarray) -> ndarray:
    if x.dtype.kind == "c":
        raise Unsupported
    return x


def _bits(x: ndarray) -> ndarray:
    return view_by(numpy.ndarray.view, x, f"i{x.dtype.itemsize}")


def _signbit(x: ndarray) -> ndarray:
    return _bits(x) < 0


def _copysign(x: ndarray, y: ndarray) -> ndarray:
    return _select(_signbit(y), -absolute(x), absolute(x))


def _nextafter(x: ndarray, y: ndarray) -> ndarray:
    # Neighbouring floats have neighbouring bits, and the bits grow with the magnitude.
    step = as_dtype((x < y) == (x > 0), _bits(x).dtype) * 2 - 1
    moved = view_by(numpy.ndarray.view, operand(_bits(x) + step)[...], x.dtype)
    moved = _select(x == 0, _copysign(operand(numpy.finfo(x.dtype).smallest_subnormal), y), moved)
    return _select(isnan(x) | isnan(y), math.nan, _select(x == y, y, moved))


def _logaddexp(x: ndarray, y: ndarray) -> ndarray:
    # Two equal infinities have no difference.
    return _select(x == y, x + math.log(2), maximum(x, y) + log1p(exp(-absolute(x - y))))


def _reciprocal(x: ndarray) -> ndarray:
    if x.dtype.kind not in "fc":
        raise Unsupported
    return 1 / x


def _conjugate(x: ndarray) -> ndarray:
    return native.complex(real(x), -imag(x)) if x.dtype.kind == "c" else x


positive = ufunc(numpy.positive, lambda x: x)
reciprocal = ufunc(numpy.reciprocal, _reciprocal)
conjugate = ufunc(numpy.conjugate, _conjugate)
signbit = ufunc(numpy.signbit, _signbit)
copysign = ufunc(numpy.copysign, _copysign)
nextafter = ufunc(numpy.nextafter, _nextafter)
logaddexp = ufunc(numpy.logaddexp, _logaddexp)
exp2 = ufunc(numpy.exp2, lambda x: power(2, x))
fmax = ufunc(numpy.fmax, lambda x, y: _select((_real_only(x) >= y) | isnan(y), x, y))
fmin = ufunc(numpy.fmin, lambda x, y: _select((_real_only(x) <= y) | isnan(y), x, y))
heaviside = ufunc(numpy.heaviside, lambda x, at_zero: _select(x == 0, at_zero, maximum(sign(x), 0)))

abs, conj, mod, pow, true_divide = absolute, conjugate, remainder, power, divide
acos, acosh, asin, asinh, atan, atan2, atanh = arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh
bitwise_invert = bitwise_not = invert
bitwise_left_shift, bitwise_right_shift = left_shift, right_shift


@implements()
def real(val: ArrayLike) -> ndarray:
    if type(val) is numpy.ndarray:  # A view of a copy would lose writes.
        return val.real  # type: ignore[return-value]
    x = operand(val)
    if x.dtype.kind != "c":
        return x
    part = view_by(numpy.real, x)
    return native.result(part) if native.is_scalar(x) else part


@implements()
def imag(val: ArrayLike) -> ndarray:
    if type(val) is numpy.ndarray:
        return val.imag  # type: ignore[return-value]
    x = operand(val)
    if x.dtype.kind == "c":
        part = view_by(numpy.imag, x)
    else:
        part = native.full(x.shape, 0, x.dtype)
        native.set_writable(part, False)
    return native.result(part) if native.is_scalar(x) else part


@implements(eager=SMALL)
def angle(z: ArrayLike, deg: bool = False) -> ndarray:
    radians = arctan2(imag(z), real(z))
    return degrees(radians) if deg else radians


@implements(eager=SMALL)
def where(condition: ArrayLike, x: ArrayLike = None, y: ArrayLike = None, /) -> Any:
    if x is None and y is None:
        if operand(condition).ndim == 0:
            raise Unsupported
        return native.nonzero(as_dtype(operand(condition), bool))
    return _select(as_dtype(operand(condition), bool), x, y)


@implements()
def select(condlist: ArrayLike, choicelist: ArrayLike, default: ArrayLike = 0) -> ndarray:
    conditions = [operand(condition) for condition in condlist]
    if not conditions or len(conditions) != len(choicelist) or any(c.dtype != bool for c in conditions):
        raise Unsupported
    *choices, result = promoted(*choicelist, default)
    for condition, choice in zip(reversed(conditions), reversed(choices), strict=True):
        result = native.where(condition, choice, result)
    return result


@implements()
def clip(
    a: ArrayLike, min: ArrayLike = None, max: ArrayLike = None, *, a_min: ArrayLike = None, a_max: ArrayLike = None
) -> ndarray:
    x = _real_only(operand(a))
    low, high = a_min if min is None else min, a_max if max is None else max
    if x.dtype.kind in "iu":  # A bound outside the dtype's range bounds nothing.
        limits = numpy.iinfo(x.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    x = native.result(x) if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


@implements(eager=SMALL)
def round(a: ArrayLike, decimals: int = 0) -> ndarray:
    x = operand(a)
    if x.dtype.kind in "iu" and decimals >= 0:
        return native.result(x)
    if x.dtype.kind not in "fc" or (decimals and x.dtype.kind == "c"):
        raise Unsupported
    scale = 10.0 ** builtins.abs(decimals)
    return rint(x) if decimals == 0 else rint(x * scale) / scale if decimals > 0 else rint(x / scale) * scale


@implements()
def around(a: ArrayLike, decimals: int = 0) -> ndarray:
    return round(a, decimals)


@implements()
def isposinf(x: ArrayLike) -> ndarray:
    return _real_only(operand(x)) == math.inf


@implements()
def isneginf(x: ArrayLike) -> ndarray:
    return _real_only(operand(x)) == -math.inf


@implements()
def nan_to_num(x: ArrayLike, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> ndarray:
    array = _real_only(operand(x))
    if array.dtype.kind != "f":
        return native.result(array)
    largest = float(numpy.finfo(array.dtype).max)
    finite = _select(array == math.inf, largest if posinf is None else posinf, array)
    finite = _select(array == -math.inf, -largest if neginf is None else neginf, finite)
    return native.result(as_dtype(_select(isnan(array), nan, finite), array.dtype))


@implements()
def sinc(x: ArrayLike) -> ndarray:
    turns = math.pi * operand(x)
    turns = _select(turns != 0, turns, 1e-20 if turns.dtype.itemsize > 2 else 1e-4)
    return sin(turns) / turns


@implements(eager=SMALL)
def isclose(
    a: ArrayLike, b: ArrayLike, rtol: ArrayLike = 1e-5, atol: ArrayLike = 1e-8, equal_nan: bool = False
) -> ndarray:
    x, y = promoted(a, b, 1.0)[:2]
    close = ((absolute(x - y) <= atol + rtol * absolute(y)) & isfinite(y)) | (x == y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close
