"""Reductions, scans, sorts and searches."""

import numpy as np
import pytest

import jute as jt

from .support import ABOVE_ONE, CUBE, MASK, ROW, SIGNED, SPARSE, SQUARE, UNIT, A, M, N, Typed, cases, check, refusals, v

BITS = np.int32([[7, 6, 15], [5, 12, 13]])
FLAGS = np.int32([[0, 3, -2], [0, 0, 5], [1, 4, 2]])

# name: input, reference, and the name of the operation in Var.reduce. A logical result keeps its input's int32.
REDUCTIONS = {
    "all_": (FLAGS, np.logical_and.reduce, "logical_and"),
    "any_": (SPARSE, np.logical_or.reduce, "logical_or"),
    "max": (A, np.max, "maximum"),
    "mean": (A, np.mean, "mean"),
    "min": (A, np.min, "minimum"),
    "prod": (A, np.prod, "multiply"),
    "reduce_add": (M, np.sum, None),
    "reduce_bitwise_and": (BITS, np.bitwise_and.reduce, "bitwise_and"),
    "reduce_bitwise_or": (M, np.bitwise_or.reduce, "bitwise_or"),
    "reduce_bitwise_xor": (M, np.bitwise_xor.reduce, "bitwise_xor"),
    "reduce_logical_xor": (FLAGS, np.logical_xor.reduce, "logical_xor"),
    "reduce_maximum": (-M, np.max, None),
    "sum": (A, np.sum, "add"),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reduction(name):
    data, reference, op = REDUCTIONS[name]

    def want(axis, keepdims=False):
        result = reference(data, axis=axis, keepdims=keepdims)
        return result.astype("int32") if result.dtype == bool else result

    method, function = getattr(v(data), name), getattr(jt, name)
    results = method(), method(-1), method(dims=(1, 0)), function(v(data), dim=0, keepdims=True)
    check(results, (want(None), want(1), want(None), want(0, keepdims=True)))
    check(method(dims_mask=0b10, keepdims_mask=0), want(1))
    check(method(dims_mask=0b11, keepdims_mask=0b11), want(None, keepdims=True))
    if op:
        check(jt.reduce(v(data), op=op, dims=(1,), keepdims=False), want(1))


TIES = np.float32([[1, 5, 5], [2, 2, 7]])
SHUFFLED_KEYS = np.arange(40, dtype="float32") * 5 % 3
ORDER = np.argsort(CUBE, 1)
SORTED = np.sort(CUBE, 1)
STAIRS = np.float32([[1, 2, 2, 5], [0, 3, 4, 4]])
PROBES = np.float32([[2, 0, 6], [4, 3.5, 0]])
REPEATS = np.int32([[4, -1, 4], [9, -1, 4]])


@cases(
    # The argmax family returns (indices, values). The sort family returns (values, indices).
    ("argmax", lambda: jt.argmax(x=v(A), dim=1, keepdims=True), (A.argmax(1)[:, None], A.max(1)[:, None])),
    ("argmax:flat", lambda: v(A).argmax(None), (A.argmax(), A.max())),
    ("argmax:first_of_ties", lambda: v(TIES).argmax(1), ([1, 2], [5.0, 7.0])),
    ("argmin", lambda: jt.argmin(x=v(A), dim=0, keepdims=False), (A.argmin(0), A.min(0))),
    # The manual says that dim=-1 means the whole tensor. In Jittor it is the last axis.
    ("norm", lambda: jt.norm(v(A)), np.linalg.norm(A, axis=-1)),
    ("norm:keywords", lambda: (jt.norm(x=v(A), p=1, dim=0, keepdims=True, eps=1e-30), v(A).norm(1, 0, keepdim=True)),
     (abs(A).sum(0, keepdims=True),) * 2),
    ("std", lambda: jt.std(x=v(A)), A.std(ddof=1)),
    ("var", lambda: (jt.var(x=v(A)), v(A).var(dim=1, unbiased=True)), (A.var(), A.var(1, ddof=1))),
    ("var:dims", lambda: jt.var(v(CUBE), dims=(0, 2), keepdims=True), CUBE.var((0, 2), keepdims=True)),
    ("Var.arg_reduce", lambda: (jt.arg_reduce(v(A), op="min", dim=0, keepdims=False), v(A).arg_reduce("max", 1, True)),
     ((A.argmin(0), A.min(0)), (A.argmax(1)[:, None], A.max(1)[:, None]))),
    ("Var.argsort", lambda: v(A).argsort(), (A.argsort(), np.sort(A))),
    ("Var.argsort:keywords", lambda: jt.argsort(v(CUBE), dim=1, descending=True, dtype="int64"),
     (Typed(ORDER[:, ::-1], "int64"), SORTED[:, ::-1])),
    ("Var.all_:long_name", lambda: jt.reduce_logical_and(v(FLAGS), 1), [0, 0, 1]),
    ("Var.any_:long_name", lambda: jt.reduce_logical_or(v(SPARSE), 0, True), [[0, 1, 1]]),
    ("Var.mean:integers", lambda: v(M).mean(1), M.mean(1)),
    ("Var.min:tuple_as_dim", lambda: v(A).min(dim=(0, 1)), A.min()),
    ("Var.reduce", lambda: (v(A).reduce("add"), v(A).reduce("maximum", dim=0, keepdims=True)),
     (A.sum(), A.max(0, keepdims=True))),
    ("Var.sum:tuple_as_dim", lambda: v(CUBE).sum(dim=(0, 2)), CUBE.sum((0, 2))),
    ("Var.sum:bool", lambda: v(MASK).sum(), [3]),
    ("misc.all", lambda: (jt.misc.all(x=v(MASK), dim=0), v(MASK).all()), (MASK.all(0), [False])),
    ("misc.all_equal", lambda: (jt.misc.all_equal(a=v(M), b=v(M)), jt.all_equal(v(M), v(N))), (True, False)),
    ("misc.any", lambda: (jt.misc.any(x=v(MASK), dim=0), v(MASK).any()), (MASK.any(0), [True])),
    ("misc.cumprod", lambda: (jt.misc.cumprod(x=v(ABOVE_ONE), dim=0), v(ABOVE_ONE).cumprod()),
     (ABOVE_ONE.cumprod(0), ABOVE_ONE.cumprod(1))),
    ("misc.cumprod:signs", lambda: v(UNIT).cumprod(), UNIT.cumprod(1)),
    ("misc.cumsum", lambda: (jt.misc.cumsum(x=v(A), dim=0), v(M).cumsum()), (A.cumsum(0), M.cumsum(1))),
    ("misc.cumsum:negative_dim", lambda: v(CUBE).cumsum(-2), CUBE.cumsum(1)),
    ("misc.histc", lambda: jt.misc.histc(input=v(ROW), bins=3, min=0.0, max=6.0), [1.0, 1.0, 1.0]),
    ("misc.histc:own_range", lambda: jt.histc(v(ROW), 4), [2.0, 1.0, 1.0, 1.0]),
    ("misc.kthvalue", lambda: jt.misc.kthvalue(input=v(CUBE), k=2, dim=1), (SORTED[:, 1], ORDER[:, 1])),
    ("misc.kthvalue:keepdim", lambda: (v(A).kthvalue(1, keepdim=True), v(A).kthvalue(1, keepdims=True)),
     (([[-1.5], [-3.25]], [[0], [1]]),) * 2),
    ("misc.normalize", lambda: jt.misc.normalize(v(A)), A / np.linalg.norm(A, axis=1, keepdims=True)),
    ("misc.normalize:keywords", lambda: jt.normalize(input=v(A), p=1, dim=0, eps=1e-12), A / abs(A).sum(0)),
    ("misc.normalize:any_p", lambda: jt.normalize(v(A), p=3), A / np.linalg.norm(A, 3, axis=1, keepdims=True)),
    ("misc.numpy_cumprod", lambda: jt.misc.numpy_cumprod(a=v(SIGNED), dim=1), SIGNED.cumprod(1)),
    ("misc.numpy_cumsum", lambda: jt.misc.numpy_cumsum(x=v(A), dim=0), A.cumsum(0)),
    ("misc.searchsorted", lambda: jt.misc.searchsorted(sorted=v(STAIRS), values=v(PROBES)), [[1, 0, 4], [2, 2, 0]]),
    ("misc.searchsorted:right", lambda: jt.searchsorted(v(STAIRS[0]), v(PROBES), right=True), [[3, 0, 4], [3, 3, 0]]),
    ("misc.sort", lambda: (jt.misc.sort(input=v(CUBE), dim=1, descending=True), v(A).sort()),
     ((SORTED[:, ::-1], ORDER[:, ::-1]), (np.sort(A), A.argsort()))),
    ("misc.sort:stable", lambda: jt.sort(v(SHUFFLED_KEYS), stable=True),
     (np.sort(SHUFFLED_KEYS), SHUFFLED_KEYS.argsort(kind="stable"))),
    ("misc.topk", lambda: v(A).topk(2), ([[2.0, 0.25], [1.25, 0.75]], [[2, 1], [2, 0]])),
    ("misc.topk:smallest", lambda: jt.misc.topk(input=v(CUBE), k=2, dim=1, largest=False, sorted=True),
     (SORTED[:, :2], ORDER[:, :2])),
    ("misc.unique", lambda: jt.misc.unique(v(REPEATS)), [-1, 4, 9]),
    ("misc.unique:counts", lambda: jt.unique(input=v(REPEATS), return_inverse=True, return_counts=True),
     ([-1, 4, 9], [[1, 0, 1], [2, 0, 1]], [2, 3, 1])),
    ("misc.unique:dim", lambda: jt.unique(v([[5, 1], [2, 8], [5, 1]]), dim=0), [[2, 8], [5, 1]]),
    ("misc.unique:floats", lambda: jt.unique(v([0.5, 0.25, 0.5, 0.75])), [0.25, 0.5, 0.75]),
)  # fmt: skip
def test_values(call, want):
    check(call(), want)


@refusals(
    ("misc.all_equal:shapes", lambda: jt.all_equal(v(A), v(SQUARE))),
)
def test_bad_arguments_are_refused(call):
    with pytest.raises((ValueError, IndexError)):
        call()
