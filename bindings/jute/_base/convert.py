"""Turns whatever a user gives as data into a dense ndarray, whose bytes the extension can copy."""

from typing import Any

import numpy as np


def as_ndarray(data: Any) -> np.ndarray:
    """Returns the values of an array, a number, nested sequences or another library's tensor."""
    if not isinstance(data, np.ndarray) and hasattr(data, "detach") and hasattr(data, "numpy"):
        tensor = data.detach().cpu()  # PyTorch refuses to convert a tensor that has a gradient, or bfloat16.
        return (tensor.float() if "bfloat16" in str(getattr(tensor, "dtype", "")) else tensor).numpy()
    return np.asarray(data)


def dense_array(op: str, data: Any, dtype: str | None, narrow: bool) -> np.ndarray:
    """Returns `data` in row-major order and the machine's byte order, with at least one axis.

    Without a `dtype`, 64 bits become 32 if `narrow`.
    """
    try:
        array = as_ndarray(data)
    except ValueError as error:
        raise ValueError(f"{op}: {error}") from None
    if array.dtype.kind == "c" and array.itemsize <= 16:
        return _complex_array(op, data, array, dtype, narrow)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        if array.dtype == object and array.size and all(isinstance(item, int) for item in array.flat):
            raise OverflowError(f"{op}: {max(array.flat, key=abs)} does not fit in 64 bits")
        found = f"{type(data).__name__} of {array.dtype}" if array.ndim else type(data).__name__
        raise TypeError(f"{op}: expected booleans, integers or real numbers, but got {found}")

    if dtype is None:
        if array.itemsize < 8 or not narrow:
            return np.ascontiguousarray(array, array.dtype.type)
        dtype = "float32" if array.dtype.kind == "f" else "int32"
        _check_range(op, array, dtype, '; pass dtype="uint64"' if array.dtype.kind == "u" else '; pass dtype="int64"')
    elif isinstance(data, (int, float, list, tuple, range)):
        if dtype == "uint64" and array.dtype.kind == "f":
            array = np.array(data, dtype)  # NumPy guesses floats for integers on both sides of 2**63.
        _check_range(op, array, dtype, "")
    return np.ascontiguousarray(array, dtype)


def _complex_array(op: str, data: Any, array: np.ndarray, dtype: str | None, narrow: bool) -> np.ndarray:
    # Jittor refuses complex numbers, so Python's own become a Var only on request.
    if dtype is None and hasattr(data, "dtype"):
        dtype = "complex64" if narrow else array.dtype.name
    if dtype is None or not dtype.startswith("complex"):
        raise TypeError(f'{op}: complex numbers need dtype="complex64" or "complex128"')
    return np.ascontiguousarray(array, dtype)


def _check_range(op: str, array: np.ndarray, dtype: str, remedy: str) -> None:
    if array.size and array.dtype.kind in "iu" and "int" in dtype:
        limits = np.iinfo(dtype)
        for value in (int(array.min()), int(array.max())):
            if not limits.min <= value <= limits.max:
                raise OverflowError(f"{op}: {value} does not fit in {dtype}{remedy}")
