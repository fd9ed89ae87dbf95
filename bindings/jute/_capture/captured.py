"""`jt.capture`: a function that is traced once for each kind of call, and replayed from then on."""

import functools
import operator
import warnings
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar, cast

from .. import _core
from . import tracing
from .nests import assemble, is_plain, is_tensor, items_of
from .numbers import is_traced, plain
from .script import Script
from .state import Experience, put_attribute

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_SCRIPTS = 32
# Tracing is slower than plain code, so it pauses after this many traces in a row that cannot be replayed, or are not.
_MOST_SPOILED, _MOST_UNUSED = 3, 40
_PAUSED_CALLS = 1000


def capture(function: _Function) -> _Function:
    """Returns a callable with the results and effects of `function`, which soon replays them with no Python.

    Arguments and results are nests of tensors and numbers. A new float records nothing; other shapes, dtypes or
    settings get a trace of their own. Parameters, optimizers, running statistics and random values advance as in plain
    code. Reading a tensor's value inside raises RuntimeError. docs/capture.md has the details.

    >>> import jute as jt
    >>> scaled = jt.capture(lambda x, factor: x * factor)
    >>> [scaled(jt.ones(1), factor).item() for factor in (2.0, 3.0)]
    [2.0, 3.0]
    """
    if not callable(function):
        raise TypeError(f"capture: expected a function, but got {type(function).__name__}")
    return cast(_Function, Captured(function))


class Captured:
    # Within another trace it is just its function.
    _parts_to_capture = ("__wrapped__",)

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__ = function
        # The last one used comes first. The tuple is replaced and never changed, so threads need no lock.
        self._scripts: tuple[Script, ...] = ()
        self._experience = Experience()
        self._spoiled = self._unused = self._pause = 0
        self._has_warned = False

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return capture, (self.__wrapped__,)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        scripts = self._scripts
        for script in scripts:
            run, table = script
            result = run(table, self.__wrapped__, args, kwargs)
            if result is not table:
                self._unused = 0
                if script is not scripts[0]:
                    self._put_first(script)
                return result
        turn = tracing.turn
        self._pause -= 1
        if self._pause >= 0 or not _core._can_capture() or not turn.acquire(blocking=False):
            return self.__wrapped__(*args, **kwargs)
        try:
            return self._trace(args, kwargs)
        finally:
            turn.release()

    def _put_first(self, script: Script) -> None:
        self._scripts = script, *[other for other in self._scripts if other is not script][: _MOST_SCRIPTS - 1]

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with tracing.Trace(self._experience, has_stand_ins=True) as trace:
            result = trace.run(self.__wrapped__, args, kwargs)
            script = _Ending(trace).script_for(result)
            obstacle = trace.native.obstacle
        if script:
            self._put_first(script)
        self._spoiled, self._unused = 0 if script else self._spoiled + 1, self._unused + 1
        if self._spoiled >= _MOST_SPOILED:
            self._rest(f"it {obstacle}")
        elif self._unused >= _MOST_UNUSED:
            self._rest("each call has new shapes, integers or settings, or a new float that Python looks at")
        return trace.without_stand_ins(result)

    def _rest(self, reason: str) -> None:
        self._pause = _PAUSED_CALLS
        if not self._has_warned and not _core.flags.log_silent:
            self._has_warned = True
            name = getattr(self, "__qualname__", type(self.__wrapped__).__name__)
            warnings.warn(f"capture: {name} runs as plain code, because {reason}", RuntimeWarning, stacklevel=4)


class _Ending:
    """Writes the steps that follow the replay."""

    def __init__(self, trace: tracing.Trace) -> None:
        self._trace, self._script = trace, trace.script
        self._slots = {key: slot for key, (_, slot) in trace.state.known.items()}
        self._tensors: list[Any] = []

    def script_for(self, result: Any) -> Script | None:
        trace, script = self._trace, self._script
        for place, value in trace.assignments:
            operands = place.owner_slot, script.constant(place.key), self._slot_of(value, f"`{place.path}`")
            script.call_after(put_attribute if place.is_attribute else operator.setitem, *operands)
        returned = self._slot_of(result, "its result")
        trace.close_numbers()
        call = trace.native.finish(self._tensors, trace.native.written())
        if call is None:
            return None
        results = [self._slots[id(tensor)] for tensor in self._tensors]
        return script.finish(call, [slot for _, slot in trace.state.inputs], results, returned)

    def _slot_of(self, value: Any, where: str) -> int:
        """Returns the slot in which a replay has the like of `value`."""
        script = self._script
        if is_traced(value):
            return int(value._index)
        if is_plain(value) or isinstance(value, type) or (isinstance(value, FunctionType) and not value.__closure__):
            return script.constant(plain(value))
        if id(value) not in self._slots:
            if is_tensor(value):
                self._tensors.append(value)
                self._slots[id(value)] = script.empty_slot()
            elif (items := items_of(value)) is not None:
                slots = [self._slot_of(item, where) for item in items.values()]
                form = script.constant(type(value)), script.constant(tuple(items))
                self._slots[id(value)] = script.call_after(assemble, *form, *slots)
            else:
                _core._spoil_trace(f"puts a {type(value).__name__} in {where}, which is no nest of tensors and numbers")
                return 0
        return self._slots[id(value)]
