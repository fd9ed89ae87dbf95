"""How an exported file describes the nests of its arguments and results."""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .nests import is_tensor, items_of, leaves, mapped


def with_tensors(arguments: Any, narrow: bool = True) -> Any:
    """Returns `arguments` with each tensor or ndarray as a new dense tensor. `narrow` is for ndarrays of 64 bits."""

    def converted(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return _core.array(leaf, None if narrow else leaf.dtype.name)
        return leaf.detach() if isinstance(leaf, _core.Var) else leaf.copy() if is_tensor(leaf) else leaf

    return mapped(converted, arguments)


def tensors_in(nest: Any) -> list[Any]:
    return [leaf for leaf in leaves(nest) if is_tensor(leaf)]


def signature_of(nest: Any) -> str:
    """Returns text such as "(float32[1, 3], {'beams': 2})", which is equal for arguments that run alike."""
    if is_tensor(nest) or isinstance(nest, np.ndarray):
        return f"{nest.dtype}{list(nest.shape) or [1]}"
    items = items_of(nest)
    if items is None:
        return repr(_checked(nest, "an argument"))
    if isinstance(nest, tuple | list):
        return f"({', '.join(map(signature_of, items.values()))})"
    return "{" + ", ".join(f"{key!r}: {signature_of(item)}" for key, item in items.items()) + "}"


def _checked(value: Any, role: str) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, int | float | str | None):
        expected = "expected a Var, an ndarray, a number or a str"
        raise TypeError(f"{role} of an exported function is a {type(value).__name__}; {expected}")
    return value


def layout_of(nest: Any) -> Any:
    """Returns what JSON can hold of some results. Named tuples become tuples, and dataclasses dicts."""
    if is_tensor(nest):
        return {"Var": None} if isinstance(nest, _core.Var) else {"ndarray": nest.shape}
    items = items_of(nest)
    if items is None:
        return {"value": _checked(nest, "a result")}
    if isinstance(nest, tuple | list):
        return {"list" if isinstance(nest, list) else "tuple": [layout_of(item) for item in items.values()]}
    return {"dict": [[_checked(key, "a key"), layout_of(item)] for key, item in items.items()]}


def filled(layout: Any, tensors: Iterator[_core.Var]) -> Any:
    """The inverse of `layout_of`."""
    [(kind, content)] = layout.items()
    if kind == "Var":
        return next(tensors)
    if kind == "ndarray":
        return importlib.import_module("jute.numpy").asarray(next(tensors)).reshape(content)
    if kind == "dict":
        return {key: filled(item, tensors) for key, item in content}
    if kind == "value":
        return content
    return (list if kind == "list" else tuple)(filled(item, tensors) for item in content)
