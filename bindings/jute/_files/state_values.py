"""Converts between Vars and the values of a state dict, without losing precision on the way."""

from typing import Any

import numpy as np

from .. import _core
from .._core import DType, Var


def loaded(value: Any, wanted: DType) -> Var:
    """Converts a Var, an ndarray, a PyTorch tensor or Python's numbers, to be loaded into a Var of dtype `wanted`.

    Tensors keep their dtype. But 64 bits are NumPy's default, and seldom a choice, so they narrow as in `jt.array`
    unless `wanted` has 64 bits too. Numbers have no dtype, and take `wanted` if it is of their kind.
    """
    if isinstance(value, Var):
        return value.detach()
    if not hasattr(value, "dtype"):
        has_fractions = np.asarray(value).dtype.kind == "f"
        return _core.array(value, "float32" if has_fractions and not wanted.is_float() else wanted)
    own = DType(getattr(value.dtype, "name", None) or str(value.dtype).removeprefix("torch."))
    if own.is_complex():
        return _core.array(value, wanted if wanted.is_complex() else own)
    if own.dsize() == 8 and wanted.dsize() < 8 and _core.flags.auto_convert_64_to_32:
        return _core.array(value, "float32") if own.is_float() else _core.array(value)
    return _core.array(value, own)


def as_torch(var: Var) -> Any:
    import torch

    return torch.from_numpy(var.numpy()).to(getattr(torch, str(var.dtype)))  # NumPy has no bfloat16.
