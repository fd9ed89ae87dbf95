"""The distributions that follow PyTorch's conventions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core, linalg
from .._core import Var
from .._typing import Data, Sizes
from ._parameters import as_real, as_reals, noise, require_one_of, sizes_of, times_log


class Distribution:
    """A batch of distributions, of `batch_shape`. One draw from one of them has `event_shape`.

    A sample has the shape `sample_shape + batch_shape + event_shape`. Parameters that are numbers or arrays are
    checked. Those that are Vars are not, since that would sync.
    """

    batch_shape: tuple[int, ...]
    event_shape: tuple[int, ...] = ()

    def sample(self, sample_shape: Sizes = ()) -> Var:
        """Draws, with no gradient."""
        return self.rsample(sample_shape).detach().stop_grad()

    def rsample(self, sample_shape: Sizes = ()) -> Var:
        """Draws, with a gradient in the parameters."""
        raise NotImplementedError(f"{type(self).__name__}: its draws have no gradient; use `sample`")

    def log_prob(self, value: "Data") -> Var:
        """The logarithm of the probability, or of the density."""
        raise NotImplementedError(f"{type(self).__name__} defines no `log_prob`")

    def entropy(self) -> Var:
        """In nats."""
        raise NotImplementedError(f"{type(self).__name__} defines no `entropy`")

    @property
    def variance(self) -> Var:
        """That of each element of a draw."""
        raise NotImplementedError(f"{type(self).__name__} defines no `variance`")

    @property
    def stddev(self) -> Var:
        """The root of `variance`."""
        return self.variance.sqrt()

    def _divergence_from(self, other: Any) -> Var:
        raise NotImplementedError(f"kl_divergence: it is not known for {type(self).__name__}")

    def _spread(self, parameter: Var, sample_shape: Sizes) -> Var:
        """Broadcasts to the shape of a sample."""
        return parameter.broadcast([*sizes_of(sample_shape), *self.batch_shape, *self.event_shape] or [1])

    def _require(self, name: str, value: Any, is_valid: Callable[[np.ndarray], np.ndarray], expected: str) -> None:
        if not isinstance(value, Var) and not is_valid(np.asarray(value)).all():
            raise ValueError(f"{type(self).__name__}: {name} is {value}; expected {expected}")

    def _event(self, value: "Data", like: Var) -> Var:
        x = as_real(value, like)
        if tuple(x.shape[-1:]) != self.event_shape:
            raise ValueError(
                f"{type(self).__name__}: a value has shape {x.shape}; expected [..., {self.event_shape[0]}]"
            )
        return x


def _shape(value: Any) -> tuple[int, ...]:
    """A number has no axes here, although its Var has one."""
    return tuple(value.shape) if isinstance(value, Var) else np.shape(value)


def _epsilon(x: Var) -> float:
    return 2.0**-7 if x.dtype == "bfloat16" else float(np.finfo(str(x.dtype)).eps)


class Bernoulli(Distribution):
    """1 with the probability `probs`, or the sigmoid of `logits`, and else 0.

    As in PyTorch, the logits of `probs` are finite: for them, it is kept its dtype's epsilon away from 0 and 1.

    >>> Bernoulli([0.0, 1.0]).sample((2,)).tolist()
    [[0.0, 1.0], [0.0, 1.0]]
    """

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        require_one_of("Bernoulli", probs, logits)
        self.batch_shape = _shape(logits if probs is None else probs)
        if probs is None:
            self.logits = as_real(logits)
            self.probs = self.logits.sigmoid()
        else:
            self._require("probs", probs, lambda p: (p >= 0) & (p <= 1), "0 to 1")
            self.probs = as_real(probs)
            inside = self.probs.clamp(_epsilon(self.probs), 1 - _epsilon(self.probs))
            self.logits = inside.log() - (-inside).log1p()
        self.mean = self.probs

    @property
    def variance(self) -> Var:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sizes = ()) -> Var:
        return _core.bernoulli(self._spread(self.probs, sample_shape)).stop_grad()

    def log_prob(self, value: "Data") -> Var:
        return -_core.binary_cross_entropy_with_logits(self.logits, as_real(value, self.logits), reduction="none")

    def entropy(self) -> Var:
        return -self.log_prob(self.probs)

    def _divergence_from(self, other: "Bernoulli") -> Var:
        is_impossible = ((other.probs == 0) & (self.probs > 0)) | ((other.probs == 1) & (self.probs < 1))
        return is_impossible.ternary(math.inf, self.log_prob(self.probs) - other.log_prob(self.probs))


class Poisson(Distribution):
    """How many independent events occur where `rate` are expected. Draws are floats, and the host makes them."""

    def __init__(self, rate: Any) -> None:
        self._require("rate", rate, lambda r: r >= 0, "at least 0")
        self.batch_shape = _shape(rate)
        self.rate = self.mean = as_real(rate)

    @property
    def variance(self) -> Var:
        return self.rate

    def sample(self, sample_shape: Sizes = ()) -> Var:
        return _core.poisson(self._spread(self.rate, sample_shape)).stop_grad()

    def log_prob(self, value: "Data") -> Var:
        count = as_real(value, self.rate)
        return times_log(count, self.rate) - self.rate - (count + 1).lgamma()

    def _divergence_from(self, other: "Poisson") -> Var:
        return times_log(self.rate, self.rate) - times_log(self.rate, other.rate) - (self.rate - other.rate)


class Dirichlet(Distribution):
    """Shares that add up to 1, along the last axis of `concentration`."""

    def __init__(self, concentration: Any) -> None:
        shape = _shape(concentration)
        if not shape:
            raise ValueError("Dirichlet: concentration is one number; expected one for each share")
        self._require("concentration", concentration, lambda c: c > 0, "more than 0")
        self.batch_shape, self.event_shape = shape[:-1], shape[-1:]
        self.concentration = as_real(concentration)

    @property
    def mean(self) -> Var:
        """The concentration's own shares."""
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def variance(self) -> Var:
        mean = self.mean
        return mean * (1 - mean) / (self.concentration.sum(-1, True) + 1)

    def rsample(self, sample_shape: Sizes = ()) -> Var:
        dtype = self.concentration.dtype
        alpha = self._spread(self.concentration if dtype == "float64" else self.concentration.float32(), sample_shape)
        # Gamma(a) is Gamma(a + 1) * U ** (1 / a). For a small a, that underflows in every share unless it stays a log.
        is_small = alpha < 1
        shrink = is_small.ternary((-noise("uniform", (), alpha)).log1p() / alpha, 0)
        shares = _core.softmax(_core.standard_gamma(is_small.ternary(alpha + 1, alpha)).log() + shrink, -1).cast(dtype)
        # A share that rounded to 0 or 1 could have an infinite density.
        least = float(np.finfo("float16" if dtype == "float16" else "float32").tiny)
        return shares.safe_clip(least, 1 - _epsilon(shares) / 2)

    def _log_normaliser(self) -> Var:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _expected(self, exponents: Var) -> Var:
        """The mean of sum(exponents * log(x)) over the draws x."""
        return (exponents * (self.concentration.digamma() - self.concentration.sum(-1, True).digamma())).sum(-1)

    def log_prob(self, value: "Data") -> Var:
        shares = self._event(value, self.concentration)
        return times_log(self.concentration - 1, shares).sum(-1) - self._log_normaliser()

    def entropy(self) -> Var:
        return self._log_normaliser() - self._expected(self.concentration - 1)

    def _divergence_from(self, other: "Dirichlet") -> Var:
        gap = self.concentration - self._event(other.concentration, self.concentration)
        return other._log_normaliser() - self._log_normaliser() + self._expected(gap)


class Beta(Distribution):
    """The density that is proportional to x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)."""

    def __init__(self, concentration1: Any, concentration0: Any) -> None:
        self._require("concentration1", concentration1, lambda c: c > 0, "more than 0")
        self._require("concentration0", concentration0, lambda c: c > 0, "more than 0")
        first, second = as_reals(concentration1, concentration0)
        self.concentration1, self.concentration0 = first.broadcast(second), second.broadcast(first)
        self.batch_shape = np.broadcast_shapes(_shape(concentration1), _shape(concentration0))
        pairs = _core.stack([self.concentration1, self.concentration0], -1)
        self._dirichlet = Dirichlet(pairs.reshape(*self.batch_shape, 2))

    @property
    def mean(self) -> Var:
        """The first concentration's share of their sum."""
        return self._dirichlet.mean[..., 0]

    @property
    def variance(self) -> Var:
        return self._dirichlet.variance[..., 0]

    def rsample(self, sample_shape: Sizes = ()) -> Var:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: "Data") -> Var:
        x = as_real(value, self.concentration1)
        return self._dirichlet.log_prob(_core.stack([x, 1 - x], -1))

    def entropy(self) -> Var:
        return self._dirichlet.entropy()

    def _divergence_from(self, other: "Beta") -> Var:
        return self._dirichlet._divergence_from(other._dirichlet)


class MultivariateNormal(Distribution):
    """The Gaussian with the mean `loc` [..., D], and one of three matrices [..., D, D].

    `precision_matrix` is the inverse of `covariance_matrix`, and `scale_tril` is its Cholesky factor. A matrix that is
    not positive definite raises ValueError at the next wait.
    """

    def __init__(
        self, loc: Any, covariance_matrix: Any = None, precision_matrix: Any = None, scale_tril: Any = None
    ) -> None:
        given = [matrix for matrix in (covariance_matrix, precision_matrix, scale_tril) if matrix is not None]
        if len(given) != 1:
            raise ValueError("MultivariateNormal: give one of covariance_matrix, precision_matrix and scale_tril")
        mean, matrix = as_reals(loc, given[0])
        if tuple(matrix.shape[-2:]) != (mean.shape[-1],) * 2:
            found = f"loc has shape {mean.shape} and the matrix {matrix.shape}"
            raise ValueError(f"MultivariateNormal: {found}; expected [..., D] and [..., D, D]")
        self.batch_shape = np.broadcast_shapes(tuple(mean.shape[:-1]), tuple(matrix.shape[:-2]))
        self.event_shape = (mean.shape[-1],)
        self.loc = self.mean = self._spread(mean, ())
        # The factor keeps its own batch, so one that many means share is inverted once.
        if scale_tril is not None:
            self._factor = matrix.tril()
        else:
            self._factor = linalg.cholesky(matrix if precision_matrix is None else linalg.inv(matrix))

    def _for_each(self, matrix: Var) -> Var:
        return matrix.broadcast([*self.batch_shape, 1, 1])

    @property
    def scale_tril(self) -> Var:
        """The lower triangle L such that `L @ L.t()` is the covariance."""
        return self._for_each(self._factor)

    @property
    def covariance_matrix(self) -> Var:
        """For each of the batch."""
        return self._for_each(self._factor @ self._factor.t())

    @property
    def precision_matrix(self) -> Var:
        """The inverse of the covariance."""
        inverse = linalg.inv(self._factor)
        return self._for_each(inverse.t() @ inverse)

    @property
    def variance(self) -> Var:
        return self._spread(self._factor.sqr().sum(-1), ())

    def rsample(self, sample_shape: Sizes = ()) -> Var:
        normal = noise("normal", (), self._spread(self.loc, sample_shape)).cast(self.loc.dtype)
        return self.loc + (normal.unsqueeze(-2) @ self._factor.t()).squeeze(-2)

    def _half_log_det(self) -> Var:
        return self._factor.diagonal(0, -2, -1).log().sum(-1)

    def _squared_distance(self, inverse: Var, value: "Data") -> Var:
        """Mahalanobis's distance from the mean. `inverse` is that of the factor."""
        return ((self._event(value, self.loc) - self.loc).unsqueeze(-2) @ inverse.t()).sqr().sum((-2, -1))

    def log_prob(self, value: "Data") -> Var:
        distance = self._squared_distance(linalg.inv(self._factor), value)
        return -(distance + self.event_shape[0] * math.log(math.tau)) / 2 - self._half_log_det()

    def entropy(self) -> Var:
        entropy = self._half_log_det() + self.event_shape[0] * math.log(math.tau * math.e) / 2
        return entropy.broadcast(self.batch_shape or [1])

    def _divergence_from(self, other: "MultivariateNormal") -> Var:
        inverse = linalg.inv(other._factor)
        spread = other._squared_distance(inverse, self.loc) + (inverse @ self._factor).sqr().sum((-2, -1))
        return other._half_log_det() - self._half_log_det() + (spread - self.event_shape[0]) / 2
