"""A part of a graph that runs in jute, from PyTorch's tensors to PyTorch's tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import Node

from .. import _core
from .._aten.sizes import Sizes, is_number
from .._aten.table import Call
from .._aten.tensors import Order, borrow, from_memory_order, lend, memory_order, permuted
from .._base.flags import flag_scope
from .._capture import capture
from .._core import Var

#: How many sets of sizes are remembered, each with its captured function.
REMEMBERED_SIZES = 32


def engine_flags() -> Any:
    """The user's settings for jute's own front end must not change what a PyTorch program computes."""
    return flag_scope(no_grad=1, amp_reg=0, use_cuda=0)


class Segment:
    def __init__(self, nodes: Sequence[Node], results: Sequence[Node]) -> None:
        self.nodes, self.results = nodes, results
        inside = set(nodes)
        operands = (operand for node in nodes for operand in node.all_input_nodes)
        self.operands = list(dict.fromkeys(x for x in operands if x not in inside and not is_number(x)))
        self._recording_for = functools.lru_cache(REMEMBERED_SIZES)(functools.partial(_Recording, self))

    def run(self, values: dict[Node, Any], sizes: Sizes) -> None:
        tensors = [values[node] for node in self.operands]
        with engine_flags():
            borrowed = [borrow(tensor) for tensor in tensors]
            recording = self._recording_for(sizes, tuple(order for _, order in borrowed))
            results = recording.function()(*(var for var, _ in borrowed))
            _core._sync(results)
            taken = {tensor.data_ptr() for tensor in tensors}
            for node, result in zip(self.results, results, strict=True):
                values[node] = lend(result, sizes.of(node), taken)


class _Recording:
    """Records a segment for one set of sizes and memory orders."""

    # Nothing that it reads ever changes, so a replay need not check the graph.
    _parts_to_capture = ("_orders",)

    def __init__(self, segment: Segment, sizes: Sizes, orders: Sequence[Order]) -> None:
        self._orders = orders
        self._operands = [(node, sizes.of(node)) for node in segment.operands]
        self._calls = [(node, Call(node, sizes)) for node in segment.nodes]
        self._results = [(node, memory_order(sizes.of(node).strides)) for node in segment.results]
        self._captured = capture(self.record)
        self._may_recur = sizes.are_static

    def function(self) -> Callable[..., list[Var]]:
        """A trace costs more than a plain call, so sizes that vary are captured only when they come again."""
        may_recur, self._may_recur = self._may_recur, True
        return self._captured if may_recur else self.record

    def record(self, *operands: Var) -> list[Var]:
        values = {
            node: from_memory_order(var, order, layout)
            for (node, layout), var, order in zip(self._operands, operands, self._orders, strict=True)
        }
        for node, call in self._calls:
            values[node] = call.record(values)
        return [_core.clone(permuted(values[node], order)) for node, order in self._results]
