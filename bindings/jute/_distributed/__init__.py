"""This process's rank in an MPI job, and the exchanges that data-parallel training makes between ranks."""

import contextlib
import functools
import importlib.util
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from .. import _core
from .._base.flags import enable_grad
from .._core import Var

if TYPE_CHECKING:
    from .mpi_transport import Transport

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# For each launcher, the variable that holds a process's rank, and the variables that may hold the number of ranks. The
# first launcher that matches wins, since mpirun may run inside a Slurm task.
_OPEN_MPI = "OMPI_COMM_WORLD_RANK"
_LAUNCHERS = {
    _OPEN_MPI: ("OMPI_COMM_WORLD_SIZE",),
    "MV2_COMM_WORLD_RANK": ("MV2_COMM_WORLD_SIZE",),  # MVAPICH.
    "PMI_RANK": ("PMI_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"),  # MPICH, Intel MPI, and srun --mpi=pmi2.
    "PMIX_RANK": ("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"),  # srun --mpi=pmix.
}
# A rank's child processes inherit the launcher's variables, but are not ranks. This variable tells them apart.
_RANK_PID = "JUTE_RANK_PID"


@dataclass
class _Job:
    transport: "Transport | None" = None
    #: The weight of each batch in use, oldest first. Iterators over data sets may end in any order.
    weights: dict[object, float] = field(default_factory=dict)

    @property
    def batch_weight(self) -> float:
        """This rank's share of the current batch, over an equal share."""
        return next(reversed(self.weights.values()), 1.0)

    @property
    def rank(self) -> int:
        return self.transport.rank if self.transport else 0

    @property
    def size(self) -> int:
        return self.transport.size if self.transport else 1


job = _Job()


class Mpi:
    """`jt.mpi`. Outside `mpirun` it answers for a job of one rank."""

    def world_rank(self) -> int:
        """This process's number in the job."""
        return job.rank

    def world_size(self) -> int:
        """The number of processes in the job."""
        return job.size

    def local_rank(self) -> int:
        """This process's number among those on its machine."""
        return job.transport.local_rank if job.transport else 0

    def batch_weight(self) -> float:
        """This rank's share of the batch that a `Dataset` last gave, over an equal share. It is 1 unless the batch does
        not divide evenly, and 0 where the rank got only a repeated sample."""
        return job.batch_weight

    def mpi_barrier(self) -> None:
        """Waits until every rank has called it."""
        _core.zeros(0, dtype="int32").mpi_all_reduce().sync()

    def broadcast(self, array: np.ndarray, root: int = 0) -> None:
        """Overwrites `array` with that of `root`."""
        shared = _core.array(np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, array.itemsize))
        array[...] = np.frombuffer(shared.mpi_broadcast(root).numpy().tobytes(), array.dtype).reshape(array.shape)


mpi = Mpi() if importlib.util.find_spec("mpi4py") else None


def join_job() -> None:
    """Starts MPI if a launcher started this process."""
    pid = str(os.getpid())
    launcher = next((name for name in _LAUNCHERS if name in os.environ), None)
    if launcher is None or os.environ.get(_RANK_PID, pid) != pid:
        return
    size = next((int(os.environ[name]) for name in _LAUNCHERS[launcher] if os.environ.get(name, "").isdigit()), None)
    # srun sets these variables for any program. A single task needs no MPI, and MPI may not even start there.
    if size == 1 and (launcher != _OPEN_MPI or mpi is None):
        return
    if mpi is None:
        raise ImportError(
            f"an MPI launcher started this process ({launcher} is set), but mpi4py is missing: "
            "pip install 'jute-tensor[mpi]'"
        )
    os.environ[_RANK_PID] = pid
    from .mpi_transport import Transport

    transport = Transport()
    if transport.size == 1 and (size or 1) > 1:  # Each would train on all the data, and overwrite the others' files.
        raise RuntimeError(
            f"the launcher started {size} ranks ({launcher} is set), but MPI sees this process alone; "
            "use the launcher of the MPI that mpi4py loads, or with Slurm the right `srun --mpi`"
        )
    _enter(transport)


def _enter(transport: "Transport | None") -> None:
    job.transport = transport
    _core._use_transport(transport)
    vars(sys.modules["jute"]).update(in_mpi=transport is not None, rank=job.rank, world_size=job.size)


def single_process_scope(
    rank: int = 0,
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result | None]]:
    """A decorator: the function runs on `rank` alone, as if there were no job, and gives None on the other ranks."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result | None]:
        @functools.wraps(function)
        def alone(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result | None:
            transport = job.transport
            if transport is None:
                return function(*args, **kwargs)
            if not 0 <= rank < job.size:
                raise ValueError(f"single_process_scope: rank is {rank}; expected 0 to {job.size - 1}")
            if job.rank != rank:
                return None
            _enter(None)
            try:
                with weighted(1.0):
                    return function(*args, **kwargs)
            finally:
                _enter(transport)

        return alone

    return decorate


@contextlib.contextmanager
def weighted(weight: float) -> Iterator[None]:
    """Sets `job.batch_weight` inside a `with` block."""
    key = object()
    job.weights[key] = weight
    try:
        yield
    finally:
        del job.weights[key]


def shard(batch: Sequence[Any]) -> tuple[Sequence[Any], float]:
    """Returns this rank's slice of a global batch, and the slice's weight.

    A rank with an empty slice repeats the last sample at weight 0, since it must still join the step's collectives.
    """
    length = -(-len(batch) // job.size)
    run = batch[job.rank * length : (job.rank + 1) * length]
    return (run if len(run) else batch[-1:]), len(run) * job.size / max(len(batch), 1)


def from_first_rank(value: _Result) -> _Result:
    """Returns, on every rank, the `value` that rank 0 passed."""
    if job.size == 1:
        return value
    own = np.frombuffer(pickle.dumps(value), np.uint8)
    length = _core.array([len(own)], "int64").mpi_broadcast().item()
    shared = (_core.array(own) if job.rank == 0 else _core.zeros(length, dtype="uint8")).mpi_broadcast()
    return pickle.loads(shared.numpy().tobytes())


def share_parameters(parameters: Sequence[Var], root: int = 0) -> None:
    """Gives each parameter the value that it has on `root`, in place."""
    if job.transport is None and root == 0:
        return
    for parameter, value in zip(parameters, _core._broadcast_all(list(parameters), root), strict=True):
        parameter._overwrite(value)


def gradients_of_global_batch(loss: Var, parameters: list[Var], retain_graph: bool) -> list[Var]:
    """Returns the gradients of the mean of the ranks' losses, each weighted by its share of the batch."""
    if job.size == 1:
        return _core.grad(loss, parameters, retain_graph)
    # The loss is weighted, and not its gradients, since batch norm mixes the ranks' gradients on the way back.
    with enable_grad():
        loss = loss * job.batch_weight
    return _core._mean_over_ranks(_core.grad(loss, parameters, retain_graph))
