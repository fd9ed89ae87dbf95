"""Which of Jittor's outside libraries there are. jute calls its libraries itself, so it has no wrappers of them."""

from typing import TYPE_CHECKING, Any

import jute

from . import compiler
from . import cudnn as cudnn
from ._jittor import missing

use_mkl = use_cutt = use_cutlass = use_nccl = False
mkl_ops = cub_ops = cublas_ops = cudnn_ops = cufft_ops = curand_ops = cutt_ops = nccl_ops = mpi_ops = None

if TYPE_CHECKING:
    from . import in_mpi as in_mpi
    from . import mpi as mpi
    from . import rank as rank
    from . import world_size as world_size
    from .compiler import has_cuda as has_cuda

    has_mpi: bool
else:

    def __getattr__(name: str) -> Any:
        if name in ("in_mpi", "mpi", "rank", "world_size"):
            return getattr(jute, name)
        if name == "has_mpi":
            return jute.mpi is not None
        if name.startswith("has_") and hasattr(compiler, name):
            return getattr(compiler, name)
        raise missing.no_attribute(__name__, name)
