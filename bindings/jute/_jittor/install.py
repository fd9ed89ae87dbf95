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
from .placeholders import MissingModule, allow_imports_from

# With this folder on `sys.path`, a new interpreter's `import jittor` installs jute. Spawned workers rely on that.
STAND_INS = str(Path(__file__).with_name("stand_ins"))

# Jittor's packages, and jute's modules for them.
_PACKAGES = {"jittor": "jute", "jittor_core": "jute.jittor_core", "jittor_utils": "jute.utils"}
# Jittor's further names for modules that jute has.
_ALIASES = {
    "jute.core": "jute.jittor_core",
    "jute.einops.einops": "jute.einops",
    "jute.jittor_core.ops": "jute.ops",
    "jute.math_util.gamma": "jute.math_util",
    "jute.math_util.igamma": "jute.math_util",
    "jute.utils.misc": "jute.utils",
}
# These are put in `sys.modules` along with their parents. `jittor_core` is no package, so Python would not look in it.
# The other parents have a function of the same name, which Python's first import of the module would replace.
_IMPORTED_ALONG = {"jute.jittor_core": ["ops"], "jute.math_util": ["igamma"], "jute.models": ["alexnet", "googlenet"]}


def _complete(module: ModuleType) -> None:
    """Gives one of jute's modules what programs expect of Jittor's."""
    allow_imports_from(module)
    # Programs rely on the names that `import *` brings along.
    brought = {"jt": sys.modules["jute"], "np": np, "math": math, "OrderedDict": OrderedDict}
    vars(module).update(brought)
    if "__all__" in vars(module):
        vars(module)["__all__"] = list(dict.fromkeys([*module.__all__, *brought]))


class _Renamer:
    """Imports jute's module, or a placeholder, and puts that same object under Jittor's name.

    It also finds jute's names for the modules that only Jittor has: `from jittor import ccl` asks for `jute.ccl`.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        top, dot, rest = name.partition(".")
        if top != "jute" and top not in _PACKAGES:
            return None
        own_name = _PACKAGES.get(top, top) + dot + rest
        is_missing = own_name.removeprefix("jute.") in missing.MODULES or isinstance(_parent(name), MissingModule)
        if is_missing or own_name in _ALIASES or (top != "jute" and _exists(own_name)):
            return ModuleSpec(name, self, loader_state=own_name)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = _module_for(module.__name__, module.__spec__.loader_state)


def _exists(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def _parent(name: str) -> ModuleType | None:
    return sys.modules.get(name.rpartition(".")[0])


def _module_for(name: str, own_name: str) -> ModuleType:
    if row := missing.MODULES.get(own_name.removeprefix("jute.")):
        return MissingModule(own_name, row[0], row[1:])
    if isinstance(parent := _parent(name), MissingModule):
        return parent.inner(own_name)
    try:
        module = importlib.import_module(_ALIASES.get(own_name, own_name))
    except ModuleNotFoundError as error:  # It needs a package that is not installed.
        return MissingModule(own_name, str(error))
    _complete(module)
    for inner in _IMPORTED_ALONG.get(own_name, ()):
        sys.modules[f"{name}.{inner}"] = _module_for(f"{name}.{inner}", f"{own_name}.{inner}")
    return module


def install_as_jittor() -> None:
    """Makes `import jittor` and its submodules give jute's, in this process and in the workers that it starts.

    What jute lacks can be imported too, and raises when it is used. This raises if Jittor itself has been imported.
    """
    package = importlib.import_module("jute")
    if sys.modules.setdefault("jittor", package) is not package:
        raise RuntimeError("install_as_jittor: Jittor has been imported already; call this before any import of it")
    if not any(isinstance(finder, _Renamer) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Renamer())
    for module in (package, package.nn):
        _complete(module)
    if STAND_INS not in sys.path:
        sys.path.insert(min(1, len(sys.path)), STAND_INS)  # The first entry is the script's own folder.
