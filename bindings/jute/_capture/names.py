"""The names by which a piece of code can reach Python's state."""

import dis
import functools
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

_LIBRARIES = {*sys.stdlib_module_names, "jute", "numpy"}

# What follows the load of `x` in `x.append(...)`, `x += 1` and `x[key] += 1`, as _word spells instructions.
_ADDS = re.compile(r"append |(constant item )?constant \+= store ")
_STACK_MOVES = "COPY", "DUP_TOP", "SWAP", "ROT_", "EXTENDED_ARG"


def is_library(module_name: Any) -> bool:
    """Whether a module is Python's, NumPy's or jute's. Their global variables are not the user's state."""
    return str(module_name).partition(".")[0] in _LIBRARIES


def _constants(values: tuple[Any, ...] | frozenset[Any]) -> Iterator[Any]:
    for value in values:
        yield from _constants(value) if isinstance(value, tuple | frozenset) else [value]


def attribute_names(code: CodeType) -> set[str]:
    """Returns every name that `code` may look up on an object. Its strings count, since it may call `getattr`."""
    return {code.co_name, *code.co_names, *(text for text in _constants(code.co_consts) if isinstance(text, str))}


def _word(instruction: dis.Instruction) -> str:
    name = instruction.opname
    if name in ("LOAD_METHOD", "LOAD_ATTR") and instruction.argval == "append":
        return "append"
    if name in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return "constant"
    if name == "BINARY_SUBSCR" or (name, instruction.argrepr) == ("BINARY_OP", "[]"):
        return "item"
    if name == "INPLACE_ADD" or (name, instruction.argrepr) == ("BINARY_OP", "+="):
        return "+="
    return "store" if name in ("STORE_GLOBAL", "STORE_DEREF", "STORE_SUBSCR") else name


@functools.lru_cache(1024)
def variables(code: CodeType) -> dict[str, bool]:
    """Returns the global and enclosed variables that `code` or a function within it uses, and whether each is a tally.

    A tally is a variable that the code only adds to. Like a print, it shows when Python runs and affects no result.
    """
    found: dict[str, bool] = {}
    instructions = [each for each in dis.get_instructions(code) if not each.opname.startswith(_STACK_MOVES)]
    tally_ends = -1
    for position, each in enumerate(instructions):
        if each.opname.partition("_")[2] not in ("GLOBAL", "DEREF", "NAME") or position == tally_ends:
            continue
        following = "".join(f"{_word(later)} " for later in instructions[position + 1 : position + 6])
        adds = _ADDS.match(following) if each.opname.startswith("LOAD") else None
        if adds and instructions[position + adds[0].count(" ")].argval == each.argval:
            tally_ends = position + adds[0].count(" ")
        found[each.argval] = found.get(each.argval, True) and bool(adds)
    for inner in code.co_consts:
        for name, is_tally in variables(inner).items() if isinstance(inner, CodeType) else ():
            found[name] = found.get(name, True) and is_tally
    return found
