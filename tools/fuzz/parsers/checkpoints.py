"""An atheris program. `jt.load` raises ValueError, or MemoryError for a file that asks for too much, or it gives
content that can be read and saved. No file changes the classes and functions that it names.
"""

import contextlib
import os
import resource
import sys
import warnings
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["pickle", "zipfile", "jute._files"]):
    import pickle
    import zipfile

    import jute as jt
    from jute._files import jittor_format, pickling, safetensors_format, torch_format  # noqa: F401

# An input that starts so is the data.pkl of a sound zip archive, whose checksums would stop nearly every mutation.
IN_ZIP = b"data.pkl:"
STORAGES, STORAGE_BYTES = 12, 512
MOST_BYTES = 1 << 30
PATH = Path("checkpoint")


def write_input(data: bytes) -> None:
    if not data.startswith(IN_ZIP):
        PATH.write_bytes(data)
        return
    with zipfile.ZipFile(PATH, "w") as archive:
        archive.writestr("archive/data.pkl", data.removeprefix(IN_ZIP))
        for key in range(STORAGES):
            archive.writestr(f"archive/data/{key}", bytes(STORAGE_BYTES))


def attributes_in_reach() -> list[Any]:
    named = [*pickling._ALLOWED.values(), jt.nn.Linear, jt.nn.BatchNorm, jt.nn.Sequential, jt.nn.ReLU, jt.float32]
    return [dict(getattr(value, "__dict__", {})) for value in named]


def try_input(data: bytes) -> None:
    write_input(data)
    before = attributes_in_reach()
    try:
        content = jt.load(PATH)
    except (ValueError, MemoryError) as error:
        assert "a bug in jute" not in str(error)
        assert isinstance(error, MemoryError) or str(error).startswith(f"{PATH}: ")
        content = None
    assert attributes_in_reach() == before
    # Pickling reads every element. Some content cannot be pickled, such as the stand-in for a function.
    with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError, RecursionError, MemoryError):
        pickle.dumps(content)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jt.ones(2).sync()  # The compiler and the threads take their address space now.
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE") + MOST_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    atheris.Setup(sys.argv, try_input)
    atheris.Fuzz()
