"""Saves, loads and downloads files: Jittor's pickles, PyTorch's files, safetensors, GGUF and NumPy's files."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from .atomic import replacing

File = str | os.PathLike[str] | IO[bytes]


def save(params_dict: Any, path: File) -> None:
    """Saves Vars, ndarrays and plain values, nested in any way, to a path or a binary file.

    The suffix picks the format. `.pth`, `.pt` and `.bin` are PyTorch's. `.safetensors` and `.npz` take a flat dict of
    tensors, and `.npy` one. That of another format, such as `.onnx`, raises ValueError. Any other gives Jittor's.
    A path's file is replaced in one step: after a failure or a kill, the old one is whole.
    """
    from . import writing  # Imported late, to keep `import jute` quick.

    if not isinstance(path, (str, os.PathLike)):
        writing.write_to_open_file(params_dict, _binary("save", path, "write"), _name_of(path))
        return
    write = writing.writer_for(os.fspath(path))
    try:
        with replacing(Path(path).resolve()) as file:
            write(params_dict, file)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def load(path: File, allow: Iterable[Any] = (), *, copy: bool | None = None) -> Any:
    """Loads a file of Jittor, PyTorch (which need not be installed), safetensors, GGUF or NumPy, or an index of shards.

    `path` may also be a binary file, or an http or https address, which is fetched once and kept.
    The format is told from the content, and tensors keep their dtypes. A file can build tensors, arrays, containers
    and jute's own layers, and can run no other code. `allow` admits more: classes and functions, or their names as
    "module.name". A damaged or foreign file raises ValueError.

    Large tensors stay in the file's pages, where jute can keep them safe from later changes to the file. `copy=False`
    promises that nobody will write into the file, and maps it anywhere. `copy=True` always reads it into memory.
    """
    from . import reading

    admitted = [allow] if isinstance(allow, str) else list(allow)
    if isinstance(path, (str, os.PathLike)):
        return reading.read_location(os.fspath(path), admitted, copy)
    return reading.read_open_file(_binary("load", path, "read"), _name_of(path), admitted, copy)


def _binary(op: str, file: Any, method: str) -> IO[bytes]:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"{op}: expected a path or a file in binary mode, but got a {type(file).__name__}")
    return file


def _name_of(file: IO[bytes]) -> str:
    """Returns the file's path, or "" if it is in memory or was opened by its descriptor."""
    name = getattr(file, "name", None)
    return os.fspath(name) if isinstance(name, (str, os.PathLike)) else ""
