"""The switches of the process: their first values, and scopes that change them for a while."""

import os
from contextlib import ContextDecorator
from typing import Any

from ._core import flags

_NAMES = [name for name, member in vars(type(flags)).items() if isinstance(member, property)]


def read_environment() -> None:
    """Sets each flag from the variable of its name, as `no_fuse`, or of jute's spelling, as `JUTE_NO_FUSE`."""
    for name in _NAMES:
        for variable in (name, f"JUTE_{name.upper()}"):
            if text := os.environ.get(variable):
                try:
                    setattr(flags, name, int(text))
                except ValueError as error:
                    raise ValueError(f"the environment variable {variable}={text} is not valid: {error}") from None


class flag_scope(ContextDecorator):
    """Sets flags inside a `with` block or a decorated function, and puts them back afterwards."""

    def __init__(self, **values: int) -> None:
        for name in values:
            if name not in _NAMES:
                raise AttributeError(f"flag_scope: there is no flag {name!r}; the flags are {', '.join(_NAMES)}")
        self._values = values
        self._outer: list[dict[str, int]] = []

    def _recreate_cm(self) -> "flag_scope":
        return flag_scope(**self._values)  # A decorated function may run on several threads at once.

    def __enter__(self) -> None:
        self._outer.append({name: getattr(flags, name) for name in self._values})
        try:
            _set(self._values)
        except BaseException:
            _set(self._outer.pop())
            raise

    def __exit__(self, *error: Any) -> None:
        _set(self._outer.pop())


def _set(values: dict[str, int]) -> None:
    for name, value in values.items():
        setattr(flags, name, value)


class no_grad(flag_scope):
    """A scope in which this thread records no history, and its new Vars are stopped."""

    def __init__(self, **values: int) -> None:
        super().__init__(no_grad=1, **values)


class enable_grad(flag_scope):
    """A scope that records history again inside `no_grad`."""

    def __init__(self, **values: int) -> None:
        super().__init__(no_grad=0, **values)
