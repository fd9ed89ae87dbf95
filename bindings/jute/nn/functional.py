"""The functions of `nn`, with the names, defaults and meanings of `torch.nn.functional`.

With `inplace`, the result is also assigned to the input. PyTorch's deprecated `size_average` and `reduce` are left out.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.flags import no_grad
from .._core import (
    Var,
    affine_grid,
    bilinear,
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
    cosine_similarity,
    embedding_bag,
    fold,
    gelu,
    glu,
    grid_sample,
    group_norm,
    huber_loss,
    kl_div,
    l1_loss,
    layer_norm,
    linear,
    local_response_norm,
    max_unpool1d,
    max_unpool2d,
    max_unpool3d,
    mse_loss,
    nll_loss,
    one_hot,
    pairwise_distance,
    pixel_shuffle,
    pixel_unshuffle,
    prelu,
    scaled_dot_product_attention,
    sigmoid,
    smooth_l1_loss,
    softplus,
    softsign,
    tanh,
    unfold,
)
from .._core import log_sigmoid as logsigmoid
from .._typing import Data, DTypeLike, Sizes
from ..optim._groups import widened
from ._attention import multi_head_attention_forward
from ._helpers import adaptive_avg_pool2d
from ._linear import look_up
from ._pooling import pool_proportionally

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "adaptive_max_pool3d", "affine_grid", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm", "bilinear",
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "conv1d", "conv2d", "conv3d", "conv_transpose1d",
    "conv_transpose2d", "conv_transpose3d", "cosine_similarity", "cross_entropy", "ctc_loss", "dropout", "dropout2d",
    "dropout3d", "elu", "embedding", "embedding_bag", "fold", "gelu", "glu", "grid_sample", "group_norm", "hardsigmoid",
    "hardswish", "hardtanh", "huber_loss", "instance_norm", "interpolate", "kl_div", "l1_loss", "layer_norm",
    "leaky_relu", "linear", "local_response_norm", "log_softmax", "logsigmoid", "max_pool1d", "max_pool2d",
    "max_pool3d", "max_unpool1d", "max_unpool2d", "max_unpool3d", "mish", "mse_loss", "multi_head_attention_forward",
    "nll_loss", "normalize", "one_hot", "pad", "pairwise_distance", "pixel_shuffle", "pixel_unshuffle", "prelu", "relu",
    "relu6", "rrelu", "scaled_dot_product_attention", "sigmoid", "silu", "smooth_l1_loss", "softmax", "softplus",
    "softsign", "tanh", "unfold",
]  # fmt: skip


# Activations and dropout.


def _result(input: Var, value: Var, inplace: bool) -> Var:
    return input.assign(value) if inplace else value


def relu(input: Var, inplace: bool = False) -> Var:
    """max(input, 0)."""
    return _result(input, _core.relu(input), inplace)


def relu6(input: Var, inplace: bool = False) -> Var:
    """The input, limited to between 0 and 6."""
    return _result(input, _core.relu6(input), inplace)


def leaky_relu(input: Var, negative_slope: float = 0.01, inplace: bool = False) -> Var:
    """The input where it is positive, and `negative_slope` times it elsewhere."""
    return _result(input, _core.leaky_relu(input, negative_slope), inplace)


def rrelu(input: Var, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False) -> Var:
    """`leaky_relu` with a slope from `lower` to `upper`: random in `training`, and else their mean."""
    return _result(input, _core.rrelu(input, lower, upper, training), inplace)


def elu(input: Var, alpha: float = 1.0, inplace: bool = False) -> Var:
    """The input where it is positive, and alpha * (exp(input) - 1) elsewhere."""
    return _result(input, _core.elu(input, alpha), inplace)


def silu(input: Var, inplace: bool = False) -> Var:
    """input * sigmoid(input)."""
    return _result(input, _core.silu(input), inplace)


def mish(input: Var, inplace: bool = False) -> Var:
    """input * tanh(softplus(input))."""
    return _result(input, _core.mish(input), inplace)


def hardtanh(input: Var, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Var:
    """The input, limited on both sides."""
    return _result(input, _core.hardtanh(input, min_val, max_val), inplace)


def hardsigmoid(input: Var, inplace: bool = False) -> Var:
    """relu6(input + 3) / 6."""
    return _result(input, _core.hardsigmoid(input), inplace)


def hardswish(input: Var, inplace: bool = False) -> Var:
    """input * hardsigmoid(input)."""
    return _result(input, _core.hardswish(input), inplace)


def _softmax(input: Var, dim: int | None, dtype: "DTypeLike | None", log: bool) -> Var:
    axis = dim if dim is not None else 0 if input.ndim in (1, 3) else 1
    return _core.softmax(input if dtype is None else input.cast(dtype), axis, log)


def softmax(input: Var, dim: int | None = None, *, dtype: "DTypeLike | None" = None) -> Var:
    """exp(input) over its sum along `dim`, after a cast to `dtype`. By default `dim` is 1, or 0 for 1 or 3 axes."""
    return _softmax(input, dim, dtype, log=False)


def log_softmax(input: Var, dim: int | None = None, *, dtype: "DTypeLike | None" = None) -> Var:
    """The logarithm of `softmax`."""
    return _softmax(input, dim, dtype, log=True)


def dropout(input: Var, p: float = 0.5, training: bool = True, inplace: bool = False) -> Var:
    """Zeroes elements with probability `p`, and scales the rest. Unlike `nn.dropout`, it is on by default."""
    return _result(input, _core.dropout(input, p, training), inplace)


def dropout2d(input: Var, p: float = 0.5, training: bool = True, inplace: bool = False) -> Var:
    """`dropout` of whole channels of [N, C, H, W]."""
    return _result(
        input, _core.dropout(input, p, training, noise_shape=[*input.shape[:2], *[1] * (input.ndim - 2)]), inplace
    )


def dropout3d(input: Var, p: float = 0.5, training: bool = True, inplace: bool = False) -> Var:
    """`dropout` of whole channels of [N, C, D, H, W]."""
    return _result(input, _core.dropout3d(input, p, training), inplace)


# Pooling.


def _without_empty_windows(pooled: Any, input: Var, axes: int, stride: Sizes, padding: Sizes) -> Any:
    """Drops a last window that starts in the padding, which `ceil_mode` keeps in Jittor and not in PyTorch."""
    if isinstance(pooled, tuple):
        return tuple(_without_empty_windows(part, input, axes, stride, padding) for part in pooled)
    strides, paddings = (np.broadcast_to(setting, axes).tolist() for setting in (stride, padding))
    for axis in range(-axes, 0):
        if (pooled.shape[axis] - 1) * strides[axis] >= input.shape[axis] + paddings[axis]:
            pooled = pooled.narrow(axis, 0, pooled.shape[axis] - 1)
    return pooled


def _max_pool(axes: int) -> Callable[..., Any]:
    def max_pool(
        input: Var,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The maximum of each window, and perhaps its flat index."""
        pool = getattr(_core, max_pool.__name__)
        pooled = pool(input, kernel_size, stride, padding, dilation, return_indices, ceil_mode)
        return _without_empty_windows(pooled, input, axes, stride or kernel_size, padding) if ceil_mode else pooled

    max_pool.__name__ = max_pool.__qualname__ = f"max_pool{axes}d"
    return max_pool


def _avg_pool(axes: int) -> Callable[..., Var]:
    def avg_pool(
        input: Var,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Var:
        """The mean of each window."""
        pooled = getattr(_core, avg_pool.__name__)(input, kernel_size, stride, padding, ceil_mode, count_include_pad)
        return _without_empty_windows(pooled, input, axes, stride or kernel_size, padding) if ceil_mode else pooled

    avg_pool.__name__ = avg_pool.__qualname__ = f"avg_pool{axes}d"
    return avg_pool


max_pool1d, max_pool2d, max_pool3d = map(_max_pool, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = map(_avg_pool, (1, 2, 3))


def adaptive_avg_pool1d(input: Var, output_size: Sizes) -> Var:
    """`adaptive_avg_pool2d` of the last axis."""
    return pool_proportionally(input, "mean", output_size, 1)


def adaptive_avg_pool3d(input: Var, output_size: int | Sequence[int | None]) -> Var:
    """`adaptive_avg_pool2d` of the last three axes."""
    return pool_proportionally(input, "mean", output_size, 3)


def adaptive_max_pool1d(input: Var, output_size: Sizes, return_indices: bool = False) -> Any:
    """`adaptive_max_pool2d` of the last axis."""
    return pool_proportionally(input, "maximum", output_size, 1, return_indices)


def adaptive_max_pool2d(input: Var, output_size: int | Sequence[int | None], return_indices: bool = False) -> Any:
    """The maximum of each of `adaptive_avg_pool2d`'s windows, and perhaps its flat index."""
    return pool_proportionally(input, "maximum", output_size, 2, return_indices)


def adaptive_max_pool3d(input: Var, output_size: int | Sequence[int | None], return_indices: bool = False) -> Any:
    """`adaptive_max_pool2d` of the last three axes."""
    return pool_proportionally(input, "maximum", output_size, 3, return_indices)


# Norms.


def batch_norm(
    input: Var,
    running_mean: Var | None,
    running_var: Var | None,
    weight: Var | None = None,
    bias: Var | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Var:
    """`nn.batch_norm`, but `running_var` follows the unbiased variance."""
    if not training or (running_mean is None and running_var is None):
        return _core.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
    output = _core.batch_norm(input, None, None, weight, bias, True, momentum, eps)
    count = input.numel() // input.shape[1]
    if count < 2:
        raise ValueError(f"batch_norm: shape {input.shape} has fewer than two values for each channel's variance")
    with no_grad(amp_reg=0):
        # Only this call's update of the statistics is used. Its batch is spread out to have the unbiased variance.
        wide = widened(input)
        mean = wide.mean([0, *range(2, input.ndim)], keepdims=True)
        spread = mean + (wide - mean) * math.sqrt(count / (count - 1))
        _core.batch_norm(spread, running_mean, running_var, training=True, momentum=momentum)
    return output


def instance_norm(
    input: Var,
    running_mean: Var | None = None,
    running_var: Var | None = None,
    weight: Var | None = None,
    bias: Var | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Var:
    """Normalises each channel of each sample. Running statistics can stand in for the input's, but are not updated."""
    if use_input_stats:
        return _core.instance_norm(input, running_mean, running_var, weight, bias, momentum, eps)
    return _core.batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)


def normalize(input: Var, p: float = 2.0, dim: Sizes = 1, eps: float = 1e-12) -> Var:
    """The input over its p-norm along `dim`, which counts as at least `eps`."""
    wide = widened(input)
    result = wide / wide.norm(p, dim, True).maximum(eps)
    return result if wide is input else result.cast(input.dtype)


# Moving elements.


def embedding(input: Var, weight: Var, padding_idx: int | None = None) -> Var:
    """The rows of `weight` that `input` names. The row `padding_idx` gets no gradient."""
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise IndexError(f"embedding: padding_idx {padding_idx} is out of range for {len(weight)} rows")
    return look_up(input, weight, padding_idx)


def pad(input: Var, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Var:
    """`pad` holds (before, after) for the last axis, then for the one before it, and so on. See `nn.pad`."""
    return _core.pad(input, pad, mode, value or 0)


def interpolate(
    input: Var,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Var:
    """`nn.interpolate`, by default with the nearest element. `mode` may also be "nearest-exact".

    A `scale_factor` only gives the size, as with PyTorch's `recompute_scale_factor=True`.
    """
    if mode == "nearest-exact":
        return _core.interpolate(input, size, scale_factor, "nearest", coordinate_mode="tf_half_pixel_for_nn")
    return _core.interpolate(input, size, scale_factor, mode, align_corners)


# Losses.


def _reduced(op: str, losses: Var, reduction: str, count: "Var | int") -> Var:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{op}: reduction is {reduction!r}; expected mean, sum or none")
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.sum() / count


def cross_entropy(
    input: Var,
    target: Var,
    weight: Var | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Var:
    """The loss of scores [N, C, ...] against class numbers, or against probabilities of the same shape.

    `label_smoothing` is the share of the target that is spread evenly over the classes. Like `ignore_index`, a class
    that is out of range counts for nothing.
    """
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"cross_entropy: label_smoothing is {label_smoothing}; expected 0 to 1")
    is_soft = target.shape == input.shape and target.dtype.is_float()
    if not is_soft and label_smoothing == 0:
        return _core.cross_entropy_loss(input, target, weight, ignore_index, reduction)
    axis = min(1, input.ndim - 1)
    classes = input.shape[axis]
    shares = 1 if weight is None else weight.reshape(classes, *[1] * (input.ndim - axis - 1))
    surprise = -widened(input).log_softmax(axis) * shares
    count: Var | int
    if is_soft:
        losses = (surprise * (target * (1 - label_smoothing) + label_smoothing / classes)).sum(axis)
        count = losses.numel()
    else:
        losses = _core.cross_entropy_loss(widened(input), target, weight, ignore_index, "none") * (1 - label_smoothing)
        is_counted = (target >= 0) & (target < classes) & (target != ignore_index)
        losses = losses + is_counted.ternary(surprise.mean(axis).reshape(target.shape), 0) * label_smoothing
        count = (is_counted if weight is None else is_counted * weight.take(target, mode="fill")).sum()
    return _reduced("cross_entropy", losses, reduction, count).cast(input.dtype)


def ctc_loss(
    log_probs: Var,
    targets: Var,
    input_lengths: Data,
    target_lengths: Data,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Var:
    """`nn.ctc_loss`, but for the mean each sample's loss is first divided by its target's length."""
    if reduction != "mean":
        return _core.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity)
    losses = _core.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, "none", zero_infinity)
    return (losses / _core.maximum(target_lengths, 1).cast(losses.dtype)).mean()
