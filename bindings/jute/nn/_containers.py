"""Modules that hold modules or Vars under names or numbers."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any

from .._core import Var
from .._module import Module

__all__ = ["ModuleList", "Parameter", "ParameterDict", "ParameterList", "Sequential"]


def Parameter(data: Var, requires_grad: bool = True) -> Var:
    """The value of `data` as a new leaf. Any Var attribute is a parameter, so this is seldom needed."""
    parameter = Var(data)
    parameter.requires_grad = requires_grad
    return parameter


class _Container(Module):
    """Items in order. One that is given no name is named by its position."""

    # The attribute that holds the dict of items.
    _store: str

    def __init__(self, *args: Any) -> None:
        setattr(self, self._store, {})
        for arg in args:
            if isinstance(arg, Mapping):
                self._items.update({str(name): self._checked(item) for name, item in arg.items()})
            else:
                self.extend([arg] if isinstance(arg, (Module, Var)) or not isinstance(arg, Iterable) else arg)

    @property
    def _items(self) -> dict[str, Any]:
        return vars(self).setdefault(self._store, {})

    def _checked(self, item: Any) -> Any:
        raise NotImplementedError

    def _members(self) -> Mapping[str, Any]:
        # An item may have the name of an attribute, such as "layers", and must not be hidden by it.
        attributes = {name: member for name, member in vars(self).items() if name != self._store}
        return {**self._items, **attributes, **self._items}

    def _name_of(self, key: int | str) -> str:
        if isinstance(key, str):
            return key
        if not -len(self) <= key < len(self):
            raise IndexError(f"{type(self).__name__}: index {key} is out of range for {len(self)} items")
        return list(self._items)[key]

    def _append(self, item: Any) -> None:
        position = len(self)
        while str(position) in self._items:
            position += 1
        self._items[str(position)] = self._checked(item)

    def extend(self, items: Iterable[Any]) -> None:
        """Adds items at the end."""
        for item in list(items):
            self._append(item)

    def keys(self) -> KeysView[str]:
        """The items' names."""
        return self._items.keys()

    def values(self) -> ValuesView[Any]:
        """The items."""
        return self._items.values()

    def items(self) -> ItemsView[str, Any]:
        """The names and the items."""
        return self._items.items()

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items.values())

    def __getitem__(self, key: int | str | slice) -> Any:
        return list(self)[key] if isinstance(key, slice) else self._items[self._name_of(key)]

    def __setitem__(self, key: int | str, item: Any) -> None:
        self._items[self._name_of(key)] = self._checked(item)

    def __getattr__(self, name: str) -> Any:
        if name not in self._items:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._items[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._items:
            self[name] = value
        else:
            super().__setattr__(name, value)


class Sequential(_Container):
    """Calls its layers in turn. It takes any callables, lists of them, or a dict of them. A slice of it is a list."""

    _store = "layers"

    def _checked(self, item: Any) -> Any:
        if not callable(item) or isinstance(item, type):
            raise TypeError(f"Sequential: expected a layer or a function, but got {item!r}")
        return item

    def append(self, mod: Any = None, *, item: Any = None) -> None:
        """Adds a layer at the end. `item` is another name for `mod`."""
        self._append(mod if item is None else item)

    def add_module(self, name: str, mod: Any = None, *, module: Any = None) -> None:  # type: ignore[override]
        """Adds a layer under `name`. `module` is another name for `mod`."""
        self[str(name)] = mod if module is None else module

    def execute(self, x: Any) -> Any:
        for layer in self._items.values():
            x = layer(x)
        return x


class ParameterList(_Container):
    """Holds Vars, so that a module's walks find them. It takes Vars, lists of them, or a dict of them."""

    _store = "params"

    def _checked(self, item: Any) -> Any:
        if not isinstance(item, Var):
            raise TypeError(f"ParameterList: expected a Var, but got a {type(item).__name__}")
        return item

    def append(self, var: Any = None, *, item: Any = None) -> None:
        """Adds a Var at the end. `item` is another name for `var`."""
        self._append(var if item is None else item)

    def add_param(self, name: str, var: Var) -> None:
        """Adds a Var under `name`."""
        self[str(name)] = var


ModuleList = Sequential
ParameterDict = ParameterList
