"""Resets what a forked worker must not inherit: thread pools, whose threads are gone, and random generators."""

import contextlib
import ctypes
import functools
import gc
import hashlib
import os
import pickle
import queue
import random
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from .._graph.running import set_global_seed

# GNU's, LLVM's and Intel's. A wheel may bring a copy of its own, with a hash in its name.
_OPENMP_LIBRARY = re.compile(rb"/.*/lib(?:g|i)?omp5?(?:-\w+)?\.so[.\d]*$", re.MULTILINE)
_OMP_PAUSE_SOFT = 1
_BIT_GENERATORS = np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64
_RENEWED = {random.Random, *_BIT_GENERATORS, ThreadPoolExecutor}


@contextlib.contextmanager
def forking(attributes: Iterable[Any]) -> Iterator[Callable[[int], None]]:
    """A scope to fork in. It gives the function that each child must call first, with a seed of its own.

    A child would wait for ever for a pool's threads, so the parent stops them. They start again when they are used.
    `attributes` are those of the data set: a `torch.Generator` is hidden from the search that finds other generators.
    """
    # Search the whole process, since a data set may reach a generator through a transform, a closure or a global. The
    # parent searches, once: in a child the search would copy every page that it touched.
    inherited = [item for item in gc.get_objects() if type(item) in _RENEWED]
    if torch := sys.modules.get("torch"):
        inherited += [item for item in attributes if isinstance(item, torch.Generator) and item.device.type == "cpu"]
    openmp = _openmp_runtimes()
    for runtime in openmp:
        if _hangs_after_fork(runtime) and hasattr(runtime, "omp_pause_resource_all"):
            runtime.omp_pause_resource_all(_OMP_PAUSE_SOFT)
    with contextlib.ExitStack() as afterwards:
        if opencv := sys.modules.get("cv2"):
            afterwards.callback(opencv.setNumThreads, opencv.getNumThreads())
            opencv.setNumThreads(1)
        yield functools.partial(_renew, openmp, inherited)


def _renew(openmp: list[ctypes.CDLL], inherited: list[Any], seed: int) -> None:
    """Gives the other libraries one thread each, and every generator a sequence of its own."""
    for runtime in openmp:
        runtime.omp_set_num_threads(1)
        if _hangs_after_fork(runtime) and not hasattr(runtime, "omp_pause_resource_all"):
            runtime.omp_set_max_active_levels(0)  # Its pool could not be stopped, so no code may get at it.
    for item in inherited:
        if isinstance(item, ThreadPoolExecutor):
            _forget_threads(item)
        else:
            _reseed(item, seed)
    set_global_seed(seed, different_seed_for_mpi=False)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(seed)
    if opencv := sys.modules.get("cv2"):
        opencv.setRNGSeed(seed >> 1)  # It takes 31 bits.


def _openmp_runtimes() -> list[ctypes.CDLL]:
    paths = set(_OPENMP_LIBRARY.findall(Path("/proc/self/maps").read_bytes()))
    return [ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD) for path in paths]


def _hangs_after_fork(runtime: ctypes.CDLL) -> bool:
    """GNU's OpenMP runtime hangs. LLVM's and Intel's, which may bear its file name, start afresh in a child."""
    return not hasattr(runtime, "kmp_get_blocktime")


def _forget_threads(pool: ThreadPoolExecutor) -> None:
    """Lets `pool` start new threads. It has no public way to do so."""
    pool._threads, pool._work_queue, pool._idle_semaphore = set(), queue.SimpleQueue(), threading.Semaphore(0)


def _reseed(generator: Any, seed: int) -> None:
    """Reseeds from `seed` and the generator's state, so different generators stay different, and equal ones equal."""

    def mixed_with(state: Any) -> int:
        return int.from_bytes(hashlib.sha256(pickle.dumps((state, seed))).digest(), "little")

    if isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(mixed_with(generator.state)).state
    elif isinstance(generator, random.Random):
        generator.seed(mixed_with(generator.getstate()))
    else:  # PyTorch's.
        generator.manual_seed(mixed_with(generator.get_state().numpy()) % 2**64)
