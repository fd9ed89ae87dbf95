"""Operators with a gradient of their own."""

from functools import partial
from typing import Any

from ._graph.argument_clones import call_with_clones
from ._graph.gradients import with_gradient
from ._module import Module


class Function(Module):
    """An operator with a gradient of its own. Define `execute` and `grad`, and call an instance or `apply`.

    `execute` may keep on `self` what `grad` needs: each `grad` sees the attributes that its own call left. Several
    outputs come back as a list.
    """

    _calls_made = 0

    def __setattr__(self, name: str, value: Any) -> None:
        """The Vars that a Function keeps for its gradient are not parameters, so they are not marked as targets."""
        object.__setattr__(self, name, value)

    def grad(self, *douts: Any) -> Any:
        """One gradient for each argument of `execute`, from one for each output. None stands for zero."""
        raise NotImplementedError(f"{type(self).__name__} defines no `grad` method")

    @classmethod
    def apply(cls, *args: Any, **kw: Any) -> Any:
        """Calls a new instance. Only positional arguments get gradients."""
        return cls()(*args, **kw)

    def dfs(self, *args: Any, **kwargs: Any) -> None:
        """Walks pass a Function by: what it keeps for its gradient are not parameters."""

    def __call__(self, *args: Any, **kw: Any) -> Any:
        result = call_with_clones(self.execute, args, kw)
        several = isinstance(result, (tuple, list))
        self._calls_made += 1
        rule = partial(self._grad_of_call, dict(vars(self)))
        outputs = with_gradient(type(self).__name__, args, result if several else [result], rule)
        return outputs if several else outputs[0]

    def _grad_of_call(self, attributes: dict[str, Any], *douts: Any) -> Any:
        if attributes["_calls_made"] == self._calls_made:
            return self.grad(*douts)
        as_it_was = object.__new__(type(self))  # A later call has replaced what this one kept.
        vars(as_it_was).update(attributes)
        return as_it_was.grad(*douts)
