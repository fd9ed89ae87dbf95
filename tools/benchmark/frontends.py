"""One small vocabulary of operations, spoken by each framework through its own best calls."""

import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Tensor = Any
Tensors = Sequence[Tensor]
Axes = int | tuple[int, ...]
Loss = Callable[[Tensors], Tensor]
Step = Callable[..., list[Tensor]]
HostFunction = Callable[[np.ndarray], np.ndarray]


class JittorApi:
    """jute, or any other module with Jittor's API. Plain lazy code: no decorator, no capture."""

    def __init__(self, device: str, module: str) -> None:
        jt = self.jt = importlib.import_module(module)
        nn = self.nn = jt.nn
        if device == "cuda":
            jt.flags.use_cuda = 1
            jt.flags.use_tensorcore = 1  # TF32, as the peers use
        self.exp, self.log, self.sqrt, self.tanh, self.erf = jt.exp, jt.log, jt.sqrt, jt.tanh, jt.erf
        self.relu, self.gelu, self.sigmoid = nn.relu, nn.gelu, jt.sigmoid
        self.sin, self.cos, self.abs, self.where = jt.sin, jt.cos, jt.abs, jt.where
        self.maximum, self.minimum, self.concat, self.stack = jt.maximum, jt.minimum, jt.concat, jt.stack
        self.roll, self.cumsum, self.clamp = jt.roll, jt.cumsum, jt.clamp

    def put(self, a: np.ndarray) -> Tensor:
        return self.jt.array(a).stop_grad()

    def trainable(self, x: Tensor) -> Tensor:
        return x.start_grad()

    def get(self, x: Tensor) -> np.ndarray:
        return x.numpy()

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        return x.cast(dtype)

    def wait(self, outs: list[Tensor]) -> None:
        self.jt.sync(outs, True)

    def prepare(self, fn: Step) -> Step:
        return fn

    def sum(self, x: Tensor, axis: Axes) -> Tensor:
        return x.sum(axis)

    def mean(self, x: Tensor, axis: Axes) -> Tensor:
        return x.mean(axis)

    def min(self, x: Tensor, axis: Axes) -> Tensor:
        return x.min(axis)

    def max(self, x: Tensor, axis: Axes) -> Tensor:
        return x.max(axis)

    def argmin(self, x: Tensor, axis: int) -> Tensor:
        return x.argmin(axis)[0]

    def pad(self, x: Tensor, margin: int) -> Tensor:
        return self.nn.pad(x, [margin] * 4)

    def permute(self, x: Tensor, axes: Axes) -> Tensor:
        return x.permute(axes)

    def dense(self, x: Tensor) -> Tensor:
        """Returns x in row-major order, in which only PyTorch's results may not be."""
        return x

    def softmax(self, x: Tensor) -> Tensor:
        return self.nn.softmax(x, dim=-1)

    def layer_norm(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return self.nn.layer_norm(x, (x.shape[-1],), w, b, 1e-5)

    def conv(self, x: Tensor, w: Tensor, stride: int, pad: int, groups: int = 1) -> Tensor:
        return self.nn.conv2d(x, w, None, stride, pad, 1, groups)

    def linear(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return self.nn.linear(x, w, b)

    def max_pool(self, x: Tensor) -> Tensor:
        return self.nn.max_pool2d(x, 3, 2, 1)

    def cross_entropy(self, x: Tensor, y: Tensor) -> Tensor:
        return self.nn.cross_entropy_loss(x, y)

    def batch_norm(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        centred = x - x.mean((0, 2, 3), keepdims=True)
        variance = (centred * centred).mean((0, 2, 3), keepdims=True)
        return centred / self.sqrt(variance + 1e-5) * w.reshape(1, -1, 1, 1) + b.reshape(1, -1, 1, 1)

    def attention(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        attention = importlib.import_module(self.jt.__name__ + ".attention")
        return attention.scaled_dot_product_attention(q, k, v, is_causal=True)

    def segment_sum(self, x: Tensor, ids: Tensor, count: int) -> Tensor:
        return x.reindex_reduce("add", [count, x.shape[1]], ["@e0(i0)", "i1"], extras=[ids])

    def arange(self, count: int) -> Tensor:
        return self.jt.arange(count)

    def detach(self, x: Tensor) -> Tensor:
        return x.detach()

    def top_indices(self, x: Tensor, count: int) -> Tensor:
        return self.jt.topk(x, count, dim=-1)[1]

    def take_rows(self, x: Tensor, ids: Tensor) -> Tensor:
        """Returns `x[b, ids[b, k], :]` for each b and k."""
        return x.gather(1, ids.unsqueeze(2).expand(*ids.shape, x.shape[2]))

    def group_norm(self, x: Tensor, groups: int, w: Tensor, b: Tensor) -> Tensor:
        return self.nn.group_norm(x, groups, w, b)

    def grid_sample(self, x: Tensor, grid: Tensor) -> Tensor:
        return self.nn.grid_sample(x, grid, "bilinear", "zeros", False)

    def masked_attention(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor) -> Tensor:
        attention = importlib.import_module(self.jt.__name__ + ".attention")
        return attention.scaled_dot_product_attention(q, k, v, attn_mask=visible)

    def binary_cross_entropy(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.nn.binary_cross_entropy_with_logits(logits, y, reduction="none")

    def host_function(self, fn: HostFunction, count: int) -> Callable[[Tensor], Tensor]:
        """Returns `fn`, which gives `count` indices, as a function that a step may call on a tensor."""
        return lambda x: self.put(fn(self.get(x)))

    def value_and_grad(self, loss: Loss, params: Tensors) -> tuple[Tensor, Tensors]:
        value = loss(list(params))
        return value, self.jt.grad(value, list(params))


class Captured(JittorApi):
    """jute, with each step under `jt.capture`."""

    def __init__(self, device: str) -> None:
        super().__init__(device, "jute")

    def prepare(self, fn: Step) -> Step:
        return self.jt.capture(fn)


class Torch:
    """PyTorch: eager, torch.compile of the whole step, or that with CUDA graphs."""

    operator_numbers = itertools.count()

    def __init__(self, device: str, mode: str | None) -> None:
        import torch
        import torch.nn.functional as F

        self.torch, self.F, self.device, self.mode = torch, F, device, mode
        if device == "cuda":
            torch.set_float32_matmul_precision("high")
            torch.backends.cudnn.benchmark = True
        elif mode and not importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa():
            # conda-forge's build needs LD_PRELOAD=libsleef.so; without it the code is silently scalar
            raise RuntimeError("torch.compile found no vector instructions: the race would be unfair")
        self.exp, self.log, self.sqrt, self.tanh = torch.exp, torch.log, torch.sqrt, torch.tanh
        self.erf, self.relu, self.gelu, self.sigmoid = torch.erf, F.relu, F.gelu, torch.sigmoid
        self.sin, self.cos, self.abs, self.where = torch.sin, torch.cos, torch.abs, torch.where
        self.maximum, self.minimum, self.concat, self.stack = torch.maximum, torch.minimum, torch.cat, torch.stack
        self.roll, self.cumsum, self.clamp = torch.roll, torch.cumsum, torch.clamp

    def put(self, a: np.ndarray) -> Tensor:
        x = self.torch.from_numpy(a.astype(np.int64) if a.dtype == np.int32 else a).to(self.device)
        if self.mode == "reduce-overhead":
            self.torch._dynamo.mark_static_address(x)
        return x

    def trainable(self, x: Tensor) -> Tensor:
        return x if self.mode else x.requires_grad_()

    def get(self, x: Tensor) -> np.ndarray:
        return x.detach().cpu().numpy()

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        return x.to(getattr(self.torch, dtype))

    def wait(self, outs: list[Tensor]) -> None:
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def prepare(self, fn: Step) -> Step:
        return self.torch.compile(fn, mode=self.mode) if self.mode else fn

    def sum(self, x: Tensor, axis: Axes) -> Tensor:
        return x.sum(axis)

    def mean(self, x: Tensor, axis: Axes) -> Tensor:
        return x.mean(axis)

    def min(self, x: Tensor, axis: Axes) -> Tensor:
        return x.amin(axis)

    def max(self, x: Tensor, axis: Axes) -> Tensor:
        return x.amax(axis)

    def argmin(self, x: Tensor, axis: int) -> Tensor:
        return x.argmin(axis)

    def pad(self, x: Tensor, margin: int) -> Tensor:
        return self.F.pad(x, [margin] * 4)

    def permute(self, x: Tensor, axes: Axes) -> Tensor:
        return x.permute(axes)

    def dense(self, x: Tensor) -> Tensor:
        return x.contiguous()

    def softmax(self, x: Tensor) -> Tensor:
        return self.F.softmax(x, dim=-1)

    def layer_norm(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return self.F.layer_norm(x, (x.shape[-1],), w, b, 1e-5)

    def conv(self, x: Tensor, w: Tensor, stride: int, pad: int, groups: int = 1) -> Tensor:
        return self.F.conv2d(x, w, None, stride, pad, 1, groups)

    def linear(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return self.F.linear(x, w, b)

    def max_pool(self, x: Tensor) -> Tensor:
        return self.F.max_pool2d(x, 3, 2, 1)

    def cross_entropy(self, x: Tensor, y: Tensor) -> Tensor:
        return self.F.cross_entropy(x, y)

    def batch_norm(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return self.F.batch_norm(x, None, None, w, b, training=True)

    def attention(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return self.F.scaled_dot_product_attention(q, k, v, is_causal=True)

    def segment_sum(self, x: Tensor, ids: Tensor, count: int) -> Tensor:
        return x.new_zeros(count, x.shape[1]).index_add_(0, ids, x)

    def arange(self, count: int) -> Tensor:
        return self.torch.arange(count, device=self.device)

    def detach(self, x: Tensor) -> Tensor:
        return x.detach()

    def top_indices(self, x: Tensor, count: int) -> Tensor:
        return x.topk(count).indices

    def take_rows(self, x: Tensor, ids: Tensor) -> Tensor:
        return x.gather(1, ids.unsqueeze(2).expand(*ids.shape, x.shape[2]))

    def group_norm(self, x: Tensor, groups: int, w: Tensor, b: Tensor) -> Tensor:
        return self.F.group_norm(x, groups, w, b)

    def grid_sample(self, x: Tensor, grid: Tensor) -> Tensor:
        return self.F.grid_sample(x, grid, "bilinear", "zeros", False)

    def masked_attention(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor) -> Tensor:
        return self.F.scaled_dot_product_attention(q, k, v, attn_mask=visible)

    def binary_cross_entropy(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.F.binary_cross_entropy_with_logits(logits, y, reduction="none")

    def host_function(self, fn: HostFunction, count: int) -> Callable[[Tensor], Tensor]:
        """An operator of its own, so that the step stays one graph."""
        torch = self.torch
        operator = torch.library.custom_op(
            f"race::host_{next(self.operator_numbers)}",
            lambda x: torch.from_numpy(fn(self.get(x))).to(self.device, torch.int64),
            mutates_args=(),
            schema="(Tensor x) -> Tensor",
            tags=(torch.Tag.cudagraph_unsafe,),
        )
        operator.register_fake(lambda x: x.new_empty(count, dtype=torch.int64))
        return operator

    def value_and_grad(self, loss: Loss, params: Tensors) -> tuple[Tensor, Tensors]:
        if self.mode:
            grads, value = self.torch.func.grad_and_value(loss)(list(params))
            return value, grads
        value = loss(list(params))
        return value, self.torch.autograd.grad(value, list(params))


class Jax:
    """JAX, the whole step under jax.jit."""

    def __init__(self, device: str) -> None:
        import jax
        import jax.numpy as jnp

        self.jax, self.jnp = jax, jnp
        self.device = jax.devices("gpu" if device == "cuda" else "cpu")[0]
        self.exp, self.log, self.sqrt, self.tanh = jnp.exp, jnp.log, jnp.sqrt, jnp.tanh
        self.erf, self.relu, self.sigmoid = jax.lax.erf, jax.nn.relu, jax.nn.sigmoid
        self.sin, self.cos, self.abs, self.where = jnp.sin, jnp.cos, jnp.abs, jnp.where
        self.maximum, self.minimum, self.concat, self.stack = jnp.maximum, jnp.minimum, jnp.concatenate, jnp.stack
        self.roll, self.cumsum, self.clamp = jnp.roll, jnp.cumsum, jnp.clip

    def put(self, a: np.ndarray) -> Tensor:
        return self.jax.device_put(a, self.device)

    def trainable(self, x: Tensor) -> Tensor:
        return x

    def get(self, x: Tensor) -> np.ndarray:
        return np.asarray(x)

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        return x.astype(dtype)

    def wait(self, outs: list[Tensor]) -> None:
        self.jax.block_until_ready(outs)

    def prepare(self, fn: Step) -> Step:
        return self.jax.jit(fn)

    def gelu(self, x: Tensor) -> Tensor:
        return self.jax.nn.gelu(x, approximate=False)

    def sum(self, x: Tensor, axis: Axes) -> Tensor:
        return x.sum(axis)

    def mean(self, x: Tensor, axis: Axes) -> Tensor:
        return x.mean(axis)

    def min(self, x: Tensor, axis: Axes) -> Tensor:
        return x.min(axis)

    def max(self, x: Tensor, axis: Axes) -> Tensor:
        return x.max(axis)

    def argmin(self, x: Tensor, axis: int) -> Tensor:
        return x.argmin(axis)

    def pad(self, x: Tensor, margin: int) -> Tensor:
        return self.jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(margin, margin)] * 2)

    def permute(self, x: Tensor, axes: Axes) -> Tensor:
        return x.transpose(axes)

    def dense(self, x: Tensor) -> Tensor:
        return x

    def softmax(self, x: Tensor) -> Tensor:
        return self.jax.nn.softmax(x, axis=-1)

    def layer_norm(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return self.jax.nn.standardize(x, -1, epsilon=1e-5) * w + b

    def conv(self, x: Tensor, w: Tensor, stride: int, pad: int, groups: int = 1) -> Tensor:
        return self.jax.lax.conv_general_dilated(x, w, (stride, stride), [(pad, pad)] * 2, feature_group_count=groups)

    def linear(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return x @ w.T + b

    def segment_sum(self, x: Tensor, ids: Tensor, count: int) -> Tensor:
        return self.jax.ops.segment_sum(x, ids, count)

    def value_and_grad(self, loss: Loss, params: Tensors) -> tuple[Tensor, Tensors]:
        return self.jax.value_and_grad(loss)(list(params))

    def max_pool(self, x: Tensor) -> Tensor:
        lax, pads = self.jax.lax, [(0, 0), (0, 0), (1, 1), (1, 1)]
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), pads)

    def batch_norm(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        normal = self.jax.nn.standardize(x, (0, 2, 3), epsilon=1e-5)
        return normal * w.reshape(1, -1, 1, 1) + b.reshape(1, -1, 1, 1)

    def attention(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = (x.transpose(0, 2, 1, 3) for x in (q, k, v))
        return self.jax.nn.dot_product_attention(q, k, v, is_causal=True).transpose(0, 2, 1, 3)

    def cross_entropy(self, x: Tensor, y: Tensor) -> Tensor:
        return -self.jnp.take_along_axis(self.jax.nn.log_softmax(x), y[:, None], 1).mean()

    def arange(self, count: int) -> Tensor:
        return self.jnp.arange(count)

    def detach(self, x: Tensor) -> Tensor:
        return self.jax.lax.stop_gradient(x)

    def top_indices(self, x: Tensor, count: int) -> Tensor:
        return self.jax.lax.top_k(x, count)[1]

    def take_rows(self, x: Tensor, ids: Tensor) -> Tensor:
        return self.jnp.take_along_axis(x, ids[..., None], 1)

    def group_norm(self, x: Tensor, groups: int, w: Tensor, b: Tensor) -> Tensor:
        grouped = self.jax.nn.standardize(x.reshape(x.shape[0], groups, -1), epsilon=1e-5)
        return grouped.reshape(x.shape) * w[:, None, None] + b[:, None, None]

    def grid_sample(self, x: Tensor, grid: Tensor) -> Tensor:
        def sample(plane: Tensor, grid: Tensor) -> Tensor:
            places = [((grid[..., 1 - axis] + 1) * size - 1) / 2 for axis, size in enumerate(plane.shape)]
            return self.jax.scipy.ndimage.map_coordinates(plane, places, order=1)

        return self.jax.vmap(self.jax.vmap(sample, (0, None)))(x, grid)

    def masked_attention(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor) -> Tensor:
        q, k, v = (x.transpose(0, 2, 1, 3) for x in (q, k, v))
        return self.jax.nn.dot_product_attention(q, k, v, mask=visible).transpose(0, 2, 1, 3)

    def binary_cross_entropy(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.jax.nn.softplus(logits) - logits * y

    def host_function(self, fn: HostFunction, count: int) -> Callable[[Tensor], Tensor]:
        result = self.jax.ShapeDtypeStruct((count,), np.int32)
        return lambda x: self.jax.pure_callback(lambda a: fn(np.asarray(a)), result, x)


Frontend = JittorApi | Torch | Jax

FRONTENDS: dict[str, Callable[[str], Frontend]] = {
    "jute": lambda device: JittorApi(device, "jute"),
    "captured": Captured,
    "torch": lambda device: Torch(device, None),
    "inductor": lambda device: Torch(device, "default"),
    "cudagraphs": lambda device: Torch(device, "reduce-overhead"),
    "jax": Jax,
    "jittor": lambda device: JittorApi(device, "jittor"),
}
