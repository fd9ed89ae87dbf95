"""Products with a function's Jacobian, without forming it."""

from .functional import jvp, vjp

__all__ = ["jvp", "vjp"]
