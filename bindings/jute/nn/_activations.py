"""Nonlinearities and dropout as layers. `inplace` changes nothing: the planner reuses memory by itself."""

from typing import Any

from .. import _core, init
from .._core import Var
from .._module import Module

__all__ = [
    "ELU",
    "GELU",
    "GLU",
    "DropPath",
    "Dropout",
    "Dropout2d",
    "Dropout3d",
    "Flatten",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "Identity",
    "LeakyReLU",
    "Leaky_relu",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "Relu",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Softsign",
    "Tanh",
]


class Identity(Module):
    """Gives its input. It takes any constructor arguments, so that it can stand in for another layer."""

    def execute(self, x: Any) -> Any:
        return x


class Flatten(Module):
    """Merges the axes from `start_dim` to `end_dim`."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim = start_dim
        self.end_dim = end_dim

    def execute(self, x: Var) -> Var:
        return _core.flatten(x, self.start_dim, self.end_dim)


class _Plain(Module):
    def __init__(self, inplace: bool = False) -> None:
        pass


class ReLU(_Plain):
    """max(x, 0)."""

    def execute(self, x: Var) -> Var:
        return _core.relu(x)


class ReLU6(_Plain):
    """x, limited to between 0 and 6."""

    def execute(self, x: Var) -> Var:
        return _core.relu6(x)


class Sigmoid(_Plain):
    """1 / (1 + exp(-x))."""

    def execute(self, x: Var) -> Var:
        return _core.sigmoid(x)


class Tanh(_Plain):
    """The hyperbolic tangent."""

    def execute(self, x: Var) -> Var:
        return _core.tanh(x)


class SiLU(_Plain):
    """x * sigmoid(x)."""

    def execute(self, x: Var) -> Var:
        return _core.silu(x)


class Mish(_Plain):
    """x * tanh(softplus(x))."""

    def execute(self, x: Var) -> Var:
        return _core.mish(x)


class Hardsigmoid(_Plain):
    """relu6(x + 3) / 6."""

    def execute(self, x: Var) -> Var:
        return _core.hardsigmoid(x)


class Hardswish(_Plain):
    """x * hardsigmoid(x)."""

    def execute(self, x: Var) -> Var:
        return _core.hardswish(x)


class LogSigmoid(_Plain):
    """log(sigmoid(x))."""

    def execute(self, x: Var) -> Var:
        return _core.log_sigmoid(x)


class Softsign(_Plain):
    """x / (1 + abs(x))."""

    def execute(self, x: Var) -> Var:
        return _core.softsign(x)


class Hardtanh(Module):
    """x, limited on both sides."""

    def __init__(self, min_val: float = -1, max_val: float = 1) -> None:
        self.min_val = min_val
        self.max_val = max_val

    def execute(self, x: Var) -> Var:
        return _core.hardtanh(x, self.min_val, self.max_val)


class GLU(Module):
    """The first half of x along `dim`, times the sigmoid of the second."""

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def execute(self, x: Var) -> Var:
        return _core.glu(x, self.dim)


class GELU(Module):
    """x times the normal distribution function: exact, or with "tanh" approximate."""

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def execute(self, x: Var) -> Var:
        return _core.gelu(x, self.approximate)


class LeakyReLU(Module):
    """x where it is positive, and scale * x elsewhere."""

    def __init__(self, scale: float = 0.01, inplace: bool = False) -> None:
        self.scale = scale

    def execute(self, x: Var) -> Var:
        return _core.leaky_relu(x, self.scale)


class RReLU(Module):
    """LeakyReLU with a random slope from `lower` to `upper` for each element, and after `eval()` with their mean."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        self.lower = lower
        self.upper = upper

    def execute(self, x: Var) -> Var:
        return _core.rrelu(x, self.lower, self.upper, self.is_train)


class ELU(Module):
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def execute(self, x: Var) -> Var:
        return _core.elu(x, self.alpha)


class Softplus(Module):
    """log(1 + exp(beta * x)) / beta, and x itself where beta * x passes `threshold`."""

    def __init__(self, beta: float = 1, threshold: float = 20) -> None:
        self.beta = beta
        self.threshold = threshold

    def execute(self, x: Var) -> Var:
        return _core.softplus(x, self.beta, self.threshold)


class Softmax(Module):
    """exp(x) over its sum along `dim`. With none, over all elements together."""

    def __init__(self, dim: int | None = None, log: bool = False) -> None:
        self.dim = dim
        self.log = log

    def execute(self, x: Var) -> Var:
        return _core.softmax(x, self.dim, self.log)


class LogSoftmax(Softmax):
    """The logarithm of `Softmax`."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim, log=True)


class PReLU(Module):
    """LeakyReLU with a learnt slope: one for all, or one for each channel of x [N, C, ...]."""

    def __init__(self, num_parameters: int = 1, init_: float = 0.25) -> None:
        self.num_parameters = num_parameters
        self.weight = init.constant(num_parameters, "float32", init_)

    def execute(self, x: Var) -> Var:
        return _core.leaky_relu(x, self.weight.reshape(-1, *[1] * (x.ndim - 2)))


class _Dropout(Module):
    def __init__(self, p: float = 0.5, is_train: bool = False) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: p is {p}; expected 0 to 1")
        self.p = p
        self.is_train = is_train


class Dropout(_Dropout):
    """Zeroes elements with probability `p`, and scales the rest. It is off until `train()` is called."""

    def execute(self, x: Var) -> Var:
        return _core.dropout(x, self.p, self.is_train)


class Dropout2d(_Dropout):
    """`Dropout` of whole channels."""

    def execute(self, x: Var) -> Var:
        return _core.dropout2d(x, self.p, self.is_train)


class Dropout3d(_Dropout):
    """`Dropout` of whole channels of x [N, C, D, H, W]."""

    def execute(self, x: Var) -> Var:
        return _core.dropout3d(x, self.p, self.is_train)


class DropPath(_Dropout):
    """`Dropout` of whole samples."""

    def execute(self, x: Var) -> Var:
        return _core.droppath(x, self.p, self.is_train)


Relu = ReLU
Leaky_relu = LeakyReLU
