"""Attention. PyTorch has an operator for each of its kernels, and all become jute's one.

Those operators save seeds and more for their gradients. So each gradient is rewritten as one operator that takes only
the output and each row's log-sum-exp besides the operands, and the forward graph need give no more.
"""

from collections.abc import Callable
from typing import Any

import torch

from .. import _core
from .._core import Var
from .table import cast, require, translates
from .tensors import Layout

aten = torch.ops.aten


def _operands(query: Var, key: Var, value: Var, is_causal: bool, mask: Var | None, scale: float | None) -> Any:
    """Returns the arguments of jute's attention nodes."""
    require(query.numel() and value.numel() and query.shape[0] == key.shape[0], "one batch that is not empty")
    if (group := query.shape[1] // key.shape[1]) > 1:
        key, value = (_core.repeat_interleave(x, group, 1) for x in (key, value))
    require(mask is None or mask.dtype.is_float(), "a mask of floats")
    mask = None if mask is None else _widened(mask, query)
    return query, key, value, mask, query.shape[-1] ** -0.5 if scale is None else scale, is_causal


def _widened(x: Var, query: Var) -> Var:
    return cast(x, "float64" if query.dtype == "float64" else "float32")


def _log_sum_exp(statistics: Var, layout: Layout) -> Var:
    """It is 0 for a row that sees no key. One of PyTorch's kernels pads the rows."""
    logs = statistics[..., 0] - _core.log(statistics[..., 1])
    logs = _core.ternary(_core.isfinite(logs), logs, cast(0, str(logs.dtype)))
    return logs if layout.shape[2] == logs.shape[2] else _core.pad(logs, (0, layout.shape[2] - logs.shape[2]))


@translates("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    outs: Any, query: Var, key: Var, value: Var, dropout_p: float = 0.0, is_causal: bool = False,
    attn_mask: Var | None = None, scale: float | None = None,
) -> Any:  # fmt: skip
    require(dropout_p == 0, "attention without dropout")
    output, statistics = _core._attention_node(*_operands(query, key, value, is_causal, attn_mask, scale))
    others = [lambda: require(False, "the first two results")] * (len(outs) - 2)
    return output, lambda: _log_sum_exp(statistics, outs[1]), *others


@translates("_scaled_dot_product_flash_attention.default")
def flash_attention(
    outs: Any, query: Var, key: Var, value: Var, dropout_p: float = 0.0, is_causal: bool = False,
    return_debug_mask: bool = False, scale: float | None = None,
) -> Any:  # fmt: skip
    require(not is_causal or query.shape[2] == key.shape[2], "a causal mask that starts at the first key")
    return attention(outs, query, key, value, dropout_p, is_causal, None, scale)


@translates("_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention")
def attention_with_bias(
    outs: Any, query: Var, key: Var, value: Var, attn_bias: Var | None, compute_log_sumexp: bool,
    dropout_p: float = 0.0, is_causal: bool = False, return_debug_mask: bool = False, scale: float | None = None,
) -> Any:  # fmt: skip
    return attention(outs, query, key, value, dropout_p, is_causal, attn_bias, scale)


@translates("jute::attention_backward")
def attention_backward(
    outs: Any, upstream: Var, query: Var, key: Var, value: Var, output: Var, log_sum_exp: Var, *settings: Any
) -> Any:
    logs = _core.unsqueeze(_widened(log_sum_exp, query), 3)
    results = _widened(output, query), _core.concat([logs, _core.ones_like(logs)], 3)
    operands = _operands(query, key, value, *settings)
    of_query, *others = _core._attention_gradient_node(*results, cast(upstream, str(query.dtype)), *operands)
    if key.shape[1] < query.shape[1]:
        others = [_core.sum(_core.reshape(x, (*key.shape[:2], -1, *x.shape[2:])), 2) for x in others]
    return of_query, *others


def _backward_in_torch(
    upstream: Any, query: Any, key: Any, value: Any, output: Any, log_sum_exp: Any, is_causal: bool, mask: Any,
    scale: float | None,
) -> Any:  # fmt: skip
    """Serves where jute cannot, as when a size depends on data."""
    group, dtype = query.shape[1] // key.shape[1], torch.promote_types(query.dtype, torch.float32)
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    queries, upstream = query.to(dtype), upstream.to(dtype)
    keys, values = (x.to(dtype).repeat_interleave(group, 1) for x in (key, value))
    scores = queries @ keys.mT * scale + (0 if mask is None else mask)
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    weights = aten._safe_softmax(scores, -1)
    of_scores = aten._softmax_backward_data(upstream @ values.mT, weights, -1, dtype) * scale
    shared = (x.unflatten(1, (-1, group)).sum(2) for x in (of_scores.mT @ queries, weights.mT @ upstream))
    gradients = zip((query, key, value), (of_scores @ keys, *shared), strict=True)
    return tuple(torch.empty_like(x).copy_(gradient) for x, gradient in gradients)


torch.library.custom_op(
    "jute::attention_backward",
    _backward_in_torch,
    mutates_args=(),
    schema="(Tensor upstream, Tensor query, Tensor key, Tensor value, Tensor output, Tensor log_sum_exp,"
    " bool is_causal, Tensor? mask, float? scale) -> (Tensor, Tensor, Tensor)",
).register_fake(lambda upstream, *operands: tuple(map(torch.empty_like, operands[:3])))


def _as_one_operator(backward: Any) -> Callable[..., Any]:
    names = [argument.name for argument in backward._schema.arguments]

    def rewrite(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | kwargs
        query, key = given["query"], given["key"]
        is_causal, mask = given.get("is_causal", False), given.get("attn_mask", given.get("attn_bias"))
        wants_mask_gradient = mask is not None and given.get("grad_input_mask", [False])[-1]
        is_flash = backward is aten._scaled_dot_product_flash_attention_backward.default
        if given["dropout_p"] or wants_mask_gradient or (is_flash and is_causal and query.shape[2] != key.shape[2]):
            return NotImplemented
        results = given["out"], given["logsumexp"].flatten(2)[:, :, : query.shape[2]]
        gradients = torch.ops.jute.attention_backward(*args[:4], *results, is_causal, mask, given.get("scale"))
        return (*gradients, None)[: len(backward._schema.returns)]

    return rewrite


_KERNELS = "flash_attention_for_cpu", "flash_attention", "efficient_attention", "cudnn_attention"
_BACKWARDS = [getattr(aten, f"_scaled_dot_product_{kernel}_backward").default for kernel in _KERNELS]
DECOMPOSITIONS = {backward: _as_one_operator(backward) for backward in _BACKWARDS}
