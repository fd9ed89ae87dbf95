"""Attention, as a function and as a layer."""

from ._core import scaled_dot_product_attention
from .nn import MultiheadAttention

__all__ = ["MultiheadAttention", "scaled_dot_product_attention"]
