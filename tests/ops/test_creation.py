import numpy as np
import pytest

import jute as jt

from .support import check, same


def test_default_dtypes():
    same(jt.zeros(2, 3), np.zeros((2, 3), "float32"))
    same(jt.ones((2,), "int8"), np.ones(2, "int8"))
    same(jt.full((2,), 1), np.ones(2, "float32"))


@pytest.mark.parametrize("name", ["array", "tensor", "zeros", "rand", "ones_like", "randn_like"])
def test_the_options_of_pytorch(name):
    make, out = getattr(jt, name), jt.zeros(5)
    shape = [2.0] if "like" in name or name in ("array", "tensor") else [1]
    assert not make(shape, device="cpu", requires_grad=False, layout=None, pin_memory=True).requires_grad
    assert make(shape, out=out) is out
    assert out.shape == [1]
    with pytest.raises(TypeError, match=f"{name}: there is no argument 'devise'"):
        make(shape, devise="cpu")


def test_sizes_and_bounds_may_be_vars():
    two, sizes, x = jt.array(2), jt.array([2, 3]), jt.arange(6)
    same(jt.linspace(two, two * 2, 3), np.float32([2, 3, 4]))
    same(x[two : two * 3 : two], np.int32([2, 4]))
    same(x.topk(two)[0], np.int32([5, 4]))
    assert x.reshape(sizes).shape == jt.index(sizes.tolist(), 0).shape == [2, 3]
    assert jt.nn.pad(x, sizes).shape == [11]


def test_a_constant_can_be_a_gradient_target():
    x = jt.ones(3)
    check(jt.grad(x * 2, x), [2, 2, 2])


@pytest.mark.parametrize("arguments", [(37,), (5, 0, -2), (3, 3), (4, 1), (-(2**31), 2**31, 2**30), (-1, 0.1, 0.25)])
def test_arange(arguments):
    expected = np.arange(*arguments)
    check(jt.arange(*arguments), expected, "float32" if expected.dtype.kind == "f" else "int32")


def test_arange_is_exact_in_int64():
    same(jt.arange(2**60, 2**60 + 3, dtype="int64"), np.arange(2**60, 2**60 + 3))


@pytest.mark.parametrize("steps", [0, 1, 2, 50])
def test_linspace(steps):
    check(jt.linspace(2, -0.1, steps, "float64"), np.linspace(2, -0.1, steps), tolerance=1e-15)


def test_index():
    for got, expected in zip(jt.index((2, 1, 19)), np.indices((2, 1, 19)), strict=True):
        check(got, expected, "int32")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jt.zeros(2, -1), ValueError, r"zeros: shape \[2, -1\] has a negative size"),
        (lambda: jt.ones(2**40, 2**40), ValueError, "ones: .* too many elements"),
        (lambda: jt.full((1,), 2**40, "int32"), OverflowError, "full: 1099511627776 does not fit in int32"),
        (lambda: jt.arange(0, 5, 0), ValueError, "arange: steps of 0"),
        (lambda: jt.arange(2**31 + 5), OverflowError, "arange: .* int32"),
        (lambda: jt.index((2, 3), 2), IndexError, "index: dim 2"),
        (lambda: jt.rand(2, dtype="int32"), TypeError, "rand: expected a float dtype, not int32"),
        (lambda: jt.randint(3, 3), ValueError, "randint: low 3 should be less than high 3"),
        (lambda: jt.randint(0, 300, (2,), "uint8"), OverflowError, "randint: uint8"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_random_floats_have_their_distribution(dtype):
    jt.set_seed(1)
    uniform, normal = jt.rand(300, 301, dtype=dtype), jt.randn(300, 301, dtype=dtype)
    assert (uniform.dtype, normal.dtype) == (dtype, dtype)
    uniform, normal = uniform.numpy().astype("float64").ravel(), normal.numpy().astype("float64").ravel()
    assert uniform.min() >= 0 and uniform.max() < 1
    np.testing.assert_allclose(np.histogram(uniform, 8, (0, 1))[0] / uniform.size, 1 / 8, atol=0.005)
    np.testing.assert_allclose([np.mean(normal**power) for power in (1, 2, 3, 4)], [0, 1, 0, 3], atol=0.1)
    assert abs(np.corrcoef(uniform, normal)[0, 1]) < 0.02
    assert abs(np.corrcoef(normal[1:], normal[:-1])[0, 1]) < 0.02


def test_random_integers():
    jt.set_seed(2)
    values, counts = np.unique(jt.randint(-2, 3, (20000,)).numpy(), return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1, 2]
    np.testing.assert_allclose(counts, 4000, rtol=0.06)
    order = jt.randperm(50).numpy().tolist()
    assert order != sorted(order) == list(range(50))


def test_random_values_are_fixed_at_the_call():
    jt.set_seed(3)
    expected = jt.rand(40).numpy(), jt.rand(40).numpy()
    jt.set_seed(3)
    first, second = jt.rand(40), jt.rand(40)
    jt.set_seed(4)
    check(second[::-1], expected[1][::-1], tolerance=0)
    check(first, expected[0], tolerance=0)
    assert not np.array_equal(*expected)
