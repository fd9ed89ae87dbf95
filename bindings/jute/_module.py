"""The base of layers and models."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from . import _core, _distributed, _files
from ._core import Var, flags
from ._flags import no_grad, preferred_float
from ._gradients import with_gradient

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
    _seen_at_eval: tuple[tuple[Var, bool], ...] = ()
    _pre_forward_hook: Callable[..., Any] | None = None
    _forward_hook: Callable[..., Any] | None = None
    _backward_hook: Callable[..., Any] | None = None
    _input_backward_hook: Callable[..., Any] | None = None
    _output_backward_hook: Callable[..., Any] | None = None

    def __init__(self, *args: Any, **kw: Any) -> None:
        pass

    def execute(self, *args: Any, **kw: Any) -> Any:
        """The computation. Call the module itself, so that its hooks run."""
        remedy = "; rename its `forward`" if hasattr(self, "forward") else ""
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

    # A Var's copy always requires a gradient, but a module's statistics and frozen weights must stay stopped.

    def __getstate__(self) -> dict[str, Any]:
        stopped = [var for var in self._members().values() if isinstance(var, Var) and not var.requires_grad]
        return vars(self) | {"_stopped": stopped}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        for var in vars(self).pop("_stopped", ()):
            var.stop_grad()

    # Walking.

    def _members(self) -> Mapping[str, Any]:
        """What walks and dotted paths see. Containers add their items."""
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

    def _walk_vars(self, recurse: bool) -> Iterator[tuple["Module", str, str, Var]]:
        """Each Var once, with its owner, its attribute and its dotted path, which also becomes its name."""
        seen = set()
        for path, module in self.named_modules() if recurse else [("", self)]:
            for name, member in module._members().items():
                if isinstance(member, Var) and not name.startswith("_") and id(member) not in seen:
                    seen.add(id(member))
                    yield module, name, _join(path, name), member.name(_join(path, name))

    def parameters(self, recurse: bool = True) -> list[Var]:
        """Every Var attribute whose name has no leading underscore: buffers and stopped Vars too."""
        return [var for *_, var in self._walk_vars(recurse)]

    def named_parameters(self, recurse: bool = True) -> list[tuple[str, Var]]:
        """The items of `state_dict()`."""
        return list(self.state_dict(recurse=recurse).items())

    def named_buffers(self, recurse: bool = False) -> list[tuple[str, Var]]:
        """The Vars of `register_buffer`, with their dotted paths."""
        return [(path, var) for module, name, path, var in self._walk_vars(recurse) if name in module._buffer_names]

    def register_buffer(self, key: str, value: Any, persistent: bool = True) -> Any:
        """Keeps `value` under `key`, and out of `state_dict()` unless `persistent`. Its gradient is not stopped."""
        setattr(self, key, value)
        self._buffer_names |= {key}
        self._transient = self._transient - {key} if persistent else self._transient | {key}
        return value

    # Saving and loading.

    def state_dict(self, to: str | None = None, recurse: bool = True) -> dict[str, Any]:
        """The live Vars by dotted path, or copies of them if `to` is "numpy" or "torch". A tied Var appears once."""
        if to not in (None, "numpy", "torch"):
            raise ValueError(f'state_dict: to is {to!r}; expected None, "numpy" or "torch"')
        state = {path: var for module, name, path, var in self._walk_vars(recurse) if name not in module._transient}
        if to == "torch":
            import torch

            return {path: torch.from_numpy(var.numpy()) for path, var in state.items()}
        return {path: var.numpy() for path, var in state.items()} if to else state

    def load_state_dict(self, params: Mapping[str, Any]) -> None:
        """Takes values and their dtypes from Vars, ndarrays, lists or PyTorch tensors.

        An unknown key or a wrong shape is logged and skipped. A missing key leaves its Var alone.
        """
        walked = {path: var for *_, path, var in self._walk_vars(recurse=True)}
        for path, value in params.items():
            var = walked[path] if path in walked else self._member_at(path)
            if not isinstance(var, Var):
                if not path.endswith("num_batches_tracked"):
                    _report(f"skipped {path!r}: {type(self).__name__} has no such Var")
                continue
            loaded = _core.array(value)
            if loaded.shape == var.shape:
                var._overwrite(loaded)
            else:
                _report(f"skipped {path!r}: its shape is {loaded.shape}, and the model's is {var.shape}")

    def _member_at(self, path: str) -> Any:
        """It also finds what walks leave out: hidden Vars, and the second names of tied ones."""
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
        was_live = {id(var): live for var, live in self._seen_at_eval}
        self._seen_at_eval = tuple((var, was_live.get(id(var), var.requires_grad)) for var in self.parameters())
        for var, _ in self._seen_at_eval:
            var.stop_grad()
        return self.apply(lambda module: setattr(module, "is_train", False))

    def train(self: _Self, mode: bool = True) -> _Self:
        """Switches dropout and batch statistics on, and restarts what was live at this module's first `eval()`."""
        if not mode:
            return self.eval()
        for var, live in self._seen_at_eval:
            if live and not var.requires_grad:
                var.start_grad()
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
        """With False, the module's calls run under `no_grad`. Its parameters' own flags are left alone."""
        self._requires_grad = requires_grad
        return self

    def _cast(self: _Self, dtype: str) -> _Self:
        for var in self.parameters():
            if var.dtype.is_float():
                var._overwrite(var.cast(dtype))
        _core._sync(self.parameters())
        return self

    def float16(self: _Self) -> _Self:
        """Converts the float parameters in place."""
        return self._cast("float16")

    half = float16

    def bfloat16(self: _Self) -> _Self:
        """Converts the float parameters in place."""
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
