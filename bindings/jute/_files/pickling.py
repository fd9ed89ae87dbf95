"""Pickles that name other libraries without importing them, and that can run no code when they are read."""

import argparse
import collections
import copyreg
import importlib
import pickle
import types
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from .. import _core
from .._base.released_paths import current_name
from .layers import own_layer, own_operator
from .refusal import Refusal
from .tensor_dicts import in_numpy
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

    def reducer_override(self, obj: Any) -> Any:
        plain = in_numpy(obj)
        return NotImplemented if plain is obj else plain.__reduce__()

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
    return _core.array(data, dtype or data.dtype)


_HARMLESS = (
    *(set, frozenset, list, tuple, dict, int, float, bool, str, bytes, bytearray, complex, range, slice),
    *(collections.OrderedDict, collections.defaultdict, collections.Counter, collections.deque),
    *(argparse.Namespace, types.SimpleNamespace),
)

_ALLOWED: dict[str, Any] = {
    **{f"{kind.__module__}.{kind.__name__}": kind for kind in _HARMLESS},
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # How protocol 2 stores bytes.
    **{"builtins.long": int, "builtins.unicode": str, "builtins.xrange": range},  # Python 2's.
    # Protocols 0 and 1 make objects with these. The object's class must be allowed too.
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
    "jute.numpy._ndarray._restored": lambda array, is_scalar: array[()] if is_scalar else array,
}

# Python 2's and NumPy 1's names.
_RENAMED = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
}


class Reader(CheckingUnpickler):
    """Resolves only the allow-list, the format's own `extra` globals, and what the caller admits through `allow`."""

    def __init__(self, file: IO[bytes], allow: Iterable[Any], extra: Mapping[str, Any] | None = None) -> None:
        super().__init__(file)
        admitted = list(allow)
        self._admitted_names = {current_name(item) for item in admitted if isinstance(item, str)}
        objects = {f"{item.__module__}.{item.__qualname__}": item for item in admitted if not isinstance(item, str)}
        self._known = {**_ALLOWED, **(extra or {}), **objects}

    def look_up(self, module: str, name: str) -> Any:
        current_module = current_name(_RENAMED.get(module, module))
        full_name = f"{current_module}.{name}"
        if full_name in self._admitted_names:
            found = importlib.import_module(current_module)
            for part in name.split("."):
                found = getattr(found, part)
            return found
        if full_name in self._known:
            return self._known[full_name]
        if own := own_layer(module, name) or own_operator(module, name):
            return own
        raise Refusal(
            f"it needs {full_name}, which could run any code; if you trust the file, pass allow=[{full_name!r}]"
        )
