"""Layers, and the functions that they apply. The optimizers are here too, as in Jittor."""

# ruff: noqa: F403

import importlib as _importlib
import typing as _python_typing

from .. import init as init
from .._complex import ComplexNumber as ComplexNumber
from .._complex import polar as polar
from .._complex import view_as_complex as view_as_complex
from .._complex import view_as_real as view_as_real
from .._core import affine_grid as affine_grid
from .._core import avg_pool1d as avg_pool1d
from .._core import avg_pool2d as avg_pool2d
from .._core import avg_pool3d as avg_pool3d
from .._core import baddbmm as baddbmm
from .._core import batch_norm as batch_norm
from .._core import batch_to_space as batch_to_space
from .._core import bce_loss as bce_loss
from .._core import bilinear as bilinear
from .._core import binary_cross_entropy as binary_cross_entropy
from .._core import binary_cross_entropy_with_logits as binary_cross_entropy_with_logits
from .._core import bmm as bmm
from .._core import bmm_transpose as bmm_transpose
from .._core import conv1d as conv1d
from .._core import conv2d as conv2d
from .._core import conv3d as conv3d
from .._core import conv_transpose1d as conv_transpose1d
from .._core import conv_transpose2d as conv_transpose2d
from .._core import conv_transpose3d as conv_transpose3d
from .._core import cosine_similarity as cosine_similarity
from .._core import cross_entropy_loss as cross_entropy_loss
from .._core import ctc_loss as ctc_loss
from .._core import dequantize_groups as dequantize_groups
from .._core import dropout as dropout
from .._core import dropout2d as dropout2d
from .._core import dropout3d as dropout3d
from .._core import droppath as droppath
from .._core import elu as elu
from .._core import embedding as embedding
from .._core import embedding_bag as embedding_bag
from .._core import flatten as flatten
from .._core import fold as fold
from .._core import geglu as geglu
from .._core import gelu as gelu
from .._core import glu as glu
from .._core import grid_sample as grid_sample
from .._core import group_norm as group_norm
from .._core import gtu as gtu
from .._core import hardsigmoid as hardsigmoid
from .._core import hardswish as hardswish
from .._core import hardtanh as hardtanh
from .._core import huber_loss as huber_loss
from .._core import instance_norm as instance_norm
from .._core import interpolate as interpolate
from .._core import kl_div as kl_div
from .._core import kron as kron
from .._core import l1_loss as l1_loss
from .._core import layer_norm as layer_norm
from .._core import leaky_relu as leaky_relu
from .._core import linear as linear
from .._core import local_response_norm as local_response_norm
from .._core import log_sigmoid as log_sigmoid
from .._core import log_softmax as log_softmax
from .._core import logsumexp as logsumexp
from .._core import matmul as matmul
from .._core import matmul_transpose as matmul_transpose
from .._core import max_pool1d as max_pool1d
from .._core import max_pool2d as max_pool2d
from .._core import max_pool3d as max_pool3d
from .._core import max_unpool1d as max_unpool1d
from .._core import max_unpool2d as max_unpool2d
from .._core import max_unpool3d as max_unpool3d
from .._core import mse_loss as mse_loss
from .._core import nll_loss as nll_loss
from .._core import normalize as normalize
from .._core import one_hot as one_hot
from .._core import pad as pad
from .._core import pairwise_distance as pairwise_distance
from .._core import pixel_shuffle as pixel_shuffle
from .._core import pixel_unshuffle as pixel_unshuffle
from .._core import pool1d as pool1d
from .._core import pool2d as pool2d
from .._core import pool3d as pool3d
from .._core import prelu as prelu
from .._core import quantize_groups as quantize_groups
from .._core import quantized_linear as quantized_linear
from .._core import relu as relu
from .._core import relu6 as relu6
from .._core import resize as resize
from .._core import rrelu as rrelu
from .._core import sign as sign
from .._core import silu as silu
from .._core import smooth_l1_loss as smooth_l1_loss
from .._core import softmax as softmax
from .._core import softplus as softplus
from .._core import softsign as softsign
from .._core import space_to_batch as space_to_batch
from .._core import tensordot as tensordot
from .._core import unfold as unfold
from .._files import layers as _layers
from .._module import Module as Module
from ..optim import *
from ._activations import *
from ._attention import *
from ._containers import *
from ._helpers import *
from ._linear import *
from ._losses import *
from ._norms import *
from ._pooling import *
from ._quantized import *
from ._recurrent import *
from ._resizing import *

conv, conv_transpose, pool, upsample = conv2d, conv_transpose2d, pool2d, resize
grid_sampler = grid_sampler_2d = grid_sampler_3d = grid_sample

# These load at their first use, so that `from jute.nn import *` does not replace a program's own `utils`.
if _python_typing.TYPE_CHECKING:
    from . import functional as functional
    from . import utils as utils
else:

    def __getattr__(name: str) -> _python_typing.Any:
        if name in ("functional", "utils"):
            return _importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_layers.nn_members.update(globals())
