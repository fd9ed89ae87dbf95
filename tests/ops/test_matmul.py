import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import check, check_gradients, counting, launches, noise, var

SHAPES = [
    ((5, 19), (19, 7)),
    ((19,), (19,)),
    ((19,), (2, 19, 7)),
    ((2, 5, 19), (19,)),
    ((2, 3, 5, 19), (19, 7)),
    ((5, 19), (3, 19, 7)),
    ((2, 1, 5, 19), (3, 19, 1)),
    ((5, 0), (0, 7)),
    ((0, 19), (19, 7)),
]


@pytest.mark.parametrize(("left", "right"), SHAPES)
def test_shapes_follow_numpy(left, right):
    a, b = noise(*left), noise(*right, seed=1)
    check(var(a) @ var(b), a @ b)
    check_gradients(jt.matmul, a, b, order=1)


@pytest.mark.parametrize(
    ("dtype", "result"), [("float16", "float16"), ("float32", "float32"), ("int8", "int32"), ("int64", "int64")]
)
def test_dtypes(dtype, result):
    a, b = noise(2, 5, 33, dtype=dtype), noise(33, 6, seed=1, dtype=dtype)
    check(var(a) @ var(b), a.astype("float64") @ b.astype("float64"), result)


def test_a_vector_times_a_batch():
    check(var(counting(2)) @ var(counting(2, 2, 2)), [[2, 3], [6, 7]])


def test_linear():
    x, weight, bias = noise(2, 3, 5), noise(4, 5), noise(4)
    check(nn.linear(var(x), var(weight), var(bias)), x @ weight.T + bias)
    check(nn.matmul_transpose(var(x), var(x)), x @ x.swapaxes(1, 2))
    check_gradients(nn.linear, x, weight, bias)


def test_errors():
    with pytest.raises(ValueError, match=r"matmul: shapes \[2, 3\] and \[4, 5\] .* inner sizes are 3 and 4"):
        jt.zeros(2, 3) @ jt.zeros(4, 5)
    with pytest.raises(ValueError, match=r"matmul: .* leading axes"):
        jt.zeros(2, 1, 3) @ jt.zeros(4, 3, 5)
    with pytest.raises(ValueError, match=r"bmm: .* three axes"):
        jt.bmm(jt.zeros(2, 3), jt.zeros(3, 5))
    with pytest.raises(ValueError, match=r"linear: bias has shape \[3\]; expected \[4\]"):
        nn.linear(jt.zeros(2, 3), jt.zeros(4, 3), jt.zeros(3))


def on_the_cpu(count, otherwise):
    return otherwise if jt.flags.use_cuda else count


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("terms", "depth", "kernels"), [(2, 5, 1), (9, 20, 1), (20, 128, 3), (3, 129, 3)])
def test_a_sum_of_shallow_products_is_one_matmul_of_bounded_depth(terms, depth, kernels, dtype):
    a, b = noise(terms, depth, 30), noise(terms, depth, 21, seed=1)
    x, y = var(a, dtype).stop_grad(), var(b, dtype).stop_grad()
    total = x[0].t() @ y[0]
    for k in range(1, terms):
        total = x[k].t() @ y[k] + total if k % 2 else total + x[k].t() @ y[k]
    launched = launches(total)
    assert launched == on_the_cpu(kernels, launched)
    check(total, np.einsum("tki,tkj->ij", a, b), tolerance=1e-4)


def test_products_that_are_held_reread_or_turned_differently_keep_their_own_values():
    a, b, c = (noise(16, 16, seed=seed) for seed in range(3))
    x, y, z = (var(data).stop_grad() for data in (a, b, c))
    held, twice = x @ y, y @ z
    partial = x @ z + z @ x
    sums = [held + x @ x, twice + twice + y @ y, (x @ y).t() + y @ z + (z @ z).t() + (z @ y).t(), partial + y @ x]
    del twice
    jt.sync([*sums, partial])
    expected = [a @ b + a @ a, 2 * b @ c + b @ b, (a @ b + c @ c + c @ b).T + b @ c, a @ c + c @ a + b @ a]
    for got, want in zip([*sums, held, partial], [*expected, a @ b, a @ c + c @ a], strict=True):
        check(got, want, tolerance=1e-4)


@pytest.mark.parametrize(("batch", "width"), [(1, 24), (13, 24), (13, 350)])
@pytest.mark.parametrize("layer", [nn.linear, jt.matmul])
def test_an_unrolled_recurrence_and_its_gradients(layer, batch, width):
    """Its steps share each packed weight, and its weights' gradients are sums of products."""
    steps, turn = 5, np.transpose if layer is nn.linear else np.asarray
    for seed in (0, 10):  # The second run replays the plan with other weights.
        xs, start = noise(steps, batch, width, seed=seed), noise(batch, width, seed=seed + 1)
        u, w = (noise(width, width, seed=seed + k) / width**0.5 for k in (2, 3))
        states = [start]
        for x in xs:
            states.append(np.tanh(x @ turn(u) + states[-1] @ turn(w)))
        upstream, slopes = np.ones_like(start), []
        for state in states[:0:-1]:
            slopes.insert(0, upstream * (1 - state**2))
            upstream = slopes[0] @ turn(w).T

        inputs, h, weights = var(xs, "float32"), var(start, "float32"), [var(u, "float32"), var(w, "float32")]
        for t in range(steps):
            h = jt.tanh(layer(inputs[t], weights[0]) + layer(h, weights[1]))
        gradients = jt.grad(h.sum(), weights)
        jt.sync([h, *gradients])
        check(h, states[-1], tolerance=1e-4)
        for gradient, read in zip(gradients, (xs, states[:-1]), strict=True):
            check(gradient, turn(np.einsum("tbi,tbj->ij", read, slopes)), tolerance=1e-4)
