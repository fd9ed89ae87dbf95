"""Optimizers that keep the sum of all squared gradients, which suits sparse features."""

from .. import _core
from .._core import Var
from ._groups import Group, Row
from ._optimizer import Optimizer, Parameters


class _Accumulating(Optimizer):
    """Keeps each parameter's sum of squared gradients in "sum", and has penalties `l1` and `l2`."""

    def __init__(self, params: Parameters, lr: float, first_sum: float, l1: float, l2: float, lazy: bool) -> None:
        self.initial_accumulator_value, self.l1, self.l2, self.lazy = first_sum, l1, l2, lazy
        super().__init__(params, lr)

    def _first_state(self, group: Group) -> dict[str, float]:
        return {**super()._first_state(group), "sum": self._setting(group, "initial_accumulator_value")}

    def _commit(self, group: Group, gradient: Var, *updates: tuple[Var, Var]) -> None:
        """Gives each Var its new value. If `lazy`, only in the rows that have a gradient."""
        if self._setting(group, "lazy"):
            touched = gradient != 0 if gradient.ndim == 1 else (gradient != 0).any(range(1, gradient.ndim), True)
            updates = tuple((var, touched.ternary(value, var)) for var, value in updates)
        for var, value in updates:
            var._overwrite(value)


def _shrink(x: Var, amount: Var | float) -> Var:
    """x moved towards zero by `amount`, and no further."""
    return x.sign() * _core.maximum(x.abs() - amount, 0)


class Adagrad(_Accumulating):
    """Divides each gradient by the root of the sum of its squares so far.

    `l1` and `l2` add a proximal step. With `lazy`, a row whose gradient is all zero is left alone.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float,
        eps: float = 1e-10,
        initial_accumulator_value: float = 0,
        l1: float = 0,
        l2: float = 0,
        lazy: bool = False,
    ) -> None:
        super().__init__(params, lr, initial_accumulator_value, l1, l2, lazy)
        self.eps = eps

    def _update(self, group: Group, rows: list[Row]) -> None:
        rate, eps, l1, l2 = (self._setting(group, name) for name in ("lr", "eps", "l1", "l2"))
        for _, param, gradient, total in rows:
            new_total = total + gradient * gradient
            own_rate = rate / (new_total.sqrt() + eps)
            moved = param - own_rate * gradient
            if l1 or l2:
                moved = _shrink(moved, own_rate * l1) / (1 + own_rate * l2)
            self._commit(group, gradient, (param, moved), (total, new_total))


class Ftrl(_Accumulating):
    """Follow the regularised leader (McMahan and others, 2013), whose `l1` makes weights exactly zero.

    With `lazy`, a row whose gradient is all zero is left alone.
    """

    _state_names = ("linear",)

    def __init__(
        self,
        params: Parameters,
        lr: float,
        l1: float = 0,
        l2: float = 0,
        lr_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        lazy: bool = False,
    ) -> None:
        super().__init__(params, lr, initial_accumulator_value, l1, l2, lazy)
        self.lr_power = lr_power

    def _update(self, group: Group, rows: list[Row]) -> None:
        rate, l1, l2, power = (self._setting(group, name) for name in ("lr", "l1", "l2", "lr_power"))
        for _, param, gradient, linear, total in rows:
            new_total = total + gradient * gradient
            before, after = (x.sqrt() if power == -0.5 else x**-power for x in (total, new_total))
            new_linear = linear + gradient - (after - before) / rate * param
            best = (new_linear.abs() > l1).ternary(-_shrink(new_linear, l1) / (after / rate + 2 * l2), 0)
            self._commit(group, gradient, (param, best.cast(param.dtype)), (total, new_total), (linear, new_linear))
