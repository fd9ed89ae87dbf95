"""The safetensors format: a flat dict of tensors."""

import json
import math
import os
from operator import index
from typing import IO, Any

from .. import _core
from .._core import Var
from .mapping import read_tensor
from .refusal import Refusal
from .tensor_dicts import flat_tensors
from .unpickler import WholeReads

_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def _library() -> Any:
    try:
        import safetensors
    except ImportError as error:
        raise ImportError("writing .safetensors needs a package: pip install 'jute-tensor[safetensors]'") from error
    return safetensors


def is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"  # The header's length in 8 bytes, then its JSON.


def read(file: IO[bytes]) -> dict[str, Var]:
    """Reads the header itself, since the package does not tell where a tensor lies."""
    whole = WholeReads(file)
    header = json.loads(whole.read(int.from_bytes(whole.read(8), "little")))
    header.pop("__metadata__", None)
    places = {}
    start = end = file.tell()
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        if entry["dtype"] not in _DTYPES:
            raise Refusal(f"{name!r} is of type {entry['dtype']}, which jute does not have")
        dtype, shape = _core.DType(_DTYPES[entry["dtype"]]), list(map(index, entry["shape"]))
        places[name] = end, dtype, shape
        first, end = end, end + math.prod(shape) * dtype.dsize()
        if min(shape, default=0) < 0 or entry["data_offsets"] != [first - start, end - start]:
            raise ValueError(f"the offsets of {name!r} do not fit its shape and the tensors before it")
    if (size := file.seek(0, os.SEEK_END)) != end:
        raise ValueError(f"it has {size} bytes, and its header lists {end}")
    tensors = {name: read_tensor(file, *place) for name, place in places.items()}
    return dict(sorted(tensors.items()))


def write(content: Any, file: IO[bytes]) -> None:
    library, specs, kept_alive = _library(), {}, []
    for name, tensor in flat_tensors(content, ".safetensors").items():
        if name == "__metadata__":
            raise ValueError("save: no tensor in a .safetensors file can be named '__metadata__'")
        var = _core.array(tensor, tensor.dtype)
        if var.dtype == "complex128":
            raise TypeError(f"save: a .safetensors file cannot hold {name!r}, which is complex128; use .pkl")
        data = _core._bytes_of(var)
        kept_alive.append(data)
        specs[name] = library.TensorSpec(
            dtype=str(var.dtype), shape=list(tensor.shape), data_ptr=data.ctypes.data, data_len=data.nbytes
        )
    # Hugging Face's libraries refuse a file without this entry. jute's layers lay their weights out as PyTorch's do.
    file.write(library.serialize(specs, metadata={"format": "pt"}))
