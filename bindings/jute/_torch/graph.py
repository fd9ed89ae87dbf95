"""What AOTAutograd calls in place of a forward or a backward graph."""

import functools
from typing import Any

from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from .._aten.sizes import Sizes, Symbols
from .schedule import Role, Step, schedule
from .segment import REMEMBERED_SIZES


class CompiledGraph:
    def __init__(self, module: GraphModule, role: Role) -> None:
        # AOTAutograd then passes one list, and lets the callee empty it so that saved activations are freed early.
        self._boxed_call = True
        self._module, self._role = module, role
        self._placeholders = module.graph.find_nodes(op="placeholder")
        self._output = module.graph.output_node()
        self._symbols = Symbols(self._placeholders)
        self._sizes_for = functools.lru_cache(REMEMBERED_SIZES)(self._symbols.bound_to)
        # Each step has the values that no later one reads. They are made at the first call, which gives real sizes.
        self._steps: list[tuple[Step, list[Node]]] | None = None

    def __call__(self, inputs: list[Any]) -> Any:
        sizes = self._sizes_for(self._symbols.values_in(inputs))
        if self._steps is None:
            self._steps = self._make_steps(sizes)
        values = dict(zip(self._placeholders, inputs, strict=True))
        inputs.clear()
        for step, finished in self._steps:
            step.run(values, sizes)
            for node in finished:
                del values[node]
        return list(map_arg(self._output.args[0], values.__getitem__))

    def _make_steps(self, sizes: Sizes) -> list[tuple[Step, list[Node]]]:
        read_later, steps = set(self._output.all_input_nodes), []
        for step in reversed(schedule(self._module, self._symbols, sizes, self._role)):
            steps.append((step, [node for node in (*step.operands, *step.results) if node not in read_later]))
            read_later.update(step.operands)
        return steps[::-1]
