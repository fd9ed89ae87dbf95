"""The gamma functions, under Jittor's name for their package. They are at the top level too."""

from ._core import igamma
from ._jittor.modules import digamma, lgamma

__all__ = ["digamma", "igamma", "lgamma"]

# Jittor's `math_util.gamma` and `math_util.igamma` are this module too, and only a package has submodules.
__path__: list[str] = []
