"""NumPy's files: one array in a .npy, and a flat dict of them in a .npz, which is a zip archive of .npy files."""

import zipfile
from typing import IO, Any

import numpy as np

from .. import _core
from .._core import Var
from .refusal import Refusal
from .tensor_dicts import flat_tensors, in_numpy


def is_npy(start: bytes) -> bool:
    return start.startswith(np.lib.format.MAGIC_PREFIX)


def is_npz(archive: zipfile.ZipFile) -> bool:
    return all(name.endswith(".npy") for name in archive.namelist())


def read_npy(file: IO[bytes]) -> Var | np.ndarray:
    """Returns a Var. What no Var can hold, such as text, stays an ndarray."""
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" in str(error):
            raise Refusal("it holds a NumPy array of objects; if you trust the file, use numpy.load") from None
        raise
    fits = array.dtype.kind in "biufc" and array.itemsize <= (16 if array.dtype.kind == "c" else 8)
    return _core.array(array, array.dtype.name) if fits else array


def read_npz(archive: zipfile.ZipFile) -> dict[str, Var | np.ndarray]:
    arrays = {}
    for name in archive.namelist():
        with archive.open(name) as member:
            arrays[name.removesuffix(".npy")] = read_npy(member)
    return arrays


def write_npy(content: Any, file: IO[bytes]) -> None:
    if not isinstance(content := in_numpy(content), (Var, np.ndarray, np.number, np.bool_)):
        raise TypeError(f"save: a .npy file holds one tensor, not a {type(content).__name__}; use .pkl")
    if isinstance(content, Var) and content.dtype == "bfloat16":
        raise TypeError("save: NumPy's files cannot hold bfloat16; use .safetensors, or cast to float32")
    np.lib.format.write_array(file, np.asarray(content), allow_pickle=False)


def write_npz(content: Any, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, tensor in flat_tensors(content, ".npz").items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_npy(tensor, member)
