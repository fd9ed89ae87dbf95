"""Elementwise operators, as functions, methods and in-place forms."""

import math
import operator

import numpy as np
import pytest

import jute as jt

from .support import (
    ABOVE_ONE,
    HALVES,
    MASK,
    SIGNED,
    SPARSE,
    SPECIAL,
    UNIT,
    A,
    B,
    M,
    N,
    Typed,
    cases,
    check,
    erf,
    erfinv,
    gradient,
    refusals,
    round_half_away,
    sigmoid,
    v,
)

UNARY = {
    "abs": (A, np.abs),
    "acos": (UNIT, np.arccos),
    "acosh": (ABOVE_ONE, np.arccosh),
    "arccos": (UNIT, np.arccos),
    "arcsin": (UNIT, np.arcsin),
    "arcsinh": (A, np.arcsinh),
    "arctan": (A, np.arctan),
    "arctanh": (UNIT, np.arctanh),
    "bitwise_not": (SIGNED, np.invert),
    "ceil": (HALVES, np.ceil),
    "ceil_int": (HALVES, lambda x: np.ceil(x).astype("int32")),
    "clone": (A, np.copy),
    "copy": (A, np.copy),
    "cos": (A, np.cos),
    "cosh": (A, np.cosh),
    "erf": (A, erf),
    "erfinv": (UNIT, erfinv),
    "exp": (A, np.exp),
    "floor": (HALVES, np.floor),
    "floor_int": (HALVES, lambda x: np.floor(x).astype("int32")),
    "log": (ABOVE_ONE, np.log),
    "logical_not": (UNIT, np.logical_not),
    "negative": (A, np.negative),
    "round": (HALVES, round_half_away),
    "round_int": (HALVES, lambda x: round_half_away(x).astype("int32")),
    "sigmoid": (A, sigmoid),
    "sin": (A, np.sin),
    "sinh": (A, np.sinh),
    "sqrt": (ABOVE_ONE, np.sqrt),
    "tan": (UNIT, np.tan),
    "tanh": (A, np.tanh),
    "tape": (A, np.copy),
}
# Other names that an entry's notes give.
ALIASES = {"acosh": "arccosh", "arcsin": "asin", "arcsinh": "asinh", "arctan": "atan", "arctanh": "atanh"}


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    (data, reference), names = UNARY[name], (name, ALIASES.get(name, name))
    results = [getattr(v(data), n)() for n in names] + [getattr(jt, n)(v(data)) for n in names]
    check([*results, getattr(jt, name)(x=v(data))], (reference(data),) * 5)


# name: left, right, reference, and the Python operator if there is one.
BINARY = {
    "add": (A, B, np.add, operator.add),
    "bitwise_and": (M, N, np.bitwise_and, operator.and_),
    "bitwise_or": (M, N, np.bitwise_or, operator.or_),
    "bitwise_xor": (M, N, np.bitwise_xor, operator.xor),
    "div": (A, B, np.divide, operator.truediv),
    "divide": (M, N, np.divide, operator.truediv),
    "equal": (A, B, np.equal, operator.eq),
    "floor_divide": (M, N, np.floor_divide, operator.floordiv),
    "greater": (A, B, np.greater, operator.gt),
    "greater_equal": (A, B, np.greater_equal, operator.ge),
    "left_shift": (M, N, np.left_shift, operator.lshift),
    "less": (A, B, np.less, operator.lt),
    "less_equal": (A, B, np.less_equal, operator.le),
    "logical_and": (SPARSE, SIGNED, np.logical_and, None),
    "logical_or": (SPARSE, SPARSE[::-1].copy(), np.logical_or, None),
    "logical_xor": (SPARSE, SIGNED, np.logical_xor, None),
    "maximum": (A, B, np.maximum, None),
    "minimum": (A, B, np.minimum, None),
    "mod": (M, N, np.mod, operator.mod),
    "mul": (M, N, np.multiply, operator.mul),
    "multiply": (A, B, np.multiply, operator.mul),
    "ne": (M, N, np.not_equal, operator.ne),
    "not_equal": (A, B, np.not_equal, operator.ne),
    "right_shift": (SIGNED * 40, N, np.right_shift, operator.rshift),
    "sub": (M, N, np.subtract, operator.sub),
    "subtract": (A, B, np.subtract, operator.sub),
}


@pytest.mark.parametrize("name", BINARY)
def test_binary(name):
    left, right, reference, symbol = BINARY[name]
    x, y, function = v(left), v(right), getattr(jt, name)
    results = getattr(x, name)(y), function(x, y), function(x=x, y=y), (symbol or function)(x, y)
    check(results, (reference(left, right),) * 4)


CASTS = {
    **{name: name for name in ("bool", "float16", "float32", "float64")},
    **{f"{kind}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{"half": "float16", "float": "float32", "double": "float64", "int": "int32", "long": "int32"},
}


@pytest.mark.parametrize(("name", "dtype"), CASTS.items())
def test_cast(name, dtype):
    # Floats are cut towards zero. Negative integers wrap round in an unsigned type.
    data = SIGNED if dtype.startswith("uint") or dtype == "float32" else UNIT * np.float32(3.3)
    want = Typed(data.astype(dtype), dtype)
    check((getattr(v(data), name)(), getattr(jt, dtype)(v(data)), getattr(jt, dtype)(x=v(data))), (want,) * 3)


IN_PLACE = {
    "abs_": (A, {}, np.abs(A)),
    "add_": (A, {"y": B}, A + B),
    "clamp_": (A, {"min_v": -1.0, "max_v": 1.0}, A.clip(-1, 1)),
    "erf_": (A, {}, erf(A)),
    "erfinv_": (UNIT, {}, erfinv(UNIT)),
    "multiply_": (A, {"y": B}, A * B),
    "sigmoid_": (A, {}, sigmoid(A)),
    "sqrt_": (ABOVE_ONE, {}, np.sqrt(ABOVE_ONE)),
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_in_place(name):
    data, arguments, want = IN_PLACE[name]
    x, other = v(data), v(data)
    keywords = {key: v(value) if isinstance(value, np.ndarray) else value for key, value in arguments.items()}
    results = getattr(jt, name)(x=x, **keywords), getattr(other, name)(*keywords.values())
    check((x, other, *results), (want,) * 4)


@cases(
    ("clamp", lambda: jt.clamp(x=v(A), min_v=-1.0, max_v=1.0), A.clip(-1, 1)),
    ("clamp:one_side", lambda: (v(A).clamp(0.5), v(A).clamp(max_v=0.5)), (A.clip(0.5, None), A.clip(None, 0.5))),
    ("float_auto", lambda: jt.float_auto(x=v(M)), M.astype("float32")),
    ("masked_fill", lambda: jt.masked_fill(x=v(A), mask=v(MASK), value=9.5), np.where(MASK, 9.5, A)),
    ("ne", lambda: jt.ne(v(M), v(N)), M != N),
    ("pow", lambda: (jt.pow(x=v(ABOVE_ONE), y=v(A)), v(ABOVE_ONE) ** v(A)), (ABOVE_ONE**A,) * 2),
    ("pow:integers", lambda: (v(M) ** v(N), v(M).pow(2)), (M**N, M * M)),
    ("sqr", lambda: (jt.sqr(x=v(A)), v(A).sqr()), (A * A,) * 2),
    ("type_as", lambda: jt.type_as(a=v(A), b=v(M)), A.astype("int32")),
    ("Var.acos:outside", lambda: v(A).acos(), np.where(abs(A) > 1, np.nan, np.arccos(A.clip(-1, 1)))),
    ("Var.add:broadcast", lambda: v(A).add(v(B[0])), A + B[0]),
    ("Var.bfloat16", lambda: (v(A * 2.0**100).bfloat16(), jt.bfloat16(v(A))),
     (Typed(A * 2.0**100, "bfloat16"), Typed(A, "bfloat16"))),
    ("Var.binary", lambda: (v(A).binary(v(B), "subtract"), jt.binary(v(M), v(N), p="divide")), (A - B, M / N)),
    ("Var.bitwise_not:bool", lambda: v(MASK).bitwise_not(), ~MASK),
    ("Var.floor_divide:negative", lambda: v(SIGNED) // v(N), SIGNED // N),
    # The manual's text promises Python's signs. Its example shows C's.
    ("Var.mod:negative", lambda: (v(SIGNED) % v(N), v(M) % v(-N)), (SIGNED % N, M % -N)),
    ("Var.mod:floats", lambda: v(UNIT) % v(B), UNIT % B),
    ("Var.mod:exact_multiple", lambda: v(A) % v(B), A % B),
    ("Var.safe_clip", lambda: jt.safe_clip(v(A), left=-1.0, right=1.0), A.clip(-1, 1)),
    ("Var.safe_clip:gradient", lambda: gradient(lambda x: x.safe_clip(-1.0, 1.0) * v(B), A), B),
    ("Var.sqrt:outside", lambda: v(A).sqrt(), np.where(A < 0, np.nan, np.sqrt(abs(A)))),
    ("Var.ternary", lambda: (v(MASK).ternary(v(A), v(B)), jt.ternary(v(MASK), v(A), v(B))),
     (np.where(MASK, A, B),) * 2),
    ("Var.unary", lambda: [jt.unary(v(HALVES), op=op) for op in ("abs", "sin", "cos", "round", "ceil", "floor")],
     tuple(f(HALVES) for f in (np.abs, np.sin, np.cos, round_half_away, np.ceil, np.floor))),
    ("Var.unary:sqrt_and_cast", lambda: (v(ABOVE_ONE).unary("sqrt"), v(M).unary("float32")), (ABOVE_ONE**0.5, M * 1.0)),
    ("Var.unary:more_names", lambda: [v(ABOVE_ONE).unary(op) for op in ("neg", "reciprocal", "rsqrt")],
     (-ABOVE_ONE, 1 / ABOVE_ONE, ABOVE_ONE**-0.5)),
    ("Var.where", lambda: (v(SPARSE).where(v(A), v(B)), jt.where(v(SPARSE), v(A), v(B))),
     (np.where(SPARSE, A, B),) * 2),
    ("Var.where:indices", lambda: v(MASK).where(), np.nonzero(MASK)),
    ("misc.arctan2", lambda: jt.misc.arctan2(y=v(A), x=v(B)), np.arctan2(A, B)),
    ("misc.arctan2:on_axes", lambda: jt.arctan2(v([[0.0, 2.0, -2.0, 0.0]]), v([[-1.0, 0.0, 0.0, 0.0]])),
     [[math.pi, math.pi / 2, -math.pi / 2, 0.0]]),
    ("misc.deg2rad", lambda: jt.misc.deg2rad(x=v(A * 40)), np.deg2rad(A * 40)),
    ("misc.hypot", lambda: jt.misc.hypot(a=v(A), b=v(B)), np.hypot(A, B)),
    ("misc.isfinite", lambda: jt.misc.isfinite(x=v(SPECIAL)), np.isfinite(SPECIAL)),
    ("misc.isinf", lambda: jt.misc.isinf(x=v(SPECIAL)), np.isinf(SPECIAL)),
    ("misc.isnan", lambda: jt.misc.isnan(x=v(SPECIAL)), np.isnan(SPECIAL)),
    ("misc.isneginf", lambda: jt.misc.isneginf(x=v(SPECIAL)), np.isneginf(SPECIAL)),
    ("misc.isposinf", lambda: jt.misc.isposinf(x=v(SPECIAL)), np.isposinf(SPECIAL)),
    ("misc.log2", lambda: (jt.misc.log2(x=v(ABOVE_ONE)), v(M).log2()), (np.log2(ABOVE_ONE), np.log2(M))),
    ("misc.ne", lambda: jt.misc.ne(v(M), v(N)), M != N),
    ("misc.rad2deg", lambda: jt.misc.rad2deg(x=v(A)), np.rad2deg(A)),
    ("misc.rsqrt", lambda: jt.misc.rsqrt(x=v(ABOVE_ONE)), ABOVE_ONE**-0.5),
    ("misc.safe_log", lambda: jt.misc.safe_log(x=v(UNIT)), np.log(UNIT.clip(1e-30, None))),
)  # fmt: skip
def test_values(call, want):
    check(call(), want)


@refusals(
    ("clamp:empty_range", lambda: jt.clamp(v(A), 1.0, -1.0)),
    ("clamp_:empty_range", lambda: jt.clamp_(v(A), 1.0, -1.0)),
)
def test_bad_arguments_are_refused(call):
    with pytest.raises((ValueError, IndexError)):
        call()
