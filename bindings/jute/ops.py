"""Jittor keeps its compiled operators here too. Every operator of the top level is."""

# ruff: noqa: F403

from ._code import code as code
from ._code import numpy_code as numpy_code
from ._core import *
from ._jittor.aliases import *
from ._jittor.tensors import fuse_transpose as fuse_transpose
from ._running import fetch as fetch
