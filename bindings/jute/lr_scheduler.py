"""Schedules for the learning rate. Each sets `optimizer.lr`, and the rate of every group that has its own.

Each step starts from the present rate, so schedules can be combined, and a rate that is set by hand is kept. To resume,
load the optimizer's state, and pass `last_epoch` or load the schedule's state.

As in Jittor, the first `step()` begins epoch 0, so most of them run one step behind PyTorch's.
"""

import math
from collections.abc import Sequence
from typing import Any, SupportsFloat

from .optim import Optimizer
from .optim._schedulers import Schedule

__all__ = ["CosineAnnealingLR", "ExponentialLR", "MultiStepLR", "ReduceLROnPlateau", "StepLR"]


def _owners(optimizer: Optimizer) -> list[dict[str, Any]]:
    """The dicts that hold an "lr"."""
    return [vars(optimizer), *(group for group in optimizer.param_groups if "lr" in group)]


def _set_rate(owner: dict[str, Any], rate: float, factor: float) -> None:
    """`factor` is the new rate over the old. `LambdaLR` starts from the first rate, and would undo the change."""
    owner["lr"] = rate
    if "initial_lr" in owner:
        owner["lr_scale"] = owner.get("lr_scale", 1) * factor


class _Decay(Schedule):
    """Multiplies the rates by `gamma` a number of times that depends on the epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int) -> None:
        self.optimizer = optimizer
        self.gamma = gamma
        self.last_epoch = last_epoch

    def _decays(self, epoch: int) -> int:
        raise NotImplementedError

    def step(self) -> None:
        """Moves to the next epoch."""
        self.last_epoch += 1
        factor = self.gamma ** self._decays(self.last_epoch)
        for owner in _owners(self.optimizer):
            _set_rate(owner, owner["lr"] * factor, factor)


class ExponentialLR(_Decay):
    """Multiplies the rate by `gamma` at every step but the first."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, gamma, last_epoch)

    def _decays(self, epoch: int) -> int:
        return epoch > 0


class StepLR(_Decay):
    """Multiplies the rate by `gamma` at every `step_size`-th step, though never at the first."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        if step_size < 1:
            raise ValueError(f"StepLR: step_size is {step_size}; expected at least 1")
        super().__init__(optimizer, gamma, last_epoch)
        self.step_size = step_size

    def _decays(self, epoch: int) -> int:
        return epoch > 0 and (epoch + 1) % self.step_size == 0


class MultiStepLR(_Decay):
    """Multiplies the rate by `gamma` as each epoch in `milestones` begins."""

    def __init__(
        self, optimizer: Optimizer, milestones: Sequence[int] = (), gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, gamma, last_epoch)
        self.milestones = list(milestones)

    def _decays(self, epoch: int) -> int:
        return self.milestones.count(epoch)


class CosineAnnealingLR(Schedule):
    """Follows half a cosine from the first rate down to `eta_min` over `T_max` epochs, then rises again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0, last_epoch: int = -1) -> None:
        if T_max <= 0:
            raise ValueError(f"CosineAnnealingLR: T_max is {T_max}; expected a positive number")
        self.optimizer = optimizer
        self.T_max = T_max
        self.eta_min = eta_min
        self.last_epoch = last_epoch

    def _height(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * max(epoch, 0) / self.T_max)) / 2

    def step(self) -> None:
        """Moves to the next epoch."""
        self.last_epoch += 1
        before, height = self._height(self.last_epoch - 1), self._height(self.last_epoch)
        for owner in _owners(self.optimizer):
            old = owner["lr"]
            if before > 0:
                owner["peak_lr"] = self.eta_min + (old - self.eta_min) / before
                rate = self.eta_min + (old - self.eta_min) * (height / before)
                _set_rate(owner, rate, rate / old if old else height / before)
            else:  # At the bottom, the rate and its scale may be 0, and say nothing of the curve's size.
                rate = old + (owner.get("peak_lr", old) - self.eta_min) * height
                if not old:
                    owner.pop("lr_scale", None)
                _set_rate(owner, rate, rate / old if old else height)


class ReduceLROnPlateau(Schedule):
    """Multiplies the rate by `factor` when a metric has not improved for more than `patience` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max"):
            raise ValueError(f'ReduceLROnPlateau: mode is {mode!r}; expected "min" or "max"')
        if threshold_mode not in ("rel", "abs"):
            raise ValueError(f'ReduceLROnPlateau: threshold_mode is {threshold_mode!r}; expected "rel" or "abs"')
        if factor >= 1:
            raise ValueError(f"ReduceLROnPlateau: factor is {factor}; expected less than 1")
        self.optimizer, self.mode, self.factor, self.patience, self.verbose = optimizer, mode, factor, patience, verbose
        self.threshold, self.threshold_mode, self.cooldown = threshold, threshold_mode, cooldown
        self.min_lr, self.eps = min_lr, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    def _improves(self, value: float) -> bool:
        sign = -1 if self.mode == "min" else 1
        is_relative = self.threshold_mode == "rel" and math.isfinite(self.best)
        return sign * (value - self.best) > self.threshold * (abs(self.best) if is_relative else 1)

    def step(self, loss: SupportsFloat, epoch: int | None = None) -> None:
        """Takes the metric of one more epoch."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self._improves(float(loss)):
            self.best, self.num_bad_epochs = float(loss), 0
        else:
            self.num_bad_epochs += 1
        if self.cooldown_counter > 0:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            self._reduce()

    def _reduce(self) -> None:
        for owner in _owners(self.optimizer):
            rate = max(owner["lr"] * self.factor, self.min_lr)
            if owner["lr"] - rate > self.eps:
                _set_rate(owner, rate, rate / owner["lr"])
                if self.verbose:
                    print(f"Epoch {self.last_epoch}: the learning rate is now {rate:.4e}")
