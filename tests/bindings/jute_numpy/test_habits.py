"""A NumPy user's habits, where a tensor library would answer otherwise. Each case asserts NumPy's answer."""

import matplotlib.figure
import numpy as np
import pytest
from scipy import optimize

import jute as jt
import jute.numpy as xp

TENTHS = np.array([0.1, 0.2, 0.3])


def exact(values, dtype="float64"):
    """The careful user's way in: the dtype is spelled out."""
    return xp.array(np.array(values, dtype), dtype=dtype)


def table():
    return exact([[0, 1, 2], [3, 4, 5]])


def check(got, expected):
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-14, atol=0)


class TestValuesAndWrites:
    def test_float64_times_a_float64_ndarray(self):
        check(exact([1, 1, 1]) * TENTHS, TENTHS)

    def test_float64_plus_a_large_ndarray_stays_finite(self):
        check(exact([1, 1]) + np.array([1e50, 1.0]), [1e50, 2.0])

    def test_float64_equals_the_ndarray_it_came_from(self):
        assert np.asarray(exact(TENTHS) == TENTHS).all()

    def test_float64_matmul_with_an_ndarray(self):
        check(table() @ TENTHS, [0.8, 2.6])

    def test_float64_slice_plus_equals_an_ndarray(self):
        x = exact([0, 0, 0])
        x[:] += TENTHS
        check(x, TENTHS)

    def test_float64_times_a_list(self):
        check(exact([1, 1, 1]) * [0.1, 0.2, 0.3], TENTHS)

    def test_list_of_float64_results_keeps_its_digits(self):
        x = exact(TENTHS)
        check(np.asarray(xp.array([x.min(), x.max()])).ravel(), [0.1, 0.3])

    def test_write_to_a_slice_of_a_row(self):
        m = table()
        m[0][1:] = 9
        check(m, [[0, 9, 9], [3, 4, 5]])

    def test_write_to_an_element_of_a_column(self):
        m = table()
        m[:, 0][1] = 9
        check(m, [[0, 1, 2], [9, 4, 5]])

    def test_a_named_row_takes_both_kinds_of_write_or_neither(self):
        first, second = table(), table()
        row = first[0]
        row[1] = 9
        row = second[0]
        row[1:2] = 9
        check(second, first)

    def test_ndarray_plus_equals_changes_the_ndarray(self):
        def accumulate(total, term):
            total += term

        total = np.zeros(3)
        accumulate(total, exact([1, 2, 3]))
        check(total, [1, 2, 3])

    def test_log2_of_powers_of_two_is_whole(self):
        powers = np.arange(1, 63)
        check(xp.floor(xp.log2(exact(2.0**powers))), powers)

    def test_log10_of_powers_of_ten_is_whole(self):
        powers = np.arange(1, 23)
        check(xp.floor(xp.log10(exact(10.0**powers))), powers)

    @pytest.mark.parametrize(("name", "ulps"), [("log2", 1), ("log10", 2)])
    def test_float64_logarithms_are_as_accurate_as_the_c_library(self, name, ulps):
        x = np.random.default_rng(0).uniform(0.5, 1000, 20_000)
        got = np.asarray(getattr(xp, name)(exact(x)))
        assert (abs(got - getattr(np, name)(x.astype(np.longdouble))) <= ulps * np.spacing(abs(got))).all()

    def test_sign_of_nan_is_nan(self):
        assert np.isnan(np.asarray(xp.sign(exact([np.nan, 1.0])))[0])

    @pytest.mark.parametrize("size", [0.0, 1e-20])
    def test_norm_of_a_small_residual(self, size):
        check(xp.linalg.norm(exact([size, 0.0])), size)


class TestConventions:
    def test_a_time_loop_holds_constant_memory(self):
        u, conductivity = exact(np.eye(64)), exact(np.full((62, 62), 0.1))
        before = jt.stats()["live_bytes"]
        for _ in range(200):
            u[1:-1, 1:-1] += conductivity * (u[2:, 1:-1] + u[:-2, 1:-1] - 2 * u[1:-1, 1:-1])
            float(u.sum())
        assert jt.stats()["live_bytes"] - before < 10 * u.nbytes

    def test_array_keeps_float64(self):
        seconds = xp.array(np.array([1700000000.0, 1700000001.0]))
        check(seconds[1] - seconds[0], 1.0)

    def test_array_does_not_turn_finite_numbers_into_infinity_unasked(self):
        x = xp.array(np.array([1e300, 1.0]))
        assert np.isfinite(np.asarray(x)).all()

    def test_scipy_can_minimise_a_function(self):
        found = optimize.minimize(lambda p: float(((xp.array(p) - 0.3) ** 2).sum() + 1), np.zeros(2))
        assert found.success and np.allclose(found.x, 0.3, atol=1e-3)

    def test_python_float_as_a_dtype_is_float64(self):
        check(exact(TENTHS).astype(float), TENTHS)

    def test_grid_from_arange(self):
        check(xp.arange(3) * 0.1 * exact([1, 1, 1]), [0, 0.1, 0.2])

    def test_function_of_a_number(self):
        check(xp.sqrt(2.0) * exact([1, 1]), [2**0.5] * 2)

    def test_where_between_two_numbers(self):
        x = exact([1, -1])
        check(xp.where(x > 0, 0.1, 0.2) * x, [0.1, -0.2])

    def test_mask_times_a_number(self):
        x = exact([1, -1])
        check((x > 0) * 0.1 * x, [0.1, 0])

    def test_sum_of_arange_does_not_wrap(self):
        check(xp.arange(100_000).sum(), 4_999_950_000)

    def test_plus_equals_keeps_the_dtype(self):
        x = exact([1, 2], "float32")
        x += exact([1, 2])
        assert np.asarray(x).dtype == np.float32

    def test_interior_of_a_grid_under_a_name(self):
        u = exact([0, 0, 0, 0])
        interior = u[1:-1]
        interior += 1
        check(u, [0, 1, 1, 0])

    def test_function_that_fills_a_column(self):
        def fill(out):
            out[:] = 7

        m = table()
        fill(m[:, 1])
        check(m, [[0, 7, 2], [3, 7, 5]])

    def test_rows_normalised_in_a_loop(self):
        m = exact([[1, 1], [1, 3]])
        for row in m:
            row /= row.sum()
        check(m, [[0.5, 0.5], [0.25, 0.75]])

    def test_write_through_reshape(self):
        m = table()
        m.reshape(-1)[0] = 9
        check(m, [[9, 1, 2], [3, 4, 5]])

    def test_a_buffer_may_be_refilled_after_use(self):
        buffer = np.ones(3)
        doubled = xp.asarray(buffer) * 2
        buffer[:] = 0
        check(doubled, [2, 2, 2])

    def test_history_of_a_running_total(self):
        total, history = exact([1, 2]).sum(), []
        for _ in range(3):
            total += 1
            history.append(total)
        assert [float(value) for value in history] == [4, 5, 6]

    def test_list_of_reductions_minus_a_vector(self):
        x = exact([1, 2, 3])
        check(np.array([x.sum(), x.max()]) - np.array([6.0, 3.0]), [0, 0])

    def test_column_picked_by_an_element(self):
        m, pivots = table(), exact([1, 0], "int64")
        check(m[:, pivots[0]] - m[:, 1], [0, 0])

    def test_histogram_plot_of_a_vector_has_one_data_set(self):
        counts = matplotlib.figure.Figure().subplots().hist(exact([1, 2, 2, 3]), bins=3)[0]
        check(counts, [1, 2, 1])

    def test_integer_and_index_array_apart_put_their_axis_first(self):
        cube = np.arange(24.0).reshape(2, 3, 4)
        check(exact(cube)[0, :, [0, 1]], cube[0, :, [0, 1]])

    def test_std(self):
        check(exact([1, 3]).std(), 1.0)

    def test_std_is_the_root_of_var(self):
        x = exact([1, 2, 3])
        check(x.std() ** 2, x.var())

    def test_median_of_an_even_count(self):
        check(xp.median(exact([1, 2, 3, 4])), 2.5)

    def test_round_halves_to_even(self):
        check(xp.round(exact([0.5, 1.5, 2.5])), [0, 2, 2])

    def test_repeat(self):
        check(xp.repeat(exact([1, 2]), 2), [1, 1, 2, 2])

    def test_split_counts_pieces(self):
        assert len(xp.split(exact(range(6)), 2)) == 2

    def test_flip_without_an_axis(self):
        check(xp.flip(table()), [[5, 4, 3], [2, 1, 0]])

    def test_roll_without_an_axis(self):
        check(xp.roll(table(), 1), [[5, 0, 1], [2, 3, 4]])

    def test_meshgrid(self):
        check(xp.meshgrid(exact([1, 2]), exact([3, 4]))[0], [[1, 2], [1, 2]])

    def test_first_of_argsort_is_an_index(self):
        check(np.ravel(exact([3, 1, 2]).argsort()[0]), [1])

    def test_sort_method_sorts(self):
        x = exact([3, 1, 2])
        x.sort()
        check(x, [1, 2, 3])

    def test_size_is_a_number(self):
        assert table().size == 6
