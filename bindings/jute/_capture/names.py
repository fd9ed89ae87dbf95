"""The names by which a piece of code can reach Python's state."""

import dis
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
    """Returns the global variables that `code` reads or assigns to."""
    return [each.argval for each in dis.get_instructions(code) if each.opname.partition("_")[2] in ("GLOBAL", "NAME")]
