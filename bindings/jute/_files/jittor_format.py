"""Jittor's files: a pickle, its SHA-1, and an eight-byte mark. A plain pickle, with no such trailer, is read too."""

import hashlib
import os
import pickle
from collections.abc import Iterable
from typing import IO, Any

from .._core import DType, NanoVector, Var
from . import torch_format
from .pickling import Foreign, Writer
from .refusal import Damage
from .torch_pickling import TensorReader

_MARK = b"HCAJSLHD"
_TRAILER_BYTES = 20 + len(_MARK)
_CHUNK_BYTES = 1 << 20


class _Hashing:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.hash = file, hashlib.sha1(usedforsecurity=False)

    def write(self, data: bytes) -> int:
        self.hash.update(data)
        return self.file.write(data)


class _VarWriter(Writer):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, NanoVector):
            return Foreign("jittor", "jittor_core.NanoVector"), (list(obj),)
        if isinstance(obj, DType):
            return Foreign("jittor", "jittor_core.NanoString"), (str(obj),)
        if not isinstance(obj, Var):
            return super().reducer_override(obj)
        # The dtype is named only where the array alone would not bring it back in Jittor.
        named = obj.dtype == "bfloat16" or obj.dtype.dsize() == 8
        return Foreign("jittor", "jittor_core.Var"), ((obj.numpy(), str(obj.dtype)) if named else (obj.numpy(),))


def write(content: Any, file: IO[bytes]) -> None:
    hashing = _Hashing(file)
    _VarWriter(hashing, protocol=4).dump(content)
    file.write(hashing.hash.digest() + _MARK)


def is_pickle(start: bytes) -> bool:
    # Before protocol 2 a pickle has no mark of its own: these open a dict or a list.
    return start.startswith((pickle.PROTO, b"(dp", b"(lp", b"}q", b"]q"))


def read(file: IO[bytes], allow: Iterable[Any]) -> Any:
    length = file.seek(0, os.SEEK_END) - _TRAILER_BYTES
    file.seek(max(length, 0))
    trailer = file.read()
    file.seek(0)
    if trailer.endswith(_MARK):
        digest = hashlib.sha1(usedforsecurity=False)
        for start in range(0, length, _CHUNK_BYTES):
            digest.update(file.read(min(_CHUNK_BYTES, length - start)))
        if digest.digest() + _MARK != trailer:
            raise Damage("the file is damaged: its checksum does not match")
        file.seek(0)
    return TensorReader(file, allow, extra=torch_format.PICKLED_STORAGES).load()
