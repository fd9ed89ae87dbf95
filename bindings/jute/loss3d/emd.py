"""The cost of moving one cloud onto another, approximately."""

from .. import _core
from .._base.flags import no_grad
from .._core import Var
from .._module import Module
from ._clouds import points_first, reduced, root, squared_distances

__all__ = ["EarthMoverDistance", "earth_mover_distance"]

_EPS = 1e-9


def _transport_plan(squares: Var) -> Var:
    """How much goes from each point to each other. In rounds of widening reach, points offer what they have left."""
    batch, senders, receivers = squares.shape
    supply = _core.full((batch, senders, 1), max(receivers / senders, 1), squares.dtype)
    demand = _core.full((batch, 1, receivers), max(senders / receivers, 1), squares.dtype)
    plan = _core.zeros_like(squares)
    for sharpness in (*(4.0**power for power in range(7, -2, -1)), 0):
        appeal = (-sharpness * squares).exp() * demand
        offers = appeal * (supply / (appeal.sum(2, True) + _EPS))
        offered = offers.sum(1, True)
        moved = offers * _core.minimum(demand / (offered + _EPS), 1)
        plan += moved
        supply, demand = _core.relu(supply - moved.sum(2, True)), _core.relu(demand - offered)
    return plan


def earth_mover_distance(pc1: Var, pc2: Var, reduction: str | None = "mean", dims: str = "BNC") -> Var:
    """Each pair of clouds' sum of Euclidean distances between matched points, reduced over the batch.

    The matching is the soft one of Fan, Su and Guibas (2017), and a constant to the gradient. It suits clouds of about
    unit size, and gives somewhat more than the true distance.
    """
    squares = squared_distances(*points_first("earth_mover_distance", pc1, pc2, dims))
    with no_grad():
        plan = _transport_plan(squares)
    return reduced("earth_mover_distance", (plan * root(squares)).sum([1, 2]), reduction)


class EarthMoverDistance(Module):
    """`earth_mover_distance` as a layer."""

    def execute(self, pc1: Var, pc2: Var, reduction: str | None = "mean", dims: str = "BNC") -> Var:
        return earth_mover_distance(pc1, pc2, reduction, dims)
