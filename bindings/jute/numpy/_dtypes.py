"""Questions about dtypes, and the standard's inspection API. None of them computes an array."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy

from ._creation import DEVICE, check_device
from ._dispatch import IMPLEMENTATIONS
from ._native import DTypeLike, native

MOST_AXES = 24


def _by_dtypes(theirs: Callable[..., Any], stand_in: Callable[[Any], Any] = lambda x: x.dtype) -> Callable[..., Any]:
    @functools.wraps(theirs, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return theirs(*(stand_in(x) if isinstance(x, native.Array) else x for x in args), **kwargs)

    IMPLEMENTATIONS[theirs] = call
    return call


def _empty_like(x: Any) -> Any:
    return numpy.empty(0, x.dtype)


result_type = _by_dtypes(numpy.result_type)
can_cast = _by_dtypes(numpy.can_cast)
iscomplexobj = _by_dtypes(numpy.iscomplexobj, _empty_like)
isrealobj = _by_dtypes(numpy.isrealobj, _empty_like)
isdtype, issubdtype, promote_types = numpy.isdtype, numpy.issubdtype, numpy.promote_types
broadcast_shapes = numpy.broadcast_shapes


def isscalar(element: object) -> bool:
    """As `numpy.isscalar`. A reduction's result is a scalar."""
    return native.is_scalar(element) if isinstance(element, native.Array) else numpy.isscalar(element)


def _dtype_of(type: DTypeLike) -> DTypeLike:
    return type.dtype if isinstance(type, native.Array | numpy.ndarray) else type


def iinfo(type: DTypeLike, /) -> Any:
    """As `numpy.iinfo`, of a dtype or an array."""
    return numpy.iinfo(_dtype_of(type))


def finfo(type: DTypeLike, /) -> Any:
    """As `numpy.finfo`, of a dtype or an array, but its limits are Python's floats."""
    theirs = numpy.finfo(_dtype_of(type))
    fields = {name: getattr(theirs, name) for name in dir(theirs) if not name.startswith("_")}
    return SimpleNamespace(**{name: float(x) if isinstance(x, numpy.floating) else x for name, x in fields.items()})


class __array_namespace_info__:
    """What this implementation of the Array API standard can do."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MOST_AXES}

    def default_device(self) -> str:
        return DEVICE

    def devices(self) -> tuple[str, ...]:
        return (DEVICE,)

    def default_dtypes(self, *, device: object = None) -> dict[str, Any]:
        check_device(device)
        return dict(numpy.__array_namespace_info__().default_dtypes())

    def dtypes(self, *, device: object = None, kind: Any = None) -> dict[str, Any]:
        check_device(device)
        return dict(numpy.__array_namespace_info__().dtypes(kind=kind))
