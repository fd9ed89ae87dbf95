"""Type aliases for arguments, which the extension's stub names too."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from ._core import DType, Var

# An operand. What is not a Var or a number passes through `jt.array`.
Data: TypeAlias = "Var | complex | np.generic | np.ndarray | Sequence[Any]"
DTypeLike: TypeAlias = "DType | str | type | np.dtype"
# Sizes or axes.
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
# One width for every spatial axis or for all, a pair (before, after) for each, or "valid", "same" or "same_lower".
Padding: TypeAlias = Ints | Sequence[Sequence[SupportsIndex]] | str
# One number for every spatial axis, or one for all.
Sizes: TypeAlias = int | Sequence[int]
