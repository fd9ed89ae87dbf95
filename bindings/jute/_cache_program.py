"""Puts `jute-cache` on PATH. The program itself lies beside the extension, with the compiler that it loads."""

import os
import signal
import sys
from pathlib import Path

from . import _core

PROGRAM = Path(_core.__file__).resolve().with_name("jute-cache")


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(PROGRAM, ["jute-cache", *sys.argv[1:]])
