"""Turns the symbolic sizes of a graph into the numbers of one call."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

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


class _Formula(NamedTuple):
    expression: Any
    type: type


def _template(value: Any) -> Any:
    """Returns what `Sizes.of` does, but with a _Formula for each number that varies."""
    if isinstance(value, torch.Tensor):
        if not is_supported(value):
            return None
        return Layout(tuple(_template(value.shape)), tuple(_template(value.stride())), value.dtype, value.device)
    if isinstance(value, list | tuple):
        return [_template(item) for item in value]
    return _Formula(value.node.expr, value.node.pytype) if isinstance(value, _SYMBOLIC) else value


def _formulas_in(template: Any) -> Iterator[_Formula]:
    if isinstance(template, _Formula):
        yield template
    elif isinstance(template, list | tuple):
        for item in template:
            yield from _formulas_in(item)


class _Templates(dict[Node, Any]):
    """Asking a fake tensor is slow, and generating text takes new sizes for every token. So each is asked once."""

    def __missing__(self, node: Node) -> Any:
        return self.setdefault(node, _template(example_of(node)))


class Symbols:
    """The symbols whose values a graph's inputs give. Others depend on data, such as the length of `nonzero`."""

    def __init__(self, placeholders: Sequence[Node]) -> None:
        # For each symbol: an input's position, and a position among that input's sizes and strides.
        self._sources: dict[Any, tuple[int, int]] = {}
        stride_sources: dict[Any, tuple[int, int]] = {}
        for position, node in enumerate(placeholders):
            example = example_of(node)
            for place, number in enumerate(_numbers_in(example)):
                if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol:
                    is_stride = isinstance(example, torch.Tensor) and place >= example.ndim
                    (stride_sources if is_stride else self._sources).setdefault(number.node.expr, (position, place))
        # A size is the surer source, since a saved tensor may have other strides than were traced.
        self._sources = stride_sources | self._sources
        self._templates = _Templates()

    def determine(self, node: Node) -> bool:
        formulas = _formulas_in(self._templates[node])
        return all(formula.expression.free_symbols <= self._sources.keys() for formula in formulas)

    def values_in(self, inputs: Sequence[Any]) -> tuple[int, ...]:
        def numbers(x: Any) -> tuple[int, ...]:
            return (*x.shape, *x.stride()) if isinstance(x, torch.Tensor) else (x,)

        return tuple([numbers(inputs[position])[place] for position, place in self._sources.values()])

    def bound_to(self, values: Sequence[int]) -> "Sizes":
        return Sizes(dict(zip(self._sources, values, strict=True)), self._templates)


class Sizes:
    def __init__(self, values: dict[Any, int], templates: _Templates | None = None) -> None:
        self._symbols = values
        self._templates = _Templates() if templates is None else templates
        self._numbers: dict[_Formula, Any] = {}
        self._nodes: dict[Node, Any] = {}

    def of(self, node: Node) -> Any:
        """Returns a Layout for a tensor that jute takes, a number for a number, and a list for several results."""
        if node not in self._nodes:
            value = self._filled(self._templates[node])
            # In `x[:, 1:3] = y`, PyTorch gives the new values the gaps of the slice. jute's results have none.
            if node.target in _WRITES and value and not value.is_dense() and _is_only_written(node):
                value = value._replace(strides=make_contiguous_strides_for(value.shape))
            self._nodes[node] = value
        return self._nodes[node]

    def _filled(self, value: Any) -> Any:
        if isinstance(value, Layout):
            shape, strides = tuple(map(self._number, value.shape)), tuple(map(self._number, value.strides))
            return Layout(shape, strides, value.dtype, value.device)
        return [self._filled(item) for item in value] if isinstance(value, list) else self._number(value)

    def _number(self, value: Any) -> Any:
        if type(value) is not _Formula:
            return value
        if value not in self._numbers:
            self._numbers[value] = value.type(value.expression.xreplace(self._symbols))
        return self._numbers[value]
