"""The class of arrays. Its operators and basic subscripts are compiled."""

from __future__ import annotations

import builtins
import math
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy

from . import _creation, _elementwise, _manipulation, _products, _reductions, _sorting
from ._dispatch import IMPLEMENTATIONS, SMALL, fall_back, view_by
from ._native import DTYPES, ArrayLike, DTypeLike, ShapeLike, native

API_VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"
# NumPy's other methods, which run in NumPy.
_THEIRS = frozenset(name for name, member in vars(numpy.ndarray).items() if callable(member) and name[0] != "_") - {
    "resize",
    "setflags",
}


class _Flags:
    """What NumPy says of an array's layout. Only `writeable` can be set."""

    aligned = True

    def __init__(self, array: ndarray) -> None:
        self._array = array
        self.c_contiguous = self.contiguous = array.size == 0 or native.is_dense(array)
        self.f_contiguous = array.size == 0 or native.is_dense(array.T)
        self.owndata = array.base is None

    @property
    def writeable(self) -> bool:
        return native.is_writable(self._array)

    @writeable.setter
    def writeable(self, is_writable: bool) -> None:
        if is_writable and not self.writeable and not self.owndata:
            raise ValueError("cannot set WRITEABLE flag to True of this array")
        native.set_writable(self._array, bool(is_writable))

    def __getitem__(self, name: str) -> bool:
        return getattr(self, {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}.get(name, name.lower()))

    def __setitem__(self, name: str, value: bool) -> None:
        if name not in ("W", "WRITEABLE"):
            raise KeyError("only the flag WRITEABLE can be set")
        self.writeable = value


class _Flat:
    """An array's elements in row-major order, to read or to write."""

    def __init__(self, array: ndarray) -> None:
        self._array = array
        self.index = 0

    def __next__(self) -> ndarray:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self._array[numpy.unravel_index(self.index - 1, self._array.shape)]

    def __eq__(self, other: ArrayLike) -> ndarray:  # type: ignore[override]
        return self._array.ravel() == other

    def __ne__(self, other: ArrayLike) -> ndarray:  # type: ignore[override]
        return self._array.ravel() != other

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[ndarray]:
        return iter(self._array.ravel()[self.index :])

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Any:
        return numpy.array(self._array, dtype).ravel()

    def __getitem__(self, key: Any) -> ndarray:
        return native.result(self._array.ravel()[key])

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        if native.is_dense(self._array) and numpy.ndim(value) == 0:
            self._array.ravel()[key] = value
        else:  # NumPy repeats a value that is too short.
            fall_back(_set_flat, (self._array, key, value), {})


def _set_flat(array: Any, key: Any, value: Any) -> None:
    array.flat[key] = value


def _has_only_plain_arrays(operands: tuple[Any, ...]) -> bool:
    """Whether no operand is of a type with a meaning of its own, which jute's functions would lose."""
    return all(
        isinstance(x, ndarray) or type(x) is numpy.ndarray or not hasattr(x, "__array_ufunc__") for x in operands
    )


Class = TypeVar("Class")


def _as_compiled_type(members: type[Class]) -> type[Class]:
    """Adds the members of a class to the compiled type, and returns that. A subclass would slow every operator."""
    for name in _THEIRS:
        setattr(native.Array, name, _in_numpy(name))
    for name, member in vars(members).items():
        if name not in ("__dict__", "__weakref__", "__module__"):
            setattr(native.Array, name, member)
    return native.Array


def _in_numpy(name: str) -> Callable[..., Any]:
    return lambda x, *args, **kwargs: fall_back(getattr(numpy.ndarray, name), (x[...], *args), kwargs)


@_as_compiled_type
class ndarray:
    """A lazy array with NumPy's meaning. `ndarray(shape)` is `empty(shape)`."""

    __array_priority__ = 5.0
    device = _creation.DEVICE

    def __class_getitem__(cls, parameters: Any) -> type[ndarray]:
        return cls

    if TYPE_CHECKING:
        shape: tuple[int, ...]
        strides: tuple[int, ...]
        ndim: int
        size: int
        dtype: numpy.dtype[Any]
        base: ndarray | None

        def __add__(self, other: ArrayLike, /) -> ndarray: ...
        def __radd__(self, other: ArrayLike, /) -> ndarray: ...
        def __sub__(self, other: ArrayLike, /) -> ndarray: ...
        def __rsub__(self, other: ArrayLike, /) -> ndarray: ...
        def __mul__(self, other: ArrayLike, /) -> ndarray: ...
        def __rmul__(self, other: ArrayLike, /) -> ndarray: ...
        def __truediv__(self, other: ArrayLike, /) -> ndarray: ...
        def __rtruediv__(self, other: ArrayLike, /) -> ndarray: ...
        def __floordiv__(self, other: ArrayLike, /) -> ndarray: ...
        def __rfloordiv__(self, other: ArrayLike, /) -> ndarray: ...
        def __mod__(self, other: ArrayLike, /) -> ndarray: ...
        def __rmod__(self, other: ArrayLike, /) -> ndarray: ...
        def __pow__(self, other: ArrayLike, /) -> ndarray: ...
        def __rpow__(self, other: ArrayLike, /) -> ndarray: ...
        def __and__(self, other: ArrayLike, /) -> ndarray: ...
        def __rand__(self, other: ArrayLike, /) -> ndarray: ...
        def __or__(self, other: ArrayLike, /) -> ndarray: ...
        def __ror__(self, other: ArrayLike, /) -> ndarray: ...
        def __xor__(self, other: ArrayLike, /) -> ndarray: ...
        def __rxor__(self, other: ArrayLike, /) -> ndarray: ...
        def __lshift__(self, other: ArrayLike, /) -> ndarray: ...
        def __rlshift__(self, other: ArrayLike, /) -> ndarray: ...
        def __rshift__(self, other: ArrayLike, /) -> ndarray: ...
        def __rrshift__(self, other: ArrayLike, /) -> ndarray: ...
        def __lt__(self, other: ArrayLike, /) -> ndarray: ...
        def __le__(self, other: ArrayLike, /) -> ndarray: ...
        def __gt__(self, other: ArrayLike, /) -> ndarray: ...
        def __ge__(self, other: ArrayLike, /) -> ndarray: ...
        def __eq__(self, other: ArrayLike, /) -> ndarray: ...  # type: ignore[override]
        def __ne__(self, other: ArrayLike, /) -> ndarray: ...  # type: ignore[override]
        def __neg__(self) -> ndarray: ...
        def __pos__(self) -> ndarray: ...
        def __abs__(self) -> ndarray: ...
        def __invert__(self) -> ndarray: ...
        def __init__(self, shape: ShapeLike, dtype: DTypeLike = float) -> None: ...
        def __matmul__(self, other: ArrayLike, /) -> ndarray: ...
        def __rmatmul__(self, other: ArrayLike, /) -> ndarray: ...
        def __getitem__(self, key: Any, /) -> ndarray: ...
        def __setitem__(self, key: Any, value: ArrayLike, /) -> None: ...
        def __len__(self) -> int: ...
        def __bool__(self) -> bool: ...
        def __int__(self) -> int: ...
        def __float__(self) -> float: ...
        def __index__(self) -> int: ...

    else:
        shape = property(native.shape, lambda x, shape: native.take_geometry(x, x.reshape(shape, copy=False)))
        strides, ndim, size = property(native.strides), property(native.ndim), property(native.size)
        dtype, base = property(native.dtype), property(native.base)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def flags(self) -> _Flags:
        return _Flags(self)

    @property
    def flat(self) -> _Flat:
        return _Flat(self)

    @flat.setter
    def flat(self, value: ArrayLike) -> None:
        self.flat[:] = value

    @property
    def T(self) -> ndarray:
        return native.transposed(self)

    @property
    def mT(self) -> ndarray:
        return _manipulation.matrix_transpose(self)

    @property
    def real(self) -> ndarray:
        return _elementwise.real(self)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> ndarray:
        return _elementwise.imag(self)

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        self.imag[...] = value

    all, any, max, min = _reductions.all, _reductions.any, _reductions.max, _reductions.min
    sum, prod, mean, trace = _reductions.sum, _reductions.prod, _reductions.mean, _reductions.trace
    var, std, cumsum, cumprod = _reductions.var, _reductions.std, _reductions.cumsum, _reductions.cumprod
    argmax, argmin = _reductions.argmax, _reductions.argmin
    argsort, nonzero, searchsorted = _sorting.argsort, _sorting.nonzero, _sorting.searchsorted
    ravel, squeeze, swapaxes = _manipulation.ravel, _manipulation.squeeze, _manipulation.swapaxes
    diagonal, repeat, take = _manipulation.diagonal, _manipulation.repeat, _manipulation.take
    clip, round, dot = _elementwise.clip, _elementwise.round, _products.dot

    def reshape(self, *shape: ShapeLike, order: str = "C", copy: bool | None = None) -> ndarray:
        return _manipulation.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def transpose(self, *axes: Any) -> ndarray:
        return _manipulation.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> ndarray:
        return _creation.copy(self.ravel(order))

    def view(self, dtype: DTypeLike = None, type: Any = None) -> ndarray:
        if isinstance(dtype, builtins.type) and issubclass(dtype, ndarray | numpy.ndarray):
            dtype, type = None, dtype
        dtype = self.dtype if dtype is None else numpy.dtype(dtype)
        if type in (None, ndarray) and dtype in DTYPES:
            return view_by(numpy.ndarray.view, self, dtype)
        return numpy.asarray(self).view(dtype, numpy.ndarray if type in (None, ndarray) else type)  # type: ignore[return-value]

    def copy(self, order: str = "C") -> ndarray:
        return self if native.is_scalar(self) else _creation.copy(self)

    def astype(
        self, dtype: DTypeLike, order: str = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
    ) -> ndarray:
        if not numpy.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"Cannot cast array data from {self.dtype!r} to {numpy.dtype(dtype)!r} by rule {casting!r}")
        eager = native.call_if_eager(numpy.astype, (self, dtype), {"copy": copy}, SMALL)
        return _creation.astype(self, dtype, copy=copy) if eager is NotImplemented else eager

    def conjugate(self) -> ndarray:
        return _elementwise.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def fill(self, value: ArrayLike) -> None:
        self[...] = value

    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        self[...] = _sorting.sort(self, axis, kind, stable=stable)

    def setflags(self, write: bool) -> None:
        self.flags.writeable = write

    def item(self, *index: Any) -> Any:
        return numpy.asarray(native.computed(self)).item(*index)

    def tolist(self) -> Any:
        return native.computed(self).tolist()

    def to_device(self, device: object, /, *, stream: object = None) -> ndarray:
        _creation.check_device(device)
        return self

    def __imatmul__(self, other: ArrayLike, /) -> ndarray:
        return _products.matmul(self, other, out=self)  # type: ignore[call-arg]

    def __divmod__(self, other: ArrayLike, /) -> tuple[ndarray, ndarray]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike, /) -> tuple[ndarray, ndarray]:
        return other // self, other % self

    def __iter__(self) -> Iterator[ndarray]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator[ndarray]:
        return iter(self[::-1])

    def __contains__(self, value: ArrayLike) -> bool:
        return bool(_reductions.any(self == value))

    def __complex__(self) -> complex:
        return complex(native.computed(self))

    def __trunc__(self) -> int:
        return math.trunc(self.item())

    def is_integer(self) -> bool:
        return native.computed(self).is_integer()

    def as_integer_ratio(self) -> tuple[int, int]:
        return native.computed(self).as_integer_ratio()

    def bit_count(self) -> int:
        return native.computed(self).bit_count()

    def __round__(self, digits: int | None = None) -> Any:
        return round(native.computed(self)) if digits is None else self.round(digits)

    def __format__(self, spec: str) -> str:
        return format(native.computed(self), spec)

    def __str__(self) -> str:
        return str(native.computed(self))

    def __repr__(self) -> str:
        values = native.computed(self)
        return repr(values if native.is_scalar(self) else numpy.asarray(values))

    def __copy__(self) -> ndarray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> ndarray:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (numpy.array(self), native.is_scalar(self))

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Any:
        if native.gradient_depth() > 0 and native.has_history(self):
            raise TypeError("an ndarray has no gradient; use stop_gradient if none should pass through this array")
        if copy or native.is_scalar(self) or (dtype is not None and dtype != self.dtype):
            return numpy.array(native.computed(self), dtype, copy=copy is not False)
        return native.shared(self)

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        return native.shared(self).__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f'Version "{api_version}" of the Array API Standard is not supported.')
        return sys.modules["jute.numpy"]

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        ours = IMPLEMENTATIONS.get(function)
        return fall_back(function, args, kwargs) if ours is None else ours(*args, **kwargs)

    def _apply_ufunc(self, function: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """The general case of `__array_ufunc__`, which is compiled."""
        ours = IMPLEMENTATIONS.get(function)
        if ours is None or not _has_only_plain_arrays(inputs):
            return fall_back(function if method == "__call__" else getattr(function, method), inputs, kwargs)
        if len(kwargs.get("out", ())) == 1:
            kwargs["out"] = kwargs["out"][0]
        return getattr(ours, method)(*inputs, **kwargs)


def _restored(values: Any, is_scalar: bool) -> ndarray:
    """Pickles name this function."""
    array = native.to_array(values)
    return array[()] if is_scalar else array
