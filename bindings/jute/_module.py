"""The base of layers and models."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core, _distributed, _files
from ._base import marks
from ._base.flags import no_grad, preferred_float
from ._core import Var, flags
from ._files import state_values
from ._graph.gradients import with_gradient

_log = logging.getLogger("jute")
_Self = TypeVar("_Self", bound="Module")
_Visitor = Callable[[list["Module"], Any, "Module", int], Any]


class Module:
    """A layer or a model. Define `execute`, and keep Vars and other modules in attributes.

    Nothing is registered, and `super().__init__()` need not be called: each walk reads the attributes. Plain lists
    and dicts are not searched; use `nn.ModuleList` and `nn.ParameterList`.
    """

    is_train = True
    _requires_grad = True
    _transient: frozenset[str] = frozenset()
    _buffer_names: frozenset[str] = frozenset()
    # Running averages, which casts keep in float32 or wider: 16 bits would overflow, or round their updates away.
    _statistic_names: frozenset[str] = frozenset()
    _pre_forward_hook: Callable[..., Any] | None = None
    _forward_hook: Callable[..., Any] | None = None
    _backward_hook: Callable[..., Any] | None = None
    _input_backward_hook: Callable[..., Any] | None = None
    _output_backward_hook: Callable[..., Any] | None = None

    def __init__(self, *args: Any, **kw: Any) -> None:
        pass

    def execute(self, *args: Any, **kw: Any) -> Any:
        """The computation. Call the module itself, so that its hooks run."""
        remedy = "; rename its `forward`" if hasattr(type(self), "forward") else ""
        raise NotImplementedError(f"{type(self).__name__} defines no `execute` method{remedy}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._requires_grad and not flags.no_grad:
            with no_grad():
                return Module.__call__(self, *args, **kwargs)
        if self._pre_forward_hook:
            args, kwargs = self._pre_forward_hook(self, args, *([kwargs] if kwargs else [])) or (args, kwargs)
        is_watched = self._backward_hook or self._input_backward_hook or self._output_backward_hook
        output = self._execute_watched(args, kwargs) if is_watched else self.execute(*args, **kwargs)
        if self._forward_hook:
            return _replaced(output, self._forward_hook(self, args, output, *([kwargs] if kwargs else [])))
        return output

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value._mark_as_target() if isinstance(value, Var) else value)

    if not TYPE_CHECKING:  # A type checker would accept any attribute.

        def __getattr__(self, name):
            """For a subclass's own `__getattr__` to fall back on. Looking again keeps the error of a property."""
            return object.__getattribute__(self, name)

    # A Var's copy is a plain new leaf, so a module's copy has to bring its Vars' flags and marks along.

    def __getstate__(self) -> dict[str, Any]:
        own = self._parameters.values()
        lists = {
            "_stopped": [var for var in own if not var.requires_grad],
            "_paused": [var for var in own if var._paused],
            "_exempt": [var for var in own if var in marks.exempt],
        }
        return vars(self) | lists

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        stopped, paused, exempt = (vars(self).pop(name, ()) for name in ("_stopped", "_paused", "_exempt"))
        # For a module in eval mode, jute 0.1 stored each Var below it, and whether the Var had required a gradient.
        seen_at_eval = vars(self).pop("_seen_at_eval", ())
        if not self.is_train:
            paused = [*paused, *(var for var, was_live in seen_at_eval if was_live)]
        stopped_ids = set(map(id, stopped))
        for name, var in self._parameters.items():
            if var.requires_grad == (id(var) in stopped_ids):  # A copy under no_grad starts out stopped.
                var.requires_grad = not var.requires_grad
            marks.buffers.set(var._mark_as_target(), name in self._buffer_names)
        for var in paused:
            var.requires_grad = True
            var._paused = True
        for var in exempt:
            marks.exempt.set(var, True)

    # Walking.

    def _members(self) -> Mapping[str, Any]:
        """Returns the members that walks and dotted paths see. Containers add their items."""
        return vars(self)

    def named_children(self) -> list[tuple[str, "Module"]]:
        """The modules that this one holds directly, with their names."""
        return [(name, member) for name, member in self._members().items() if isinstance(member, Module)]

    def children(self) -> list["Module"]:
        """The modules that this one holds directly."""
        return [child for _, child in self.named_children()]

    def dfs(
        self,
        parents: list["Module"],
        k: Any,
        callback: _Visitor,
        callback_leave: _Visitor | None = None,
        recurse: bool = True,
    ) -> None:
        """Calls `callback(parents, name, module, count of children)` on this module, named `k`, and on those below.

        A result of False skips the module's children, and `callback_leave`, which otherwise follows them. Every walk
        goes through this method, so a container of your own may override it.
        """
        children = self.named_children()
        if callback(parents, k, self, len(children)) is False:
            return
        parents.append(self)
        for name, child in children if recurse else ():
            child.dfs(parents, name, callback, callback_leave)
        parents.pop()
        if callback_leave:
            callback_leave(parents, k, self, len(children))

    def named_modules(self) -> list[tuple[str, "Module"]]:
        """This module and all below it, each once, parents first, with their dotted paths."""
        found: dict[int, tuple[str, Module]] = {}

        def enter(parents: list[Module], name: Any, module: Module, _: int) -> bool:
            if id(module) in found:
                return False
            found[id(module)] = _join(found[id(parents[-1])][0], str(name)) if parents else "", module
            return True

        self.dfs([], None, enter, lambda *_: None)
        return list(found.values())

    def modules(self) -> list["Module"]:
        """This module and all below it, each once, parents first."""
        return [module for _, module in self.named_modules()]

    def apply(self: _Self, func: Callable[["Module"], object]) -> _Self:
        """Calls `func` on every module, parents first."""
        for module in self.modules():
            func(module)
        return self

    def add_module(self, name: str, module: Any) -> None:
        """Keeps `module` under `name`."""
        setattr(self, name, module)

    @property
    def _modules(self) -> dict[str, "Module"]:
        return dict(self.named_children())

    @property
    def _parameters(self) -> dict[str, Var]:
        return {name: member for name, member in self._members().items() if isinstance(member, Var)}

    _buffers = _parameters

    def _get_name(self) -> str:
        return type(self).__name__

    def _walk_vars(self, recurse: bool, saved_only: bool = False) -> Iterator[tuple["Module", str, str, Var]]:
        """Yields (owner, attribute, dotted path, Var) once for each Var, and names the Var by that path."""
        seen = set()
        for path, module in self.named_modules() if recurse else [("", self)]:
            for name, var in module._parameters.items():
                if not (name.startswith("_") or id(var) in seen or (saved_only and name in module._transient)):
                    seen.add(id(var))
                    # A buffer's attribute may have been given a new Var.
                    marks.buffers.set(var, name in module._buffer_names)
                    yield module, name, _join(path, name), var.name(_join(path, name))._mark_as_target()

    def _walked_vars(self, recurse: bool = True) -> list[Var]:
        return [var for *_, var in self._walk_vars(recurse)]

    def _warn_of_unreached_layers(self) -> None:
        """Warns of layers in a plain list, tuple or dict. That may hide them on purpose, but is often a mistake."""
        modules = self.named_modules()
        reached = {id(module) for _, module in modules}
        for path, module in modules:
            for name, member in module._members().items():
                if name.startswith("_") or not isinstance(member, (list, tuple, dict)):
                    continue
                # A vocabulary may have millions of items, and a list of layers shows itself early.
                items = islice(member.values() if isinstance(member, dict) else member, 100)
                if any(isinstance(item, Module) and id(item) not in reached and item._walked_vars() for item in items):
                    warnings.warn(
                        f"{type(self).__name__}: the layers in the {type(member).__name__} {_join(path, name)!r} are "
                        "neither trained nor saved; use nn.ModuleList, or start its name with _ if that is intended",
                        stacklevel=3,
                    )

    def parameters(self, recurse: bool = True) -> list[Var]:
        """Every Var attribute whose name has no leading underscore: buffers and stopped Vars too."""
        if recurse:
            self._warn_of_unreached_layers()
        return self._walked_vars(recurse)

    def named_parameters(self, recurse: bool = True) -> list[tuple[str, Var]]:
        """The items of `state_dict()`."""
        return list(self.state_dict(recurse=recurse).items())

    def named_buffers(self, recurse: bool = False) -> list[tuple[str, Var]]:
        """The Vars of `register_buffer` and batch norm's statistics, with their dotted paths."""
        return [(path, var) for module, name, path, var in self._walk_vars(recurse) if name in module._buffer_names]

    def register_buffer(self, key: str, value: Any, persistent: bool = True) -> Any:
        """Keeps `value` under `key`, and out of `state_dict()` unless `persistent`. Optimizers leave it alone."""
        setattr(self, key, value)
        if isinstance(value, Var):
            marks.buffers.set(value, True)
        self._buffer_names |= {key}
        self._transient = self._transient - {key} if persistent else self._transient | {key}
        return value

    # Saving and loading.

    def state_dict(self, to: str | None = None, recurse: bool = True) -> dict[str, Any]:
        """The live Vars by dotted path, or copies of them if `to` is "numpy" or "torch". A tied Var appears once."""
        if to not in (None, "numpy", "torch"):
            raise ValueError(f'state_dict: to is {to!r}; expected None, "numpy" or "torch"')
        if recurse:
            self._warn_of_unreached_layers()
        state = {path: var for *_, path, var in self._walk_vars(recurse, saved_only=True)}
        if to is None:
            return state
        return {path: var.numpy() if to == "numpy" else state_values.as_torch(var) for path, var in state.items()}

    def load_state_dict(self, params: Mapping[str, Any]) -> None:
        """Takes values and their dtypes from Vars, ndarrays or PyTorch tensors, and values from lists.

        An array of 64 bits narrows to 32 unless the model's Var has 64. An unknown key or a wrong shape is logged and
        skipped. A missing key leaves its Var alone, with a warning. After an error, nothing has changed.
        """
        walked = {path: var for *_, path, var in self._walk_vars(recurse=True)}
        named, updates = set(), []
        for path, value in params.items():
            var = walked[path] if path in walked else self._member_at(path)
            if not isinstance(var, Var):
                if not path.endswith("num_batches_tracked"):
                    _report(f"skipped {path!r}: {type(self).__name__} has no such Var")
                continue
            named.add(id(var))
            loaded = state_values.loaded(value, var.dtype)
            if loaded.dtype.is_int() and var not in marks.buffers and (var.requires_grad or var._paused):
                loaded = _core.array(value, var.dtype)  # An integer parameter could not be trained.
            if loaded.shape == var.shape:
                updates.append((var, loaded))
            else:
                _report(f"skipped {path!r}: its shape is {loaded.shape}, and the model's is {var.shape}")
        missing = [path for *_, path, var in self._walk_vars(recurse=True, saved_only=True) if id(var) not in named]
        if missing:
            shown = ", ".join(map(repr, missing[:5])) + (f" and {len(missing) - 5} more" if len(missing) > 5 else "")
            warnings.warn(f"load_state_dict: the state has no value for {shown}", stacklevel=2)
        for var, loaded in updates:
            var._overwrite(loaded)

    def _member_at(self, path: str) -> Any:
        """Looks up a dotted path. It also finds what walks leave out: hidden Vars, and tied Vars' second names."""
        member: Any = self
        for name in path.split("."):
            member = member._members().get(name) if isinstance(member, Module) else None
        return member

    def load_parameters(self, params: Mapping[str, Any]) -> None:
        """The same as `load_state_dict`."""
        self.load_state_dict(params)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Saves `state_dict()` with `jt.save`. In an MPI job, only rank 0 writes."""
        if _distributed.job.rank == 0:
            _files.save(self.state_dict(), path)

    def mpi_param_broadcast(self, root: int = 0) -> None:
        """Gives every parameter the value that it has on rank `root`, in place."""
        _distributed.share_parameters(self.parameters(), root)

    def load(self, path: str | os.PathLike[str]) -> None:
        """Loads a state dict that `jt.load` can read."""
        state = _files.load(path)
        if not isinstance(state, Mapping):
            raise ValueError(f"{os.fspath(path)}: holds a {type(state).__name__}, not a dict of parameters")
        self.load_state_dict(state)

    # Modes.

    def eval(self: _Self) -> _Self:
        """Switches dropout and batch statistics off, and stops every parameter's gradient until `train()`."""
        for var in self._walked_vars():
            var._paused = True
        return self.apply(lambda module: setattr(module, "is_train", False))

    def train(self: _Self, mode: bool = True) -> _Self:
        """Switches dropout and batch statistics on, and restarts what any `eval()` stopped, unless frozen since."""
        if not mode:
            return self.eval()
        for var in self._walked_vars():
            var._paused = False
        return self.apply(lambda module: setattr(module, "is_train", True))

    def is_training(self) -> bool:
        """Whether the module is in training mode."""
        return self.is_train

    @property
    def training(self) -> bool:
        """Whether the module is in training mode."""
        return self.is_train

    @training.setter
    def training(self, value: bool) -> None:
        self.is_train = value

    def requires_grad_(self: _Self, requires_grad: bool = True) -> _Self:
        """With False, the module's calls run under `no_grad`, and optimizers leave its parameters alone.

        Their own flags do not change. True undoes it, also for the modules below.
        """
        for module in self.modules() if requires_grad else [self]:
            module._requires_grad = requires_grad
        for var in self._walked_vars():
            marks.exempt.set(var, not requires_grad)
        return self

    def _cast(self: _Self, dtype: str) -> _Self:
        statistics_dtype = "float64" if dtype == "float64" else "float32"
        for module, name, _, var in self._walk_vars(recurse=True):
            if var.dtype.is_float():
                var._overwrite(var.cast(statistics_dtype if name in module._statistic_names else dtype))
        _core._sync(self._walked_vars())
        return self

    def float16(self: _Self) -> _Self:
        """Converts the float parameters in place. Batch norm's statistics stay float32."""
        return self._cast("float16")

    half = float16

    def bfloat16(self: _Self) -> _Self:
        """Converts the float parameters in place. Batch norm's statistics stay float32."""
        return self._cast("bfloat16")

    def float32(self: _Self) -> _Self:
        """Converts the float parameters in place."""
        return self._cast("float32")

    def float64(self: _Self) -> _Self:
        """Converts the float parameters in place."""
        return self._cast("float64")

    def float_auto(self: _Self) -> _Self:
        """Converts the float parameters in place: to float16 where mixed precision prefers it, else to float32."""
        return self._cast(preferred_float())

    def cuda(self: _Self, device: Any = None) -> _Self:
        """Sets `flags.use_cuda`, which holds for every Var, and `flags.device_id` if `device` is a number."""
        if isinstance(device, int):
            flags.device_id = device
        flags.use_cuda = 1
        return self

    # Hooks. A module has one of each kind: a second replaces the first.

    def register_pre_forward_hook(self, func: Callable[..., Any]) -> None:
        """Calls `func(module, args)` first, with `kwargs` last if any. It may return a new `(args, kwargs)`."""
        self._pre_forward_hook = func

    def register_forward_hook(self, func: Callable[..., Any]) -> None:
        """Calls `func(module, args, output)` last, with `kwargs` last if any. It may return a new output."""
        self._forward_hook = func

    def register_backward_hook(self, func: Callable[..., Any]) -> None:
        """Calls `func(module, grad_input, grad_output)` in each gradient. It may return a new `grad_input`."""
        self._backward_hook = func

    def register_input_backward_hook(self, func: Callable[..., Any]) -> None:
        """Calls `func(gradients)` with those of the module's inputs. It may return new ones."""
        self._input_backward_hook = func

    def register_output_backward_hook(self, func: Callable[..., Any]) -> None:
        """Calls `func(gradients)` with those of the module's outputs. It may return new ones."""
        self._output_backward_hook = func

    def remove_pre_forward_hook(self) -> None:
        """Undoes `register_pre_forward_hook`."""
        self._pre_forward_hook = None

    def remove_forward_hook(self) -> None:
        """Undoes `register_forward_hook`."""
        self._forward_hook = None

    def remove_backward_hook(self) -> None:
        """Undoes `register_backward_hook`."""
        self._backward_hook = None

    def remove_input_backward_hook(self) -> None:
        """Undoes `register_input_backward_hook`."""
        self._input_backward_hook = None

    def remove_output_backward_hook(self) -> None:
        """Undoes `register_output_backward_hook`."""
        self._output_backward_hook = None

    def _execute_watched(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        hook, on_inputs, on_outputs = self._backward_hook, self._input_backward_hook, self._output_backward_hook
        name = type(self).__name__
        grad_output: list[tuple[Any, ...]] = []

        def at_outputs(*gradients: Any) -> Any:
            grad_output[:] = [gradients]
            return _replaced(gradients, on_outputs and on_outputs(gradients))

        def at_inputs(*gradients: Any) -> Any:
            gradients = _replaced(gradients, hook and hook(self, gradients, grad_output.pop() if grad_output else ()))
            return _replaced(gradients, on_inputs and on_inputs(gradients))

        result = self.execute(*with_gradient(name, args, args, at_inputs), **kwargs)
        if isinstance(result, (tuple, list)):
            return with_gradient(name, result, result, at_outputs)
        return with_gradient(name, [result], [result], at_outputs)[0]

    # Printing.

    def extra_repr(self) -> str:
        """The settings that `repr` shows: by default, the attributes that are named like constructor arguments."""
        code = getattr(type(self).__init__, "__code__", None)
        names = code.co_varnames[1 : code.co_argcount] if code else ()
        settings = {name: vars(self).get(name) for name in names}
        shown = (int, float, str, tuple)
        return ", ".join(f"{name}={value!r}" for name, value in settings.items() if isinstance(value, shown))

    def __repr__(self) -> str:
        lines = [f"{name}: {child!r}".replace("\n", "\n    ") for name, child in self.named_children()]
        children = "".join(f"\n    {line}" for line in lines) + ("\n" if lines else "")
        return f"{type(self).__name__}({self.extra_repr()}{children})"


def _replaced(value: Any, replacement: Any) -> Any:
    return value if replacement is None else replacement


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _report(message: str) -> None:
    if not flags.log_silent:
        _log.warning("load_state_dict: %s", message)
