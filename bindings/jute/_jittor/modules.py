"""Modules that Jittor has at its top level."""

from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Var
from .._module import Module

__all__ = ["CTCLoss", "make_module"]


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


class CTCLoss(Module):
    """`ctc_loss` as a layer."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity

    def execute(self, log_probs: Var, targets: Var, input_lengths: Var, target_lengths: Var) -> Var:
        settings = self.blank, self.reduction, self.zero_infinity
        return _core.ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)
