import numpy as np
import torch
import torch.nn.functional as F

import jute as jt

from .row import ALL, BITS, FLOATS, INTEGERS, ODD, SINGLE, WIDE, Given, Index, Input, M, N, X, op
from .tolerance import SUM, terms

A, CUBE, SHORT = X(N, M), X(N, 5, M), X(N, 4)
FILLED = (ODD, SINGLE)
REPEATS = Input((N, M), lambda rng, shape: rng.integers(-4, 5, shape))
STAIRS = Input((N, M), lambda rng, shape: np.sort(rng.integers(0, 9, shape)))


def swapped(function):
    return lambda *arguments, **keywords: function(*arguments, **keywords)[::-1]


def by_numpy(ufunc):
    return lambda x: ufunc.reduce(x.long().numpy(), 1)


def stable_sort(x, dim=-1, descending=False):
    return torch.sort(x, dim=dim, descending=descending, stable=True)


def first_of_larger(a, b):
    return tuple(jt.where(b[0] > a[0], later, earlier) for earlier, later in zip(a, b, strict=True))


def scanned_from_the_end(x):
    return x.flip(1).cumsum(1).flip(1) - x


def nearest_points(queries, points):
    return [part[..., :2] for part in stable_sort(((queries[:, :, None] - points[:, None]) ** 2).sum(-1))]


def apart(x):
    chosen = []
    for i, value in enumerate(x[:, 0].tolist()):
        if all(abs(value - x[j, 0]) >= 0.75 for j in chosen):
            chosen.append(i)
    return np.array(chosen, "int64")


REDUCTIONS = [
    *(op(name, CUBE, (0, 2), True, like=torch.sum, dtypes=ALL, scale=SUM) for name in ("sum", "reduce_add")),
    op("sum", A, like=torch.sum, dtypes=WIDE, scale=SUM),
    op("mean", CUBE, 1, like=torch.mean, dtypes=ALL, scale=SUM),
    *(op(name, SHORT, 1, like=torch.prod, dtypes=ALL, widens=True) for name in ("prod", "reduce_multiply")),
    *(op(name, A, -1, like=torch.amax, dtypes=ALL, widens=True) for name in ("max", "reduce_maximum")),
    *(op(name, A, -1, like=torch.amin, dtypes=ALL, widens=True) for name in ("min", "reduce_minimum")),
    *(op(name, CUBE, (1, 2), like=getattr(torch, name), dtypes=ALL) for name in ("amax", "amin")),
    op("count_nonzero", REPEATS, 1, like=torch.count_nonzero, dtypes=ALL, gradient=False),
    *(op(name, X(N, 2), 1, like=getattr(torch, name), dtypes=ALL, gradient=False) for name in ("any", "all")),
    *(
        op(f"reduce_{name}", X(N, 2), 1, equals=by_numpy(getattr(np, name)), dtypes=BITS)
        for name in (f"{kind}_{how}" for kind in ("logical", "bitwise") for how in ("and", "or", "xor"))
    ),
    op("logsumexp", CUBE, (1, 2), like=torch.logsumexp),
    op("var", CUBE, 1, equals=lambda x: x.numpy().var(1)),
    op("std", CUBE, 1, equals=lambda x: x.numpy().std(1, ddof=1).clip(1e-3)),
    op("norm", CUBE, 2, (1, 2), like=torch.linalg.vector_norm),
    op("norm", A, 3, -1, like=torch.linalg.vector_norm, dtypes=WIDE),
    op("reduce", A, "add", 1, equals=lambda x: x.sum(1), dtypes=ALL, scale=SUM),
    op("reduce", X(N, M, low=-0.5, high=0.5), lambda a, b: a + b + a * b, 1, init=1, dtypes=WIDE,
       equals=lambda x: 2 * (x + 1).prod(1) - 1, scale=terms("1 is taken from a product", lambda _: 1)),
    op("reduce", X(N, 7), call=lambda f, x: f((x, x.index(1)), first_of_larger, 1), equals=lambda x: x.max(1),
       dtypes=("float32",), gradient=False),
    op("argmax", A, 1, like=swapped(torch.max)),
    op("argmin", CUBE, 1, True, like=swapped(torch.min)),
    op("arg_reduce", A, "max", 1, equals=lambda x: x.max(1)[::-1]),
    op("histc", A, 6, -2, 2, like=torch.histc, gradient=False, widens=True),
    op("histc", A, 4, like=torch.histc, dtypes=WIDE, gradient=False, sizes=FILLED),
    op("cumsum", A, 1, like=torch.cumsum, dtypes=ALL, scale=SUM),
    op("cumsum", CUBE, 1, exclusive=True, reverse=True, equals=scanned_from_the_end, dtypes=WIDE, scale=SUM),
    op("cummax", A, 1, like=torch.cummax, dtypes=ALL),
    op("cummin", CUBE, 1, like=torch.cummin, dtypes=WIDE),
    op("cumprod", SHORT, 1, like=torch.cumprod, dtypes=ALL),
    op("cumprod", SHORT, exclusive=True, equals=lambda x: F.pad(x.cumprod(1), (1, -1), value=1), dtypes=WIDE),
]  # fmt: skip

ORDER = [
    op("sort", A, like=stable_sort, dtypes=ALL),
    op("argsort", CUBE, 1, True, like=swapped(stable_sort), dtypes=ALL),
    op("topk", X(N, 19), 3, equals=lambda x: [part[:, :3] for part in stable_sort(x, 1, True)]),
    op("kthvalue", CUBE, 2, 1, equals=lambda x: [part[:, 1] for part in stable_sort(x, 1)]),
    op("median", A, 1, equals=lambda x: x.median(1).values),
    op("median", X(N, 4), like=torch.median, dtypes=WIDE, sizes=FILLED),
    op("median", Given([[1, np.nan, 2], [3, 1, 2]]), 1, equals=lambda x: x.median(1).values, dtypes=FLOATS,
       gradient=False),
    op("searchsorted", STAIRS, X(N, 7, low=0, high=9), like=torch.searchsorted, gradient=False),
    op("searchsorted", Given([1, 2, 2, 3, np.nan]), Given([[2, np.nan, 0, 4]]), True, dtypes=WIDE, gradient=False,
       equals=lambda row, values: np.searchsorted(row.numpy(), values.numpy(), "right")),
    op("unique", REPEATS, return_inverse=True, return_counts=True, like=torch.unique, dtypes=ALL, gradient=False),
    op("unique", X(M), like=torch.unique, dtypes=WIDE),
    op("unique", X(2, M), True, True, 1, dtypes=("bool", "int64"), host="with `dim`, the order of the slices",
       equals=lambda x: torch.unique(x, return_inverse=True, return_counts=True, dim=1)),
    op("unique_consecutive", STAIRS, True, True, like=torch.unique_consecutive, dtypes=ALL, gradient=False),
    op("unique_consecutive", X(M), like=torch.unique_consecutive, dtypes=WIDE),
    op("unique_consecutive", X(2, M), True, True, 1, like=torch.unique_consecutive, dtypes=("bool",)),
    op("isin", REPEATS, Given([3, 1, 3, 0]), like=torch.isin, gradient=False),
    op("in_top_k", X(N, 5), Index(N, high=5), 2, gradient=False,
       equals=lambda x, t: (x > x.gather(1, t[:, None])).sum(1) < 2),
    op("knn", X(N, M, 3), X(N, 6, 3), 2, equals=nearest_points, dtypes=INTEGERS + WIDE),
    op("nonzero", REPEATS, like=torch.nonzero, dtypes=ALL, gradient=False),
    op("where", REPEATS, equals=lambda x: torch.where(x != 0), dtypes=("float32",), gradient=False),
    op("candidate", X(M, 2), "abs(@x(i,0) - @x(j,0)) < 0.75", equals=apart, gradient=False, host="the greedy choice"),
]  # fmt: skip

FAMILIES = {"Reductions and scans": REDUCTIONS, "Sorting and searching": ORDER}
