"""Lets `copy` and `pickle` take the extension's functions and methods, by name, as they take Python's own."""

import copyreg
from typing import Any

from .. import _core


def _reduce(function: Any) -> Any:
    # Other extensions that were built with nanobind may share these types.
    if getattr(function, "__func__", function).__module__ != _core.__name__:
        raise TypeError(f"cannot pickle {function!r}")
    return (getattr, (function.__self__, function.__name__)) if hasattr(function, "__self__") else function.__qualname__


def register_native_functions() -> None:
    """Registers nanobind's three types of callable: a function, a method and a bound method."""
    for function in _core.relu, _core.Var.sum, _core.float32.dsize:
        copyreg.pickle(type(function), _reduce)
