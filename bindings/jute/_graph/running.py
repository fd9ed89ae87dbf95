"""Running the pending graph, reading its results, and seeding."""

import atexit
import random
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .. import _core
from .._core import Var
from .._distributed import job

_MOST_WAITING_FETCHES = 20
_fetches: deque[tuple[Callable[..., object], list[Any]]] = deque()


def sync(vh: Iterable[Var] | Var = (), device_sync: bool = False, weak_sync: bool = True) -> None:
    """Computes the given Vars, and every held Var of this thread's making that no operator has consumed.

    The CPU has finished when this returns, and a GPU has if `device_sync` is set. `weak_sync` changes nothing.
    """
    _core._sync([vh] if isinstance(vh, Var) else list(vh), device_sync)
    if _fetches:
        deliver_fetches()


def sync_all(device_sync: bool = False) -> None:
    """Does what `sync` does with no Vars, and delivers every `fetch`."""
    _core._sync([], device_sync)
    deliver_fetches(leave=0)


def fetch_sync(vh: Iterable[Var]) -> list[np.ndarray]:
    """Computes the Vars together, and gives their values."""
    wanted = list(vh)
    sync(wanted)
    return [var.numpy() for var in wanted]


def fetch(*args: Any) -> None:
    """`fetch(*values, callback)` calls `callback(*values)`, with ndarrays for Vars, without forcing a sync.

    Callbacks run in order: at once if their Vars are computed, else at a later sync, at the latest at `sync_all` or
    20 fetches on.
    """
    if not args or not callable(args[-1]):
        raise TypeError("fetch: the last argument must be the callback")
    _core._spoil_trace("calls `fetch`")
    _fetches.append((args[-1], [arg.detach().stop_grad() if isinstance(arg, Var) else arg for arg in args[:-1]]))
    deliver_fetches()


def deliver_fetches(leave: int = _MOST_WAITING_FETCHES) -> None:
    """Runs the callbacks that are ready, and forces more until at most `leave` are waiting."""
    while _fetches and not _core._is_tracing():
        wanted = [arg for arg in _fetches[0][1] if isinstance(arg, Var)]
        if len(_fetches) <= leave and not all(map(_core._is_computed, wanted)):
            return
        callback, args = _fetches.popleft()
        callback(*[arg.numpy() if isinstance(arg, Var) else arg for arg in args])


atexit.register(deliver_fetches, leave=0)


def set_global_seed(seed: int, different_seed_for_mpi: bool = True) -> None:
    """Seeds jute, `random` and NumPy. With `different_seed_for_mpi`, each rank adds 2591 times its number."""
    if different_seed_for_mpi:
        seed += 2591 * job.rank
    np.random.seed(seed)  # First, since NumPy accepts the fewest seeds: a bad one then changes nothing.
    random.seed(int(seed))
    _core.set_seed(seed)
