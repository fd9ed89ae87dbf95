"""`rearrange` and `reduce` as layers, under the module name that Jittor gives them."""

from ..._core import Var
from ..._module import Module
from .. import rearrange, reduce

__all__ = ["Rearrange", "Reduce"]


class Rearrange(Module):
    """`rearrange(x, pattern, **axes_lengths)`."""

    def __init__(self, pattern: str, **axes_lengths: int) -> None:
        self.pattern = pattern
        self.axes_lengths = axes_lengths

    def execute(self, x: Var) -> Var:
        return rearrange(x, self.pattern, **self.axes_lengths)


class Reduce(Module):
    """`reduce(x, pattern, reduction, **axes_lengths)`."""

    def __init__(self, pattern: str, reduction: str, **axes_lengths: int) -> None:
        self.pattern = pattern
        self.reduction = reduction
        self.axes_lengths = axes_lengths

    def execute(self, x: Var) -> Var:
        return reduce(x, self.pattern, self.reduction, **self.axes_lengths)
