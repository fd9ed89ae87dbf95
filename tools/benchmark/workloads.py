"""The work that is raced. Each workload is written once, against frontends.py's vocabulary.

A workload takes the frontend `m`, a Data source and `big` (GPU sizes), and returns
(step, inputs). `step(*inputs)` returns a list of tensors, all of which must be computed.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from frontends import Frontend, Loss, Step, Tensor, Tensors

Work = tuple[Step, list[Any]]
Workload = Callable[[Frontend, "Data", bool], Work]

# Each name's group and function.
WORKLOADS: dict[str, tuple[str, Workload]] = {}


def workload(group: str) -> Callable[[Workload], Workload]:
    def register(fn: Workload) -> Workload:
        WORKLOADS[fn.__name__] = (group, fn)
        return fn

    return register


class Data:
    """Seeded inputs, identical for every frontend."""

    def __init__(self, m: Frontend, seed: int) -> None:
        self.m, self.rng = m, np.random.default_rng(seed)

    def normal(self, *shape: int, scale: float = 1.0) -> Tensor:
        return self.m.put(self.rng.standard_normal(shape, dtype=np.float32) * np.float32(scale))

    def positive(self, *shape: int) -> Tensor:
        return self.m.put(self.rng.random(shape, dtype=np.float32) + np.float32(0.5))

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.m.put(self.rng.uniform(low, high, shape).astype(np.float32))

    def ids(self, count: int, *shape: int) -> Tensor:
        return self.m.put(self.rng.integers(0, count, shape, dtype=np.int32))

    def weight(self, *shape: int, fan_in: int) -> Tensor:
        return self.normal(*shape, scale=fan_in**-0.5)


def sgd_step(m: Frontend, loss: Loss, params: Tensors) -> list[Tensor]:
    value, grads = m.value_and_grad(loss, params)
    return [value] + [p - 0.1 * g for p, g in zip(params, grads, strict=True)]


@workload("fusion")
def bias_gelu(m: Frontend, d: Data, big: bool) -> Work:
    rows, cols = (16384, 4096) if big else (4096, 1024)
    return lambda x, b, y: [m.gelu(x + b) * y], [d.normal(rows, cols), d.normal(cols), d.normal(rows, cols)]


@workload("fusion")
def black_scholes(m: Frontend, d: Data, big: bool) -> Work:
    def step(spot: Tensor, strike: Tensor, years: Tensor) -> list[Tensor]:
        spread = 0.3 * m.sqrt(years)
        d1 = (m.log(spot / strike) + 0.065 * years) / spread
        n1, n2 = (0.5 + 0.5 * m.erf(v * 0.70710678) for v in (d1, d1 - spread))
        discounted = strike * m.exp(-0.02 * years)
        call = spot * n1 - discounted * n2
        return [call, call - spot + discounted]

    return step, [d.positive(1 << (26 if big else 22)) for _ in range(3)]


@workload("fusion")
def softmax(m: Frontend, d: Data, big: bool) -> Work:
    shape = (16384, 4096) if big else (4096, 1024)
    return lambda x, mask: [m.softmax(x * 0.125 + mask)], [d.normal(*shape), d.normal(shape[1])]


@workload("fusion")
def layer_norm_grad(m: Frontend, d: Data, big: bool) -> Work:
    rows, cols = (65536, 1024) if big else (4096, 768)

    def step(params: Tensors, upstream: Tensor) -> list[Tensor]:
        return list(m.value_and_grad(lambda p: (m.layer_norm(*p) * upstream).sum(), params)[1])

    params = [m.trainable(t) for t in (d.normal(rows, cols), d.positive(cols), d.normal(cols))]
    return step, [params, d.normal(rows, cols)]


@workload("fusion")
def column_moments(m: Frontend, d: Data, big: bool) -> Work:
    shape = (65536, 1024) if big else (8192, 1024)
    return lambda x: [m.mean(x, 0), m.mean(x * x, 0)], [d.positive(*shape)]


@workload("fusion")
def transpose_add(m: Frontend, d: Data, big: bool) -> Work:
    n = 8192 if big else 2048
    return lambda x, y: [x + 2.0 * m.permute(y, (1, 0))], [d.normal(n, n), d.normal(n, n)]


@workload("fusion")
def stencil(m: Frontend, d: Data, big: bool) -> Work:
    def step(u: Tensor) -> list[Tensor]:
        for _ in range(4):
            u = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return [u]

    n = 8192 if big else 2048
    return step, [d.normal(n, n)]


@workload("fusion")
def message_passing(m: Frontend, d: Data, big: bool) -> Work:
    nodes, edges = (200_000, 4_000_000) if big else (20_000, 200_000)

    def step(features: Tensor, source: Tensor, target: Tensor, weight: Tensor) -> list[Tensor]:
        return [m.segment_sum(features[source] * weight, target, nodes)]

    return step, [d.normal(nodes, 32), d.ids(nodes, edges), d.ids(nodes, edges), d.normal(edges, 1)]


@workload("fusion")
def nearest_point(m: Frontend, d: Data, big: bool) -> Work:
    n = 16384 if big else 2048

    def step(a: Tensor, b: Tensor) -> list[Tensor]:
        delta = a.reshape(n, 1, 3) - b.reshape(1, n, 3)
        return [m.min(m.sum(delta * delta, 2), 1)]

    return step, [d.normal(n, 3), d.normal(n, 3)]


@workload("fusion")
def adam(m: Frontend, d: Data, big: bool) -> Work:
    width = 1024 if big else 256
    shapes = [(width, width), (width,)] * 24

    def step(params: Tensors, grads: Tensors, firsts: Tensors, seconds: Tensors) -> list[Tensor]:
        outs = []
        for p, g, first, second in zip(params, grads, firsts, seconds, strict=True):
            first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g * g
            outs += [p - 0.1 * first / (m.sqrt(second) + 1e-8), first, second]
        return outs

    makers: list[Callable[..., Tensor]] = [d.normal, d.normal, d.normal, d.positive]
    return step, [[make(*s) for s in shapes] for make in makers]


@workload("overhead")
def tiny_ops(m: Frontend, d: Data, big: bool) -> Work:
    def step(x: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        for _ in range(100):
            x = m.tanh(x * a + b)
        return [x]

    return step, [d.normal(16), d.normal(16, scale=0.3), d.normal(16)]


@workload("model")
def mlp_train(m: Frontend, d: Data, big: bool) -> Work:
    batch, sizes = (4096, (784, 4096, 4096, 10)) if big else (128, (784, 512, 512, 10))
    params = []
    for a, b in pairwise(sizes):
        params += [d.weight(a, b, fan_in=a), d.normal(b, scale=0.1)]

    def step(params: Tensors, x: Tensor, y: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            hidden = m.relu(m.relu(x @ p[0] + p[1]) @ p[2] + p[3])
            return m.cross_entropy(hidden @ p[4] + p[5], y)

        return sgd_step(m, loss, params)

    return step, [[m.trainable(p) for p in params], d.normal(batch, 784), d.ids(10, batch)]


@workload("model")
def lstm_train(m: Frontend, d: Data, big: bool) -> Work:
    batch, width, length = (128, 512, 16) if big else (32, 128, 16)

    def step(params: Tensors, xs: Tensor, state: Tensor, y: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            h = c = state
            for t in range(length):
                z = xs[t] @ p[0] + h @ p[1] + p[2]
                i, f, o, g = (z[:, k * width : (k + 1) * width] for k in range(4))
                c = m.sigmoid(f) * c + m.sigmoid(i) * m.tanh(g)
                h = m.sigmoid(o) * m.tanh(c)
            return m.cross_entropy(h, y)

        return sgd_step(m, loss, params)

    params = [d.weight(width, 4 * width, fan_in=width) for _ in range(2)] + [d.normal(4 * width)]
    inputs = [d.normal(length, batch, width), d.normal(batch, width), d.ids(width, batch)]
    return step, [[m.trainable(p) for p in params], *inputs]


def resnet18(m: Frontend, d: Data, norm: Callable[..., Tensor]) -> tuple[Callable[..., Tensor], list[Tensor]]:
    """Returns the forward function and its parameters; `norm` is batch or frozen normalisation."""
    blocks = [(64, 64, 1), (64, 64, 1), (64, 128, 2), (128, 128, 1)]
    blocks += [(128, 256, 2), (256, 256, 1), (256, 512, 2), (512, 512, 1)]
    convs = [(3, 64, 7)]
    for a, b, stride in blocks:
        convs += [(a, b, 3), (b, b, 3)] + [(a, b, 1)] * (stride == 2)
    params = []
    for a, b, k in convs:
        params += [d.weight(b, a, k, k, fan_in=a * k * k), d.positive(b), d.normal(b, scale=0.1)]

    def forward(p: Tensors, x: Tensor) -> Tensor:
        def unit(index: int, x: Tensor, stride: int, pad: int) -> Tensor:
            return norm(m.conv(x, p[3 * index], stride, pad), p[3 * index + 1], p[3 * index + 2])

        x, index = m.max_pool(m.relu(unit(0, x, 2, 3))), 1
        for _, _, stride in blocks:
            y = unit(index + 1, m.relu(unit(index, x, stride, 1)), 1, 1)
            x = m.relu(y + (unit(index + 2, x, 2, 0) if stride == 2 else x))
            index += 3 if stride == 2 else 2
        return m.mean(x, (2, 3)) @ p[-1]

    return forward, [*params, d.weight(512, 1000, fan_in=512)]


@workload("model")
def resnet18_infer(m: Frontend, d: Data, big: bool) -> Work:
    forward, params = resnet18(m, d, lambda x, w, b: x * w.reshape(1, -1, 1, 1) + b.reshape(1, -1, 1, 1))
    return lambda p, x: [forward(p, x)], [params, d.normal(128 if big else 4, 3, 224, 224)]


@workload("model")
def resnet18_train(m: Frontend, d: Data, big: bool) -> Work:
    forward, params = resnet18(m, d, m.batch_norm)
    batch, side = (128, 224) if big else (8, 128)

    def step(params: Tensors, x: Tensor, y: Tensor) -> list[Tensor]:
        return sgd_step(m, lambda p: m.cross_entropy(forward(p, x), y), params)

    return step, [[m.trainable(p) for p in params], d.normal(batch, 3, side, side), d.ids(1000, batch)]


class GptSizes(NamedTuple):
    layers: int
    width: int
    heads: int
    batch: int
    length: int
    vocab: int


def gpt_sizes(big: bool) -> GptSizes:
    return GptSizes(6, 768, 12, 16, 512, 16384) if big else GptSizes(4, 256, 4, 8, 128, 2048)


def gpt(m: Frontend, d: Data, sizes: GptSizes, dtype: str) -> Work:
    """A training step. As under autocast, products, attention and GELU are in `dtype`, and the rest in float32."""
    layers, width, heads, batch, length, vocab = sizes
    params = [d.normal(vocab, width, scale=0.05), d.normal(length, width, scale=0.05)]
    for _ in range(layers):
        params += [d.positive(width), d.normal(width, scale=0.1), d.positive(width), d.normal(width, scale=0.1)]
        for a, b in ((1, 3), (1, 1), (1, 4), (4, 1)):
            params.append(d.weight(a * width, b * width, fan_in=a * width))

    def product(x: Tensor, w: Tensor) -> Tensor:
        return x @ w if dtype == "float32" else m.cast(x, dtype) @ m.cast(w, dtype)

    def step(params: Tensors, tokens: Tensor, targets: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            x = (p[0][tokens] + p[1]).reshape(-1, width)
            for layer in range(layers):
                w1, b1, w2, b2, qkv, out, up, down = p[2 + 8 * layer : 10 + 8 * layer]
                z = product(m.layer_norm(x, w1, b1), qkv).reshape(batch, length, 3, heads, width // heads)
                z = m.permute(z, (2, 0, 3, 1, 4))
                x = x + product(m.permute(m.attention(z[0], z[1], z[2]), (0, 2, 1, 3)).reshape(-1, width), out)
                x = x + product(m.gelu(product(m.layer_norm(x, w2, b2), up)), down)
            logits = product(x, m.permute(p[0], (1, 0)))
            return m.cross_entropy(logits if dtype == "float32" else m.cast(logits, "float32"), targets)

        return sgd_step(m, loss, params)

    return step, [[m.trainable(p) for p in params], d.ids(vocab, batch, length), d.ids(vocab, batch * length)]


@workload("model")
def gpt_train(m: Frontend, d: Data, big: bool) -> Work:
    return gpt(m, d, gpt_sizes(big), "float32")


@workload("bfloat16")
def gpt_bfloat16(m: Frontend, d: Data, big: bool) -> Work:
    return gpt(m, d, gpt_sizes(big), "bfloat16")
