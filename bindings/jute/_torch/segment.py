"""A part of a graph that runs in jute, from PyTorch's tensors to PyTorch's tensors."""

import functools
import math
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
from .weights import frozen_memory_of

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
    """The layout of a result in `free_results` is jute's to choose."""

    def __init__(
        self, nodes: Sequence[Node], results: Sequence[Node], free_results: Sequence[Node], is_frozen: bool
    ) -> None:
        self._nodes, self.results, self._free_results = nodes, results, free_results
        inside = set(nodes)
        operands = (operand for node in nodes for operand in node.all_input_nodes)
        self.operands = list(dict.fromkeys(x for x in operands if x not in inside and not is_number(x)))
        self._computed_operands = [node for node in self.operands if node.op != "placeholder"]
        self._memory_of = frozen_memory_of if is_frozen else torch.Tensor.data_ptr
        self._complex_places = [k for k, node in enumerate(self.operands) if example_of(node).is_complex()]
        self._launch = launcher_for(example_of(results[0]).device)
        self._function_for = functools.lru_cache(REMEMBERED_SIZES)(self._record)

    def run(self, values: dict[Node, Any], sizes: Sizes) -> None:
        for node in self._computed_operands:
            _check(node, values[node], sizes.of(node))
        tensors = [values[node] for node in self.operands]
        for place in self._complex_places:
            tensors[place] = tensors[place].resolve_conj()  # PyTorch conjugates by a flag, and leaves the memory alone.
        function, layouts = self._function_for(sizes, tuple([tensor.stride() for tensor in tensors]))
        results = [torch.empty_strided(x.shape, x.strides, dtype=x.dtype, device=x.device) for x in layouts]
        self._launch(function, list(map(self._memory_of, tensors)), [result.data_ptr() for result in results])
        values.update(zip(self.results, results, strict=True))

    def _record(self, sizes: Sizes, strides: Sequence[tuple[int, ...]]) -> tuple[_core._ExternalFunction, list[Layout]]:
        """Takes the operands' real `strides`, which may differ from those that PyTorch traced with."""
        inputs = [sizes.of(node)._replace(strides=own) for node, own in zip(self.operands, strides, strict=True)]
        calls = {node: Call(node, sizes) for node in self._nodes}
        outputs = {node: sizes.of(node) for node in self.results}
        gpu = outputs[self.results[0]].gpu
        chosen: dict[Node, Layout] = {}

        def record(operands: list[Var]) -> tuple[dict[Node, Var], dict[Node, Var]]:
            """Returns all the values, and the memory of those whose layout has been chosen."""
            values, stored = dict(zip(self.operands, operands, strict=True)), {}
            for node, call in calls.items():
                values[node] = call.record(values)
                if node in chosen:  # Later nodes read the result's memory, or the planner would store it twice.
                    stored[node] = in_memory_order(values[node], chosen[node])
                    values[node] = from_memory(stored[node], chosen[node])
            return values, stored

        def choose_layouts(operands: list[Var]) -> list[Var]:
            values, _ = record(operands)
            axes = _core._natural_inner_axes([values[node] for node in self._free_results])
            for node, axis in zip(self._free_results, axes, strict=True):
                if math.prod(outputs[node].shape[axis + 1 :]) > 1:
                    outputs[node] = chosen[node] = outputs[node].with_innermost(axis)
            return []

        def body(operands: list[Var]) -> list[Var]:
            values, stored = record(operands)
            return [stored[x] if x in stored else in_memory_order(values[x], outputs[x]) for x in self.results]

        if self._free_results:
            recorded(choose_layouts, inputs, gpu)
        return recorded(body, inputs, gpu), list(outputs.values())


def _check(node: Node, tensor: Any, traced: Layout) -> None:
    """Kernels trust the traced shape, and an operator's fake implementation may have given a wrong one."""
    found, expected = (tensor.shape, tensor.dtype, tensor.device), (traced.shape, traced.dtype, traced.device)
    if found != expected:
        raise RuntimeError(f"{node.target} gave a tensor of {found}, but was traced to give {expected}")
