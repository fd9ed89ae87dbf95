"""The Kullback-Leibler divergence."""

import math
from typing import Any

from .._core import Var
from ._jittor import GammaDistribution, Geometric, Normal, Uniform, _Choice
from ._parameters import as_reals
from ._pytorch import Distribution


def kl_divergence(cur_dist: Any, old_dist: Any) -> Var:
    """KL(cur_dist || old_dist), for two distributions of one kind."""
    p, q = cur_dist, old_dist
    if isinstance(p, _Choice) and isinstance(q, _Choice):
        return p._expected(p.logits - q.logits)
    if isinstance(p, Normal) and isinstance(q, Normal):
        mu, sigma, old_mu, old_sigma = as_reals(p.mu, p.sigma, q.mu, q.sigma)
        ratio = sigma / old_sigma
        return (ratio.sqr() + ((mu - old_mu) / old_sigma).sqr() - 1) / 2 - ratio.log()
    if isinstance(p, Uniform) and isinstance(q, Uniform):
        low, high, old_low, old_high = as_reals(p.low, p.high, q.low, q.high)
        return ((low >= old_low) & (high <= old_high)).ternary(((old_high - old_low) / (high - low)).log(), math.inf)
    if isinstance(p, Geometric) and isinstance(q, Geometric):
        return -p.entropy() - q.log_prob(p._mean())
    if isinstance(p, GammaDistribution) and isinstance(q, GammaDistribution):
        a, b, rate, old_rate = as_reals(p.concentration, q.concentration, p.rate, q.rate)
        ratio = old_rate / rate
        return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)
    if isinstance(p, Distribution) and type(p) is type(q):
        return p._divergence_from(q)
    raise TypeError(f"kl_divergence: expected two of one kind, but got {type(p).__name__} and {type(q).__name__}")
