"""Pooling, under Jittor's name for its module. All of it is in `nn` too."""

from ._core import avg_pool2d, max_pool2d, max_pool3d, pool2d, pool3d
from .nn import _pooling
from .nn._pooling import *  # noqa: F403

pool = pool2d

__all__ = ["avg_pool2d", "max_pool2d", "max_pool3d", "pool", "pool2d", "pool3d"]
__all__ += _pooling.__all__
