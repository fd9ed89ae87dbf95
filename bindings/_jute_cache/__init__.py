"""Puts `jute-cache` on PATH. The program itself lies beside jute's extension, with the compiler that it loads.

This module lies outside the jute package, whose import acts on the environment: an image with `use_cuda=1` in it must
still be able to prewarm on a machine with no GPU.
"""

import os
import signal
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path


def program() -> Path:
    package = find_spec("jute")
    extension = package and PathFinder.find_spec("_core", package.submodule_search_locations)
    if extension is None or extension.origin is None:
        raise SystemExit("jute-cache: jute's extension is not installed")
    return Path(extension.origin).resolve().with_name("jute-cache")


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(program(), ["jute-cache", *sys.argv[1:]])
