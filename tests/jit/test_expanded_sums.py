"""A variance, and the sums of batch norm's gradient, take one pass over long columns and lose no accuracy by it."""

from itertools import product

import numpy as np
import pytest

import jute as jt

# No kernel holds a column this long between one sum and the next.
ROWS, COLUMNS = 20_000, 8


def noise(seed=0, shape=(ROWS, COLUMNS)):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def passes_over(size, results):
    """Computes `results`, and returns how many times `size` bytes the kernels read and wrote."""
    with jt.profile_scope(log_silent=1) as report:
        jt.sync(results)
    return round(sum(event.bytes_read + event.bytes_written for event in report.events) / size)


def by_hand(x, weight, bias):
    centred = x - x.mean(0, keepdims=True)
    return centred / ((centred * centred).mean(0, keepdims=True) + 1e-5).sqrt() * weight + bias


def built_in(x, weight, bias):
    return jt.nn.batch_norm(x, None, None, weight, bias, training=True)


def reference(a, weight, upstream):
    """Batch norm's output without its bias, and the gradients of its input, weight and bias, in float64."""
    a, upstream = np.float64(a), np.float64(upstream)
    deviation = np.sqrt(a.var(0) + 1e-5)
    unit = (a - a.mean(0)) / deviation
    of_input = (upstream - upstream.mean(0) - unit * (upstream * unit).mean(0)) * weight / deviation
    return unit * weight, of_input, (upstream * unit).sum(0), upstream.sum(0)


def hard_columns():
    a = noise()
    a[:, 1] = a[:, 1] * 0.1 + 1e3
    a[:, 2] = a[:, 2] * 1e3 - 1e7
    a[0, 3] = 1e9  # The first row is the pivot.
    a[777, 4] = -1e9
    a[0, 5], a[1:, 5] = 0, a[1:, 5] + 1e4
    a[: ROWS // 2, 6] += 1e4
    a[:, 7] *= 1e-15
    return a


@pytest.mark.parametrize("axes", [(0,), (0, 1)])
def test_a_variance_reads_its_terms_once(axes):
    a = noise(shape=(ROWS, 16))
    variance = jt.array(a).var(axes)
    assert passes_over(a.nbytes, [variance]) == 1
    np.testing.assert_allclose(variance.numpy(), np.float64(a).var(axes), rtol=1e-6)


def test_a_large_mean_or_an_outlier_costs_a_variance_no_digits():
    a = hard_columns()
    np.testing.assert_allclose(jt.array(a).var(0).numpy(), np.float64(a).var(0), rtol=1e-5)


def test_squares_about_any_function_of_a_sum_are_those_that_were_written():
    a = hard_columns()
    x = jt.array(a)
    centre = x.sum(0) / (ROWS + 3)
    squares = (centre - x).sqr().sum(0)
    assert passes_over(a.nbytes, [centre, squares]) == 1
    np.testing.assert_allclose(squares.numpy(), ((np.float64(a) - centre.numpy()) ** 2).sum(0), rtol=2e-7)


def test_a_constant_column_has_no_variance_and_a_bad_one_spoils_no_other():
    a = noise()
    a[:, 0], a[:, 1], a[0, 2], a[5, 3], a[0, 4] = 0, 3, np.inf, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(jt.array(a).var(0).numpy(), np.float64(a).var(0), rtol=1e-6)


def test_an_infinity_gives_infinite_squares_about_a_finite_centre():
    a = noise()
    a[0, 0], a[-1, 1], a[0, 2], a[:2, 3], a[0, 4], a[1:3, 5] = np.inf, np.inf, -np.inf, (np.inf, -np.inf), np.nan, 3e38
    x = jt.array(a)
    centre = x.clamp(-1, 1).mean(0)
    squares = (x - centre).sqr().sum(0)
    assert passes_over(a.nbytes, [centre, squares]) == 1
    np.testing.assert_array_equal(squares.numpy()[:6], [np.inf] * 4 + [np.nan, np.inf])


def test_squares_of_any_mix_of_infinities_are_those_that_were_written():
    first, later, shifts = np.float32(list(product([1, np.inf, -np.inf, np.nan], repeat=3))).T
    a = noise(shape=(ROWS, len(shifts)))
    a[0], a[9] = first, later
    x = jt.array(a)
    centre = x.clamp(-1, 1).mean(0) + jt.array(shifts)
    squares = (x - centre).sqr().sum(0)
    assert passes_over(a.nbytes, [centre, squares]) == 1
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(squares.numpy(), ((np.float64(a) - centre.numpy()) ** 2).sum(0), rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "passes"),
    [
        (lambda a, k, b: a + k * b, 2),
        (lambda a, k, b: a - b * k * -2, 2),
        (lambda a, k, b: -(k * b) * (k - 3) + k * a, 2),
        (lambda a, k, b: k * (a + k * b), 4),
    ],
)
def test_an_infinite_factor_gives_the_infinity_or_nan_of_the_written_sum(terms, passes):
    cases = product([1, -1], [1, -1, 0, np.inf, np.nan], [1, np.inf, -np.inf], [0, np.inf, -np.inf, np.nan])
    signs, one_b, one_a, shifts = np.float32(list(cases)).T
    a, b = abs(noise(shape=(ROWS, len(signs)))) + 1, (abs(noise(1, (ROWS, len(signs)))) + 1) * signs
    a[5], b[9] = one_a, one_b
    x, y = jt.array(a), jt.array(b)
    k = (x.clamp(-1, 1) + (y > 0)).mean(0) * 5 + jt.array(shifts)
    total = terms(x, k, y).sum(0)
    assert passes_over(a.nbytes, [k, total]) == passes
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(total.numpy(), terms(np.float64(a), k.numpy(), np.float64(b)).sum(0), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "huge", "passes"), [("float32", 1e35, 2), ("float64", 1e305, 4)])
def test_a_sum_is_finite_even_if_the_sums_of_its_parts_would_not_be(dtype, huge, passes):
    a, b = np.array(noise() + 1, dtype), np.array(noise(1) + 4, dtype) * huge
    x, y = jt.array(a, dtype), jt.array(b, dtype)
    k = (x + (y > 0)).mean(0) / 2
    small, cancelled = (x + k / 1e10 * y).sum(0), (y - k * y).sum(0)
    assert passes_over(a.nbytes, [k, small, cancelled]) <= passes
    k, a, b = np.float64(k.numpy()), np.float64(a), np.float64(b)
    np.testing.assert_allclose(small.numpy(), (a + k / 1e10 * b).sum(0), rtol=1e-6)
    np.testing.assert_allclose(cancelled.numpy(), ((1 - k) * b).sum(0), rtol=1e-5)


def test_float64_keeps_its_two_passes_and_its_digits():
    a = np.float64(noise()) + 1e9
    a[0] = 1e9 + 100
    np.testing.assert_allclose(jt.array(a, "float64").var(0).numpy(), (a - 1e9).var(0), rtol=1e-10)


def test_a_constant_that_is_subtracted_stays_inside_its_sum():
    a = noise() + np.float32(1e4)
    x = jt.array(a)
    mean = x.mean(0)
    residual = (x - mean).sum(0)
    jt.sync([mean, residual])
    np.testing.assert_allclose(residual.numpy(), (np.float64(a) - mean.numpy()).sum(0), atol=1e-2)


@pytest.mark.parametrize("batch_norm", [by_hand, built_in])
def test_batch_norm_takes_one_pass_for_its_moments_and_one_for_its_gradients_sums(batch_norm):
    a, u, w = noise(), noise(1) + 1, noise(2, (COLUMNS,))
    x, upstream, weight, bias = jt.array(a), jt.array(u), jt.array(w), jt.zeros(COLUMNS).sync()
    output = batch_norm(x, weight, bias)
    assert passes_over(a.nbytes, [output]) == 1 + 2
    gradients = jt.grad(output * upstream, [x, weight, bias])
    assert passes_over(a.nbytes, gradients) <= 2 + 3
    for got, want in zip([output, *gradients], reference(a, w, u), strict=True):
        np.testing.assert_allclose(got.numpy(), want, atol=2e-5 * abs(want).max())


@pytest.mark.parametrize("batch_norm", [by_hand, built_in])
def test_batch_norm_and_its_gradient_are_accurate_on_hard_columns(batch_norm):
    a, u, w = hard_columns(), noise(1) + 1, noise(2, (COLUMNS,))
    x, weight, bias = jt.array(a), jt.array(w), jt.zeros(COLUMNS)
    output = batch_norm(x, weight, bias)
    results = [output, jt.grad(output * jt.array(u), x)]
    jt.sync(results)
    # The mean is a float32, and so is off by a rounding of its own size. The gradient scales that by each output.
    mean, deviation = np.float64(a).mean(0), np.float64(a).std(0)
    share = 1e-6 + 1e-7 * abs(mean) / deviation * abs(a - mean).max(0) / deviation
    for got, want in zip(results, reference(a, w, u), strict=False):
        assert (abs(got.numpy() - want).max(0) <= share * abs(want).max(0)).all()


@pytest.mark.parametrize(("dtype", "mean", "step"), [("float16", 1000, 2**-10), ("bfloat16", 100, 2**-7)])
def test_batch_norm_of_16_bits_takes_one_pass_for_its_moments(dtype, mean, step):
    x = jt.array(noise() + mean, dtype).sync()
    a = np.float64(x.float32().numpy())
    layer = jt.nn.BatchNorm1d(COLUMNS, momentum=1)
    output = layer(x)
    assert passes_over(2 * a.size, [output]) == 1 + 2
    np.testing.assert_allclose(layer.running_var.numpy(), a.var(0), rtol=1e-5)
    np.testing.assert_allclose(output.float32().numpy(), reference(a, 1, a)[0], rtol=step, atol=1e-3)


def test_a_new_batch_size_compiles_nothing(counting):
    def step(rows):
        x, weight = jt.array(noise(shape=(rows, COLUMNS))), jt.array(noise(2, (COLUMNS,)))
        jt.sync(jt.grad(by_hand(x, weight, 0) * jt.array(noise(1, (rows, COLUMNS))), [x, weight]))

    step(ROWS)
    with counting() as counted:
        step(ROWS + 1237)
    assert counted["kernels_compiled"] == counted["cache_hits"] == 0
