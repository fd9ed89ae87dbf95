"""Jittor's second names for things, and the methods of Var that are written in Python."""

from typing import Any, NoReturn

from . import _core, init, optim
from ._convert import array_function
from ._core import Var
from ._flags import flag_scope
from ._gradients import register_hook
from ._typing import DTypeLike

__all__ = [
    *("NanoString", "half", "float", "double", "int", "cat", "permute", "broadcast_var", "index_var"),
    *("sub", "mul", "div", "ne", "arccos", "arcsin", "arctan", "arccosh", "arcsinh", "arctanh", "arctan2"),
    *("seed", "clean", "array64"),
]

NanoString = _core.DType
half, float, double, int = _core.float16, _core.float32, _core.float64, _core.int32
cat, permute = _core.concat, _core.transpose
broadcast_var, index_var = _core.broadcast, _core.index
sub, mul, div, ne = _core.subtract, _core.multiply, _core.divide, _core.not_equal
arccos, arcsin, arctan, arctan2 = _core.acos, _core.asin, _core.atan, _core.atan2
arccosh, arcsinh, arctanh = _core.acosh, _core.asinh, _core.atanh
seed, clean = _core.set_seed, _core.gc


def array64(data: Any, dtype: "DTypeLike | None" = None) -> Var:
    """`array`, but an ndarray keeps its 64-bit dtype."""
    with flag_scope(auto_convert_64_to_32=0):
        return _core.array(data, dtype)


def _cuda(x: Var) -> Var:
    """Sets `flags.use_cuda`, which holds for every Var."""
    _core.flags.use_cuda = 1
    return x


def _to(x: Var, *targets: Any, dtype: "DTypeLike | None" = None, device: str | None = None) -> Var:
    """A clone with a dtype, with another Var's dtype, or on the device "cpu" or "cuda"."""
    result = x.clone()
    for target in (*targets, dtype, device):
        if isinstance(target, Var):
            result = result.type_as(target)
        elif isinstance(target, str) and target.startswith("cuda"):
            _cuda(result)
        elif target is not None and target != "cpu":
            result = result.cast(target)
    return result


def _backward(x: Var, *args: Any, **kwargs: Any) -> NoReturn:
    """There is none: gradients come from `jt.grad(loss, targets)` or `optimizer.step(loss)`."""
    raise RuntimeError("Var.backward: use jt.grad(loss, targets), optimizer.backward(loss) or optimizer.step(loss)")


_METHOD_ALIASES = {
    "assign": ["update"],
    "start_grad": ["detach_inplace"],
    "clone": ["copy", "contiguous", "cpu"],
    "cast": ["astype"],
    "float16": ["half"],
    "float32": ["float"],
    "float64": ["double"],
    "int32": ["int", "long"],
    "transpose": ["permute"],
    "broadcast": ["broadcast_var", "expand_as"],
    "index": ["index_var"],
    "not_equal": ["ne"],
    "reduce_logical_and": ["all_"],
    "reduce_logical_or": ["any_"],
    **{f"{name}{form}": [f"{name[:3]}{form}"] for name in ("subtract", "multiply", "divide") for form in ("", "_")},
    **{f"a{name}": [f"arc{name}"] for name in ("cos", "sin", "tan", "cosh", "sinh", "tanh", "tan2")},
}

_METHODS = {
    **{alias: vars(Var)[name] for name, aliases in _METHOD_ALIASES.items() for alias in aliases},
    "__array_function__": array_function,
    "backward": _backward,
    "cuda": _cuda,
    "to": _to,
    "register_hook": register_hook,
    "opt_grad": optim.opt_grad,
    "constant_": init.constant_,
    "fill_": init.constant_,
    "zero_": init.zero_,
    "uniform_": init.uniform_,
    "gauss_": init.gauss_,
    "normal_": init.gauss_,
}

for _name, _method in _METHODS.items():
    setattr(Var, _name, _method)
