"""Runs one call of a function under a Tape, and notes what it does to Python's state."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from .. import _core
from .._base import marks
from .._distributed import job
from . import outside
from .nests import mapped
from .numbers import Numbers, is_number, plain
from .script import ARGS, FUNCTION, KWARGS, ScriptWriter
from .state import MISSING, Experience, Place, State

#: Stand-ins lie in the user's objects during a trace, so there is one trace at a time.
turn = threading.RLock()
_READS_ENVIRONMENT = type(os.environ).__getitem__.__code__


def _forget_turn() -> None:
    global turn
    turn = threading.RLock()


os.register_at_fork(after_in_child=_forget_turn)


class Trace:
    """Use it in a `with` block, whose end takes the stand-ins out of the user's objects."""

    def __init__(self, experience: Experience, has_stand_ins: bool, keeps_inputs: bool = False) -> None:
        self.script = ScriptWriter()
        self.native = _core._Tracing(keeps_inputs)
        self._numbers = Numbers(self.script)
        self._experience = experience
        self.state = State(self.native, self.script, self._numbers if has_stand_ins else None, experience)
        #: The places that the call has assigned to, each with its new value.
        self.assignments: list[tuple[Place, Any]] = []
        self._seen_code: dict[tuple[int, int], Any] = {}

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *error: Any) -> None:
        self.close_numbers()
        self.native.close()

    def run(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Returns the function's result, which may hold stand-ins."""
        state, script = self.state, self.script
        try:
            state.guard_measure(_core._recording_settings, "changes a flag")
            for owner, name in (marks.exempt, "version"), (job, "size"):
                operands = (owner, script.constant(owner)), (name, script.constant(name))
                state.guard_measure(getattr, "freezes a module or leaves its job", *operands)
            args = state.add_root(args, ARGS, "args", is_argument=True)
            state.add_root(kwargs, KWARGS, "kwargs", is_argument=True)
            state.add_root(function, FUNCTION, getattr(function, "__name__", "function"))
            with _no_garbage_collection(), _profiled_by(self._see):
                result = function(*args, **kwargs)
            state.check_invariants()
            return result
        finally:
            self._take_back_stand_ins()

    def close_numbers(self) -> None:
        self._numbers.close(self.native.pinned_numbers)

    def _see(self, frame: FrameType, event: str, callee: Any) -> None:
        if event == "call":
            if frame.f_code is _READS_ENVIRONMENT and frame.f_locals["self"] is os.environ:
                self.state.add_environment_variable(frame.f_locals["key"])
            key = id(frame.f_code), id(frame.f_globals)
            if key not in self._seen_code and _core._is_tracing():
                self._seen_code[key] = frame.f_code, frame.f_globals
                if frame.f_globals.get("__package__") != __package__ and not self.native.obstacle:
                    self.state.add_code(frame.f_code, frame.f_globals)
        elif event == "c_call":
            if path := self.state.unfollowed.get(id(callee.__self__)):
                _core._spoil_trace(f"calls `{path}.{callee.__name__}`, whose answer cannot be followed")
            elif outside.asks_the_system(callee, frame):
                _core._spoil_trace(f"calls `{callee.__name__}`")

    def _take_back_stand_ins(self) -> None:
        # A list or a dict gets its items back before it is looked at as a whole.
        for place in self.state.places:
            value = place.get()
            if value is MISSING:
                _core._spoil_trace(f"deletes `{place.path}`")
            elif value is not place.lent and not (type(value) is str and value == place.lent):
                self.assignments.append((place, value))
            elif place.lent is not place.found:
                place.put(place.found)
        for place, value in self.assignments:
            self._note_varying(place.found, value, place.path)
            if (settled := self.without_stand_ins(value)) is not value:
                place.put(settled)

    def without_stand_ins(self, value: Any) -> Any:
        return value if id(value) in self.state.known else mapped(plain, value)

    def _note_varying(self, old: Any, new: Any, path: str) -> None:
        if is_number(old) and is_number(plain(new)) and old != plain(new):
            self._experience.varying.add(path)
        elif isinstance(old, list | tuple) and type(new) is type(old):
            for position, pair in enumerate(zip(old, new, strict=False)):
                self._note_varying(*pair, f"{path}[{position}]")


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A collection runs callbacks, and the finalizers of unrelated objects, which would seem to be part of the call."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _profiled_by(hook: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    outer = sys.getprofile()
    sys.setprofile(hook)
    try:
        yield
        if sys.getprofile() is not hook:
            _core._spoil_trace("starts a profiler")
    finally:
        sys.setprofile(outer if callable(outer) else None)
        if outer is not None and not callable(outer):
            outer.enable()  # Up to Python 3.11, cProfile installs an object that only it can call.
