"""Jittor keeps its compiled operators here too. Every operator of the top level is."""

# ruff: noqa: F403

from ._core import *
from ._graph.code import code as code
from ._graph.code import numpy_code as numpy_code
from ._graph.running import fetch as fetch
from ._jittor.aliases import *
from ._jittor.tensors import fuse_transpose as fuse_transpose
