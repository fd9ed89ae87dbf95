"""The joint norm of gradients, and scaling them down to a limit. Call these without history or mixed precision."""

import math
from collections.abc import Sequence

from .. import _core
from .._core import Var
from ._groups import widened


def joint_norm(gradients: Sequence[Var], norm_type: float) -> Var:
    """Returns the norm of all the elements together, in float64."""
    if not norm_type > 0:
        raise ValueError(f"clip_grad_norm: norm_type is {norm_type}; expected more than 0")
    if not gradients:
        return _core.zeros(1, dtype="float64")
    if norm_type == math.inf:
        return _core.concat([g.abs().max().float64() for g in gradients]).max()
    # The powers of a gradient that has exploded overflow float32, and an infinite norm would zero it.
    sizes = [g.float64() if norm_type == 2 else g.float64().abs() for g in gradients]
    return _core.concat([(size**norm_type).sum() for size in sizes]).sum() ** (1 / norm_type)


def scale_down(gradients: Sequence[Var], norm: Var, max_norm: float) -> None:
    """Scales gradients of this joint `norm` in place, so that it is at most `max_norm`."""
    scale = _core.minimum(max_norm / (norm + 1e-6), 1.0)
    short_scale = scale.float32()
    for gradient in gradients:
        gradient._overwrite(widened(gradient) * (scale if gradient.dtype.dsize() == 8 else short_scale))
