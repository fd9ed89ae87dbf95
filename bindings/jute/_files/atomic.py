"""Writing a file so that a failure or a kill leaves the old one whole, and nothing else behind."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_OPEN_FILES = "/proc/self/fd"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a new file, which replaces `path` once all of it is on the disk."""
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    if path.exists() and not os.access(path, os.W_OK):  # Renaming would override its protection.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = path.with_name(f".{path.name[:32]}.{os.urandom(6).hex()}.tmp")
    nameless = _open_nameless(path.parent)
    try:
        with nameless or draft.open("xb") as file:
            if path.exists():
                os.fchmod(file.fileno(), path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:
                # Python follows the link in /proc only if it is given a descriptor, which an absolute path ignores.
                os.link(f"{_OPEN_FILES}/{file.fileno()}", draft, src_dir_fd=file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _open_nameless(folder: Path) -> BinaryIO | None:
    """Opens a file that vanishes with this process. Returns None where the file system has no such files, as on NFS."""
    with contextlib.suppress(OSError):
        if os.path.isdir(_OPEN_FILES):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None
