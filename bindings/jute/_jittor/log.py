"""Jittor's logger, for a program's own messages."""

import sys
import time
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from .._base.flags import flag_scope
from .._core import flags

__all__ = ["LOG", "log_capture_scope"]

Entry = dict[str, str]


class Log:
    """Writes to stderr, unless `flags.log_silent` is set. `v` to `vvvv` need `flags.log_v` of 1, 10, 100 and 1000."""

    captures: ClassVar[list[list[Entry]]] = []

    def _write(self, level: str, verbose: int, parts: tuple[Any, ...]) -> None:
        if verbose > flags.log_v:
            return
        caller, text = sys._getframe(2), " ".join(map(str, parts))
        name, line = Path(caller.f_code.co_filename).name, str(caller.f_lineno)
        for entries in self.captures:
            entries.append({"level": level, "lineno": line, "msg": text, "name": name, "verbose": str(verbose)})
        if not flags.log_silent:
            print(f"[{level} {time.strftime('%m%d %H:%M:%S')} {name}:{line}] {text}", file=sys.stderr)

    def i(self, *msg: Any) -> None:
        """Information."""
        self._write("i", 0, msg)

    def w(self, *msg: Any) -> None:
        """A warning."""
        self._write("w", 0, msg)

    def e(self, *msg: Any) -> None:
        """An error."""
        self._write("e", 0, msg)

    def f(self, *msg: Any) -> NoReturn:
        """Raises RuntimeError."""
        raise RuntimeError(" ".join(map(str, msg)))

    def V(self, verbose: int, *msg: Any) -> None:
        """Detail, if `flags.log_v` is at least `verbose`."""
        self._write("i", verbose, msg)

    def v(self, *msg: Any) -> None:
        """`V(1, ...)`."""
        self._write("i", 1, msg)

    def vv(self, *msg: Any) -> None:
        """`V(10, ...)`."""
        self._write("i", 10, msg)

    def vvv(self, *msg: Any) -> None:
        """`V(100, ...)`."""
        self._write("i", 100, msg)

    def vvvv(self, *msg: Any) -> None:
        """`V(1000, ...)`."""
        self._write("i", 1000, msg)


LOG = Log()


class log_capture_scope(flag_scope):
    """A `flag_scope` that gives a list, and fills it with a dict for each message of `LOG`."""

    def __enter__(self) -> list[Entry]:  # type: ignore[override]
        super().__enter__()
        self.logs: list[Entry] = []
        Log.captures.append(self.logs)
        return self.logs

    def __exit__(self, *error: Any) -> None:
        Log.captures[:] = [entries for entries in Log.captures if entries is not self.logs]
        super().__exit__(*error)
