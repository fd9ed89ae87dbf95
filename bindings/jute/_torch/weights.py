"""Frozen weights, whose packed copies jute keeps.

PyTorch counts most writes in a tensor's version, but not those through `.data`, NumPy or a fused optimizer. Finding
those would cost a pass over the weight, so a copy is kept only if the user has asked for freezing.
"""

import weakref
from typing import Any

import torch

from .. import _core

# For each storage and address, the version that was packed. A storage takes its copies with it when it is freed.
_weights: weakref.WeakKeyDictionary[Any, dict[int, tuple[int, _core._FrozenWeight]]] = weakref.WeakKeyDictionary()


def frozen_memory_of(tensor: Any) -> int | _core._FrozenWeight:
    """Returns the tensor's address, or for a weight an object that is the same until its version changes."""
    address: int = tensor.data_ptr()
    # A tensor that was made under `inference_mode` has no version.
    if tensor.ndim < 2 or not isinstance(tensor, torch.nn.Parameter) or tensor.is_inference():
        return address
    storage = tensor.untyped_storage()
    known = _weights.get(storage) or _weights.setdefault(storage, {})
    if address not in known or known[address][0] != tensor._version:
        known[address] = tensor._version, _core._FrozenWeight(address)
    return known[address][1]
