"""Jittor's compiled module, which is also `jt.core`. Its pickles name Var by this path."""

# ruff: noqa: F403

from . import ops as ops
from ._core import Flags as Flags
from ._jittor.process import clean_graph as clean_graph
from ._jittor.process import graph_check as graph_check
from ._memory import *
from ._running import fetch_sync as fetch_sync
from ._running import sync as sync
from ._running import sync_all as sync_all
from .ops import *
