"""What the distributions share: taking parameters and shapes, and drawing noise."""

from typing import Any

from .. import _core
from .._core import Var
from .._typing import Data, Sizes


def as_real(value: Data, *others: Any) -> Var:
    """A float Var. Numbers and arrays keep all their digits if they are to meet a float64 Var among `others`."""
    if isinstance(value, Var):
        return value if value.dtype.is_float() else value.float32()
    is_wide = any(isinstance(other, Var) and other.dtype == "float64" for other in others)
    return as_real(_core.array(value, "float64" if is_wide else None))


def as_reals(*values: Data) -> list[Var]:
    return [as_real(value, *values) for value in values]


def sizes_of(shape: Sizes | None) -> list[int]:
    return [] if shape is None else [shape] if isinstance(shape, int) else list(shape)


def noise(kind: str, shape: Sizes | None, like: Var) -> Var:
    """Independent draws, "uniform" or "normal", for `shape` broadcast with that of `like`."""
    wide = like if like.dtype.dsize() >= 4 else like.float32()
    return _core.random(like.broadcast(sizes_of(shape) or [1]).shape, wide.dtype, kind).stop_grad()


def require_one_of(name: str, probs: Any, logits: Any) -> None:
    if (probs is None) == (logits is None):
        raise ValueError(f"{name}: give either probabilities or logits")


def times_log(factor: Var, x: Var) -> Var:
    """factor * log(x), and 0 where both are 0."""
    return factor * ((factor == 0) & (x == 0)).ternary(1, x).log()
