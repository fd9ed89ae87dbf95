"""Which operators PyTorch rewrites as simpler ones before jute sees a graph."""

import functools
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions

from . import attention, draws, linalg
from .table import translation_of

aten = torch.ops.aten

# Core ATen keeps these whole, but their parts fuse into as few kernels.
_ALSO_DECOMPOSED = """
    _batch_norm_no_update _batch_norm_with_update_functional _log_softmax_backward_data
    _native_batch_norm_legit _native_batch_norm_legit_functional _native_batch_norm_legit_no_training
    _softmax_backward_data addmv batch_norm_backward dist dot elu hardtanh ldexp leaky_relu mv native_batch_norm
    native_batch_norm_backward native_group_norm native_group_norm_backward native_layer_norm
    native_layer_norm_backward reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d
    replication_pad3d upsample_bicubic2d upsample_bilinear2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    narrow_copy rrelu_with_noise_backward unbind_copy
"""


@functools.cache
def decompositions() -> dict[Any, Any]:
    offered = _core_aten_decompositions_post_autograd()
    offered |= get_decompositions([getattr(aten, name) for name in _ALSO_DECOMPOSED.split()])
    return {operator: rule for operator, rule in offered.items() if not translation_of(operator)} | {
        **attention.DECOMPOSITIONS,
        **draws.DECOMPOSITIONS,
        **linalg.DECOMPOSITIONS,
    }
