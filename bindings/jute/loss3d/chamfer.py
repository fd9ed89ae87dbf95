"""The distance to the nearest point."""

from .._core import Var
from .._module import Module
from ._clouds import points_first, reduced, root, squared_distances

__all__ = ["ChamferLoss", "chamfer_loss"]


def _to_nearest(points: Var, others: Var) -> Var:
    # The search needs no gradient. Measuring its answer again keeps the backward pass linear in the points.
    nearest = squared_distances(points.detach(), others.detach()).argmin(2)[0]
    return root((points - others[nearest.index(0), nearest]).sqr().sum(2))


def chamfer_loss(
    pc1: Var, pc2: Var, reduction: str | None = "mean", dims: str = "BNC", bidirectional: bool = False
) -> Var:
    """The Euclidean distance from each point of `pc1` to the nearest of `pc2`, reduced over points and batch.

    `bidirectional` adds the same from `pc2` to `pc1`.
    """
    first, second = points_first("chamfer_loss", pc1, pc2, dims)
    loss = reduced("chamfer_loss", _to_nearest(first, second), reduction)
    return loss + reduced("chamfer_loss", _to_nearest(second, first), reduction) if bidirectional else loss


class ChamferLoss(Module):
    """`chamfer_loss` as a layer."""

    def __init__(self, reduction: str | None = "mean", dims: str = "BNC", bidirectional: bool = False) -> None:
        self.reduction, self.dims, self.bidirectional = reduction, dims, bidirectional

    def execute(self, pc1: Var, pc2: Var) -> Var:
        return chamfer_loss(pc1, pc2, self.reduction, self.dims, self.bidirectional)
