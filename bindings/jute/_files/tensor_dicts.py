"""Checks the content for the formats that hold only named tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core import Var, _cell_of


def in_numpy(value: Any) -> Any:
    """Returns an array or a scalar of `jute.numpy` as NumPy's own, which any reader knows, and all else as it is."""
    return np.array(value)[()] if _cell_of(value) and not isinstance(value, Var) else value


def flat_tensors(content: Any, suffix: str) -> Mapping[str, Var | np.ndarray]:
    """Returns `content` with Vars and NumPy's arrays, or raises unless it is a dict from strings to tensors."""
    if not isinstance(content, Mapping):
        raise TypeError(f"save: a {suffix} file holds a dict of tensors, not a {type(content).__name__}")
    tensors = {name: in_numpy(tensor) for name, tensor in content.items()}
    for name, tensor in tensors.items():
        if not isinstance(name, str) or not isinstance(tensor, (Var, np.ndarray, np.number, np.bool_)):
            found = f"{name!r} is a {type(tensor).__name__}"
            raise TypeError(f"save: a {suffix} file holds only tensors under strings, but {found}; use .pkl")
    return {name: x if isinstance(x, Var) else np.asarray(x) for name, x in tensors.items()}
