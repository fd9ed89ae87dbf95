"""The names by which a piece of code can reach Python's state."""

import dis
import importlib.util
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

_LIBRARIES = {*sys.stdlib_module_names, "jute", "numpy"}


def is_library(module_name: Any) -> bool:
    """Whether a module is Python's, NumPy's or jute's. Their global variables are not the user's state."""
    return str(module_name).partition(".")[0] in _LIBRARIES


def _constants(values: tuple[Any, ...] | frozenset[Any]) -> Iterator[Any]:
    for value in values:
        yield from _constants(value) if isinstance(value, tuple | frozenset) else [value]


def attribute_names(code: CodeType) -> set[str]:
    """Returns every name that `code` may look up on an object. Its strings count, since it may call `getattr`."""
    return {code.co_name, *code.co_names, *(text for text in _constants(code.co_consts) if isinstance(text, str))}


def global_names(code: CodeType) -> list[str]:
    """Returns the global variables that `code` reads or assigns to. If it calls `globals()`, any string may be one."""
    if "globals" in code.co_names:
        return sorted(attribute_names(code))
    return [each.argval for each in dis.get_instructions(code) if each.opname.partition("_")[2] in ("GLOBAL", "NAME")]


def imported_modules(code: CodeType, package: str | None) -> Iterator[str]:
    """Yields the full names of the user's modules that `code` imports, and of the packages at their top."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for level, statement in zip(instructions, instructions[2:], strict=False):
        if statement.opname == "IMPORT_NAME" and (package or not level.argval):
            name = importlib.util.resolve_name("." * level.argval + statement.argval, package)
            yield from () if is_library(name) else (name, name.partition(".")[0])
