"""What all optimizers share: groups of parameters, their gradients and state, and the course of a step."""

import contextlib
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

from .. import _core, _distributed
from .._base import marks
from .._base.flags import no_grad
from .._core import Var
from .._graph.running import deliver_fetches, sync
from ._clipping import joint_norm, scale_down
from ._groups import Group, Row, fit_lists, restored_entries, rows_to_update, widened
from ._rollback import Rollback

Parameters = Iterable[Var] | Iterable[Group]

# The optimizers that have been given gradients, by id. Gradients live in them, and not in their parameters.
_holders: "weakref.WeakValueDictionary[int, Optimizer]" = weakref.WeakValueDictionary()


def _bookkeeping() -> no_grad:
    """Returns a scope without history or mixed precision, in which weights and state keep their dtypes."""
    return no_grad(amp_reg=0)


class Optimizer:
    """The base of optimizers. `params` holds Vars, or dicts with "params" and settings of their own.

    A setting that a group lacks is read from the optimizer at each step, so `optimizer.lr = x` works. A subclass's
    `step` calls `pre_step(loss)`, updates from `group["grads"]`, and calls `post_step()`. A step that raises leaves
    the parameters and the state as they were, and drops its gradients.

    The optimizers of this package update a 16-bit parameter through a float32 copy, and keep its state in float32.

    In an MPI job, gradients are averaged over the ranks. All take rank 0's parameters at the start, and again every
    `param_sync_iter` steps.
    """

    # The lists that each group gets, with a Var of zeros for each parameter.
    _state_names: tuple[str, ...] = ()
    _inputs: Sequence[Var] = ()
    # The 16-bit parameters between `pre_step` and `post_step`, with their dtypes.
    _half_params: Sequence[tuple[Var, _core.DType]] = ()
    # Undoes a failed step. It is set between `pre_step` and `post_step`.
    _rollback: Rollback | None = None
    # The calls of `backward` since the gradients were last dropped or used.
    _unused_backwards = 0
    #: Whether the next `backward` adds to the gradients. It is saved, so a run may stop in the middle of a sum.
    accumulating = False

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
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            Optimizer.add_param_group(self, group)

    def add_param_group(self, group: Group) -> None:
        """Adds a dict with "params" and any settings of its own."""
        params = group["params"] = [group["params"]] if isinstance(group["params"], Var) else list(group["params"])
        for param in params:
            if not isinstance(param, Var):
                raise TypeError(f"{type(self).__name__}: params must hold Vars, but one is a {type(param).__name__}")
            if param.dtype.is_complex():
                raise TypeError(f"{type(self).__name__}: a parameter is complex; keep its `nn.view_as_real` instead")
        owned = {id(param) for other in self.param_groups for param in other["params"]}
        if shared := [param for param in params if id(param) in owned]:
            which = f"{shared[0].name()!r} of shape {shared[0].shape}"
            raise ValueError(f"{type(self).__name__}: the parameter {which} is in two groups; keep it in one")
        first_state = self._first_state(group)
        group.pop("master_weights", None)  # The dict may have served another optimizer.
        group.update({name: [] for name in (*first_state, "update_counts", "has_grad")})
        fit_lists(group, first_state, self.n_step)
        for param in params:
            param._mark_as_target()
        self.param_groups.append(group)
        _distributed.share_parameters(params)
        sync(params)  # Otherwise the first step would compile kernels of its own, with the initialisers fused in.

    def _first_state(self, group: Group) -> dict[str, float]:
        """Returns the names of the lists of Vars that a new group gets, and the value that each starts from."""
        return dict.fromkeys(self._state_names, 0)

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
        if missing := [key for saved in saved_groups for key in self._state_names if key not in saved]:
            raise ValueError(f"{name}: a group of the state has no {missing[0]!r}; another kind of optimizer saved it")
        restored = [
            restored_entries(name, saved, group, self._first_state(group))
            for group, saved in zip(self.param_groups, saved_groups, strict=True)
        ]
        for group, entries in zip(self.param_groups, restored, strict=True):
            group.clear()
            group.update(entries)
        vars(self).update({"accumulating": False, **settings})
        _holders[id(self)] = self

    def zero_grad(self) -> None:
        """Makes the next `backward` overwrite the gradients. Until then they can still be read."""
        self.accumulating = False
        self._unused_backwards = 0
        self._rollback = None

    def backward(self, loss: Var, retain_graph: bool = False) -> None:
        """Adds the gradients of `loss` to each group's "grads", and counts `n_step`.

        Buffers and stopped parameters are skipped. A sum of 16-bit gradients is float32.
        """
        trained = marks.trained(self._all_params())
        inputs = [item for item in self._inputs if item.requires_grad]
        if not trained and not inputs:
            message = "every parameter is frozen, so nothing is learnt; after `eval()`, call `train()`"
            warnings.warn(f"{type(self).__name__}: {message}", stacklevel=2)
        with _bookkeeping():
            found = _distributed.gradients_of_global_batch(loss, [*trained.values(), *inputs], retain_graph)
            gradients = dict(zip(trained, found, strict=False))
            for group in self.param_groups:
                group.setdefault("grads", [])
                fit_lists(group, self._first_state(group), self.n_step)
                self._store_gradients(group, gradients)
        self.accumulating = True
        _holders[id(self)] = self
        # The first time, this catches parameters that rank 0 alone has loaded since they were added.
        if _distributed.job.size > 1 and self.n_step % self.param_sync_iter == 0:
            _distributed.share_parameters(self._all_params())
        self.n_step += 1
        self._unused_backwards += 1

    def _store_gradients(self, group: Group, gradients: dict[int, Var]) -> None:
        """Moves the group's gradients out of `gradients`, by id, so a parameter that is listed twice gets only one."""
        has_grad = []
        for param, total, had_grad in zip(group["params"], group["grads"], group["has_grad"], strict=True):
            gradient, adds = gradients.pop(id(param), None), had_grad and self.accumulating
            if gradient is not None:
                total._overwrite(widened(total) + widened(gradient) if adds else gradient)
            elif had_grad and not adds:  # It was frozen since the last step, whose gradient must not be used again.
                total._overwrite(_core.zeros_like(param))
            has_grad.append(adds or gradient is not None)
        group["has_grad"] = has_grad

    def pre_step(self, loss: Var | None, retain_graph: bool = False) -> None:
        """Calls `backward` if there is a loss."""
        if loss is None and not any("grads" in group for group in self.param_groups):
            raise RuntimeError(f"{type(self).__name__}.step: there are no gradients; pass the loss, or call backward")
        self._rollback = Rollback(self.param_groups)
        if loss is not None:
            with self._undone_on_failure():
                self.backward(loss, retain_graph)
        self._half_params = [(param, param.dtype) for param in self._all_params() if param.dtype.dsize() == 2]

    def post_step(self) -> None:
        """Makes each parameter a new leaf of the dtype that it had, which cuts history, and runs the step."""
        with self._undone_on_failure():
            (self._rollback.commit if self._rollback else sync)(self._results_of_step())
        self._rollback = None
        self.zero_grad()
        deliver_fetches()

    def _results_of_step(self) -> list[Var]:
        for param, dtype in self._half_params:
            if param.dtype != dtype:
                param._overwrite(param.cast(dtype))
        wanted: list[Var] = []
        for group in self.param_groups:
            is_live = [param.requires_grad for param in group["params"]]
            for param, gradient in compress(zip(group["params"], group.get("grads", ()), strict=False), is_live):
                wanted += param.start_grad(), gradient
            for name in self._carried(group):
                wanted += compress(group[name], is_live)
            wanted += (master for master in group.get("master_weights", ()) if master is not None)
        return wanted

    @contextlib.contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if self._rollback and self._rollback.restore():
                self.n_step -= self._unused_backwards
            Optimizer.zero_grad(self)
            raise

    def step(self, loss: Var | None = None, retain_graph: bool = False) -> None:
        """`backward(loss)` if a loss is given, then the update, then `zero_grad()`."""
        self.pre_step(loss, retain_graph)
        with self._undone_on_failure(), _bookkeeping():
            for group in self.param_groups:
                first_state = self._first_state(group)
                fit_lists(group, first_state, self.n_step)
                with rows_to_update(group, first_state) as rows:
                    self._update(group, rows)
        self.post_step()

    def _update(self, group: Group, rows: list[Row]) -> None:
        rate = self._setting(group, "lr")
        for _, param, gradient in rows:
            param._overwrite(param - rate * gradient)

    def _all_params(self) -> list[Var]:
        return [param for group in self.param_groups for param in group["params"]]

    def _setting(self, group: Group, name: str) -> Any:
        return group[name] if name in group else getattr(self, name)

    def _carried(self, group: Group) -> list[str]:
        """Names the lists of Vars that one step hands to the next. Left pending, they would pin the old parameters."""
        others = "params", "grads", "master_weights"
        return [name for name, value in group.items() if name not in others and _holds_vars(value)]

    def find_grad(self, v: Var) -> Var:
        """The gradient that the last `backward` left for the parameter `v`."""
        for param, gradient in self._gradient_pairs():
            if param is v:
                return gradient
        raise ValueError("opt_grad: the optimizer has no gradient for this Var; it needs to own it, and a `backward`")

    def _gradient_pairs(self) -> Iterator[tuple[Var, Var]]:
        for group in self.param_groups:
            yield from zip(group["params"], group.get("grads", ()), strict=False)

    def _build_grad_map(self) -> None:
        """Jittor's subclasses call this, and then look gradients up by their parameters' ids."""
        self._grad_map = {id(param): gradient for param, gradient in self._gradient_pairs()}

    def clip_grad_norm(self, max_norm: float, norm_type: float = 2) -> None:
        """Scales the gradients to a joint norm of at most `max_norm`. Call it between `backward` and `step`."""
        gradients = gradients_to_clip("clip_grad_norm", self._all_params(), [self])
        with _bookkeeping():
            scale_down(gradients, joint_norm(gradients, norm_type), max_norm)


def gradients_to_clip(op: str, params: Iterable[Var], optimizers: Iterable[Optimizer] | None = None) -> list[Var]:
    """Returns the gradients of `params` that await a step, by default in any optimizer. It warns if there are none."""
    waiting = [optimizer for optimizer in optimizers or _holders.values() if optimizer.accumulating]
    wanted = {id(param): param for param in params}
    pairs = [pair for optimizer in waiting for pair in optimizer._gradient_pairs() if id(pair[0]) in wanted]
    if not pairs:
        message = "there are no new gradients, so nothing is clipped; call it between `backward(loss)` and `step()`"
        warnings.warn(f"{op}: {message}", stacklevel=3)
    return [gradient for param, gradient in pairs if param.requires_grad and gradient.numel()]


def _holds_vars(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Var)


def opt_grad(v: Var, opt: Optimizer) -> Var:
    """The gradient that `opt.backward` left for the parameter `v`."""
    return opt.find_grad(v)
