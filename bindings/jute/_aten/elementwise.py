"""Translations of elementwise operators. The result's dtype says what to compute in, so Jittor's rules never apply."""

import math
from collections.abc import Callable
from typing import Any

import torch

from .. import _core
from .._core import Var
from .table import cast, require, translates, widened
from .tensors import DTYPES, Layout

_SAME_NAME = """
    acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor cos cosh digamma erf erfc
    erfinv exp expm1 hypot lgamma log log10 log1p log2 maximum minimum reciprocal relu rsqrt sigmoid sin sinh sqrt tan
    tanh
"""
_ARITHMETIC: dict[str, Callable[..., Var]] = {name: getattr(_core, name) for name in _SAME_NAME.split()} | {
    "neg": _core.negative,
    "mul": _core.multiply,
    "silu": _core.silu,
    "sign": lambda x: cast(x > 0, str(x.dtype)) - cast(x < 0, str(x.dtype)),  # PyTorch's sign of NaN is 0.
    "exp2": lambda x: _core.pow(cast(2, str(x.dtype)), x),
    "fmax": lambda x, y: _core.ternary((x > y) | (y != y), x, y),
    "fmin": lambda x, y: _core.ternary((x < y) | (y != y), x, y),
    "special_spherical_bessel_j0": lambda x: _core.ternary(
        x == 0, 1, _core.ternary(_core.isinf(x), 0, _core.sin(x) / x)
    ),
    "copysign": lambda x, y: _core.ternary(_sign_bit(y), -_core.abs(x), _core.abs(x)),
    "bitwise_left_shift __lshift__": _core.left_shift,
    "bitwise_right_shift __rshift__": _core.right_shift,
    "prims::fma": lambda a, b, c: a * b + c,
}
_ROUNDING = {"floor": _core.floor, "ceil": _core.ceil, "trunc": _core.trunc, "round.default": _core.rint}
_COMPARISONS = {
    "eq": _core.equal,
    "ne": _core.not_equal,
    "lt": _core.less,
    "le": _core.less_equal,
    "gt": _core.greater,
    "ge": _core.greater_equal,
}


def _sign_bit(x: Var) -> Var:
    return (_core.view(x, f"int{str(x.dtype)[-2:]}") if x.dtype.is_float() else x) < 0


def _arithmetic(function: Callable[..., Var]) -> Callable[..., Var]:
    return lambda out, *operands: function(*(widened(x, out) for x in operands))


def _rounding(function: Callable[..., Var]) -> Callable[..., Var]:
    return lambda out, x: function(x) if out.dtype.is_floating_point else x


def _predicate(function: Callable[..., Var], dtype: str | None = None) -> Callable[..., Var]:
    return lambda out, *operands: function(*(cast(x, dtype) if dtype else x for x in operands))


def common_dtype(x: Var, y: Any) -> str:
    """Returns the dtype in which PyTorch compares `x` with a Var or a number, or one that gives the same answer."""
    if not isinstance(y, Var):
        if isinstance(y, float) and not (x.dtype.is_float() or x.dtype.is_complex()):
            return DTYPES[torch.get_default_dtype()]
        return "int64" if x.dtype == "bool" else str(x.dtype)
    if x.dtype == y.dtype:
        return str(x.dtype)
    floats = [str(operand.dtype) for operand in (x, y) if operand.dtype.is_float()]
    if len(floats) < 2:
        return floats[0] if floats else "int64"
    # A tensor without axes counts for less, and a Var does not tell whether it was one.
    require((1,) not in (x.shape, y.shape), "a single float of the other operand's dtype")
    return "float64" if "float64" in floats else "float32"


def _comparison(function: Callable[..., Var]) -> Callable[..., Var]:
    def compare(out: Layout, x: Var, y: Any) -> Var:
        dtype = common_dtype(x, y)
        return function(cast(x, dtype), cast(y, dtype))

    return compare


for _name, _function in _ARITHMETIC.items():
    translates(_name)(_arithmetic(_function))
for _name, _function in _ROUNDING.items():
    translates(_name)(_rounding(_function))
for _name, _function in _COMPARISONS.items():
    translates(_name)(_comparison(_function))
for _name in ("isnan", "isinf"):
    translates(_name)(_predicate(getattr(_core, _name)))
for _name in ("logical_and", "logical_not", "logical_or", "logical_xor"):
    translates(_name)(_predicate(getattr(_core, _name), "bool"))
translates("abs")(lambda out, x: _core.abs(x))
translates("signbit")(lambda out, x: _sign_bit(x))


@translates("round.decimals")
def round_to_decimals(out: Layout, x: Var, decimals: int) -> Var:
    require(out.dtype.is_floating_point, "floats")
    x, unit = widened(x, out), widened(10.0 ** abs(decimals), out)
    return _core.rint(x * unit) / unit if decimals >= 0 else _core.rint(x / unit) * unit


@translates("add")
def add(out: Layout, x: Any, y: Any, alpha: float = 1) -> Var:
    x, y = widened(x, out), widened(y, out)
    if alpha != 1:
        y = y * widened(alpha, out)
    return x | y if out.dtype == torch.bool else x + y


@translates("sub")
def sub(out: Layout, x: Any, y: Any, alpha: float = 1) -> Var:
    y = widened(y, out)
    return widened(x, out) - (y if alpha == 1 else y * widened(alpha, out))


@translates("div")
def div(out: Layout, x: Any, y: Any, rounding_mode: str | None = None) -> Var:
    _require_no_integer_zero(out, y)
    return _core.divide(widened(x, out), widened(y, out), rounding_mode=rounding_mode)


@translates("remainder")
def remainder(out: Layout, x: Any, y: Any) -> Var:
    _require_no_integer_zero(out, y)
    return _core.mod(widened(x, out), widened(y, out))


@translates("fmod")
def fmod(out: Layout, x: Any, y: Any) -> Var:
    _require_no_integer_zero(out, y)
    return _core.fmod(widened(x, out), widened(y, out))


def _require_no_integer_zero(out: Layout, divisor: Any) -> None:
    """PyTorch raises for a division of integers by 0, which a kernel cannot."""
    is_inexact = out.dtype.is_floating_point or out.dtype.is_complex
    require(is_inexact or (not isinstance(divisor, Var) and divisor), "a known integer divisor")


@translates("pow")
def power(out: Layout, x: Any, y: Any) -> Var:
    x = widened(x, out)
    if not isinstance(y, Var) and y in (1, 2, 3):
        return math.prod([x] * (int(y) - 1), start=x)
    require(out.dtype.is_floating_point, "small powers of integers")
    if not isinstance(y, Var) and abs(y) == 0.5:
        return _core.sqrt(x) if y > 0 else _core.rsqrt(x)
    return _core.pow(x, widened(y, out))


@translates("where.self")
def where(out: Layout, condition: Var, x: Var, y: Var) -> Var:
    return _core.ternary(condition, cast(x, out.var_dtype), cast(y, out.var_dtype))


@translates("clamp")
def clamp(out: Layout, x: Var, min: Any = None, max: Any = None) -> Var:
    x = widened(x, out)
    x = x if min is None else _core.maximum(x, widened(min, out))
    return x if max is None else _core.minimum(x, widened(max, out))


@translates("gelu")
def gelu(out: Layout, x: Var, approximate: str = "none") -> Var:
    return _core.gelu(widened(x, out), approximate)
