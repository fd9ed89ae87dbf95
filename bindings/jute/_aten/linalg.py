"""Translations of factorisations and solvers.

A matrix that has no answer gives a status, for which PyTorch raises its own error. Singular vectors and eigenvectors
stay with PyTorch: their signs are arbitrary, and its LAPACK chooses others than jute's.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .. import _core
from .._core import Var
from .layers import addmm
from .table import cast, require, translates
from .tensors import Layout

aten = torch.ops.aten


def _transposed(x: Var, condition: bool = True) -> Var:
    return _core.transpose(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)) if condition else x


def _identity(rows: int, columns: int, like: Var) -> Var:
    return _core.eye(rows, columns, str(like.dtype))


def _require_no_check(check_errors: bool) -> None:
    require(not check_errors, "check_errors=False")


@translates("addbmm")
def addbmm(out: Layout, bias: Var, a: Var, b: Var, **factors: float) -> Var:
    batch, rows, inner = a.shape
    a, b = _core.reshape(_core.transpose(a, (1, 0, 2)), (rows, batch * inner)), _core.flatten(b, 0, 1)
    return addmm(out, bias, a, b, **factors)


# Triangles.


@translates("linalg_solve_triangular")
def solve_triangular(out: Any, a: Var, b: Var, upper: bool, left: bool = True, unitriangular: bool = False) -> Var:
    x = _core._solve_triangular(_transposed(a, not left), _transposed(b, not left), upper == left, unitriangular)
    return _transposed(x, not left)


@translates("triangular_solve")
def triangular_solve(outs: Any, b: Var, a: Var, upper: bool = True, transpose: bool = False, unit: bool = False) -> Any:
    x = solve_triangular(None, _transposed(a, transpose), b, upper != transpose, True, unit)
    return x, _core.broadcast(a, outs[1].shape)


@translates("linalg_cholesky_ex")
def cholesky(outs: Any, a: Var, upper: bool = False, check_errors: bool = False) -> Any:
    _require_no_check(check_errors)
    lower, status = _core._try_cholesky(_transposed(a, upper))
    return _transposed(lower, upper), status


@translates("cholesky_solve")
def cholesky_solve(out: Layout, b: Var, factor: Var, upper: bool = False) -> Var:
    lower = _transposed(factor, upper)
    return solve_triangular(out, _transposed(lower), solve_triangular(out, lower, b, False), True)


# LU.


@translates("linalg_lu_factor_ex")
def lu_factor(outs: Any, a: Var, pivot: bool = True, check_errors: bool = False) -> Any:
    _require_no_check(check_errors)
    require(pivot, "pivoting")
    return _core._lu_factor(a)


@translates("lu_unpack")
def lu_unpack(
    outs: Sequence[Layout], factors: Var, pivots: Var, unpacks_data: bool = True, unpacks_pivots: bool = True
) -> Any:
    rows, inner = factors.shape[-2], min(factors.shape[-2], factors.shape[-1])
    order = _core.unsqueeze(_core._row_order(pivots, rows), -2)
    permutation = order == _core.index((rows, 1), 0, "int64")
    lower = _core.tril(_core.narrow(factors, -1, 0, inner), -1) + _identity(rows, inner, factors)
    upper = _core.triu(_core.narrow(factors, -2, 0, inner))
    nothing = _core.zeros(0)
    return permutation if unpacks_pivots else nothing, *((lower, upper) if unpacks_data else (nothing, nothing))


translates("linalg_lu")(lambda outs, a, pivot=True: lu_unpack(outs, *lu_factor(outs, a, pivot)[:2]))


@translates("linalg_lu_solve")
def lu_solve(out: Any, factors: Var, pivots: Var, b: Var, left: bool = True, adjoint: bool = False) -> Var:
    return _transposed(_core._lu_solve(factors, pivots, _transposed(b, not left), adjoint == left), not left)


@translates("linalg_inv_ex")
def inverse(outs: Any, a: Var, check_errors: bool = False) -> Any:
    factors, pivots, status = lu_factor(outs, a, True, check_errors)
    return lu_solve(None, factors, pivots, _identity(a.shape[-1], a.shape[-1], a)), status


# Others.


@translates("linalg_qr")
def qr(outs: Sequence[Layout], a: Var, mode: str = "reduced") -> Any:
    require(a.dtype in ("float32", "float64"), "real matrices")
    q, r = _core._qr(a)
    return _core.zeros(0) if mode == "r" else q, r


@translates("linalg_pinv.atol_rtol_tensor")
def pinv(out: Layout, a: Var, atol: Var | None = None, rtol: Var | None = None, hermitian: bool = False) -> Var:
    require(a.dtype in ("float32", "float64"), "real matrices")
    u, s, vh = _core._svd(_core.tril(a) + _transposed(_core.tril(a, -1)) if hermitian else a)
    least = cast(0, out.var_dtype) if atol is None else _core.unsqueeze(cast(atol, out.var_dtype), -1)
    rounding = cast(torch.finfo(out.dtype).eps * max(out.shape[-2:]), out.var_dtype)
    share = _core.ternary(least > 0, 0, rounding) if rtol is None else _core.unsqueeze(cast(rtol, out.var_dtype), -1)
    inverses = _core.ternary(s > _core.maximum(least, share * _core.narrow(s, -1, 0, 1)), 1 / s, 0)
    return _core.matmul(_transposed(vh) * _core.unsqueeze(inverses, -2), _transposed(u))


# These also return the factors that PyTorch's gradient reads. Which those are depends on strides, which a Var lacks.


@functools.cache
def _factorises_transpose(operator: Any) -> bool:
    """Asks PyTorch what it does with a row-major matrix, since its versions differ."""
    with _disable_current_modes():
        a = torch.tensor([[1, 2], [3, 4]], dtype=torch.float32, device="cpu")
        factors = operator(a, a)[1] if operator is aten._linalg_solve_ex else operator(a)[-2]
        return bool(factors[0, 0] == 2)


def _solve(a: Any, b: Any, left: bool = True, check_errors: bool = False) -> Any:
    if check_errors or a.is_complex() or _factorises_transpose(aten._linalg_solve_ex):
        return NotImplemented
    factors, pivots, status = aten.linalg_lu_factor_ex(a)
    if b.ndim == 1 or (b.ndim == a.ndim - 1 and b.shape == a.shape[:-1]):
        return aten.linalg_lu_solve(factors, pivots, b[..., None], left=left)[..., 0], factors, pivots, status
    return aten.linalg_lu_solve(factors, pivots, b, left=left), factors, pivots, status


def _determinant(operator: Any, a: Any) -> Any:
    if a.is_complex():
        return NotImplemented
    factors, pivots, _ = aten.linalg_lu_factor_ex(a.mT if a.is_contiguous() and _factorises_transpose(operator) else a)
    diagonal = factors.diagonal(0, -2, -1)
    # Each exchange of rows changes the sign.
    terms = torch.where(pivots == torch.arange(1, a.shape[-1] + 1, device=a.device), diagonal, -diagonal)
    if operator is aten._linalg_det:
        return terms.prod(-1), factors, pivots
    return terms.sign().prod(-1), terms.abs().log().sum(-1), factors, pivots


DECOMPOSITIONS: dict[Any, Any] = {
    aten._linalg_solve_ex.default: _solve,
    aten._linalg_det.default: functools.partial(_determinant, aten._linalg_det),
    aten._linalg_slogdet.default: functools.partial(_determinant, aten._linalg_slogdet),
}
