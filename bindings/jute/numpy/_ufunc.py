"""The class of elementwise functions, with NumPy's keywords and methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ._dispatch import IMPLEMENTATIONS, SMALL, Unsupported, as_dtype, fall_back, fits, operand, supported, write_to
from ._indexing import combine_at
from ._native import ArrayLike, Axes, DTypeLike, native

# The ufuncs that are a combiner of the engine's reductions and scatters.
_SCANNED = {"add", "multiply", "maximum", "minimum"}
_COMBINED = _SCANNED | {f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor")}
# For infinite complex numbers, NumPy's results are not those that the standard asks for.
_OWN_FOR_COMPLEX = {"expm1", "tanh"}
_NOT_GIVEN: Any = object()


def _or_numpy(method: Callable[..., Any]) -> Any:
    """Has NumPy run the calls that a method of `ufunc` does not take, and fills the argument `out`."""
    keywords = {"out", *method.__code__.co_varnames[: method.__code__.co_argcount + method.__code__.co_kwonlyargcount]}

    def call(self: ufunc, *args: Any, **kwargs: Any) -> Any:
        theirs = getattr(self._theirs, method.__name__)
        if (eager := native.call_if_eager(theirs, args, kwargs, SMALL)) is not NotImplemented:
            return eager
        out = kwargs.get("out")
        out = out[0] if isinstance(out, tuple) else out
        try:
            if self._elementwise is None or len(args) >= method.__code__.co_argcount or kwargs.keys() - keywords:
                raise Unsupported
            result = method(self, *args, **{name: value for name, value in kwargs.items() if name != "out"})
            if out is not None and not fits(out, result):
                raise Unsupported
        except Unsupported:
            return fall_back(theirs, args, kwargs)
        return result if out is None else write_to(out, result)

    call.__name__, call.__doc__ = method.__name__, method.__doc__
    return call


class ufunc:
    """One of NumPy's ufuncs. `kernel` is an operator's name, or a function of arrays in the dtypes of NumPy's loop."""

    def __init__(self, theirs: numpy.ufunc, kernel: str | Callable[..., Any] | None = None) -> None:
        self._theirs = theirs
        self._elementwise = None if kernel is None else native.Elementwise(theirs, kernel)
        self.nin = theirs.nin
        # A call with this many operands and no option goes straight to the compiled code.
        self._plain_operands = 0 if kernel is None or theirs.__name__ in _OWN_FOR_COMPLEX else theirs.nin
        self._apply: Any = getattr(self._elementwise, "apply", None)
        self.__name__ = theirs.__name__
        self.__doc__ = f"As `numpy.{theirs.__name__}`."
        IMPLEMENTATIONS[theirs] = self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._theirs, name)

    def __repr__(self) -> str:
        return f"<jute.numpy ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(self, x1: ArrayLike, x2: ArrayLike = _NOT_GIVEN, /, *outputs: ArrayLike, **kwargs: Any) -> Any:
        args = (x1,) if x2 is _NOT_GIVEN else (x1, x2, *outputs)
        try:
            if not kwargs and len(args) == self._plain_operands and (result := self._apply(args, True)) is not None:
                return result
            if self._elementwise is None or not self.nin <= len(args) <= self.nin + 1:
                raise Unsupported
            if kwargs or len(args) > self.nin:
                return self._with_options(args[: self.nin], *args[self.nin :], **kwargs)
            return self._applied(args)
        except Unsupported:
            return fall_back(self._theirs, args, kwargs)

    def _may_be_eager(self, x: ArrayLike) -> bool:
        if self.__name__ not in _OWN_FOR_COMPLEX:
            return True
        return x.dtype.kind != "c" if isinstance(x, native.Array) else not numpy.iscomplexobj(x)

    def _applied(self, operands: tuple[ArrayLike, ...]) -> Any:
        result = self._apply(operands, self._may_be_eager(operands[0]))
        if result is None:
            raise Unsupported
        return result

    def _with_options(
        self,
        operands: tuple[ArrayLike, ...],
        out: ArrayLike = None,
        *,
        where: ArrayLike = True,
        dtype: DTypeLike = None,
        casting: Any = "same_kind",
        **others: Any,
    ) -> Any:
        out = out[0] if isinstance(out, tuple) else out
        if others or casting not in ("same_kind", "unsafe") or not (out is None or isinstance(out, native.Array)):
            raise Unsupported
        if (
            out is not None
            and where is True
            and dtype is None
            and self._may_be_eager(operands[0])
            and out.size <= SMALL
        ):
            eager = native.call_if_eager(self._theirs, operands, {"out": out, "casting": casting}, SMALL)
            if eager is not NotImplemented:
                return eager
        if dtype is not None:
            given = [x if type(x) in (int, float, complex) else operand(x) for x in operands]
            types = tuple(getattr(x, "dtype", type(x)) for x in given)
            signature = (None,) * self.nin + (numpy.dtype(dtype),)
            loop = self._theirs.resolve_dtypes((*types, None), signature=signature, casting=casting)
            operands = tuple(as_dtype(operand(x), wanted) for x, wanted in zip(given, loop, strict=False))
        result = operand(self._applied(operands))
        if out is not None and result.ndim > out.ndim:
            raise Unsupported
        if where is not True:
            # Without `out`, NumPy leaves the other elements unspecified.
            rest = native.full((), 0, result.dtype) if out is None else out
            if out is not None and not numpy.can_cast(result.dtype, out.dtype, casting):
                raise Unsupported
            result = native.where(as_dtype(operand(where), bool), as_dtype(result, rest.dtype), rest)
        return result if out is None else write_to(out, result, casting)

    def _total_dtype(self, dtype: numpy.dtype[Any], asked: DTypeLike) -> numpy.dtype[Any]:
        if asked is not None:
            return supported(asked)
        return supported(self._theirs.resolve_dtypes((None, dtype, None), reduction=True)[2])

    @_or_numpy
    def reduce(
        self,
        array: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        *,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = True,
    ) -> Any:
        x = operand(array)
        total = self._total_dtype(x.dtype, dtype)
        axes = tuple(range(x.ndim)) if axis is None or (x.ndim == 0 and axis in (0, -1)) else None
        axes = normalize_axis_tuple(axis, x.ndim) if axes is None else axes  # type: ignore[arg-type]
        is_extreme = self.identity is None
        if self.__name__ not in _COMBINED or x.size == 0 or (is_extreme and total.kind == "c"):
            raise Unsupported
        x = as_dtype(x, total)
        initial = numpy.array(initial, total) if type(initial) is int else initial
        if where is not True:
            if (is_extreme and initial is None) or numpy.broadcast_shapes(operand(where).shape, x.shape) != x.shape:
                raise Unsupported
            neutral = as_dtype(operand(initial if is_extreme else self.identity), total)
            x = native.where(as_dtype(operand(where), bool), x, neutral)
        result = as_dtype(native.reduce(x, self.__name__, axes, bool(keepdims)) if axes else native.result(x), total)
        return result if initial is None else self(result, as_dtype(operand(initial), total))

    @_or_numpy
    def accumulate(self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None) -> Any:
        x = operand(array)
        total = self._total_dtype(x.dtype, dtype)
        if (
            self.__name__ not in _SCANNED
            or x.ndim == 0
            or x.size == 0
            or (total.kind == "c" and self.__name__ != "add")
        ):
            raise Unsupported
        return native.scan(as_dtype(x, total), self.__name__, normalize_axis_index(axis, x.ndim))

    def outer(self, a: ArrayLike, b: ArrayLike, /, **kwargs: Any) -> Any:
        try:
            left, right = operand(a), operand(b)
        except Unsupported:
            return fall_back(self._theirs.outer, (a, b), kwargs)
        return self(left[(..., *[None] * right.ndim)], right, **kwargs)

    @_or_numpy
    def at(self, a: ArrayLike, indices: Any, b: ArrayLike = None) -> None:
        combiner = "add" if self.__name__ == "subtract" else self.__name__
        if combiner not in _SCANNED or not isinstance(a, native.Array) or b is None:
            raise Unsupported
        terms = operand(b)
        if not numpy.can_cast(terms.dtype, a.dtype, "same_kind") or a.dtype.kind in "bc":
            raise Unsupported
        terms = as_dtype(terms, a.dtype)
        combine_at(a, indices, -terms if self.__name__ == "subtract" else terms, combiner)

    def reduceat(self, *args: Any, **kwargs: Any) -> Any:
        return fall_back(self._theirs.reduceat, args, kwargs)
