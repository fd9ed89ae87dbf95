import math
import operator

import numpy as np
import pytest

import jute as jt

from .support import DTYPES, INF, INTEGERS, NAN, check, check_gradients, gradient, noise, same, var

ANY = noise(3, 19)
UNIT, POSITIVE = np.tanh(ANY) * 0.95, np.abs(ANY) + 0.1


def test_rules_have_derivatives_of_their_own():
    check_gradients(lambda x, y: (x.tanh() * y.log()).exp() / (y.sqrt() + x.sigmoid()) - x.erf() ** 2, ANY, POSITIVE)


def test_special_functions_have_second_derivatives():
    check_gradients(lambda x, y: x.asin() + x.atan() * x.asinh() + y.lgamma() + y.hypot(x).cbrt(), UNIT[0], POSITIVE[0])


def test_erfc_keeps_its_digits_where_it_is_small():
    data = np.linspace(-4, 9, 2000, dtype="float32")
    x = var(data)
    np.testing.assert_allclose(x.erfc().numpy(), [math.erfc(value) for value in data.tolist()], rtol=1e-6)
    check(jt.grad(x.erfc(), x), -2 / math.sqrt(math.pi) * np.exp(-(data**2)))
    check(var([INF, -INF, NAN]).erfc(), [0, 2, NAN])


def test_special_functions_at_their_edges():
    check(jt.digamma(var([0.0, -2.0, INF])), [-INF, NAN, INF])
    check(jt.hypot(var([3e30]), 4e30), [5e30])
    check(gradient(lambda x: jt.hypot(x, 0), [0.0, -2.0]), [0, -1])
    check(gradient(lambda y: jt.div_no_nan(1, y), [0.0, 2.0]), [0, -0.25])
    check(gradient(lambda x: jt.igamma(1, x), [0.0, 1.0]), [1, np.exp(-1)])


def test_rounding():
    data = np.float32([0.5, 2.5, -0.5, -1.2, 1.7, 0])
    x = var(data)
    for name, expected in [
        ("round", [1, 3, -1, -1, 2, 0]),
        ("floor", np.floor(data)),
        ("ceil", np.ceil(data)),
    ]:
        check(x.unary(name), expected, "float32")
        check(x.unary(f"{name}_int"), expected, "int32")
    same(x.trunc(), np.trunc(data))
    same(x.sign(), np.sign(data))
    check(var([3, -4]).floor(), [3, -4], "int32")
    assert x.float64().floor_int().dtype == "int64"


UNARY_NAMES = """
    negative abs sign sqr bitwise_not bitwise_count logical_not floor ceil round rint trunc floor_int ceil_int
    round_int reciprocal sqrt rsqrt cbrt exp expm1 log log1p log2 log10 safe_log sigmoid erf erfinv erfc lgamma
    digamma deg2rad rad2deg sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh arcsin arccos arctan arcsinh
    arccosh arctanh isnan isinf isposinf isneginf isfinite
"""
BINARY_NAMES = """
    add subtract sub multiply mul divide div floor_divide mod fmod div_no_nan pow atan2 arctan2 hypot igamma maximum
    minimum bitwise_and bitwise_or bitwise_xor left_shift right_shift logical_and logical_or logical_xor equal eq
    not_equal ne less lt less_equal le greater gt greater_equal ge
"""


@pytest.mark.parametrize(
    ("by_name", "names", "arity"), [(jt.unary, UNARY_NAMES, 1), (jt.binary, BINARY_NAMES, 2)], ids=["unary", "binary"]
)
def test_every_elementwise_operator_can_be_called_by_name(by_name, names, arity):
    floats = var([-2.5, -0.75, 0, 0.5, 1.5, INF, -INF, NAN]), var([2, -0.75, 3, 0, 0.25, 1, 2, 3])
    integers = var([12, -10, 0, 7]), var([6, 1, 2, 7])
    pairs = {}
    for name in names.split():
        operands = (integers if "bitwise" in name or "shift" in name else floats)[:arity]
        pairs[name] = by_name(*operands, name), getattr(jt, name)(*operands)
    for name, (found, expected) in pairs.items():
        np.testing.assert_array_equal(found.numpy(), expected.numpy(), err_msg=name, strict=True)


def test_large_values_are_finite():
    same(var(np.float64([1e300, INF])).isinf(), [False, True])
    same(var([-(2**31)]).isfinite(), [True])


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_arithmetic_in_every_dtype(dtype):
    a, b = noise(2, 37, dtype=dtype), noise(37, seed=1, dtype=dtype)
    x, y = var(a), var(b)
    results = [x + y, x - y, x * y, x.maximum(y), x.minimum(y), x < y, x >= y, x == y, x != y]
    jt.sync(results)
    expected = [a + b, a - b, a * b, np.maximum(a, b), np.minimum(a, b), a < b, a >= b, a == b, a != b]
    for got, wanted in zip(results, expected, strict=True):
        same(got, wanted)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators(dtype):
    a, b = noise(41, dtype=dtype), noise(41, seed=1, dtype=dtype)
    small = np.abs(b) % np.array(4, dtype)
    x, y, n = var(a), var(b), var(small)
    results = [x // y, x % y, x & y, x | y, x ^ y, ~x, x << n, x >> n, x**n]
    jt.sync(results)
    with np.errstate(divide="ignore"):
        expected = [a // b, a % b, a & b, a | b, a ^ b, ~a, a << small, a >> small, a**small]
    for got, wanted in zip(results, expected, strict=True):
        same(got, wanted)


def test_bools():
    a, b = np.array([True, True, False, False]), np.array([True, False, True, False])
    x, y = var(a), var(b)
    for got, wanted in [(x + y, a | b), (x * y, a & b), (x ^ y, a ^ b), (x.bitwise_not(), ~a), (x > y, a > b)]:
        same(got, wanted)
    same(var([0.0, 0.5, NAN]).logical_and(var([1, 2, 3])), [False, True, True])
    same(var([0, 256]).logical_not(), [True, False])


def test_float_division_and_remainder_round_down():
    a, b = np.float32([-7, 7, 7.5, -7.5, 2]), np.float32([2, -2, 2, -2, 2])
    check(var(a) // var(b), a // b, "int32")
    same(var(a) % var(b), a % b)


@pytest.mark.parametrize(
    "function", [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, jt.maximum, jt.atan2]
)
def test_gradients_are_summed_over_broadcast_axes(function):
    check_gradients(function, POSITIVE[:, :1] + 1, POSITIVE[0] + 0.5, order=1)


def test_gradients_of_division_powers_and_choices():
    check_gradients(lambda a, b: jt.ternary(var(ANY > 0), a / b, jt.minimum(a**b, b)), POSITIVE, POSITIVE[::-1] + 0.3)


@pytest.mark.parametrize("exponent", [2, 3, 4, 0.5, -0.5, -1, -2, 0, 1, 2.5])
def test_constant_powers(exponent):
    check(var(POSITIVE) ** exponent, POSITIVE**exponent)


def test_gradients_at_kinks():
    check(gradient(jt.abs, [-2.0, 0.0]), [-1, 1])
    check(gradient(lambda x: x.clamp(0, 1), [0.0, 0.5, 1.0, 2.0]), [0, 1, 0, 0])
    check(gradient(lambda x: x.safe_clip(0, 1) * 3, [-1.0, 0.5, 2.0]), [3, 3, 3])
    check(gradient(lambda x: jt.maximum(var([1.0, 2.0]), x), [1.0, 1.0]), [1, 0])
    check(gradient(lambda x: x**3, [-2.0, 0.0]), [12, 0])
    check(gradient(lambda x: x**0, [-2.0, 0.0]), [0, 0])
    check(gradient(lambda x: var([0.0, 1.0]) ** x, [2.0, 2.0]), [0, 0])
    check(gradient(lambda y: (var([5.0, 7.0]) % y) * 3, [2.0, 2.0]), [-6, -9])


def test_choices():
    same(jt.ternary(var([[1], [0]]), var([[1.0, 2.0]]), 7), np.float32([[1, 2], [7, 7]]))
    same(var([1, 2]).masked_fill(var([False, True]), 0.5), np.int32([1, 0]))
    same(var([1, 5, 9]).clamp(var([2, 2, 2]), 6), np.int32([2, 5, 6]))


def test_special_values_survive():
    same(var([NAN]) == var([NAN]), [False])
    check(var([1.0, NAN]).maximum(2), [2, NAN])
    assert 0 <= jt.sigmoid(var([-100.0])).item() < 1e-37
    assert jt.expm1(var([1e-10])).item() == pytest.approx(1e-10, rel=1e-6, abs=0)


def test_empty_operands():
    x = jt.zeros((0, 3))
    y = var([1.0, 2.0, 3.0])
    check((x + y).exp(), np.zeros((0, 3)))
    check(jt.grad(x * y, y), [0, 0, 0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jt.zeros(2, 3) * jt.zeros(4), ValueError, r"multiply: shapes \[2, 3\] and \[4\]"),
        (lambda: jt.zeros(2) & 1, TypeError, "bitwise_and: .* not float32"),
        (lambda: ~jt.zeros(2), TypeError, "bitwise_not: .* not float32"),
        (lambda: jt.zeros(2).clamp(1, -1), ValueError, "clamp: the lower bound 1 is above the upper bound -1"),
        (lambda: jt.zeros(2).unary("cube"), ValueError, "unary: 'cube'"),
        (lambda: jt.zeros(2).binary(1, "plus"), ValueError, "binary: 'plus'"),
    ],
)
def test_errors_name_the_operator_and_the_values(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(("function", "base", "most"), [(jt.log2, 2.0, 62), (jt.log10, 10.0, 10)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_of_a_power_of_its_base_is_whole(function, base, most, dtype):
    powers = np.arange(23 if dtype == "float64" and most < 23 else most + 1)
    check(function(var(base**powers, dtype)), powers, tolerance=0)


@pytest.mark.parametrize(("name", "ulps"), [("log2", 1), ("log10", 2)])
def test_float64_logarithms_are_as_accurate_as_the_c_library(name, ulps):
    x = np.random.default_rng(0).uniform(0.5, 1000, 20_000)
    got = getattr(jt, name)(var(x)).numpy()
    assert (abs(got - getattr(np, name)(x.astype(np.longdouble))) <= ulps * np.spacing(abs(got))).all()


def test_the_sign_of_nan_is_nan():
    check(var([NAN, -INF, 0.0, 2.0]).sign(), [NAN, -1, 0, 1])


def test_slopes_are_finite_at_the_origin_and_far_from_it():
    check(gradient(lambda y: jt.arctan2(y, var([0.0, 2.0])), [0.0, 0.0]), [0, 0.5])
    for size in 1e-30, 1e30:
        check(gradient(lambda y, size=size: jt.arctan2(y, var([size])), [size]) * size, 0.5)
    for function in jt.asinh, jt.acosh:
        check(gradient(function, [1e30]) * 1e30, 1)
