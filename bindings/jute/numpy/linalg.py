"""`numpy.linalg`. Products and norms are lazy. Factorisations run at the call, in NumPy's LAPACK."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError as LinAlgError

from . import _elementwise as each
from . import _manipulation, _products, _reductions
from ._dispatch import SMALL, Unsupported, as_dtype, implements, in_numpy, operand, promoted
from ._host import attribute_of, on_host
from ._native import ArrayLike, Axes, DTypeLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray

_theirs: Any = numpy.linalg
_results: Any = _theirs._linalg


def _inexact(a: ArrayLike) -> ndarray:
    x = operand(a)
    return x if x.dtype.kind in "fc" else as_dtype(x, float)


def _solve(a: ArrayLike, b: ArrayLike) -> ndarray:
    matrix, right = promoted(_inexact(a), _inexact(b))
    if right.ndim == 1:
        return _solve(matrix, right[:, None])[..., 0]
    batch = numpy.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
    return native.solve(*(_manipulation.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, right)))


def _qr(a: ArrayLike, mode: str = "reduced") -> Any:
    if mode != "reduced":
        raise Unsupported
    return _results.QRResult(*native.qr(_inexact(a)))


def _svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    x = _inexact(a)
    if compute_uv and full_matrices and x.shape[-1] != x.shape[-2]:
        raise Unsupported
    factors = _results.SVDResult(*native.svd(x))
    return factors if compute_uv else factors.S


def _eigh(a: ArrayLike, UPLO: str = "L") -> Any:
    return _results.EighResult(*native.eigh(_inexact(a) if UPLO == "L" else _inexact(a).mT))


def _pinv(a: ArrayLike, *cutoffs: Any, **options: Any) -> ndarray:
    if cutoffs or options:
        raise Unsupported
    return native.pinv(_inexact(a))


inv = on_host(_theirs.inv, lambda a: native.inv(_inexact(a)))
det = on_host(_theirs.det, lambda a: native.det(_inexact(a)))
slogdet = on_host(_theirs.slogdet, lambda a: _results.SlogdetResult(*native.slogdet(_inexact(a))))
cholesky = on_host(_theirs.cholesky, lambda a, *, upper=False: native.cholesky(_inexact(a), upper))
solve, pinv = on_host(_theirs.solve, _solve), on_host(_theirs.pinv, _pinv)
qr, svd, eigh = on_host(_theirs.qr, _qr), on_host(_theirs.svd, _svd), on_host(_theirs.eigh, _eigh)
svdvals = on_host(_theirs.svdvals, lambda x: _svd(x, compute_uv=False))
eigvalsh = on_host(_theirs.eigvalsh, lambda a, UPLO="L": _eigh(a, UPLO).eigenvalues)
lstsq = on_host(_theirs.lstsq)
matrix_rank, cond = on_host(_theirs.matrix_rank), on_host(_theirs.cond)


def _complex(x: ndarray) -> ndarray:
    return as_dtype(x, numpy.promote_types(x.dtype, numpy.complex64))


@implements(_theirs)
def eig(a: ArrayLike) -> Any:
    """As `numpy.linalg.eig`, but the results are complex even if every eigenvalue is real, as the standard says."""
    return _results.EigResult(*map(_complex, in_numpy(_theirs.eig, (operand(a),), {}, native.Calling.read_only)))


@implements(_theirs)
def eigvals(a: ArrayLike) -> ndarray:
    """The eigenvalues of `eig`."""
    return _complex(in_numpy(_theirs.eigvals, (operand(a),), {}, native.Calling.read_only))


@implements(_theirs)
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    return _products.matmul(x1, x2)


@implements(_theirs)
def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: Any = 2) -> ndarray:
    return _products.tensordot(x1, x2, axes)


@implements(_theirs)
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    return _products.vecdot(x1, x2, axis=axis)


@implements(_theirs)
def outer(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    if (operand(x1).ndim, operand(x2).ndim) != (1, 1):
        raise Unsupported
    return _products.outer(x1, x2)


@implements(_theirs)
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    if (operand(x1).shape[axis], operand(x2).shape[axis]) != (3, 3):
        raise Unsupported
    return _products.cross(x1, x2, axis=axis)


@implements(_theirs)
def matrix_transpose(x: ArrayLike, /) -> ndarray:
    return _manipulation.matrix_transpose(x)


@implements(_theirs)
def diagonal(x: ArrayLike, /, *, offset: int = 0) -> ndarray:
    return _manipulation.diagonal(x, offset, -2, -1)


@implements(_theirs)
def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> ndarray:
    return _reductions.trace(x, offset, -2, -1, dtype)


@implements(_theirs)
def matrix_power(a: ArrayLike, n: int) -> ndarray:
    x, exponent = operand(a), operator.index(n)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2] or exponent == 0:
        raise Unsupported
    x, exponent = (inv(x), -exponent) if exponent < 0 else (x, exponent)
    result = x.copy()
    for bit in f"{exponent:b}"[1:]:
        result = result @ result @ x if bit == "1" else result @ result
    return result


def _vector_norm(x: ndarray, order: Any, axes: tuple[int, ...], keepdims: bool) -> ndarray:
    sizes = each.absolute(x)
    if order in (math.inf, -math.inf):
        return (_reductions.max if order > 0 else _reductions.min)(sizes, axes, keepdims=keepdims)
    if order == 0:
        return _reductions.sum(x != 0, axes, sizes.dtype, keepdims=keepdims)
    if order in (None, 2):
        return each.sqrt(_reductions.sum(each.square(sizes if x.dtype.kind == "c" else x), axes, keepdims=keepdims))
    total = _reductions.sum(sizes if order == 1 else sizes**order, axes, keepdims=keepdims)
    return total if order == 1 else total ** (1 / order)


@implements(_theirs, eager=SMALL)
def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> ndarray:
    array = _inexact(x)
    axes = tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)
    is_euclidean = (ord is None and (axis is None or len(axes) == 2)) or (ord in ("fro", "f") and len(axes) == 2)
    if array.size == 0 or not (is_euclidean or (len(axes) == 1 and not isinstance(ord, str))):
        raise Unsupported
    return _vector_norm(array, None if is_euclidean else ord, axes, keepdims)


@implements(_theirs)
def vector_norm(x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> ndarray:
    array = _inexact(x)
    if array.size == 0:
        raise Unsupported
    axes = tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)
    return _vector_norm(array, ord, axes, keepdims)


@implements(_theirs)
def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> ndarray:
    return norm(x, ord, (-2, -1), keepdims)


__all__ = list(numpy.linalg.__all__)


def __getattr__(name: str) -> Any:
    return attribute_of(numpy.linalg, name)
