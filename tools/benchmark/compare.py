#!/usr/bin/env python3
"""The comparisons that do not fit the race: each is a ratio of two figures from one run.

    compare.py [matmul] [handwritten_conv] [read_loss] [decode] [memory]

Contenders take turns in several rounds, so that a noisy machine slows them alike. A time is a median.
"""

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow NumPy, and it reads them at import.
    os.environ.pop(variable, None)
if os.environ.get("JUTE_CPU_TARGET") == "x86-64-v3":  # As under tools/benchmark/avx2.
    os.environ["OPENBLAS_CORETYPE"] = "Haswell"

import numpy as np  # noqa: E402

import jute as jt  # noqa: E402
import workloads  # noqa: E402
from frontends import FRONTENDS  # noqa: E402

ROUNDS, SECONDS = 5, 0.15


def milliseconds(*contenders: Callable[[], Any]) -> list[float]:
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(ROUNDS):
        for contender, own in zip(contenders, times, strict=True):
            time.sleep(0.2)  # lets the last one's spinning threads go to sleep
            contender()
            end = time.perf_counter() + SECONDS
            while (start := time.perf_counter()) < end:
                contender()
                own.append(time.perf_counter() - start)
    return [1e3 * statistics.median(own) for own in times]


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def synced(function: Callable[..., jt.Var], *arrays: np.ndarray) -> Callable[[], jt.Var]:
    operands = [jt.array(array).stop_grad() for array in arrays]
    return lambda: function(*operands).sync()


def matmul() -> None:
    import torch

    for m, k, n in ((256, 256, 256), (1024, 1024, 1024), (2048, 2048, 2048), (1, 768, 3072)):
        a, b = noise(m, k), noise(k, n)
        ours, *peers = milliseconds(
            synced(jt.matmul, a, b), partial(torch.matmul, torch.tensor(a), torch.tensor(b)), partial(np.matmul, a, b)
        )
        print(f"matmul {m}x{k}x{n}: {ours:.3f} ms, PyTorch {peers[0]:.3f}, NumPy {peers[1]:.3f}", end="")
        print(f"; speed {min(peers) / ours:.2f}")


def handwritten_conv() -> None:
    def handwritten(x: jt.Var, w: jt.Var) -> jt.Var:
        shape = [x.shape[0], w.shape[0], *x.shape[1:], 3, 3]
        windows = x.reindex(shape, ["i0", "i2", "i3+i5-1", "i4+i6-1"])
        return (windows * w.broadcast(shape, [0, 3, 4])).sum([2, 5, 6])

    arrays = noise(8, 64, 56, 56), noise(64, 64, 3, 3)
    by_hand, built_in = milliseconds(synced(handwritten, *arrays), synced(partial(jt.nn.conv2d, padding=1), *arrays))
    print(f"3x3 convolution: with reindex {by_hand:.2f} ms, nn.conv2d {built_in:.2f}; ratio {by_hand / built_in:.2f}")


def read_loss() -> None:
    nn = jt.nn
    blocks = [
        [nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm(b), nn.ReLU(), nn.MaxPool2d(2)] for a, b in ((3, 32), (32, 64))
    ]
    convnet = nn.Sequential(*blocks[0], *blocks[1], nn.Flatten(), nn.Linear(64 * 64, 10))

    class Block(nn.Module):
        def __init__(self) -> None:
            self.norm, self.mix = nn.LayerNorm(128), nn.Linear(128, 3 * 128)
            self.feed = nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128))

        def execute(self, x: jt.Var) -> jt.Var:
            q, k, v = self.mix(self.norm(x)).reshape(32, 64, 3, 4, 32).permute(2, 0, 3, 1, 4).unbind()
            x = x + jt.attention.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(x.shape)
            return x + self.feed(x)

    def step(model: nn.Module, optimizer: jt.optim.Optimizer, x: jt.Var, reads: bool) -> None:
        loss = nn.cross_entropy_loss(model(x), jt.arange(32) % 10)
        if reads:
            loss.item()
        optimizer.step(loss)

    transformer = nn.Sequential(Block(), Block(), nn.Flatten(), nn.Linear(64 * 128, 10))
    for name, model, x in ("convnet", convnet, noise(32, 3, 32, 32)), ("transformer", transformer, noise(32, 64, 128)):
        train = partial(step, model, jt.optim.SGD(model.parameters(), 1e-4), jt.array(x).stop_grad())
        plain, reading = milliseconds(partial(train, False), partial(train, True))
        print(f"{name} step: {plain:.2f} ms, reading the loss first {reading:.2f}; ratio {reading / plain:.2f}")


def decode() -> None:
    """A model of DistilGPT-2's shape, whose key-value cache grows by a concat, so that no Program recurs."""
    import torch

    def generator(m: Any, concat: Callable[..., Any]) -> Callable[[], None]:
        d, width, heads = workloads.Data(m, 0), 768, 12
        table, gain, shift = d.normal(50257, width, scale=0.05), d.positive(width), d.normal(width, scale=0.1)
        shapes = (1, 3), (1, 1), (1, 4), (4, 1)
        layers = [[d.weight(a * width, b * width, fan_in=a * width) for a, b in shapes] for _ in range(6)]
        past = [[d.normal(1, heads, 8, width // heads) for _ in "kv"] for _ in layers]

        def next_token() -> None:
            x = table[past[0][0].shape[2]].reshape(1, width)
            for (mix, out, up, down), cache in zip(layers, past, strict=True):
                q, *new = (m.layer_norm(x, gain, shift) @ mix).reshape(3, 1, heads, 1, -1)
                cache[:] = (concat(pair, 2) for pair in zip(cache, new, strict=True))
                heard = m.softmax(q @ m.permute(cache[0], (0, 1, 3, 2)) * 0.125) @ cache[1]
                x = x + heard.reshape(1, width) @ out
                x = x + m.gelu(m.layer_norm(x, gain, shift) @ up) @ down
            m.get(m.layer_norm(x, gain, shift) @ m.permute(table, (1, 0)))

        return next_token

    with jt.no_grad(), torch.no_grad():
        ours, peer = milliseconds(
            generator(FRONTENDS["jute"]("cpu"), jt.concat), generator(FRONTENDS["torch"]("cpu"), torch.cat)
        )
    print(f"decoding a token: {ours:.1f} ms, PyTorch {peer:.1f}; speed {peer / ours:.2f}")


def peak_mebibytes() -> np.ndarray:
    """The peak resident size without and with mapped files, which are the libraries' code."""
    status = dict(line.split()[:2] for line in Path("/proc/self/status").read_text().splitlines() if "kB" in line)
    peak, files = int(status["VmHWM:"]), int(status["RssFile:"])
    return np.array([peak - files, peak]) / 1024


def peak_growth(frontend: str, workload: str) -> np.ndarray:
    """What a workload's inputs and five steps add."""
    m = FRONTENDS[frontend]("cpu")
    before = peak_mebibytes()
    step, inputs = workloads.WORKLOADS[workload][1](m, workloads.Data(m, 1), False)
    for _ in range(5):
        m.wait(step(*inputs))
    return peak_mebibytes() - before


def memory() -> None:
    def measure(frontend: str, workload: str) -> np.ndarray:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
            return fresh.submit(peak_growth, frontend, workload).result()

    for workload in "resnet18_train", "gpt_train":
        measure("jute", workload)  # Fills the kernel cache, so that the compiler's memory is not counted.
        ours, peer = measure("jute", workload), measure("torch", workload)
        for label, own, theirs in zip(("data", "data and code"), ours, peer, strict=True):
            print(f"peak {label} of {workload}: {own:.0f} MiB, PyTorch {theirs:.0f}; ratio {own / theirs:.2f}")


COMPARISONS = {function.__name__: function for function in (memory, matmul, handwritten_conv, read_loss, decode)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - COMPARISONS.keys():
        sys.exit(__doc__ if unknown & {"-h", "--help"} else f"compare.py: no {min(unknown)}; see --help")
    for name in sys.argv[1:] or COMPARISONS:
        COMPARISONS[name]()
