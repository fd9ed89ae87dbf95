"""Distributions, Jacobian products, weight norm, sparse arrays, point clouds and first values."""

import copy
import math
import pickle

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment

import jute as jt
from jute import distributions, init, loss3d, nn
from jute.gradfunctional import jvp, vjp
from jute.weightnorm import remove_weight_norm, weight_norm


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape).astype(np.float32)


def agree(ours, theirs, *arrays):
    """Compares the results of two functions, and the gradients of their sum of squares."""
    inputs, tensors = [jt.array(a) for a in arrays], [torch.tensor(a, requires_grad=True) for a in arrays]
    got, expected = list(ours(*inputs)), list(theirs(*tensors))
    got += jt.grad(sum((y * y).sum() for y in got), inputs)
    expected += torch.autograd.grad(sum((y * y).sum() for y in expected), tensors)
    for array, tensor in zip(jt.fetch_sync(got), expected, strict=True):
        assert array.shape == (tensor.shape or (1,))
        np.testing.assert_allclose(array, tensor.detach().numpy(), rtol=2e-4, atol=2e-5)


CLASSES = np.array([[2, 0], [1, 1], [0, 2], [2, 2]])
# Our class, PyTorch's, their arguments from two arrays [2, 3], and a value.
FAMILIES = [
    ("Categorical", "Categorical", lambda a, b: (a * b,), CLASSES),
    ("Categorical", "Categorical", lambda a, b: (None, a - b), CLASSES[0]),
    ("OneHotCategorical", "OneHotCategorical", lambda a, b: (a[0] + b[1],), np.eye(3, dtype="f")[CLASSES]),
    ("Normal", "Normal", lambda a, b: (a, b[0]), uniform(4, 2, 3)),
    ("Uniform", "Uniform", lambda a, b: (-a, b + 1), uniform(2, 3)),
    ("Geometric", "Geometric", lambda a, b: (a * b,), np.float32([0, 1, 5])),
    ("Geometric", "Geometric", lambda a, b: (None, a - b), np.float32([0, 1, 5])),
    ("GammaDistribution", "Gamma", lambda a, b: (3 * a, b), uniform(2, 3)),
]


def gram(a):
    return a.t() @ a + a[0].diag()


# These have PyTorch's names, and its shapes of samples.
LIKE_PYTORCH = [
    ("Bernoulli", lambda a, b: (a * b,), np.float32([0, 1, 1])),
    ("Bernoulli", lambda a, b: (None, a - b), np.float32([[[0]], [[1]]])),
    ("Beta", lambda a, b: (3 * a, b[0]), uniform(4, 1, 3)),
    ("Dirichlet", lambda a, b: (3 * a + b,), np.float32([0.25, 0.25, 0.5])),
    ("Poisson", lambda a, b: (9 * a * b,), np.float32([0, 1, 5])),
    ("MultivariateNormal", lambda a, b: (a, gram(b)), uniform(4, 1, 3)),
    ("MultivariateNormal", lambda a, b: (a[0], None, gram(b)), uniform(4, 3)),
    ("MultivariateNormal", lambda a, b: (a[0], None, None, gram(b).tril() * a[:, :1, None]), uniform(3)),
]
FAMILIES += [(name, name, *rest) for name, *rest in LIKE_PYTORCH]


@pytest.mark.parametrize(("name", "their_name", "arguments", "value"), FAMILIES, ids=[case[0] for case in FAMILIES])
def test_densities_entropies_and_divergences(name, their_name, arguments, value):
    def measures(library, kind, convert):
        def measure(a, b):
            p, q = (getattr(library, kind)(*arguments(*pair)) for pair in ((a, b), (a * 1.1, b * 1.05)))
            entropy = [] if "Gamma" in kind or kind == "Poisson" else [p.entropy()]
            return p.log_prob(convert(value)), library.kl_divergence(p, q), *entropy

        return measure

    theirs = measures(torch.distributions, their_name, torch.tensor)
    agree(measures(distributions, name, jt.array), theirs, uniform(2, 3, seed=1), uniform(2, 3, seed=2))


@pytest.mark.parametrize(
    ("call", "mean", "variance"),
    [
        ("Categorical([1, 0, 3])", 1.5, 0.75),
        ("OneHotCategorical(logits=[0, math.log(3)])", [0.25, 0.75], 3 / 16),
        ("Normal(1, 2)", 1, 4),
        ("Uniform(1, 4)", 2.5, 0.75),
        ("Geometric(0.25)", 3, 12),
        ("GammaDistribution(3, 2)", 1.5, 0.75),
        ("Bernoulli(0.75)", 0.75, 3 / 16),
        ("Beta(1, 3)", 0.25, 3 / 80),
        ("Dirichlet([1, 3])", [0.25, 0.75], 3 / 80),
        ("Poisson(4)", 4, 4),
        ("MultivariateNormal([2, 3], [[1, 1], [1, 4]])", [2, 3], [1, 4]),
    ],
)
def test_samples_have_their_moments(call, mean, variance):
    draws = eval(f"distributions.{call}", {"distributions": distributions, "math": math}).sample((20_000,)).numpy()
    assert draws.mean(0) == pytest.approx(mean, rel=0.04)
    assert draws.var(0) == pytest.approx(variance, rel=0.08)


@pytest.mark.parametrize(("name", "arguments", "_"), LIKE_PYTORCH, ids=[case[0] for case in LIKE_PYTORCH])
def test_moments_and_shapes_are_pytorchs(name, arguments, _):
    made = []

    def moments(library):
        def measure(a, b):
            made.append(p := getattr(library, name)(*arguments(a, b)))
            matrices = (p.scale_tril, p.covariance_matrix, p.precision_matrix) if "Normal" in name else ()
            return p.mean, p.variance, p.stddev, *matrices

        return measure

    agree(moments(distributions), moments(torch.distributions), uniform(2, 3, seed=1), uniform(2, 3, seed=2))
    ours, theirs = (
        (p.batch_shape, p.event_shape, tuple(p.sample((5, 4)).shape), p.sample().requires_grad) for p in made
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("Beta", lambda a: (a, 2.0)), ("Dirichlet", lambda a: (a,)), ("MultivariateNormal", lambda a: (a, a.diag()))],
)
def test_reparameterised_samples_have_the_means_gradient(name, arguments):
    a = jt.array([0.5, 3.0])
    p = getattr(distributions, name)(*arguments(a))
    sampled, exact = (jt.grad(mean[0], a).numpy() for mean in (p.rsample((20_000,)).mean(0), p.mean))
    np.testing.assert_allclose(sampled, exact, rtol=0.05, atol=0.01)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("size", [0.001, 0.01, 0.3, 4])
def test_beta_draws_have_the_right_moments_at_any_concentration(size, dtype):
    first, second = jt.array([size], dtype), jt.array([3 * size], dtype)
    draws = distributions.Beta(first, second).sample((20_000,)).float32().numpy()
    np.testing.assert_allclose([draws.mean(), draws.var()], [1 / 4, 3 / 16 / (4 * size + 1)], rtol=0.06)


def test_edges_of_the_distributions_like_pytorchs():
    d = distributions
    assert (d.Beta(2, 3).sample((5,)).shape, d.Poisson(2).sample().shape) == ([5], [1])
    assert (d.Poisson(0).log_prob(0).item(), d.Beta(1, 1).log_prob(0).item()) == (0, 0)
    assert d.kl_divergence(d.Bernoulli([0.0, 0.5]), d.Bernoulli(0.0)).tolist() == [0, math.inf]
    sparse = d.Beta(0.01, 0.01)
    assert np.isfinite(sparse.log_prob(sparse.sample((999,))).numpy()).all()
    for call, message in [
        (lambda: d.Bernoulli(1.5), "probs is 1.5; expected 0 to 1"),
        (lambda: d.Beta(1, [1, 0]), "concentration0 is"),
        (lambda: d.Poisson(-1), "rate is -1"),
        (lambda: d.Dirichlet(2), "one for each share"),
        (lambda: d.Dirichlet([1, 2]).log_prob([1]), r"expected \[..., 2\]"),
        (lambda: d.MultivariateNormal([0, 0]), "give one of"),
        (lambda: d.MultivariateNormal([0, 0], jt.eye(3)), r"expected \[..., D\]"),
        (lambda: d.MultivariateNormal([0, 0], -jt.eye(2)).sample().sync(), "positive definite"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_categorical_has_no_floor():
    probs = jt.array([0, 1e-35, 1])
    choice = distributions.Categorical(probs)
    assert choice.log_prob([0, 1]).tolist() == pytest.approx([-math.inf, math.log(1e-35)])
    assert distributions.kl_divergence(distributions.Categorical([1, 1, 1]), choice).item() == math.inf
    assert np.isfinite(jt.grad(choice.entropy() + choice.log_prob(2), probs).numpy()).all()


@pytest.mark.parametrize(("name", "their_name"), [("Normal",) * 2, ("Uniform",) * 2, ("GammaDistribution", "Gamma")])
def test_numbers_keep_their_digits_beside_float64(name, their_name):
    ours = [getattr(distributions, name)(jt.array([a], "float64"), b) for a, b in ((0.2, 0.7), (0.1, 0.9))]
    theirs = [getattr(torch.distributions, their_name)(*torch.tensor(np.array(p))) for p in ((0.2, 0.7), (0.1, 0.9))]
    assert ours[0].log_prob(0.3).item() == pytest.approx(theirs[0].log_prob(torch.tensor(np.array(0.3))).item(), 1e-12)
    divergence = torch.distributions.kl_divergence(*theirs).item()
    assert distributions.kl_divergence(*ours).item() == pytest.approx(divergence, 1e-12)


def test_shapes_and_edges_of_distributions():
    choice = distributions.Categorical(jt.array([[0.0, 1, 0], [0, 0, 1]]))
    assert (choice.sample().tolist(), choice.sample((4,)).shape, choice.entropy().tolist()) == ([1, 2], [4, 2], [0, 0])
    masked = distributions.Categorical(logits=[0, -math.inf, 0])
    assert (masked.sample().shape, masked.entropy().item()) == ([1], pytest.approx(math.log(2)))
    assert distributions.Categorical([5]).sample().tolist() == [0]
    assert distributions.simple_presum(jt.array([[1, 2]])).tolist() == [[0, 1, 3]]

    mu = jt.zeros(3)
    assert jt.grad(distributions.Normal(mu, 2).sample((5, 3)), mu).tolist() == [5, 5, 5]
    narrow, wide = distributions.Uniform(0, 1), distributions.Uniform(0, 2)
    assert (narrow.log_prob(1.5).item(), distributions.kl_divergence(wide, narrow).item()) == (-math.inf, math.inf)
    assert distributions.Geometric(1.0).log_prob(0).item() == 0
    gamma = distributions.GammaDistribution(2.0, 4.0)
    assert (gamma.mean(), gamma.mode(), gamma.variance()) == (0.5, 0.25, 0.125)
    assert gamma.cdf(0.25).item() == pytest.approx(1 - 2 / math.e)
    with pytest.raises(TypeError, match="Uniform and GammaDistribution"):
        distributions.kl_divergence(narrow, gamma)
    with pytest.raises(ValueError, match="either probabilities or logits"):
        distributions.Categorical()


@pytest.mark.parametrize("product", [vjp, jvp])
def test_jacobian_products_and_their_gradients(product):
    def through(product):
        def run(x, y, u, v):
            outputs, products = product(lambda x, y: (x.exp() * y, (x * y).sum(0) + y), (x, y), (u, v), True, True)
            return *outputs, *products

        return run

    arrays = uniform(2, 3), uniform(3), uniform(2, 3, seed=1), uniform(3, seed=1)
    agree(through(product), through(getattr(torch.autograd.functional, product.__name__)), *arrays)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("product", [vjp, jvp])
def test_jacobian_products_of_unused_repeated_and_stopped_inputs(product):
    x = jt.array([3.0]).stop_grad()
    with jt.no_grad():
        assert [part.item() for part in product(lambda y: y * y * x, x)] == [27, 18]
    v = x if product is vjp else (x, x)
    assert np.ravel(product(lambda a, b: 2 * a, (x, x), v)[1]).tolist() == ([6, 0] if product is vjp else [6])
    with pytest.raises(RuntimeError, match="no output depends on input 1"):
        product(lambda a, b: 2 * a, (x, x), v, strict=True)
    with pytest.raises(RuntimeError, match="output 0 depends on no input"):
        product(lambda a: jt.ones(1), x, strict=True)
    with pytest.raises(RuntimeError, match="v has shapes"):
        product(jt.exp, x, jt.ones(2))


def test_weight_norm_trains_length_and_direction():
    layer, reference = nn.Linear(3, 2, bias=False), torch.nn.Linear(3, 2, bias=False)
    before = layer.weight.numpy()
    assert weight_norm(layer, "weight", -1) is layer
    assert {name: var.shape for name, var in layer.named_parameters()} == {"weight_g": [2, 1], "weight_v": [2, 3]}
    for twin in (layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        np.testing.assert_allclose(twin.weight.numpy(), before, rtol=1e-6)

    def ours(x, g, v):
        layer.weight_g, layer.weight_v = g, v
        return [layer(x)]

    def theirs(x, g, v):
        state = {"parametrizations.weight.original0": g, "parametrizations.weight.original1": v}
        return [torch.func.functional_call(reference, state, x)]

    torch.nn.utils.parametrizations.weight_norm(reference, dim=0)
    agree(ours, theirs, uniform(4, 3), uniform(2, 1), uniform(2, 3))
    trained = layer.weight.tolist()
    remove_weight_norm(layer)
    assert (type(layer), list(layer.state_dict()), layer.weight.tolist()) == (nn.Linear, ["weight"], trained)
    with pytest.raises(ValueError, match="no parameter 'bias'"):
        weight_norm(layer, "bias", 0)


def test_sparse_products_add_up_repeated_places():
    places = np.array([[0, 2, 2, 0], [1, 0, 0, 3]])

    def ours(values, y):
        x = jt.sparse.sparse_array(jt.array(places), values, jt.NanoVector([3, 4]))
        assert isinstance(x, jt.sparse.SparseVar)
        return jt.sparse.spmm(x, y), x.t().to_dense()

    def theirs(values, y):
        x = torch.zeros(3, 4).index_put(tuple(torch.tensor(places)), values, accumulate=True)
        return x @ y, x.t()

    agree(ours, theirs, uniform(4), uniform(4, 2))
    with pytest.raises(ValueError, match=r"expected \[2, n\] and \[n\]"):
        jt.sparse.SparseVar(jt.array(places.T), jt.ones(4), (3, 4))


def test_chamfer_distance():
    def ours(a, b):
        both_ways = loss3d.ChamferLoss("sum", "BCN", True)(a.transpose(1, 2), b.transpose(1, 2))
        return loss3d.chamfer_loss(a, b), loss3d.chamfer_loss(a, b, None), both_ways

    def theirs(a, b):
        there, back = (torch.cdist(a, b).min(axis).values for axis in (2, 1))
        return there.mean(), there, there.sum() + back.sum()

    agree(ours, theirs, uniform(2, 5, 3), uniform(2, 7, 3, seed=1))
    cloud = jt.array(uniform(2, 5, 3))
    assert not jt.grad(loss3d.chamfer_loss(cloud, cloud.detach()), cloud).numpy().any()


def test_earth_movers_distance_is_near_the_best_matching():
    first, second = uniform(2, 30, 3), uniform(2, 30, 3, seed=1)
    best = np.array(
        [
            costs[linear_sum_assignment(costs)].sum()
            for costs in np.linalg.norm(first[:, :, None] - second[:, None], axis=3)
        ]
    )
    found = loss3d.earth_mover_distance(jt.array(first), jt.array(second), None).numpy()
    assert (best <= found).all() and (found < 1.5 * best).all()

    grid = np.float32([[[x, y, 0] for x in range(6) for y in range(5)]] * 2)
    cloud = jt.array(grid)
    distance = loss3d.EarthMoverDistance()(cloud, jt.array(grid[:, ::-1] + [0, 0, 0.01]), "sum")
    assert distance.item() == pytest.approx(0.6, rel=1e-3)
    np.testing.assert_allclose(jt.grad(distance, cloud).numpy(), np.broadcast_to([0, 0, -1], grid.shape), atol=1e-3)


# With 50 inputs and 200 outputs: the name, its arguments, and the mean and the deviation that it should give.
INITIALISERS = [
    ("constant", {"value": 2}, 2, 0),
    ("zero", {}, 0, 0),
    ("one", {}, 1, 0),
    ("eye", {}, 1 / 200, (199 / 200**2) ** 0.5),
    ("uniform", {"low": 1, "high": 4}, 2.5, 0.75**0.5),
    ("gauss", {"mean": 1, "std": 2}, 1, 2),
    ("invariant_uniform", {"mode": "fan_out"}, 0, (1 / 200 / 3) ** 0.5),
    ("relu_invariant_gauss", {}, 0, (2 / 50) ** 0.5),
    ("xavier_uniform", {"gain": 2}, 0, 2 * (2 / 250) ** 0.5),
    ("xavier_gauss", {}, 0, (2 / 250) ** 0.5),
    ("kaiming_uniform_", {"a": 1}, 0, (1 / 50) ** 0.5),
    ("kaiming_normal_", {"nonlinearity": "tanh"}, 0, init.calculate_gain("tanh") / 50**0.5),
    ("trunc_normal_", {"a": 0, "b": 9}, (2 / math.pi) ** 0.5, (1 - 2 / math.pi) ** 0.5),
    ("random_", {}, 0.5, (1 / 12) ** 0.5),
    ("fill", {"value": 3}, 3, 0),
]


@pytest.mark.parametrize(("name", "options", "mean", "deviation"), INITIALISERS, ids=[case[0] for case in INITIALISERS])
def test_first_values(name, options, mean, deviation):
    results = [jt.full((200, 50), 9.0)]
    if hasattr(init, f"{name}_"):
        results.append(getattr(init, name)((200, 50), **options))
        name += "_"
    assert getattr(nn.init, name)(results[0], **options) is results[0]
    for values in jt.fetch_sync(results):
        assert [values.mean(), values.std()] == pytest.approx([mean, deviation], abs=0.04 * deviation)
