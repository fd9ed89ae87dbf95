"""Turns the symbolic sizes of a graph into the numbers of one call."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._prims_common import make_contiguous_strides_for
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from .tensors import Layout, is_supported

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
#: Each gives its first operand with the second written into it, and with the first one's strides.
_WRITES = {
    getattr(torch.ops.aten, name).default for name in ("copy", "diagonal_scatter", "select_scatter", "slice_scatter")
}


def example_of(node: Node) -> Any:
    """Returns the fake tensors or numbers that the node gave when PyTorch traced it."""
    return node.meta.get("val")


def is_number(node: Node) -> bool:
    return isinstance(example_of(node), (int, float, *_SYMBOLIC))


def _is_only_written(node: Node) -> bool:
    """Whether the node's elements only go into other tensors, so that nothing can tell its strides."""

    def ignores_strides(user: Node) -> bool:
        if user.target in _WRITES:
            return user.args[0] is not node or _is_only_written(user)
        is_view = getattr(user.target, "is_view", False) and user.target is not torch.ops.aten.as_strided.default
        return is_view and _is_only_written(user)

    return all(map(ignores_strides, node.users))


def _numbers_in(value: Any) -> Iterator[Any]:
    for leaf in tree_leaves(value):
        yield from (*leaf.shape, *leaf.stride()) if is_supported(leaf) else (leaf,)


class Symbols:
    """The symbols whose values a graph's inputs give. Others depend on data, such as the length of `nonzero`."""

    def __init__(self, placeholders: Sequence[Node]) -> None:
        # For each symbol: an input's position, and a position among that input's sizes and strides.
        self._sources: dict[Any, tuple[int, int]] = {}
        for position, node in enumerate(placeholders):
            for place, number in enumerate(_numbers_in(example_of(node))):
                if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol:
                    self._sources.setdefault(number.node.expr, (position, place))

    def determine(self, node: Node) -> bool:
        numbers = (number for number in _numbers_in(example_of(node)) if isinstance(number, _SYMBOLIC))
        return all(number.node.expr.free_symbols <= self._sources.keys() for number in numbers)

    def values_in(self, inputs: Sequence[Any]) -> tuple[int, ...]:
        return tuple(list(_numbers_in(inputs[position]))[place] for position, place in self._sources.values())

    def bound_to(self, values: Sequence[int]) -> "Sizes":
        return Sizes(dict(zip(self._sources, values, strict=True)))


class Sizes:
    def __init__(self, values: dict[Any, int]) -> None:
        self._symbols = values
        self._expressions: dict[Any, Any] = dict(values)
        self._nodes: dict[Node, Any] = {}

    @property
    def are_static(self) -> bool:
        return not self._symbols

    def of(self, node: Node) -> Any:
        """Returns a Layout for a tensor, a number for a number, and a list for several results."""
        if node not in self._nodes:
            value = self._concrete(example_of(node))
            # In `x[:, 1:3] = y`, PyTorch gives the new values the gaps of the slice. jute's results have none.
            if node.target in _WRITES and not value.is_dense() and _is_only_written(node):
                value = value._replace(strides=make_contiguous_strides_for(value.shape))
            self._nodes[node] = value
        return self._nodes[node]

    def _concrete(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            shape, strides = self._concrete(value.shape), self._concrete(value.stride())
            return Layout(tuple(shape), tuple(strides), value.dtype, value.device)
        if isinstance(value, list | tuple):
            return [self._concrete(item) for item in value]
        if not isinstance(value, _SYMBOLIC):
            return value
        expression = value.node.expr
        if expression not in self._expressions:
            self._expressions[expression] = expression.subs(self._symbols)
        return value.node.pytype(self._expressions[expression])
