"""A float32 product decodes a narrow right operand as it reads it."""

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.cpu_only("only the CPU's matmul reads narrow weights")

# One row, few rows by either method, and tiles with a remainder.
ROWS = 1, 3, 7, 50


def halves(rng, shape, dtype):
    weight = jt.array(rng.standard_normal(shape), dtype).sync()
    return weight.float32(), weight.float32().numpy()


def bytes_of(rng, shape, dtype="int8"):
    codes = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape, dtype)
    return jt.array(codes), codes.astype(np.float64)


def by_channel(rng, shape, dim):
    (codes, values), scales = bytes_of(rng, shape, "uint8"), rng.random(shape[dim], np.float32)
    zeros = rng.integers(100, 150, shape[dim]).astype(np.float32)
    expected = (values - np.expand_dims(zeros, 1 - dim)) * np.expand_dims(scales, 1 - dim)
    return jt.dequantize(codes, jt.array(scales), jt.array(zeros), dim), expected


def by_tensor(rng, shape):
    codes, values = bytes_of(rng, shape)
    return jt.dequantize(codes, 0.25, -3), (values + 3) * 0.25


def by_flat_groups(rng, shape):
    codes, values = bytes_of(rng, (shape[0] * 2, shape[1] // 2))
    scales = rng.random((shape[0] * 2, 1), np.float32)
    return (jt.array(scales) * codes.float32()).reshape(shape), (scales * values).reshape(shape)


def by_groups(rng, shape, bits, group):
    """The codes have a scale's two bytes before each group, as in a GGUF file."""
    codes, values = bytes_of(
        rng, (shape[0], shape[1] // group, 2 + group * bits // 8), "int8" if bits == 8 else "uint8"
    )
    codes, values = codes[:, :, 2:], values[:, :, 2:]
    scales = rng.standard_normal((*values.shape[:2], 1)).astype(np.float16)
    if bits == 4:
        values = np.concatenate([values % 16, values // 16], 2) - 8
    return jt.nn.dequantize_groups(codes, jt.array(scales)), (values * scales).reshape(shape)


def transposed_first(rng, shape):
    codes, values = bytes_of(rng, shape[::-1])
    return codes.t().float32(), values.T


def with_gaps(rng, shape):
    codes, values = bytes_of(rng, (shape[0], 2 * shape[1]))
    return codes[:, ::2].float32(), values[:, ::2]


WEIGHTS = {
    "float16": lambda rng, shape: halves(rng, shape, "float16"),
    "bfloat16": lambda rng, shape: halves(rng, shape, "bfloat16"),
    "a scale for each line": lambda rng, shape: by_channel(rng, shape, 0),
    "scales along the lines": lambda rng, shape: by_channel(rng, shape, 1),
    "one scale": by_tensor,
    "flat groups": by_flat_groups,
    "8 bits": lambda rng, shape: by_groups(rng, shape, 8, shape[1] // 11),
    "4 bits": lambda rng, shape: by_groups(rng, shape, 4, shape[1] // 11),
    "transposed first": transposed_first,
    "with gaps": with_gaps,
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_a_narrow_weight_is_read_by_the_product_itself(kind):
    rng = np.random.default_rng(0)
    # Groups of whole vectors and of less than one, and more than one block of the depth or the columns.
    for shape in (70, 704), (333, 66):
        for rows in ROWS:
            for is_transposed in True, False:
                weight, values = WEIGHTS[kind](rng, shape)
                weight, values = (weight.t(), values.T) if is_transposed else (weight, values)
                x, bias = rng.standard_normal((rows, len(values)), np.float32), rng.random(values.shape[1], np.float32)
                result = jt.nn.relu(jt.array(x) @ weight + jt.array(bias))
                del weight
                before = jt.stats()["kernels_launched"]
                got = result.numpy()
                assert jt.stats()["kernels_launched"] - before == 1, (shape, rows, is_transposed)
                expected = np.maximum(x.astype(np.float64) @ values + bias, 0)
                np.testing.assert_allclose(got, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("lanes", [0, 4])
@pytest.mark.parametrize("bits", [8, 4])
def test_a_quantised_layer_is_exact_or_rounds_its_input_to_8_bits(bits, lanes):
    rng = np.random.default_rng(0)
    for outputs, inputs, group in (70, 704, 32), (64, 24, 24), (333, 96, 8), (65, 60, 10):
        codes, scales = jt.nn.quantize_groups(rng.standard_normal((outputs, inputs), np.float32), bits, group)
        weight, bias = (
            jt.nn.dequantize_groups(codes, scales).numpy().astype(np.float64),
            rng.random(outputs, np.float32),
        )
        for rows in 1, 2, 7, 9, 400:
            x = rng.standard_normal((rows, inputs // group, group), np.float32)
            x *= 10.0 ** rng.integers(-20, 20, (rows, 1, 1))
            steps = np.abs(x).max(2, keepdims=True) / 127
            # These lie a quarter of a step from where they round to, so no tie decides.
            rounded = np.rint(x / steps) * steps
            x = np.where(np.abs(rounded) < 126.5 * steps, rounded + steps / 4, rounded).astype(np.float32)
            with jt.flag_scope(vector_lanes=lanes):
                got = jt.nn.quantized_linear(jt.array(x.reshape(rows, -1)), codes, scales, jt.array(bias)).numpy()
            expected = [values.reshape(rows, -1) @ weight.T + bias for values in (x, rounded)]
            assert min((np.abs(got - one).max(1) / np.abs(one).max(1)).max() for one in expected) < 1e-5


def test_zeros_and_values_that_are_not_finite_survive_the_rounding():
    x = np.zeros((4, 64), np.float32)
    x[1:, 40] = np.inf, np.nan, 1
    got = jt.nn.quantized_linear(jt.array(x), *jt.nn.quantize_groups(jt.ones(64, 64))).numpy()
    assert (got[0] == 0).all() and not np.isfinite(got[1:3]).any()
    np.testing.assert_allclose(got[3], 1, rtol=1e-6)


def test_the_left_operand_may_have_any_strides():
    rng = np.random.default_rng(0)
    for rows in ROWS:
        (weight, values), x = by_groups(rng, (64, 96), 4, 32), rng.standard_normal((192, rows), np.float32)
        np.testing.assert_allclose(jt.nn.linear(jt.array(x)[::2].t(), weight).numpy(), x[::2].T @ values.T, atol=1e-3)


def test_other_shifts_and_masks_keep_their_meaning():
    rng = np.random.default_rng(0)
    codes, values = bytes_of(rng, (64, 2, 1, 16), "uint8")
    x = rng.standard_normal((1, 64), np.float32)
    for shift, mask in (2, 3), (9, 255):
        shifts = jt.index([2, 1], 0).uint8() * shift
        weight = ((codes >> shifts) & mask).float32().reshape(64, 64)
        expected = (values.astype(int) >> np.array([[0], [shift]]) & mask).reshape(64, 64)
        np.testing.assert_allclose(jt.nn.linear(jt.array(x), weight).numpy(), x @ expected.T, atol=1e-2)


def test_an_infinite_or_nan_weight_reaches_only_its_own_column():
    weight = np.ones((64, 40), np.float16)
    weight[3, 39], weight[4, 0] = np.inf, np.nan
    for rows in ROWS:
        got = jt.nn.linear(jt.ones(rows, 40), jt.array(weight)).numpy()
        np.testing.assert_array_equal(got, np.ones((rows, 40)) @ weight.T)


def test_the_gradient_of_the_input_reads_the_weight_narrow_too():
    rng = np.random.default_rng(0)
    (weight, values), x = by_groups(rng, (64, 96), 8, 32), jt.array(rng.random((5, 96), np.float32))
    gradient = jt.grad(jt.nn.linear(x, weight), x)
    del weight
    assert "narrow_matmul" in jt.explain(gradient)
    np.testing.assert_allclose(gradient.numpy(), np.ones((5, 64)) @ values, atol=1e-2)


def test_a_new_number_of_rows_compiles_nothing(counting):
    layer = jt.nn.quantize_weights(jt.nn.Linear(64, 64, bias=False))
    inputs = [jt.array(np.ones((rows, 64), np.float32)) for rows in (9, 1, 2, 5, 300)]
    layer(inputs[0]).sync()
    with counting() as counted:
        for x in inputs:
            layer(x).sync()
    assert counted["kernels_compiled"] + counted["cache_hits"] == 0
