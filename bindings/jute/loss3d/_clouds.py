"""Helpers for the distances between point clouds."""

from .._core import Var


def points_first(op: str, first: Var, second: Var, dims: str) -> tuple[Var, Var]:
    """Returns both clouds as [batch, points, coordinates]."""
    if dims not in ("BNC", "BCN"):
        raise ValueError(f'{op}: dims is {dims!r}; expected "BNC" or "BCN"')
    axis = dims.index("C")
    if not first.ndim == second.ndim == 3 or any(first.shape[k] != second.shape[k] for k in (0, axis)):
        raise ValueError(f"{op}: the shapes are {first.shape} and {second.shape}; expected {dims} with equal B and C")
    return (first, second) if dims == "BNC" else (first.transpose(1, 2), second.transpose(1, 2))


def squared_distances(first: Var, second: Var) -> Var:
    """Returns [batch, points of first, points of second]. It is elementwise, so it fuses and need not be stored."""
    terms = [(a.unsqueeze(2) - b.unsqueeze(1)).sqr() for a, b in zip(first.unbind(2), second.unbind(2), strict=True)]
    return sum(terms[1:], terms[0])


def root(squares: Var) -> Var:
    """The square root, with a gradient of 0 where two points coincide."""
    apart = squares != 0
    return apart.ternary(squares, 1).sqrt() * apart


def reduced(op: str, values: Var, reduction: str | None) -> Var:
    if reduction not in ("mean", "sum", "none", None):
        raise ValueError(f'{op}: reduction is {reduction!r}; expected "mean", "sum" or None')
    return values.mean() if reduction == "mean" else values.sum() if reduction == "sum" else values
