"""Translations of the special functions that jute computes on the host."""

from typing import Any

from .. import _core
from .._core import Var
from .table import Translation, require, translates, widened
from .tensors import Layout

_NAMES = {
    "i0 special_modified_bessel_i0": "i0",
    "special_i1 special_modified_bessel_i1": "i1",
    "special_i0e": "i0e",
    "special_i1e": "i1e",
    "special_bessel_j0": "j0",
    "special_bessel_j1": "j1",
    "special_bessel_y0": "y0",
    "special_bessel_y1": "y1",
    "special_modified_bessel_k0": "k0",
    "special_modified_bessel_k1": "k1",
    "special_scaled_modified_bessel_k0": "k0e",
    "special_scaled_modified_bessel_k1": "k1e",
    "special_erfcx": "erfcx",
    "special_ndtri": "ndtri",
    "special_zeta": "zeta",
    "igammac": "gammaincc",
    "special_hermite_polynomial_h": "hermite",
    "special_hermite_polynomial_he": "hermite_e",
    "special_laguerre_polynomial_l": "laguerre",
    "special_legendre_polynomial_p": "legendre",
}


def _named(name: str) -> Translation:
    return lambda out, *operands: _core._special_function(name, *(widened(x, out) for x in operands))


def _shifted(polynomial: Translation) -> Translation:
    return lambda out, x, n: polynomial(out, 2 * widened(x, out) - 1, n)


for _kind in "tuvw":
    _polynomial = translates(f"special_chebyshev_polynomial_{_kind}")(_named(f"chebyshev_{_kind}"))
    translates(f"special_shifted_chebyshev_polynomial_{_kind}")(_shifted(_polynomial))
for _operators, _name in _NAMES.items():
    translates(_operators)(_named(_name))
translates("igamma")(lambda out, alpha, x: _core.igamma(widened(alpha, out), widened(x, out)))


@translates("polygamma")
def polygamma(out: Layout, n: int, x: Any) -> Var:
    require(n >= 0, "orders from 0")
    return _named("polygamma")(out, n, x) if n else _core.digamma(widened(x, out))
