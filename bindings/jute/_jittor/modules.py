"""Modules that Jittor has at its top level."""

from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Var
from .._module import Module
from ..nn import CTCLoss

__all__ = ["CTCLoss", "digamma", "lgamma", "make_module"]


def make_module(func: Callable[..., Any], exec_n_args: int = 1) -> type[Module]:
    """A class of modules that call `func` with their inputs, and then with their constructor's arguments.

    Every input is passed on, whatever `exec_n_args` says.
    """

    class MakeModule(Module):
        def __init__(self, *args: Any, **kw: Any) -> None:
            self.args = args
            self.kw = kw

        def execute(self, *args: Any) -> Any:
            return func(*args, *self.args, **self.kw)

        def extra_repr(self) -> str:
            return ", ".join([*map(repr, self.args), *(f"{name}={value!r}" for name, value in self.kw.items())])

    MakeModule.__name__ = getattr(func, "__name__", MakeModule.__name__)
    return MakeModule


class _Applicable:
    """A function that Jittor has as a `Function`, which programs call through `apply`."""

    def __init__(self, function: Callable[[Var], Var]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def apply(self, *args: Any, **kw: Any) -> Var:
        return self._function(*args, **kw)

    __call__ = apply


digamma, lgamma = _Applicable(_core.digamma), _Applicable(_core.lgamma)
