"""Fits the race to the stand-in driver, as its --extra file: tiny workloads, and peers on the CPU."""

from frontends import FRONTENDS, Frontend, Jax, Tensor, Tensors, Torch
from workloads import WORKLOADS, Data, GptSizes, Work, gpt, sgd_step, workload

# Eager PyTorch stands in for its compiled forms, whose kernels for the CPU would show nothing about a GPU.
for name in ("torch", "inductor", "cudagraphs"):
    FRONTENDS[name] = lambda device: Torch("cpu", None)
FRONTENDS["jax"] = lambda device: Jax("cpu")

for name in [name for name, (group, _) in WORKLOADS.items() if group != "overhead"]:
    del WORKLOADS[name]

TINY_GPT = GptSizes(layers=1, width=32, heads=2, batch=2, length=16, vocab=64)


@workload("fusion")
def tiny_softmax(m: Frontend, d: Data, big: bool) -> Work:
    return lambda x, mask: [m.softmax(x * 0.125 + mask)], [d.normal(8, 64), d.normal(64)]


@workload("model")
def tiny_cnn_train(m: Frontend, d: Data, big: bool) -> Work:
    def step(params: Tensors, x: Tensor, y: Tensor) -> list[Tensor]:
        return sgd_step(m, lambda p: m.cross_entropy(m.mean(m.relu(m.conv(x, p[0], 1, 1)), (2, 3)), y), params)

    return step, [[m.trainable(d.weight(8, 4, 3, 3, fan_in=36))], d.normal(2, 4, 8, 8), d.ids(8, 2)]


@workload("bfloat16")
def tiny_gpt(m: Frontend, d: Data, big: bool) -> Work:
    return gpt(m, d, TINY_GPT, "bfloat16")
