"""`nn.DepthwiseConv`, under Jittor's name for its module."""

from .nn import DepthwiseConv

__all__ = ["DepthwiseConv"]
