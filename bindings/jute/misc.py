"""The names that Jittor keeps in `misc`. The public ones are at the top level too."""

# ruff: noqa: F401, F811

from collections.abc import Callable, Iterable
from typing import Any

from . import (
    CTCLoss,
    Finfo,
    Var,
    all,
    all_equal,
    any,
    arange,
    arctan2,
    atan2,
    bernoulli,
    chunk,
    contiguous,
    cpu,
    cross,
    ctc_loss,
    cub_cumsum,
    cuda,
    cumprod,
    cumsum,
    deg2rad,
    diag,
    diagonal,
    expand,
    expm1,
    finfo,
    flip,
    from_torch,
    gather,
    get_max_memory_treemap,
    histc,
    hypot,
    iinfo,
    index_add_,
    index_fill_,
    index_select,
    isfinite,
    isin,
    isinf,
    isnan,
    isneginf,
    isposinf,
    knn,
    kthvalue,
    linspace,
    log2,
    make_grid,
    median,
    meshgrid,
    multinomial,
    ne,
    new,
    nms,
    nonzero,
    normalize,
    numpy_cumprod,
    numpy_cumsum,
    peek,
    peek_s,
    python_pass_wrapper,
    rad2deg,
    randperm,
    repeat,
    repeat_interleave,
    roll,
    rsqrt,
    safe_log,
    save_image,
    scatter,
    scatter_,
    searchsorted,
    set_global_seed,
    sort,
    split,
    stack,
    t,
    to,
    tolist,
    topk,
    tril,
    triu,
    unbind,
    unique,
    view_as,
)


def triu_(x: Var, diagonal: int = 0) -> Var:
    """`triu`, in place."""
    return x.triu_(diagonal)


def _ntuple(n: int) -> Callable[[Any], Any]:
    """A function that repeats one value n times, and leaves several alone."""
    return lambda x: x if isinstance(x, Iterable) else (x,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
