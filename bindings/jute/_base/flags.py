"""Sets `jt.flags` from the environment, and for the length of a scope."""

import functools
import inspect
import os
from collections.abc import Callable, Generator
from contextlib import ContextDecorator
from typing import Any, TypeVar, cast

from .._core import flags

_FLAGS = vars(type(flags))
_Function = TypeVar("_Function", bound=Callable[..., Any])


def switches() -> list[str]:
    """Returns the names of the flags that can be set and have an effect."""
    return [name for name, member in vars(type(flags)).items() if isinstance(member, property) and member.fset]


def read_environment() -> None:
    """Sets each flag from its environment variables, such as `no_fuse` and `JUTE_NO_FUSE`. The latter wins."""
    for name in switches():
        for variable in (name, f"JUTE_{name.upper()}"):
            if text := os.environ.get(variable):
                try:
                    setattr(flags, name, int(text))
                except ValueError as error:
                    raise ValueError(f"the environment variable {variable}={text} is not valid: {error}") from None


def preferred_float() -> str:
    """Returns float16 where mixed precision prefers 16 bits, and float32 otherwise."""
    return "float16" if flags.amp_reg & 3 == 2 else "float32"


class flag_scope(ContextDecorator):
    """Sets flags inside a `with` block or a decorated function, and puts them back afterwards.

    A dict is merged with the flag's outer one. A decorated generator has the flags whenever it runs.
    """

    def __init__(self, **jt_flags: Any) -> None:
        for name in jt_flags:
            if name not in _FLAGS:
                raise AttributeError(f"flag_scope: there is no flag {name!r}; the flags are {', '.join(switches())}")
        self._values = jt_flags
        self._outer: list[dict[str, Any]] = []

    def _recreate_cm(self) -> "flag_scope":
        return flag_scope(**self._values)  # A decorated function may run on several threads at once.

    def __call__(self, func: _Function) -> _Function:
        if not inspect.isgeneratorfunction(func):
            return super().__call__(func)

        @functools.wraps(func)
        def steps(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator = func(*args, **kwargs)
            resume: Callable[[], Any] = generator.__next__
            while True:
                try:
                    with self._recreate_cm():
                        item = resume()
                except StopIteration as stop:
                    return stop.value
                try:
                    resume = functools.partial(generator.send, (yield item))
                except BaseException as error:
                    resume = functools.partial(generator.throw, error)

        return cast(_Function, steps)

    def __enter__(self) -> None:
        outer = {name: getattr(flags, name) for name in self._values}
        self._outer.append(outer)
        try:
            for name, value in self._values.items():
                setattr(flags, name, outer[name] | value if isinstance(outer[name], dict) else value)
        except BaseException:
            _set(self._outer.pop())
            raise

    def __exit__(self, *error: Any) -> None:
        _set(self._outer.pop())


def _set(values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(flags, name, value)


class no_grad(flag_scope):
    """A scope in which this thread records no history, and its new Vars are stopped."""

    def __init__(self, **jt_flags: Any) -> None:
        super().__init__(no_grad=1, **jt_flags)


class enable_grad(flag_scope):
    """A scope that records history again inside `no_grad`."""

    def __init__(self, **jt_flags: Any) -> None:
        super().__init__(no_grad=0, **jt_flags)
