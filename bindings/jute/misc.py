"""The names that Jittor keeps in `misc`. The public ones are at the top level too."""

# ruff: noqa: F401

from collections.abc import Callable, Iterable
from typing import Any

from . import (
    CTCLoss,
    Finfo,
    all,
    any,
    arange,
    arctan2,
    atan2,
    chunk,
    contiguous,
    cpu,
    cub_cumsum,
    cuda,
    cumprod,
    cumsum,
    expand,
    expm1,
    finfo,
    flip,
    from_torch,
    gather,
    get_max_memory_treemap,
    iinfo,
    index_add_,
    index_select,
    isfinite,
    isinf,
    isnan,
    isneginf,
    isposinf,
    linspace,
    log2,
    ne,
    new,
    nonzero,
    numpy_cumprod,
    numpy_cumsum,
    peek,
    peek_s,
    python_pass_wrapper,
    randperm,
    repeat,
    repeat_interleave,
    roll,
    rsqrt,
    save_image,
    scatter,
    scatter_,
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
    triu_,
    unbind,
    view_as,
)


def _ntuple(n: int) -> Callable[[Any], Any]:
    """A function that repeats one value n times, and leaves several alone."""
    return lambda x: x if isinstance(x, Iterable) else (x,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
