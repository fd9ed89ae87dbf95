"""Jittor's helpers around the process and its files."""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Any, NoReturn

from .. import _files
from .._graph.running import sync_all

__all__ = [
    "ExitHooks", "clean_graph", "dirty_fix_pytorch_runtime_error", "graph_check", "hooks", "jittor_exit",
    "python_pass_wrapper", "safepickle", "safeunpickle",
]  # fmt: skip


class ExitHooks:
    """After `hook()`, notes how the program ends, for its `atexit` functions to read."""

    def __init__(self) -> None:
        self.exit_code: Any = None
        self.exception: BaseException | None = None

    def hook(self) -> None:
        """Wraps `sys.exit` and `sys.excepthook`."""
        self._exit, self._excepthook = sys.exit, sys.excepthook
        sys.exit, sys.excepthook = self.exit, self.exc_handler

    def exit(self, code: Any = 0) -> NoReturn:
        """Notes `code`, and exits."""
        self.exit_code = code
        self._exit(code)

    def exc_handler(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        """Notes `error`, and reports it."""
        self.exception = error
        self._excepthook(kind, error, trace)


# Importing jute leaves `sys` alone: call `hooks.hook()`.
hooks = ExitHooks()


def jittor_exit() -> None:
    """Finishes the pending work. Nothing else needs closing."""
    sync_all(True)


def safepickle(obj: Any, path: str | os.PathLike[str]) -> None:
    """The same as `save`."""
    _files.save(obj, path)


def safeunpickle(path: str | os.PathLike[str]) -> Any:
    """The same as `load`."""
    return _files.load(path)


def python_pass_wrapper(mod_func: str, args: Sequence[str], kw: Mapping[str, str]) -> Any:
    """Calls the function of this dotted name, with arguments that are given as Python literals."""
    from ast import literal_eval

    module, _, name = mod_func.rpartition(".")
    function = getattr(importlib.import_module(module), name)
    return function(*map(literal_eval, args), **{key: literal_eval(text) for key, text in kw.items()})


def clean_graph() -> None:
    """Does nothing: the graph is freed as its Vars are dropped."""


def graph_check() -> None:
    """Does nothing: there are no counts of references for a program to upset."""


def dirty_fix_pytorch_runtime_error() -> None:
    """Does nothing: jute and PyTorch load in either order."""
