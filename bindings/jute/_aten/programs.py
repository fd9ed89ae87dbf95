"""A program of `torch.export` as a function of Vars, for `jt.export`."""

import operator
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from .. import _core
from .._base.flags import flag_scope
from .._core import Var
from .decompositions import decompositions
from .sizes import Sizes, Symbols, example_of
from .table import Call, cast, translation_of
from .tensors import is_supported


def as_var(value: Any) -> Any:
    """Copies one of PyTorch's tensors, and leaves anything else as it is."""
    if not isinstance(value, torch.Tensor):
        return value
    return _core.from_dlpack(value.detach().cpu().contiguous(), copy=True).stop_grad()


def _in_core_aten(program: Any) -> Any:
    defaults = torch.export.default_decompositions()
    table = {target: rule for target, rule in defaults.items() if _is_composite(target)}
    return program.run_decompositions(table | decompositions())


def _is_composite(target: Any) -> bool:
    return bool(target.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd))


def _check(program: Any, calls: list[Node]) -> None:
    if not all(map(Symbols([]).determine, program.graph.nodes)):
        raise ValueError("export: the program has sizes that vary; export one for each set of shapes")
    if any(spec.kind != OutputKind.USER_OUTPUT for spec in program.graph_signature.output_specs):
        raise ValueError("export: the program writes to a buffer or an input; is the model in eval mode?")
    ends = [*program.graph.find_nodes(op="placeholder"), *program.graph.output_node().args[0]]
    if not all(isinstance(node, Node) and is_supported(example_of(node)) for node in ends):
        raise ValueError("export: the program's inputs and results must be dense tensors of jute's dtypes")
    if missing := {str(x.target) for x in calls if x.target is not operator.getitem and not translation_of(x.target)}:
        raise ValueError(f"export: jute has no translation for {', '.join(sorted(missing))}")


class ProgramFunction:
    """Takes the program's input tensors in a row, and returns its one result, or a tuple of all."""

    _parts_to_capture = ("weights",)

    def __init__(self, program: Any) -> None:
        program = _in_core_aten(program)
        graph, sizes = program.graph, Sizes({})
        # An assertion of a dtype or a shape holds, since PyTorch checked it while it traced.
        is_checked = torch.ops.aten._assert_tensor_metadata.default
        calls = [node for node in graph.nodes if node.op == "call_function" and node.target is not is_checked]
        _check(program, calls)
        inputs = list(zip(graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True))
        stored = program.state_dict | program.constants
        self._arguments = [(node, sizes.of(node)) for node, spec in inputs if spec.kind == InputKind.USER_INPUT]
        targets = {node: spec.target for node, spec in inputs if spec.kind != InputKind.USER_INPUT and node.users}
        self._stored, self.weights = list(targets), [as_var(stored[target]) for target in targets.values()]
        self._calls = [(node, Call(node, sizes)) for node in calls]
        self._results = list(graph.output_node().args[0])

    def __call__(self, *arguments: Var) -> Var | tuple[Var, ...]:
        shapes, expected = [tuple(x.shape) for x in arguments], [layout.var_shape for _, layout in self._arguments]
        if shapes != expected:
            raise ValueError(f"export: the program takes tensors of the shapes {expected}, but got {shapes}")
        values = dict(zip(self._stored, self.weights, strict=True))
        with flag_scope(no_grad=1, amp_reg=0):
            for (node, layout), x in zip(self._arguments, arguments, strict=True):
                values[node] = cast(x, layout.var_dtype)
            for node, call in self._calls:
                values[node] = call.record(values)
        results = tuple(values[node] for node in self._results)
        return results[0] if len(results) == 1 else results
