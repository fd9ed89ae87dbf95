"""Chooses who runs a call: jute, NumPy at once on small eager arrays, or NumPy because jute lacks the function."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy

from .. import _core, profiler
from ._native import DTYPES, ArrayLike, DTypeLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray

Function = TypeVar("Function", bound=Callable[..., Any])

# jute's function for each of NumPy's that it has.
IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
SMALL: int = native.SMALL_SIZE
SMALL_PRODUCT: int = native.SMALL_PRODUCT_SIZE

_PLAIN_TYPES = (int, float, complex, list, tuple, range, numpy.generic)


class Unsupported(Exception):
    """Raised by one of jute's functions for arguments that NumPy takes and it does not."""


def operand(data: ArrayLike) -> ndarray:
    """Returns `data` as an array. Types with a meaning of their own, such as masked arrays, are left to NumPy."""
    if isinstance(data, native.Array):
        return cast("ndarray", data)
    if type(data) is numpy.ndarray or isinstance(data, (*_PLAIN_TYPES, _core.Var)):
        array = native.to_array(data)
        if isinstance(array, native.Array):
            return cast("ndarray", array)
    raise Unsupported


def supported(dtype: DTypeLike) -> numpy.dtype[Any]:
    resolved = numpy.dtype(dtype)
    if resolved not in DTYPES:
        raise Unsupported
    return resolved


def known(argument: Any) -> Any:
    """Returns an argument such as a shape or a count with NumPy's own values in place of jute's arrays."""
    if isinstance(argument, list | tuple):
        return tuple(map(known, argument))
    return native.computed(argument) if isinstance(argument, native.Array) else argument


def as_dtype(array: ndarray, dtype: DTypeLike) -> ndarray:
    return array if array.dtype == dtype else native.astype(array, supported(dtype))


def promoted(*operands: ArrayLike) -> list[ndarray]:
    """Returns the operands as arrays of their common dtype. Python's numbers are weak."""
    is_weak = [type(item) in (int, float, complex) for item in operands]
    given = [item if weak else operand(item) for item, weak in zip(operands, is_weak, strict=True)]
    dtype = supported(numpy.result_type(*(x if weak else x.dtype for x, weak in zip(given, is_weak, strict=True))))
    try:
        return [
            native.full((), numpy.array(x, dtype)[()], dtype) if weak else as_dtype(x, dtype)
            for x, weak in zip(given, is_weak, strict=True)
        ]
    except OverflowError:  # Some of NumPy's functions wrap such an integer around.
        raise Unsupported from None


def in_numpy(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], calling: Any) -> Any:
    """Computes the arrays among the arguments, and has NumPy call `function`. A profile names the call."""
    with profiler._host_call(f"numpy.{getattr(function, '__qualname__', None) or function.__name__}"):
        return native.call_numpy(function, args, kwargs, calling)


def fall_back(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    native.count_fallback()
    return in_numpy(function, args, kwargs, native.Calling.on_loan)


def fallback_for(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return fall_back(function, args, kwargs)

    return call


def fits(out: ArrayLike, result: ndarray) -> bool:
    """Whether `out` just receives a result. Another dtype may change how NumPy computes, as it does for a sum."""
    return (getattr(out, "shape", None), getattr(out, "dtype", None)) == (result.shape, result.dtype)


def write_to(out: ArrayLike, result: ndarray, casting: Any = "same_kind") -> Any:
    """Puts a result where the argument `out` says."""
    if not numpy.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"cannot cast the result from {result.dtype} to {out.dtype} with casting rule {casting!r}")
    out[...] = result
    return out


def implements(namespace: Any = numpy, *, eager: int = 0) -> Callable[[Function], Function]:
    """Makes a function jute's form of the one with its name in NumPy's `namespace`.

    The function takes NumPy's leading arguments and some of its keywords. A call with any others goes to NumPy, except
    that `out` is filled here. With `eager`, so does a call on eager arrays of at most that size.
    """

    def decorate(function: Function) -> Function:
        theirs = getattr(namespace, function.__name__, None)
        if theirs is None:  # The standard has it, and this version of NumPy does not.
            return function
        parameters = inspect.signature(function).parameters.values()
        keywords = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        takes_any_number = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        most_positional = sys.maxsize if takes_any_number else function.__code__.co_argcount
        call_if_eager = native.call_if_eager

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if eager and (result := call_if_eager(theirs, args, kwargs, eager)) is not NotImplemented:
                return result
            try:
                if len(args) > most_positional:
                    raise Unsupported
                if keywords.issuperset(kwargs):
                    return function(*args, **kwargs)
                others = dict(kwargs)
                out = others.pop("out", None)
                if not keywords.issuperset(others):
                    raise Unsupported
                result = function(*args, **others)
                if out is not None and not fits(out, result):
                    raise Unsupported
            except Unsupported:
                return fall_back(theirs, args, kwargs)
            return result if out is None else write_to(out, result)

        call.__doc__ = function.__doc__ or f"As `{namespace.__name__}.{function.__name__}`."
        IMPLEMENTATIONS[theirs] = call
        return cast(Function, call)

    return decorate


def view_by(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls a function of NumPy that only takes views. NumPy works out their strides, and nothing is computed."""
    return native.call_numpy(function, args, kwargs, native.Calling.for_views)
