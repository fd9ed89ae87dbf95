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
from .mapping import mapped_tensor
from .refusal import Damage
from .unpickler import WholeReads

_BLOCK_BYTES = 1 << 20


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
        self._check()
        self.file.seek(self.start + first)
        return memoryview(WholeReads(self.file).read(end - first))

    def _check(self) -> None:
        if not self.crc:
            return
        self.file.seek(self.start)
        file, crc = WholeReads(self.file), 0
        for first in range(0, self.nbytes, _BLOCK_BYTES):
            crc = zlib.crc32(file.read(min(_BLOCK_BYTES, self.nbytes - first)), crc)
        if crc != self.crc:
            raise Damage("the file is damaged: a checksum does not match")
        self.crc = 0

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
            var = None if pending else self._mapped(dtype, offset, size, stride)
            if var is None:
                bits = self._bits(dtype, offset, size, stride)
                if "conj" in pending and dtype.is_complex():
                    bits = bits.conj()
                if "neg" in pending:
                    bits = bits ^ bits.dtype.type(1 << 8 * bits.itemsize - 1) if dtype.is_float() else -bits
                var = _core._from_bits(bits, dtype)
            self._views[key] = var
        return self._views[key]

    def _mapped(self, dtype: DType, offset: int, size: Sequence[int], stride: Sequence[int]) -> Var | None:
        steps = enumerate(zip(size, stride, strict=True))
        is_dense = all(
            count == 1 or (count > 1 and step == math.prod(size[axis + 1 :])) for axis, (count, step) in steps
        )
        fits = 0 <= offset <= self.nbytes // dtype.dsize() - math.prod(size)
        if not is_dense or not fits or self.byte_order == ">":
            return None
        var = mapped_tensor(self.file, self.start + offset * dtype.dsize(), dtype, size)
        if var is not None:
            self._check()
        return var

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
