"""Linear algebra over the last two axes, with gradients. Leading axes are a batch.

A matrix that has no answer, such as a singular one in `inv`, raises ValueError at the next wait.
"""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeVar

from . import _core
from ._complex import ComplexNumber, covered, float_parts, joined
from ._core import Var
from ._core import einsum as einsum
from ._typing import Ints

__all__ = [
    *("inv", "pinv", "det", "slogdet", "solve", "cholesky", "qr", "svd", "eig", "eigh", "einsum"),
    *("svdvals", "eigvalsh", "matrix_power", "matrix_rank", "cond", "norm", "vector_norm", "matrix_norm"),
    *("complex_inv", "complex_qr", "complex_svd", "complex_eig"),
]

_Matrix = TypeVar("_Matrix", Var, ComplexNumber)


def _like(x: Var | ComplexNumber, result: Var) -> Any:
    """Returns a result as a ComplexNumber if the matrix x is one."""
    return covered(result, float_parts(x)) if isinstance(x, ComplexNumber) else result


def inv(x: _Matrix) -> _Matrix:
    """The inverse.

    >>> jt.linalg.inv(jt.array([[2.0, 0.0], [0.0, 4.0]])).tolist()
    [[0.5, 0.0], [0.0, 0.25]]
    """
    return _like(x, _core._inv(joined(x)))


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
    q, r = _core._qr(joined(x))
    return _like(x, q), _like(x, r)


def svd(x: _Matrix) -> tuple[_Matrix, _Matrix, _Matrix]:
    """(u, s, vh) such that x is `(u * s) @ vh`, with s falling. The inner size is the lesser of x's two.

    >>> jt.linalg.svd(jt.array([[0.0, 2.0], [3.0, 0.0]]))[1].tolist()
    [3.0, 2.0]
    """
    u, s, vh = _core._svd(joined(x))
    return _like(x, u), _like(x, s), _like(x, vh)


def eig(x: Var | ComplexNumber) -> tuple[ComplexNumber, ComplexNumber]:
    """The eigenvalues, and the eigenvectors as columns of length 1.

    >>> jt.linalg.eig(jt.array([[0.0, -1.0], [1.0, 0.0]]))[0].imag.abs().round().tolist()
    [1.0, 1.0]
    """
    values, vectors = _core._eig(joined(x))
    return covered(values, float_parts(x)), covered(vectors, float_parts(x))


def eigh(x: Var) -> tuple[Var, Var]:
    """The rising eigenvalues, and the eigenvectors as columns, of the symmetric matrix with x's lower triangle.

    >>> jt.linalg.eigh(jt.array([[2.0, 1.0], [1.0, 2.0]]))[0].tolist()
    [1.0, 3.0]
    """
    return _core._eigh(x)


def svdvals(x: Var) -> Var:
    """The singular values, falling.

    >>> jt.linalg.svdvals(jt.array([[0.0, 2.0], [3.0, 0.0]])).tolist()
    [3.0, 2.0]
    """
    return _core._svdvals(x)


def eigvalsh(x: Var, UPLO: str = "L") -> Var:
    """The rising eigenvalues of the symmetric matrix with x's lower triangle, or for "U" its upper one.

    >>> jt.linalg.eigvalsh(jt.array([[2.0, 1.0], [9.0, 2.0]]), "U").tolist()
    [1.0, 3.0]
    """
    if UPLO not in ("L", "U"):
        raise ValueError(f'eigvalsh: UPLO is {UPLO!r}; expected "L" or "U"')
    return _core._eigvalsh(x, UPLO == "U")


def matrix_power(x: Var, n: int) -> Var:
    """The product of n copies of x, or of its inverse if n is negative.

    >>> jt.linalg.matrix_power(jt.array([[1, 1], [1, 0]]), 10).tolist()
    [[89, 55], [55, 34]]
    """
    if not isinstance(n, SupportsIndex):
        raise TypeError(f"matrix_power: n is {n!r}; expected an integer")
    return _core._matrix_power(x, n)


def matrix_rank(
    x: Var, tol: float | None = None, hermitian: bool = False, *, atol: float | None = None, rtol: float | None = None
) -> Var:
    """How many singular values exceed both `atol` and `rtol` times the largest. `tol` is NumPy's name for `atol`.

    Unless `atol` is positive, `rtol` defaults to the dtype's epsilon times the longer side. If `hermitian`, only the
    lower triangle is read.

    >>> jt.linalg.matrix_rank(jt.array([[1.0, 2.0], [2.0, 4.0]])).item()
    1
    """
    if tol is None:
        return _core._matrix_rank(x, atol or 0, rtol, bool(hermitian))
    if atol is not None or rtol is not None:
        raise TypeError("matrix_rank: give either tol, or atol and rtol")
    return _core._matrix_rank(x, tol, 0, bool(hermitian))


def cond(x: Var, p: float | str | None = None) -> Var:
    """The condition number: x's `matrix_norm` of order `p`, by default 2, times its inverse's. It is inf if singular.

    >>> jt.linalg.cond(jt.array([[4.0, 0.0], [0.0, 0.5]])).item()
    8.0
    """
    return _core._cond(x, 2 if p is None else p)


def vector_norm(x: Var, ord: float = 2, dim: Ints | None = None, keepdim: bool = False) -> Var:
    """The norm of the elements along `dim`, or of all of them. An `ord` of 0 counts those that are not 0.

    >>> jt.linalg.vector_norm(jt.array([[3.0], [4.0]])).item()
    5.0
    """
    if isinstance(ord, str):
        raise ValueError(f"vector_norm: the order is {ord!r}; expected a number")
    return _core.norm(x, ord, dim, keepdim)


def matrix_norm(x: Var, ord: float | str = "fro", dim: Ints = (-2, -1), keepdim: bool = False) -> Var:
    """The norm of the matrices whose rows and columns lie along `dim`.

    "fro" is the root of the sum of squares, and "nuc" the sum of the singular values. 2 is the largest singular value,
    1 the largest sum of a column's magnitudes, and inf of a row's. Their negatives take the smallest.

    >>> jt.linalg.matrix_norm(jt.array([[1.0, -2.0], [3.0, 4.0]]), 1).item()
    6.0
    """
    return _core._matrix_norm(x, ord, dim, keepdim)


def norm(x: Var, ord: float | str | None = None, dim: Ints | None = None, keepdim: bool = False) -> Var:
    """`vector_norm` along one axis, or `matrix_norm` along two. Without `ord`, it is the root of the sum of squares.

    >>> jt.linalg.norm(jt.array([[3.0, 4.0]]), dim=1).item()
    5.0
    """
    if ord is None:
        return vector_norm(x, 2, dim, keepdim)
    axes = range(x.ndim) if dim is None else dim if isinstance(dim, Sequence) else [dim]
    if len(axes) not in (1, 2):
        raise ValueError(f"norm: an order needs one axis or two, but there are {len(axes)}; name them in dim")
    return (vector_norm if len(axes) == 1 else matrix_norm)(x, ord, tuple(axes), keepdim)  # type: ignore[arg-type]


# Jittor's names for the same functions of a ComplexNumber.
complex_inv, complex_qr, complex_svd, complex_eig = inv, qr, svd, eig
