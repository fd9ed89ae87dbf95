"""What modules note about their Vars, beyond `requires_grad`.

A mark belongs to the Var, not to a module, so it holds for every module and optimizer that shares the Var.
"""

import weakref
from collections.abc import Iterable

from .._core import Var


class Mark:
    """A set of Vars by identity, which keeps none alive. A WeakSet would compare their elements."""

    def __init__(self) -> None:
        self._references: dict[int, weakref.ref[Var]] = {}
        #: Counts the changes, so that a captured function can tell that there was one.
        self.version = 0

    def __contains__(self, var: Var) -> bool:
        return id(var) in self._references

    def set(self, var: Var, is_marked: bool) -> None:
        key, references = id(var), self._references
        self.version += is_marked != (key in references)
        if not is_marked:
            references.pop(key, None)
        elif key not in references:
            references[key] = weakref.ref(var, lambda _: references.pop(key, None))


#: The Vars of `register_buffer`, and batch norm's statistics. Optimizers leave them alone.
buffers = Mark()
#: The parameters of a module with `requires_grad_(False)`. Optimizers skip them, or weight decay would move them.
exempt = Mark()


def trained(variables: Iterable[Var]) -> dict[int, Var]:
    """Returns the Vars that an optimizer may update now, each once, by id."""
    live = {id(var): var for var in variables if var.requires_grad}
    for mark in buffers, exempt:
        for key in live.keys() & mark._references.keys():
            del live[key]
    return live


def leaf_like(value: Var, original: Var) -> Var:
    """Returns `value` as a new parameter, which is frozen, paused by `eval()` or trainable as `original` is."""
    leaf = value.detach()
    leaf.requires_grad = original.requires_grad or original._paused
    leaf._paused = original._paused
    exempt.set(leaf, original in exempt)
    return leaf
