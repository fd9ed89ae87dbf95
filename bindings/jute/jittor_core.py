"""Jittor's compiled module, which is also `jt.core`. Its pickles name Var by this path."""

# ruff: noqa: F403

from . import ops as ops
from ._core import Flags as Flags
from ._graph.memory import *
from ._graph.running import fetch_sync as fetch_sync
from ._graph.running import sync as sync
from ._graph.running import sync_all as sync_all
from ._jittor.process import clean_graph as clean_graph
from ._jittor.process import graph_check as graph_check
from .ops import *
