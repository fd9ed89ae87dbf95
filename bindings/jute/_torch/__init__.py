"""`torch.compile(backend="jute")`. PyTorch finds `backend` by its entry point; `import jute` does not load this."""

from collections.abc import Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition

from .._aten.decompositions import decompositions
from .graph import CompiledGraph


def backend(module: Any, example_inputs: Sequence[Any]) -> Any:
    """Compiles one graph of Dynamo's.

    AOTAutograd derives the backward graph, and applies writes to inputs itself. So jute sees only pure functions.
    """
    compile_module = aot_autograd(
        fw_compiler=lambda graph, _: CompiledGraph(graph),
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=False,
    )
    return compile_module(module, example_inputs)
