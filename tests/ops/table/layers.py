import functools
import itertools

import torch
import torch.nn.functional as F

from .row import FLOATS, ODD, SINGLE, WIDE, Given, Index, M, N, Positive, Rows, X, op, resolve
from .tolerance import SUM, Scale, largest, terms

floats, wide = functools.partial(op, dtypes=FLOATS), functools.partial(op, dtypes=WIDE)
summing = functools.partial(op, scale=SUM)
convolution, wide_convolution = functools.partial(floats, scale=SUM), functools.partial(wide, scale=SUM)
CENTRED = largest("the mean cancels an element that lies near it, and a bias may cancel the rest")
WEIGHTED_VALUES = Scale("the values have both signs", lambda attend, qkv: attend([*qkv[:2], qkv[2].abs()]))
FILLED = (ODD, SINGLE)
A, SIGNAL, IMAGES, VOLUMES = X(N, M), X(N, 4, 11), X(N, 4, 5, 7), X(N, 2, 4, 5, 3)
CHANNELS, CHANCES = X(4), X(N, M, low=0.05, high=0.95)
WINDOWS = {1: SIGNAL, 2: IMAGES, 3: VOLUMES}


def unpooled(f, x, axes, pool):
    return f(*pool(x, 2, return_indices=True), 2, output_size=x.shape[-axes:])


def cross_terms(a, b):
    return (a.roll(1, 1) * b.roll(2, 1)).abs() + (a.roll(2, 1) * b.roll(1, 1)).abs()


def windows_of(x):
    """Of two by two, dilated by (1, 2), with the strides (1, 2)."""
    return x.unfold(-2, 2, 1).unfold(-2, 3, 2)[..., ::2]


def loss_without_merging(scores, *_):
    """Every choice of the frames that hold the labels 1, 1."""
    paths = [[1 if t in frames else 0 for t in range(4)] for frames in itertools.combinations(range(4), 2)]
    return -torch.stack([scores[range(4), 0, path].sum() for path in paths]).logsumexp(0)


PRODUCTS = [
    summing("matmul", X(N, 5, M), X(M, 7), like=torch.matmul),
    summing("bmm", X(N, 5, M), X(N, M, 7), like=torch.bmm),
    *(summing(f"nn.{name}_transpose", X(N, 5, M), X(N, 7, M), equals=lambda a, b: a @ b.mT)
      for name in ("matmul", "bmm")),
    summing("nn.linear", A, X(7, M), X(7), like=F.linear),
    summing("addmm", X(7), A, X(M, 7), beta=2, alpha=3, like=torch.addmm),
    summing("baddbmm", X(5, 7), X(N, 5, M), X(N, M, 7), like=torch.baddbmm),
    op("nn.quantize_groups", Given([[-4, 0.4, 1, 3], [1, 0, 0.25, -0.5]]), 4, 4, dtypes=FLOATS, gradient=False,
       widens=True,
       equals=lambda _: [torch.tensor([[[160, 233]], [[96, 200]]]), torch.tensor([[[0.5]], [[-0.125]]]).double()]),
    op("nn.dequantize_groups", X(N, 2, 5, dtype="int8"), X(N, 2, 1), dtypes=("float32",),
       equals=lambda codes, scales: (codes * scales).flatten(1)),
    summing("nn.quantized_linear", X(N, 10), X(7, 2, 5, dtype="int8"), X(7, 2, 1), X(7), dtypes=("float32",),
            equals=lambda x, codes, scales, bias: F.linear(x, (codes * scales).flatten(1), bias)),
    summing("nn.bilinear", A, X(N, 5), X(6, M, 5), X(6), like=F.bilinear),
    op("outer", X(N), X(M), like=torch.outer),
    op("cross", X(N, 3, M), X(1, 3, M), dim=1, like=torch.linalg.cross,
       scale=terms("two products cancel", cross_terms)),
    op("kron", X(N, 2, 3), X(2, M), like=torch.kron),
    summing("tensordot", X(N, 5, M), X(M, 2, 5), ([1, 2], [2, 0]), like=torch.tensordot),
    summing("tensordot", X(N, 5, M), X(5, M, 2), like=torch.tensordot, dtypes=WIDE),
    floats("attention.scaled_dot_product_attention", X(N, 2, M, 8), X(N, 2, M, 8), X(N, 2, M, 5), is_causal=True,
           like=F.scaled_dot_product_attention, scale=WEIGHTED_VALUES),
]  # fmt: skip

CONVOLUTIONS = [
    convolution("nn.conv1d", SIGNAL, X(5, 4, 4), X(5), 2, 3, like=F.conv1d),
    convolution("nn.conv2d", IMAGES, X(6, 2, 2, 3), X(6), (2, 1), (0, 2), (1, 2), 2, like=F.conv2d),
    convolution("nn.conv3d", VOLUMES, X(3, 2, 2, 3, 2), X(3), (1, 2, 3), 1, like=F.conv3d),
    wide_convolution("nn.conv1d", SIGNAL, X(5, 4, 4), padding="same_lower",
                     equals=lambda x, w: F.conv1d(F.pad(x, (2, 1)), w)),
    wide_convolution("nn.conv2d", IMAGES, X(6, 4, 2, 3), padding=((2, 1), (0, 2)),
                     equals=lambda x, w: F.conv2d(F.pad(x, (0, 2, 2, 1)), w)),
    op("nn.conv2d", X(N, 16, 5, 7, low=100, high=127), X(16, 16, 3, 3, low=-127, high=127), padding="same",
       like=F.conv2d, dtypes=("int8",)),
    convolution("nn.conv_transpose1d", SIGNAL, X(4, 5, 4), X(5), 3, 1, 2, like=F.conv_transpose1d),
    convolution("nn.conv_transpose2d", IMAGES, X(4, 3, 3, 2), X(6), 2, (1, 0), (0, 1), 2,
                like=F.conv_transpose2d),
    convolution("nn.conv_transpose3d", VOLUMES, X(2, 3, 2, 2, 3), dilation=2, like=F.conv_transpose3d),
    wide_convolution("nn.conv_transpose2d", IMAGES, X(4, 3, 3, 1), stride=2, padding="same",
                     equals=lambda x, w: F.pad(F.conv_transpose2d(x, w, stride=2), (0, 1, 0, -1))),
]  # fmt: skip

POOLING = [
    *(op(f"nn.max_pool{n}d", x, 3, 2, 1, like=getattr(F, f"max_pool{n}d")) for n, x in WINDOWS.items()),
    *(summing(f"nn.avg_pool{n}d", x, 2, like=getattr(F, f"avg_pool{n}d")) for n, x in WINDOWS.items()),
    *(
        op(f"nn.pool{n}d", x, 2, "minimum", equals=lambda x, n=n: -getattr(F, f"max_pool{n}d")(-x, 2))
        for n, x in WINDOWS.items()
    ),
    wide("nn.max_pool2d", IMAGES, (2, 3), (3, 1), 1, 2, return_indices=True, like=F.max_pool2d),
    wide("nn.max_pool2d", IMAGES, 2, padding="same", equals=lambda x: F.max_pool2d(x, 2, ceil_mode=True)),
    wide("nn.avg_pool2d", IMAGES, 3, 2, 1, count_include_pad=False, like=F.avg_pool2d, scale=SUM),
    wide("nn.avg_pool1d", SIGNAL, 3, 2, ((0, 2),), equals=lambda x: F.avg_pool1d(F.pad(x, (0, 2)), 3, 2),
         scale=SUM),
    *(
        op(f"nn.max_unpool{n}d", x, n, call=functools.partial(unpooled, pool=resolve(f"nn.max_pool{n}d")), sizes=FILLED,
           like=functools.partial(unpooled, getattr(F, f"max_unpool{n}d"), pool=getattr(F, f"max_pool{n}d")))
        for n, x in WINDOWS.items()
    ),
    floats("nn.adaptive_avg_pool2d", IMAGES, (3, 4), like=F.adaptive_avg_pool2d, scale=SUM),
    summing("reduce_window", IMAGES, "add", (2, 2), (1, 2), ((1, 0), (0, 1)), (1, 2),
            equals=lambda x: windows_of(F.pad(x, (0, 1, 1, 0))).sum((-1, -2))),
    wide("reduce_window", X(N, 5), "maximum", (3,), base_dilation=2,
         equals=lambda x: x.repeat_interleave(2, 1)[:, 1:-1].unfold(1, 2, 1).amax(2)),
    wide("reduce_window", IMAGES, lambda a, b: a * b, (2, 2), (1, 2), dilation=(1, 2), init=1,
         equals=lambda x: windows_of(x).prod(-1).prod(-1)),
]  # fmt: skip

NORMS = [
    floats("nn.batch_norm", IMAGES, None, None, CHANNELS, CHANNELS, True, like=F.batch_norm, scale=CENTRED),
    wide("nn.batch_norm", IMAGES, CHANNELS, Positive(4), CHANNELS, CHANNELS, like=F.batch_norm, scale=CENTRED),
    floats("nn.layer_norm", IMAGES, (5, 7), X(5, 7), X(5, 7), like=F.layer_norm, scale=CENTRED),
    op(
        "nn.layer_norm",
        IMAGES,
        (5, 7),
        X(7),
        equals=lambda x, w: F.layer_norm(x, (5, 7)) * w,
        dtypes=("float32",),
        scale=CENTRED,
    ),
    floats("nn.group_norm", IMAGES, 2, CHANNELS, CHANNELS, like=F.group_norm, scale=CENTRED),
    floats("nn.instance_norm", IMAGES, equals=lambda x: F.group_norm(x, 4), scale=CENTRED),
    floats("nn.local_response_norm", X(N, 6, M), 4, 0.5, 0.75, 2, like=F.local_response_norm),
    floats("normalize", A, like=F.normalize),
    wide("normalize", IMAGES, 1, (2, 3), like=F.normalize),
    floats("nn.cosine_similarity", A, X(M), like=F.cosine_similarity, scale=SUM),
    floats("nn.pairwise_distance", A, X(M), 3, like=F.pairwise_distance),
]

CLASSES, SHARES = Index(N, high=5), Positive(5)
LABELS, FRAMES, LENGTHS = ([1, 1, 2], [3, 2, 0], [2, 0, 0]), (7, 5, 6), (3, 2, 0)
TARGETS = [Rows(*rows, dtype="int32") for rows in (LABELS, FRAMES, LENGTHS)]
LOSSES = [
    floats("nn.cross_entropy_loss", X(N, 5), CLASSES, SHARES, like=F.cross_entropy, sizes=FILLED),
    wide("nn.cross_entropy_loss", X(N, 5, M), Index(N, M, high=5), ignore_index=2, reduction="none",
         like=F.cross_entropy),
    floats("nn.nll_loss", X(N, 5), CLASSES, reduction="sum", like=F.nll_loss, scale=SUM),
    floats("nn.mse_loss", A, A, reduction="none", like=F.mse_loss),
    floats("nn.l1_loss", A, A, like=F.l1_loss),
    floats("nn.smooth_l1_loss", A, A, reduction="sum", beta=2, like=F.smooth_l1_loss),
    floats("nn.huber_loss", A, A, reduction="none", delta=2, like=F.huber_loss),
    floats("nn.kl_div", A, CHANCES, reduction="batchmean", like=F.kl_div),
    floats("nn.bce_loss", CHANCES, CHANCES, Positive(M), reduction="none", like=F.binary_cross_entropy),
    floats("nn.binary_cross_entropy", CHANCES, CHANCES, Positive(M), reduction="none", like=F.binary_cross_entropy),
    floats("nn.binary_cross_entropy_with_logits", A, CHANCES, pos_weight=Positive(M),
           like=F.binary_cross_entropy_with_logits),
    floats("ctc_loss", X(7, N, 4, high=0), *TARGETS, reduction="none", like=F.ctc_loss, sizes=FILLED, host="always"),
    wide("ctc_loss", X(3, 2, 4, high=0), Given([1, 1, 1, 2], "int32"), Given([3, 2], "int32"), Given([3, 1], "int32"),
         3, "sum", True, like=F.ctc_loss),
    wide("ctc_loss", X(4, 1, 3, high=0), Given([[1, 1]], "int32"), Given([4], "int32"), Given([2], "int32"),
         merge_repeated=False, equals=loss_without_merging),
]  # fmt: skip

FAMILIES = {"Products": PRODUCTS, "Convolutions": CONVOLUTIONS, "Pooling": POOLING, "Norms": NORMS, "Losses": LOSSES}
