"""How far a frontend's answer may lie from eager PyTorch's. As a program, it measures how far TF32 moves an answer.

    agreement.py [WORKLOAD...]

That needs no GPU: PyTorch runs each model on the CPU, at the GPU's sizes, with the operands of its products exact,
rounded to TF32, and truncated to TF32. "TF32" is the largest distance between two of the three answers. "No update" is
the distance of a training step that leaves the parameters as they were. A tolerance must lie between the two.
"""

import argparse
from itertools import combinations
from typing import Any

import numpy as np

import networks  # noqa: F401 (it registers its workloads)
from frontends import Frontend, Tensors, Torch
from workloads import WORKLOADS, Data

Answer = list[np.ndarray]

SAMPLE = 4096  # elements of each output that are compared
GROUP_TOLERANCES = {"model": 1e-2, "network": 1e-2, "held_out_network": 1e-2, "bfloat16": 2e-2, "detection": 5e-2}
# A step changes these parameters so little that the group's tolerance would pass any gradient.
SMALL_UPDATES = {"lstm_train": 2e-4, "gru_train": 2e-4}
# Each is at least three times what TF32 alone causes. The other models' tolerances are that already.
TF32_TOLERANCES = {"resnet18_infer": 2e-2, "mobilenet_infer": 2e-2, "vae_train": 2e-2}


def tolerance(name: str, device: str) -> float:
    if device == "cuda" and name in TF32_TOLERANCES:
        return TF32_TOLERANCES[name]
    return SMALL_UPDATES.get(name) or GROUP_TOLERANCES.get(WORKLOADS[name][0], 1e-4)


def checked_part(name: str, device: str, answer: Answer) -> Answer:
    """TF32 changes which queries a detector selects and matches, and so its gradients. Its loss hardly moves."""
    return answer[:1] if device == "cuda" and WORKLOADS[name][0] == "detection" else answer


def sample(m: Frontend, outs: Tensors) -> Answer:
    flats = (m.get(out).reshape(-1) for out in outs)
    return [flat[:: (len(flat) // SAMPLE) | 1].astype(np.float64) for flat in flats]


def distance(answer: Answer, reference: Answer) -> float:
    """The worst output's relative error in the 2-norm; infinite for NaN or another shape."""
    if [a.shape for a in answer] != [r.shape for r in reference]:
        return float("inf")
    errors = [np.linalg.norm(a - r) / (np.linalg.norm(r) + 1e-30) for a, r in zip(answer, reference, strict=True)]
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


def measure(name: str, big: bool) -> tuple[float, float | None]:
    """Returns the distance that TF32 causes, and for a training step the distance of making no update."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils._python_dispatch import TorchDispatchMode

    factors = {"mm": (0, 1), "bmm": (0, 1), "addmm": (1, 2), "convolution": (0, 1), "convolution_backward": (0, 1, 2)}

    class Tf32(TorchDispatchMode):
        """Drops the 13 low bits of each factor, after adding `carry` to them."""

        def __init__(self, carry: int) -> None:
            super().__init__()
            self.carry = carry

        def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            args = list(args)
            for index in factors.get(function.overloadpacket.__name__, ()):
                args[index] = ((args[index].view(torch.int32) + self.carry) & ~0x1FFF).view(torch.float32)
            return function(*args, **(kwargs or {}))

    m = Torch("cpu", None)
    step, inputs = WORKLOADS[name][1](m, Data(m, 2), big)
    with sdpa_kernel(SDPBackend.MATH):  # Attention's products are then plain ones.
        answers = [sample(m, step(*inputs))]
        for carry in (0x1000, 0):
            with Tf32(carry):
                answers.append(sample(m, step(*inputs)))
    # A training step takes the parameters first, and returns them after the loss.
    no_update = distance(sample(m, inputs[0]), answers[0][1:]) if name.endswith("_train") else None
    return max(distance(a, b) for b, a in combinations(answers, 2)), no_update


def main() -> None:
    models = [name for name, (group, _) in WORKLOADS.items() if group in ("model", "network")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="by default every float32 model")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(models):
        parser.error(f"no float32 model is called {', '.join(sorted(unknown))}")
    print(f"{'':17}{'TF32':>10}{'Tolerance':>11}{'No update':>11}")
    for name in options.workloads or models:
        tf32, no_update = measure(name, big=True)
        last = "" if no_update is None else f"{no_update:11.1e}"
        print(f"{name:17}{tf32:10.1e}{tolerance(name, 'cuda'):11.0e}{last}", flush=True)


if __name__ == "__main__":
    main()
