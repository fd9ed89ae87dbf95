"""What all optimizers share: groups of parameters, their gradients and state, and the course of a step."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import _core, _distributed
from .._core import Var
from .._flags import no_grad
from .._running import sync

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
