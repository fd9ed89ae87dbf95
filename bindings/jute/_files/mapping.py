"""Makes a Var of a range of a file's bytes: where they lie if the file can be mapped, and else from a copy."""

import contextlib
import functools
import io
import math
import os
from collections.abc import Sequence
from typing import IO, Any

from .. import _core
from .._core import DType, Var

# A smaller tensor is copied. So a model whose large weights have been converted lets go of its file.
_LEAST_MAPPED_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 20


class MappableFile(io.BufferedReader):
    """A file that jute has opened itself. `copy` is that of `jt.load`."""

    def __init__(self, path: str | os.PathLike[str], copy: bool | None) -> None:
        super().__init__(open(path, "rb", buffering=0))  # noqa: SIM115 (a trace sees `open`, and not FileIO)
        self._copy = copy

    @functools.cached_property
    def mapping(self) -> _core._MappedFile | None:
        with contextlib.suppress(OSError):  # A device cannot be mapped, nor can the files of some file systems.
            if not self._copy:
                # Unlike the path, this cannot have come to name another file.
                return _core._MappedFile(f"/proc/self/fd/{self.fileno()}", self._copy is not None)
        return None


def mapped_tensor(file: IO[bytes], start: int, dtype: DType, shape: Sequence[int]) -> Var | None:
    """Returns a Var over the dense elements from byte `start` on, or None if they must be copied."""
    if isinstance(file, MappableFile) and math.prod(shape) * dtype.dsize() >= _LEAST_MAPPED_BYTES and file.mapping:
        return file.mapping.tensor(start, dtype, shape)
    return None


def read_tensor(file: IO[bytes], start: int, dtype: DType, shape: Sequence[int]) -> Var:
    """Maps or copies the elements. The caller has checked that the file is long enough."""
    if (var := mapped_tensor(file, start, dtype, shape)) is not None:
        return var
    var, unfilled = _core._unfilled(dtype, shape or [1])
    rest: Any = unfilled.data
    file.seek(start)
    while rest:
        if not (block := file.read(min(len(rest), _BLOCK_BYTES))):
            raise EOFError("a tensor reaches past the end")
        rest[: len(block)] = block
        rest = rest[len(block) :]
    return var
