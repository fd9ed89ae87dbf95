"""Processes that make one epoch's batches.

They are forked for each epoch, so they see the data set as it is now and nothing need be pickled to reach them. Of n
workers, worker k makes batches k, k + n, and so on, so reading them in turn keeps the order. A batch's arrays travel
through shared memory, and the rest through a pipe. The parent sends only a byte for each slot that it has emptied, so
it never blocks on a write, and the two cannot wait for each other.
"""

import contextlib
import functools
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import time
import traceback
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import numpy as np

from .. import _core
from .._graph.running import sync_all
from ._forking import forking

_SLOTS = 2

# A function without side effects that may copy a result's arrays elsewhere. It reads them where the worker put them.
Absorb = Callable[[Any], Any]


class WorkerTraceback(Exception):
    """The cause of an error that is raised again in the parent: where it came from in the worker."""


class Worker:
    """One process, which calls `prepare`, and then `load` on each of `jobs`. `receive` gives the results in order."""

    def __init__(
        self, load: Callable[[Any], Any], jobs: Sequence[Any], prepare: Callable[[], None], buffer_size: int
    ) -> None:
        self.total, self.received, self.seconds_waited = len(jobs), 0, 0.0
        self._parent = os.getpid()
        # Anonymous, so it needs no room in /dev/shm and leaves nothing behind. Only the pages in use take memory.
        self._slots = [mmap.mmap(-1, max(buffer_size // _SLOTS, 1)) for _ in range(_SLOTS)]
        context = multiprocessing.get_context("fork")
        self._pipe, far_end = context.Pipe()
        self.process = context.Process(target=self._serve, args=(far_end, load, jobs, prepare), daemon=True)
        with far_end:
            self.process.start()

    def _serve(
        self, pipe: Connection, load: Callable[[Any], Any], jobs: Sequence[Any], prepare: Callable[[], None]
    ) -> None:
        self._pipe.close()  # So that the parent's death ends the pipe.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
        if _core.flags.use_cuda:
            _core.flags.use_cuda = 0  # A device does not survive `fork`.
        prepare()
        with contextlib.suppress(EOFError, ConnectionError):
            for number, job in enumerate(jobs):
                buffers: list[pickle.PickleBuffer] = []
                try:
                    pickled = pickle.dumps(load(job), 5, buffer_callback=buffers.append)
                except Exception as error:
                    pipe.send(_Failure(error))
                    break
                finally:
                    _flush_prints()
                if number >= _SLOTS:
                    pipe.recv_bytes()
                pipe.send((pickled, _write(self._slots[number % _SLOTS], buffers)))
            while True:  # Closing a socket with unread bytes would reset it, and lose what was sent.
                pipe.recv_bytes()

    def receive(self, absorb: Absorb | None) -> Any:
        """The next result. What the worker raised is raised here, and its death is a RuntimeError."""
        started = time.monotonic()
        try:
            # A process that the worker started may keep the pipe open after the worker's death.
            while not self._pipe.poll(1):
                if not self.process.is_alive():
                    raise EOFError
            message = self._pipe.recv()
        except (EOFError, OSError):
            self._report_death()
        self.seconds_waited += time.monotonic() - started
        if isinstance(message, _Failure):
            message.raise_again()
        pickled, parts = message
        result = _read(pickled, parts, self._slots[self.received % _SLOTS], absorb)
        self.received += 1
        with contextlib.suppress(ConnectionError):  # A death is reported when a result is missed.
            self._pipe.send_bytes(b"")
        return result

    def _report_death(self) -> NoReturn:
        if self._pipe.closed:
            raise RuntimeError("Dataset: the workers were ended by `terminate` during this epoch") from None
        self.process.join(5)
        code = self.process.exitcode or 0
        cause = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        hint = "memory may have run out" if code == -signal.SIGKILL else "num_workers=0 may show why"
        raise RuntimeError(f"Dataset: worker process {self.process.pid} {cause}; {hint}") from None

    def stop(self) -> None:
        """Ends the process, whatever it is doing."""
        if os.getpid() == self._parent:  # A later fork has a copy of this object, and may collect it.
            self.process.kill()
            self.process.join()
            self._pipe.close()


def _flush_prints() -> None:
    """Flushes stdout and stderr. A worker is ended by a signal, which would lose what is still buffered."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, ValueError):  # There may be none, or a closed one.
            stream.flush()


def _write(slot: mmap.mmap, buffers: list[pickle.PickleBuffer]) -> list[int | bytearray]:
    """Copies the buffers into `slot` and returns their sizes. For a buffer that does not fit, it returns the bytes."""
    slot.seek(0)
    views = [buffer.raw() for buffer in buffers]
    return [slot.write(view) if view.nbytes <= len(slot) - slot.tell() else bytearray(view) for view in views]


def _views(parts: list[int | bytearray], slot: mmap.mmap) -> list[np.ndarray]:
    """Returns views of the buffers that `_write` wrote, without copying."""
    views, offset = [], 0
    for part in parts:
        if isinstance(part, int):
            views.append(np.frombuffer(slot, np.uint8, part, offset))
            offset += part
        else:
            views.append(np.frombuffer(part, np.uint8))
    return views


def _read(pickled: bytes, parts: list[int | bytearray], slot: mmap.mmap, absorb: Absorb | None) -> Any:
    """Unpickles a result that refers to nothing in `slot`. Its arrays are copied, unless `absorb` keeps none."""
    if absorb is not None:
        views = _views(parts, slot)
        result, watches = absorb(pickle.loads(pickled, buffers=views)), list(map(weakref.ref, views))
        del views
        if all(watch() is None for watch in watches):
            return result
    return pickle.loads(pickled, buffers=[view.copy() for view in _views(parts, slot)])


class _Failure:
    """An exception on its way to the parent. Not every exception survives pickling, so its text goes too."""

    def __init__(self, error: Exception) -> None:
        self.where = f"in worker process {os.getpid()}\n{''.join(traceback.format_exception(error))}"
        try:
            self.error = pickle.loads(pickle.dumps(error))
        except Exception:
            self.error = RuntimeError(f"{type(error).__name__}: {error}")

    def raise_again(self) -> NoReturn:
        raise self.error from WorkerTraceback(self.where)


def load_in_workers(
    load: Callable[[Any], Any],
    jobs: Sequence[Any],
    count: int,
    seed: int,
    attributes: Iterable[Any],
    buffer_size: int,
    running: list[Worker],
    absorb: Absorb | None,
) -> Iterator[Any]:
    """`map(load, jobs)` on `count` processes, which are listed in `running` until the iterator ends or is dropped."""
    sync_all()  # Otherwise each worker's first sync would run the parent's pending work again.
    seeds = np.random.SeedSequence(seed).generate_state(count).tolist()
    workers: list[Worker] = []
    try:
        with forking(attributes) as renew:
            for number, own_seed in enumerate(seeds[: len(jobs)]):
                workers.append(Worker(load, jobs[number::count], functools.partial(renew, own_seed), buffer_size))
                running.append(workers[-1])
        for number in range(len(jobs)):
            yield workers[number % count].receive(absorb)
    finally:
        for worker in workers:
            worker.stop()
            running.remove(worker)
