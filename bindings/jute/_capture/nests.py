"""Nests: tuples, lists, dicts and dataclasses, with tensors and plain values as their leaves."""

import dataclasses
import enum
import os
from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from .. import _core

# These cannot change, and compare by value.
_PLAIN = (
    *(NoneType, EllipsisType, int, float, complex, str, bytes, range, slice, frozenset, enum.Enum, os.PathLike),
    *(np.generic, np.dtype, _core.DType, _core.NanoVector),
)


def is_tensor(value: Any) -> bool:
    return _core._cell_of(value) != 0


def is_plain(value: Any) -> bool:
    return isinstance(value, _PLAIN)


def items_of(nest: Any) -> dict[Any, Any] | None:
    """Returns the items of a nest by their keys, positions or names, and None for a leaf."""
    if type(nest) in (tuple, list) or (isinstance(nest, tuple) and hasattr(nest, "_make")):
        return dict(enumerate(nest))
    if type(nest) in (dict, OrderedDict):
        return dict(nest)
    if dataclasses.is_dataclass(type(nest)) and not isinstance(nest, dict):
        return {field.name: getattr(nest, field.name) for field in dataclasses.fields(nest)}
    return None


def assemble(kind: Any, keys: tuple[Any, ...], *items: Any) -> Any:
    """The inverse of `items_of`."""
    if issubclass(kind, tuple | list):
        return getattr(kind, "_make", kind)(items)
    if issubclass(kind, dict):
        return kind(zip(keys, items, strict=True))
    instance = object.__new__(kind)
    for name, item in zip(keys, items, strict=True):
        object.__setattr__(instance, name, item)
    return instance


def leaves(nest: Any) -> Iterator[Any]:
    items = items_of(nest)
    if items is None:
        yield nest
    for item in items.values() if items else ():
        yield from leaves(item)


def mapped(change: Callable[[Any], Any], nest: Any) -> Any:
    """Returns `nest` with `change` applied to each leaf. A part in which nothing changes stays the same object."""
    items = items_of(nest)
    if items is None:
        return change(nest)
    changed = [mapped(change, item) for item in items.values()]
    is_same = all(new is old for new, old in zip(changed, items.values(), strict=True))
    return nest if is_same else assemble(type(nest), tuple(items), *changed)
