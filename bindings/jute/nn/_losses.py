"""Losses and distances as layers. `reduction` is "mean", "sum" or "none"."""

from .. import _core
from .._core import Var
from .._module import Module

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CTCLoss",
    "CosineSimilarity",
    "CrossEntropyLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "NLLLoss",
    "PairwiseDistance",
    "SmoothL1Loss",
]


class CrossEntropyLoss(Module):
    """The loss of scores [N, C, ...] against class numbers. A class that is out of range counts for nothing."""

    def __init__(self, weight: Var | None = None, ignore_index: int | None = None, reduction: str = "mean") -> None:
        self.weight = weight
        self.ignore_index = ignore_index
        self.reduction = reduction

    def execute(self, output: Var, target: Var) -> Var:
        return _core.cross_entropy_loss(output, target, self.weight, self.ignore_index, self.reduction)


class NLLLoss(Module):
    """`CrossEntropyLoss` for log-probabilities."""

    def __init__(self, weight: Var | None = None, ignore_index: int = -100, reduction: str = "mean") -> None:
        self.weight = weight
        self.ignore_index = ignore_index
        self.reduction = reduction

    def execute(self, output: Var, target: Var) -> Var:
        return _core.nll_loss(output, target, self.weight, self.ignore_index, self.reduction)


class MSELoss(Module):
    """The squared difference."""

    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = reduction

    def execute(self, output: Var, target: Var) -> Var:
        return _core.mse_loss(output, target, self.reduction)


class L1Loss(Module):
    """The absolute difference."""

    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = reduction

    def execute(self, output: Var, target: Var) -> Var:
        return _core.l1_loss(output, target, self.reduction)


class SmoothL1Loss(Module):
    """Quadratic in a difference under `beta`, and linear beyond."""

    def __init__(self, reduction: str = "mean", beta: float = 1.0) -> None:
        self.reduction = reduction
        self.beta = beta

    def execute(self, output: Var, target: Var) -> Var:
        return _core.smooth_l1_loss(output, target, self.reduction, self.beta)


class HuberLoss(Module):
    """Half the squared difference up to `delta`, and linear beyond."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self.reduction = reduction
        self.delta = delta

    def execute(self, input: Var, target: Var) -> Var:
        return _core.huber_loss(input, target, self.reduction, self.delta)


class BCELoss(Module):
    """Binary cross entropy of probabilities: the mean, or else the sum."""

    def __init__(self, weight: Var | None = None, size_average: bool = True) -> None:
        self.weight = weight
        self.size_average = size_average

    def execute(self, output: Var, target: Var) -> Var:
        return _core.bce_loss(output, target, self.weight, self.size_average)


class BCEWithLogitsLoss(Module):
    """`BCELoss` of sigmoid(output), without overflow."""

    def __init__(self, weight: Var | None = None, pos_weight: Var | None = None, size_average: bool = True) -> None:
        self.weight = weight
        self.pos_weight = pos_weight
        self.size_average = size_average

    def execute(self, output: Var, target: Var) -> Var:
        return _core.binary_cross_entropy_with_logits(output, target, self.weight, self.pos_weight, self.size_average)


class KLDivLoss(Module):
    """The divergence of `target` from log-probabilities. `reduction` may also be "batchmean"."""

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        self.reduction = reduction
        self.log_target = log_target

    def execute(self, input: Var, target: Var) -> Var:
        return _core.kl_div(input, target, self.reduction, self.log_target)


class CTCLoss(Module):
    """Connectionist temporal classification, of log-probabilities [T, N, C]. "mean" is a plain mean over the batch."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity

    def execute(self, log_probs: Var, targets: Var, input_lengths: Var, target_lengths: Var) -> Var:
        lengths = input_lengths, target_lengths
        return _core.ctc_loss(log_probs, targets, *lengths, self.blank, self.reduction, self.zero_infinity)


class CosineSimilarity(Module):
    """The cosine of the angle between the vectors along `dim`."""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        self.dim = dim
        self.eps = eps

    def execute(self, x1: Var, x2: Var) -> Var:
        return _core.cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Module):
    """The p-norm of x1 - x2 + eps, along the last axis."""

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        self.p = p
        self.eps = eps
        self.keepdim = keepdim

    def execute(self, x1: Var, x2: Var) -> Var:
        return _core.pairwise_distance(x1, x2, self.p, self.eps, self.keepdim)
