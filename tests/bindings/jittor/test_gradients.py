"""Gradients, their scopes and hooks, and custom operators."""

import numpy as np
import pytest

import jute as jt

from .support import ROW, UNIT, A, B, cases, check, gradient, v


@cases(
    ("detach", lambda: (jt.detach(x=v(A)), gradient(lambda x: x * jt.detach(x), A)), (A, A)),
    ("Var.detach", lambda: (v(A).detach(), gradient(lambda x: x * x.detach(), A)), (A, A)),
    ("Var.stop_grad", lambda: gradient(lambda x: x * (x + v(B)).stop_grad(), A), A + B),
    ("Var.clone:gradient", lambda: gradient(lambda x: x.clone() * v(B), A), B),
)
def test_where_gradients_flow(call, want):
    check(call(), want)


def test_grad():
    x, y, unused = v(A), v(B), v(ROW)
    loss = (x * x * y).sum()
    check(jt.grad(loss=loss, targets=[x, y, unused], retain_graph=True), (2 * A * B, A * A, ROW * 0))
    check(jt.grad(jt.grad(loss, x).sum(), y), 2 * A)


@pytest.mark.parametrize("name", ["detach_inplace", "start_grad"])
def test_a_stopped_var_restarts(name):
    x = v(A).stop_grad()
    getattr(x, name)()
    assert not x.is_stop_grad()
    check((x, jt.grad((x * v(B)).sum(), x)), (A, B))


def test_no_grad():
    x = v(A)
    with jt.no_grad():
        inside = x * v(B)
    decorated = jt.no_grad()(lambda: x * v(B))()
    assert [y.is_stop_grad() for y in (inside, decorated, x * v(B))] == [True, True, False]
    check((inside, jt.grad((inside * x).sum(), x)), (A * B, A * B))


def test_enable_grad():
    x = v(A)
    with jt.no_grad():
        with jt.enable_grad():
            loss = (x * v(B)).sum()
        assert (x * x).is_stop_grad()
    check(jt.grad(loss, x), B)


def test_register_hook():
    x, seen = v(A), []
    y = x * v(B)
    jt.register_hook(v=y, hook=lambda g: g * v(A))
    z = y + v(B)
    z.register_hook(seen.append)
    check((jt.grad((z * v(B)).sum(), x), seen), (B * A * B, (B,)))


def test_function():
    class SumAndProduct(jt.Function):
        def execute(self, x, y):
            self.x, self.y = x, y
            return x + y, x * y

        def grad(self, of_sum, of_product):
            # Not the true gradient, so that the result shows that this ran.
            return of_sum + of_product * self.y, of_product * self.x * self.x

    x, y = v(A), v(B)
    total, product = SumAndProduct.apply(x, y)
    check((total, product), (A + B, A * B))
    check(jt.grad((total * v(UNIT) + product).sum(), [x, y]), (UNIT + B, A * A))


def test_function_none():
    seen = []

    class Pair(jt.Function):
        def execute(self, x, y, factor):
            return x * factor, y * factor

        def grad(self, first, second):
            seen.append(second)
            return first * v(B), None, None

    x, y = v(A), v(B)
    first, _second = Pair.apply(x, y, 3.0)
    check((first, jt.grad(first.sum(), [x, y]), seen), (A * 3, (B, B * 0), (None,)))


def test_code():
    x = v(ROW)
    y = jt.code(
        shape=x.shape,
        dtype=x.dtype,
        inputs=[x],
        cpu_src="for (int k = 0; k < in0_shape0; k++) @out(k) = k * @in0(k) * @in0(k);",
        cpu_grad_src=["for (int k = 0; k < in0_shape0; k++) @out(k) = 2 * k * @in0(k) * @dout(k);"],
    )
    k = np.arange(5)
    check((y, jt.grad((y * v(ROW + 1)).sum(), x)), (k * ROW * ROW, 2 * k * ROW * (ROW + 1)))


def test_code_two_outputs():
    source = """
        for (int r = 0; r < in0_shape0; r++) {
            int best = 0;
            for (int c = 1; c < in0_shape1; c++)
                if (std::fabs(@in0(r, c)) > std::fabs(@in0(r, best))) best = c;
            @out0(r) = @in0(r, best);
            @out1(r) = best;
        }
    """
    found = jt.code([(2,), (2,)], ["float32", "int32"], [v(A)], cpu_header="#include <cmath>", cpu_src=source)
    check(found, ([2.0, -3.25], [2, 1]))


def test_numpy_code():
    def forward(np, data):
        np.copyto(data["outputs"][0], np.sin(data["inputs"][0]) * data["inputs"][1])

    def backward_x(np, data):
        np.copyto(data["outputs"][0], data["dout"] * np.cos(data["inputs"][0]) * data["inputs"][1])

    def backward_y(np, data):
        np.copyto(data["outputs"][0], data["dout"] * data["f_outputs"][0] / data["inputs"][1])

    x, y = v(A), v(B)
    z = jt.numpy_code(shape=x.shape, dtype=x.dtype, inputs=[x, y], forward=forward, backward=[backward_x, backward_y])
    check(z, np.sin(A) * B)
    check(jt.grad((z * v(UNIT)).sum(), [x, y]), (UNIT * np.cos(A) * B, UNIT * np.sin(A)))
