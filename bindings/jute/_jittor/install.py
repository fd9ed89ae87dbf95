"""Makes jute's modules importable under Jittor's names."""

import importlib.util
import math
import sys
from collections import OrderedDict
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

import numpy as np

from . import missing

# With this folder on `sys.path`, a new interpreter's `import jittor` installs jute. Spawned workers rely on that.
STAND_INS = str(Path(__file__).with_name("stand_ins"))

# Jittor's module names and jute's. The longest prefix of a name wins.
_RENAMED = {
    "jittor": "jute",
    "jittor.core": "jute.jittor_core",
    "jittor_core": "jute.jittor_core",
    **dict.fromkeys(["jittor.utils", "jittor.utils.misc", "jittor_utils", "jittor_utils.misc"], "jute.utils"),
}


class _Renamer:
    """Imports jute's module, and puts that same object under Jittor's name."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in missing.MODULES:
            raise ModuleNotFoundError(f"jute has no {name}: {missing.MODULES[name]}", name=name)
        start = max((start for start in _RENAMED if f"{name}.".startswith(f"{start}.")), key=len, default=None)
        if start is None:
            return None
        own_name = _RENAMED[start] + name.removeprefix(start)
        if own_name not in sys.modules and importlib.util.find_spec(own_name) is None:
            return None
        return ModuleSpec(name, self, loader_state=own_name)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def install_as_jittor() -> None:
    """Makes `import jittor` and its submodules give jute's, in this process and in the workers that it starts.

    It raises if Jittor itself has been imported.
    """
    package = importlib.import_module("jute")
    if sys.modules.setdefault("jittor", package) is not package:
        raise RuntimeError("install_as_jittor: Jittor has been imported already; call this before any import of it")
    if not any(isinstance(finder, _Renamer) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Renamer())
    # Programs rely on the names that `from jittor import *` and `from jittor.nn import *` bring along.
    for module in (package, package.nn):
        vars(module).update(jt=package, np=np, math=math, OrderedDict=OrderedDict)
    if STAND_INS not in sys.path:
        sys.path.insert(min(1, len(sys.path)), STAND_INS)  # The first entry is the script's own folder.
