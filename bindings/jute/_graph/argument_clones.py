"""The clones that a Function's `execute` gets, and how a custom operator's write into one reaches the caller's Var."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from .. import _core
from .._core import Var

# The caller's Var behind each argument of a running `execute`, by the clone's id.
_originals: dict[int, Var] = {}


def call_with_clones(function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Passes clones of the Vars in `args`, so that a later assignment to one cannot change what `function` saves."""
    clones = [arg.clone() if isinstance(arg, Var) else arg for arg in args]
    originals = {id(clone): arg for clone, arg in zip(clones, args, strict=True) if clone is not arg}
    _originals.update(originals)
    try:
        return function(*clones, **keywords)
    finally:
        for key in originals:
            del _originals[key]


def _originals_of(clone: Var) -> Iterator[Var]:
    while (original := _originals.get(id(clone))) is not None and _core._share_a_value(clone, original):
        yield (clone := original)


@contextmanager
def writing_through(operands: Iterable[Var]) -> Iterator[None]:
    """What a custom operator writes into its `operands` within this block also reaches their originals."""
    pairs = [(operand, original) for operand in operands for original in _originals_of(operand)]
    yield
    for operand, original in pairs:
        _core._take_value(original, operand)
