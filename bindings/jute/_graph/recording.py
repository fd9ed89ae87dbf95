"""Writing what runs into a manifest, for `jute-cache prewarm`."""

import contextlib
import os
from collections.abc import Iterator

from .. import _core

# This call opens the manifest that JUTE_RECORD names. It comes at import, so that a relative path means the folder that
# the program starts in, and a bad path stops the program early.
_core._is_recording()


@contextlib.contextmanager
def record(path: str | os.PathLike[str]) -> Iterator[None]:
    """Adds to the manifest at `path` each distinct program that runs inside the block, on any thread.

    jute is lazy, so read or sync the results inside the block. The file keeps what it holds already, and several
    processes may record into it at once. It gets shapes and operators, but no weights.
    """
    recording = _core._Recording(path)
    try:
        yield
    finally:
        recording.close()
