"""Translations of what jute has kernels of its own for: matmul, convolution and pooling, with gradients."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._base.flags import flag_scope
from .._core import Var
from .table import require, translates, widened
from .tensors import Layout


def gradients_of(function: Callable[..., Var], operands: Sequence[Var], upstream: Var) -> list[Var]:
    """Records jute's own gradients of `function`. Its result is computed only if they read it."""
    with flag_scope(no_grad=0):
        targets = [_core.detach(x) for x in operands]
        for target in targets:
            target.start_grad()
        result = function(*targets)
        gradients = _core.grad(result * _core.reshape(upstream, result.shape), targets)
    return [gradient.stop_grad() for gradient in gradients]


translates("mm.default bmm.default")(lambda out, a, b: _core.matmul(a, b))


@translates("addmm.default")
def addmm(out: Layout, bias: Var, a: Var, b: Var, beta: float = 1, alpha: float = 1) -> Var:
    if alpha == beta == 1:
        return _core.matmul(a, b) + bias
    product = widened(_core.matmul(a, b), out)
    product = product if alpha == 1 else product * widened(alpha, out)
    if beta == 0:  # A NaN in the bias is ignored too.
        return product
    return product + (widened(bias, out) if beta == 1 else widened(bias, out) * widened(beta, out))


def _per_axis(values: Sequence[int], rank: int) -> tuple[int, ...]:
    return tuple(values) * (rank // len(values))


@translates("convolution")
def convolution(
    out: Any, x: Var, weight: Var, bias: Var | None, stride: Any, padding: Any, dilation: Any, transposed: bool,
    output_padding: Any, groups: int,
) -> Var:  # fmt: skip
    rank = x.ndim - 2
    stride, padding, dilation = (_per_axis(values, rank) for values in (stride, padding, dilation))
    if transposed:
        function = getattr(_core, f"conv_transpose{rank}d")
        return function(x, weight, bias, stride, padding, _per_axis(output_padding, rank), groups, dilation)
    return getattr(_core, f"conv{rank}d")(x, weight, bias, stride, padding, dilation, groups)


@translates("convolution_backward")
def convolution_backward(outs: Any, upstream: Var, x: Var, weight: Var, bias_sizes: Any, *settings: Any) -> Any:
    *geometry, _wanted = settings
    gradients = gradients_of(lambda x, weight: convolution(None, x, weight, None, *geometry), [x, weight], upstream)
    return *gradients, lambda: _core.sum(upstream, (0, *range(2, upstream.ndim)))


def _enter_pooling(rank: int) -> None:
    def batched(x: Var) -> Var:
        return x if x.ndim == rank + 2 else _core.unsqueeze(x, 0)

    def window(size: Any, stride: Any, padding: Any) -> list[tuple[int, ...]]:
        return [_per_axis(values, rank) for values in (size, stride or size, padding)]

    @translates(f"max_pool{rank}d_with_indices")
    def max_pool(
        outs: Any, x: Var, size: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), ceil: bool = False
    ) -> Any:
        pool = getattr(_core, f"max_pool{rank}d")
        arguments = batched(x), *window(size, stride, padding), _per_axis(dilation, rank)
        return pool(*arguments, False, ceil), lambda: pool(*arguments, True, ceil)[1]

    @translates(f"max_pool{rank}d_with_indices_backward")
    def max_pool_backward(out: Layout, upstream: Var, x: Var, *settings: Any) -> Var:
        planes = out.shape[:-rank]  # The channels keep an axis of their own, so that they can stay innermost.
        indices, terms = (_core.reshape(v, (*planes, -1)) for v in (settings[-1], upstream))
        zeros = _core.zeros((*planes, math.prod(out.shape[-rank:])), dtype=out.var_dtype)
        return _core.reshape(_core.scatter(zeros, -1, indices, terms, "add"), out.shape)

    @translates(f"avg_pool{rank}d")
    def avg_pool(
        out: Layout, x: Var, size: Any, stride: Any = (), padding: Any = (0,), ceil: bool = False,
        counts_padding: bool = True, divisor: int | None = None,
    ) -> Var:  # fmt: skip
        require(divisor is None and out.dtype.is_floating_point, "plain means of floats")
        return getattr(_core, f"avg_pool{rank}d")(batched(x), *window(size, stride, padding), ceil, counts_padding)

    @translates(f"avg_pool{rank}d_backward")
    def avg_pool_backward(out: Layout, upstream: Var, x: Var, *settings: Any) -> Var:
        return gradients_of(lambda x: avg_pool(out, x, *settings), [x], upstream)[0]

    @translates(f"_adaptive_avg_pool{rank}d")
    def adaptive_avg_pool(out: Layout, x: Var, size: Sequence[int]) -> Var:
        return _core._adaptive_pool(batched(x), "mean", tuple(size), False, True)

    @translates(f"_adaptive_avg_pool{rank}d_backward")
    def adaptive_avg_pool_backward(out: Layout, upstream: Var, x: Var) -> Var:
        return gradients_of(lambda x: adaptive_avg_pool(out, x, tuple(upstream.shape)[-rank:]), [x], upstream)[0]


_enter_pooling(2)
_enter_pooling(3)
