"""Finds the Python state that a call depends on, and guards it in the script.

The state is all that the function, its arguments and the user's global variables lead to, by the names that occur in
the code that runs. Each piece of code is seen just before it starts, so the state is found as the call found it.
"""

import functools
import operator
import os
import random
import re
import sys
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._module import Module
from . import names, outside
from .nests import is_plain, is_tensor
from .numbers import Numbers, is_number
from .script import ScriptWriter

# A replay checks every item and every byte, and past these sizes it would gain nothing.
_MOST_ITEMS = 50_000
_MOST_ARRAY_BYTES = 16 << 20

MISSING = object()


@dataclass
class Experience:
    """What the earlier traces of a function have shown."""

    #: By path, each number's last value, and the numbers that have changed.
    numbers: dict[str, Any] = field(default_factory=dict)
    varying: set[str] = field(default_factory=set)


@dataclass
class Place:
    """An item or an attribute of some object."""

    owner: Any
    owner_slot: int
    key: Any
    is_attribute: bool
    path: str
    #: What it held when it was found, and what it holds during the call. They differ by stand-ins.
    found: Any = None
    lent: Any = None

    def get(self) -> Any:
        return getattr(self.owner, self.key, MISSING) if self.is_attribute else _item(self.owner, self.key)

    def put(self, value: Any) -> None:
        (put_attribute if self.is_attribute else operator.setitem)(self.owner, self.key, value)


def _item(owner: Any, key: Any) -> Any:
    if isinstance(owner, dict):
        return dict.get(owner, key, MISSING)
    return owner[key] if key < len(owner) else MISSING


def put_attribute(owner: Any, name: str, value: Any) -> None:
    """Sets an attribute without the owner's `__setattr__`, whose own effects the trace has seen."""
    (type.__setattr__ if isinstance(owner, type) else object.__setattr__)(owner, name, value)


def _contents(array: np.ndarray) -> tuple[Any, ...]:
    return array.shape, array.dtype, np.asarray(array).tobytes()


def _random_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    state = generator.bit_generator.state if isinstance(generator, np.random.Generator) else generator.get_state(False)
    return {key: repr(value) for key, value in state.items()}


class State:
    """With `numbers`, those that vary get stand-ins. Without, all are guarded."""

    def __init__(
        self, tracing: _core._Tracing, script: ScriptWriter, numbers: Numbers | None, experience: Experience
    ) -> None:
        self._tracing, self._script, self._numbers, self._experience = tracing, script, numbers, experience
        self.places: list[Place] = []
        #: The tensors that are the trace's inputs, with their slots.
        self.inputs: list[tuple[Any, int]] = []
        #: By id, each tensor and each object that can change, with its slot.
        self.known: dict[int, tuple[Any, int]] = {}
        #: By id, the paths of the objects that may be held, but whose methods a replay could not follow.
        self.unfollowed: dict[int, str] = {}
        self._inputs_added = 0
        self._cells: dict[int, int] = {}
        self._names: set[str] = set()
        self._takes_any_name = False
        # Objects, each with its slot, its path and the attributes that no code has named yet.
        self._objects: list[tuple[Any, int, str, set[str]]] = []
        self._globals: set[tuple[int, str]] = set()
        # What must be the same after the call: how to measure it, what that gave, and what a change means.
        self._invariants: list[tuple[Callable[[], Any], Any, str]] = []
        self.watch(random.getstate, "draws from `random`")
        self.watch(functools.partial(_random_state, np.random), "draws from `numpy.random`")

    def watch(self, measure: Callable[[], Any], change: str) -> Any:
        self._invariants.append((measure, measure(), change))
        return self._invariants[-1][1]

    def guard_measure(self, measure: Callable[..., Any], change: str, *operands: tuple[Any, int]) -> None:
        """`measure` must give the same before every call, and after this one. Each operand comes with its slot."""
        expected = self.watch(functools.partial(measure, *(value for value, _ in operands)), change)
        self._script.guard_equal(self._script.call(measure, *(slot for _, slot in operands)), expected)

    def add_root(self, value: Any, slot: int, path: str, is_argument: bool = False) -> Any:
        """Returns what the call should use in place of `value`."""
        lent = self._visit(value, slot, path, is_argument)
        self._follow_names()
        return lent

    def add_code(self, code: CodeType, global_variables: dict[str, Any]) -> None:
        """Adds the state that `code`, which is about to run, can reach."""
        module = global_variables.get("__name__")
        is_users = not names.is_library(module)
        self._takes_any_name |= is_users and not {"getattr", "vars", "__dict__"}.isdisjoint(code.co_names)
        self._names |= names.attribute_names(code)
        if is_users:
            self.watch(lambda: [name in global_variables for name in code.co_names], "makes a global variable")
        for name in names.global_names(code) if is_users else ():
            identity = id(global_variables), name
            if name in global_variables and identity not in self._globals:
                self._globals.add(identity)
                slot = self._script.constant(global_variables)
                self._visit_place(Place(global_variables, slot, name, False, f"{module}.{name}"))
        for name in names.imported_modules(code, global_variables.get("__package__")) if is_users else ():
            # A module that this call is the first to import is None here, so the next call is traced again.
            self._visit(sys.modules.get(name), self._script.call(sys.modules.get, self._script.constant(name)), name)
        self._follow_names()

    def add_environment_variable(self, name: str) -> None:
        self.guard_measure(os.getenv, f"sets the environment variable {name}", (name, self._script.constant(name)))

    def check_invariants(self) -> None:
        """Spoils the trace if the call has made a change that a script cannot repeat."""
        for measure, expected, change in self._invariants:
            if measure() != expected:
                _core._spoil_trace(change)

    def _follow_names(self) -> None:
        """Visits the attributes that have been named by now, and hands the new tensors to the Tape."""
        followed = -1
        while followed < len(self._names) and not self._tracing.obstacle:
            followed = len(self._names)
            for entry in self._objects:  # The list grows meanwhile.
                self._visit_named(*entry)
        if len(self.inputs) > self._inputs_added:
            self._tracing.add_inputs([tensor for tensor, _ in self.inputs[self._inputs_added :]])
            self._inputs_added = len(self.inputs)

    def _visit_place(self, place: Place, is_argument: bool = False, may_lend: bool = True) -> None:
        if len(self.places) >= _MOST_ITEMS:
            return _core._spoil_trace(f"reaches more than {_MOST_ITEMS} variables, attributes and items")
        fetch: Any = getattr if place.is_attribute else dict.get if isinstance(place.owner, dict) else operator.getitem
        slot = self._script.call(fetch, place.owner_slot, self._script.constant(place.key))
        place.found = place.lent = place.get()
        self.places.append(place)
        lent = self._visit(place.found, slot, place.path, is_argument, may_lend)
        if lent is not place.found:
            place.put(lent)
            place.lent = lent

    def _visit(self, value: Any, slot: int, path: str, is_argument: bool = False, may_lend: bool = True) -> Any:
        script = self._script
        if is_number(value):
            return self._visit_number(value, slot, path, is_argument, may_lend)
        if is_plain(value):
            script.guard_equal(slot, value)
            if type(value) is str:  # It may be the name of an attribute.
                self._names.add(value)
            elif type(value) is frozenset:
                self._visit_members(value, path)
        elif id(value) in self.known:
            script.guard_equal(script.call(operator.is_, slot, self.known[id(value)][1]), True)
        elif isinstance(value, tuple):
            return self._visit_tuple(value, slot, path, is_argument, may_lend)
        else:
            self.known[id(value)] = value, slot
            if is_tensor(value):
                self._visit_tensor(value, slot)
            else:
                script.guard_type(slot, value)
                self._visit_mutable(value, slot, path, is_argument)
        return value

    def _visit_number(self, value: Any, slot: int, path: str, is_argument: bool, may_lend: bool) -> Any:
        # An integer is a size or a setting, unless the function itself counts with it.
        if isinstance(value, float) and (is_argument or self._experience.numbers.get(path, value) != value):
            self._experience.varying.add(path)
        self._experience.numbers[path] = value
        if self._numbers and may_lend and path in self._experience.varying:
            return self._numbers.stand_in(value, slot)
        self._script.guard_equal(slot, value)
        return value

    def _visit_tensor(self, tensor: Any, slot: int) -> None:
        script = self._script
        script.guard_tensor(slot, tensor)
        first = self._cells.setdefault(_core._cell_of(tensor), slot)
        if first == slot:
            self.inputs.append((tensor, slot))
        else:
            cells = script.call(_core._cell_of, first), script.call(_core._cell_of, slot)
            script.guard_equal(script.call(operator.eq, *cells), True)

    def _visit_tuple(self, value: tuple[Any, ...], slot: int, path: str, is_argument: bool, may_lend: bool) -> Any:
        script = self._script
        script.guard_type(slot, value)
        script.guard_equal(script.call(len, slot), len(value))
        may_lend &= type(value) is tuple or hasattr(value, "_make")
        lent = [
            self._visit(
                item, script.call(operator.getitem, slot, script.constant(k)), f"{path}[{k}]", is_argument, may_lend
            )
            for k, item in enumerate(value)
        ]
        return value if all(map(operator.is_, lent, value)) else getattr(value, "_make", tuple)(lent)

    def _visit_mutable(self, value: Any, slot: int, path: str, is_argument: bool) -> None:
        if isinstance(value, list | dict):
            self._visit_items(value, slot, path, is_argument)
        elif isinstance(value, FunctionType):
            self._visit_function(value, slot, path)
        elif parts := _parts_of(value):
            is_cell = isinstance(value, CellType)  # Its path names the variable already.
            for name in parts:
                self._visit_place(
                    Place(value, slot, name, True, path if is_cell else f"{path}.{name}"), may_lend=is_cell
                )
        elif isinstance(value, np.ndarray) and is_argument:
            raise TypeError(f"capture: {path} is an ndarray; pass a tensor, such as jt.array of it")
        elif isinstance(value, np.ndarray) and value.nbytes <= _MOST_ARRAY_BYTES:
            self.guard_measure(_contents, f"writes to `{path}`", (value, slot))
            self._visit_members(value.flat if value.dtype == object else (), path)
        elif isinstance(value, set | deque):
            self.guard_measure(tuple, f"changes `{path}`", (value, slot))
            self._visit_members(value, path)
        elif isinstance(value, weakref.ref):
            self._visit(value(), self._script.call(weakref.ref.__call__, slot), f"{path}()", may_lend=False)
        elif isinstance(value, random.Random | np.random.Generator | np.random.RandomState):
            self.watch(functools.partial(_random_state, value), f"draws from `{path}`")
        elif _is_small_buffer(value):
            self.guard_measure(bytes, f"writes to `{path}`", (value, slot))
        elif isinstance(value, Iterator) or hasattr(type(value), "__array__") or _hides_its_items(value):
            _core._spoil_trace(f"uses `{path}`, a {type(value).__name__} whose changes cannot be followed")
        else:
            # Any object of its class will do as an argument, if it has equal attributes.
            if not is_argument or isinstance(value, type | ModuleType) or not _attributes_of(value):
                self._script.guard_identity(slot, value)
            if not _attributes_of(value) and outside.may_hide_state(value):
                self.unfollowed[id(value)] = path
            if isinstance(value, operator.attrgetter | operator.methodcaller):
                self._names.update(re.findall(r"\w+", repr(value)))
            self._visit_object(value, slot, path)

    def _visit_members(self, members: Iterable[Any], path: str) -> None:
        """Follows the objects in a container that is guarded as a whole, and from which a script cannot fetch."""
        for member in members:
            if not is_plain(member) and not is_tensor(member):
                self._visit(member, self._script.constant(member), f"{path}[...]", may_lend=False)

    def _visit_items(self, value: list[Any] | dict[Any, Any], slot: int, path: str, is_argument: bool) -> None:
        if len(value) > _MOST_ITEMS - len(self.places):
            return _core._spoil_trace(f"uses `{path}`, which has too many items to check at each call")
        self.guard_measure(len if isinstance(value, list) else tuple, f"adds to or takes from `{path}`", (value, slot))
        for key in range(len(value)) if isinstance(value, list) else list(value):
            label = repr(key) if is_plain(key) else f"{type(key).__name__} at {id(key):#x}"
            self._visit_place(Place(value, slot, key, False, f"{path}[{label}]"), is_argument)
        self._visit_members(value if isinstance(value, dict) else (), path)
        if hasattr(value, "__dict__"):
            self._visit_object(value, slot, path)

    def _visit_function(self, function: FunctionType, slot: int, path: str) -> None:
        script, code = self._script, function.__code__
        script.guard_equal(script.call(getattr, slot, script.constant("__code__")), code)
        for name in "__defaults__", "__kwdefaults__":
            if getattr(function, name) and not names.is_library(function.__module__):
                self._visit_place(Place(function, slot, name, True, f"{path}.{name}"), may_lend=False)
        closure = script.call(getattr, slot, script.constant("__closure__")) if code.co_freevars else -1
        for position, (name, cell) in enumerate(zip(code.co_freevars, function.__closure__ or (), strict=True)):
            if _is_empty(cell):
                self.watch(functools.partial(_is_empty, cell), f"gives `{name}` its first value")
            else:
                self._visit(cell, script.call(operator.getitem, closure, script.constant(position)), f"{path}.{name}")
        if vars(function) or not names.is_library(function.__module__):
            self._visit_object(function, slot, path)

    def _visit_object(self, value: Any, slot: int, path: str) -> None:
        if isinstance(value, ModuleType) and names.is_library(value.__name__):
            return
        if isinstance(value, type) and names.is_library(value.__module__):
            return
        if isinstance(value, type | ModuleType):
            self.watch(lambda: len(vars(value)), f"gives `{path}` a new attribute")
        elif hasattr(value, "__dict__"):
            own = vars(value), self._script.call(vars, slot)
            self.guard_measure(len, f"gives `{path}` a new attribute", own)
        self._objects.append((value, slot, path, _attributes_of(value)))

    def _visit_named(self, owner: Any, slot: int, path: str, unnamed: set[str]) -> None:
        own = getattr(owner, "__dict__", {})
        named = unnamed & self._names
        if self._takes_any_name:
            named |= {name for name in unnamed & own.keys() if not name.startswith("__")}
        elif isinstance(owner, Module):  # Its members are also reached by walks that name none.
            named |= {name for name in unnamed & own.keys() if isinstance(own[name], Module) or is_tensor(own[name])}
        for name in sorted(named):
            unnamed.remove(name)
            inherited = None if name in own and not isinstance(owner, type) else _class_attribute(owner, name)
            function = getattr(inherited, "__func__", getattr(inherited, "fget", inherited))
            if isinstance(function, FunctionType) or _parts_of(function):
                if getattr(function, "__closure__", True):
                    self._visit(function, self._script.constant(function), f"{path}.{name}")
            elif isinstance(inherited, MemberDescriptorType) or not hasattr(type(inherited), "__get__"):
                place = Place(owner, slot, name, True, f"{path}.{name}")
                if place.get() is not MISSING:
                    self._visit_place(place, may_lend=name in own or isinstance(inherited, MemberDescriptorType))


def _is_small_buffer(value: Any) -> bool:
    try:
        return memoryview(value).nbytes <= _MOST_ARRAY_BYTES
    except (TypeError, ValueError):
        return False


def _hides_its_items(value: Any) -> bool:
    """Whether it is a container of C's, such as a dict's view. Reading its items calls nothing that a trace sees."""
    return isinstance(value, Collection) and not _attributes_of(value)


def _is_empty(cell: CellType) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return True
    return False


def _parts_of(value: Any) -> tuple[str, ...]:
    """Returns the attributes that say all about an object which only wraps others."""
    if isinstance(value, CellType):
        return ("cell_contents",)
    if isinstance(value, MethodType):
        return "__func__", "__self__"
    if isinstance(value, BuiltinMethodType) and not isinstance(value.__self__, ModuleType | type | None):
        return "__name__", "__self__"
    if isinstance(value, functools.partial):
        return "func", "args", "keywords"
    return getattr(type(value), "_parts_to_capture", ())


def _classes_of(value: Any) -> tuple[type, ...]:
    return (value if isinstance(value, type) else type(value)).__mro__[:-1]


def _attributes_of(value: Any) -> set[str]:
    """Returns the names of the attributes of `value` and of its classes, unless it is an object of C's."""
    if not hasattr(value, "__dict__") and not hasattr(value, "__slots__"):
        return set()
    found = {name for cls in _classes_of(value) for name in vars(cls) if name[:2] != "__" or callable(vars(cls)[name])}
    return found | {name for name in getattr(value, "__dict__", ()) if isinstance(name, str)}


def _class_attribute(value: Any, name: str) -> Any:
    return next((vars(cls)[name] for cls in _classes_of(value) if name in vars(cls)), None)
