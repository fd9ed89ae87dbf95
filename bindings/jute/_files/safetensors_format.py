"""The safetensors format: a flat dict of tensors."""

from typing import IO, Any

import numpy as np

from .. import _core
from .._core import Var
from .refusal import Refusal
from .tensor_dicts import flat_tensors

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
        raise ImportError("a .safetensors file needs a package: pip install 'jute-tensor[safetensors]'") from error
    return safetensors


def is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"  # The header's length in 8 bytes, then its JSON.


def read(file: IO[bytes]) -> dict[str, Var]:
    entries = dict(_library().deserialize(file.read()))
    tensors = {}
    for name in sorted(entries):
        entry = entries.pop(name)  # Frees each one's bytes as its Var is made.
        if entry["dtype"] not in _DTYPES:
            raise Refusal(f"{name!r} is of type {entry['dtype']}, which jute does not have")
        dtype = _core.DType(_DTYPES[entry["dtype"]])
        bits = np.frombuffer(entry["data"], f"<u{dtype.dsize()}").reshape(entry["shape"])
        tensors[name] = _core._from_bits(bits, dtype)
    return tensors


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
