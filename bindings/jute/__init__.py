"""A lazy tensor runtime that fuses plain array code into kernels, with Jittor's API.

>>> import jute as jt
>>> x = jt.array([1.0, 2.0])
>>> jt.grad((x * x).sum(), x)
jt.Var([2. 4.], dtype=float32)
"""

import builtins as _builtins
import importlib as _importlib
import typing as _python_typing

from . import _core, _distributed, _jittor
from . import attention as attention
from . import image as image
from . import init as init
from . import lr_scheduler as lr_scheduler
from . import nn as nn
from . import optim as optim
from . import profiler as profiler
from ._base import copying as _copying
from ._base import flags as _flags
from ._base import released_paths as _released_paths
from ._base.flags import enable_grad as enable_grad
from ._base.flags import flag_scope as flag_scope
from ._base.flags import no_grad as no_grad
from ._capture import capture as capture
from ._capture import export as export
from ._capture import load_function as load_function
from ._complex import stft as stft
from ._core import *  # noqa: F403
from ._distributed import mpi as mpi
from ._distributed import single_process_scope as single_process_scope
from ._files import load as load
from ._files import save as save
from ._function import Function as Function
from ._graph.code import code as code
from ._graph.code import numpy_code as numpy_code
from ._graph.control import cond as cond
from ._graph.control import vectorize as vectorize
from ._graph.control import while_loop as while_loop
from ._graph.drawing import explain as explain
from ._graph.gradients import register_hook as register_hook
from ._graph.memory import *  # noqa: F403
from ._graph.operator_classes import compile_custom_op as compile_custom_op
from ._graph.operator_classes import compile_custom_ops as compile_custom_ops
from ._graph.recording import record as record
from ._graph.running import fetch as fetch
from ._graph.running import fetch_sync as fetch_sync
from ._graph.running import set_global_seed as set_global_seed
from ._graph.running import sync as sync
from ._graph.running import sync_all as sync_all
from ._jittor.aliases import *  # noqa: F403
from ._jittor.install import install_as_jittor as install_as_jittor
from ._jittor.log import *  # noqa: F403
from ._jittor.modules import *  # noqa: F403
from ._jittor.process import *  # noqa: F403
from ._jittor.tensors import *  # noqa: F403
from ._module import Module as Module
from .profiler import profile_mark as profile_mark
from .profiler import profile_scope as profile_scope

__version__: str = _core._version

# These load at their first use. List each below too, for editors.
_SUBMODULES: list[str] = [
    "compile_extern",
    "compiler",
    "contrib",
    "cudnn",
    "dataset",
    "depthwise_conv",
    "distributions",
    "einops",
    "fft",
    "gradfunctional",
    "jittor_core",
    "linalg",
    "loss3d",
    "math_util",
    "misc",
    "models",
    "numpy",
    "ops",
    "pool",
    "sparse",
    "transform",
    "utils",
    "weightnorm",
]

if _python_typing.TYPE_CHECKING:
    from . import compile_extern as compile_extern
    from . import compiler as compiler
    from . import contrib as contrib
    from . import cudnn as cudnn
    from . import dataset as dataset
    from . import depthwise_conv as depthwise_conv
    from . import distributions as distributions
    from . import einops as einops
    from . import fft as fft
    from . import gradfunctional as gradfunctional
    from . import jittor_core as jittor_core
    from . import linalg as linalg
    from . import loss3d as loss3d
    from . import math_util as math_util
    from . import misc as misc
    from . import models as models
    from . import numpy as numpy
    from . import ops as ops
    from . import pool as pool
    from . import sparse as sparse
    from . import transform as transform
    from . import utils as utils
    from . import weightnorm as weightnorm

    core = jittor_core
    has_cuda: _builtins.bool
else:

    def __getattr__(name: str) -> _python_typing.Any:
        if name in _SUBMODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name == "has_cuda":  # Asking starts the driver, which an import must not.
            return _core.get_device_count() > 0
        if name == "core":
            return __getattr__("jittor_core")
        raise _jittor.missing.no_attribute(__name__, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_SUBMODULES, "has_cuda"})


#: Whether this process is a rank of an MPI job, which, and of how many. `single_process_scope` changes them.
in_mpi: _builtins.bool = False
rank: _builtins.int = 0
world_size: _builtins.int = 1

_copying.register_native_functions()
_released_paths.register_released_paths()
_distributed.join_job()
_flags.read_environment()
