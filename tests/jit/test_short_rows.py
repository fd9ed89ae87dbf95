"""Rows too short to fill vectors, and parts that are joined: which kernels they get, and that those are right."""

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.cpu_only("it is about the CPU's vectors")


@pytest.fixture(autouse=True, params=[8, 16])
def lanes(request):
    with jt.flag_scope(vector_lanes=request.param):
        yield


class Jute:
    exp, roll, concatenate = map(staticmethod, (jt.exp, jt.roll, jt.concat))


def softmax(m, x, axis):
    weights = m.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def smooth(m, x):
    x = m.exp(x[:, 2:] - x[:, :-2])
    return x[:, :, 2:] * x[:, :, 1:-1] + x[:, :, :-2]


# Each has a shape, and a formula for jute and NumPy alike.
SHORT = {
    "softmax": ((1003, 5), lambda m, x: [softmax(m, x, 1)]),
    "fewer rows than lanes": ((3, 6), lambda m, x: [softmax(m, x, 1)]),
    "softmax over a middle axis": ((301, 7, 5), lambda m, x: [softmax(m, x, 1)]),
    "a result that a later nest reads": ((517, 9), lambda m, x: [e := m.exp(x), e / e.sum(1, keepdims=True)]),
    "sums of rows and of columns": ((20_011, 5), lambda m, x: [(y := softmax(m, x, 1)), (y * x).sum(0)]),
    "slices": ((777, 11), lambda m, x: [m.exp(x[:, 1:6] - x[:, 6:]) * x[:, :1]]),
    "a slice of wide rows": ((333, 900), lambda m, x: [softmax(m, x[:, 895:], 1)]),
    "a roll": ((555, 6), lambda m, x: [m.exp(m.roll(x, 2, 1) - m.roll(x, -1, 1))]),
    "joined halves": ((555, 10), lambda m, x: [m.concatenate([m.exp(x[:, 5:]), -x[:, :5]], 1)]),
    "small matrices": ((203, 5, 5), lambda m, x: [m.exp(x) + x.transpose(0, 2, 1)]),
    "planes to channels": ((3, 5, 9000), lambda m, x: [m.exp(x).transpose(0, 2, 1)]),
    "a stencil on small images": ((70, 12, 7), lambda m, x: [smooth(m, x)]),
}


def check(formula, data):
    """Returns the source."""
    results = formula(Jute, jt.array(data, dtype=str(data.dtype)))
    source = jt.explain(*results)
    for got, expected in zip(jt.fetch_sync(results), formula(np, data.astype(np.float64)), strict=True):
        np.testing.assert_allclose(got, expected, rtol=0, atol=2e-5 * np.abs(expected).max())
    return source


def noise(shape, dtype="float32"):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("name", SHORT)
def test_short_rows_are_right(name):
    shape, formula = SHORT[name]
    source = check(formula, noise(shape))
    if jt.flags.vector_lanes == 16:
        assert "transpose_rows" in source


def test_short_rows_of_float64():
    assert "transpose_rows" in check(SHORT["softmax"][1], noise((1003, 5), "float64"))


def test_long_rows_are_not_transposed():
    assert "transpose_rows" not in check(SHORT["softmax"][1], noise((40, 64)))


def test_short_rows_compile_once_for_any_batch(counting):
    check(SHORT["softmax"][1], noise((50, 5)))
    with counting() as counted:
        for batch in 2, 15, 17, 129, 30_001:
            check(SHORT["softmax"][1], noise((batch, 5)))
    assert counted["kernels_compiled"] == counted["cache_hits"] == 0


def test_a_short_row_that_is_overwritten_is_read_first():
    data = noise((1003, 5))
    x = (jt.array(data) + 0).stop_grad().sync()
    with jt.no_grad():
        x = x / x.abs().sum(1, keepdims=True)
    np.testing.assert_allclose(x.numpy(), data / np.abs(data).sum(1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("coordinates", [32, 33, 129, 257])
def test_distances_between_all_pairs(coordinates):
    a, b = noise((70, coordinates)), noise((100, coordinates))[::-1] + 1
    nearest = (jt.array(a)[:, None] - jt.array(b)[None]).sqr().sum(2).min(1)
    np.testing.assert_allclose(nearest.numpy(), ((a[:, None] - b[None]) ** 2).sum(2).min(1), rtol=1e-5)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_each_piece_of_a_join_computes_only_its_own_part(axis):
    def formula(m, x):
        return [m.concatenate([x * 2, m.exp(x), -x], axis)]

    source = check(formula, noise((70, 66, 100)))
    assert "select(" not in source


@pytest.mark.parametrize("shift", [0, 1, 17, 50, 83, -1])
def test_rolls_by_any_shift(shift):
    check(lambda m, x: [m.roll(m.roll(x, shift, 1), -shift, 0) * x + m.roll(x, 3, 1)], noise((90, 100)))


@pytest.mark.parametrize("fields", [3, 5, 7, 13, 16, 21])
@pytest.mark.parametrize("segments", [3, 900])
def test_scatters_of_short_rows(fields, segments):
    rows, ids = noise((5003, fields)), np.random.default_rng(1).integers(0, segments, 5003, np.int32)
    expected = np.zeros((segments, fields))
    np.add.at(expected, ids, rows)
    np.testing.assert_allclose(jt.segment_sum(jt.array(rows), jt.array(ids), segments).numpy(), expected, atol=1e-3)


@pytest.mark.parametrize("fields", [7, 9, 32])
def test_fields_are_picked_computed_and_stacked_in_one_kernel(fields, counting):
    data = noise((1003, fields))
    x = jt.array(data)
    with counting() as counted:
        stacked = jt.stack([x[:, k].exp() * x[:, -1 - k] for k in range(7)], 1)
        np.testing.assert_allclose(stacked.numpy(), np.exp(data[:, :7]) * data[:, :-8:-1], rtol=1e-5)
    assert counted["kernels_launched"] == 1


def test_rotated_halves_are_written_where_they_are_joined():
    def formula(m, x):
        x = x.transpose(0, 2, 1, 3)
        a, b = x[..., :40], x[..., 40:]
        return [m.concatenate([a * m.exp(b) - b, b * m.exp(a) + a], 3)]

    assert check(formula, noise((2, 70, 65, 80))).count("// elementwise") == 1
