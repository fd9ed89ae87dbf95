import numpy as np
import torch
import torch.nn.functional as F
from scipy import special

from .row import ALL, BITS, FLOATS, INTEGERS, NUMBERS, WIDE, Given, Index, M, Mask, N, Positive, Unit, X, op
from .tolerance import SUM, terms

A, ROW, COLUMN = X(N, M), X(M), X(N, 1)
SPECIAL = Given([np.nan, np.inf, -np.inf, 0, 1])
HALFWAY = Given([0.5, 1.5, 2.5, -0.5, -1.5, 1.25, -2.75])
# Inputs at which many functions are tiny, and their plain formulas would lose every digit.
NEAR_ZERO, TAILS = Given([1e-20, -3e-12, 1e-7, -2e-4]), Given([-60, -25, -12, -8, 8, 12, 25, 60])
SHIFTS = X(M, low=0, high=4)


def round_away(x):
    return x.sign() * (x.abs() + 0.5).floor()


def same_in_torch(names, *arguments, **options):
    return [op(name, *arguments, like=getattr(torch, name), **options) for name in names.split()]


def on_integers(function):
    return lambda *tensors: function(*(tensor.long() for tensor in tensors))


ARITHMETIC = [
    *same_in_torch("negative abs sign floor ceil trunc", A),
    op("sqr", A, like=torch.square),
    op("reciprocal", Positive(N, M), like=torch.reciprocal),
    op("round", A, like=round_away),
    op("round", HALFWAY, like=round_away, dtypes=WIDE, gradient=False),
    op("rint", A, like=torch.round),
    op("rint", HALFWAY, like=torch.round, dtypes=WIDE, gradient=False),
    op("floor_int", A, like=torch.floor, gradient=False),
    op("ceil_int", A, like=torch.ceil, gradient=False),
    op("round_int", A, like=round_away, gradient=False),
    *same_in_torch("add subtract multiply maximum minimum", A, ROW),
    *same_in_torch("add subtract", COLUMN, ROW, alpha=2, dtypes=WIDE),
    op("divide", A, Positive(M), like=torch.divide),
    op(
        "divide", X(N, M, low=-9, high=9), Positive(M), rounding_mode="trunc", like=torch.divide, dtypes=INTEGERS + WIDE
    ),
    op("divide", A, Positive(M), rounding_mode="floor", like=torch.divide, dtypes=INTEGERS + WIDE),
    op("floor_divide", A, Positive(M), like=torch.floor_divide, gradient=False),
    op("mod", A, Positive(M), like=torch.remainder),
    op("fmod", X(N, M, low=-9, high=9), Positive(M), like=torch.fmod),
    op("pow", Positive(N, M), Positive(M), like=torch.pow, widens=True),
    op("div_no_nan", X(N, 4), Given([2, 0, 1, 0], "int8"), equals=lambda x, y: torch.where(y == 0, 0, x / y)),
    op("div_no_nan", A, Positive(M), like=torch.divide, dtypes=WIDE),
    *same_in_torch("addcmul addcdiv", A, COLUMN, Positive(M), value=2, scale=SUM),
    op("clamp", A, 1, 2.0, like=torch.clamp),
    op("clamp", A, X(M, high=0), Positive(N, 1), like=torch.clamp, dtypes=WIDE),
    op("safe_clip", X(N, M, low=1, high=2), 0, 2, like=torch.clamp),
    op("unary", A, "abs", equals=torch.abs),
    op("binary", A, ROW, "add", equals=torch.add),
]

MATH = [
    *same_in_torch("expm1 sigmoid erf erfc sin cos atan sinh cosh tanh asinh deg2rad rad2deg", A),
    *same_in_torch("sqrt rsqrt log log1p log2 log10 lgamma", Positive(N, M)),
    *same_in_torch("erfinv tan asin acos atanh", Unit(N, M)),
    *same_in_torch("expm1 log1p erf erfinv sin tan asin atan sinh tanh asinh atanh", NEAR_ZERO, dtypes=WIDE,
                   gradient=False),
    op("sigmoid", TAILS, like=torch.sigmoid, dtypes=WIDE, gradient=False),
    op("erfc", Given([4, 6.5, 9]), like=torch.erfc, dtypes=WIDE, gradient=False),
    op("exp", A, like=torch.exp, widens=True),
    op("acosh", X(N, M, low=1.1), like=torch.acosh),
    op("cbrt", A, like=np.cbrt),
    op("digamma", X(N, M, low=0.01, high=30), like=torch.digamma),
    op("digamma", A, like=torch.digamma, dtypes=WIDE),
    op("safe_log", Positive(N, M), like=torch.log),
    op("safe_log", Given([0, -1, np.inf]), equals=lambda x: x.clamp(1e-30, 1e30).log(), dtypes=FLOATS, gradient=False),
    *same_in_torch("atan2 hypot", A, Positive(M)),
    op("igamma", X(N, M, low=0.2, high=9), Positive(M), like=special.gammainc, host="always"),
]  # fmt: skip

LOGIC = [
    *(
        op(name, A, Index(M, high=3), like=getattr(np, name), dtypes=ALL, gradient=False)
        for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
    ),
    *same_in_torch("logical_and logical_or logical_xor", A, Mask(M), dtypes=ALL, gradient=False),
    op("logical_not", A, like=torch.logical_not, dtypes=ALL, gradient=False),
    *same_in_torch("isnan isinf isposinf isneginf isfinite", SPECIAL, dtypes=FLOATS, gradient=False),
    *same_in_torch("isnan isinf isposinf isneginf isfinite", A, dtypes=BITS),
    *(
        op(name, A, ROW, equals=on_integers(getattr(torch, name)), dtypes=BITS)
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor")
    ),
    op("bitwise_not", A, equals=lambda x: -1 - x, dtypes=INTEGERS),
    op("bitwise_not", A, like=torch.logical_not, dtypes=("bool",)),
    op("bitwise_count", X(N, M, low=0, high=127), equals=on_integers(np.bitwise_count), dtypes=BITS),
    op("bitwise_count", Given([-1, -128, -2]), equals=lambda _: np.array([8, 1, 7]), dtypes=("int8",)),
    op("bitwise_count", Given([-1, -128, 2**40]), equals=lambda _: np.array([64, 57, 1]), dtypes=("int64",)),
    op("left_shift", A, SHIFTS, equals=on_integers(torch.bitwise_left_shift), dtypes=INTEGERS),
    op(
        "right_shift", X(N, M, low=-99, high=99), SHIFTS, equals=on_integers(torch.bitwise_right_shift), dtypes=INTEGERS
    ),
    *(op(name, Mask(N, M), ROW, COLUMN, like=torch.where, dtypes=ALL) for name in ("ternary", "where")),
    op("masked_fill", A, Mask(M), 1, like=torch.masked_fill, dtypes=ALL),
    op("all_equal", A, call=lambda f, x: [f(x, x), f(x, x + 1)], equals=lambda x: [True, len(x) == 0], gradient=False),
]

SCALES = Given([0.5, 0.25, 0.015625], "float32")
CASTS = [
    op("cast", A, "float64", equals=lambda x: x, dtypes=ALL, widens=True),
    op("cast", A, "int16", equals=torch.trunc, dtypes=NUMBERS, gradient=False),
    op("type_as", A, X(1, dtype="float64"), equals=lambda x, _: x, dtypes=ALL, widens=True),
    op("view", X(N, 4), -1, 2, like=lambda x, *_: x.reshape(len(x) * 2, 2), dtypes=ALL),
    op("view", X(N, 4), "int16", equals=lambda x: x.numpy().astype("float32").view("int16"),
       dtypes=("float32",), gradient=False),
    op("quantize", X(N, 3), SCALES, 2, dim=1, equals=lambda x, s: ((x / s).round() + 2).clamp(-128, 127),
       gradient=False),
    op("dequantize", X(N, 3), SCALES, 2, dim=1, equals=lambda q, s: (q - 2) * s, dtypes=INTEGERS),
]  # fmt: skip

ACTIVATIONS = [
    *(op(f"nn.{name}", X(N, M, high=7), like=getattr(F, name)) for name in ("relu", "relu6", "silu", "mish", "gelu")),
    *(op(f"nn.{name}", X(N, M, low=-4, high=4), like=getattr(F, name)) for name in ("hardswish", "hardtanh")),
    op("nn.softsign", A, like=F.softsign),
    op("nn.gelu", A, approximate="tanh", like=F.gelu, dtypes=WIDE),
    op("nn.silu", A, beta=1.5, equals=lambda x: x * (1.5 * x).sigmoid(), dtypes=WIDE),
    *(op(f"nn.{name}", TAILS, like=reference, dtypes=WIDE, gradient=False)
      for name, reference in [("silu", F.silu), ("mish", F.mish), ("log_sigmoid", F.logsigmoid)]),
    op("nn.softplus", TAILS, 1, 99, like=F.softplus, dtypes=WIDE, gradient=False),
    op("nn.gelu", Given([-9, -6.5, -4]), equals=lambda x: x * torch.erfc(-x / 2**0.5) / 2, dtypes=WIDE, gradient=False,
       scale=terms("1 + erf cancels in the tail, a limit that docs/guarantees.md states", lambda x: x / 2)),
    op("nn.elu", NEAR_ZERO, like=F.elu, dtypes=WIDE, gradient=False),
    op("nn.leaky_relu", A, 0.2, like=F.leaky_relu),
    op("nn.elu", A, 1.5, like=F.elu),
    op("nn.softplus", A, 2, 4, like=F.softplus),
    op("nn.log_sigmoid", A, like=F.logsigmoid),
    op("nn.hardsigmoid", X(N, M, low=-4, high=4), like=F.hardsigmoid),
    op("nn.hardsigmoid", A, 0.4, 0.3, equals=lambda x: (0.4 * x + 0.3).clamp(0, 1), dtypes=WIDE),
    op("nn.prelu", X(N, 5, M), X(5), like=F.prelu),
    op("nn.glu", X(N, 6, M), 1, like=F.glu),
    op("nn.geglu", X(N, 10), equals=lambda x: x[:, :5] * F.gelu(x[:, 5:])),
    op("nn.gtu", X(N, 10), equals=lambda x: x[:, :5].tanh() * x[:, 5:].sigmoid()),
    op("nn.softmax", A, -1, like=F.softmax),
    op("nn.softmax", A, equals=lambda x: x.flatten().softmax(0).view_as(x), dtypes=WIDE),
    op("nn.softmax", X(5, M), 0, eps=0.5, dtypes=("float32",), gradient=False,
       equals=lambda x: (x - x.amax(0)).exp() / ((x - x.amax(0)).exp().sum(0) + 0.5)),
    op("nn.log_softmax", A, 1, like=F.log_softmax),
]  # fmt: skip

FAMILIES = {
    "Arithmetic": ARITHMETIC,
    "Special functions": MATH,
    "Logic": LOGIC,
    "Casts and quantisation": CASTS,
    "Activations": ACTIVATIONS,
}
