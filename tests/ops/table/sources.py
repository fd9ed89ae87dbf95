import numpy as np
import torch
from scipy import stats

import jute as jt

from .row import ALL, FLOATS, NUMBERS, ODD, WIDE, Given, M, N, X, op
from .tolerance import sampled, terms

A, LIKE = X(N, M), X(1)
MANY = (200, 201)


def made(name, *arguments, like, dtypes=ALL):
    """A function with no input, which is given the dtype under test."""
    return op(name, LIKE, *arguments, call=lambda f, x, *rest: f(*rest, dtype=x.dtype), dtypes=dtypes, gradient=False,
              like=lambda _, *rest: like(*rest))  # fmt: skip


def unspecified(f, *arguments):
    return jt.zeros_like(f(*arguments))


def drawn(name, distribution, draw, *inputs, dtypes=FLOATS, **options):
    """Compares the distribution function of many draws with SciPy's, at some quantiles."""
    points = distribution.ppf([0.1, 0.3, 0.5, 0.7, 0.9])

    def shares(*arguments):
        return (draw(*arguments).float64().reshape(-1, 1) <= jt.array(points, "float64")).mean(0)

    options = {"gradient": False, "scale": sampled(0.012), "widens": True, "sizes": (ODD,), **options}
    return op(
        name, *inputs or [LIKE], call=shares, equals=lambda *_: distribution.cdf(points), dtypes=dtypes, **options
    )


def spread(x):
    return x.broadcast(MANY)


def dropped_share(shape, whole_axes):
    """Dropout that is the same along `whole_axes`, as 1 for what it dropped."""

    def draw(f, x):
        result = f(jt.ones(shape, x.dtype), 0.25, is_train=True).float32()
        return jt.where(result.max(whole_axes) == 0, 1, ((result.min(whole_axes) * 0.75 - 1).abs() > 0.01) * 9)

    return draw


CREATION = [
    made("zeros", (N, M), like=np.zeros),
    made("ones", (N, M), like=np.ones),
    made("full", (N, M), 1, like=np.full),
    made("eye", N, M, like=np.eye),
    made("arange", M, N, -2, like=np.arange, dtypes=NUMBERS),
    made("linspace", -1, 2, N, like=np.linspace, dtypes=FLOATS),
    made("logspace", -1, 2, M, like=np.logspace, dtypes=FLOATS),
    made("index", (N, M), 1, like=lambda shape, dim: np.indices(shape)[dim], dtypes=NUMBERS),
    *(made(name, [[1, 0, 1]], like=np.array) for name in ("array", "tensor")),
    op("empty", (N, M), call=unspecified, like=np.zeros, dtypes=ALL, gradient=False, widens=True),
    op("empty_like", A, call=unspecified, like=torch.zeros_like, dtypes=ALL, gradient=False),
    op("new_empty", LIKE, (N, M), call=unspecified, like=torch.Tensor.new_zeros, dtypes=ALL, gradient=False),
    *(op(name, A, like=getattr(torch, name), dtypes=ALL, gradient=False) for name in ("zeros_like", "ones_like")),
    op("full_like", A, 1, like=torch.full_like, dtypes=ALL, gradient=False),
    op("new_zeros", LIKE, (N, M), like=torch.Tensor.new_zeros, dtypes=ALL, gradient=False),
    op("new_ones", LIKE, (N, M), like=torch.Tensor.new_ones, dtypes=ALL, gradient=False),
    op("new_full", LIKE, (N, M), 1, like=torch.Tensor.new_full, dtypes=ALL, gradient=False),
    op("meshgrid", X(N), X(M), X(2), indexing="xy", like=torch.meshgrid, dtypes=ALL),
    op("meshgrid", [X(N), X(M)], indexing="ij", like=torch.meshgrid, dtypes=WIDE),
]

WEIGHTS = [1, 0, 3, 2, 0]
CHOICE = stats.rv_discrete(values=(range(5), np.divide(WEIGHTS, 6)))
QUARTER = stats.bernoulli(0.25)
RANDOM = [
    drawn("rand", stats.uniform(), lambda f, x: f(MANY, dtype=x.dtype)),
    drawn("rand_like", stats.uniform(), lambda f, x: f(spread(x))),
    drawn("randn", stats.norm(), lambda f, x: f(MANY, dtype=x.dtype)),
    drawn("randn_like", stats.norm(), lambda f, x: f(spread(x))),
    drawn("random", stats.norm(), lambda f, x: f(MANY, x.dtype, "normal")),
    drawn("randint", stats.randint(2, 9), lambda f, x: f(2, 9, MANY, x.dtype), dtypes=NUMBERS),
    drawn("randint_like", stats.randint(0, 7), lambda f, x: f(spread(x), 7), dtypes=NUMBERS),
    drawn("randperm", stats.randint(0, 99), lambda f, x: f(99, x.dtype), dtypes=NUMBERS),
    drawn("normal", stats.norm(1, 2), lambda f, x: f(1, 2, MANY, x.dtype)),
    op("normal", A, X(M), call=lambda f, mean, std: f(mean, std * 0, dtype=mean.dtype), equals=lambda mean, _: mean,
       dtypes=WIDE),
    drawn("bernoulli", QUARTER, lambda f, p: f(spread(p)), Given([0.25])),
    drawn("multinomial", CHOICE, lambda f, w: f(w, 30000, True), Given(WEIGHTS), dtypes=NUMBERS),
    drawn("multinomial", CHOICE, lambda f, w: f(w.broadcast((30000, 5)), 2)[:, 0], Given(WEIGHTS), dtypes=WIDE),
    drawn("standard_gamma", stats.gamma(2.5), lambda f, a: f(spread(a)), Given([2.5])),
    # The mean is the concentration, so its derivative is 1.
    op("standard_gamma", Given([0.25, 3.0]), call=lambda f, a: jt.grad(f(a.broadcast((9000, 2))).mean(0), a),
       equals=torch.ones_like, dtypes=("float32",), gradient=False, scale=sampled(0.05), host="its gradient"),
    drawn("standard_gamma", stats.gamma(0.25), lambda f, a: f(spread(a)), Given([0.25]), dtypes=("float32",)),
    drawn("poisson", stats.poisson(3.5), lambda f, rate: f(spread(rate)), Given([3.5]), host="always"),
    drawn("poisson", stats.poisson(900), lambda f, rate: f(spread(rate)), Given([900]), dtypes=("float32",)),
    drawn("nn.rrelu", stats.uniform(-1, 0.5), lambda f, x: f(spread(x), 0.25, 0.5, True), Given([-2.0])),
    op("nn.rrelu", A, 0.25, 0.5, like=torch.nn.functional.rrelu, dtypes=WIDE),
    drawn("nn.dropout", QUARTER, dropped_share((*MANY, 1), [2])),
    drawn("nn.dropout", QUARTER, lambda f, x: f(spread(x), 0.75, True, True, (*MANY[:1], MANY[1]))[1], dtypes=WIDE),
    drawn("nn.dropout2d", QUARTER, dropped_share((*MANY, 2, 2), [2, 3])),
    drawn("nn.dropout3d", QUARTER, dropped_share((*MANY, 2, 1, 2), [2, 3, 4])),
    drawn("nn.droppath", QUARTER, dropped_share((30000, 2), [1])),
    *(
        op(f"nn.{name}", X(N, 2, 2, 2, M), 0.0, True, equals=lambda x: x, dtypes=WIDE)
        for name in ("dropout", "dropout2d", "dropout3d", "droppath")
    ),
]  # fmt: skip

CONTROL = [
    op("cond", Given([1], "bool"), jt.sqr, jt.negative, [A], equals=lambda _, x: x * x),
    op("while_loop", lambda n, x: n < 2, lambda n, x: (n + 1, x + x), (Given([0], "int32"), A),
       equals=lambda n, x: (n + 2, x * 4)),
    op("vectorize", X(N, 1), X(M), call=lambda f, *xs: f(lambda a, b: a * b + 1)(*xs), equals=lambda a, b: a * b + 1,
       scale=terms("the product is rounded before 1 is added", lambda a, b: (a * b).abs() + 1)),
]  # fmt: skip

FAMILIES = {"Creation": CREATION, "Random values": RANDOM, "Control flow": CONTROL}
