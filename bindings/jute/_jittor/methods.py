"""The members of Var and DType that are second names, or are written in Python."""

from collections.abc import Callable
from typing import Any, NoReturn

from .. import _core, init, optim
from .._base.numpy_protocols import array_function, array_ufunc
from .._core import DType, Var
from .._graph import running
from .._graph.gradients import register_hook
from . import missing, tensors


def backward(x: Var, *args: Any, **kw: Any) -> NoReturn:
    """There is none: gradients come from `jt.grad(loss, targets)` or `optimizer.step(loss)`."""
    raise RuntimeError("Var.backward: use jt.grad(loss, targets), optimizer.backward(loss) or optimizer.step(loss)")


def requires_grad_(x: Var, requires_grad: bool = True) -> Var:
    """Sets `requires_grad`."""
    x.requires_grad = requires_grad
    return x


def log_sigmoid(x: Var) -> Var:
    """log(sigmoid(x)), without underflow."""
    return _core.log_sigmoid(x)


def stack(x: Var, dim: int = 0) -> Var:
    """Stacks the rows of x along `dim`."""
    return _core.stack(x.unbind(), dim)


def out_hint(x: Var) -> Var:
    """Gives x. The planner decides what to store."""
    return x


def location(x: Var) -> str:
    """Where the elements are: "none" until they are computed, then "cpu" or "device"."""
    if not _core._is_computed(x):
        return "none"
    return "cpu" if x.__dlpack_device__()[0] == 1 else "device"


def debug_msg(x: Var) -> str:
    """The name, dtype, shape and state. Nothing is computed."""
    state = "computed" if _core._is_computed(x) else "pending"
    return f"Var({x.name()!r}, {x.dtype}{x.shape}, {state}, requires_grad={x.requires_grad})"


def contains(x: Var, value: Any) -> bool:
    return bool(_core.equal(x, value).any())


def in_place(name: str) -> Callable[..., Var]:
    """Returns a method that assigns the result of the method `name`."""

    def assigning(x: Var, *args: Any, **kwargs: Any) -> Var:
        return x.assign(getattr(x, name)(*args, **kwargs))

    assigning.__name__, assigning.__doc__ = f"{name}_", f"`{name}`, in place."
    return assigning


def dtype_attribute(dtype: DType, name: str) -> str:
    # Jittor's dtypes are functions, and programs read a dtype's name from `__name__`.
    if name != "__name__":
        raise AttributeError(f"'DType' object has no attribute {name!r}")
    return str(dtype)


_ALIASES = {
    "assign": ["update"],
    "start_grad": ["detach_inplace"],
    "clone": ["copy", "contiguous", "cpu", "tape"],
    "cast": ["astype"],
    "float16": ["half"],
    "float32": ["float"],
    "float64": ["double"],
    "int32": ["int", "long"],
    "transpose": ["permute"],
    "broadcast": ["broadcast_var", "expand_as"],
    "index": ["index_var"],
    "getitem": ["slice_var"],
    "not_equal": ["ne"],
    "equal": ["eq"],
    "less": ["lt"],
    "less_equal": ["le"],
    "greater": ["gt"],
    "greater_equal": ["ge"],
    "prod": ["product"],
    "numpy": ["fetch_sync"],
    "shape": ["uncertain_shape"],
    "reduce_logical_and": ["all_"],
    "reduce_logical_or": ["any_"],
    **{f"{name}{form}": [f"{name[:3]}{form}"] for name in ("subtract", "multiply", "divide") for form in ("", "_")},
    **{f"a{name}": [f"arc{name}"] for name in ("cos", "sin", "tan", "cosh", "sinh", "tanh", "tan2")},
}

_FUNCTIONS: list[Callable[..., Any]] = [
    *(backward, requires_grad_, log_sigmoid, stack, out_hint, location, debug_msg, register_hook, optim.opt_grad),
    *(tensors.attrs, tensors.cuda, tensors.float_auto, tensors.fuse_transpose, tensors.new, tensors.peek, tensors.to),
    running.fetch,
]

# The methods that get an in-place form here. The extension binds the other in-place forms with their operators.
IN_PLACE = [
    *("contiguous", "cpu", "cross", "cuda", "cumprod", "cumsum", "diag", "expand", "flatten", "flip", "float_auto"),
    *("gather", "index_select", "log_sigmoid", "log_softmax", "logsumexp", "median", "new_empty", "new_full"),
    *("new_ones", "new_zeros", "nonzero", "norm", "normalize", "outer", "permute", "repeat", "repeat_interleave"),
    *("reshape", "roll", "softmax", "std", "t", "to", "transpose", "var", "view", "view_as"),
]

_MEMBERS = {
    **{alias: vars(Var)[name] for name, aliases in _ALIASES.items() for alias in aliases},
    **{function.__name__: function for function in _FUNCTIONS},
    **{name: getattr(init, name) for name in init.__all__ if name.endswith("_")},
    **{f"{name}_": in_place(name) for name in IN_PLACE},
    **{name: missing.MissingMember(f"Var.{name}", remedy) for name, remedy in missing.VAR_MEMBERS.items()},
    "fill_": init.constant_,
    "normal_": init.gauss_,
    "__array_function__": array_function,
    "__array_ufunc__": array_ufunc,
    "__contains__": contains,
}

for _name, _member in _MEMBERS.items():
    setattr(Var, _name, _member)

for _name, _member in {"is_floating_point": vars(DType)["is_float"], "__getattr__": dtype_attribute}.items():
    setattr(DType, _name, _member)
