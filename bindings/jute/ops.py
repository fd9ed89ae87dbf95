"""Jittor keeps its compiled operators here too. Every operator of the top level is."""

# ruff: noqa: F403

from ._core import *
from ._jittor.aliases import *
from ._jittor.tensors import fuse_transpose as fuse_transpose
from ._running import fetch as fetch
