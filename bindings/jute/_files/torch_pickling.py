"""The pickle in a PyTorch file: the calls that rebuild tensors from storages, which it names by persistent ids."""

import collections
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import IO, Any

from .. import _core
from .._core import DType, NanoVector, Var
from .pickling import Foreign, Reader, Writer, lacking_dtype
from .refusal import Refusal
from .torch_storage import Storage
from .unpickler import CheckingUnpickler

# The word for each dtype in the names of PyTorch's classes, as in `FloatStorage`.
_CLASS_WORDS = {
    "bool": "Bool",
    "uint8": "Byte",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float64": "Double",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}
# These have no storage class: their tensors name the dtype, over plain bytes.
_NEWER_DTYPES = ("uint16", "uint32", "uint64")
_PACKAGES = ("torch", "torch.cuda")
_STORAGE_DTYPES = {
    **{f"{package}.{word}Storage": DType(name) for name, word in _CLASS_WORDS.items() for package in _PACKAGES},
    "torch.storage.UntypedStorage": _core.uint8,
}
_LACKING_STORAGES = {
    f"torch.{word}Storage": word.lower() for word in ("QInt8", "QInt32", "QUInt8", "QUInt4x2", "QUInt2x4")
}
_LACKING_TENSORS = {
    "torch._utils._rebuild_qtensor": "a quantised tensor, which jute does not have; save its dequantize()",
    "torch._utils._rebuild_sparse_tensor": "a sparse tensor, which jute does not load; save its to_dense()",
    "torch._utils._rebuild_nested_tensor": "a nested tensor, which jute does not have; save its unbind()",
    "torch._utils._rebuild_wrapper_subclass": "a tensor that wraps others, which jute does not have",
    "torch._utils._rebuild_meta_tensor_no_storage": "a tensor of the meta device, which has no values",
}
# Dtypes that jute lacks, and schemes of quantisation. As plain values they load as their names.
_CONSTANTS = re.compile(r"b?complex32|float[468]_\w+|qu?int\d\w*|bits\d\w*|u?int[1-7]|per_(tensor|channel)_\w+")


def _refuse_if_lacking(name: str) -> None:
    if name in _LACKING_STORAGES:
        raise lacking_dtype(_LACKING_STORAGES[name])
    if name in _LACKING_TENSORS:
        raise Refusal(f"it holds {_LACKING_TENSORS[name]}")


def _view(storage: Storage | Var, dtype: Any, offset: int, size: Any, stride: Any, metadata: Any = None) -> Var:
    """Builds a tensor. `metadata` lists the operations, such as negation, that PyTorch had not yet applied to it."""
    if isinstance(storage, Var):
        storage = Storage(io.BytesIO(_core._bytes_of(storage).data), 0, storage.nbytes, storage.dtype, "=")
    if isinstance(dtype, str):
        raise lacking_dtype(dtype)
    pending = {name for name, is_set in dict(metadata or {}).items() if is_set}
    if unknown := pending - {"neg", "conj"}:
        raise Refusal(f"it holds a tensor with the metadata {unknown.pop()!r}, which jute does not know")
    return storage.view(storage.dtype if dtype is None else dtype, offset, size, stride, frozenset(pending))


def _tensor_v2(storage: Storage | Var, offset: int, size: Any, stride: Any, *rest: Any) -> Var:
    """`rest` is requires_grad, the hooks and the metadata, or the first of them."""
    return _view(storage, None, offset, size, stride, *rest[2:])


def _tensor_v3(storage: Storage | Var, offset: int, size: Any, stride: Any, *rest: Any) -> Var:
    """`rest` is requires_grad, the hooks, the dtype and perhaps the metadata."""
    return _view(storage, rest[2], offset, size, stride, *rest[3:])


def _with_attributes(tensor: Var, state: Any) -> Var:
    """Keeps the Python attributes of a tensor, unless they would hide those of a Var."""
    if not isinstance(tensor, Var):
        raise TypeError(f"a {type(tensor).__name__} stands for a tensor")
    for attributes in state if isinstance(state, tuple) else [state]:  # A class with slots has two dicts.
        if isinstance(attributes, Mapping):
            vars(tensor).update({name: value for name, value in attributes.items() if not hasattr(Var, name)})
    return tensor


def _tensor_of_class(rebuild: Callable[..., Var], _: Any, args: Any, state: Any) -> Var:
    return _with_attributes(rebuild(*args), state)


def _tensor_of_device(values: Any, dtype: DType | str, *_: Any) -> Var:
    """Builds a tensor that was saved from a device without storages, such as XLA."""
    if isinstance(dtype, str):
        raise lacking_dtype(dtype)
    return _core.array(values, dtype)


class _OldTensor:
    """Before PyTorch 0.4, a pickle could make an empty tensor or parameter, and then give it its state."""

    def __new__(cls, data: Var | None = None, *_: Any) -> Any:
        return _core.zeros(0) if data is None else data


_GLOBALS: dict[str, Any] = {
    **_STORAGE_DTYPES,
    **{f"torch.{name}": DType(name) for name in (*_CLASS_WORDS, *_NEWER_DTYPES)},
    **{f"{package}.{word}Tensor": _OldTensor for word in _CLASS_WORDS.values() for package in _PACKAGES},
    **dict.fromkeys(("torch.Tensor", "torch.nn.parameter.Parameter", "torch.autograd.variable.Variable"), _OldTensor),
    # PyTorch gives a tuple. A list marks the shape of a Var, which comes back as it was.
    "torch.Size": lambda sizes: NanoVector(sizes) if isinstance(sizes, list) else tuple(sizes),
    "torch.device": lambda *parts: ":".join(map(str, parts)),
    "torch.serialization._get_layout": lambda name: name.removeprefix("torch."),
    "torch.torch_version.TorchVersion": str,
    "torch._utils._rebuild_tensor": _tensor_v2,
    "torch._utils._rebuild_tensor_v2": _tensor_v2,
    "torch._utils._rebuild_tensor_v3": _tensor_v3,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *rest: _with_attributes(tensor, rest[2]),
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": _tensor_of_device,
    "torch._utils._rebuild_device_tensor_from_numpy": _tensor_of_device,
    "torch._utils._rebuild_xla_tensor": _tensor_of_device,
    "torch._tensor._rebuild_from_type": _tensor_of_class,
    "torch._tensor._rebuild_from_type_v2": _tensor_of_class,
}


class TensorReader(Reader):
    """Makes each tensor with its values, since code that the caller admits may read them at once.

    `find` gives the storage or the object that a persistent id names.
    """

    def __init__(
        self,
        file: IO[bytes],
        allow: Iterable[Any],
        find: Callable[[Any], Any] | None = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(file, allow, {**_GLOBALS, **(extra or {})})
        self._find = find

    def _is_argument(self, position: int, *functions: Any) -> bool:
        """Whether the next value will be argument number `position` in a call of one of `functions`."""
        # Below the arguments lies the function, and between them may lie a tensor's class.
        below = self.metastack[-1][-2:] if self.metastack else []
        return len(self.stack) == position and any(item is function for item in below for function in functions)

    def look_up(self, module: str, name: str) -> Any:
        _refuse_if_lacking(f"{module}.{name}")
        if module == "torch" and _CONSTANTS.fullmatch(name):
            return name
        try:
            return super().look_up(module, name)
        except Refusal:
            if self._is_argument(1, _tensor_of_class):  # A subclass of Tensor, which is named and never called.
                return f"{module}.{name}"
            raise

    def persistent_load(self, pid: Any) -> Any:
        if self._find is None:
            raise Refusal("it refers to data that is stored outside it")
        found = self._find(pid)
        is_bare = isinstance(found, Storage) and not self._is_argument(0, _tensor_v2, _tensor_v3)
        return found.elements() if is_bare else found

    def set_state(self) -> None:
        tensor, state = self.stack[-2:]
        if not (isinstance(tensor, Var) and isinstance(state, tuple) and len(state) in (4, 5)):
            return super().set_state()
        # An old tensor's state is a view. An old parameter's is its tensor, its gradient, hooks and two flags.
        self.stack.pop()
        tensor.swap(Var(_tensor_v2(*state) if len(state) == 4 else state[0]))


class _Ignored:
    """Stands for any class or function, and for whatever a pickle builds with one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __call__(self, *args: Any) -> "_Ignored":
        return self

    __setstate__ = __setitem__ = extend = add = __call__


class StorageSurvey(CheckingUnpickler):
    """Reads a pickle without building its objects, to learn the dtype of each storage."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.dtypes: dict[str, DType] = {}

    def look_up(self, module: str, name: str) -> Any:
        _refuse_if_lacking(f"{module}.{name}")
        return _STORAGE_DTYPES.get(f"{module}.{name}", _Ignored)

    def persistent_load(self, pid: Any) -> Any:
        kind, dtype, key, *_ = pid
        if kind == "storage":
            self.dtypes[key] = dtype
        return _Ignored


@dataclass
class _StorageId:
    pid: tuple[Any, ...]


class TensorWriter(Writer):
    """Writes the pickle, and collects in `tensors` the Var behind each storage number."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, protocol=2)
        self.tensors: list[Var] = []

    def persistent_id(self, obj: Any) -> Any:
        return obj.pid if isinstance(obj, _StorageId) else None

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        super().save(Foreign("torch", str(obj)) if isinstance(obj, DType) else obj, save_persistent_id)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, NanoVector):
            return Foreign("torch", "Size"), (list(obj),)
        if not isinstance(obj, Var):
            return super().reducer_override(obj)
        key, name, shape = str(len(self.tensors)), str(obj.dtype), tuple(obj.shape)
        self.tensors.append(obj)
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        view: tuple[Any, ...] = (0, shape, strides, False, collections.OrderedDict())
        if name in _CLASS_WORDS:
            storage = _StorageId(("storage", Foreign("torch", f"{_CLASS_WORDS[name]}Storage"), key, "cpu", obj.numel()))
            return Foreign("torch._utils", "_rebuild_tensor_v2"), (storage, *view)
        storage = _StorageId(("storage", Foreign("torch.storage", "UntypedStorage"), key, "cpu", obj.nbytes))
        return Foreign("torch._utils", "_rebuild_tensor_v3"), (storage, *view, obj.dtype)
