"""Jittor's small functions of Vars and dtypes."""

import builtins
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from .. import _core
from .._base.flags import flag_scope, preferred_float
from .._core import DType, Var, flags
from .._typing import DTypeLike, Ints

__all__ = [
    "Finfo", "array64", "attrs", "cuda", "dfs_to_numpy", "finfo", "float_auto", "format", "from_torch",
    "fuse_transpose", "get_len", "iinfo", "is_var", "new", "numpy_cumprod", "peek", "peek_s", "save_image", "to",
    "to_bool", "to_float", "to_int", "tolist", "vtos",
]  # fmt: skip


def array64(data: Any, dtype: "DTypeLike | None" = None) -> Var:
    """`array`, but an ndarray keeps its 64-bit dtype."""
    with flag_scope(auto_convert_64_to_32=0):
        return _core.array(data, dtype)


def from_torch(x: Any) -> Var:
    """Copies a PyTorch tensor, as `array` does."""
    return _core.array(x)


def cuda(x: Var) -> Var:
    """Sets `flags.use_cuda`, which holds for every Var."""
    flags.use_cuda = 1
    return x


def to(x: Var, *args: Any, dtype: "DTypeLike | None" = None, device: str | None = None, **kargs: Any) -> Var:
    """A clone with a dtype, with another Var's dtype, or on the device "cpu" or "cuda".

    PyTorch's `non_blocking`, `copy` and `memory_format` change nothing.
    """
    if unknown := kargs.keys() - {"non_blocking", "copy", "memory_format"}:
        raise TypeError(f"to: there is no argument {min(unknown)!r}; expected dtype or device")
    result = x.clone()
    for target in (*args, dtype, device):
        if isinstance(target, Var):
            result = result.type_as(target)
        elif isinstance(target, str) and target.startswith("cuda"):
            cuda(result)
        elif target is not None and target != "cpu":
            result = result.cast(target)
    return result


def new(x: Var, *args: Any) -> Var:
    """With the dtype of x: the given data, or for integers or a shape, an empty Var of that size."""
    if len(args) == 1 and not isinstance(args[0], (int, _core.NanoVector)):
        return _core.array(args[0], x.dtype)
    return _core.empty(*args, dtype=x.dtype)


def float_auto(x: Var) -> Var:
    """Casts to float16 where mixed precision prefers 16 bits, and to float32 otherwise."""
    return _core.cast(x, preferred_float())


def fuse_transpose(x: Var, axes: Ints = ()) -> Var:
    """Puts the axes in this order, or reverses them. Every transpose fuses, so this is `transpose`."""
    return _core.transpose(x, axes)


def numpy_cumprod(a: Var, dim: int) -> Var:
    """The same as `cumprod`."""
    return _core.cumprod(a, dim)


def save_image(
    x: Var | Sequence[Var],
    filepath: str | os.PathLike[str] | IO[bytes],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0,
    format: str | None = None,
) -> None:
    """Writes `make_grid` of images with values from 0 to 1. It needs Pillow."""
    from PIL import Image

    grid = _core.make_grid(x, nrow, padding, normalize, range, scale_each, pad_value)
    grid = grid.reshape(-1, *grid.shape[-2:])  # A single image keeps its axes, however many.
    pixels = (grid * 255 + 0.5).clamp(0, 255).transpose(1, 2, 0).uint8().numpy()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(filepath, format=format)


@dataclass(frozen=True)
class Finfo:
    """The limits of bfloat16, which NumPy lacks."""

    min: float = -(2 - 2**-7) * 2**127
    max: float = (2 - 2**-7) * 2**127
    eps: float = 2**-7
    tiny: float = 2**-126
    bits: int = 16


def finfo(dtype: DTypeLike) -> "np.finfo | Finfo":
    """The limits of a float dtype: `min`, `max`, `eps`, `tiny` and `bits`."""
    return Finfo() if DType(dtype) == "bfloat16" else np.finfo(str(DType(dtype)))


def iinfo(dtype: DTypeLike) -> np.iinfo:
    """The limits of an integer dtype: `min`, `max` and `bits`."""
    return np.iinfo(str(DType(dtype)))


def is_var(v: object) -> bool:
    """Whether `v` is a Var."""
    return isinstance(v, Var)


def attrs(var: Var) -> dict[str, Any]:
    """The shape, the dtype, and whether gradients and fusion stop here."""
    stops = {"is_stop_fuse": var.is_stop_fuse(), "is_stop_grad": var.is_stop_grad()}
    return {**stops, "shape": var.shape, "dtype": var.dtype}


def get_len(var: Var) -> int:
    """`len(var)`."""
    return len(var)


def to_bool(v: Var) -> bool:
    """`bool(v)`."""
    return bool(v)


def to_float(v: Var) -> float:
    """`float(v)`."""
    return float(v)


def to_int(v: Var) -> int:
    """`int(v)`."""
    return int(v)


def tolist(x: Var) -> Any:
    """The elements as nested lists."""
    return x.tolist()


def format(v: Var, spec: str) -> str:
    """`format(v, spec)`."""
    return builtins.format(v, spec)


def vtos(v: Var) -> str:
    """`str(v)`."""
    return str(v)


def peek_s(x: Any) -> str:
    """Describes Vars by dtype and shape, also inside lists and dicts. Nothing is computed."""
    if isinstance(x, Var):
        return f"{x.dtype}{x.shape}"
    if isinstance(x, (list, tuple)):
        return "[" + "".join(f"{peek_s(item)}, " for item in x) + "]"
    if isinstance(x, Mapping):
        return "{" + "".join(f"{key}:{peek_s(item)}, " for key, item in x.items()) + "}"
    return x if isinstance(x, str) else type(x).__name__


def peek(x: Any) -> None:
    """Prints `peek_s(x)`."""
    print(peek_s(x))


def dfs_to_numpy(x: Any) -> Any:
    """Gives ndarrays for Vars, and replaces those inside lists and dicts in place."""
    if isinstance(x, (list, dict)):
        for key, item in list(x.items() if isinstance(x, dict) else enumerate(x)):
            x[key] = dfs_to_numpy(item)
    return x.numpy() if isinstance(x, Var) else x
