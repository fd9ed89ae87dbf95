"""Stand-ins for the numbers that change from call to call, such as a learning rate.

Arithmetic on one becomes steps of the script, and an operator takes one as an argument of its kernel. A comparison
becomes a guard. Whatever else looks at the number, as `math.sin` does, ties the trace to its present value. That is why
a stand-in is no subclass of float: C code would read one of those without telling.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .script import ScriptWriter


def is_number(value: Any) -> bool:
    """Whether `value` can have a stand-in. A bool cannot, and neither can a stand-in."""
    return type(value) is int or issubclass(type(value), float)


class Numbers:
    """The stand-ins of one trace."""

    def __init__(self, script: ScriptWriter) -> None:
        self._script = script
        self._made: dict[int, Number] = {}

    def stand_in(self, value: Any, slot: int) -> "Number":
        self._script.guard_type(slot, value)
        number = self._made[slot] = (Integer if type(value) is int else Number)(value, slot)
        number._owner = self
        return number

    def apply(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        result = function(*map(plain, operands))
        slot = self._script.call(function, *(x._index if is_traced(x) else self._script.constant(x) for x in operands))
        if is_number(result):
            return self.stand_in(result, slot)
        self._script.guard_equal(slot, result)
        return result

    def close(self, pinned: set[int]) -> None:
        """Guards the values that were looked at. A stand-in that is still held behaves as its value from now on."""
        for slot, number in self._made.items():
            if slot in pinned:
                self._script.guard_equal(slot, number._value)
            number._index, number._owner = -1, None


class Number(_core._TracedNumber):
    _owner: Numbers | None

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # For `isinstance(rate, float)`.
        return type(self._value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._pinned(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._pinned(), dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self._value), (self._pinned(),)


class Integer(Number):
    def __index__(self) -> int:
        return operator.index(self._pinned())


def is_traced(value: Any) -> bool:
    return isinstance(value, Number) and value._is_traced


def plain(value: Any) -> Any:
    """Returns the value of a stand-in, and anything else as it is."""
    return value._value if isinstance(value, Number) else value


def _arithmetic(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Number, *others: Any) -> Any:
        if any(map(_core._cell_of, others)):
            return NotImplemented
        operands = (*others, self) if is_reflected else (self, *others)
        if self._owner and self._is_traced and all(isinstance(other, int | float | np.number) for other in others):
            return self._owner.apply(function, tuple(x if is_traced(x) else plain(x) for x in operands))
        return function(*(x._pinned() if isinstance(x, Number) else x for x in operands))

    return method


def _looking(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: function(self._pinned(), *others)


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]:
    setattr(Number, f"__{_name}__", _arithmetic(getattr(operator, f"__{_name}__")))
    setattr(Number, f"__r{_name}__", _arithmetic(getattr(operator, f"__{_name}__"), is_reflected=True))
for _name in ["lt", "le", "eq", "ne", "gt", "ge", "neg", "pos", "abs", "invert"]:
    setattr(Number, f"__{_name}__", _arithmetic(getattr(operator, _name)))
_function: Any
for _function in bool, round, divmod, math.floor, math.ceil, math.trunc:
    setattr(Number, f"__{_function.__name__}__", _arithmetic(_function))
for _function in float, int, complex, hash, repr, str, format:
    setattr(Number, f"__{_function.__name__}__", _looking(_function))
