"""Probability distributions. Parameters are Vars or numbers.

`Bernoulli`, `Beta`, `Dirichlet`, `MultivariateNormal` and `Poisson` follow PyTorch: see `Distribution`.

The others follow Jittor. All but their discrete samples have a gradient. A categorical `sample` puts its shape before
that of the parameters. For the rest it is the whole shape of the result, and the parameters are broadcast to it.
"""

from ._divergence import kl_divergence
from ._jittor import Categorical, GammaDistribution, Geometric, Normal, OneHotCategorical, Uniform, simple_presum
from ._pytorch import Bernoulli, Beta, Dirichlet, Distribution, MultivariateNormal, Poisson

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Dirichlet", "Distribution", "GammaDistribution", "Geometric",
    "MultivariateNormal", "Normal", "OneHotCategorical", "Poisson", "Uniform", "kl_divergence", "simple_presum",
]  # fmt: skip
