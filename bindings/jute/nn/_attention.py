"""Attention with several heads."""

import math

from .. import _core, init
from .._core import Var
from .._module import Module
from .._typing import DTypeLike
from ._linear import Linear

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Module):
    """PyTorch's layer, with its parameter names. A bool mask is true where a query may not look.

    With `need_weights=False` it takes memory linear in the length.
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
        if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
            shapes = f"{query.shape}, {key.shape} and {value.shape}"
            raise ValueError(f"MultiheadAttention: the inputs have shapes {shapes}; expected 2 or 3 axes in each")
        queries, keys, values = (self._to_batch_first(x) for x in self._project(query, key, value))
        batch, length, given_keys = queries.shape[0], queries.shape[1], keys.shape[1]
        keys, values = self._extended(keys, self.bias_k), self._extended(values, self.bias_v)
        queries, keys, values = (self._split_heads(x) for x in (queries, keys, values))

        added_keys = keys.shape[2] - given_keys
        is_causal = is_causal and attn_mask is None  # Beside a mask it is only a hint.
        if is_causal and (need_weights or added_keys or key_padding_mask is not None):
            attn_mask, is_causal = _core.ones(length, given_keys, dtype="bool").triu(1), False
        mask = self._merged_mask(attn_mask, key_padding_mask, queries)
        if mask is not None and added_keys:
            mask = _core.pad(mask, (0, added_keys))

        dropout, weights = self.dropout if self.is_train else 0.0, None
        if need_weights:
            scores = _core.matmul_transpose(queries * self.head_dim**-0.5, keys)
            weights = _core.dropout((scores if mask is None else scores + mask).softmax(-1), dropout, dropout > 0)
            mixed = weights @ values
            weights = weights.mean(1) if average_attn_weights else weights
        else:
            mixed = _core.scaled_dot_product_attention(queries, keys, values, mask, dropout, is_causal)

        output = self.out_proj(mixed.transpose(1, 2).reshape(batch, length, self.embed_dim))
        if query.ndim == 2:
            return output[0], None if weights is None else weights[0]
        return self._to_batch_first(output), weights

    def _project(self, query: Var, key: Var, value: Var) -> list[Var]:
        if self.in_proj_weight is None:
            weights = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        elif query is key is value:
            return _core.linear(query, self.in_proj_weight, self.in_proj_bias).chunk(3, -1)
        else:
            weights = self.in_proj_weight.chunk(3)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return [_core.linear(x, weights[k], biases[k]) for k, x in enumerate((query, key, value))]

    def _to_batch_first(self, x: Var) -> Var:
        if x.ndim == 2:
            return x.unsqueeze(0)
        return x if self.batch_first else x.transpose(0, 1)

    def _extended(self, x: Var, bias: Var | None) -> Var:
        """Keys or values [N, S, E], then the learnt one and the zero one if the layer has them."""
        if bias is not None:
            x = _core.concat([x, bias.expand(x.shape[0], 1, -1)], 1)
        return _core.pad(x, (0, 0, 0, 1)) if self.add_zero_attn else x

    def _split_heads(self, x: Var) -> Var:
        return x.reshape(x.shape[0], x.shape[1], self.num_heads, self.head_dim).transpose(1, 2)

    def _merged_mask(self, attn_mask: Var | None, key_padding_mask: Var | None, queries: Var) -> Var | None:
        """One mask to add to the scores [N, heads, L, S]."""
        batch, masks = queries.shape[0], []
        if attn_mask is not None:
            masks.append(attn_mask.reshape(batch, -1, *attn_mask.shape[1:]) if attn_mask.ndim == 3 else attn_mask)
        if key_padding_mask is not None:
            masks.append(key_padding_mask.reshape(batch, 1, 1, -1))
        terms = [m if m.dtype.is_float() else m.ternary(-math.inf, 0.0).cast(queries.dtype).stop_grad() for m in masks]
        return sum(terms[1:], terms[0]) if terms else None
