"""Shapes, subscripts and the meta-operators."""

import numpy as np
import pytest

import jute as jt

from .support import CUBE, MASK, ROW, SPARSE, SQUARE, A, B, cases, check, gradient, refusals, v

PICKS = np.int32([[2, 0], [1, 1]])
SPOTS = np.int32([[2, 0], [0, 1]])


@cases(
    ("flatten", lambda: (v(CUBE).flatten(), jt.flatten(input=v(CUBE), start_dim=0, end_dim=1)),
     (CUBE.ravel(), CUBE.reshape(6, 4))),
    ("outer", lambda: jt.outer(x=v(A[0]), y=v(ROW)), np.outer(A[0], ROW)),
    ("outer:sequences", lambda: jt.outer(A[0], ROW.tolist()), np.outer(A[0], ROW)),
    ("permute", lambda: (jt.permute(v(CUBE), 2, 0, 1), v(CUBE).permute((2, 0, 1)), jt.permute(x=v(A))),
     (CUBE.transpose(2, 0, 1), CUBE.transpose(2, 0, 1), A.T)),
    ("reshape", lambda: (jt.reshape(v(CUBE), (4, -1)), v(CUBE).reshape(8, 3)),
     (CUBE.reshape(4, 6), CUBE.reshape(8, 3))),
    ("squeeze", lambda: (jt.squeeze(v(A[None, :, None])), jt.squeeze(x=v(A[None, :, None]), dim=-2)), (A, A[None])),
    ("transpose", lambda: (jt.transpose(x=v(CUBE)), v(CUBE).transpose(2, 0, 1)), (CUBE.T, CUBE.transpose(2, 0, 1))),
    ("transpose:two_axes", lambda: v(CUBE).transpose(0, -1), CUBE.swapaxes(0, -1)),
    ("unsqueeze", lambda: (jt.unsqueeze(x=v(A), dim=1), v(A).unsqueeze(-1)), (A[:, None], A[..., None])),
    ("view", lambda: (jt.view(v(CUBE), (-1, 2)), v(CUBE).view(24)), (CUBE.reshape(12, 2), CUBE.ravel())),
    ("Var.broadcast", lambda: jt.broadcast(v(A), shape=(2, 4, 3), dims=[1]), A[:, None].repeat(4, 1)),
    ("Var.broadcast:to_var", lambda: (v(A).broadcast(v(CUBE), dims=[2]), v(A[0]).broadcast_var(v(B))),
     (A[..., None].repeat(4, 2), A[[0, 0]])),
    # Row i is dropped if a kept row j has a larger second column.
    ("Var.candidate", lambda: jt.candidate(v([[0, 2], [1, 1], [2, 6], [3, 4], [4, 6]]), fail_cond="@x(j,1)>@x(i,1)",
                                           dtype="int32"), [0, 2, 4]),
    ("Var.fuse_transpose", lambda: (jt.fuse_transpose(v(CUBE), axes=(1, 2, 0)), v(A).fuse_transpose()),
     (CUBE.transpose(1, 2, 0), A.T)),
    ("Var.reindex", lambda: v(A).reindex([3, 2], ["i1", "xshape1-1-i0"]), A.T[::-1]),
    ("Var.reindex:overflow", lambda: jt.reindex(v(ROW), shape=[7], indexes=["i0-1"], overflow_value=-9,
                                                overflow_conditions=["i0==3"]), [-9, 4, -1, -9, 0.5, 7, -9]),
    ("Var.reindex:extras", lambda: v(A).reindex([2, 2], ["i0", "@e0(i0,i1)"], extras=[v(PICKS)]),
     np.take_along_axis(A, PICKS, 1)),
    ("Var.reindex:gradient", lambda: gradient(lambda x: x.reindex([3, 3], ["i0+i1"]), ROW), [1.0, 2, 3, 2, 1]),
    ("Var.reindex_reduce", lambda: v(ROW).reindex_reduce("maximum", [3], ["i0/2"]), [4, 2.5, 7]),
    ("Var.reindex_reduce:keywords", lambda: jt.reindex_reduce(
        v(ROW), op="add", shape=[3], indexes=["@e0(i0)"], overflow_conditions=["i0==1"], extras=[v([2, 0, 2, 0, 5])]),
     [0.5, 0, 6.5]),
    ("Var.reindex_reduce:gradient",
     lambda: gradient(lambda x: x.reindex_reduce("add", [2], ["i0/2"]) * v([3.0, 5.0]), ROW), [3.0, 3, 5, 5, 0]),
    ("Var.setitem", lambda: v(A).setitem(slice(1, 2), v(B[0])), np.stack([A[0], B[0]])),
    ("Var.setitem:op", lambda: jt.setitem(v(ROW), slice(0, 5, 2), v(A[0]), op="add"), [2.5, -1, 2.75, 0.5, 9]),
    ("misc.chunk", lambda: jt.misc.chunk(x=v(A), chunks=2, dim=-1), (A[:, :2], A[:, 2:])),
    ("misc.chunk:one", lambda: v(A).chunk(1), (A,)),
    ("misc.chunk:fewer", lambda: v(np.arange(7.0)).chunk(6), ([0.0, 1], [2.0, 3], [4.0, 5], [6.0])),
    ("misc.cross", lambda: (jt.misc.cross(v(A), v(B)), jt.cross(input=v(A.T.copy()), other=v(B.T.copy()), dim=0)),
     (np.cross(A, B), np.cross(A, B).T)),
    ("misc.diag", lambda: (jt.misc.diag(x=v(ROW), diagonal=1), jt.diag(v(SQUARE), -1), v(SQUARE).diag()),
     (np.diag(ROW, 1), np.diag(SQUARE, -1), np.diag(SQUARE))),
    ("misc.expand", lambda: (jt.misc.expand(v(A[:, :1].copy()), -1, 4), v(A[:1]).expand((5, 3))),
     (A[:, [0] * 4], A[[0] * 5])),
    ("misc.flip", lambda: (v(A).flip(), jt.misc.flip(x=v(A), dim=-1), v(A).flip((0, 1))),
     (A[::-1], A[:, ::-1], A[::-1, ::-1])),
    ("misc.flip:negative_tuple", lambda: v(A).flip((0, -1)), A[::-1, ::-1]),
    ("misc.gather", lambda: jt.misc.gather(x=v(A), dim=1, index=v(PICKS)), np.take_along_axis(A, PICKS, 1)),
    ("misc.index_select", lambda: jt.misc.index_select(v(SQUARE), 0, v([2, 0])), SQUARE[[2, 0]]),
    ("misc.index_select:inner_dim", lambda: jt.index_select(v(SQUARE), 1, v([2, 0])), SQUARE[:, [2, 0]]),
    ("misc.index_select:keywords", lambda: jt.index_select(x=v(SQUARE), dim=0, index=v([2, 0])), SQUARE[[2, 0]]),
    ("misc.nonzero", lambda: (jt.misc.nonzero(x=v(SPARSE)), v(SPARSE[0]).nonzero()), (np.argwhere(SPARSE), [[1], [2]])),
    ("misc.repeat", lambda: (jt.misc.repeat(v(A), 2, 3), v(A).repeat((2, 1, 2))),
     (np.tile(A, (2, 3)), np.tile(A, (2, 1, 2)))),
    # The manual says that one count repeats every axis. Jittor repeats the last.
    ("misc.repeat:one_count", lambda: v(A).repeat(2), np.tile(A, 2)),
    ("misc.repeat_interleave", lambda: (jt.misc.repeat_interleave(x=v(A), repeats=3, dim=0), v(A).repeat_interleave(2)),
     (A.repeat(3, 0), A.repeat(2))),
    ("misc.roll", lambda: jt.misc.roll(x=v(CUBE), shifts=(1, -1), dims=(1, 2)), np.roll(CUBE, (1, -1), (1, 2))),
    # The manual says that the default is the last axis. Jittor rolls the first.
    ("misc.roll:default_dim", lambda: v(SQUARE).roll(1), np.roll(SQUARE, 1, 0)),
    ("misc.scatter", lambda: jt.misc.scatter(x=v(A), dim=1, index=v(SPOTS), src=v(B)),
     [[-0.5, 0.25, 2], [1.5, 4, 1.25]]),
    ("misc.scatter:add", lambda: v(A).scatter(1, v(PICKS), v(B), reduce="add"), [[-2, 0.25, 4], [0.75, 2.25, 1.25]]),
    ("misc.scatter:multiply", lambda: v(A).scatter(1, v(PICKS), v(B), "multiply"),
     [[0.75, 0.25, 4], [0.75, -19.5, 1.25]]),
    ("misc.split", lambda: (jt.misc.split(d=v(CUBE), split_size=[1, 3], dim=-1), v(ROW).split(2)),
     ((CUBE[..., :1], CUBE[..., 1:]), (ROW[:2], ROW[2:4], ROW[4:]))),
    ("misc.stack", lambda: (jt.stack([v(A), v(B)]), jt.misc.stack(x=[v(A), v(B)], dim=2)),
     (np.stack([A, B]), np.stack([A, B], 2))),
    ("misc.t", lambda: (v(A).t(), jt.misc.t(x=v(CUBE))), (A.T, CUBE.swapaxes(1, 2))),
    ("misc.tril", lambda: (v(SQUARE).tril(), jt.misc.tril(input=v(CUBE), diagonal=-1)),
     (np.tril(SQUARE), np.tril(CUBE, -1))),
    ("misc.triu", lambda: (v(SQUARE).triu(), jt.misc.triu(input=v(CUBE), diagonal=1)),
     (np.triu(SQUARE), np.triu(CUBE, 1))),
    ("misc.triu_:function", lambda: jt.misc.triu_(x=v(A), diagonal=1), np.triu(A, 1)),
    ("misc.unbind", lambda: (v(A).unbind(), jt.misc.unbind(x=v(A), dim=-1)), (tuple(A), tuple(A.T))),
    ("misc.view_as", lambda: jt.misc.view_as(x=v(A), y=jt.zeros(3, 2)), A.reshape(3, 2)),
)  # fmt: skip
def test_values(call, want):
    check(call(), want)


@refusals(
    ("reshape:wrong_count", lambda: v(A).reshape(4, 2)),
    ("squeeze:long_axis", lambda: v(A).squeeze(0)),
    ("misc.view_as:wrong_count", lambda: v(A).view_as(v(SQUARE))),
)
def test_bad_arguments_are_refused(call):
    with pytest.raises((ValueError, IndexError)):
        call()


def test_index_add_in_place():
    x = v(SQUARE)
    jt.misc.index_add_(x=x, dim=0, index=v([2, 0]), tensor=v(A))
    check(x, np.stack([SQUARE[0] + A[1], SQUARE[1], SQUARE[2] + A[0]]))


def test_index_add_in_place_repeated_index():
    x = v(SQUARE)
    x.index_add_(0, v([1, 1]), v(A))
    check(x, np.stack([SQUARE[0], SQUARE[1] + A[0] + A[1], SQUARE[2]]))


def test_index_fill_in_place():
    # Despite its name it leaves x alone, in the manual as in Jittor.
    x = v(SQUARE)
    filled = jt.misc.index_fill_(x=x, dim=1, indexs=v([2, 0]), val=-4)
    check((filled, x), (np.where([True, False, True], -4, SQUARE), SQUARE))


def test_triu_in_place():
    # The manual's example leaves x alone. Jittor's method works in place.
    x = v(SQUARE)
    check((x.triu_(diagonal=-1), x), (np.triu(SQUARE, -1),) * 2)


@cases(
    ("Var.assign:operand_names", lambda: (v(A).assign(v=v(B)), v(A).update(v=v(B)), v(A).swap(v=v(B))), (B, B, B)),
    ("Var.reindex:operand_names", lambda: (jt.reindex(x=v(ROW), shape=[2], indexes=["i0"]),
                                           jt.reindex_reduce(y=v(ROW), op="add", shape=[2], indexes=["i0"])),
     (ROW[:2],) * 2),
    ("Var.setitem:operand_names", lambda: jt.setitem(x=v(A), slices=slice(1, 2), y=v(B[0])), np.stack([A[0], B[0]])),
    ("Var.sum:operand_names", lambda: (jt.sum(x=v(A), dim=0), jt.reduce(x=v(A), op="add", dim=0)), (A.sum(0),) * 2),
    ("Var.where:operand_names", lambda: [f(cond=v(MASK), x=v(A), y=v(B)) for f in (jt.where, jt.ternary)],
     (np.where(MASK, A, B),) * 2),
)  # fmt: skip
def test_operands_by_keyword(call, want):
    check(call(), want)
