"""Carries collectives over mpi4py. Importing this starts MPI, so only a process that a launcher started imports it."""

import atexit
import hashlib
import os
import sys
import traceback
from types import TracebackType
from typing import Any

import numpy as np
from mpi4py import MPI

from .. import _core
from .._core import _Pattern as Pattern

_END = "the end of the program"
_HEADER, _PAYLOAD = 1, 2
# MPI counts in 32 bits.
_MOST_BYTES = 1 << 30


class Transport:
    """Implements runtime/device/communicator.h.

    Before each exchange the ranks agree on what it is, so ranks that differ get an error and never each other's bytes.
    """

    def __init__(self) -> None:
        self._world = MPI.COMM_WORLD.Dup()  # The user's own messages cannot meet ours.
        self._pid = os.getpid()
        self._sending: list[Any] = []
        self._ended: set[int] = set()
        self.rank, self.size = self._world.rank, self._world.size

        machine = self._world.Split_type(MPI.COMM_TYPE_SHARED)
        self.local_rank = machine.rank
        cpus = os.sched_getaffinity(0)
        _core._share_cpus(sum(bool(cpus & theirs) for theirs in machine.allgather(cpus)), machine.size)
        _core._set_local_rank(machine.rank)
        machine.Free()

        self._print_exception, sys.excepthook = sys.excepthook, self._end_job
        atexit.register(self._finish)

    def agree(self, pattern: Pattern, peer: int, what: str, site: str) -> None:
        if os.getpid() != self._pid:
            raise ValueError(f"{site}: a process that a rank has forked cannot take part in {what}")
        if pattern == Pattern.send:
            self._sending.append(self._world.isend((what, site), peer, _HEADER))
        elif pattern == Pattern.receive:
            theirs = self._next_header(peer)
            if theirs[0] != what:
                self._discard_payload(peer, theirs[0])
                raise _disagreement({peer: theirs, self.rank: (what, site)})
        else:
            digest = int.from_bytes(hashlib.blake2b(what.encode(), digest_size=7).digest(), "little")
            extremes = np.array([digest, -digest])
            self._world.Allreduce(MPI.IN_PLACE, extremes, MPI.MAX)
            if extremes[0] != -extremes[1]:
                raise _disagreement(dict(enumerate(self._world.allgather((what, site)))))

    def transfer(self, pattern: Pattern, peer: int, dtype: str, given: memoryview, result: memoryview) -> None:
        world = self._world
        match pattern:
            case Pattern.all_reduce:
                for part, total in zip(_chunks(given, dtype), _chunks(result, dtype), strict=True):
                    world.Allreduce(part, total)
            case Pattern.reduce:
                for part, total in zip(_chunks(given, dtype), _chunks(result, dtype), strict=True):
                    world.Reduce(part, total if self.rank == peer else None, root=peer)
            case Pattern.broadcast:
                if self.rank == peer:
                    result[:] = given
                for part in _chunks(result, "uint8"):
                    world.Bcast(part, peer)
            case Pattern.all_gather:
                world.Allgather(given, result)
            case Pattern.reduce_scatter:
                world.Reduce_scatter_block(np.frombuffer(given, dtype), np.frombuffer(result, dtype))
            case Pattern.all_to_all:
                world.Alltoall(given, result)
            case Pattern.send:
                self._sending.append(world.Isend(bytes(given), peer, _PAYLOAD))
            case Pattern.receive:
                world.Recv(result, peer, _PAYLOAD)
        self._sending = [request for request in self._sending if not request.Test()]

    def _next_header(self, source: int) -> tuple[str, str]:
        header = (_END, "") if source in self._ended else self._world.recv(source=source, tag=_HEADER)
        if header[0] == _END:
            self._ended.add(source)
        return header

    def _discard_payload(self, source: int, what: str) -> None:
        if what != _END:
            status = MPI.Status()
            self._world.Probe(source, _PAYLOAD, status)
            self._world.Recv(bytearray(status.Get_count()), source, _PAYLOAD)

    def _finish(self) -> None:
        """Runs the pending collectives at exit, then tells the other ranks, so any that still waits gets an error."""
        if os.getpid() != self._pid or MPI.Is_finalized():
            return
        try:
            _core._run_effects()
            others = [rank for rank in range(self.size) if rank != self.rank]
            for rank in others:
                self.agree(Pattern.send, rank, _END, "")
            self.agree(Pattern.all_reduce, 0, _END, "")
            for rank in others:
                if (header := self._next_header(rank))[0] != _END:
                    raise _disagreement({rank: header, self.rank: (_END, "")})
            MPI.Request.Waitall(self._sending)
        except BaseException as error:
            self._end_job(type(error), error, error.__traceback__)

    def _end_job(self, kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        if os.getpid() != self._pid or MPI.Is_finalized():
            self._print_exception(kind, error, frames)
            return
        try:
            sys.stdout.flush()
            # In one write, so that the lines of several ranks do not mingle.
            sys.stderr.write(f"Rank {self.rank} ends the job:\n{''.join(traceback.format_exception(error))}")
            sys.stderr.flush()
        finally:
            self._world.Abort(1)


def _chunks(memory: memoryview, dtype: str) -> list[np.ndarray]:
    return [np.frombuffer(memory[start : start + _MOST_BYTES], dtype) for start in range(0, len(memory), _MOST_BYTES)]


def _disagreement(claims: dict[int, tuple[str, str]]) -> ValueError:
    first_to_claim = {claim: rank for rank, claim in sorted(claims.items(), reverse=True)}
    lines = [
        f"  rank {rank} is at {what}{f', called at {site}' if site else ''}"
        for (what, site), rank in sorted(first_to_claim.items(), key=lambda item: item[1])
    ]
    return ValueError("the ranks disagree on a collective:\n" + "\n".join(lines))
