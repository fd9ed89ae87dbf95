"""`torch.compile(backend="jute")`. PyTorch finds `backend` by its entry point; `import jute` does not load this."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor import config as inductor_config

from .._aten.decompositions import decompositions
from .graph import CompiledGraph
from .schedule import Role


def backend(
    module: Any, example_inputs: Sequence[Any], mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    """Compiles one graph of Dynamo's. Of Inductor's modes and options, only `freezing` has an effect.

    AOTAutograd derives the backward graph, and applies writes to inputs itself. So jute sees only pure functions.
    """
    is_frozen = bool((options or {}).get("freezing", inductor_config.freezing))
    saved_from = None

    def partition(*arguments: Any, num_fwd_outputs: int, **settings: Any) -> Any:
        nonlocal saved_from
        saved_from = num_fwd_outputs
        return min_cut_rematerialization_partition(*arguments, num_fwd_outputs=num_fwd_outputs, **settings)

    compile_module = aot_autograd(
        inference_compiler=lambda graph, _: CompiledGraph(graph, Role(is_frozen=is_frozen)),
        fw_compiler=lambda graph, _: CompiledGraph(graph, Role(saved_from=saved_from)),
        bw_compiler=lambda graph, _: CompiledGraph(graph, Role(is_backward=True)),
        decompositions=decompositions(),
        partition_fn=partition,
        keep_inference_input_mutations=False,
    )
    return compile_module(module, example_inputs)
