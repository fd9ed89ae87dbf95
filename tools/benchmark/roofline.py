"""The least time that this machine's CPU could take for a step: the roofline model.

It is the longer of two: the step's bytes over the memory's bandwidth, and its arithmetic over the float32 peak. Both
amounts are counted on eager PyTorch's run, so they do not depend on what jute fuses.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from frontends import Step, Tensor


class Amounts(NamedTuple):
    read_bytes: int
    written_bytes: int
    operations: int


class Limit(NamedTuple):
    ms: float
    bound: str  # "memory" or "arithmetic"
    gigabytes_per_s: float
    gigaflops: float


def attention_operations(q: Tensor, k: Tensor, is_causal: bool) -> int:
    return (2 if is_causal else 4) * q.numel() * k.shape[-2]


def convolution_operations(out: Tensor, weight: Tensor) -> int:
    return 2 * out.numel() * weight[0].numel()


# The operations of ATen's operators, from the result and the arguments. A multiply-add counts as two.
FORMULAS: dict[str, Callable[[Any, Any], int]] = {
    "mm": lambda out, args: 2 * out.numel() * args[0].shape[-1],
    "bmm": lambda out, args: 2 * out.numel() * args[0].shape[-1],
    "addmm": lambda out, args: 2 * out.numel() * args[1].shape[-1],
    "convolution": lambda out, args: convolution_operations(out, args[1]),
    "convolution_backward": lambda out, args: sum(args[-1][:2]) * convolution_operations(args[0], args[2]),
    "_scaled_dot_product_flash_attention_for_cpu": lambda out, args: attention_operations(
        args[0], args[1], any(args[4:5])
    ),
    "_scaled_dot_product_flash_attention_for_cpu_backward": (
        lambda out, args: 2 * attention_operations(args[1], args[2], args[7])
    ),
    "index_add_": lambda out, args: args[3].numel(),
    "clone": lambda out, args: 0,
}
# The operations for each element of the first argument, as the textbook's formula has them.
PER_ELEMENT = {
    **dict.fromkeys(["sum", "mean", "amax", "amin", "argmin", "cumsum", "max_pool2d_with_indices"], 1),
    **dict.fromkeys(["_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data", "gelu"], 4),
    **dict.fromkeys([f"native_{kind}_norm" for kind in ("layer", "batch", "group")], 7),
    **dict.fromkeys([f"native_{kind}_norm_backward" for kind in ("layer", "batch", "group")] + ["gelu_backward"], 9),
}


def count(step: Step, inputs: list[Any]) -> Amounts:
    """Runs a step of eager PyTorch's. An operator that is not elementwise, nor in a table, has no arithmetic."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    def tensors(nest: Any) -> list[Tensor]:
        return [leaf for leaf in tree_leaves(nest) if isinstance(leaf, torch.Tensor)]

    def size(x: Tensor) -> int:
        return x.numel() * (4 if x.dtype == torch.int64 else x.element_size())  # Only PyTorch's indices are so wide.

    def address(x: Tensor) -> int:
        return x.untyped_storage().data_ptr()

    operations = 0
    read: Counter[int] = Counter()  # Bytes, for each storage's address.

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            nonlocal operations
            out, name = function(*args, **(kwargs or {})), function.overloadpacket.__name__
            operands = [] if function.is_view else tensors([args, kwargs])
            if name == "index" and len(args[1]) == 1:  # A gather reads only the rows that its indices name.
                table = operands.pop(0)
                read[address(table)] += size(table[0]) * len(args[1][0].unique())
            for x in operands:
                read[address(x)] += size(x)
            if name in FORMULAS:
                operations += FORMULAS[name](out, args)
            elif name in PER_ELEMENT:
                operations += PER_ELEMENT[name] * args[0].numel()
            elif torch.Tag.pointwise in function.tags and any(x.is_floating_point() for x in operands):
                operations += tensors(out)[0].numel()
            return out

    with Counting():
        outs = step(*inputs)
    return Amounts(sum(min(size(x), read[address(x)]) for x in tensors(inputs)), sum(map(size, outs)), operations)


def limit(amounts: Amounts) -> Limit:
    """Measures the machine now, on as many threads as jute uses, and with as much memory as the step takes."""
    import jute as jt

    threads = jt._core._inspect_installation().threads
    room = 2 * amounts.read_bytes + amounts.written_bytes + 4096 * threads
    rates, _ = jt.code(
        [[2], [room]],
        ["float64", "uint8"],
        cpu_header=f'#include "{Path(__file__).resolve().with_name("roofline_probes.h")}"',
        cpu_src="""
            @out0(0) = probes::bytes_per_second(data["threads"], data["read"], data["written"], out1_p);
            @out0(1) = probes::operations_per_second(data["threads"]);
        """,
        data={"threads": threads, "read": amounts.read_bytes, "written": amounts.written_bytes},
    )
    bandwidth, peak = rates.tolist()
    seconds, bound = max(
        ((amounts.read_bytes + amounts.written_bytes) / bandwidth, "memory"), (amounts.operations / peak, "arithmetic")
    )
    return Limit(1e3 * seconds, bound, bandwidth / 1e9, peak / 1e9)
