"""Normalisation layers. Without `affine`, `weight` and `bias` are the floats 1 and 0."""

from .. import _core, init
from .._core import Var
from .._distributed import job
from .._module import Module
from .._typing import Sizes

__all__ = [
    "BatchNorm",
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "LayerNorm1d",
    "LayerNorm2d",
    "LayerNorm3d",
    "LocalResponseNorm",
]


class _Norm(Module):
    def __init__(self, shape: Sizes, eps: float, affine: bool) -> None:
        self.eps = eps
        self.weight: Var | float = init.one(shape) if affine else 1.0
        self.bias: Var | float = init.zero(shape) if affine else 0.0


class _ChannelNorm(_Norm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        is_train: bool = True,
        sync: bool = True,
    ) -> None:
        super().__init__(num_features, eps, affine)
        self.num_features = num_features
        self.momentum = momentum
        self.affine = affine
        self.is_train = is_train
        self.sync = sync


class BatchNorm(_ChannelNorm):
    """Normalises each channel of x [N, C, ...]: in training by the batch's statistics, else by running ones.

    `running_var` follows the biased variance. With `sync`, the batch is that of all ranks of an MPI job.
    """

    _buffer_names = _statistic_names = frozenset({"running_mean", "running_var"})

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        is_train: bool = True,
        sync: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, is_train, sync)
        self.running_mean = init.zero(num_features).stop_grad()
        self.running_var = init.one(num_features).stop_grad()

    def execute(self, x: Var) -> Var:
        statistics = self.running_mean, self.running_var
        for statistic in statistics if self.is_train else ():
            if statistic is not None and statistic.dtype.dsize() < 4:  # It came from a checkpoint of 16 bits.
                statistic._overwrite(statistic.float32())
        times = float(job.batch_weight > 0) if self.sync and job.size > 1 else None
        return _core.batch_norm(x, *statistics, self.weight, self.bias, self.is_train, self.momentum, self.eps, times)


class InstanceNorm(_ChannelNorm):
    """Normalises each channel of each sample. It keeps no statistics: `momentum`, `is_train` and `sync` do nothing."""

    def execute(self, x: Var) -> Var:
        return _core.instance_norm(x, None, None, self.weight, self.bias, self.momentum, self.eps)


class GroupNorm(_Norm):
    """Normalises each sample of x [N, C, ...] over each group of channels."""

    def __init__(
        self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True, is_train: bool = True
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"GroupNorm: num_groups is {num_groups}, which must divide num_channels {num_channels}")
        super().__init__(num_channels, eps, affine)
        self.num_groups = num_groups
        self.num_channels = num_channels
        self.affine = affine
        self.is_train = is_train

    def execute(self, x: Var) -> Var:
        return _core.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


class LayerNorm(_Norm):
    """Normalises over the last axes, whose sizes are `normalized_shape`."""

    def __init__(self, normalized_shape: Sizes, eps: float = 1e-5, elementwise_affine: bool = True) -> None:
        super().__init__(normalized_shape, eps, elementwise_affine)
        self.normalized_shape = tuple(_core.NanoVector(normalized_shape))
        self.elementwise_affine = elementwise_affine

    def execute(self, x: Var) -> Var:
        return _core.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class LocalResponseNorm(Module):
    """Divides x [N, C, ...] by (k + alpha * the mean square of `size` neighbouring channels) ** beta."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def execute(self, x: Var) -> Var:
        return _core.local_response_norm(x, self.size, self.alpha, self.beta, self.k)


LayerNorm1d = LayerNorm2d = LayerNorm3d = LayerNorm
BatchNorm1d = BatchNorm2d = BatchNorm3d = BatchNorm
InstanceNorm1d = InstanceNorm2d = InstanceNorm3d = InstanceNorm
