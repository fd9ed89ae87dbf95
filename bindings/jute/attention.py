"""Attention, as functions and as a layer."""

from . import _core
from ._core import Var, scaled_dot_product_attention
from .nn._attention import MultiheadAttention, multi_head_attention_forward

__all__ = ["MultiheadAttention", "baddbmm", "multi_head_attention_forward", "scaled_dot_product_attention"]


def baddbmm(input_var: Var, batch1: Var, batch2: Var, beta: float = 1, alpha: float = 1) -> Var:
    """beta * input_var + alpha * (batch1 @ batch2)."""
    return _core.baddbmm(input_var, batch1, batch2, beta, alpha)
