"""Lets `import jute.numpy.lib.stride_tricks` and the like give NumPy's own modules."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_THEIRS = {
    "char", "ctypeslib", "dtypes", "exceptions", "lib", "ma", "polynomial", "rec", "strings", "testing", "typing",
}  # fmt: skip


class _Importer:
    """A finder and a loader, in the terms of `importlib`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_theirs = name.startswith("jute.numpy.") and name.split(".")[2] in _THEIRS
        return ModuleSpec(name, self) if is_theirs else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(module.__name__.removeprefix("jute."))


# Python's own finder would load a second copy of a module inside one of NumPy's packages.
sys.meta_path.insert(0, _Importer())
