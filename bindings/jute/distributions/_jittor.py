"""The distributions of Jittor 1.3.11, with its conventions."""

import math
from typing import Any

from .. import _core
from .._core import Var
from .._typing import Data, Sizes
from ._parameters import as_real, as_reals, noise, require_one_of, sizes_of, times_log

_TINY = 1e-30


def simple_presum(x: Var) -> Var:
    """The running sums along the last axis, after a first zero."""
    return _core.pad(x.cumsum(-1), (1, 0))


class _Choice:
    def __init__(self, probs: "Data | None" = None, logits: "Data | None" = None) -> None:
        require_one_of(type(self).__name__, probs, logits)
        if logits is not None:
            self.logits = as_real(logits).log_softmax(-1)
            self.probs = self.logits.exp()
        elif probs is not None:
            weights = as_real(probs)
            self.probs = weights / weights.sum(-1, True)
            is_zero = self.probs == 0  # The logarithm's slope there would make every gradient NaN.
            self.logits = is_zero.ternary(-math.inf, is_zero.ternary(1, self.probs).log())

    def _draw(self, sample_shape: Sizes) -> Var:
        """Class numbers, with a last axis of 1. A class of probability 0 has an empty interval."""
        ends = self.probs.detach().float32().cumsum(-1)
        point = _core.random([*sizes_of(sample_shape), *ends.shape[:-1], 1]) * ends[..., -1:]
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
        return noise("normal", sample_shape, as_real(self.mu, self.sigma) + self.sigma) * self.sigma + self.mu

    def log_prob(self, x: "Data") -> Var:
        """The logarithm of the density."""
        x, mu, sigma = as_reals(x, self.mu, self.sigma)
        return -((x - mu) / sigma).sqr() / 2 - sigma.log() - math.log(math.tau) / 2

    def entropy(self) -> Var:
        """In nats."""
        mu, sigma = as_reals(self.mu, self.sigma)
        return (sigma.log() + math.log(math.tau * math.e) / 2).broadcast(mu)


class Uniform:
    """Even from `low` up to but not including `high`."""

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = low, high

    def sample(self, sample_shape: Sizes | None = None) -> Var:
        """low + (high - low) * noise."""
        width = as_real(self.high, self.low) - self.low
        return noise("uniform", sample_shape, width) * width + self.low

    def log_prob(self, x: "Data") -> Var:
        """The logarithm of the density, which is -inf outside."""
        x, low, high = as_reals(x, self.low, self.high)
        return ((x >= low) & (x < high)).ternary(-(high - low).log(), -math.inf)

    def entropy(self) -> Var:
        """In nats."""
        return (as_real(self.high, self.low) - self.low).log()


class Geometric:
    """The number of failures before the first success, which has probability `p`, or the sigmoid of `logits`."""

    def __init__(self, p: Any = None, logits: Any = None) -> None:
        require_one_of("Geometric", p, logits)
        self.prob = as_real(logits).sigmoid() if p is None else p
        self.logits = as_real(logits) if p is None else as_real(p).log() - (-as_real(p)).log1p()

    def _log_success(self) -> Var:
        return _core.log_sigmoid(self.logits)

    def _log_failure(self) -> Var:
        return _core.log_sigmoid(-self.logits).maximum(-1 / _TINY)  # Finite, since no failures multiply it by 0.

    def _mean(self) -> Var:
        return (-self.logits).exp()

    def sample(self, sample_shape: Sizes | None = None) -> Var:
        """int32 counts."""
        return ((-noise("uniform", sample_shape, self.logits)).log1p() / self._log_failure()).floor().int32()

    def log_prob(self, x: "Data") -> Var:
        """The log-probability of counts."""
        return as_real(x, self.logits) * self._log_failure() + self._log_success()

    def entropy(self) -> Var:
        """In nats."""
        return -self.log_prob(self._mean())


class GammaDistribution:
    """The density that is proportional to x ** (concentration - 1) * exp(-rate * x)."""

    def __init__(self, concentration: Any, rate: Any) -> None:
        self.concentration, self.rate = concentration, rate

    def sample(self, shape: Sizes | None = None) -> Var:
        """Draws, with a gradient in both parameters."""
        concentration, rate = as_reals(self.concentration, self.rate)
        return _core.standard_gamma(concentration.broadcast(rate).broadcast(sizes_of(shape) or [1])) / self.rate

    def cdf(self, value: "Data") -> Var:
        """The probability of at most `value`."""
        x, shape, rate = as_reals(value, self.concentration, self.rate)
        return _core.igamma(shape, x * rate)

    def log_prob(self, value: "Data") -> Var:
        """The logarithm of the density."""
        x, shape, rate = as_reals(value, self.concentration, self.rate)
        return shape * rate.log() + times_log(shape - 1, x) - rate * x - shape.lgamma()

    def mean(self) -> Any:
        """A number if the parameters are."""
        return self.concentration / self.rate

    def mode(self) -> Any:
        """Where the density is highest."""
        return (self.concentration > 1) * (self.concentration - 1) / self.rate

    def variance(self) -> Any:
        """A number if the parameters are."""
        return self.concentration / (self.rate * self.rate)
