"""Calls whose answers come from outside Python's variables: the clock, files, and objects that are written in C."""

import datetime
import os
from types import FrameType
from typing import Any

import numpy as np

from . import names

_FILE_FUNCTIONS = {open, input, os.open, os.read, os.stat, os.lstat, os.access, os.listdir, os.scandir, np.fromfile}
# These look at files for themselves: to import, to show a line of source, or to compile an operator.
_HOUSEKEEPERS = ("importlib", "_frozen_importlib", "linecache", "jute._graph")
# No method of these modules' objects gives an answer that changes: they are values, locks, or guarded in other ways.
_STEADY_MODULES = {"_thread", "datetime", "decimal", "re", "_struct", "jute", "numpy", "torch"}


def asks_the_system(callee: Any, frame: FrameType) -> bool:
    """Whether the built-in function that `frame` calls may give another answer next time."""
    owner = callee.__self__
    if callee is os.urandom:
        return True
    is_date = isinstance(owner, type) and issubclass(owner, datetime.date)
    if callee.__module__ == "time" or (is_date and callee.__name__ in ("now", "utcnow", "today")):
        return not names.is_library(frame.f_globals.get("__name__"))  # `logging` reads the clock only to print it.
    return callee in _FILE_FUNCTIONS and not _is_housekeeping(frame)


def _is_housekeeping(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__package__") != __package__:
        if str(frame.f_globals.get("__name__")).startswith(_HOUSEKEEPERS):
            return True
        frame = frame.f_back
    return False


def may_hide_state(value: Any) -> bool:
    """For an object without attributes, whether its methods may read what no guard sees, as a queue's do."""
    return type(value).__module__.partition(".")[0] not in _STEADY_MODULES and not callable(value)
