import numpy as np
import pytest

import jute as jt
from jute.attention import scaled_dot_product_attention as attention

from .support import INF, NAN, check, check_against_torch, check_gradients, noise, var


def operands(batch, dtype="float64"):
    return noise(*batch, 7, 5, dtype=dtype), noise(*batch, 9, 5, seed=1, dtype=dtype), noise(*batch, 9, 4, dtype=dtype)


def reference(q, k, v, mask=0):
    weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) + mask)
    return weights / weights.sum(-1, keepdims=True) @ v


@pytest.mark.parametrize("batch", [(), (3,), (2, 3), (2, 1, 2)])
def test_any_batch(batch):
    q, k, v = operands(batch)
    check(attention(var(q), var(k), var(v)), reference(q, k, v))


def test_masks_and_shared_keys():
    q, k, v = operands((2, 3))
    k, v, visible = k[:, :1], v[:, :1], np.tri(7, 9, dtype=bool)
    expected = reference(q, k, v, np.where(visible, 0, -np.inf))
    check(attention(var(q), var(k), var(v), var(visible)), expected)
    check(attention(var(q), var(k), var(v), is_causal=True), expected)
    check(attention(var(q, "float16"), var(k, "float16"), var(v, "float16"), is_causal=True), expected, "float16")


@pytest.mark.parametrize("options", [{}, {"is_causal": True, "scale": 0.3}])
def test_attention_agrees_with_torch(options):
    check_against_torch(
        lambda q, k, v: attention(q, k, v, **options),
        lambda f, q, k, v: f.scaled_dot_product_attention(q, k, v, **options),
        *(noise(2, 3, 70, 16, seed=seed, dtype="float32") for seed in range(3)),
    )


def test_first_and_second_derivatives_reach_the_mask_too():
    check_gradients(lambda *inputs: attention(*inputs, is_causal=True), *operands((2, 2)), noise(7, 9))


@pytest.mark.parametrize("fill", [-1e4, -1e9, np.finfo(np.float32).min])
def test_the_weights_of_a_row_under_a_huge_mask_add_up_to_1_in_the_gradient(fill):
    q, k, v = (var(noise(2, 16, 8, seed=seed), "float32") for seed in range(3))
    output = attention(q, k, v, jt.full((16, 16), float(fill)).stop_grad())
    check(jt.grad(output, v).sum(1), np.full((2, 8), 16))


@pytest.mark.parametrize("held", [NAN, INF])
@pytest.mark.parametrize(
    "options", [{"attn_mask": np.arange(9) < 7}, {"attn_mask": np.r_[[0.0] * 7, -INF, -INF]}, {"is_causal": True}]
)
def test_hidden_keys_and_values_may_hold_anything(held, options):
    def results(q, k, v):
        inputs = [var(q), var(k), var(v)]
        output = attention(*inputs, **options)
        return jt.fetch_sync([output, *jt.grad(output.sqr(), inputs)])

    q, k, v = operands((2,))
    expected = results(q, k, v)
    k[:, 7:] = v[:, 7:] = held
    for got, wanted in zip(results(q, k, v), expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize("layout", ["of keys", "of pairs", "transposed"])
def test_a_mask_may_hide_the_keys_from_any_one_on(dtype, queries, layout):
    ends = np.array([0, 1, 15, 16, 17, 97, 283, 300])
    q, (k, v) = noise(8, queries, 4, dtype=dtype), noise(2, 8, 300, 4, seed=1, dtype=dtype)
    ends = ends[:, None, None] - (0 if layout == "of keys" else np.arange(queries)[:, None] * 7 % 20)
    visible = (np.arange(300) < ends) & (np.arange(300) % 50 != 3)
    biases = np.where(visible, 0, -INF).astype(dtype)
    mask = var(biases.swapaxes(1, 2), dtype).transpose(1, 2) if layout == "transposed" else var(biases, dtype)
    with np.errstate(invalid="ignore"):
        expected = np.nan_to_num(reference(q, k, v, biases))  # A query that sees no key gives 0.
    check(attention(var(q, dtype), var(k, dtype), var(v, dtype), mask), expected, dtype)


def test_16_bits_are_computed_in_float32_and_rounded_once():
    def results(dtype):
        q, k, v = operands((2, 3), "float16")
        inputs = [var(x, dtype) for x in (q, k, v, noise(7, 9, dtype="float16"))]
        gradients = jt.grad(attention(*inputs) * var(noise(2, 3, 7, 4, dtype="float16"), dtype), inputs)
        return [*gradients, *jt.grad(gradients[0].sqr(), inputs)]

    for narrow, wide in zip(results("float16"), results("float64"), strict=True):
        check(narrow, wide.numpy(), "float16", tolerance=4e-3)


@pytest.mark.cpu_only
def test_16_bit_keys_that_all_heads_share_are_widened_once():
    q, k = jt.ones((1, 64, 1, 64), "float16").sync(), var(noise(1, 1, 1000, 64), "float16").sync()
    plan = jt.explain(attention(q, k, k))
    assert "float32[1, 1, 1000, 64]" in plan
    assert "float32[1, 64, 1000, 64]" not in plan


def test_dropout_keeps_the_mean():
    jt.set_seed(0)
    output = attention(jt.zeros(200, 4), jt.zeros(50, 4), jt.ones(50, 1), dropout_p=0.5).numpy()
    assert output.mean() == pytest.approx(1, abs=0.05)
    assert output.std() > 0.05


def test_no_keys_give_zeros():
    check(attention(jt.ones(2, 3), jt.ones(0, 3), jt.ones(0, 4)), np.zeros((2, 4)))


def test_errors():
    with pytest.raises(ValueError, match=r"attention: query \[2, 3\], key \[2, 4\]"):
        attention(jt.ones(2, 3), jt.ones(2, 4), jt.ones(2, 4))
    with pytest.raises(ValueError, match=r"attention: a mask of shape \[3\]"):
        attention(jt.ones(2, 3), jt.ones(2, 3), jt.ones(2, 4), jt.ones(3))
