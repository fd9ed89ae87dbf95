"""Decides which nodes of a graph run in jute and which in PyTorch, and in what order.

A view is made on whichever side reads it, and its base crosses. So views cost nothing, and results alias as they do in
PyTorch.
"""

import logging
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .._aten.sizes import Sizes, Symbols, example_of, is_number
from .._aten.table import Call, translation_of
from .._aten.tensors import Layout, is_supported
from .._base.counters import python_counters
from .._core import Var
from .segment import Segment, recorded

log = logging.getLogger("jute.torch")
aten = torch.ops.aten

_VIEWS_OF_ANY_STRIDES = {aten.alias.default, aten.permute.default, aten.select.int, aten.slice.Tensor}


@dataclass(frozen=True)
class Role:
    """What a graph is to AOTAutograd."""

    #: Whether the user has promised that its parameters change only in ways that PyTorch counts.
    is_frozen: bool = False
    #: For a forward graph, how many results come before those that are only saved for the backward graph.
    saved_from: int | None = None
    is_backward: bool = False


@dataclass
class TorchStep:
    """A node that runs in PyTorch."""

    module: GraphModule
    node: Node
    is_fallback: bool
    #: Operands that the forward graph may have laid out otherwise than they were traced.
    saved: list[Node]

    def __post_init__(self) -> None:
        self.operands, self.results = self.node.all_input_nodes, [self.node]

    def run(self, values: dict[Node, Any], sizes: Sizes) -> None:
        node = self.node
        if node.op == "get_attr":
            values[node] = operator.attrgetter(node.target)(self.module)
        else:
            python_counters["torch_fallbacks"] += self.is_fallback
            for operand in self.saved:
                values[operand] = _with_strides(values[operand], sizes.of(operand).strides)
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)


def _with_strides(tensor: Any, strides: tuple[int, ...]) -> Any:
    # The token that orders a backward graph's effects is traced as a tensor, and given as None.
    if tensor is None or tensor.stride() == strides or 0 in strides:
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


class SizeStep:
    """A number that follows from the sizes of the graph's inputs."""

    def __init__(self, node: Node) -> None:
        self.operands: list[Node] = []
        self.results = [node]

    def run(self, values: dict[Node, Any], sizes: Sizes) -> None:
        values[self.results[0]] = sizes.of(self.results[0])


Step = Segment | TorchStep | SizeStep


def _is_free(node: Node) -> bool:
    """Whether the node computes no element, so that either side may repeat it."""
    if node.target is operator.getitem:
        return _is_free(node.args[0])
    return getattr(node.target, "is_view", False) or node.target is torch.ops.aten.empty.memory_format


def _is_bookkeeping(node: Node) -> bool:
    """Whether the node only checks something, or draws a key for jute's random values. Those belong in PyTorch."""
    own = torch.ops.jute.draw_key.default, torch.ops.aten._linalg_check_errors.default
    # PyTorch may wrap the operator in another, which orders it or restores the generator.
    return example_of(node) is None or any(x in own for x in (node.target, *node.args[:2]))


def _results_of(node: Node) -> list[Node]:
    """Returns the node itself, or for an operator with several results the nodes that pick those in use."""
    if isinstance(example_of(node), torch.Tensor):
        return [node]
    return [user for user in node.users if user.target is operator.getitem and example_of(user) is not None]


def _can_read(device: Any, operand: Layout) -> bool:
    """As in PyTorch, a GPU's operator may take a CPU's tensor without axes."""
    return operand.device == device or (operand.gpu is None and not operand.shape)


def _obstacle(node: Node, symbols: Symbols, sizes: Sizes) -> str | None:
    """Says why jute cannot run an operator. Recording computes nothing, so it tries that."""
    if not translation_of(node.target):
        return "jute has no translation for it"
    if not all(map(symbols.determine, [node, *node.all_input_nodes])):
        return "a size or a number depends on data"
    operands = [x for x in node.all_input_nodes if not is_number(x)]
    results = _results_of(node)
    inputs, layouts = [sizes.of(x) for x in operands], [sizes.of(x) for x in results]
    if not results or not all(isinstance(x, Layout) for x in inputs + layouts):
        return "jute takes only dense tensors of its own dtypes, on the CPU or a CUDA device"
    if not _is_free(node) and not all(layout.is_dense() for layout in layouts):
        return "its result has gaps or overlaps"
    if node.kwargs.get("pin_memory") or not all(_can_read(layouts[0].device, x) for x in inputs):
        return "it moves data between devices, or pins it"

    def record(stand_ins: Sequence[Var]) -> list[Var]:
        result = Call(node, sizes).record(dict(zip(operands, stand_ins, strict=True)))
        return [result if x is node else Call(x, sizes).record({node: result}) for x in results]

    try:
        recorded(record, inputs, layouts[0].gpu)
    except (ArithmeticError, AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        return str(error)
    return None


def _translated_nodes(graph: Graph, symbols: Symbols, sizes: Sizes) -> tuple[set[Node], set[Node]]:
    """Returns the nodes that jute can run, and the operators that fall back to PyTorch."""
    translated, fallbacks = set(), set()
    for node in graph.nodes:
        if node.target is operator.getitem:
            if node.args[0] in translated:
                translated.add(node)
        elif node.op == "call_function" and not is_number(node):
            if not (obstacle := _obstacle(node, symbols, sizes)):
                translated.add(node)
            elif not (_is_free(node) or _is_bookkeeping(node)):
                log.info("%s runs in PyTorch: %s", node.target, obstacle)
                fallbacks.add(node)
    return translated, fallbacks


def _with_operands(roots: Iterable[Node], is_included: Callable[[Node], bool]) -> set[Node]:
    """Returns `roots`, and all that they lead to through included nodes."""
    found = set(roots)
    pending = list(found)
    while pending:
        new = [x for x in pending.pop().all_input_nodes if x not in found and is_included(x)]
        found.update(new)
        pending += new
    return found


def _free_to_lay_out(graph: Graph, in_torch: set[Node], role: Role) -> set[Node]:
    """Returns the nodes whose strides only the backward graph sees. So activations can stay channels-last."""
    if role.saved_from is None:
        return set()
    output = graph.output_node()
    given_to_user, free = set(output.args[0][: role.saved_from]), set()
    for node in reversed(graph.nodes):
        readers = (user for user in node.users if user in in_torch and user is not output)
        if node not in given_to_user and all(x in free and x.target in _VIEWS_OF_ANY_STRIDES for x in readers):
            free.add(node)
    return free


def schedule(module: GraphModule, symbols: Symbols, sizes: Sizes, role: Role) -> list[Step]:
    graph = module.graph
    translated, fallbacks = _translated_nodes(graph, symbols, sizes)
    shared = {node for node in translated if _is_free(node)}
    computed = translated - shared
    known = {node for node in graph.nodes if node.op == "call_function" and is_number(node) and symbols.determine(node)}
    in_torch = _with_operands(set(graph.nodes) - translated - known, shared.__contains__)

    # A segment grows until a node in PyTorch needs one of its results, or the device changes. Other nodes in
    # PyTorch go before it.
    stages: list[tuple[list[Node], set[Node]]] = [([], set())]
    waiting: set[Node] = set()
    postponed: list[Node] = []  # views of the current segment's results
    device = None
    for node in graph.nodes:
        if node in computed:
            # Only tensors cross, so an operator with several results is taken apart in its own segment.
            parts = [user for user in node.users if user.target is operator.getitem]
            if node.target is not operator.getitem:
                last_device, device = device, example_of(_results_of(node)[0]).device
                if waiting and device != last_device:
                    stages.append((postponed, set()))
                    waiting, postponed = set(), []
                stages[-1][1].update([node, *parts])
                waiting.update([node, *parts])
        elif node in known:
            stages[-1][0].append(node)
        elif node.op != "placeholder":
            needs_segment = not waiting.isdisjoint(node.all_input_nodes)
            if needs_segment and node in shared:
                waiting.add(node)
                postponed.append(node)
                continue
            if needs_segment:
                stages.append((postponed, set()))
                waiting, postponed = set(), []
            stages[-1][0].append(node)

    steps: list[Step] = []
    members = [_with_operands(nodes, shared.__contains__) for _, nodes in stages]
    read_in_torch = {operand for node in in_torch for operand in node.all_input_nodes}
    crossing = read_in_torch | {
        x for nodes in members for node in nodes for x in node.all_input_nodes if x not in nodes
    }
    free = _free_to_lay_out(graph, in_torch, role)

    def torch_step(node: Node) -> TorchStep:
        inputs = (x for x in node.all_input_nodes if role.is_backward and x.op == "placeholder")
        saved = [x for x in inputs if is_supported(example_of(x)) and symbols.determine(x)]
        return TorchStep(module, node, node in fallbacks, saved)

    for (before, _), nodes in zip(stages, members, strict=True):
        steps += [SizeStep(node) for node in before if node in known and node in read_in_torch]
        steps += [torch_step(node) for node in before if node in in_torch and node.op != "output"]
        if results := sorted(nodes & computed & crossing):
            steps.append(Segment(sorted(nodes), results, [x for x in results if x in free], role.is_frozen))
    return steps
