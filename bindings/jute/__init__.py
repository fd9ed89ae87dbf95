"""A lazy tensor runtime that fuses plain array code into kernels, with Jittor's API.

>>> import jute as jt
>>> x = jt.array([1.0, 2.0])
>>> jt.grad((x * x).sum(), x)
jt.Var([2. 4.], dtype=float32)
"""

import importlib as _importlib
import typing as _typing

from . import _core, _distributed, _flags
from . import attention as attention
from . import image as image
from . import init as init
from . import lr_scheduler as lr_scheduler
from . import nn as nn
from . import optim as optim
from ._control import cond as cond
from ._control import vectorize as vectorize
from ._control import while_loop as while_loop
from ._core import *  # noqa: F403
from ._distributed import mpi as mpi
from ._distributed import single_process_scope as single_process_scope
from ._files import load as load
from ._files import save as save
from ._flags import enable_grad as enable_grad
from ._flags import flag_scope as flag_scope
from ._flags import no_grad as no_grad
from ._function import Function as Function
from ._gradients import register_hook as register_hook
from ._jittor import *  # noqa: F403
from ._module import Module as Module
from ._recording import record as record
from ._running import fetch as fetch
from ._running import fetch_sync as fetch_sync
from ._running import set_global_seed as set_global_seed
from ._running import sync as sync
from ._running import sync_all as sync_all

__version__: str = _core._version

# These load at their first use. List each below too, for editors.
_SUBMODULES: list[str] = [
    # One a line.
    "dataset",
    "transform",
    "models",
    "distributions",
    "weightnorm",
    "gradfunctional",
    "sparse",
    "loss3d",
    "pool",
    "depthwise_conv",
]

if _typing.TYPE_CHECKING:
    from . import dataset as dataset
    from . import depthwise_conv as depthwise_conv
    from . import distributions as distributions
    from . import gradfunctional as gradfunctional
    from . import loss3d as loss3d
    from . import models as models
    from . import pool as pool
    from . import sparse as sparse
    from . import transform as transform
    from . import weightnorm as weightnorm

    has_cuda: bool
else:

    def __getattr__(name: str) -> _typing.Any:
        if name in _SUBMODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name == "has_cuda":  # Asking starts the driver, which an import must not.
            return _core.get_device_count() > 0
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


#: Whether this process is a rank of an MPI job, which, and of how many. `single_process_scope` changes them.
in_mpi: bool = False
rank: int = 0
world_size: int = 1

_distributed.join_job()
_flags.read_environment()
