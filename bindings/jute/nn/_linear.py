"""Layers that multiply by a weight, or look it up."""

import math

from .. import _core, init
from .._core import Var
from .._module import Module
from .._typing import DTypeLike, Sizes

__all__ = [
    "Bilinear",
    "Conv",
    "Conv1d",
    "Conv1d_sp",
    "Conv2d",
    "Conv3d",
    "ConvTranspose",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "DepthwiseConv",
    "Embedding",
    "EmbeddingBag",
    "Linear",
]


def within_fan(shape: Sizes, fan: int, dtype: DTypeLike = "float32") -> Var:
    """Uniform within 1 / sqrt(fan), as weights and biases start."""
    bound = max(fan, 1) ** -0.5
    return init.uniform(shape, dtype, -bound, bound)


def for_each_axis(layer: Module, name: str, sizes: Sizes, axes: int) -> tuple[int, ...]:
    """A setting with one entry for each spatial axis."""
    result = tuple(sizes) if hasattr(sizes, "__len__") else (sizes,) * axes  # type: ignore[arg-type]
    if len(result) != axes or isinstance(sizes, str):
        raise ValueError(f"{type(layer).__name__}: {name} is {sizes!r}; expected one number or {axes}")
    return result


class Linear(Module):
    """x [..., in_features] times `weight` [out_features, in_features], plus `bias`."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        self.in_features = in_features
        self.out_features = out_features
        self.weight = within_fan((out_features, in_features), in_features)
        self.bias = within_fan(out_features, in_features) if bias else None

    def execute(self, x: Var) -> Var:
        return _core.linear(x, self.weight, self.bias)


class Conv1d_sp(Linear):
    """A convolution of x [N, C, L] with a window of 1, and `Linear`'s weight."""

    def __init__(self, inchannels: int, outchannels: int, kernel_size: int = 1, bias: bool = True) -> None:
        if kernel_size != 1:
            raise ValueError(f"Conv1d_sp: kernel_size is {kernel_size}; expected 1, or else use Conv1d")
        super().__init__(inchannels, outchannels, bias)

    def execute(self, x: Var) -> Var:
        return _core.conv1d(x, self.weight.unsqueeze(2), self.bias)


class Bilinear(Module):
    """in1 @ weight[k] @ in2 + bias[k] for each output k, over the last axes of the inputs."""

    def __init__(
        self, in1_features: int, in2_features: int, out_features: int, bias: bool = True, dtype: DTypeLike = "float32"
    ) -> None:
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self.weight = within_fan((out_features, in1_features, in2_features), in1_features, dtype)
        self.bias = within_fan(out_features, in1_features, dtype) if bias else None

    def execute(self, in1: Var, in2: Var) -> Var:
        return _core.bilinear(in1, in2, self.weight, self.bias)


def look_up(index: Var, weight: Var, padding_idx: int | None) -> Var:
    """The rows of `weight` that `index` names. The row `padding_idx` gets no gradient."""
    rows = _core.embedding(index, weight)
    if padding_idx is None or not rows.requires_grad:
        return rows
    count = weight.shape[0]
    is_padding = _core.array(index, "int64") % count == padding_idx % count
    return is_padding.reshape(*rows.shape[:-1], 1).ternary(rows.detach().stop_grad(), rows)


class Embedding(Module):
    """A table of vectors. The row `padding_idx` starts at zero, and looking it up gives it no gradient."""

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None, dtype: DTypeLike = "float32"
    ) -> None:
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.padding_idx = padding_idx
        self.weight = init.gauss((num_embeddings, embedding_dim), dtype)
        if padding_idx is not None:
            self.weight._overwrite(self.weight.setitem(padding_idx, 0))

    def execute(self, x: Var) -> Var:
        return look_up(x, self.weight, self.padding_idx)


class EmbeddingBag(Embedding):
    """The sum, mean or max of each bag of a table's vectors. `embedding_bag` says how a call gives the bags."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        mode: str = "mean",
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        if mode not in ("sum", "mean", "max"):
            raise ValueError(f'EmbeddingBag: mode is {mode!r}; expected "sum", "mean" or "max"')
        super().__init__(num_embeddings, embedding_dim, padding_idx, dtype)
        self.mode = mode
        self.include_last_offset = include_last_offset

    def execute(self, input: Var, offsets: Var | None = None, per_sample_weights: Var | None = None) -> Var:
        return _core.embedding_bag(
            input,
            self.weight,
            offsets,
            mode=self.mode,
            per_sample_weights=per_sample_weights,
            include_last_offset=self.include_last_offset,
            padding_idx=self.padding_idx,
        )


class _Conv(Module):
    _axes: int
    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            channels = f"in_channels {in_channels} and out_channels {out_channels}"
            raise ValueError(f"{type(self).__name__}: groups is {groups}, which must divide {channels}")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = for_each_axis(self, "kernel_size", kernel_size, self._axes)
        self.stride = for_each_axis(self, "stride", stride, self._axes)
        self.padding = padding if isinstance(padding, str) else for_each_axis(self, "padding", padding, self._axes)
        self.dilation = for_each_axis(self, "dilation", dilation, self._axes)
        self.groups = groups
        first, second = (in_channels, out_channels) if self._transposed else (out_channels, in_channels)
        shape = (first, second // groups, *self.kernel_size)
        self.weight = within_fan(shape, math.prod(shape[1:]))
        self.bias = within_fan(out_channels, math.prod(shape[1:])) if bias else None

    def execute(self, x: Var) -> Var:
        convolve = (_core.conv1d, _core.conv2d, _core.conv3d)[self._axes - 1]
        return convolve(x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)


class Conv1d(_Conv):
    """A convolution of x [N, C, L]."""

    _axes = 1


class Conv2d(_Conv):
    """A convolution of x [N, C, H, W]."""

    _axes = 2


class Conv3d(_Conv):
    """A convolution of x [N, C, D, H, W]."""

    _axes = 3


class DepthwiseConv(Module):
    """Convolves each channel of x [N, C, H, W] with its own window of the `weight` [C, 1, h, w] that a call gives."""

    def __init__(self, stride: Sizes = 1, padding: Sizes = 0, dilation: Sizes = 1) -> None:
        self.stride, self.padding, self.dilation = stride, padding, dilation

    def execute(self, x: Var, weight: Var) -> Var:
        return _core.conv2d(x, weight, None, self.stride, self.padding, self.dilation, x.size(-3))


class _ConvTranspose(_Conv):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias)
        self.output_padding = for_each_axis(self, "output_padding", output_padding, self._axes)

    def execute(self, x: Var) -> Var:
        convolve = (_core.conv_transpose1d, _core.conv_transpose2d, _core.conv_transpose3d)[self._axes - 1]
        settings = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return convolve(x, self.weight, self.bias, *settings)


class ConvTranspose1d(_ConvTranspose):
    """A transposed convolution of x [N, C, L]."""

    _axes = 1


class ConvTranspose2d(_ConvTranspose):
    """A transposed convolution of x [N, C, H, W]."""

    _axes = 2


class ConvTranspose3d(_ConvTranspose):
    """A transposed convolution of x [N, C, D, H, W]."""

    _axes = 3


Conv = Conv2d
ConvTranspose = ConvTranspose2d
