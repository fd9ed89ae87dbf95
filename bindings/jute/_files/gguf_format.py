"""GGUF, the format of llama.cpp: metadata, and a flat dict of tensors that may be quantised in blocks."""

import functools
import shutil
import struct
import tempfile
from collections.abc import Sequence
from typing import IO, Any

from .. import _core
from .._core import DType, Var
from .mapping import MappableFile, read_tensor
from .refusal import Refusal

_DTYPES = {
    "BF16": "bfloat16",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
}
_VERSIONS = 2, 3


def _library() -> Any:
    try:
        import gguf
    except ImportError as error:
        raise ImportError("a .gguf file needs a package: pip install 'jute-tensor[gguf]'") from error
    return gguf


def is_gguf(start: bytes) -> bool:
    return start.startswith(b"GGUF")


def read(file: IO[bytes]) -> dict[str, Var]:
    return {tensor.name: _read_tensor(file, tensor) for tensor in _listed_tensors(file)}


def _read_tensor(file: IO[bytes], tensor: Any) -> Var:
    kind, shape = tensor.tensor_type, tensor.shape.tolist()[::-1]  # The file lists the innermost axis first.
    if kind.name in _DTYPES:
        return read_tensor(file, tensor.data_offset, DType(_DTYPES[kind.name]), shape)
    if not tensor.n_elements:
        return _core.zeros(shape)
    try:
        return _dequantized(read_tensor(file, tensor.data_offset, _core.uint8, tensor.data.shape), kind, shape)
    except NotImplementedError:
        raise Refusal(f"{tensor.name!r} is of type {kind.name}, which the gguf package cannot decode") from None


def _dequantized(blocks: Var, kind: Any, shape: Sequence[int]) -> Var:
    """Returns float32 values of `shape`. `blocks` is uint8, and its last axis holds the blocks of one row."""
    values = _library().dequantize(_core._bytes_of(blocks).reshape(blocks.shape), kind)
    return _core.array(values.reshape(shape))


def _listed_tensors(file: IO[bytes]) -> Any:
    _, version = struct.unpack("<4sI", file.read(8))
    if version not in _VERSIONS:
        found = "is big-endian" if version % (1 << 24) == 0 < version else f"has version {version}"
        raise Refusal(f"this GGUF file {found}; jute reads little-endian files of versions 2 and 3")
    file.seek(0)
    try:
        if isinstance(file, MappableFile):
            return _reader_class()(file).tensors
        with tempfile.TemporaryFile() as copy:  # The package reads only what it can map.
            shutil.copyfileobj(file, copy)
            return _reader_class()(copy).tensors
    except ValueError as error:
        if "GGMLQuantizationType" not in str(error):
            raise
        raise Refusal(f"it holds a type of tensor that the gguf package does not know ({error})") from None


@functools.cache
def _reader_class() -> Any:
    gguf = _library()

    class TensorReader(gguf.GGUFReader):  # type: ignore[name-defined]
        """Steps over the lists in the metadata.

        The package makes arrays of each item. That takes seconds for a vocabulary, and never ends for a damaged count.
        """

        def _get_field_parts(self, start: int, kind: int) -> Any:
            if kind != gguf.GGUFValueType.ARRAY:
                return super()._get_field_parts(start, kind)
            data = memoryview(self.data)
            item_kind, count = struct.unpack_from("<IQ", data, start)
            end = start + 12
            if count > len(data) - end:
                raise EOFError("a list reaches past the end")
            if item_kind in self.gguf_scalar_to_np:
                end += count * self.gguf_scalar_to_np[item_kind]().itemsize
            elif item_kind == gguf.GGUFValueType.STRING:
                for _ in range(count):
                    end += 8 + struct.unpack_from("<Q", data, end)[0]
            else:
                for _ in range(count):
                    end += self._get_field_parts(end, item_kind)[0]
            return end - start, [], [], [gguf.GGUFValueType.ARRAY]

    return TensorReader
