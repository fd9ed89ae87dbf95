"""Probability distributions. Parameters are Vars or numbers, and all but a discrete sample has a gradient.

As in Jittor, a categorical `sample` puts its shape before that of the parameters. For the others it is the whole shape
of the result, and the parameters are broadcast to it.
"""

import math
from typing import Any

from . import _core
from ._core import Var
from ._typing import Data, Sizes

__all__ = [
    "Categorical",
    "GammaDistribution",
    "Geometric",
    "Normal",
    "OneHotCategorical",
    "Uniform",
    "kl_divergence",
    "simple_presum",
]

_TINY = 1e-30


def _real(value: Data, *others: Any) -> Var:
    """A float Var. Numbers and arrays keep all their digits if they are to meet a float64 Var among `others`."""
    if isinstance(value, Var):
        return value if value.dtype.is_float() else value.float32()
    is_wide = any(isinstance(other, Var) and other.dtype == "float64" for other in others)
    return _real(_core.array(value, "float64" if is_wide else None))


def _reals(*values: Data) -> list[Var]:
    return [_real(value, *values) for value in values]


def _sizes(shape: Sizes | None) -> list[int]:
    return [] if shape is None else [shape] if isinstance(shape, int) else list(shape)


def _noise(kind: str, shape: Sizes | None, like: Var) -> Var:
    """Independent draws, "uniform" or "normal", for `shape` broadcast with that of `like`."""
    wide = like if like.dtype.dsize() >= 4 else like.float32()
    return _core.random(like.broadcast(_sizes(shape) or [1]).shape, wide.dtype, kind).stop_grad()


def _one_of(name: str, probs: Any, logits: Any) -> None:
    if (probs is None) == (logits is None):
        raise ValueError(f"{name}: give either probabilities or logits")


def simple_presum(x: Var) -> Var:
    """The running sums along the last axis, after a first zero."""
    return _core.pad(x.cumsum(-1), (1, 0))


class _Choice:
    def __init__(self, probs: "Data | None" = None, logits: "Data | None" = None) -> None:
        _one_of(type(self).__name__, probs, logits)
        if logits is not None:
            self.logits = _real(logits).log_softmax(-1)
            self.probs = self.logits.exp()
        elif probs is not None:
            weights = _real(probs)
            self.probs = weights / weights.sum(-1, True)
            is_zero = self.probs == 0  # The logarithm's slope there would make every gradient NaN.
            self.logits = is_zero.ternary(-math.inf, is_zero.ternary(1, self.probs).log())

    def _draw(self, sample_shape: Sizes) -> Var:
        """Class numbers, with a last axis of 1. A class of probability 0 has an empty interval."""
        ends = self.probs.detach().float32().cumsum(-1)
        point = _core.random([*_sizes(sample_shape), *ends.shape[:-1], 1]) * ends[..., -1:]
        return (ends[..., :-1] <= point).sum(-1, True)

    def _log_prob_of_class(self, number: "Data") -> Var:
        rows = _core.index(self.logits.shape[:-1]) if self.logits.ndim > 1 else ()
        return self.logits[(*rows, _core.array(number).int32())]

    def _expected(self, values: Var) -> Var:
        """The mean of `values`, which may be infinite where the probability is 0."""
        return (self.probs * (self.probs > 0).ternary(values, 0)).sum(-1)

    def entropy(self) -> Var:
        """In nats."""
        return -self._expected(self.logits)


class Categorical(_Choice):
    """A class number along the last axis: by `probs`, which need not add up to 1, or by the softmax of `logits`.

    >>> Categorical(probs=[0, 0, 2]).sample((3,)).tolist()
    [2, 2, 2]
    """

    def sample(self, sample_shape: Sizes = ()) -> Var:
        """int32 class numbers."""
        return self._draw(sample_shape).squeeze(-1)

    def log_prob(self, x: "Data") -> Var:
        """The log-probability of class numbers."""
        return self._log_prob_of_class(x)


class OneHotCategorical(_Choice):
    """`Categorical`, with each class as a row of zeros and one 1."""

    def sample(self, sample_shape: Sizes = ()) -> Var:
        """Rows of the probabilities' dtype."""
        return (self._draw(sample_shape) == _core.arange(self.probs.shape[-1])).cast(self.probs.dtype)

    def log_prob(self, x: "Data") -> Var:
        """The log-probability of each row."""
        return self._log_prob_of_class(_core.array(x).argmax(-1)[0])


class Normal:
    """The Gaussian with mean `mu` and standard deviation `sigma`."""

    def __init__(self, mu: Any, sigma: Any) -> None:
        self.mu, self.sigma = mu, sigma

    def sample(self, sample_shape: Sizes | None = None) -> Var:
        """mu + sigma * noise."""
        return _noise("normal", sample_shape, _real(self.mu, self.sigma) + self.sigma) * self.sigma + self.mu

    def log_prob(self, x: "Data") -> Var:
        """The logarithm of the density."""
        x, mu, sigma = _reals(x, self.mu, self.sigma)
        return -((x - mu) / sigma).sqr() / 2 - sigma.log() - math.log(math.tau) / 2

    def entropy(self) -> Var:
        """In nats."""
        mu, sigma = _reals(self.mu, self.sigma)
        return (sigma.log() + math.log(math.tau * math.e) / 2).broadcast(mu)


class Uniform:
    """Even from `low` up to but not including `high`."""

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = low, high

    def sample(self, sample_shape: Sizes | None = None) -> Var:
        """low + (high - low) * noise."""
        width = _real(self.high, self.low) - self.low
        return _noise("uniform", sample_shape, width) * width + self.low

    def log_prob(self, x: "Data") -> Var:
        """The logarithm of the density, which is -inf outside."""
        x, low, high = _reals(x, self.low, self.high)
        return ((x >= low) & (x < high)).ternary(-(high - low).log(), -math.inf)

    def entropy(self) -> Var:
        """In nats."""
        return (_real(self.high, self.low) - self.low).log()


class Geometric:
    """The number of failures before the first success, which has probability `p`, or the sigmoid of `logits`."""

    def __init__(self, p: Any = None, logits: Any = None) -> None:
        _one_of("Geometric", p, logits)
        self.prob = _real(logits).sigmoid() if p is None else p
        self.logits = _real(logits) if p is None else _real(p).log() - (-_real(p)).log1p()

    def _log_success(self) -> Var:
        return _core.log_sigmoid(self.logits)

    def _log_failure(self) -> Var:
        return _core.log_sigmoid(-self.logits).maximum(-1 / _TINY)  # Finite, since no failures multiply it by 0.

    def _mean(self) -> Var:
        return (-self.logits).exp()

    def sample(self, sample_shape: Sizes | None = None) -> Var:
        """int32 counts."""
        return ((-_noise("uniform", sample_shape, self.logits)).log1p() / self._log_failure()).floor().int32()

    def log_prob(self, x: "Data") -> Var:
        """The log-probability of counts."""
        return _real(x, self.logits) * self._log_failure() + self._log_success()

    def entropy(self) -> Var:
        """In nats."""
        return -self.log_prob(self._mean())


class GammaDistribution:
    """The density that is proportional to x ** (concentration - 1) * exp(-rate * x)."""

    def __init__(self, concentration: Any, rate: Any) -> None:
        self.concentration, self.rate = concentration, rate

    def sample(self, shape: Sizes | None = None) -> Var:
        """Draws, with a gradient in both parameters."""
        concentration, rate = _reals(self.concentration, self.rate)
        return _core.standard_gamma(concentration.broadcast(rate).broadcast(_sizes(shape) or [1])) / self.rate

    def cdf(self, value: "Data") -> Var:
        """The probability of at most `value`."""
        x, shape, rate = _reals(value, self.concentration, self.rate)
        return _core.igamma(shape, x * rate)

    def log_prob(self, value: "Data") -> Var:
        """The logarithm of the density."""
        x, shape, rate = _reals(value, self.concentration, self.rate)
        return (
            shape * rate.log() + (shape - 1) * (shape == 1).ternary(x + (x == 0), x).log() - rate * x - shape.lgamma()
        )

    def mean(self) -> Any:
        """A number if the parameters are."""
        return self.concentration / self.rate

    def mode(self) -> Any:
        """Where the density is highest."""
        return (self.concentration > 1) * (self.concentration - 1) / self.rate

    def variance(self) -> Any:
        """A number if the parameters are."""
        return self.concentration / (self.rate * self.rate)


def kl_divergence(cur_dist: Any, old_dist: Any) -> Var:
    """KL(cur_dist || old_dist), for two distributions of one kind."""
    p, q = cur_dist, old_dist
    if isinstance(p, _Choice) and isinstance(q, _Choice):
        return p._expected(p.logits - q.logits)
    if isinstance(p, Normal) and isinstance(q, Normal):
        mu, sigma, old_mu, old_sigma = _reals(p.mu, p.sigma, q.mu, q.sigma)
        ratio = sigma / old_sigma
        return (ratio.sqr() + ((mu - old_mu) / old_sigma).sqr() - 1) / 2 - ratio.log()
    if isinstance(p, Uniform) and isinstance(q, Uniform):
        low, high, old_low, old_high = _reals(p.low, p.high, q.low, q.high)
        return ((low >= old_low) & (high <= old_high)).ternary(((old_high - old_low) / (high - low)).log(), math.inf)
    if isinstance(p, Geometric) and isinstance(q, Geometric):
        return -p.entropy() - q.log_prob(p._mean())
    if isinstance(p, GammaDistribution) and isinstance(q, GammaDistribution):
        a, b, rate, old_rate = _reals(p.concentration, q.concentration, p.rate, q.rate)
        ratio = old_rate / rate
        return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)
    raise TypeError(f"kl_divergence: expected two of one kind, but got {type(p).__name__} and {type(q).__name__}")
