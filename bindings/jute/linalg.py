"""Linear algebra over the last two axes, with gradients. Leading axes are a batch.

A matrix that has no answer, such as a singular one in `inv`, raises ValueError at the next wait.
"""

from typing import TypeVar

from . import _core
from ._complex import ComplexNumber
from ._core import Var
from ._core import einsum as einsum

__all__ = [
    *("inv", "pinv", "det", "slogdet", "solve", "cholesky", "qr", "svd", "eig", "eigh", "einsum"),
    *("complex_inv", "complex_qr", "complex_svd", "complex_eig"),
]

_Matrix = TypeVar("_Matrix", Var, ComplexNumber)


def inv(x: _Matrix) -> _Matrix:
    """The inverse.

    >>> jt.linalg.inv(jt.array([[2.0, 0.0], [0.0, 4.0]])).tolist()
    [[0.5, 0.0], [0.0, 0.25]]
    """
    return _core._inv(x)


def pinv(x: Var) -> Var:
    """The Moore-Penrose inverse. Singular values that are only rounding errors count as 0.

    >>> jt.linalg.pinv(jt.array([[2.0, 0.0]])).tolist()
    [[0.5], [0.0]]
    """
    return _core._pinv(x)


def det(x: Var) -> Var:
    """The determinant.

    >>> jt.linalg.det(jt.array([[1.0, 2.0], [3.0, 4.0]])).item()
    -2.0
    """
    return _core._det(x)


def slogdet(x: Var) -> tuple[Var, Var]:
    """The determinant's sign and the log of its magnitude, which cannot overflow.

    >>> [part.item() for part in jt.linalg.slogdet(jt.array([[0.0, 1.0], [1.0, 0.0]]))]
    [-1.0, 0.0]
    """
    return _core._slogdet(x)


def solve(a: Var, b: Var) -> Var:
    """x such that `a @ x` is b. That holds vectors if it has one axis or a's shape without the last, else matrices.

    >>> jt.linalg.solve(jt.array([[2.0, 0.0], [0.0, 4.0]]), jt.array([2.0, 2.0])).tolist()
    [1.0, 0.5]
    """
    return _core._solve(a, b)


def cholesky(x: Var, upper: bool = False) -> Var:
    """The triangle L such that `L @ L.t()` is the positive definite x, or with `upper` its transpose.

    >>> jt.linalg.cholesky(jt.array([[4.0, 2.0], [2.0, 10.0]])).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    return _core._cholesky(x, upper)


def qr(x: _Matrix) -> tuple[_Matrix, _Matrix]:
    """(q, r): orthonormal columns, and an upper triangle. The inner size is the lesser of x's two.

    >>> jt.linalg.qr(jt.array([[3.0], [4.0]]))[1].item()
    -5.0
    """
    return _core._qr(x)


def svd(x: _Matrix) -> tuple[_Matrix, _Matrix, _Matrix]:
    """(u, s, vh) such that x is `(u * s) @ vh`, with s falling. The inner size is the lesser of x's two.

    >>> jt.linalg.svd(jt.array([[0.0, 2.0], [3.0, 0.0]]))[1].tolist()
    [3.0, 2.0]
    """
    u, s, vh = _core._svd(x)
    if isinstance(x, ComplexNumber):
        return u, ComplexNumber(s), vh
    return u, s, vh


def eig(x: Var | ComplexNumber) -> tuple[ComplexNumber, ComplexNumber]:
    """The eigenvalues, and the eigenvectors as columns of length 1.

    >>> jt.linalg.eig(jt.array([[0.0, -1.0], [1.0, 0.0]]))[0].imag.abs().round().tolist()
    [1.0, 1.0]
    """
    return _core._eig(x if isinstance(x, ComplexNumber) else ComplexNumber(x))


def eigh(x: Var) -> tuple[Var, Var]:
    """The rising eigenvalues, and the eigenvectors as columns, of the symmetric matrix with x's lower triangle.

    >>> jt.linalg.eigh(jt.array([[2.0, 1.0], [1.0, 2.0]]))[0].tolist()
    [1.0, 3.0]
    """
    return _core._eigh(x)


# Jittor's names for the same functions of a ComplexNumber.
complex_inv, complex_qr, complex_svd, complex_eig = inv, qr, svd, eig
