"""Undoes an optimizer's step that fails."""

from collections.abc import Sequence

from .. import _core
from .._core import Var
from ._groups import Group


class Rollback:
    """The parameters and state of some groups, as they were before a step. It copies no values."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._groups = [(group, dict(group)) for group in groups]
        self._vars = [
            entry
            for group in groups
            for name, entries in group.items()
            if name != "grads" and isinstance(entries, list)
            for entry in entries
            if isinstance(entry, Var)
        ]
        self._saved = _core._SavedValues(self._vars)

    def commit(self, results: Sequence[Var]) -> None:
        """Computes the step's results, which take the old values' memory if nothing can fail any more."""
        self._saved.commit(results)

    def restore(self) -> bool:
        """Restores the groups and zeroes the failed step's gradients. After a commit it only returns False."""
        values = self._saved.values()
        if not values:
            return False
        for var, value in zip(self._vars, values, strict=True):
            var._overwrite(value)
        for group, entries in self._groups:
            for gradient in group.get("grads", ()):
                gradient._overwrite(_core.zeros_like(gradient))
            group.clear()
            group.update(entries)
        return True
