"""Attention with several heads."""

import math
from typing import Any, NamedTuple

from .. import _core, init
from .._core import Var
from .._module import Module
from .._typing import DTypeLike
from ._linear import Linear

__all__ = ["MultiheadAttention", "multi_head_attention_forward"]


class MultiheadAttention(Module):
    """PyTorch's layer, with its parameter names. A bool mask is true where a query may not look.

    A query that may look nowhere has weights of zero. With `need_weights=False` it takes memory linear in the length.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        if num_heads < 1 or embed_dim % num_heads:
            raise ValueError(f"MultiheadAttention: num_heads is {num_heads}, which must divide embed_dim {embed_dim}")
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self.in_proj_weight: Var | None = None
        if self.kdim == self.vdim == embed_dim:
            self.in_proj_weight = init.xavier_uniform((3 * embed_dim, embed_dim))
        else:
            self.q_proj_weight = init.xavier_uniform((embed_dim, embed_dim))
            self.k_proj_weight = init.xavier_uniform((embed_dim, self.kdim))
            self.v_proj_weight = init.xavier_uniform((embed_dim, self.vdim))
        self.in_proj_bias = init.zero(3 * embed_dim) if bias else None
        self.bias_k = init.xavier_gauss((1, 1, embed_dim)) if add_bias_kv else None
        self.bias_v = init.xavier_gauss((1, 1, embed_dim)) if add_bias_kv else None
        self.out_proj = Linear(embed_dim, embed_dim, bias)
        if self.out_proj.bias is not None:
            init.zero_(self.out_proj.bias)
        if _core.float32 != dtype:
            self._cast(str(_core.DType(dtype)))

    def execute(
        self,
        query: Var,
        key: Var,
        value: Var,
        key_padding_mask: Var | None = None,
        need_weights: bool = True,
        attn_mask: Var | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Var, Var | None]:
        """Gives the output, shaped like `query`, and the weights [N, L, S] if they are needed."""
        packed = self.in_proj_weight
        weights = packed if packed is not None else [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        projected = _project("MultiheadAttention", (query, key, value), weights, self.in_proj_bias)
        queries, keys, values = (_to_batch_first(x, self.batch_first) for x in projected)
        given_keys = keys.shape[1]
        keys, values = (
            _extended(keys, self.bias_k, self.add_zero_attn),
            _extended(values, self.bias_v, self.add_zero_attn),
        )
        heads = [_split_heads(x, self.num_heads) for x in (queries, keys, values)]
        masking = _Masking(given_keys, attn_mask, key_padding_mask, is_causal)
        mixed, shares = _attend(heads, masking, self.dropout if self.is_train else 0.0, need_weights)
        return _like_query(query, self.out_proj(mixed), shares, self.batch_first, average_attn_weights)


def multi_head_attention_forward(
    query: Var,
    key: Var,
    value: Var,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Var | None,
    in_proj_bias: Var | None,
    bias_k: Var | None,
    bias_v: Var | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Var,
    out_proj_bias: Var | None,
    training: bool = True,
    key_padding_mask: Var | None = None,
    need_weights: bool = True,
    attn_mask: Var | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Var | None = None,
    k_proj_weight: Var | None = None,
    v_proj_weight: Var | None = None,
    static_k: Var | None = None,
    static_v: Var | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Var, Var | None]:
    """`MultiheadAttention` of inputs [L, N, E] as a function, as in PyTorch.

    `static_k` and `static_v` [N * heads, S, E / heads] take the place of the projected keys and values.
    """
    name = "multi_head_attention_forward"
    if query.shape[-1] != embed_dim_to_check or embed_dim_to_check % num_heads:
        expected = f"a last size of {embed_dim_to_check}, and a multiple of {num_heads} heads"
        raise ValueError(f"{name}: the query has shape {query.shape}; expected {expected}")
    weights = [q_proj_weight, k_proj_weight, v_proj_weight] if use_separate_proj_weight else in_proj_weight
    queries, keys, values = (
        _to_batch_first(x, False) for x in _project(name, (query, key, value), weights, in_proj_bias)
    )
    batch = queries.shape[0]
    keys, values = (
        x if static is None else _merge_heads(static.reshape(batch, num_heads, *static.shape[1:]))
        for x, static in ((keys, static_k), (values, static_v))
    )
    masking = _Masking(keys.shape[1], attn_mask, key_padding_mask, is_causal)
    keys, values = _extended(keys, bias_k, add_zero_attn), _extended(values, bias_v, add_zero_attn)
    heads = [_split_heads(x, num_heads) for x in (queries, keys, values)]
    mixed, shares = _attend(heads, masking, dropout_p if training else 0.0, need_weights)
    return _like_query(query, _core.linear(mixed, out_proj_weight, out_proj_bias), shares, False, average_attn_weights)


class _Masking(NamedTuple):
    # The masks cover this many keys. Any that were added after them can always be seen.
    given_keys: int
    attn_mask: Var | None
    key_padding_mask: Var | None
    is_causal: bool


def _project(name: str, inputs: tuple[Var, Var, Var], weights: Any, bias: Var | None) -> list[Var]:
    """Projects the query, key and value. `weights` is a list of three, or one Var that stacks them."""
    query, key, value = inputs
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        shapes = f"{query.shape}, {key.shape} and {value.shape}"
        raise ValueError(f"{name}: the inputs have shapes {shapes}; expected 2 or 3 axes in each")
    if isinstance(weights, Var):
        if query is key is value:
            return _core.linear(query, weights, bias).chunk(3, -1)
        weights = weights.chunk(3)
    biases = [None] * 3 if bias is None else bias.chunk(3)
    return [_core.linear(x, weights[k], biases[k]) for k, x in enumerate(inputs)]


def _to_batch_first(x: Var, batch_first: bool) -> Var:
    if x.ndim == 2:
        return x.unsqueeze(0)
    return x if batch_first else x.transpose(0, 1)


def _extended(x: Var, bias: Var | None, add_zero: bool) -> Var:
    """Appends to keys or values [N, S, E] the learnt `bias` if there is one, and a row of zeros if `add_zero`."""
    if bias is not None:
        x = _core.concat([x, bias.expand(x.shape[0], 1, -1)], 1)
    return _core.pad(x, (0, 0, 0, 1)) if add_zero else x


def _split_heads(x: Var, heads: int) -> Var:
    return x.reshape(x.shape[0], x.shape[1], heads, x.shape[2] // heads).transpose(1, 2)


def _merge_heads(x: Var) -> Var:
    return x.transpose(1, 2).flatten(2)


def _attend(heads: list[Var], masking: _Masking, dropout: float, need_weights: bool) -> tuple[Var, Var | None]:
    """From queries, keys and values [N, heads, L, E / heads] to [N, L, E], and perhaps the weights."""
    (queries, keys, values), (given_keys, attn_mask, key_padding_mask, is_causal) = heads, masking
    added_keys = keys.shape[2] - given_keys
    is_causal = is_causal and attn_mask is None  # Beside a mask it is only a hint.
    if is_causal and (need_weights or added_keys or key_padding_mask is not None):
        attn_mask, is_causal = _core.ones(queries.shape[2], given_keys, dtype="bool").triu(1), False
    dtype = queries.dtype
    wide = dtype if dtype.dsize() >= 4 else _core.float32
    terms = [] if attn_mask is None else [_additive(attn_mask, wide)]
    if terms and terms[0].ndim == 3:
        terms[0] = terms[0].reshape(queries.shape[0], -1, *terms[0].shape[1:])
    if key_padding_mask is not None:
        terms.append(_additive(key_padding_mask, wide).reshape(queries.shape[0], 1, 1, -1))
    if added_keys:
        terms = [_core.pad(term, (0, added_keys)) for term in terms]
    if key_padding_mask is not None:
        # Padding may hold anything, and a weight of zero times NaN is NaN.
        is_padding = (terms[-1] == -math.inf).transpose(2, 3)
        keys, values = is_padding.ternary(0, keys), is_padding.ternary(0, values)
    mask = sum(terms[1:], terms[0]) if terms else None

    if not need_weights:
        return _merge_heads(_core.scaled_dot_product_attention(queries, keys, values, mask, dropout, is_causal)), None
    # Scores of 16 bits would overflow where the fused kernel's do not.
    scores = _core.matmul_transpose(queries.cast(wide) * queries.shape[3] ** -0.5, keys.cast(wide))
    weights = _core.dropout(_masked_softmax(scores, mask), dropout, dropout > 0).cast(dtype)
    return _merge_heads(weights @ values), weights


def _additive(mask: Var, dtype: DTypeLike) -> Var:
    """Converts a mask to the term that is added to the scores."""
    return mask.cast(dtype) if mask.dtype.is_float() else mask.ternary(-math.inf, 0.0).cast(dtype).stop_grad()


def _masked_softmax(scores: Var, mask: Var | None) -> Var:
    if mask is None:
        return scores.softmax(-1)
    hidden = mask == -math.inf
    sees_nothing = hidden.all(-1, True)
    # The softmax of a row of -inf is NaN, and so is its gradient. Such a row gets finite scores, and is zeroed after.
    scores = hidden.ternary(sees_nothing.ternary(0.0, -math.inf), scores + mask)
    return sees_nothing.ternary(0, scores.softmax(-1))


def _like_query(
    query: Var, output: Var, weights: Var | None, batch_first: bool, average: bool
) -> tuple[Var, Var | None]:
    """Gives the results the query's order of axes."""
    if weights is not None and average:
        weights = weights.mean(1)
    if query.ndim == 2:
        return output[0], None if weights is None else weights[0]
    return _to_batch_first(output, batch_first), weights
