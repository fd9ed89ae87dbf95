"""A part of a graph that runs in jute, from PyTorch's tensors to PyTorch's tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from .. import _core
from .._aten.sizes import Sizes, example_of, is_number
from .._aten.table import Call
from .._aten.tensors import Layout, from_memory, in_memory_order, memory_shape
from .._base.flags import flag_scope
from .._core import Var
from .devices import launcher_for

#: How many sets of sizes are remembered, each with its recorded function.
REMEMBERED_SIZES = 64


def recorded(
    body: Callable[[list[Var]], list[Var]], inputs: Sequence[Layout], gpu: int | None
) -> _core._ExternalFunction:
    """Records `body` as a function of the memory of tensors with these layouts. It computes nothing."""

    def of_memory(*memory: Var) -> list[Var]:
        return body([from_memory(x, layout) for x, layout in zip(memory, inputs, strict=True)])

    # The user's settings for jute's own front end must not change what a PyTorch program computes.
    with flag_scope(no_grad=1, amp_reg=0):
        return _core._ExternalFunction(of_memory, [(x.var_dtype, memory_shape(x), x.gpu) for x in inputs], gpu)


class Segment:
    def __init__(self, nodes: Sequence[Node], results: Sequence[Node]) -> None:
        self._nodes, self.results = nodes, results
        inside = set(nodes)
        operands = (operand for node in nodes for operand in node.all_input_nodes)
        self.operands = list(dict.fromkeys(x for x in operands if x not in inside and not is_number(x)))
        self._computed_operands = [node for node in self.operands if node.op != "placeholder"]
        self._launch = launcher_for(example_of(results[0]).device)
        self._function_for = functools.lru_cache(REMEMBERED_SIZES)(self._record)

    def run(self, values: dict[Node, Any], sizes: Sizes) -> None:
        for node in self._computed_operands:
            _check(node, values[node], sizes.of(node))
        tensors = [values[node] for node in self.operands]
        function, layouts = self._function_for(sizes, tuple([tensor.stride() for tensor in tensors]))
        results = [torch.empty_strided(x.shape, x.strides, dtype=x.dtype, device=x.device) for x in layouts]
        self._launch(function, [tensor.data_ptr() for tensor in tensors], [result.data_ptr() for result in results])
        values.update(zip(self.results, results, strict=True))

    def _record(self, sizes: Sizes, strides: Sequence[tuple[int, ...]]) -> tuple[_core._ExternalFunction, list[Layout]]:
        """Takes the operands' real `strides`, which may differ from those that PyTorch traced with."""

        def body(operands: list[Var]) -> list[Var]:
            values = dict(zip(self.operands, operands, strict=True))
            for node in self._nodes:
                values[node] = Call(node, sizes).record(values)
            return [in_memory_order(values[node], sizes.of(node)) for node in self.results]

        inputs = [sizes.of(node)._replace(strides=own) for node, own in zip(self.operands, strides, strict=True)]
        outputs = [sizes.of(node) for node in self.results]
        return recorded(body, inputs, outputs[0].gpu), outputs


def _check(node: Node, tensor: Any, traced: Layout) -> None:
    """Kernels trust the traced shape, and an operator's fake implementation may have given a wrong one."""
    found, expected = (tensor.shape, tensor.dtype, tensor.device), (traced.shape, traced.dtype, traced.device)
    if found != expected:
        raise RuntimeError(f"{node.target} gave a tensor of {found}, but was traced to give {expected}")
