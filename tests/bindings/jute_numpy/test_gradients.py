"""`grad` and `value_and_grad`, against finite differences of the same function in NumPy."""

import numpy
import pytest

import jute as jt
import jute.numpy as np

START = numpy.random.default_rng(0).random((5, 5)) + numpy.eye(5)


def writes_through_views(np, x):
    u = x * 1
    inner = u[1:-1]
    for _ in range(3):
        inner += 0.1 * np.sin(u[2:] * u[:-2])
    u[u > 1] = np.sqrt(u[u > 1] - 1)
    return (u.T[::2] ** 2).sum()


def loops_over_elements(np, x):
    total = 0.0
    for i in range(5):
        for j in range(5):
            total = total * 0.9 + x[i, j] * x[j, i]
    return total


FUNCTIONS = [
    writes_through_views,
    loops_over_elements,
    lambda np, x: x.sum() * np.median(np.exp(np.arange(4.0))),
    lambda np, x: np.array([x.std(), x[[0, 2], 1].prod(), np.linalg.norm(x @ x), np.sort(x)[1, 1]]).sum(),
    lambda np, x: np.linalg.solve(x, x[0] ** 2).sum() + np.linalg.slogdet(x).logabsdet + np.linalg.svdvals(x)[1],
    lambda np, x: np.abs(np.fft.fft2(x))[1, 2] + np.interp(x[0], [0, 1, 3], x[1, :3]).sum() + np.cov(x)[0, 1],
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_gradient_matches_finite_differences(function):
    value, gradient = np.value_and_grad(lambda x: function(np, x))(np.array(START))
    steps = 1e-6 * numpy.eye(25).reshape(25, 5, 5)
    slopes = [(function(numpy, START + step) - function(numpy, START - step)) / 2e-6 for step in steps]
    numpy.testing.assert_allclose(value, function(numpy, START))
    numpy.testing.assert_allclose(gradient.ravel(), slopes, rtol=1e-5, atol=1e-7)


def test_nests_several_arguments_and_auxiliary_results():
    def loss(weights, scale):
        return (weights["w"] * weights["b"][0]).sum() * scale, "note"

    (by_weights, by_scale), note = np.grad(loss, (0, 1), has_aux=True)({"w": np.arange(3.0), "b": [2.0]}, 5.0)
    assert (by_weights["w"].tolist(), by_weights["b"], by_scale, note) == ([10, 10, 10], [15], 6, "note")


def test_a_gradient_has_a_gradient():
    assert np.grad(np.grad(lambda x: x**3 * np.stop_gradient(x)))(2.0) == 24


def test_history_is_kept_only_inside_grad(counting):
    x = np.array(START)
    with counting() as counted:
        results = np.exp(x) @ x, np.value_and_grad(lambda y: np.exp(y).sum())(x)
    assert counted["history_length"] == 0
    numpy.testing.assert_allclose(results[1][1], numpy.exp(START))


def test_a_gradient_passes_through_jutes_layers():
    gradient = np.grad(lambda x: np.asarray(jt.nn.softplus(jt.array(x))).sum())(np.array(START))
    numpy.testing.assert_allclose(gradient, 1 / (1 + numpy.exp(-START)))


@pytest.mark.parametrize("leave", [np.median, lambda x: numpy.asarray(x).sum(), lambda x: np.linalg.eigvals(x)[0].real])
def test_a_gradient_is_never_silently_lost_in_numpy(leave):
    with pytest.raises(TypeError, match="stop_gradient"):
        np.grad(lambda x: leave(x * 2))(np.array(START))


@pytest.mark.parametrize(("function", "argument"), [(lambda x: x, START), (np.sum, numpy.arange(3))])
def test_only_one_float_has_a_gradient_and_only_for_floats(function, argument):
    with pytest.raises(TypeError, match="grad: "):
        np.grad(function)(argument)
