"""Mixed precision. The dtypes are those that Jittor gives, but for a gradient's, which is always its target's."""

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import A, B, check

F, H = "float32", "float16"


# The result's dtype at levels 0, 3, 4, 5 and 6, for a in float32 and h in float16.
@pytest.mark.parametrize(
    ("call", "dtypes"),
    [
        (lambda a, h: a + a, [F, F, H, H, H]),
        (lambda a, h: jt.subtract(a, a), [F, F, H, H, H]),
        (lambda a, h: a.int() / a.int(), [F, F, H, H, H]),
        (lambda a, h: a.sqrt(), [F, F, H, H, H]),
        (lambda a, h: a @ a.t(), [F, F, H, H, H]),
        (lambda a, h: nn.linear(a, a, a[:, 0]), [F, F, H, H, H]),
        (lambda a, h: nn.conv1d(a[None], a[None]), [F, F, H, H, H]),
        (lambda a, h: a.float_auto(), [F, F, H, H, H]),
        (lambda a, h: a.bfloat16() * a, [F, F, *["bfloat16"] * 3]),
        (lambda a, h: a * 2, [F] * 5),
        (lambda a, h: -a.abs(), [F] * 5),
        (lambda a, h: jt.concat([a, a]), [F] * 5),
        (lambda a, h: jt.ones(3), [F] * 5),
        (lambda a, h: a < a, ["bool"] * 5),
        (lambda a, h: a.exp(), [F, F, F, F, H]),
        (lambda a, h: a**a, [F, F, F, F, H]),
        (lambda a, h: a.sum(0), [F, F, F, F, H]),
        (lambda a, h: h.exp(), [F, H, F, F, H]),
        (lambda a, h: h.max(0), [F, H, F, F, H]),
        (lambda a, h: h.mean(0), [H] * 5),
        (lambda a, h: jt.array(A), [F, F, F, H, H]),
        (lambda a, h: jt.rand(3), [F, F, F, H, H]),
        (lambda a, h: jt.grad(a * a, a), [F] * 5),
    ],
)
def test_levels(call, dtypes):
    a, h = jt.array(A), jt.float16(A)
    assert [jt.flag_scope(auto_mixed_precision_level=level)(call)(a, h).dtype for level in (0, 3, 4, 5, 6)] == dtypes


def test_a_level_sets_the_bits():
    for level, bits in enumerate([0, 0, 0, 12, 2, 18, 30]):
        with jt.flag_scope(amp_level=level):
            assert (jt.flags.auto_mixed_precision_level, jt.flags.amp_reg) == (level, bits)
    assert jt.flags.amp_reg == 0
    with jt.flag_scope(amp_reg=1):
        assert (jt.float16(A) + jt.float16(A)).dtype == F
    for wrong in ({"amp_level": 7}, {"amp_reg": 64}):
        with pytest.raises(ValueError, match="expected 0 to"), jt.flag_scope(**wrong):
            pass


def test_values_and_gradients_are_those_of_16_bits():
    a, b = jt.array(A / 3), jt.array(B)
    with jt.flag_scope(amp_level=4):
        product = a @ b.t()
    check(product, ((A / 3).astype(H).astype(F) @ B.T).astype(H))
    check(jt.grad(product, a), np.ones((2, 2)) @ B)


def test_training_keeps_float32_parameters():
    x = jt.randn(32, 4)
    y, model = x.sum(1, keepdims=True), nn.Linear(4, 1)
    optimizer = nn.Adam(model.parameters(), lr=0.1)
    with jt.flag_scope(amp_level=4):
        for _ in range(100):
            output = model(x)
            optimizer.step(nn.mse_loss(output, y))
    assert (output.dtype, model.weight.dtype) == (H, F)
    np.testing.assert_allclose(model.weight.numpy(), np.ones((1, 4)), atol=0.05)
