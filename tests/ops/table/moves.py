import functools

import numpy as np
import torch
import torch.nn.functional as F

from .row import ALL, FLOATS, NUMBERS, ODD, WIDE, Given, Index, M, Mask, N, Rows, X
from .row import op as any_op
from .tolerance import SUM, terms

op = functools.partial(any_op, dtypes=ALL)
A, CUBE = X(N, M), X(N, 5, M)
MIDDLE = (slice(None), slice(1, None, 2))
POINTS = Given([[4, 0], [-1, 1], [2, 1], [0, 0]], "int32")


def padded_by_numpy(mode):
    return lambda x: np.pad(x.numpy(), ((0, 0), (3, 0), (2, 4)), mode)


def with_gaps(x):
    spaced = x.new_ones(len(x), 9)
    spaced[:, ::2] = x
    return F.pad(spaced, (-1, 2), value=1)


def reversed_starts(x, lengths):
    result = x.clone()
    for row, length in enumerate(lengths):
        result[row, :length] = x[row, :length].flip(0)
    return result


def blocks_to_batch(x):
    padded = F.pad(x, (1, 1, 0, 1))
    return torch.cat([padded[:, :, row::2, column::3] for row in range(2) for column in range(3)])


def batch_to_blocks(x):
    return x.view(2, 3, 2, 2, 2, 2).permute(2, 3, 4, 0, 5, 1).reshape(2, 2, 4, 6)[:, :, :-1, 1:-1]


def assigned(x, key, value):
    result = x.clone()
    result[key] = value
    return result


def for_rows(index):
    return index[..., None].expand(*index.shape, 4)


def segments(how, empty):
    def reference(x, ids):
        inside = (ids >= 0) & (ids < 4)
        rows = ids[inside, None].expand(-1, x.shape[-1])
        return x.new_full((4, x.shape[-1]), empty).scatter_reduce(0, rows, x[inside], how)

    return reference


SHAPES = [
    op("reshape", CUBE, (5, M, N), like=torch.reshape),
    op("view_as", CUBE, X(5, M, N, dtype="bool"), like=torch.Tensor.view_as),
    op("flatten", CUBE, 1, like=torch.flatten),
    op("squeeze", X(N, 1, 1, M), (1, 2), like=torch.squeeze),
    op("unsqueeze", A, (-1, 0), like=lambda x, dims: np.expand_dims(x.numpy(), dims)),
    *(op(f"atleast_{n}d", X(M), A, CUBE, like=getattr(torch, f"atleast_{n}d")) for n in (1, 2, 3)),
    op("broadcast", A, (N, 2, M), [1], equals=lambda x: x[:, None].expand(-1, 2, -1)),
    op("expand", X(N, 1), 2, -1, M, like=torch.Tensor.expand),
    op("transpose", CUBE, (2, 0, 1), like=torch.permute),
    op("transpose", CUBE, 0, 1, like=torch.transpose, dtypes=WIDE),
    op("t", CUBE, equals=lambda x: x.mT),
    op("concat", [A, X(N, 2), A], 1, like=torch.cat),
    op("stack", [A, A], 1, like=torch.stack),
    op("split", CUBE, 2, 1, like=torch.split),
    op("split", CUBE, [2, 0, 3], 1, like=torch.split, dtypes=WIDE),
    op("chunk", CUBE, 2, 1, like=torch.chunk),
    op("unbind", X(N, 2, M), 1, like=torch.unbind),
    op("narrow", CUBE, 1, -3, 2, like=torch.narrow),
]

REARRANGING = [
    op("flip", CUBE, (0, -1), like=torch.flip),
    op("roll", CUBE, (1, -13), (1, -1), like=torch.roll),
    op("repeat", A, 2, 1, 3, like=torch.Tensor.repeat),
    op("repeat_interleave", A, 3, 1, like=torch.repeat_interleave),
    op("repeat_interleave", A, Rows(2, 0, 3, dtype="int32"), 0, like=torch.repeat_interleave, dtypes=WIDE),
    op("tril", CUBE, 2, like=torch.tril),
    op("triu", CUBE, -1, like=torch.triu),
    op("diag", X(N), -2, like=torch.diag),
    op("diag", X(M), 1, like=torch.diag, dtypes=WIDE),
    op("diagonal", CUBE, -1, 2, 1, like=torch.diagonal),
    op("block_diag", A, X(4), X(2, N), like=torch.block_diag),
    op("cartesian_prod", X(N), X(M), X(2), like=torch.cartesian_prod),
    op("reverse_sequence", X(N, 5), Rows(3, 0, 5, dtype="int32"), 1, equals=reversed_starts),
    op("nn.one_hot", Index(N, M, high=5), 5, like=F.one_hot, dtypes=("int32",)),
    op("nn.one_hot", Given([2, 0]), dim=0, on_value=0.75, off_value=0.25, dtypes=NUMBERS, gradient=False,
       equals=lambda x: F.one_hot(x.long()).T * 0.5 + 0.25),
    op("nn.pad", CUBE, (-1, 2, 3, 0), value=1, like=F.pad),
    *(
        op("nn.pad", X(N, 4, 7), (2, 4, 3, 0), mode, equals=padded_by_numpy(theirs), dtypes=WIDE)
        for mode, theirs in [("reflect",) * 2, ("symmetric",) * 2, ("replicate", "edge"), ("circular", "wrap")]
    ),
    op("nn.pad", X(N, 5), (-1, 2), value=1, interior=(1,), equals=with_gaps, dtypes=WIDE),
    op("nn.pixel_shuffle", X(N, 8, 3, M), 2, like=F.pixel_shuffle),
    op("nn.pixel_shuffle", X(N, 8, 3, 5), 2, "DCR", dtypes=WIDE,
       equals=lambda x: F.pixel_shuffle(x[:, [0, 2, 4, 6, 1, 3, 5, 7]], 2)),
    op("nn.pixel_unshuffle", X(3, 2, 4, 6), 2, like=F.pixel_unshuffle),
    op("nn.pixel_unshuffle", X(3, 2, 4, 6), 2, "DCR", dtypes=WIDE,
       equals=lambda x: F.pixel_unshuffle(x, 2)[:, [0, 4, 1, 5, 2, 6, 3, 7]]),
    op("nn.space_to_batch", X(N, 2, 3, 4), (2, 3), ((0, 1), (1, 1)), equals=blocks_to_batch),
    op("nn.batch_to_space", X(12, 2, 2, 2), (2, 3), ((0, 1), (1, 1)), equals=batch_to_blocks),
    op("nn.unfold", X(N, 2, 5, 6), (2, 3), (2, 1), 1, (1, 2), like=F.unfold),
    op("nn.fold", X(N, 12, 15), (5, 6), (2, 3), (2, 1), 1, (1, 2), like=F.fold, dtypes=NUMBERS, scale=SUM),
]  # fmt: skip

INDEXING = [
    op("getitem", CUBE, MIDDLE, like=torch.Tensor.__getitem__),
    op("getitem", CUBE, (slice(None), Index(4, 2, low=-5, high=5)), like=torch.Tensor.__getitem__, dtypes=WIDE),
    op("setitem", CUBE, MIDDLE, X(M), like=assigned),
    op("gather", CUBE, 1, Index(N, 7, M, high=5), like=torch.gather),
    op("scatter", X(N, 5), 1, Rows([4, 0], [1, 2], [0, 3], dtype="int32"), X(N, 2), like=torch.scatter),
    op("scatter", CUBE, 1, Index(N, 7, M, high=5), X(N, 7, M), "add", dtypes=WIDE, scale=SUM,
       equals=lambda x, index, source: x.scatter_add(1, index, source)),
    op("gather", X(N, 5, 4), 1, Index(N, 7, high=5), dtypes=WIDE, equals=lambda x, at: x.gather(1, for_rows(at))),
    op("scatter", X(5, 4), 0, Index(M, high=5), X(20, 4), "add", dtypes=WIDE, scale=SUM,
       equals=lambda x, at, new: x.scatter_add(0, for_rows(at), new)),
    op("scatter_add", CUBE, 1, Index(N, 7, M, high=5), X(N, 7, M), like=torch.scatter_add, dtypes=NUMBERS, scale=SUM),
    op("scatter_reduce", CUBE, 1, Index(N, 4, M, high=5), X(N, 4, M), "amax", like=torch.scatter_reduce,
       dtypes=NUMBERS),
    op("index_select", CUBE, 1, Index(7, high=5), like=torch.index_select),
    op("index_add", CUBE, 1, Index(7, high=5), X(N, 7, M), like=torch.index_add, dtypes=NUMBERS, scale=SUM),
    op("index_fill", CUBE, 1, Index(2, high=5), 1, like=torch.index_fill),
    op("take", X(5, M), Index(N, 2, low=-5, high=5), like=torch.take),
    op("take", CUBE, Given([-1, 4, 5, 0], "int32"), 1, "fill", 1, dtypes=WIDE,
       equals=lambda x, _: F.pad(x, (0, 0, 0, 1), value=1)[:, [5, 4, 5, 0]]),
    op("masked_select", A, Mask(M), like=torch.masked_select),
    op("nn.embedding", Index(N, 4, high=5), X(5, M), like=F.embedding),
    op("nn.embedding_bag", Index(N, 4, high=5), X(5, M), like=F.embedding_bag, dtypes=FLOATS, scale=SUM),
    op("gather_nd", X(5, 2, M), Index(N, 4, 2, high=2), equals=lambda x, at: x[at[..., 0], at[..., 1]]),
    op("gather_nd", X(5, 2, M), Given([3], "int32"), equals=lambda x, _: x[3], dtypes=WIDE),
    op("scatter_nd", X(5, 2, N), POINTS, X(4, N), equals=lambda x, at, new: assigned(x, tuple(at.T), new)),
    op("scatter_nd", X(5, M), Index(7, 1, high=5), X(7, M), "subtract", dtypes=WIDE,
       equals=lambda x, at, new: x.index_add(0, at[:, 0], -new),
       scale=terms(SUM.reason, lambda x, at, new: x.abs().index_add(0, at[:, 0], new.abs()))),
    op("segment_sum", CUBE, Index(N, 5, low=-1, high=5), 4, equals=segments("sum", 0), scale=SUM),
    *(
        op(f"segment_{name}", X(7, M), Given(ids, "int32"), 4, equals=segments(f"a{name}", empty), **options)
        for name, empty in [("max", -np.inf), ("min", np.inf)]
        for ids, options in [([3, 0, 1, 2, 9, 0, 3], {}), ([3, 0, 0, -1, 9, 0, 3], {"dtypes": WIDE, "gradient": False})]
    ),
    op("dynamic_slice", X(N, 5, 6), Given([1, 9, 1], "int32"), (N, 2, 3), equals=lambda x, _: x[:, 3:, 1:4]),
    op("dynamic_update_slice", X(N, 6), X(N, 2), Given([-1, 3], "int32"),
       equals=lambda x, new, _: assigned(x, np.s_[:, 3:5], new)),
    op("reindex", A, (N, M), ["i0", "i1-1"], 1, equals=lambda x: F.pad(x, (1, -1), value=1)),
    op("reindex_var", X(5, 6), [Index(N, M, high=5), Index(N, M, high=6)], equals=lambda x, i, j: x[i, j]),
    op("reindex_reduce", X(3, 6), "add", (3, 3), ["i0", "i1/2"], equals=lambda x: x[:, ::2] + x[:, 1::2],
       dtypes=NUMBERS, sizes=(ODD,)),
]  # fmt: skip

FAMILIES = {"Shapes, joining and splitting": SHAPES, "Rearranging": REARRANGING, "Gathering and scattering": INDEXING}
