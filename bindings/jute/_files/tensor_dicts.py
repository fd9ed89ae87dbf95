"""Checks the content for the formats that hold only named tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core import Var


def flat_tensors(content: Any, suffix: str) -> Mapping[str, Var | np.ndarray]:
    """Returns `content`, or raises unless it is a dict from strings to tensors."""
    if not isinstance(content, Mapping):
        raise TypeError(f"save: a {suffix} file holds a dict of tensors, not a {type(content).__name__}")
    for name, tensor in content.items():
        if not isinstance(name, str) or not isinstance(tensor, (Var, np.ndarray)):
            found = f"{name!r} is a {type(tensor).__name__}"
            raise TypeError(f"save: a {suffix} file holds only tensors under strings, but {found}; use .pkl")
    return content
