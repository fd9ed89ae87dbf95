from collections import deque

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import DTYPES, check, check_gradients, counting, launches, noise, same, var

CUBE = noise(3, 4, 11)

MOVES = {
    "reverse axes": (lambda x: x.transpose(), np.transpose),
    "swap axes": (lambda x: x.transpose(0, 1).reshape(2, -1), lambda x: x.swapaxes(0, 1).reshape(2, -1)),
    "broadcast": (lambda x: x.broadcast((2, 3, 5, 4, 11), [0, -3]), lambda x: np.tile(x[:, None], (2, 1, 5, 1, 1))),
    "circular crop": (lambda x: nn.pad(x, (-1, 2), "circular"), lambda x: np.dstack([x[..., 1:], x[..., 1:3]])),
    "concat": (lambda x: jt.concat([x, x[:, :1] * 2, x], -2), lambda x: np.hstack([x, x[:, :1] * 2, x])),
    "long stack": (lambda x: jt.stack(x.unbind(2)[::-1], 1), lambda x: x[..., ::-1].swapaxes(1, 2)),
    "split": (lambda x: jt.concat(x.split([2, 0, 9], 2)[::-1], 2), lambda x: np.roll(x, -2, 2)),
}


@pytest.mark.parametrize("name", MOVES)
def test_values_and_gradients(name):
    move, reference = MOVES[name]
    same(move(var(CUBE)), reference(CUBE))
    check_gradients(move, CUBE, order=2 if name in ("concat", "long stack", "broadcast") else 1)


def test_the_parts_to_join_may_be_in_a_deque():
    frames = deque(map(var, CUBE), maxlen=2)
    same(jt.concat(frames, 1), np.hstack(CUBE[1:]))
    same(jt.stack(frames), CUBE[1:])
    with pytest.raises(TypeError):
        jt.concat(deque([frames[0], "text"]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    data = noise(19, 21, dtype=dtype)
    same(jt.concat([var(data).transpose(), var(data.T)[::-2]]), np.concatenate([data.T, data.T[::-2]]))


@pytest.mark.parametrize(
    ("shape", "call", "expected"),
    [
        ((2, 1), lambda x: x.broadcast((1, 3)), (2, 3)),
        ((2, 3), lambda x: x.broadcast((3,)), (2, 3)),
        ((2, 1), lambda x: x.expand(4, -1, 3), (4, 2, 3)),
        ((3,), lambda x: x.broadcast((2, 3, 4), [0, 2]), (2, 3, 4)),
        ((3,), lambda x: x.broadcast((2, 3, 4), [2]), (2, 3, 4)),
        ((1,), lambda x: x.broadcast((0, 2)), (0, 2)),
        ((1,), lambda x: x.squeeze(), (1,)),
        ((1, 2, 1), lambda x: x.squeeze(), (2,)),
        ((2,), lambda x: x.unsqueeze(-1), (2, 1)),
        ((2, 3), lambda x: x.repeat(2), (2, 6)),
        ((2, 3), lambda x: x.repeat(0, 1), (0, 3)),
        ((0, 3), lambda x: x.reshape(-1, 6).transpose().roll(1, 1).flip(0), (6, 0)),
        ((0, 3), lambda x: nn.pad(x, (0, 0, 1, 1)), (2, 3)),
        ((2, 3), lambda x: jt.concat([jt.zeros(0), x, jt.zeros(2, 0)], 1), (2, 3)),
        ((1,), lambda x: jt.stack([x, x, x]), (3, 1)),
    ],
)
def test_shapes(shape, call, expected):
    assert call(jt.zeros(shape)).numpy().shape == expected


def test_parts():
    x = var(counting(7))
    assert [part.numpy().tolist() for part in x.split(3)] == [[0, 1, 2], [3, 4, 5], [6]]
    assert [len(part) for part in x.chunk(6)] == [2, 2, 2, 1]
    assert [len(part) for part in x.chunk(1)] == [7]
    check(x.narrow(0, -3, 2), [4, 5])
    check(var(counting(2, 2)).roll(1), [[2, 3], [0, 1]])


def test_a_short_concat_fuses_with_its_reader():
    a, b = noise(8, 20), noise(8, 12)
    total = jt.concat([var(a).exp(), var(b)], 1).sum(1)
    assert launches(total) == 1
    check(total, np.exp(a).sum(1) + b.sum(1))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.reshape(4, 2), ValueError, r"reshape: the 6 elements of shape \[2, 3\] do not fit shape \[4, 2\]"),
        (lambda x: x.reshape(-1, -1), ValueError, "reshape: .* more than one"),
        (lambda x: x.squeeze(0), ValueError, "squeeze: axis 0 .* has size 2"),
        (lambda x: x.permute((0, 0)), ValueError, r"permute: \[0, 0\]"),
        (lambda x: x.broadcast((4, 3)), ValueError, r"broadcast: shapes \[2, 3\] and \[4, 3\]"),
        (lambda x: x.flip(2), IndexError, "flip: dim 2"),
        (lambda x: x.repeat(-1), ValueError, "repeat: a count of -1"),
        (lambda x: nn.pad(x, (3, 0), "reflect"), ValueError, "pad: a reflect width of 3"),
        (lambda x: nn.pad(x, (1,)), ValueError, "pad: widths"),
        (lambda x: jt.concat([x, x.transpose()]), ValueError, r"concat: shapes \[2, 3\] and \[3, 2\]"),
        (lambda x: jt.concat([]), ValueError, "concat: there is nothing"),
        (lambda x: jt.stack([x, x[0]]), ValueError, "stack: shapes"),
        (lambda x: x.split([1, 2]), ValueError, r"split: sizes \[1, 2\]"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(jt.zeros(2, 3))


@pytest.mark.parametrize(
    ("mode", "theirs"),
    [("reflect", "reflect"), ("symmetric", "symmetric"), ("replicate", "edge"), ("circular", "wrap")],
)
@pytest.mark.parametrize("widths", [(0, 0), (0, 3), (1, 1), (36, 19)])
def test_padding_rows_of_several_vectors(mode, theirs, widths):
    data = noise(2, 5, 37, dtype="float32")
    check(nn.pad(var(data), (*widths, 2, 1), mode), np.pad(data, ((0, 0), (2, 1), widths), theirs))
