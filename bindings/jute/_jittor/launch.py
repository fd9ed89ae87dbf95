"""Runs a script that was written for Jittor."""

import os
import runpy
import sys
from collections.abc import Sequence

from .install import STAND_INS, install_as_jittor


def run_script(argv: Sequence[str]) -> None:
    """Does what `python script args...` or `python -m module args...` does, with jute installed as Jittor.

    The Python processes that the script starts get jute too. Its exceptions and its SystemExit pass through.
    """
    is_module = argv[0] == "-m"
    if is_module and len(argv) < 2:
        raise SystemExit("python -m jute: -m needs a module's name")
    if not is_module and not os.path.isfile(argv[0]):
        raise SystemExit(f"python -m jute: there is no file {argv[0]!r}")

    sys.argv = list(argv[1:] if is_module else argv)
    if not is_module and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(argv[0]))
    install_as_jittor()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STAND_INS, os.environ.get("PYTHONPATH")]))

    if is_module:
        runpy._run_module_as_main(argv[1])  # type: ignore[attr-defined]
    else:
        _run_file(os.path.abspath(argv[0]))


def _run_file(path: str) -> None:
    """Runs a file as `__main__`. `runpy.run_path` would remove that module while threads and exit handlers need it."""
    main = sys.modules["__main__"] = type(sys)("__main__")
    main.__file__ = path
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    exec(code, vars(main))
