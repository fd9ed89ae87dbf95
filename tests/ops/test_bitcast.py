"""`view` with a dtype, against NumPy's."""

import numpy as np
import pytest

import jute as jt

from .support import DTYPES, var

ALL = [*DTYPES, "bfloat16"]
HALVES = ["float16", "bfloat16"]
EVERY_PATTERN = np.arange(1 << 16, dtype="uint16").reshape(256, 256)


def storage_of(dtype):
    """NumPy has no bfloat16, so its bits stand for it."""
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)


def holding(data, dtype):
    """A computed Var of `dtype` with the bytes of `data`."""
    if dtype != "bfloat16":
        return var(data.view(dtype))
    x = var(data.view("uint16")).view(dtype)
    x.sync()
    return x


def bits_of(x):
    """The bytes that a Var holds once it is computed."""
    x.sync()
    return (x.view("uint16") if str(x.dtype) == "bfloat16" else x).numpy().view("uint8")


@pytest.mark.parametrize("source", ALL)
def test_every_pair_of_dtypes_keeps_the_bytes(source):
    data = np.random.default_rng(0).integers(0, 2 if source == "bool" else 256, (5, 152), dtype="uint8")
    if source != "bool":
        # As float32 and as float64: signalling NaNs, and -0.0.
        data[0, :24] = np.uint64([0x7F800001_80000000, 0xFFF00000_00000001, 1 << 63]).view("uint8")
    x = holding(data, source)
    results = [x.view(target) for target in ALL]
    jt.sync(results)
    for target, result in zip(ALL, results, strict=True):
        assert (str(result.dtype), tuple(result.shape)) == (target, data.view(storage_of(target)).shape)
        np.testing.assert_array_equal(bits_of(result), data != 0 if target == "bool" else data, err_msg=target)


@pytest.mark.parametrize("half", HALVES)
def test_every_16_bit_pattern_survives_in_both_directions(half):
    x = holding(EVERY_PATTERN, half)
    np.testing.assert_array_equal(x.view("uint16").numpy(), EVERY_PATTERN)
    np.testing.assert_array_equal(x.view("float16").numpy().view("uint16"), EVERY_PATTERN)
    np.testing.assert_array_equal(var(EVERY_PATTERN).view(half).view("uint32").numpy(), EVERY_PATTERN.view("uint32"))


def test_the_bits_become_the_values_that_they_encode():
    as_float16 = var(EVERY_PATTERN).view("float16").float32()
    as_bfloat16 = var(EVERY_PATTERN).view("bfloat16").float32()
    np.testing.assert_array_equal(as_float16.numpy(), EVERY_PATTERN.view("float16").astype("float32"))
    np.testing.assert_array_equal(as_bfloat16.numpy(), (EVERY_PATTERN.astype("uint32") << 16).view("float32"))


@pytest.mark.parametrize("half", HALVES)
def test_nans_keep_their_bits_through_fused_movement(half):
    x = holding(EVERY_PATTERN, half)
    moved = jt.concat([x.transpose()[::-1], x[:, ::2].reshape(128, 256)])
    expected = np.concatenate([EVERY_PATTERN.T[::-1], EVERY_PATTERN[:, ::2].reshape(128, 256)])
    np.testing.assert_array_equal(moved.view("uint16").numpy(), expected)


def test_a_computed_16_bit_value_shows_its_rounded_bits():
    data = np.random.default_rng(0).standard_normal(1000, "float32")
    halves = data.astype("float16")
    np.testing.assert_array_equal((var(halves) * var(halves)).view("int16").numpy(), (halves * halves).view("int16"))
    bits = data.view("uint32")
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    np.testing.assert_array_equal(var(data).cast("bfloat16").view("uint16").numpy(), nearest_even)


@pytest.mark.parametrize("half", HALVES)
def test_rounding_a_nan_with_only_low_bits_gives_a_nan(half):
    nans = var(np.uint32([0x7F800001, 0xFF800100]).view("float32"))
    assert np.isnan(nans.cast(half).view("uint16").view(half).float32().numpy()).all()


@pytest.mark.parametrize("target", ["int32", "uint8", "int16", "int64"])
def test_it_fuses_with_the_work_on_both_sides(counting, target):
    data = np.random.default_rng(0).standard_normal((64, 48), "float32")
    x = var(data)
    x.sync()
    with counting() as counts:
        result = ((x * 2).view(target) ^ 5).numpy()
    np.testing.assert_array_equal(result, (data * 2).view(target) ^ 5)
    assert counts["kernels_launched"] == 1


def test_a_bitcast_index_is_not_a_converted_one():
    indices = np.int32([3, 0, 4, 1])
    table = np.arange(5, dtype="float32") * 10
    np.testing.assert_array_equal(var(table)[var(indices.view("float32")).view("int32")].numpy(), table[indices])


@pytest.mark.parametrize("shape", [(0, 4), (3, 0)])
@pytest.mark.parametrize("target", ["int32", "uint8", "float64"])
def test_an_empty_var_gets_numpys_shape(shape, target):
    data = np.zeros(shape, "float32")
    assert var(data).view(target).numpy().shape == data.view(target).shape


@pytest.mark.parametrize(("source", "target"), [("float16", "bfloat16"), ("float32", "float64"), ("int32", "float32")])
def test_no_gradient_passes(source, target):
    assert jt.ones(4, dtype=source).view(target).is_stop_grad()
