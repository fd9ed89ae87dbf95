"""Tells a file's format from its content, and reads it."""

import codecs
import io
import json
import os
import urllib.parse
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from . import gguf_format, jittor_format, numpy_format, safetensors_format, torch_format
from .mapping import MappableFile
from .refusal import Damage, Refusal

# Enough to reach the signature of a tar archive.
_START_BYTES = 512


@dataclass
class _Index:
    """What Hugging Face's `*.index.json` says: the file that holds each tensor."""

    shard_of: dict[str, str]


def read_location(location: str, allow: Sequence[Any], copy: bool | None) -> Any:
    """Reads a path or a URL."""
    return _with_shards(_read_one(location, allow, copy), location, allow, copy)


def read_open_file(file: IO[bytes], name: str, allow: Sequence[Any], copy: bool | None) -> Any:
    """Reads from the file's position to its end."""
    if not (hasattr(file, "seekable") and file.seekable() and file.tell() == 0):
        if not (rest := file.read()):
            raise Damage(f"{name or 'load'}: nothing is left to read; after saving to a file, call its seek(0)")
        file = io.BytesIO(rest)
    return _with_shards(_read(file, name or "load", allow), name, allow, copy)


def _is_address(location: str) -> bool:
    return location.startswith(("http://", "https://", "jittorhub://"))


def _read_one(location: str, allow: Sequence[Any], copy: bool | None) -> Any:
    def read_path(path: Path | str) -> Any:
        with MappableFile(path, copy) as file:
            return _read(file, location, allow)

    if not _is_address(location):
        return read_path(location)
    from .download import read_checkpoint

    return read_checkpoint(location, read_path)


def _read(file: IO[bytes], name: str, allow: Sequence[Any]) -> Any:
    try:
        return _read_any_format(file, allow)
    except (Refusal, Damage) as error:
        raise type(error)(f"{name}: {error}") from None
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Damaged bytes can make an unpickler raise nearly anything.
        raise Damage(f"{name}: the file is truncated or damaged ({error})") from error


def _read_any_format(file: IO[bytes], allow: Sequence[Any]) -> Any:
    start = file.read(_START_BYTES)
    file.seek(0)
    if not start:
        raise Damage("the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise Damage("this is a Git LFS pointer, not the file itself; run `git lfs pull`")
    if start.startswith(b"jute function\n"):
        raise Damage("this is an exported function, not a checkpoint; open it with jt.load_function")
    if gguf_format.is_gguf(start):
        return gguf_format.read(file)
    if safetensors_format.is_safetensors(start):
        return safetensors_format.read(file)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):  # A zip archive, or an empty one.
        with zipfile.ZipFile(file) as archive:
            if numpy_format.is_npz(archive):
                return numpy_format.read_npz(archive)
            return torch_format.read_zip(file, archive, allow)
    if numpy_format.is_npy(start):
        return numpy_format.read_npy(file)
    if torch_format.is_legacy(start):
        return torch_format.read_legacy(file, allow)
    if jittor_format.is_pickle(start):
        return jittor_format.read(file, allow)
    if torch_format.is_tar(start):
        return torch_format.read_tar(file, allow)
    if start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        return _read_index(file)
    raise Damage(f"this is not a checkpoint that jute knows: it starts with {start[:16]!r}")


def _read_index(file: IO[bytes]) -> _Index:
    shard_of = json.load(file).get("weight_map")
    if not isinstance(shard_of, dict):
        raise Damage("this is not a checkpoint that jute knows: it is JSON, but has no weight_map of shards")
    for shard in shard_of.values():
        if os.path.isabs(shard) or ".." in Path(shard).parts:
            raise Refusal(f"its shard {shard!r} lies outside its folder")
    return _Index(shard_of)


def _with_shards(content: Any, location: str, allow: Sequence[Any], copy: bool | None) -> Any:
    """Returns `content`, or for an index the tensors of all its shards, which lie beside `location`."""
    if not isinstance(content, _Index):
        return content
    if not location:
        raise Refusal("load: this is an index of shards, which lie beside it; pass its path")
    shards = {name: _read_one(_beside(location, name), allow, copy) for name in sorted(set(content.shard_of.values()))}
    for key, name in content.shard_of.items():
        if not isinstance(shards[name], Mapping) or key not in shards[name]:
            raise Damage(f"{location}: it lists {key!r} in {name}, which does not hold it")
    listed = {key: shards[name][key] for key, name in content.shard_of.items()}
    return listed | {key: tensor for shard in shards.values() for key, tensor in shard.items() if key not in listed}


def _beside(location: str, name: str) -> str:
    if _is_address(location):
        return f"{location.partition('?')[0].rpartition('/')[0]}/{urllib.parse.quote(name)}"
    return os.path.join(os.path.dirname(location) or os.curdir, name)
