"""PyTorch's three formats, newest first: zip, legacy and tar. Each has a pickle and raw storages."""

import functools
import io
import os
import pickle
import struct
import tarfile
import zipfile
from collections.abc import Iterable
from typing import IO, Any

from .. import _core
from .._core import DType
from .refusal import Refusal
from .torch_pickling import StorageSurvey, TensorReader, TensorWriter
from .torch_storage import Storage
from .unpickler import WholeReads

_LEGACY_MAGIC = 119547037146038801333356
# PyTorch maps storages into memory where they lie in the file, and its kernels expect them at such a boundary.
_ALIGNMENT = 64
# A zip record's header, up to the lengths of the name and of the extra fields that follow it.
_RECORD_HEADER = struct.Struct("<26xHH")
#: For a pickle that Python's own pickler filled with PyTorch's tensors. Each storage is then a legacy file of its own.
PICKLED_STORAGES = {"torch.storage._load_from_bytes": lambda data: read_legacy(io.BytesIO(data), ())}


def is_legacy(start: bytes) -> bool:
    if start.startswith(pickle.PROTO):
        return _LEGACY_MAGIC.to_bytes(10, "little") in start[:32]
    return start.startswith(b"L%dL" % _LEGACY_MAGIC)


def is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def read_zip(file: IO[bytes], archive: zipfile.ZipFile, allow: Iterable[Any]) -> Any:
    names = set(archive.namelist())
    folder = min((name.removesuffix("data.pkl") for name in names if name.endswith("/data.pkl")), key=len, default="")
    if f"{folder}data.pkl" not in names:
        raise Refusal("this zip archive is not a PyTorch checkpoint: it has no data.pkl")
    if f"{folder}constants.pkl" in names:
        raise Refusal("this is a TorchScript program; save its state_dict() instead")

    def record(name: str, dtype: DType, byte_order: str = "<") -> Storage:
        # `zipfile` can neither read a part of a record, nor read one that has no checksum.
        entry = archive.getinfo(folder + name)
        if entry.compress_type != zipfile.ZIP_STORED:
            return Storage(io.BytesIO(archive.read(entry)), 0, entry.file_size, dtype, byte_order)
        file.seek(entry.header_offset)
        skipped = sum(_RECORD_HEADER.unpack(file.read(_RECORD_HEADER.size)))
        return Storage(file, file.tell() + skipped, entry.file_size, dtype, byte_order, entry.CRC)

    def content_of(name: str) -> memoryview:
        whole = record(name, _core.uint8)
        return whole.read(0, whole.nbytes)

    is_big_endian = f"{folder}byteorder" in names and content_of("byteorder") == b"big"

    @functools.cache
    def storage(key: str, dtype: DType) -> Storage:
        return record(f"data/{key}", dtype, ">" if is_big_endian else "<")

    description = io.BytesIO(content_of("data.pkl"))
    return TensorReader(description, allow, lambda pid: storage(pid[2], pid[1]), PICKLED_STORAGES).load()


def _next_pickle(file: IO[bytes]) -> Any:
    return TensorReader(file, ()).load()


def _next_numbers(file: IO[bytes], count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}q", WholeReads(file).read(8 * count))


def _next_storage(file: IO[bytes], dtype: DType) -> Storage:
    """Skips a count and that many elements, and returns the Storage that locates them."""
    (count,) = _next_numbers(file, 1)
    storage = Storage(file, file.tell(), count * dtype.dsize(), dtype)
    if not 0 <= storage.nbytes <= file.seek(0, os.SEEK_END) - storage.start:
        raise EOFError("a storage reaches past the end")
    file.seek(storage.start + storage.nbytes)
    return storage


def read_legacy(file: IO[bytes], allow: Iterable[Any]) -> Any:
    for _ in ("magic number", "version", "system"):
        _next_pickle(file)
    # The storages follow the pickle, and only the pickle tells how wide their elements are. So it is read twice.
    start, survey = file.tell(), StorageSurvey(file)
    survey.load()
    length = file.tell() - start
    file.seek(start)
    description = io.BytesIO(file.read(length))
    storages = {key: _next_storage(file, survey.dtypes[key]) for key in _next_pickle(file)}

    def find(pid: Any) -> Any:
        if pid[0] == "module":  # A module's class, and its source.
            return pid[1]
        _, dtype, key, _, _, view = pid
        if not storages[key].nbytes:  # Empty storages of different dtypes may share a key.
            return Storage(file, 0, 0, dtype)
        return storages[key] if view is None else storages[key].part(*view[1:])

    return TensorReader(description, allow, find).load()


def read_tar(file: IO[bytes], allow: Iterable[Any]) -> Any:
    with tarfile.open(fileobj=file, mode="r:") as archive:
        members = {member.name: member for member in archive if member.isfile()}
    if not {"storages", "tensors", "pickle"} & set(members):
        raise Refusal("this tar archive is not a PyTorch checkpoint: it has no storages")
    by_key: dict[int, Any] = {}

    file.seek(members["storages"].offset_data)
    for _ in range(_next_pickle(file)):
        key, _, dtype = _next_pickle(file)
        by_key[key] = _next_storage(file, dtype)
    for key, whole, offset, count in _next_pickle(file):
        by_key[key] = by_key[whole].part(offset, count)

    def copy_of(name: str) -> IO[bytes]:  # Reading a storage moves the file's position.
        file.seek(members[name].offset_data)
        return io.BytesIO(WholeReads(file).read(members[name].size))

    tensors = copy_of("tensors")
    for _ in range(_next_pickle(tensors)):
        key, storage_key, _ = _next_pickle(tensors)
        (axes,) = struct.unpack("<i4x", tensors.read(8))
        size, stride, (offset,) = (_next_numbers(tensors, count) for count in (axes, axes, 1))
        storage = by_key[storage_key]
        # In this format, no axes mean no elements.
        by_key[key] = storage.view(storage.dtype, offset, size or (0,), stride)

    def find(pid: Any) -> Any:
        return pid[0] if isinstance(pid, tuple) else by_key[int(pid)]  # A tuple is a module's class, and its source.

    return TensorReader(copy_of("pickle"), allow, find).load()


def write(content: Any, file: IO[bytes]) -> None:
    description = io.BytesIO()
    writer = TensorWriter(description)
    writer.dump(content)
    with zipfile.ZipFile(file, "w") as archive:
        _write_record(archive, "data.pkl", description.getbuffer())
        _write_record(archive, "byteorder", b"little")
        for key, var in enumerate(writer.tensors):
            _write_record(archive, f"data/{key}", _core._bytes_of(var).data)
        _write_record(archive, "version", b"3\n")


def _write_record(archive: zipfile.ZipFile, name: str, data: bytes | memoryview) -> None:
    """Aligns the data as PyTorch does, with an extra field named "FB" that holds only padding."""
    entry = zipfile.ZipInfo(f"archive/{name}")
    entry.file_size, entry.CRC, entry.extra = len(data), 0, b"FB\0\0"
    is_large = len(data) >= 1 << 30  # Safely below the size at which `zipfile` would lengthen the header itself.
    padding = -(archive.start_dir + len(entry.FileHeader(is_large))) % _ALIGNMENT
    entry.extra = b"FB" + padding.to_bytes(2, "little") + bytes(padding)
    with archive.open(entry, "w", force_zip64=is_large) as record:
        record.write(data)
