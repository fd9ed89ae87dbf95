"""Where time goes, by kernel and by the user's line."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from . import _core
from ._base.flags import flag_scope
from ._base.text import printable
from ._graph.running import sync_all

__all__ = ["Event", "Report", "report", "start", "stop"]

_COLUMNS = ["Name", "FileName", "Count", "TotalTime", "AvgTime", "MinTime", "MaxTime"]
_COLUMNS += ["Input", "Output", "InOut", "Compute"]


class Event(NamedTuple):
    """One run of a kernel. `site` is the line that recorded it, and `result` its largest result's dtype and shape."""

    name: str
    result: str
    site: str
    mark: str
    start_ns: int
    duration_ns: int
    bytes_read: int
    bytes_written: int
    operations: float


def _row(runs: list[Event]) -> list[str]:
    first, times = runs[0], [run.duration_ns for run in runs]
    seconds = max(sum(times), 1) / 1e9
    read, written = sum(run.bytes_read for run in runs), sum(run.bytes_written for run in runs)
    rates = [amount / seconds for amount in (read, written, read + written, sum(run.operations for run in runs))]
    name = first.name + (f": {first.result}" if first.result else "") + (f" ({first.mark})" if first.mark else "")
    numbers = [len(runs), sum(times), sum(times) / len(runs), min(times), max(times), *rates]
    return [name, first.site, *[str(round(number)) for number in numbers]]


class Report(list[list[str]]):
    """A row of column names, then a row of strings for each kernel, the slowest first. It prints as a table.

    Times are in nanoseconds. Input, Output and InOut are in bytes a second, and Compute in operations a second.
    """

    def __init__(self) -> None:
        super().__init__()
        self.events: list[Event] = []

    def _fill(self, events: Iterable[Event]) -> None:
        self.events = list(events)
        runs = defaultdict(list)
        for event in self.events:
            runs[event.name, event.result, event.site, event.mark].append(event)
        self[:] = [list(_COLUMNS), *sorted(map(_row, runs.values()), key=lambda row: -int(row[3]))]

    def __str__(self) -> str:
        total = max(sum(event.duration_ns for event in self.events), 1)
        sites = [printable(os.path.basename(row[1])) or "-" for row in self[1:]]
        width = max(map(len, ["line", *sites]))
        lines = [f"{'ms':>10} {'share':>6} {'runs':>6} {'GB/s':>7} {'GFLOP/s':>8}  {'line':<{width}}  kernel"]
        for (name, _, count, spent, *_, moved, computed), site in zip(self[1:], sites, strict=True):
            lines.append(
                f"{int(spent) / 1e6:10.3f} {int(spent) / total:6.1%} {count:>6} {int(moved) / 1e9:7.1f} "
                f"{int(computed) / 1e9:8.1f}  {site:<{width}}  {printable(name)}"
            )
        lines.append(f"{total / 1e6:10.3f} {'':6} {len(self.events):>6}  in all")
        by_mark: dict[str, int] = defaultdict(int)
        for event in self.events:
            by_mark[event.mark] += event.duration_ns
        lines += [f"{ns / 1e6:10.3f} {ns / total:6.1%} {'':6}  in {printable(m)}" for m, ns in by_mark.items() if m]
        return "\n".join(lines)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes each run in the Trace Event format, which Perfetto and chrome://tracing open."""
        import json  # Only this needs it, and `import jute` is to be quick.

        origin = min((event.start_ns for event in self.events), default=0)
        trace = [
            {
                "name": event.name,
                "cat": event.mark or "kernel",
                "ph": "X",
                "ts": (event.start_ns - origin) / 1e3,
                "dur": event.duration_ns / 1e3,
                "pid": os.getpid(),
                "tid": 0,
                "args": {
                    "line": event.site,
                    "result": event.result,
                    "GB/s": (event.bytes_read + event.bytes_written) / max(event.duration_ns, 1),
                    "GFLOP/s": event.operations / max(event.duration_ns, 1),
                },
            }
            for event in self.events
        ]
        Path(path).write_text(json.dumps({"traceEvents": trace, "displayTimeUnit": "ms"}))


_last = Report()
# The calls that `jute.numpy` has passed to NumPy, while a profile is being taken.
_host_calls: list[Event] | None = None


class _host_call:
    """Adds the time of a `with` block to the profile, if one is being taken, as a kernel of that name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        if _host_calls is not None:
            sync_all()  # The kernels that the call waits for are not part of its time.
        self._start_ns = time.monotonic_ns()

    def __exit__(self, *error: Any) -> None:
        if _host_calls is not None:
            duration_ns = time.monotonic_ns() - self._start_ns
            _host_calls.append(Event(self._name, "", _core._call_site(), "", self._start_ns, duration_ns, 0, 0, 0))


def start(warmup: int = 0, rerun: int = 0) -> None:
    """Starts to time each kernel. A kernel is never run twice, so the arguments have no effect."""
    global _host_calls
    _core._start_profile()
    _host_calls = []


def stop() -> None:
    """Stops timing. Work that is still pending is left out."""
    global _host_calls
    events = [Event(*fields) for fields in _core._stop_profile()] + (_host_calls or [])
    _host_calls = None
    _last._fill(sorted(events, key=lambda event: event.start_ns))


def report() -> Report:
    """What was timed up to the last `stop`. It is printed too, unless `flags.log_silent` is set."""
    result = Report()
    result._fill(_last.events)
    if not _core.flags.log_silent:
        print(result)
    return result


class profile_scope:
    """Times each kernel that runs in a `with` block, under the given flags. See `profiler.start` for the rest.

    At its end it runs what is pending, fills the Report that it gave, and prints it.
    """

    def __init__(self, warmup: int = 0, rerun: int = 0, **jt_flags: Any) -> None:
        self._flags = flag_scope(**jt_flags)

    def __enter__(self) -> Report:
        self._report = Report()
        with ExitStack() as stack:
            stack.enter_context(self._flags)
            start()
            self._undo = stack.pop_all()
        return self._report

    def __exit__(self, error_type: type[BaseException] | None, *error: Any) -> None:
        with self._undo:
            try:
                if error_type is None:
                    sync_all(True)
            finally:
                stop()
            self._report._fill(report().events if error_type is None else _last.events)


class profile_mark:
    """Names the operators that are recorded in a `with` block, for a profile. Nested marks are joined by "/"."""

    def __init__(self, mark_name: str) -> None:
        self._name = str(mark_name).encode(errors="backslashreplace").decode()
        self._outer: list[str] = []

    def __enter__(self) -> None:
        outer = _core._set_profile_mark("")
        self._outer.append(outer)
        _core._set_profile_mark(f"{outer}/{self._name}" if outer else self._name)

    def __exit__(self, *error: Any) -> None:
        _core._set_profile_mark(self._outer.pop())
