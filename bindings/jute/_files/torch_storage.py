"""The raw elements in a PyTorch file, of which its tensors are strided views."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import index
from typing import IO, Any

import numpy as np

from .. import _core
from .._core import DType, Var
from .refusal import Damage
from .unpickler import WholeReads


@dataclass
class Storage:
    """A range of elements in a file. They are read when a tensor needs them, so the file is never in memory twice."""

    file: IO[bytes]
    start: int
    nbytes: int
    dtype: DType
    byte_order: str = "<"
    #: The CRC-32 that the bytes have yet to be checked against. PyTorch writes 0 where it has computed none.
    crc: int = 0
    _views: dict[tuple[Any, ...], Var] = field(default_factory=dict)

    def read(self, first: int, end: int) -> memoryview:
        """Returns the bytes from `first` up to `end`."""
        if not self.crc:
            self.file.seek(self.start + first)
            return memoryview(WholeReads(self.file).read(end - first))
        expected, self.crc = self.crc, 0
        whole = self.read(0, self.nbytes)
        if zlib.crc32(whole) != expected:
            raise Damage("the file is damaged: a checksum does not match")
        return whole[first:end]

    def part(self, offset: int, count: int) -> "Storage":
        """Returns `count` elements from `offset` on."""
        width = self.dtype.dsize()
        if min(offset, count) < 0 or (offset + count) * width > self.nbytes:
            raise ValueError("a view reaches outside its storage")
        return Storage(self.file, self.start + offset * width, count * width, self.dtype, self.byte_order)

    def elements(self) -> Var:
        return self.view(self.dtype, 0, [self.nbytes // self.dtype.dsize()], [1])

    def view(
        self,
        dtype: DType,
        offset: int,
        size: Sequence[int],
        stride: Sequence[int],
        pending: frozenset[str] = frozenset(),
    ) -> Var:
        """Reads a tensor, and applies the `pending` ones of "neg" and "conj".

        Equal views give one Var, so weights that were tied stay tied.
        """
        offset, size, stride = index(offset), tuple(map(index, size)), tuple(map(index, stride))
        if not math.prod(size):
            return _core.zeros(size, dtype=dtype)
        key = str(dtype), offset, size, stride, pending
        if key not in self._views:
            bits = self._bits(dtype, offset, size, stride)
            if "conj" in pending and dtype.is_complex():
                bits = bits.conj()
            if "neg" in pending:
                bits = bits ^ bits.dtype.type(1 << 8 * bits.itemsize - 1) if dtype.is_float() else -bits
            self._views[key] = _core._from_bits(bits, dtype)
        return self._views[key]

    def _bits(self, dtype: DType, offset: int, size: Sequence[int], stride: Sequence[int]) -> np.ndarray:
        width = dtype.dsize()
        word = f"{'c' if dtype.is_complex() else 'u'}{width}"  # Each part of a complex number has its own byte order.
        last = offset + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
        # NumPy's own check overflows, and lets any view of an empty buffer pass.
        if min((offset, *size, *stride)) < 0 or (last + 1) * width > self.nbytes:
            raise ValueError("a tensor reaches outside its storage")
        data = self.read(offset * width, (last + 1) * width)
        bits: np.ndarray = np.ndarray(size, self.byte_order + word, data, 0, [step * width for step in stride])
        return np.ascontiguousarray(bits, "=" + word)
