"""Pickles that name other libraries without importing them, and that can run no code when they are read."""

import argparse
import collections
import contextlib
import copyreg
import importlib
import pickle
import types
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from .. import _core, nn
from .refusal import Refusal
from .unpickler import CheckingUnpickler, plain_dtype


@dataclass(frozen=True)
class Foreign:
    """A global of a library that need not be installed."""

    module: str
    name: str

    def __call__(self, *args: Any) -> None:  # A pickler insists that what it writes as a call be callable.
        raise NotImplementedError


# The functions that rebuild arrays and scalars, under NumPy 1's names. NumPy 2 reads those too, but Jittor needs
# NumPy 1, which before 1.26.1 does not know the new ones.
_NUMPY_1_NAMES = {
    id(value.__reduce__()[0]): Foreign("numpy.core.multiarray", name)
    for value, name in ((np.empty(0), "_reconstruct"), (np.float32(0), "scalar"))
}


class Writer(pickle._Pickler):
    """Writes `Foreign` globals, which the C pickler would try to import."""

    write: Any

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        obj = _NUMPY_1_NAMES.get(id(obj), obj)
        if isinstance(obj, Foreign):
            self.write(pickle.GLOBAL + f"{obj.module}\n{obj.name}\n".encode())
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]


def _array_from_buffer(buffer: Any, dtype: np.dtype, shape: Any, order: Any, *axes: Any) -> np.ndarray:
    array = np.frombuffer(buffer, dtype)
    return array.reshape(shape).transpose(*axes) if order == "K" else array.reshape(shape, order=order)


def lacking_dtype(name: str) -> Refusal:
    return Refusal(f"it holds a tensor of type {name}, which jute does not have")


def _var(data: Any, dtype: str | None = None) -> _core.Var:
    if data.dtype.kind == "c":
        raise lacking_dtype(data.dtype.name)
    return _core.array(data, dtype or data.dtype)


_HARMLESS = (
    *(set, frozenset, list, tuple, dict, int, float, bool, str, bytes, bytearray, complex, range, slice),
    *(collections.OrderedDict, collections.defaultdict, collections.Counter, collections.deque),
    *(argparse.Namespace, types.SimpleNamespace),
)

_ALLOWED: dict[str, Any] = {
    **{f"{kind.__module__}.{kind.__name__}": kind for kind in _HARMLESS},
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # How protocol 2 spells bytes.
    **{"builtins.long": int, "builtins.unicode": str, "builtins.xrange": range},  # And these types.
    # How protocols 0 and 1 make an object, which is of a class that is allowed.
    "copyreg._reconstructor": copyreg._reconstructor,  # type: ignore[attr-defined]
    "builtins.object": object,
    "numpy.dtype": plain_dtype,
    "numpy.ndarray": "ndarray",  # Only ever passed to _reconstruct. The class itself would take any buffer.
    "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy._core.multiarray.scalar": lambda dtype, data: np.frombuffer(data, dtype)[0] if data else dtype.type(),
    "numpy._core.numeric._frombuffer": _array_from_buffer,
    "jittor.jittor_core.Var": _var,
    "jittor_core.Var": _var,
    "jittor.jittor_core.NanoString": _core.DType,
    "jittor.jittor_core.NanoVector": _core.NanoVector,
    "jute._core.Var": _var,
    "jute._core.DType": _core.DType,
    "jute._core.NanoVector": _core.NanoVector,
}

# Python 2's and NumPy 1's names.
_RENAMED = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
}
# What these define is looked for in `nn`, so a layer is found wherever a release has kept it.
_NN_MODULES = ("jute.nn", "jute.attention", "jute._module", "jittor", "jittor.nn", "jittor.pool", "jittor.attention")
# The other packages that define layers. Importing them has no side effects.
_LAYER_PACKAGES = ("jute.models", "jute.loss3d", "jute.einops")


def _own_layer(module: str, name: str) -> type | None:
    package = ".".join(module.split(".")[:2])
    found = None
    if package in _NN_MODULES:
        found = getattr(nn, name, None)
    elif package in _LAYER_PACKAGES:
        with contextlib.suppress(ModuleNotFoundError):
            found = getattr(importlib.import_module(module), name, None)
    return found if isinstance(found, type) and issubclass(found, nn.Module) else None


def _own_operator(module: str, name: str) -> Any:
    """A function from Vars to Vars that a layer may hold, such as `nn.gelu`. It only computes."""
    if module.startswith("jute.nn") and name in ("identity", "mish"):  # The two that are written in Python.
        return getattr(nn, name)
    found = getattr(_core, name, None) if module == "jute._core" and not name.startswith(("_", "mpi_")) else None
    is_operator = isinstance(found, type(_core.relu)) and (hasattr(_core.Var, name) or hasattr(nn, name))
    return found if is_operator else None


class Reader(CheckingUnpickler):
    """Knows only the allow-list, the format's own `extra` globals, and what the caller admits through `allow`."""

    def __init__(self, file: IO[bytes], allow: Iterable[Any], extra: Mapping[str, Any] | None = None) -> None:
        super().__init__(file)
        admitted = list(allow)
        self._admitted_names = {item for item in admitted if isinstance(item, str)}
        objects = {f"{item.__module__}.{item.__qualname__}": item for item in admitted if not isinstance(item, str)}
        self._known = {**_ALLOWED, **(extra or {}), **objects}

    def look_up(self, module: str, name: str) -> Any:
        full_name = f"{_RENAMED.get(module, module)}.{name}"
        if full_name in self._admitted_names:
            found = importlib.import_module(_RENAMED.get(module, module))
            for part in name.split("."):
                found = getattr(found, part)
            return found
        if full_name in self._known:
            return self._known[full_name]
        if own := _own_layer(module, name) or _own_operator(module, name):
            return own
        raise Refusal(
            f"it needs {full_name}, which could run any code; if you trust the file, pass allow=[{full_name!r}]"
        )
