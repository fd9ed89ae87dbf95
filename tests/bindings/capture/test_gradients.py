"""Gradients pass through a captured function."""

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import ROWS, close, replayed, rows


class Twice(jt.Function):
    def execute(self, x):
        return x + 0

    def grad(self, dout):
        return dout * 2


def squared_by_code(x):
    loop = "for (int i = 0; i < in0->num; i++) out0_p[i] = "
    return jt.code(
        x.shape, x.dtype, [x], cpu_src=loop + "in0_p[i] * in0_p[i];", cpu_grad_src=[loop + "2 * in0_p[i] * dout_p[i];"]
    )


@pytest.mark.filterwarnings("ignore:capture")
@pytest.mark.parametrize(
    "body",
    [
        lambda x, w: nn.softmax(x @ w, 1) * x[:, 1:4].exp(),
        lambda x, w: (x[:, :, None] * w[None]).sum(1).tanh(),
        lambda x, w: jt.linalg.inv(w.transpose() @ w + jt.init.eye(3)) * x.sum(),
        lambda x, w: squared_by_code(x) @ w,
        lambda x, w: Twice.apply(x).sqr() @ w,
        lambda x, w: jt.grad((x @ w).sin().sum(), x) * x.detach(),
    ],
)
def test_gradients_pass_through(body):
    w = jt.array(ROWS[:6, :3])
    captured = jt.capture(lambda x: body(x, w))
    for shift in range(3):
        source = rows(shift / 4)
        ours, theirs = (jt.grad(f(source * 0.5).sqr().sum(), [source, w]) for f in (captured, lambda x: body(x, w)))
        for actual, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-4, atol=1e-4)


def test_second_derivatives_pass_through_a_replay():
    cube = jt.capture(lambda x: x * x * x)
    cube(rows())
    x = rows(1)
    close(jt.grad(jt.grad(replayed(cube, x), x), x), 6 * (ROWS + 1))


def test_a_gradient_inside_follows_a_path_from_outside():
    w = jt.ones(6)
    slope = jt.capture(lambda x: jt.grad((x * w).sum(), w))
    for _ in range(2):
        close(slope(jt.array(ROWS[0])), ROWS[0])
    close(slope(w + 1), np.full(6, 3))
