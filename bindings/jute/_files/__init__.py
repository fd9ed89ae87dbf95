"""Checkpoints: Jittor's pickles, PyTorch's files and safetensors."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from .refusal import Refusal


def save(params_dict: Any, path: str | os.PathLike[str]) -> None:
    """Saves Vars, ndarrays and plain values, nested in any way. The suffix picks the format.

    `.pth`, `.pt` and `.bin` are PyTorch's, `.safetensors` takes a flat dict of tensors, and any other is Jittor's.
    The file is replaced in one step: after a failure or a kill, the old one is whole.
    """
    from . import jittor_format, safetensors_format, torch_format  # Only now, to keep `import jute` quick.

    suffix = Path(path).suffix.lower()
    write: Callable[[Any, BinaryIO], None] = jittor_format.write
    if suffix in (".pth", ".pt", ".bin"):
        write = torch_format.write
    elif suffix == ".safetensors":
        write = safetensors_format.write
    try:
        with _replacing(Path(path).resolve()) as file:
            write(params_dict, file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def load(path: str | os.PathLike[str], allow: Iterable[Any] = ()) -> Any:
    """Loads a file of Jittor, of PyTorch (which need not be installed) or of safetensors. Tensors keep their dtypes.

    The format is told from the content. A file can build tensors, arrays, containers and jute's own layers,
    and can run no other code. `allow` admits more: classes and functions, or their names as "module.name".
    A damaged or foreign file raises ValueError. An http or https address is fetched once, and kept.
    """
    from . import jittor_format, safetensors_format, torch_format

    if isinstance(path, str) and path.startswith(("http://", "https://", "jittorhub://")):
        from .._download import checkpoint_at

        path = checkpoint_at(path)
    with open(path, "rb") as file:
        start = file.read(64)
        file.seek(0)
        try:
            if not start:
                raise Refusal("the file is empty")
            if start.startswith(b"version https://git-lfs"):
                raise Refusal("this is a Git LFS pointer, not the file itself; run `git lfs pull`")
            if safetensors_format.is_safetensors(start):
                return safetensors_format.read(file)
            if torch_format.is_zip(start):
                return torch_format.read_zip(file, allow)
            if torch_format.is_legacy(start):
                return torch_format.read_legacy(file, allow)
            if jittor_format.is_pickle(start):
                return jittor_format.read(file, allow)
            raise Refusal(f"this is not a checkpoint that jute knows: it starts with {start[:16]!r}")
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # Damaged bytes can make an unpickler raise nearly anything.
            cause = error if isinstance(error, Refusal) else f"the file is truncated or damaged ({error})"
            raise ValueError(f"{os.fspath(path)}: {cause}") from error


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once all of it is on the disk."""
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    draft = path.with_name(f".{path.name[:32]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
