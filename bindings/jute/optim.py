"""Optimizers.

A step records plain elementwise updates and syncs once. Rates are kernel arguments, so a schedule compiles and plans
nothing, and the planner merges the parameters' equal kernels into a few launches that work in place.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from . import _core, _distributed
from ._core import Var
from ._flags import no_grad
from ._running import sync

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adan",
    "Ftrl",
    "LRScheduler",
    "LambdaLR",
    "Optimizer",
    "RMSprop",
    "opt_grad",
]

Group = dict[str, Any]
Parameters = Iterable[Var] | Iterable[Group]


def _bookkeeping() -> no_grad:
    """No history, and no mixed precision: weights and state keep their dtypes."""
    return no_grad(amp_reg=0)


class Optimizer:
    """The base of optimizers. `params` holds Vars, or dicts with "params" and settings of their own.

    A setting that a group lacks is read from the optimizer at each step, so `optimizer.lr = x` works. A subclass's
    `step` calls `pre_step(loss)`, updates from `group["grads"]`, and calls `post_step()`.

    In an MPI job, gradients are averaged over the ranks. All take rank 0's parameters at the start, and again every
    `param_sync_iter` steps.
    """

    # The lists that each group gets, with a Var of zeros for each parameter.
    _state_names: tuple[str, ...] = ()
    _inputs: Sequence[Var] = ()

    def __init__(self, params: Parameters, lr: float, param_sync_iter: int = 10000) -> None:
        if isinstance(params, Var):
            raise TypeError(f"{type(self).__name__}: params must be a list of Vars, not one Var")
        items: list[Any] = list(params)
        if not items:
            raise ValueError(f"{type(self).__name__}: params is empty")
        self.param_groups: list[Group] = []
        self.lr = lr
        self.param_sync_iter = param_sync_iter
        self.n_step = 0
        self._overwrite_grads = True
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            Optimizer.add_param_group(self, group)

    def add_param_group(self, group: Group) -> None:
        """Adds a dict with "params" and any settings of its own."""
        params = group["params"] = [group["params"]] if isinstance(group["params"], Var) else list(group["params"])
        for param in params:
            if not isinstance(param, Var):
                raise TypeError(f"{type(self).__name__}: params must hold Vars, but one is a {type(param).__name__}")
        for name in self._first_state(group):
            group[name] = self._new_state(group, name)
        self.param_groups.append(group)
        _distributed.share_parameters(params)
        sync(params)  # Or the first step would compile kernels of its own, with the initialisers fused in.

    def _first_state(self, group: Group) -> dict[str, float]:
        """The lists of Vars that a new group gets, and what each starts from."""
        return dict.fromkeys(self._state_names, 0)

    def _new_state(self, group: Group, name: str) -> list[Var]:
        return [_core.full_like(param, self._first_state(group)[name]).stop_grad() for param in group["params"]]

    def set_input_into_param_group(self, inputs: Any) -> None:
        """Makes `backward` reach these Vars too, so that the hooks on the way to them run. They are not updated."""
        given = inputs if isinstance(inputs, (list, tuple)) else [inputs]
        self._inputs = [item for item in given if isinstance(item, Var)]

    @property
    def defaults(self) -> dict[str, Any]:
        """Every public attribute."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_") and not callable(value)}

    def state_dict(self) -> dict[str, Any]:
        """The settings, the step count and the groups, whose Vars are the live ones."""
        return {"defaults": self.defaults}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restores all that `state_dict` gave but the parameters. A state that does not fit changes nothing."""
        name = f"{type(self).__name__}.load_state_dict"
        if "defaults" not in state:
            raise ValueError(f'{name}: the state has no "defaults"; its keys are {list(state)}')
        settings = dict(state["defaults"])
        saved_groups = settings.pop("param_groups", self.param_groups)
        if len(saved_groups) != len(self.param_groups):
            raise ValueError(f"{name}: the state has {len(saved_groups)} groups; expected {len(self.param_groups)}")
        restored = [
            {key: _restore(name, key, value, group["params"]) for key, value in saved.items() if key != "params"}
            for group, saved in zip(self.param_groups, saved_groups, strict=True)
        ]
        for group, entries in zip(self.param_groups, restored, strict=True):
            group.update(entries)
        vars(self).update(settings)

    def zero_grad(self) -> None:
        """Makes the next `backward` overwrite the gradients. Until then they can still be read."""
        self._overwrite_grads = True

    def backward(self, loss: Var, retain_graph: bool = False) -> None:
        """Adds the gradients of `loss` to each group's "grads", and counts `n_step`. Stopped parameters are skipped."""
        live = [param for group in self.param_groups for param in group["params"] if param.requires_grad]
        live += [item for item in self._inputs if item.requires_grad]
        with _bookkeeping():
            gradients = iter(_distributed.gradients_of_global_batch(loss, live, retain_graph))
            for group in self.param_groups:
                if "grads" not in group:
                    group["grads"] = [_core.zeros_like(param) for param in group["params"]]
                for param, total in zip(group["params"], group["grads"], strict=True):
                    if param.requires_grad:
                        total._overwrite(next(gradients) if self._overwrite_grads else total + next(gradients))
        self._overwrite_grads = False
        # The first time, this catches parameters that rank 0 alone has loaded since they were added.
        if _distributed.job.size > 1 and self.n_step % self.param_sync_iter == 0:
            _distributed.share_parameters([param for group in self.param_groups for param in group["params"]])
        self.n_step += 1

    def pre_step(self, loss: Var | None, retain_graph: bool = False) -> None:
        """Calls `backward` if there is a loss."""
        if loss is not None:
            self.backward(loss, retain_graph)
        elif not any("grads" in group for group in self.param_groups):
            raise RuntimeError(f"{type(self).__name__}.step: there are no gradients; pass the loss, or call backward")

    def post_step(self) -> None:
        """Makes each parameter a new leaf, which cuts history, and runs the step."""
        wanted: list[Var] = []
        for group in self.param_groups:
            for param, gradient in self._live(group, "grads"):
                param.start_grad()
                wanted += param, gradient
            for name in self._carried(group):
                wanted += (state for _, state in self._live(group, name))
        self.zero_grad()
        sync(wanted)

    def step(self, loss: Var | None = None, retain_graph: bool = False) -> None:
        """`backward(loss)` if a loss is given, then the update, then `zero_grad()`."""
        self.pre_step(loss, retain_graph)
        with _bookkeeping():
            for group in self.param_groups:
                self._update(group)
        self.post_step()

    def _update(self, group: Group) -> None:
        rate = self._setting(group, "lr")
        for param, gradient in self._live(group, "grads"):
            param._overwrite(param - rate * gradient)

    def _setting(self, group: Group, name: str) -> Any:
        return group[name] if name in group else getattr(self, name)

    def _carried(self, group: Group) -> list[str]:
        """The lists of Vars that one step hands to the next. Left pending, they would pin the old parameters."""
        return [name for name, value in group.items() if name not in ("params", "grads") and _holds_vars(value)]

    @staticmethod
    def _live(group: Group, *names: str) -> Iterator[tuple[Var, ...]]:
        """Each parameter that is not stopped, with its entries in the named lists."""
        rows = zip(group["params"], *[group.get(name, ()) for name in names], strict=False)
        return (row for row in rows if row[0].requires_grad)

    def find_grad(self, v: Var) -> Var:
        """The gradient that the last `backward` left for the parameter `v`."""
        for group in self.param_groups:
            for param, gradient in zip(group["params"], group.get("grads", ()), strict=False):
                if param is v:
                    return gradient
        raise ValueError("opt_grad: the optimizer has no gradient for this Var; it needs to own it, and a `backward`")

    def clip_grad_norm(self, max_norm: float, norm_type: float = 2) -> None:
        """Scales the gradients to a joint norm of at most `max_norm`. Call it between `backward` and `step`."""
        gradients = [gradient for group in self.param_groups for _, gradient in self._live(group, "grads")]
        if self._overwrite_grads or not gradients:
            return
        with _bookkeeping():
            sizes = [(g.float32() if g.dtype.dsize() < 4 else g).abs() for g in gradients if g.numel()]
            if norm_type == math.inf:
                norm = _core.concat([size.max() for size in sizes]).max()
            else:
                norm = _core.concat([(size**norm_type).sum() for size in sizes]).sum() ** (1 / norm_type)
            scale = _core.minimum(max_norm / (norm + 1e-6), 1.0)
            for gradient in gradients:
                gradient._overwrite((gradient * scale).cast(gradient.dtype))


def _holds_vars(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Var)


def _restore(name: str, key: str, value: Any, params: list[Var]) -> Any:
    """A group's saved entry. A list of tensors becomes stopped Vars of its own."""
    if not (isinstance(value, list) and value and hasattr(value[0], "shape")):
        return value
    restored = [_core.array(item).detach().stop_grad() for item in value]
    found, expected = [var.shape for var in restored], [param.shape for param in params]
    if found != expected:
        raise ValueError(f"{name}: {key!r} has shapes {found}; the parameters have {expected}")
    return restored


def opt_grad(v: Var, opt: Optimizer) -> Var:
    """The gradient that `opt.backward` left for the parameter `v`."""
    return opt.find_grad(v)


class SGD(Optimizer):
    """Stochastic gradient descent, with momentum and weight decay. Dampening applies on the first step too."""

    _state_names = ("values",)

    def __init__(
        self,
        params: Parameters,
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        dampening: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr)
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.dampening = dampening
        self.nesterov = nesterov

    def _carried(self, group: Group) -> list[str]:
        return super()._carried(group) if self._setting(group, "momentum") else []

    def _update(self, group: Group) -> None:
        names = "lr", "momentum", "weight_decay", "dampening", "nesterov"
        rate, momentum, decay, dampening, nesterov = (self._setting(group, name) for name in names)
        for param, gradient, velocity in self._live(group, "grads", "values"):
            slope = gradient + decay * param if decay else gradient
            direction = (1 - dampening) * slope if dampening else slope
            if momentum:
                direction = velocity._overwrite(momentum * velocity + direction)
            if nesterov:
                direction = slope + momentum * direction
            param._overwrite(param - rate * direction)


class RMSprop(Optimizer):
    """Divides each gradient by the root of its running mean square, or if `centered` of its running variance.

    `momentum` and `centered` are PyTorch's. `eps_in_sqrt` adds `eps` under the root, as TensorFlow does.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        eps: float = 1e-8,
        alpha: float = 0.99,
        *,
        momentum: float = 0,
        centered: bool = False,
        eps_in_sqrt: bool = False,
    ) -> None:
        self.eps, self.alpha = eps, alpha
        self.momentum, self.centered, self.eps_in_sqrt = momentum, centered, eps_in_sqrt
        super().__init__(params, lr)

    def _first_state(self, group: Group) -> dict[str, float]:
        optional = {"momentum_buffer": "momentum", "grad_avg": "centered"}
        return {"values": 0} | {name: 0 for name, setting in optional.items() if self._setting(group, setting)}

    def _update(self, group: Group) -> None:
        names = "lr", "eps", "alpha", "momentum", "centered", "eps_in_sqrt"
        rate, eps, alpha, momentum, centered, eps_in_sqrt = (self._setting(group, name) for name in names)
        for name in self._first_state(group).keys() - group.keys():  # A setting was switched on late.
            group[name] = self._new_state(group, name)
        for param, gradient, *state in self._live(group, "grads", *self._first_state(group)):
            spread = state[0]._overwrite(alpha * state[0] + (1 - alpha) * gradient * gradient)
            if centered:
                spread = spread - state[-1]._overwrite(alpha * state[-1] + (1 - alpha) * gradient).sqr()
            direction = gradient / ((spread + eps).sqrt() if eps_in_sqrt else spread.sqrt() + eps)
            if momentum:
                direction = state[1]._overwrite(momentum * state[1] + direction)
            param._overwrite(param - rate * direction)


class Adam(Optimizer):
    """Adam as in its paper's second form: `eps` is added to the root of the second moment before bias correction."""

    _state_names = ("values", "m")

    def __init__(
        self,
        params: Parameters,
        lr: float,
        eps: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr)
        self.eps = eps
        self.betas = betas
        self.weight_decay = weight_decay

    def _update(self, group: Group) -> None:
        self._adam(group, decoupled=False, corrected=True)

    def _adam(self, group: Group, decoupled: bool, corrected: bool) -> None:
        names = "lr", "eps", "betas", "weight_decay"
        rate, eps, (beta1, beta2), decay = (self._setting(group, name) for name in names)
        correction = math.sqrt(1 - beta2**self.n_step) if corrected else 1
        size = rate * correction / (1 - beta1**self.n_step) if corrected else rate
        floor = eps * correction if decoupled else eps
        for param, gradient, square, mean in self._live(group, "grads", "values", "m"):
            slope = gradient + decay * param if decay and not decoupled else gradient
            start = param * (1 - rate * decay) if decay and decoupled else param
            mean._overwrite(beta1 * mean + (1 - beta1) * slope)
            square._overwrite(beta2 * square + (1 - beta2) * slope * slope)
            param._overwrite(start - size * mean / (square.sqrt() + floor))


class AdamW(Adam):
    """Adam with decoupled weight decay, by PyTorch's formula. `weight_decay` is 0 unless it is given."""

    def __init__(
        self,
        params: Parameters,
        lr: float,
        eps: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0,
        *,
        bias_correction: bool = True,
    ) -> None:
        super().__init__(params, lr, eps, betas, weight_decay)
        self.bias_correction = bias_correction

    def _update(self, group: Group) -> None:
        self._adam(group, decoupled=True, corrected=self._setting(group, "bias_correction"))


class Adan(Optimizer):
    """Adaptive Nesterov momentum (Xie and others, 2022). The gradient before the first step counts as zero.

    With `max_grad_norm` above 0, each step first clips the gradients to that joint norm.
    """

    _state_names = ("m", "v", "d", "pre_grad")

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float, float] = (0.98, 0.92, 0.99),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        max_grad_norm: float = 0.0,
    ) -> None:
        super().__init__(params, lr)
        self.betas = betas
        self.eps = eps
        self.weight_decay = weight_decay
        self.max_grad_norm = max_grad_norm

    def pre_step(self, loss: Var | None, retain_graph: bool = False) -> None:
        super().pre_step(loss, retain_graph)
        if self.max_grad_norm > 0:
            self.clip_grad_norm(self.max_grad_norm)

    def _update(self, group: Group) -> None:
        rate, betas, eps, decay = (self._setting(group, name) for name in ("lr", "betas", "eps", "weight_decay"))
        (beta1, beta2, beta3), (seen1, seen2, seen3) = betas, (1 - beta**self.n_step for beta in betas)
        for param, gradient, mean, square, trend, last in self._live(group, "grads", *self._state_names):
            change = gradient - last
            ahead = gradient + beta2 * change
            mean._overwrite(beta1 * mean + (1 - beta1) * gradient)
            trend._overwrite(beta2 * trend + (1 - beta2) * change)
            square._overwrite(beta3 * square + (1 - beta3) * ahead * ahead)
            last._overwrite(gradient)
            move = (rate / seen1 * mean + rate * beta2 / seen2 * trend) / (square.sqrt() * seen3**-0.5 + eps)
            param._overwrite((param - move) / (1 + rate * decay))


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

    def _update(self, group: Group) -> None:
        rate, eps, l1, l2 = (self._setting(group, name) for name in ("lr", "eps", "l1", "l2"))
        for param, gradient, total in self._live(group, "grads", "sum"):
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

    def _update(self, group: Group) -> None:
        rate, l1, l2, power = (self._setting(group, name) for name in ("lr", "l1", "l2", "lr_power"))
        for param, gradient, total, linear in self._live(group, "grads", "sum", "linear"):
            new_total = total + gradient * gradient
            before, after = (x.sqrt() if power == -0.5 else x**-power for x in (total, new_total))
            new_linear = linear + gradient - (after - before) / rate * param
            best = (new_linear.abs() > l1).ternary(-_shrink(new_linear, l1) / (after / rate + 2 * l2), 0)
            self._commit(group, gradient, (param, best.cast(param.dtype)), (total, new_total), (linear, new_linear))


class LRScheduler:
    """The base of schedules in PyTorch's manner: define `get_lr`, which gives a rate for each group."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = optimizer
        for group in optimizer.param_groups:
            group.setdefault("initial_lr", group.get("lr", optimizer.lr))
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self.step()

    def get_lr(self) -> list[float]:
        """Each group's rate at `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} defines no `get_lr` method")

    def get_last_lr(self) -> list[float]:
        """The rates that the last `step` set."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Moves to the next epoch, or to the given one."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._last_lr = self.get_lr()
        for group, rate in zip(self.optimizer.param_groups, self._last_lr, strict=True):
            group["lr"] = rate


class LambdaLR(LRScheduler):
    """Multiplies each group's first rate by `lr_lambda(epoch)`: one function, or one for each group."""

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
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [base * factor(self.last_epoch) for base, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]
