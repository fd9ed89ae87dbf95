"""Sparse arrays as lists of coordinates and values. Gradients reach the values."""

from collections.abc import Sequence

from . import _core
from ._core import Var

__all__ = ["SparseVar", "sparse_array", "spmm"]


class SparseVar:
    """An array of `shape` with `values` [n] at `indices` [axes, n]. Values at one index add up."""

    def __init__(self, indices: Var, values: Var, shape: Sequence[int]) -> None:
        self.indices, self.values, self.shape = indices, values, _core.NanoVector(shape)
        self.ndim = len(self.shape)
        if values.ndim != 1 or indices.shape != (self.ndim, values.shape[0]):
            found = f"the indices have shape {indices.shape} and the values {values.shape}"
            raise ValueError(f"SparseVar: {found}; expected [{self.ndim}, n] and [n]")

    def _indices(self) -> Var:
        return self.indices

    def _values(self) -> Var:
        return self.values

    def t(self) -> "SparseVar":
        """With the last two axes swapped."""
        order = [*range(self.ndim - 2), *reversed(range(self.ndim)[-2:])]
        return SparseVar(self.indices[order], self.values, [self.shape[axis] for axis in order])

    def to_dense(self) -> Var:
        """The same array as a Var."""
        return self.values.new_zeros(self.shape).setitem(tuple(self.indices.unbind()), self.values, "add")


def sparse_array(indices: Var, values: Var, shape: Sequence[int]) -> SparseVar:
    """A `SparseVar`."""
    return SparseVar(indices, values, shape)


def spmm(spase_x: SparseVar, y: Var) -> Var:
    """The product of a sparse matrix and a dense one. The work is the number of values times y's columns.

    >>> x = sparse_array(jt.array([[0, 1], [1, 0]]), jt.array([2.0, 3.0]), (2, 2))
    >>> spmm(x, jt.array([[1.0], [10.0]])).tolist()
    [[20.0], [3.0]]
    """
    if spase_x.ndim != 2 or y.ndim != 2 or spase_x.shape[1] != y.shape[0]:
        raise ValueError(f"spmm: the shapes are {spase_x.shape} and {y.shape}; expected [M, K] and [K, N]")
    rows, columns = spase_x.indices.unbind()
    terms = spase_x.values.unsqueeze(1) * y[columns]
    return terms.new_zeros((spase_x.shape[0], y.shape[1])).setitem(rows, terms, "add")
