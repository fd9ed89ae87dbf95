"""NumPy's own routines, for the work in which nothing fuses: factorisations, FFTs and `unique`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy

from ._dispatch import IMPLEMENTATIONS, Unsupported, fallback_for, in_numpy
from ._native import native
from ._ufunc import ufunc


def on_host(theirs: Callable[..., Any], differentiable: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Makes a function that NumPy runs at the call. Under `grad` or capture, `differentiable` runs instead."""

    @functools.wraps(theirs, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if differentiable is not None and native.must_record():
            try:
                return differentiable(*args, **kwargs)
            except Unsupported:
                pass
        return in_numpy(theirs, args, kwargs, native.Calling.on_loan if "out" in kwargs else native.Calling.read_only)

    IMPLEMENTATIONS[theirs] = call
    return call


def attribute_of(module: ModuleType, name: str) -> Any:
    """Returns what jute.numpy has for a name of NumPy that it does not define: a function is made a fallback."""
    if name.startswith("__"):
        raise AttributeError(f"module 'jute.{module.__name__}' has no attribute {name!r}")
    theirs = getattr(module, name)
    if isinstance(theirs, numpy.ufunc):
        return IMPLEMENTATIONS.get(theirs) or ufunc(theirs)
    if isinstance(theirs, type) or not callable(theirs):
        return theirs
    return IMPLEMENTATIONS.get(theirs) or fallback_for(theirs)
