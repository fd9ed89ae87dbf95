"""PyTorch's files, zip and legacy. A pickle describes tensors as strided views of raw storages that lie beside it."""

import collections
import io
import math
import pickle
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import index
from typing import IO, Any, BinaryIO

import numpy as np

from .. import _core
from .._core import DType, Var
from .pickling import Foreign, Reader, Writer
from .refusal import Refusal
from .unpickler import WholeReads

_LEGACY_MAGIC = (119547037146038801333356).to_bytes(10, "little")
_STORAGES = {
    "bool": "BoolStorage",
    "uint8": "ByteStorage",
    "int8": "CharStorage",
    "int16": "ShortStorage",
    "int32": "IntStorage",
    "int64": "LongStorage",
    "float16": "HalfStorage",
    "bfloat16": "BFloat16Storage",
    "float32": "FloatStorage",
    "float64": "DoubleStorage",
}
# These have no storage class: their tensors name the dtype, over plain bytes.
_NEWER_DTYPES = ("uint16", "uint32", "uint64")


@dataclass
class _View:
    """A tensor whose storage has not been read yet."""

    var: Var
    offset: int
    size: Sequence[int]
    stride: Sequence[int]

    def fill(self, data: bytes, byte_order: str) -> None:
        width = self.var.dtype.dsize()
        if math.prod(self.size):
            # NumPy's own check overflows, and lets any view of an empty buffer pass.
            last = self.offset + sum((count - 1) * step for count, step in zip(self.size, self.stride, strict=True))
            if min((self.offset, *self.stride)) < 0 or (last + 1) * width > len(data):
                raise ValueError("a tensor reaches outside its storage")
            strides = [step * width for step in self.stride]
            bits: np.ndarray = np.ndarray(self.size, f"{byte_order}u{width}", data, self.offset * width, strides)
            self.var._overwrite(_core._from_bits(np.ascontiguousarray(bits, f"=u{width}"), self.var.dtype))


class _TensorReader(Reader):
    """Leaves each tensor as a Var of zeros, and notes it in `views` under its storage's key."""

    def __init__(self, file: IO[bytes], allow: Iterable[Any]) -> None:
        self.views: dict[str, list[_View]] = collections.defaultdict(list)
        self.widths: dict[str, int] = {}
        extra = {
            **{f"torch.{storage}": DType(name) for name, storage in _STORAGES.items()},
            **{f"torch.{name}": DType(name) for name in (*_STORAGES, *_NEWER_DTYPES)},
            "torch.storage.UntypedStorage": _core.uint8,
            "torch.Size": tuple,
            "torch.device": lambda *parts: ":".join(map(str, parts)),
            "torch._utils._rebuild_tensor": self._tensor,
            "torch._utils._rebuild_tensor_v2": self._tensor,
            "torch._utils._rebuild_tensor_v3": self._typed_tensor,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
        }
        super().__init__(file, allow, extra)

    def persistent_load(self, pid: Any) -> tuple[str, DType]:
        kind, dtype, key, *rest = pid
        if kind != "storage" or any(rest[2:]):
            raise Refusal("it holds a whole module or a view of a storage; save its state_dict() instead")
        self.widths[key] = dtype.dsize()
        return key, dtype

    def _tensor(self, storage: tuple[str, DType], offset: int, size: Any, stride: Any, *_: Any) -> Var:
        key, dtype = storage
        view = _View(_core.zeros(size, dtype=dtype), index(offset), [*map(index, size)], [*map(index, stride)])
        self.views[key].append(view)
        return view.var

    def _typed_tensor(self, storage: tuple[str, DType], offset: int, size: Any, stride: Any, *rest: Any) -> Var:
        return self._tensor((storage[0], rest[2]), offset, size, stride)


def is_zip(start: bytes) -> bool:
    return start.startswith(b"PK\x03\x04")


def is_legacy(start: bytes) -> bool:
    return start.startswith(pickle.PROTO) and _LEGACY_MAGIC in start[:32]


def read_zip(file: BinaryIO, allow: Iterable[Any]) -> Any:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        folder = names[0].split("/")[0]
        if f"{folder}/data.pkl" not in names:
            raise Refusal("this zip archive is not a PyTorch checkpoint: it has no data.pkl")
        if f"{folder}/constants.pkl" in names:
            raise Refusal("this is a TorchScript program; save its state_dict() instead")
        big = f"{folder}/byteorder" in names and archive.read(f"{folder}/byteorder") == b"big"
        reader = _TensorReader(io.BytesIO(archive.read(f"{folder}/data.pkl")), allow)
        content = reader.load()
        while reader.views:
            key, views = reader.views.popitem()
            data = archive.read(f"{folder}/data/{key}")
            for view in views:
                view.fill(data, ">" if big else "<")
    return content


def read_legacy(file: BinaryIO, allow: Iterable[Any]) -> Any:
    for _ in ("magic number", "version", "system"):
        Reader(file, ()).load()
    reader = _TensorReader(file, allow)
    content = reader.load()
    keys, storages = Reader(file, ()).load(), WholeReads(file)
    for key in keys:
        data = storages.read(int.from_bytes(storages.read(8), "little") * reader.widths[key])
        for view in reader.views.pop(key, ()):
            view.fill(data, "<")
    if reader.views:
        raise EOFError(f"storage {next(iter(reader.views))} is missing")
    return content


@dataclass
class _Storage:
    pid: tuple[Any, ...]


class _TensorWriter(Writer):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, protocol=2)
        self.tensors: list[Var] = []

    def persistent_id(self, obj: Any) -> Any:
        return obj.pid if isinstance(obj, _Storage) else None

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, Var):
            return NotImplemented
        key, name, shape = str(len(self.tensors)), str(obj.dtype), tuple(obj.shape)
        self.tensors.append(obj)
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        view: tuple[Any, ...] = (0, shape, strides, False, collections.OrderedDict())
        if name in _STORAGES:
            storage = _Storage(("storage", Foreign("torch", _STORAGES[name]), key, "cpu", obj.numel()))
            return Foreign("torch._utils", "_rebuild_tensor_v2"), (storage, *view)
        storage = _Storage(("storage", Foreign("torch.storage", "UntypedStorage"), key, "cpu", obj.nbytes))
        return Foreign("torch._utils", "_rebuild_tensor_v3"), (storage, *view, Foreign("torch", name))


def write(content: Any, file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("archive/data.pkl", "w", force_zip64=True) as description:
            writer = _TensorWriter(description)
            writer.dump(content)
        archive.writestr("archive/byteorder", "little")
        for key, var in enumerate(writer.tensors):
            archive.writestr(f"archive/data/{key}", _core._bytes_of(var).data)
        archive.writestr("archive/version", "3\n")
