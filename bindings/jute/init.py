"""First values for parameters. `name(shape, dtype, ...)` makes a Var, and `name_(var, ...)` fills one in place.

A filled Var becomes a new leaf, and stays stopped if it was.
"""

import math

from . import _core
from ._core import Var
from ._typing import DTypeLike, Sizes

__all__ = [
    "calculate_gain",
    "calculate_std",
    "constant",
    "constant_",
    "eye",
    "eye_",
    "fill",
    "gauss",
    "gauss_",
    "invariant_uniform",
    "invariant_uniform_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "one",
    "one_",
    "random_",
    "relu_invariant_gauss",
    "relu_invariant_gauss_",
    "trunc_normal_",
    "uniform",
    "uniform_",
    "xavier_gauss",
    "xavier_gauss_",
    "xavier_uniform",
    "xavier_uniform_",
    "zero",
    "zero_",
]


def _parameter(value: Var, dtype: DTypeLike) -> Var:
    """A leaf that has the given dtype, and keeps it in promotion even if all its elements are equal."""
    leaf = _core.zeros(1)
    return leaf._overwrite(value.cast(dtype))


def _drawing_dtype(dtype: DTypeLike) -> str:
    return "float64" if _core.float64 == dtype else "float32"


def _fans(shape: Sizes) -> dict[str, int]:
    if isinstance(shape, int) or len(shape) < 2:
        raise ValueError(f"init: a fan needs at least 2 axes, but the shape is {shape}")
    window = math.prod(shape[2:])
    return {"fan_in": max(shape[1] * window, 1), "fan_out": max(shape[0] * window, 1)}


def _fan(shape: Sizes, mode: str) -> int:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f'init: mode is {mode!r}; expected "fan_in" or "fan_out"')
    return _fans(shape)[mode]


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps a signal's variance through the named function. `param` is leaky_relu's slope."""
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2)), "selu": 0.75}
    if nonlinearity in ("linear", "sigmoid") or nonlinearity.startswith("conv"):
        return 1.0
    if nonlinearity not in gains:
        raise ValueError(f"calculate_gain: there is no gain for {nonlinearity!r}")
    return gains[nonlinearity]


def calculate_std(var: Var, mode: str, nonlinearity: str, param: float = 0.01) -> float:
    """The gain over the root of `var`'s fan, which is the deviation that `kaiming_normal_` draws with."""
    return calculate_gain(nonlinearity, param) / math.sqrt(_fan(var.shape, mode))


def constant(shape: Sizes, dtype: DTypeLike = "float32", value: float = 0.0) -> Var:
    """Every element is `value`."""
    return _parameter(_core.full(shape, value, dtype), dtype)


def zero(shape: Sizes, dtype: DTypeLike = "float32") -> Var:
    """Zeros."""
    return constant(shape, dtype, 0)


def one(shape: Sizes, dtype: DTypeLike = "float32") -> Var:
    """Ones."""
    return constant(shape, dtype, 1)


def eye(shape: Sizes, dtype: DTypeLike = "float32") -> Var:
    """A matrix with ones on its diagonal. One size gives a square."""
    sizes = (shape, shape) if isinstance(shape, int) else shape
    if len(sizes) != 2:
        raise ValueError(f"eye: the shape is {shape}; expected 2 axes")
    return _parameter(_core.index(sizes, 0) == _core.index(sizes, 1), dtype)


def uniform(shape: Sizes, dtype: DTypeLike = "float32", low: float = 0, high: float = 1) -> Var:
    """Uniform between `low` and `high`."""
    return _parameter(_core.random(shape, _drawing_dtype(dtype)) * (high - low) + low, dtype)


def gauss(shape: Sizes, dtype: DTypeLike = "float32", mean: float = 0.0, std: float = 1.0) -> Var:
    """Normal."""
    return _parameter(_core.random(shape, _drawing_dtype(dtype), "normal") * std + mean, dtype)


def invariant_uniform(shape: Sizes, dtype: DTypeLike = "float32", mode: str = "fan_in") -> Var:
    """Uniform within 1 / sqrt(fan)."""
    bound = _fan(shape, mode) ** -0.5
    return uniform(shape, dtype, -bound, bound)


def relu_invariant_gauss(shape: Sizes, dtype: DTypeLike = "float32", mode: str = "fan_in") -> Var:
    """Normal with variance 2 / fan."""
    return gauss(shape, dtype, 0, math.sqrt(2 / _fan(shape, mode)))


def xavier_uniform(shape: Sizes, dtype: DTypeLike = "float32", gain: float = 1.0) -> Var:
    """Uniform with variance gain^2 * 2 / (fan_in + fan_out)."""
    bound = gain * math.sqrt(6 / sum(_fans(shape).values()))
    return uniform(shape, dtype, -bound, bound)


def xavier_gauss(shape: Sizes, dtype: DTypeLike = "float32", gain: float = 1.0) -> Var:
    """Normal with variance gain^2 * 2 / (fan_in + fan_out)."""
    return gauss(shape, dtype, 0, gain * math.sqrt(2 / sum(_fans(shape).values())))


def constant_(var: Var, value: float = 0.0) -> Var:
    """Fills `var` with `value`."""
    return var._overwrite(constant(var.shape, var.dtype, value))


fill = constant_


def zero_(var: Var) -> Var:
    """Fills `var` with zeros."""
    return constant_(var, 0)


def one_(var: Var) -> Var:
    """Fills `var` with ones."""
    return constant_(var, 1)


def eye_(var: Var) -> Var:
    """Fills `var` as `eye` does."""
    return var._overwrite(eye(var.shape, var.dtype))


def uniform_(var: Var, low: float = 0, high: float = 1) -> Var:
    """Fills `var` as `uniform` does."""
    return var._overwrite(uniform(var.shape, var.dtype, low, high))


def random_(var: Var) -> Var:
    """Fills `var` uniformly between 0 and 1."""
    return uniform_(var)


def gauss_(var: Var, mean: float = 0.0, std: float = 1.0) -> Var:
    """Fills `var` as `gauss` does."""
    return var._overwrite(gauss(var.shape, var.dtype, mean, std))


def invariant_uniform_(var: Var, mode: str = "fan_in") -> Var:
    """Fills `var` as `invariant_uniform` does."""
    return var._overwrite(invariant_uniform(var.shape, var.dtype, mode))


def relu_invariant_gauss_(var: Var, mode: str = "fan_in") -> Var:
    """Fills `var` as `relu_invariant_gauss` does."""
    return var._overwrite(relu_invariant_gauss(var.shape, var.dtype, mode))


def xavier_uniform_(var: Var, gain: float = 1.0) -> Var:
    """Fills `var` as `xavier_uniform` does."""
    return var._overwrite(xavier_uniform(var.shape, var.dtype, gain))


def xavier_gauss_(var: Var, gain: float = 1.0) -> Var:
    """Fills `var` as `xavier_gauss` does."""
    return var._overwrite(xavier_gauss(var.shape, var.dtype, gain))


def kaiming_uniform_(var: Var, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> Var:
    """Fills `var` uniformly, with variance gain^2 / fan. `a` is leaky_relu's slope."""
    bound = calculate_gain(nonlinearity, a) * math.sqrt(3 / _fan(var.shape, mode))
    return uniform_(var, -bound, bound)


def kaiming_normal_(var: Var, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> Var:
    """Fills `var` normally, with variance gain^2 / fan. `a` is leaky_relu's slope."""
    return gauss_(var, 0, calculate_std(var, mode, nonlinearity, a))


def trunc_normal_(var: Var, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0) -> Var:
    """Fills `var` from a normal distribution that is cut to lie between `a` and `b`."""
    spread = std * math.sqrt(2)
    low, high = (math.erf((bound - mean) / spread) for bound in (a, b))
    # erfinv(-1) is infinite, and the clamp would turn that draw into the bound, however far away it is.
    edge = 1 - 2**-24
    draws = uniform(var.shape, _drawing_dtype(var.dtype), low, high).clamp(-edge, edge)
    return var._overwrite((draws.erfinv() * spread + mean).clamp(a, b).cast(var.dtype))


_no_grad_trunc_normal_ = trunc_normal_
