"""`jt.capture` and `jt.export` serve jute.numpy's arrays."""

import numpy
import pytest

import jute as jt
import jute.numpy as np

GRID = numpy.random.default_rng(0).normal(size=(12, 5))


def step(xp, u, inner, dt):
    for _ in range(40):
        inner += dt * (u[2:] - 2 * inner + u[:-2])
    u[0, 0] = dt
    u[u > 1] = 1
    for row in u[:3]:
        row *= 1 - dt
    return (xp.float32(2) * u.astype("float32") * dt).T[1:], xp.sum(xp.array([u[1, 1], u[2, 2]])) * xp.sin(dt)


def test_writes_reach_views_and_a_new_float_records_nothing():
    ours, theirs = np.array(GRID), GRID.copy()
    inner, captured = ours[1:-1], jt.capture(step)
    for call, dt in enumerate([0.1, 0.2, 0.05]):
        before = jt.stats()["ops_recorded"]
        results = captured(np, ours, inner, dt)
        assert (jt.stats()["ops_recorded"] == before) == (call > 0)
        for actual, expected in zip((*results, ours), (*step(numpy, theirs, theirs[1:-1], dt), theirs), strict=True):
            numpy.testing.assert_allclose(numpy.asarray(actual), expected, rtol=1e-5, strict=True)


def test_a_gradient_and_a_solve_replay():
    slope = jt.capture(np.grad(lambda x: np.sum(np.sin(x) ** 2)))
    solution = jt.capture(lambda a: np.linalg.solve(a[:5], a[5]))
    for shift in range(3):
        a = GRID + shift
        numpy.testing.assert_allclose(numpy.asarray(slope(np.array(a))), numpy.sin(2 * a), atol=1e-12)
        numpy.testing.assert_allclose(numpy.asarray(solution(np.array(a))), numpy.linalg.solve(a[:5], a[5]))


@pytest.mark.parametrize("read", [lambda x: x if x[0, 0] > 0 else -x, np.unique, lambda x: x[x > 0], numpy.asarray])
def test_reading_a_value_raises(read):
    x = np.array(GRID)
    for _ in range(40):  # It becomes eager.
        x[0, 0] += 1
    with pytest.raises(RuntimeError, match="inside a captured"):
        jt.capture(read)(x)


@pytest.mark.cpu_only("the file has kernels for the CPU")
def test_an_exported_function_takes_and_gives_arrays(tmp_path):
    jt.export(lambda x: (x.T[1:], x.sum()), tmp_path / "f.jute", [(np.array(GRID)[2:],)], "native")
    part, total = jt.load_function(tmp_path / "f.jute")(np.array(GRID)[:10])
    assert isinstance(part, np.ndarray)
    numpy.testing.assert_array_equal(numpy.asarray(part), GRID[:10].T[1:], strict=True)
    numpy.testing.assert_allclose(numpy.asarray(total), GRID[:10].sum(), strict=True)
