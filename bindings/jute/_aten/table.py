"""The table from PyTorch's operators to jute's, and how one node of a graph is recorded through it."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .. import _core
from .._core import Var
from .sizes import Sizes, is_number
from .tensors import Layout

#: Takes the result's Layout, then the operator's arguments with Vars for tensors. It need not give the right dtype,
#: nor the right axes of size 1. One of several results may be a function, which is called only if that one is used.
#: A translation that raises leaves its node to PyTorch.
Translation = Callable[..., Any]
_Translation = TypeVar("_Translation", bound=Translation)

_TABLE: dict[str, Translation] = {}


def translates(names: str) -> Callable[[_Translation], _Translation]:
    """Enters a translation for operators such as "sum", "view.default" or "prims::iota"."""

    def enter(translation: _Translation) -> _Translation:
        _TABLE.update({name if "::" in name else f"aten::{name}": translation for name in names.split()})
        return translation

    return enter


def translation_of(target: Any) -> Translation | None:
    if not isinstance(target, torch._ops.OpOverload) or target._schema.is_mutable:
        return None
    return _TABLE.get(f"{target._schema.name}.{target._overloadname}") or _TABLE.get(target._schema.name)


def require(condition: object, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"jute takes only {what}")


def cast(x: Any, dtype: str) -> Var:
    """Converts a Var or a number."""
    if not isinstance(x, Var):
        return _core.full((1,), x, dtype)
    return x if x.dtype == dtype else _core.cast(x, dtype)


def widened(x: Any, layout: Layout) -> Var:
    """Converts to the dtype in which PyTorch computes such a result."""
    return cast(x, "float32" if layout.var_dtype in ("float16", "bfloat16") else layout.var_dtype)


def _filled(argument: Any, values: Mapping[Node, Any]) -> Any:
    if isinstance(argument, list | tuple):
        return [_filled(item, values) for item in argument]
    return values[argument] if isinstance(argument, Node) else argument


class Call:
    """A node with one call's sizes. Recording it runs none of PyTorch's Python, which a capture would have to watch."""

    def __init__(self, node: Node, sizes: Sizes) -> None:
        self._translation, self._out = translation_of(node.target), sizes.of(node)
        self._args, kwargs = map_arg((node.args, node.kwargs), lambda x: sizes.of(x) if is_number(x) else x)
        self._kwargs = dict(kwargs)

    def record(self, values: Mapping[Node, Any]) -> Any:
        out, args = self._out, _filled(self._args, values)
        if isinstance(out, Layout) and 0 in out.shape:
            return _core.zeros(out.shape, dtype=out.var_dtype)
        kwargs = {name: _filled(x, values) for name, x in self._kwargs.items()}
        result = self._translation(out, *args, **kwargs) if self._translation else operator.getitem(*args)
        if not isinstance(out, Layout):
            return result
        result = cast(result if isinstance(result, Var) else result(), out.var_dtype)
        if result.shape == out.var_shape:
            return result
        sizes, expected = ([size for size in shape if size != 1] for shape in (result.shape, out.shape))
        require(sizes == expected, "arguments for which its result has PyTorch's shape")
        return _core.reshape(result, out.var_shape)
