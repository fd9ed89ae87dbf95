"""What all schedules share, and those in PyTorch's manner. Those in Jittor's are in `jute.lr_scheduler`.

A schedule keeps all its state, except its epoch, beside the learning rate, so the optimizer's state dict saves it:

- "initial_lr": the rate that `LambdaLR` multiplies.
- "lr_scale": the product of what other schedules have done to that group's rate, which `LambdaLR` keeps.
- "peak_lr": the top of `CosineAnnealingLR`'s curve.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ._optimizer import Optimizer

_RATE_KEYS = ("lr", "initial_lr", "lr_scale", "peak_lr")


class Schedule:
    """Saving and loading."""

    optimizer: Optimizer

    def _holders(self) -> list[dict[str, Any]]:
        """The dicts that may hold a rate."""
        return [vars(self.optimizer), *self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """The schedule's settings and position, and the present rates. Functions are left out."""
        own = {name: value for name, value in vars(self).items() if name not in ("optimizer", "lr_lambdas")}
        return own | {
            "rates": [{key: holder[key] for key in _RATE_KEYS if key in holder} for holder in self._holders()]
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restores what `state_dict` gave, before or after the optimizer loads its own state."""
        own, holders = dict(state), self._holders()
        rates = own.pop("rates", ())
        if len(rates) != len(holders):
            raise ValueError(
                f"{type(self).__name__}.load_state_dict: the state has no rates for {len(holders) - 1} groups"
            )
        vars(self).update(own)
        for holder, saved in zip(holders, rates, strict=True):
            for key in _RATE_KEYS:
                holder.pop(key, None)
            holder.update(saved)


class LRScheduler(Schedule):
    """The base of schedules in PyTorch's manner: define `get_lr`, which gives a rate for each group."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = optimizer
        self.base_lrs: list[float] = []
        self._note_new_groups()
        self.last_epoch = last_epoch
        self.step()

    def _note_new_groups(self) -> None:
        added = self.optimizer.param_groups[len(self.base_lrs) :]
        first_rates: list[Any] = [group.setdefault("initial_lr", group.get("lr", self.optimizer.lr)) for group in added]
        self.base_lrs = [*self.base_lrs, *first_rates]

    def get_lr(self) -> list[float]:
        """Each group's rate at `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} defines no `get_lr` method")

    def get_last_lr(self) -> list[float]:
        """The rates that the last `step` set."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Moves to the next epoch, or to the given one."""
        self._note_new_groups()
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._last_lr = self.get_lr()
        for group, rate in zip(self.optimizer.param_groups, self._last_lr, strict=True):
            group["lr"] = rate


class LambdaLR(LRScheduler):
    """Multiplies each group's first rate by `lr_lambda(epoch)`: one function, or one for each group.

    It keeps what the schedules of `jute.lr_scheduler` do meanwhile, but replaces a rate that was set by hand.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        count = len(optimizer.param_groups)
        self.lr_lambdas = [lr_lambda] * count if callable(lr_lambda) else list(lr_lambda)
        if len(self.lr_lambdas) != count:
            raise ValueError(f"LambdaLR: got {len(self.lr_lambdas)} functions for {count} groups")
        for group in optimizer.param_groups if last_epoch == -1 else ():
            group.pop("lr_scale", None)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        groups, functions = self.optimizer.param_groups, self.lr_lambdas
        if len(functions) < len(groups):
            if any(function is not functions[0] for function in functions):
                raise ValueError("LambdaLR: a group was added; append its function to `lr_lambdas`")
            functions = functions[:1] * len(groups)
        rows = zip(groups, self.base_lrs, functions, strict=True)
        return [base * factor(self.last_epoch) * group.get("lr_scale", 1) for group, base, factor in rows]
