"""Operators that the user writes as C++ classes."""

import codecs
import importlib
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._core import DType, NanoVector, Var
from . import compiler_flags
from .argument_clones import writing_through

_Operator = Callable[..., Any]
_SOURCES, _HEADERS = (".cc", ".cpp", ".cxx", ".cu"), (".h", ".hpp", ".cuh")

# The latest operator of each name. A `grad` may call one of another library.
_latest: dict[str, _Operator] = {}

# Jittor's C++ knows these operators by other names or arguments than Python does.
_CPP_FORMS: dict[str, _Operator] = {
    "number": lambda value, like: _core.full(like.shape, value, like.dtype),
    "broadcast_to": lambda x, like, dims=(): x.broadcast(like.shape if isinstance(like, Var) else like, dims),
}


def _argument(op: str, value: Any) -> Any:
    """Returns `value` as None, an int, a float, a str, a Var, or a list of those."""
    if value is None or isinstance(value, (Var, str, float)):
        return value
    if isinstance(value, (DType, np.dtype, type)):
        return str(DType(value))
    if isinstance(value, (list, tuple, NanoVector)):
        return [_argument(op, item) for item in value]
    if isinstance(value, np.ndarray):
        return _core.array(value)
    if isinstance(value, np.generic):
        return _argument(op, value.item())
    if not hasattr(value, "__index__"):
        raise TypeError(f"{op}: an argument is a {type(value).__name__}; expected a Var, a number, a str or a list")
    if (number := operator.index(value)).bit_length() > 63:
        raise OverflowError(f"{op}: the argument {number} does not fit in 64 bits")
    return int(number)


def _vars_in(arguments: Iterable[Any]) -> Iterator[Var]:
    for argument in arguments:
        if isinstance(argument, list):
            yield from _vars_in(argument)
        elif isinstance(argument, Var):
            yield argument


def _apply(library: ModuleType, name: str, arguments: list[Any]) -> Any:
    """Calls the operator that the `grad` of an operator in `library` has asked for."""
    found = vars(library).get(name) or _latest.get(name) or _CPP_FORMS.get(name)
    found = found or getattr(importlib.import_module("jute"), name, None)
    if found is None:
        raise ValueError(f"get_op_info: there is no operator {name!r}")
    result = found(*arguments)
    return result[0] if isinstance(result, (list, tuple)) else result


def _add_operator(
    library: ModuleType,
    name: str,
    header: _core._OperatorFile,
    source: _core._OperatorFile,
    helpers: Sequence[_core._OperatorFile] = (),
    folders: Sequence[Path] = (),
    is_bare: bool = False,
    extra_flags: str = "",
) -> None:
    options = [*compiler_flags.common_arguments(), *compiler_flags.words_of(extra_flags, "extra_flags")]
    cuda_options = compiler_flags.cuda_arguments()
    definition = _core._OperatorClass(name, header, source, helpers, folders, is_bare, options, cuda_options)
    apply = partial(_apply, library)

    def call(*args: Any, **keywords: Any) -> Any:
        named = {key: _argument(name, value) for key, value in keywords.items()}
        positional = _argument(name, args)
        with writing_through(_vars_in([*positional, *named.values()])):
            outputs, is_list = definition.call(positional, named, apply)
        return tuple(outputs) if is_list else next(iter(outputs), None)

    call.__name__ = call.__qualname__ = name
    vars(library)[name] = _latest[name] = call


def _read(path: Path) -> _core._OperatorFile:
    text = path.read_bytes()
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"compile_custom_ops: {path} is UTF-16; save it as UTF-8")
    return _core._OperatorFile(path, text.removeprefix(codecs.BOM_UTF8))


def _pairs(paths: Sequence[Path]) -> dict[str, tuple[Path, Path]]:
    """Returns the header and the source of each operator, by its name."""
    headers = {path.stem: path for path in paths if path.suffix in _HEADERS and path.stem.endswith("_op")}
    sources = {path.stem: path for path in paths if path.suffix in _SOURCES and path.stem.endswith("_op")}
    if stem := min(headers.keys() ^ sources.keys(), default=None):
        raise ValueError(f"compile_custom_ops: {stem}{'.cc' if stem in headers else '.h'} is not among the files")
    if not sources:
        raise ValueError("compile_custom_ops: there is no operator; each needs two files, NAME_op.h and NAME_op.cc")
    return {stem.removesuffix("_op"): (headers[stem], source) for stem, source in sources.items()}


def compile_custom_ops(
    filenames: Iterable[str | os.PathLike[str]],
    extra_flags: str = "",
    return_module: bool = False,
    dlopen_flags: int | None = None,
    gen_name_: str = "",
) -> ModuleType:
    """Returns a module with a function for each operator that is a C++ class, as docs/custom-operators.md describes.

    The files `row_sum_op.h` and `row_sum_op.cc` define the class `RowSumOp`, which becomes the function `row_sum`. Each
    is compiled at its first call. With `return_module`, the functions are in the result's `ops`. `dlopen_flags` has no
    effect.
    """
    if isinstance(filenames, (str, os.PathLike)):
        raise TypeError("compile_custom_ops: `filenames` is one name; expected a list, with NAME_op.h and NAME_op.cc")
    paths = [Path(name).absolute() for name in filenames]
    files = {path: _read(path) for path in paths}
    helpers = [file for path, file in files.items() if path.suffix in _SOURCES and not path.stem.endswith("_op")]
    folders = list(dict.fromkeys(path.parent for path in paths))
    library = ModuleType(gen_name_ or "custom_ops")
    for name, (header, source) in _pairs(paths).items():
        _add_operator(library, name, files[header], files[source], helpers, folders, extra_flags=extra_flags)
    if not return_module:
        return library
    module = ModuleType(library.__name__)
    vars(module)["ops"] = library
    return module


def compile_custom_op(header: str, source: str, op_name: str, warp: bool = True) -> _Operator:
    """Returns one operator that is a C++ class, given the text of its two files.

    With `warp`, both are put into the namespace `jittor`, and need no `#include`.
    """
    if not all(isinstance(text, str) for text in (header, source, op_name)):
        raise TypeError("compile_custom_op: `header`, `source` and `op_name` must each be a str")
    library = ModuleType("custom_ops")
    header_file = _core._OperatorFile(f"{op_name}_op.h", header.encode())
    source_file = _core._OperatorFile(f"{op_name}_op.cc", source.encode())
    _add_operator(library, op_name, header_file, source_file, is_bare=bool(warp))
    return getattr(library, op_name)
