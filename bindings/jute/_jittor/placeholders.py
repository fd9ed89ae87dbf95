"""Lets a program import what jute lacks. Many import a part of Jittor and never use it, so only a use raises."""

import dis
import importlib
import sys
from collections.abc import Sequence
from types import FrameType, ModuleType
from typing import Any, NoReturn

from . import missing

# Jittor's modules pass on whatever they import, and programs take such names from there.
_LIBRARIES = {
    "jt": "jute",
    "np": "numpy",
    "Image": "PIL.Image",
    "lock": "jittor_utils.lock",
    **dict.fromkeys(["jit_utils", "jittor_utils"], "jittor_utils"),
    **{name: name for name in ("collections", "math", "numbers", "os", "pickle", "sys", "time", "warnings")},
}
_HOMES = (
    *("jute", "jute.nn", "jute.init", "jute.utils", "jute.contrib", "jute.jittor_core", "jute.dataset.utils"),
    *("collections.abc", "collections", "typing", "copy", "functools", "abc"),
)
# Most of what Jittor has in these builds Jittor itself.
_BUILDERS = ("jute.compiler", "jute.compile_extern", "jute.jittor_core", "jute.utils")


class Placeholder:
    """Stands for a function, a class or a value. It may be named, passed on and derived from; any use raises."""

    def __init__(self, name: str, remedy: str) -> None:
        self._message = f"jute has no {name}: {remedy}"

    def __repr__(self) -> str:
        return f"<{self._message}>"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(vars(self).get("_message", name))

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(self._message)

    __call__ = __bool__ = __str__ = __getitem__ = __add__ = __radd__ = __or__ = __ror__ = __fspath__ = _refuse
    __enter__ = __exit__ = __instancecheck__ = _refuse

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (type("Missing", (), {"__new__": self._refuse}),)


class MissingModule(ModuleType):
    """A package whose names are all placeholders."""

    def __init__(self, name: str, remedy: str, exported: Sequence[str] = ()) -> None:
        super().__init__(name, f"jute has no such module: {remedy}.")
        self.__path__, self.__all__, self._remedy = [], list(exported), remedy

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Python and its tools ask every module for some of these.
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return Placeholder(f"{self.__name__.removeprefix('jute.')}.{name}", self._remedy)

    def inner(self, name: str) -> "MissingModule":
        """Returns the module of this full name inside it."""
        return MissingModule(name, self._remedy, self.__all__)


def _is_importing(frame: FrameType) -> bool:
    """Whether the frame is in `from module import name`. The module is asked in the same way as for `module.name`."""
    return frame.f_code.co_code[frame.f_lasti] == dis.opmap["IMPORT_FROM"]


def _imported_name(module: str, name: str) -> Any:
    """Returns what an import statement gets for a name that jute's `module` lacks, or None if Jittor's lacks it too."""
    if name in missing.FUNCTIONS:
        return Placeholder(name, missing.FUNCTIONS[name])
    if name in _LIBRARIES:
        return importlib.import_module(_LIBRARIES[name])
    if name.startswith("_"):
        return None if name.startswith("__") else Placeholder(name, "it is private to Jittor; write one of your own")
    for home in _HOMES:
        if name in dir(found := importlib.import_module(home)):
            return getattr(found, name)
    return Placeholder(name, missing.BUILDING) if module in _BUILDERS else None


def allow_imports_from(module: ModuleType) -> None:
    """Makes `from module import name` work for the names that only Jittor's module has.

    `module.name` still raises AttributeError, so a program that asks with `hasattr` takes its other path.
    """
    own_lookup = vars(module).get("__getattr__")
    if getattr(own_lookup, "__module__", None) == __name__:
        return

    def lookup(name: str) -> Any:
        try:
            if own_lookup:
                return own_lookup(name)
        except ModuleNotFoundError as error:  # A module that loads at first use needs a package that is not installed.
            return MissingModule(f"{module.__name__}.{name}", str(error))
        except AttributeError:
            pass
        if _is_importing(sys._getframe(1)) and (found := _imported_name(module.__name__, name)) is not None:
            return found
        raise missing.no_attribute(module.__name__, name)

    vars(module)["__getattr__"] = lookup
