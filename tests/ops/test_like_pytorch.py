"""The names that take their meaning from PyTorch: one expression gives the same values and gradients in both."""

import doctest
import math
import re

import numpy as np
import pytest
import torch

import jute as jt
from jute.nn import functional

from .support import check, noise, var

SHARES = 1 / (1 + np.exp(-noise(4, 5)))
INPUTS = {
    "v": noise(5),
    "w": noise(3),
    "x": noise(4, 5),
    "y": noise(4, 5, seed=1),
    "cube": noise(3, 4, 5),
    "square": noise(2, 4, 4),
    "images": noise(2, 3, 5, 7),
    "volumes": noise(1, 2, 3, 4, 5),
    "shares": SHARES,
    "factors": noise(7),
    "edges": np.array([0, 1, 0, 1, 0.5]),
    "ties": np.array([[1.0, 3, 3], [2, 2, 0]]),
    "singular": np.array([[[1.0, 2], [2, 4]], [[1, 2], [3, 4]]]),
    "counts": noise(4, 5, dtype="int64"),
    "places": np.array([[0, 1, 1, 1, 0], [0, 1, 3, 1, 0], [0, 3, 3, 0, 3]]),
    "classes": np.array([2, 0, 4, 2]),
    "words": np.array([3, 0, 0, 1, 3, 2, 1]),
    "starts": np.array([0, 3, 3, 5]),
    "ends": np.array([0, 3, 3, 7]),
}
ORDERS = ["'fro'", "'nuc'", "1", "-1", "2", "-2", "inf", "-inf"]
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")

OPERATORS = [
    "lib.amax(ties, 1), ties.amin((0, 1), True), lib.count_nonzero(counts), counts.count_nonzero(dim=(0,))",
    "x.scatter_add(0, places, y[:3]), x.clone().scatter_add_(1, places, y[1:])",
    *(
        f"x.scatter_reduce(0, places, y[:3], '{how}', include_self={own})"
        for how in REDUCTIONS
        for own in (True, False)
    ),
    "counts.scatter_reduce(0, places, counts, 'mean')",
    "counts.scatter_reduce(1, places, counts, 'amin', include_self=False)",
    "ties[1].scatter_reduce(0, starts[:3] // 3, ties[0], 'amax')",
    "lib.unique_consecutive(places, True, True), lib.unique_consecutive(places, True, True, 1)",
    "lib.block_diag(x, v, square[0]), lib.block_diag(counts, x), lib.cartesian_prod(v, w), lib.cartesian_prod(v)",
    "lib.atleast_1d(v), lib.atleast_2d([v, x]), lib.atleast_3d(v, x, images)",
]
LINALG = [
    *(f"linalg.matrix_norm(cube, {order}), linalg.norm(cube, {order}, (2, 0), True)" for order in ORDERS),
    # PyTorch's own gradient raises for most orders. The table checks one by finite differences.
    *(f"linalg.cond(square.detach(), {order})" for order in ORDERS),
    "linalg.cond(x), linalg.cond(square, 'nuc'), linalg.cond(singular.detach(), 1)",
    "linalg.norm(cube), linalg.norm(x, 2), linalg.norm(v, 1), linalg.norm(cube, dim=(0, 1)), linalg.norm(x, inf, 0)",
    "linalg.vector_norm(cube), linalg.vector_norm(x, 0.5, 1, True), linalg.vector_norm(x, -inf)",
    "[linalg.matrix_power(square, n) for n in (0, 1, 6, -3)]",
    "linalg.matrix_rank(singular), linalg.matrix_rank(x, rtol=0.5), linalg.matrix_rank(square, 1.0, True)",
    "linalg.svdvals(cube), linalg.eigvalsh(square), linalg.eigvalsh(square, 'U')",
]
FUNCTIONAL = [
    *(f"F.{name}(x * 3)" for name in ("relu", "relu6", "silu", "mish", "hardsigmoid", "hardswish", "softsign", "gelu")),
    "F.logsigmoid(x), F.sigmoid(x), F.tanh(x), F.softplus(x, 2), F.glu(x, 0), F.prelu(x, v), F.hardtanh(x, -0.5)",
    "F.leaky_relu(x, negative_slope=0.2), F.elu(x, 0.5), F.rrelu(x), F.relu(x * 2, inplace=True)",
    "F.softmax(x), F.softmax(cube), F.log_softmax(images), F.softmax(x, dim=0, dtype=lib.float64)",
    "F.dropout(x, 1.0), F.dropout(x, training=False), F.dropout2d(images, 0.0), F.dropout3d(volumes, 1.0)",
    "F.linear(x, y), F.bilinear(x[:, :4], y, cube), F.embedding(words, x, padding_idx=-1), F.one_hot(classes, 6)",
    "F.conv1d(cube, cube), F.conv2d(images, images, None, 1, 1), F.conv3d(volumes, volumes)",
    "F.conv_transpose1d(cube[:, :3], cube), F.conv_transpose2d(images[:, :2], images)",
    "F.conv_transpose3d(volumes[:, :1], volumes)",
    "F.max_pool1d(cube, 2, 2, 1, 1, True), F.max_pool2d(images, 2, None, 1, 1, True, True), F.max_pool3d(volumes, 2)",
    "F.avg_pool1d(cube, 2, 2, 1, True), F.avg_pool2d(images, (2, 3), 2, 1, True, False), F.avg_pool3d(volumes, 2)",
    "F.max_unpool1d(*F.max_pool1d(cube, 2, return_indices=True), 2)",
    "F.max_unpool2d(*F.max_pool2d(images, 2, return_indices=True), 2, output_size=(5, 7))",
    "F.max_unpool3d(*F.max_pool3d(volumes, 2, return_indices=True), 2, output_size=(3, 4, 5))",
    "F.adaptive_avg_pool1d(cube, 3), F.adaptive_avg_pool2d(images, (None, 4)), F.adaptive_avg_pool3d(volumes, 3)",
    "F.adaptive_max_pool1d(cube, 3), F.adaptive_max_pool2d(images, (3, 4), True), F.adaptive_max_pool3d(volumes, 2)",
    "F.batch_norm(images, None, None, w, training=True), F.batch_norm(x, v.detach(), shares[0].detach())",
    "F.instance_norm(images, bias=w), F.instance_norm(images, w.detach(), w.detach().exp(), use_input_stats=False)",
    "F.layer_norm(x, (5,), None, v), F.group_norm(images, 1, None, None), F.local_response_norm(images, 2)",
    "F.normalize(x), F.normalize(x, 1, 0, eps=3)",
    "F.pad(x, pad=(1, 2)), F.pad(cube, (1, 0), 'reflect')",
    "F.pixel_unshuffle(F.pixel_shuffle(images[:, [0] * 4], 2), 2)",
    "F.fold(F.unfold(images, 2), (5, 7), 2)",
    "F.grid_sample(images, F.affine_grid(cube[:2, :2, :3], (2, 3, 2, 2), True), align_corners=True)",
    "[F.interpolate(images, (3, 9), mode=mode) for mode in ('nearest-exact', 'bilinear', 'bicubic', 'area')]",
    "F.interpolate(images, scale_factor=2), F.scaled_dot_product_attention(cube, cube, cube)",
    "F.cosine_similarity(x, y), F.cosine_similarity(x[:, None], y, -1), F.cosine_similarity(x, y[:, :1])",
    "F.cosine_similarity(x * 0, y, eps=0.01), F.pairwise_distance(x, v), F.pairwise_distance(x, y, 1, 0.5, True)",
    *(f"F.embedding_bag(words, x, starts, mode='{mode}', padding_idx=1)" for mode in ("sum", "mean", "max")),
    "F.embedding_bag(words, x, ends, mode='sum', per_sample_weights=factors, include_last_offset=True)",
    "F.embedding_bag(places, x), F.embedding_bag(places, x, mode='max')",
    "F.mse_loss(x, y), F.l1_loss(x, y), F.smooth_l1_loss(x, y), F.nll_loss(x, classes, ignore_index=2)",
    "F.huber_loss(x, y), F.huber_loss(x, y, 'none', 0.5), F.kl_div(x, shares, reduction='batchmean')",
    "F.binary_cross_entropy(shares, y.sigmoid(), v.detach()), F.binary_cross_entropy_with_logits(x, shares)",
    "F.binary_cross_entropy(edges, edges.detach().roll(1, 0), reduction='none')",
    "F.cross_entropy(x, classes), F.cross_entropy(x, shares, v.detach(), label_smoothing=0.2)",
    "F.cross_entropy(x, classes, shares[0].detach(), ignore_index=0, label_smoothing=0.1)",
    "F.cross_entropy(cube, places, reduction='none', label_smoothing=0.1), F.cross_entropy(v, shares[0])",
    "F.ctc_loss(cube.log_softmax(2), places.t()[:4, :2] + 1, [3] * 4, [1, 2, 2, 1])",
]
PADDED = "cube, [2, 4, 1], True, False"
SEQUENCES = [
    "rnn.pad_sequence([x, y[:2]]), rnn.pad_sequence([w, v], True, 7, 'left')",
    "rnn.unpad_sequence(cube * 1, classes // 2 + 1)",
    f"rnn.pack_padded_sequence({PADDED}), rnn.pack_padded_sequence(x, [4, 4, 2, 1, 1])[:2]",
    f"rnn.pad_packed_sequence(rnn.pack_padded_sequence({PADDED}), True, -1.0, 6)",
    "rnn.unpack_sequence(rnn.pack_sequence([w, v], False)), utils.parameters_to_vector([x, v])",
]


def leaves(result):
    return [leaf for part in result for leaf in leaves(part)] if isinstance(result, (tuple, list)) else [result]


def evaluate(expression, lib, inputs):
    modules = {"F": lib.nn.functional, "utils": lib.nn.utils, "rnn": lib.nn.utils.rnn, "linalg": lib.linalg}
    return leaves(eval(expression, {"lib": lib, "inf": math.inf, **modules, **inputs}))


@pytest.mark.filterwarnings("ignore:Implicit dimension", "ignore:grad. target")
@pytest.mark.parametrize("expression", OPERATORS + LINALG + FUNCTIONAL + SEQUENCES, ids=lambda text: text[:40])
def test_values_and_gradients(expression):
    arrays = {name: INPUTS[name] for name in sorted(INPUTS.keys() & re.findall(r"\w+", expression))}
    floats = [name for name, array in arrays.items() if array.dtype == float]
    inputs = {name: var(array) for name, array in arrays.items()}
    tensors = {name: torch.tensor(array, requires_grad=name in floats) for name, array in arrays.items()}
    got, expected = evaluate(expression, jt, inputs), evaluate(expression, torch, tensors)

    terms = [(ours, theirs) for ours, theirs in zip(got, expected, strict=True) if theirs.requires_grad]
    if terms:
        weights = [noise(*theirs.shape, seed=seed) for seed, (_, theirs) in enumerate(terms)]
        loss = sum((ours * var(np.atleast_1d(w))).sum() for (ours, _), w in zip(terms, weights, strict=True))
        their_loss = sum((theirs * torch.tensor(w)).sum() for (_, theirs), w in zip(terms, weights, strict=True))
        got += jt.grad(loss, [inputs[name] for name in floats])
        expected += torch.autograd.grad(their_loss, [tensors[name] for name in floats], materialize_grads=True)
    jt.sync(got)
    for ours, theirs in zip(got, expected, strict=True):
        assert ours.dtype.is_float() == theirs.is_floating_point()
        check(ours, theirs.detach().numpy(), tolerance=1e-7)


def test_every_name_of_functional_is_compared():
    compared = {*re.findall(r"F\.(\w+)", " ".join(FUNCTIONAL)), "multi_head_attention_forward"}  # See test_layers.py.
    assert compared == set(functional.__all__)


def test_a_layer_that_holds_one_of_the_functions_can_be_saved(tmp_path):
    jt.save(jt.nn.Sequential(functional.relu, functional.softsign, functional.max_pool1d), tmp_path / "net.pkl")
    assert list(jt.load(tmp_path / "net.pkl")) == [functional.relu, functional.softsign, functional.max_pool1d]


@pytest.mark.parametrize("owner", [jt.distributions.Bernoulli, jt.nn.utils.rnn.pad_sequence])
def test_the_example_runs(owner):
    example = doctest.DocTestParser().get_doctest(
        owner.__doc__, {"jt": jt, owner.__name__: owner}, "example", None, None
    )
    assert doctest.DocTestRunner().run(example) == (0, 1)


def test_functional_batch_norm_tracks_the_unbiased_variance():
    ours, theirs = [var(np.zeros(3)), var(np.ones(3))], [torch.zeros(3).double(), torch.ones(3).double()]
    functional.batch_norm(var(INPUTS["images"]), *ours, training=True, momentum=0.3)
    torch.nn.functional.batch_norm(torch.tensor(INPUTS["images"]), *theirs, training=True, momentum=0.3)
    for statistic, expected in zip(ours, theirs, strict=True):
        check(statistic, expected.numpy())


def test_inplace_assigns_and_dropout_is_on_by_default():
    x = var([-1.0, 2.0])
    assert functional.relu(x, inplace=True) is x
    check(x, [0, 2])
    assert set(functional.dropout(jt.ones(99)).tolist()) == {0, 2}
    assert {tuple(row) for row in functional.dropout2d(jt.ones(9, 9, 1, 2)).reshape(-1, 2).tolist()} == {(0, 0), (2, 2)}


def test_a_random_slope_is_its_own_gradient():
    x = var(-SHARES)
    y = functional.rrelu(x, training=True)
    check(jt.grad(y, x), (y / x).numpy())


z, rnn = jt.zeros, jt.nn.utils.rnn
REFUSALS = [
    (lambda: z(2).scatter_reduce(0, [0], z(1), "max"), "scatter_reduce: reduce is 'max'; expected sum, prod"),
    (lambda: z(2).gather(0, [[0]]), r"gather: an index of shape \[1, 1\] should have at most the axes"),
    (lambda: z(2, 2).gather(1, [0]), r"gather: dim 1 is out of range for shape \[1\]"),
    (lambda: jt.count_nonzero(z(2), 1), "count_nonzero: dim 1"),
    (lambda: jt.unique_consecutive(z(2), dim=1), "unique_consecutive: dim 1"),
    (lambda: jt.block_diag(z(1, 1, 1)), "block_diag: .* more than two axes"),
    (lambda: jt.block_diag(), "block_diag: there are no blocks"),
    (lambda: jt.cartesian_prod(z(2), z(1, 1)), "cartesian_prod: expected vectors"),
    (lambda: jt.poisson([1.0, -1.0]).sync(), "poisson: a rate is -1"),
    (lambda: jt.linalg.matrix_norm(z(2)), r"matrix_norm: shape \[2\] should end in a matrix"),
    (lambda: jt.linalg.matrix_norm(z(2, 2), 3), "matrix_norm: the order is 3"),
    (lambda: jt.linalg.matrix_norm(z(2, 2), dim=(0, -2)), "matrix_norm: .* expected two axes"),
    (lambda: jt.linalg.norm(z(2, 2, 2), 1), "norm: an order needs one axis or two"),
    (lambda: jt.linalg.norm(z(2), "fro"), "vector_norm: the order is 'fro'"),
    (lambda: jt.linalg.cond(z(2, 3), 1), "cond: .* square matrix"),
    (lambda: jt.linalg.matrix_power(z(2, 3), 2), "matrix_power: .* square matrix"),
    (lambda: jt.linalg.matrix_power(z(2, 2), 0.5), "matrix_power: n is 0.5"),
    (lambda: jt.linalg.matrix_rank(z(2, 2), 1, rtol=1), "matrix_rank: give either"),
    (lambda: jt.linalg.eigvalsh(z(2, 2), "X"), "eigvalsh: UPLO is 'X'"),
    (lambda: functional.rrelu(z(2), 1, 0), "rrelu: lower 1 should be at most upper 0"),
    (lambda: functional.huber_loss(z(2), z(2), delta=0), "huber_loss: delta is 0"),
    (lambda: functional.binary_cross_entropy(z(2, 1), z(2)), "binary_cross_entropy: .* expected the same"),
    (lambda: functional.cross_entropy(z(2, 2), z(2), label_smoothing=2), "cross_entropy: label_smoothing is 2"),
    (lambda: functional.cross_entropy(z(2, 2), z(2, 2), reduction="all"), "cross_entropy: reduction is 'all'"),
    (lambda: functional.cosine_similarity(z(2), z(2)), "cosine_similarity: dim 1"),
    (lambda: functional.pairwise_distance(z(2), z(3)), "pairwise_distance: "),
    (lambda: functional.adaptive_avg_pool2d(z(1, 2, 2), (1, 1, 1)), "adaptive_pool: output_size is"),
    (lambda: functional.batch_norm(z(1, 2), z(2), z(2), training=True), "batch_norm: .* fewer than two values"),
    (lambda: functional.embedding_bag([0, 1], z(2, 2)), "embedding_bag: .* a vector of offsets"),
    (lambda: functional.embedding_bag([0, 1], z(2, 2), [0, 3]), "embedding_bag: offsets should rise from 0 to"),
    (lambda: functional.embedding_bag([[0]], z(2, 2), mode="min"), "embedding_bag: mode is 'min'"),
    (lambda: functional.embedding_bag([[0]], z(2, 2), per_sample_weights=z(1, 1)), "embedding_bag: per_sample"),
    (lambda: functional.embedding_bag([[0]], z(2, 2), padding_idx=2), "embedding_bag: padding_idx 2"),
    (lambda: rnn.pad_sequence([]), "pad_sequence: there are no sequences"),
    (lambda: rnn.pack_padded_sequence(z(2, 2), [1, 2]), "pack_padded_sequence: .* enforce_sorted=False"),
    (lambda: rnn.pack_padded_sequence(z(2, 2), [3, 0]), "pack_padded_sequence: .* 2 whole numbers from 1 to 2"),
    (lambda: rnn.pad_packed_sequence(rnn.pack_sequence([z(2)]), total_length=1), "pad_packed_sequence: total_length"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS, ids=[message.split(":")[0] for _, message in REFUSALS])
def test_bad_arguments_are_refused(call, message):
    with pytest.raises((ValueError, IndexError, TypeError), match=message):
        call()
