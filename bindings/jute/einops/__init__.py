"""The einops package, for Vars. Jittor bundles it; jute needs it installed: `pip install 'jute-tensor[einops]'`."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Var

try:
    from einops import EinopsError, asnumpy, parse_shape, rearrange, reduce, repeat
    from einops._backends import AbstractBackend
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("jute.einops needs einops: pip install 'jute-tensor[einops]'", name="einops") from error

__all__ = ["EinopsError", "asnumpy", "parse_shape", "rearrange", "reduce", "repeat"]


class _Backend(AbstractBackend):
    """einops finds it among the subclasses."""

    framework_name = "jute"

    def is_appropriate_type(self, tensor: Any) -> bool:
        return isinstance(tensor, Var)

    def is_float_type(self, x: Var) -> bool:
        return x.dtype.is_float()

    def to_numpy(self, x: Var) -> Any:
        return x.numpy()

    def shape(self, x: Var) -> tuple[int, ...]:
        return tuple(x.shape)

    def reshape(self, x: Var, shape: Sequence[int]) -> Var:
        return x.reshape(shape or [1])

    def reduce(self, x: Var, operation: str, axes: Sequence[int]) -> Var:
        return getattr(x, operation)(axes)

    def stack_on_zeroth_dimension(self, tensors: list[Var]) -> Var:
        return _core.stack(tensors)

    def add_axis(self, x: Var, new_position: int) -> Var:
        return x.unsqueeze(new_position)

    def tile(self, x: Var, repeats: Sequence[int]) -> Var:
        return x.repeat(repeats)

    def concat(self, tensors: list[Var], axis: int) -> Var:
        return _core.concat(tensors, axis)
