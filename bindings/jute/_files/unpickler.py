"""An unpickler that damaged bytes cannot crash.

Python's own trusts the lengths in a file, and hands any state to any object. NumPy in turn trusts a dtype's state, so
an array could be made to read other memory. Only the unpickler that is written in Python lets these steps be replaced.
"""

import os
import pickle
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np

from .refusal import Refusal


class WholeReads:
    """Wraps a file so that a read past the end raises, before any memory is taken for the impossible length."""

    def __init__(self, file: IO[bytes]) -> None:
        start = file.tell()
        self._file, self._left = file, file.seek(0, os.SEEK_END) - start
        file.seek(start)

    def read(self, count: int) -> bytes:
        if not 0 <= count <= self._left:
            raise EOFError(f"{count} bytes are wanted where {self._left} are left")
        self._left -= count
        return self._file.read(count)

    def readline(self) -> bytes:
        line = self._file.readline()
        if not line.endswith(b"\n"):
            raise EOFError("a line has no end")
        self._left -= len(line)
        return line


def plain_dtype(*args: Any) -> np.dtype:
    dtype: np.dtype = np.dtype(*args)
    if dtype.hasobject:  # Its elements would be pointers that the file chooses.
        raise Refusal('it holds a NumPy array of objects; if you trust the file, pass allow=["numpy.dtype"]')
    return dtype


def _with_state(dtype: np.dtype, state: tuple[Any, ...]) -> np.dtype:
    """Returns what `dtype.__setstate__(state)` would make, as a new dtype from constructors that check their input."""
    _, order, subarray, names, fields, size, _, flags, *rest = state
    metadata = rest[0] if rest else None
    if subarray is not None:
        dtype = plain_dtype(subarray)
    elif names is not None:
        formats, offsets, titles = ([(*fields[name], None)[part] for name in names] for part in range(3))
        layout = {"names": names, "formats": formats, "offsets": offsets, "titles": titles, "itemsize": size}
        dtype = plain_dtype(layout, bool(flags & 0x80))  # NumPy's NPY_ALIGNED_STRUCT.
    elif dtype.kind in "mM":
        metadata, (unit, count, *_) = rest[0]
        dtype = plain_dtype(f"{order}{dtype.kind}8[{count}{unit.decode() if isinstance(unit, bytes) else unit}]")
    elif order != "|":
        dtype = plain_dtype(dtype.newbyteorder(order).str)
    return np.dtype(dtype, metadata=metadata) if metadata else dtype


class CheckingUnpickler(pickle._Unpickler):
    """Checks lengths and states as it reads. A subclass overrides `look_up` instead of `find_class`."""

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    metastack: list[list[Any]]
    memo: dict[int, Any]
    read: Callable[[int], bytes]
    load_build: Callable[[], None]

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(WholeReads(file), encoding="latin1")
        self._globals: dict[int, Any] = {}
        self._trusts_dtypes = False

    def look_up(self, module: str, name: str) -> Any:
        raise NotImplementedError

    def find_class(self, module: str, name: str) -> Any:
        found = self.look_up(module, name)
        self._globals[id(found)] = found
        self._trusts_dtypes |= found is np.dtype
        return found

    def set_state(self) -> None:
        """Takes the state on top of the stack, and gives it to the object below."""
        self.load_build()

    def _load_build(self) -> None:
        target = self.stack[-2]
        # An array's new state frees the memory that its views read.
        if id(target) in self._globals or (isinstance(target, np.ndarray) and target.size > 0):
            raise pickle.UnpicklingError(f"it changes a finished {type(target).__name__}")
        if self._trusts_dtypes or not isinstance(target, np.dtype):
            return self.set_state()
        self.stack[-1] = dtype = _with_state(target, self.stack.pop())
        if (key := next((key for key in reversed(self.memo) if self.memo[key] is target), None)) is not None:
            self.memo[key] = dtype

    def _load_bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch[pickle.BUILD[0]] = _load_build
    dispatch[pickle.BYTEARRAY8[0]] = _load_bytearray
