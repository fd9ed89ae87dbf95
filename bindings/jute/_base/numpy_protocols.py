"""What NumPy's functions and operators do when they meet a Var."""

from collections.abc import Callable
from typing import Any

import numpy as np


def array_function(var: Any, function: Callable[..., Any], _: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Runs one of NumPy's functions on copies. Otherwise `np.sum(x)` would call `x.sum` with NumPy's keywords."""
    writes_first = function in (np.copyto, np.put, np.putmask, np.place, np.fill_diagonal, np.put_along_axis)
    _refuse_writes(var, function.__name__, [args[0] if writes_first and args else kwargs.get("out")])
    return _on_copies(var, function, args, kwargs)


# The ufuncs behind an ndarray's operators, each with the reflected method to call on the right operand.
_REFLECTED = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.left_shift: "__rlshift__",
    np.right_shift: "__rrshift__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
}


def array_ufunc(var: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    """Leaves `ndarray + Var` to the Var. All else runs in NumPy, so `ndarray += Var` changes the ndarray."""
    left = inputs[0]
    if ufunc in _REFLECTED and method == "__call__" and not kwargs and not isinstance(left, type(var)):
        is_number = isinstance(left, np.ndarray) and not left.ndim  # A NumPy scalar may arrive as an array.
        return getattr(var, _REFLECTED[ufunc])(left[()] if is_number else left)
    _refuse_writes(var, ufunc.__name__, [*kwargs.get("out", ()), left if method == "at" else None])
    return _on_copies(var, getattr(ufunc, method), inputs, kwargs)


def _refuse_writes(var: Any, name: str, targets: list[Any]) -> None:
    if any(isinstance(target, type(var)) for target in targets):
        raise TypeError(f"numpy.{name} would write to a copy of the Var; pass its `data`")


def _on_copies(var: Any, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return tuple(map(plain, value)) if isinstance(value, tuple) else list(map(plain, value))
        return value.numpy() if isinstance(value, type(var)) else value

    return function(*plain(args), **{name: plain(value) for name, value in kwargs.items()})
