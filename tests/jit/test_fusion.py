"""What fuses into how many kernels, and that the fused kernels are right."""

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.usefixtures("lanes")


@pytest.fixture(params=[8, 16])
def lanes(request):
    with jt.flag_scope(vector_lanes=request.param):
        yield


@pytest.fixture
def launches(counting):
    """Checks the values of `build()`, that it launches nothing by itself, and gives the launches of their sync."""

    def run(build, *expected, tolerance=2e-5):
        with counting() as recording:
            results = build()
            results = [results] if isinstance(results, jt.Var) else list(results)
        assert recording["kernels_launched"] == 0
        before = jt.stats()["kernels_launched"]
        jt.sync(results)
        launched = jt.stats()["kernels_launched"] - before
        for got, want in zip(results, expected, strict=True):
            assert got.shape == want.shape
            np.testing.assert_allclose(got.numpy(), want, rtol=0, atol=tolerance * np.abs(want).max())
        return launched

    return run


def noise(*shape, seed=0):
    """A Var, and the same values in float64."""
    data = np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
    return jt.array(data), data.astype(np.float64)


def one_but_on_a_gpu(count):
    """A GPU slides no windows, and shares only outermost rows."""
    return count if jt.flags.use_cuda else 1


def softmax(x, axis):
    weights = (x - x.max(axis, keepdims=True)).exp()
    return weights / weights.sum(axis, keepdims=True)


def normalized(x, axes):
    """For Vars and arrays alike."""
    centred = x - x.mean(axes, keepdims=True)
    variance = (centred * centred).mean(axes, keepdims=True) + 1e-5
    return centred / (variance.sqrt() if isinstance(x, jt.Var) else np.sqrt(variance))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((300, 1000), -1), ((5, 7, 17), -1), ((1, 50), -1), ((40, 3), 1), ((70, 130), 0), ((6, 9, 20), 1)],
)
def test_softmax_from_plain_operators_is_one_kernel(launches, shape, axis):
    x, a = noise(*shape)
    kernels = 1 if axis in (-1, len(shape) - 1) else one_but_on_a_gpu(3)
    assert launches(lambda: softmax(x, axis), np.exp(a) / np.exp(a).sum(axis, keepdims=True)) == kernels


def test_layer_norm_from_means_is_one_kernel(launches):
    (x, a), (w, b), (shift, c) = noise(6, 50, 100), noise(100), noise(100, seed=1)
    assert launches(lambda: normalized(x, (2,)) * w + shift, normalized(a, (2,)) * b + c) == 1


@pytest.mark.parametrize("rows", [20, 1000])  # one tile, and partial sums of several
def test_the_three_gradients_of_layer_norm_are_one_kernel(launches, rows):
    (x, a), (w, b), (shift, _), (upstream, u) = noise(rows, 100), noise(100), noise(100), noise(rows, 100, seed=1)
    unit, g = normalized(a, (1,)), u * b
    spread = np.sqrt(a.var(1, keepdims=True) + 1e-5)
    expected = (g - g.mean(1, keepdims=True) - unit * (g * unit).mean(1, keepdims=True)) / spread

    def gradients():
        return jt.grad((normalized(x, (1,)) * w + shift) * upstream, [x, w, shift])

    assert launches(gradients, expected, (u * unit).sum(0), u.sum(0)) == 1


def test_batch_norm_over_channels_is_one_kernel(launches):
    x, a = noise(5, 12, 9, 11)
    assert launches(lambda: normalized(x, (0, 2, 3)), normalized(a, (0, 2, 3))) == one_but_on_a_gpu(3)


def test_gather_scale_and_scatter_add_take_two_kernels(launches):
    (features, a), (weight, b) = noise(500, 20), noise(30_000, 1)
    source, target = np.random.default_rng(0).integers(0, 500, (2, 30_000), dtype=np.int32)
    expected = np.zeros((500, 20))
    np.add.at(expected, target, a[source] * b)

    def messages():
        sent = features[jt.array(source)] * weight
        return sent.reindex_reduce("add", [500, 20], ["@e0(i0)", "i1"], extras=[jt.array(target)])

    # A GPU adds this many terms in float64, and a third kernel narrows the sums.
    assert launches(messages, expected) == (3 if jt.flags.use_cuda else 2)


def test_outputs_with_common_work_share_a_kernel(launches):
    (x, a), (y, b) = noise(1003), noise(1003, seed=1)

    def both():
        common = (x * y).tanh()
        return common + x, common * y

    assert launches(both, np.tanh(a * b) + a, np.tanh(a * b) * b) == 1


def test_reductions_of_one_input_share_a_kernel(launches):
    x, a = noise(2000, 70)
    assert launches(lambda: (x.sum(0), (x * x).sum(0), x.max(1)), a.sum(0), (a * a).sum(0), a.max(1)) == 1


def test_reindexing_fuses_on_the_way_in_and_out(launches):
    (x, a), (y, b) = noise(70, 200), noise(200, 70)
    expected = np.exp(a + b.T)[1:, ::-1].reshape(69, 10, 20).transpose(1, 0, 2)
    assert launches(lambda: (x + y.t()).exp()[1:, ::-1].reshape(69, 10, 20).permute(1, 0, 2), expected) == 1


@pytest.mark.parametrize("shape", [(300, 150), (30, 20)])
def test_a_chain_of_stencils_is_one_kernel(launches, shape):
    def smooth(u):
        for _ in range(4):
            u = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u

    x, a = noise(*shape)
    assert launches(lambda: smooth(x), smooth(a)) == one_but_on_a_gpu(4)


def test_a_chain_of_padded_stencils_is_one_kernel(launches):
    x, a = noise(200, 90)

    def smooth(u):
        for _ in range(3):
            u = u.reindex([200, 90, 3, 3], ["i0+i2-1", "i1+i3-1"]).sum((2, 3)) / 9
        return u

    for _ in range(3):
        a = np.lib.stride_tricks.sliding_window_view(np.pad(a, 1), (3, 3)).mean((2, 3))
    assert launches(lambda: smooth(x), a) == one_but_on_a_gpu(3)


@pytest.mark.parametrize("shape", [(3, 150, 70), (2, 3, 41, 19), (70, 9, 33)])
def test_stencils_over_a_batch_of_images_are_one_kernel(launches, shape):
    def twice_blurred(image, pad):
        for _ in range(2):
            p = pad(image)
            image = p[..., :-2, 1:-1] + p[..., 2:, 1:-1] - 3 * p[..., 1:-1, :-2] + p[..., 1:-1, 2:] * image
        return image

    x, a = noise(*shape)
    expected = twice_blurred(a, lambda a: np.pad(a, [(0, 0)] * (a.ndim - 2) + [(1, 1)] * 2))
    count = launches(lambda: twice_blurred(x, lambda x: jt.nn.pad(x, (1, 1, 1, 1))), expected)
    assert count == 1 or jt.flags.use_cuda


def test_a_norm_over_the_channels_of_each_pixel_is_one_kernel(launches):
    x, a = noise(3, 20, 25, 31)
    assert launches(lambda: normalized(x, 1), normalized(a, 1)) == 1 or jt.flags.use_cuda


@pytest.mark.parametrize(("shape", "axis"), [((1, 300_000), 1), ((20_000, 7), 0)])
def test_a_very_long_row_or_column_is_cut_up_for_the_threads(launches, shape, axis):
    x, a = noise(*shape)
    assert launches(lambda: normalized(x, axis), normalized(a, axis)) > 1


@pytest.mark.parametrize("fields", [2, 4, 11, 32, 33])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_distances_between_all_pairs_are_one_kernel(launches, batch, fields):
    (x, a), (y, b) = noise(*batch, 37, 1, fields), noise(*batch, 1, 50, fields)
    assert launches(lambda: (x - y).abs().sum(-1), abs(a - b).sum(-1)) == 1


def test_a_table_that_every_head_reads_is_computed_once():
    (positions, p), (rates, r), (x, a) = noise(40, 1), noise(24), noise(6, 40, 24)
    cosines = jt.cos(positions * rates)
    y = ((x * cosines[None]) @ jt.ones(24, 24)) * cosines[None]
    assert sum("cos(" in kernel for kernel in jt.explain(y).split("// Kernel")) == 1
    np.testing.assert_allclose(y.numpy(), (a * np.cos(p * r)).sum(2, keepdims=True) * np.cos(p * r), atol=1e-4)


def test_two_fields_that_feed_each_other_advance_in_one_kernel(launches):
    def advanced(u, v):
        for _ in range(3):
            a, b = (x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] for x in (u, v))
            u, v = 0.2 * a - 0.1 * v[1:-1, 1:-1], 0.2 * b + 0.1 * u[1:-1, 1:-1]
        return u, v

    (u, a), (v, b) = noise(90, 70), noise(90, 70, seed=1)
    assert launches(lambda: advanced(u, v), *advanced(a, b)) == one_but_on_a_gpu(3)


@pytest.mark.parametrize("shape", [(3, 7, 900), (200, 6, 40)])
def test_sums_over_a_batch_join_a_norm_over_channels(launches, shape):
    def with_sums(x):
        y = normalized(x, 1)
        return y, (y * y * y).sum((0, 2))

    x, a = noise(*shape)
    assert launches(lambda: with_sums(x), *with_sums(a)) == 1 or jt.flags.use_cuda


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("points", [5, 16, 75])
def test_components_are_taken_apart_and_stacked_in_one_kernel(launches, points, count):
    def mixed(x, stack):
        return stack([x[:, k] * x[:, k - 1] + k for k in range(count)], 1)

    x, a = noise(points, count)
    assert launches(lambda: mixed(x, jt.stack), mixed(a, np.stack)) == 1


def test_products_of_tiny_matrices_fuse_like_elementwise_work(launches):
    (x, a), (y, b) = noise(50, 3, 3), noise(50, 3, 4)
    assert launches(lambda: (x.abs() @ y).sum(2), (abs(a) @ b).sum(2)) == 1


def test_a_long_iterated_formula_is_right_up_to_its_last_element(launches):
    def iterated(x, tanh):
        y = x
        for _ in range(14):
            y = tanh(0.7 * y + x)
        return y

    for length in (5, 17, 32, 53):
        x, a = noise(length)
        assert launches(lambda x=x: iterated(x, jt.tanh), iterated(a, np.tanh)) == 1


def test_a_long_chain_of_shuffles_is_cut_before_its_indices_grow(launches):
    def shuffled(x):
        for _ in range(60):
            x = x.transpose().reshape(6, 10)
        return x

    x, a = noise(6, 10)
    assert launches(lambda: shuffled(x), shuffled(a)) > 1


@pytest.mark.parametrize("columns", [3, 20])
def test_a_stage_with_fewer_rows_than_its_reader_stops_at_its_last(run_python, columns):
    run_python(
        f"""
        import os
        os.environ["JUTE_GUARD_PAGES"] = "after"
        import numpy as np
        import jute as jt

        a = np.arange(16 * {columns}, dtype="float32").reshape(16, -1)
        padded = jt.array(a).sum(1).reindex([19], ["i0"])
        np.testing.assert_array_equal(padded.numpy(), np.pad(a.sum(1), (0, 3)))
        roots = jt.array(a * a).sqrt().abs().abs().abs().reindex([19, {columns} + 1], ["i0", "i1"])
        np.testing.assert_array_equal(roots.numpy(), np.pad(a, [(0, 3), (0, 1)]))
        """
    )


def test_independent_updates_of_one_form_are_one_launch(launches):
    pairs = [noise(*shape) for shape in [(40, 30), (30,), (7, 5, 9), (1000,)] * 3]
    assert launches(lambda: [x * 0.9 + 1 for x, _ in pairs], *(a * 0.9 + 1 for _, a in pairs)) == 1


def test_the_gradient_of_a_slice_fuses_as_a_gather(launches):
    x, a = noise(30, 40)
    expected = np.zeros((30, 40))
    expected[3:, :-5] = np.exp(a[3:, :-5])
    assert launches(lambda: jt.grad(x[3:, :-5].exp(), x), expected) == 1


def test_all_pairs_of_points_are_never_stored(run_python):
    run_python("""
        import numpy as np, jute as jt
        a = np.random.default_rng(0).standard_normal((2000, 3), np.float32)
        x = jt.array(a).stop_grad()
        delta = x.reshape(-1, 1, 3) - x.reshape(1, -1, 3)
        pull = delta / ((delta * delta).sum(2, keepdims=True) + 1).sqrt()
        got = pull.sum(1).numpy(), pull.abs().max(0).numpy()
        # A float for each pair would be 16 MB. A GPU's many blocks each keep a partial result.
        assert jt.stats()["peak_bytes"] < (8e6 if jt.flags.use_cuda else 4e6)
        delta = a[:, None] - a
        pull = delta / np.sqrt((delta * delta).sum(2, keepdims=True, dtype=np.float64) + 1)
        np.testing.assert_allclose(got, [pull.sum(1), np.abs(pull).max(0)], atol=2e-3)
    """)


def test_no_fuse_gives_each_operator_a_kernel(launches):
    x, a = noise(9, 40)
    with jt.flag_scope(no_fuse=1):
        assert launches(lambda: softmax(x, 1), np.exp(a) / np.exp(a).sum(1, keepdims=True)) == 5


def test_explain_shows_source_and_boundaries_and_runs_nothing(counting):
    x, _ = noise(30, 30)
    with counting() as counted:
        text = jt.explain((x / x.exp().sum()).detach())
    assert counted["kernels_launched"] == counted["kernels_compiled"] == 0
    assert "2 kernels" in text
    assert 'extern "C"' in text
    assert "stored because it is a reduction" in text
    assert "not fused further because a reader needs elements from beyond its own rows" in text


def test_bias_activation_and_residual_run_in_the_products_kernel(launches):
    (x, a), (w, b), (bias, c), (skip, d) = noise(70, 50), noise(50, 90), noise(90), noise(70, 90)
    assert launches(lambda: jt.nn.relu(x @ w + bias) + skip, np.maximum(a @ b + c, 0) + d) == 1


def test_transposed_and_sliced_operands_of_a_product_are_read_in_place(launches):
    (x, a), (w, b) = noise(50, 70), noise(3, 90, 60)
    assert launches(lambda: x.t() @ w[1, :, 5:55].t(), a.T @ b[1, :, 5:55].T) == 1


def test_a_sum_of_many_products_is_added_up_as_it_goes(run_python):
    run_python("""
        import numpy as np, jute as jt
        jt.flags.no_grad = 1
        x = jt.array(np.ones((40, 500, 8), np.float32))
        total = sum(x[step] @ x[step].t() for step in range(40))
        assert (total.numpy() == 320).all()
        assert jt.stats()["peak_bytes"] < 8 * 500 * 500 * 4, jt.stats()
    """)


@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "float32"])
@pytest.mark.parametrize(("name", "combine"), [("add", np.add), ("max", np.maximum), ("min", np.minimum)])
@pytest.mark.parametrize("shape", [(300_001,), (301, 1003)])
def test_tiles_of_a_histogram_start_from_its_target(dtype, name, combine, shape):
    rng = np.random.default_rng(0)
    bins, terms = rng.integers(0, 20, shape), rng.integers(-2, 3, shape).astype(dtype)
    expected = np.arange(-11, 12).astype(dtype)
    target = jt.array(expected, dtype).setitem(jt.array(bins), jt.array(terms, dtype), name)
    combine.at(expected, bins, terms)
    np.testing.assert_array_equal(target.numpy(), expected)


def test_the_last_row_that_is_scattered_to_a_place_wins():
    (rows, a), places = noise(3, 5000, 9), np.random.default_rng(0).integers(0, 700, (3, 5000))
    target, expected = jt.zeros(700, 9), np.zeros((700, 9))
    target[jt.array(places)] = rows
    for place, row in zip(places.flat, a.reshape(-1, 9), strict=True):
        expected[place] = row
    np.testing.assert_array_equal(target.numpy(), expected)
