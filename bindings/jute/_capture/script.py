"""The script of a captured call: all that Python did in it, as steps that C++ can run.

A script works on numbered slots. The first three hold the function, its positional arguments and its keywords. Any
other holds a constant, or what a step makes by calling a function on earlier slots. The steps before the replay fetch
the tensors and numbers that the call uses, and guards check that all else is as it was. The steps after it build the
results, and repeat the assignments.
"""

import operator
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._core import _Check as Check

FUNCTION, ARGS, KWARGS = range(3)


class Script(NamedTuple):
    #: Takes `table`, the function, the arguments and the keywords. It returns `table` if a guard fails.
    run: Callable[[list[Any], Any, Any, Any], Any]
    #: The constant of each slot that has one.
    table: list[Any]


class ScriptWriter:
    def __init__(self) -> None:
        self._table: list[Any] = [None] * 3
        self._constants: dict[int, int] = {}
        self._before: list[tuple[int, int, list[int]]] = []
        self._after: list[tuple[int, int, list[int]]] = []
        self._guards: list[tuple[int, Check, int]] = []

    def constant(self, value: Any) -> int:
        if id(value) not in self._constants:
            self._constants[id(value)] = len(self._table)
            self._table.append(value)
        return self._constants[id(value)]

    def empty_slot(self) -> int:
        self._table.append(None)
        return len(self._table) - 1

    def call(self, function: Callable[..., Any], *operands: int) -> int:
        """Adds a step before the replay, and returns the slot of its result. If the step raises, a guard has failed."""
        return self._add(self._before, function, operands)

    def call_after(self, function: Callable[..., Any], *operands: int) -> int:
        return self._add(self._after, function, operands)

    def _add(self, steps: list[tuple[int, int, list[int]]], function: Any, operands: tuple[int, ...]) -> int:
        callee = self.constant(function)
        steps.append((self.empty_slot(), callee, list(operands)))
        return steps[-1][0]

    def guard_equal(self, slot: int, value: Any) -> None:
        self._guards.append((slot, Check.equal, self.constant(value)))

    def guard_identity(self, slot: int, value: Any) -> None:
        """The script holds `value` weakly if it can, or it would keep a dropped model's weights alive."""
        same = self.call(weakref.ref(value)) if type(value).__weakrefoffset__ else self.constant(value)
        self.guard_equal(self.call(operator.is_, slot, same), True)

    def guard_type(self, slot: int, value: Any) -> None:
        self._guards.append((slot, Check.type, self.constant(type(value))))

    def guard_tensor(self, slot: int, tensor: Any) -> None:
        """The tensor must keep its front end, dtype, shape and gradient flags."""
        self._guards.append((slot, Check.tensor, self.constant(_core._description_of(tensor))))

    def finish(self, call: _core._TracedCall, inputs: list[int], results: list[int], returned: int) -> Script:
        """The replay of `call` reads the slots `inputs`, and fills the slots `results`."""
        native = _core._Script(call, self._table, self._before, self._guards, inputs, results, self._after, returned)
        return Script(native.run, self._table)
