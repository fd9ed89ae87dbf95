"""Layers and losses against PyTorch, in values and gradients, from the same weights."""

import numpy as np
import pytest
import torch

import jute as jt
from jute import nn


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def leaves(result):
    if isinstance(result, (tuple, list)):
        return [leaf for part in result for leaf in leaves(part)]
    return [] if result is None else [result]


def check(ours, theirs, *arrays, **options):
    """Compares the outputs, and the gradients of their weighted sum for the first input and each parameter."""
    state = {name: value for name, value in theirs.state_dict().items() if "num_batches" not in name}
    assert {name: var.shape for name, var in ours.state_dict().items() if name in dict(theirs.named_parameters())} == {
        name: tuple(value.shape) for name, value in theirs.named_parameters()
    }
    ours.load_state_dict(state)

    def converted(convert):
        made = {id(array): convert(array) for array in arrays}  # One array given twice is one tensor.
        named = {name: convert(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}
        return [made[id(array)] for array in arrays], named

    inputs, named = converted(jt.array)
    tensors, their_named = converted(torch.tensor)
    pairs = [(ours.state_dict()[name], value) for name, value in theirs.named_parameters()]
    if tensors[0].is_floating_point():
        pairs.append((inputs[0], tensors[0].requires_grad_()))
    got, expected = leaves(ours(*inputs, **named)), leaves(theirs(*tensors, **their_named))

    weights = [noise(*output.shape, seed=1) for output in got]
    got += jt.grad(sum((y * w).sum() for y, w in zip(got, weights, strict=True)), [var for var, _ in pairs])
    total = sum((y * torch.tensor(w)).sum() for y, w in zip(expected, weights, strict=True))
    expected += torch.autograd.grad(total, [tensor for _, tensor in pairs])
    for array, tensor in zip(jt.fetch_sync(got), expected, strict=True):
        assert array.shape == (tensor.shape or (1,))
        np.testing.assert_allclose(array, tensor.detach().numpy(), rtol=1e-4, atol=2e-5)


IMAGE, SEQUENCE, VOLUME = (2, 4, 6, 7), (3, 2, 4), (2, 4, 3, 4, 5)

# The input's shape, the layer, and PyTorch's where it is spelled otherwise.
LAYERS = [
    (SEQUENCE, "Linear(4, 5)"),
    (IMAGE, "Conv2d(4, 6, (3, 2), 2, 1, groups=2)"),
    (SEQUENCE, "Conv1d(2, 3, 2, dilation=2, bias=False)"),
    (VOLUME, "Conv3d(4, 2, 2)"),
    (SEQUENCE, "Conv1d(2, 3, 3, padding='same')"),
    (IMAGE, "ConvTranspose2d(4, 2, 3, 2, 1, 1)"),
    (IMAGE, "BatchNorm2d(4)"),
    (IMAGE, "InstanceNorm2d(4)", "InstanceNorm2d(4, affine=True)"),
    (IMAGE, "GroupNorm(2, 4)"),
    (IMAGE, "LayerNorm((6, 7))"),
    (SEQUENCE, "LayerNorm(4, elementwise_affine=False)"),
    (IMAGE, "MaxPool2d(3, 2, 1, return_indices=True)"),
    (IMAGE, "AvgPool2d(2, 2, 1, count_include_pad=False)"),
    (VOLUME, "Pool3d(2, op='mean')", "AvgPool3d(2)"),
    (IMAGE, "AdaptiveAvgPool2d((2, None))"),
    (IMAGE, "AdaptiveMaxPool2d(1)"),
    (IMAGE, "Upsample((2, 2))", "Upsample(scale_factor=2)"),
    (IMAGE, "Resize((4, 9), 'bilinear', True)", "Upsample((4, 9), mode='bilinear', align_corners=True)"),
    (IMAGE, "ReflectionPad2d((1, 2, 0, 1))"),
    (IMAGE, "ReplicationPad2d(1)"),
    (IMAGE, "ConstantPad2d(1, 2.5)"),
    (IMAGE, "PReLU(4)"),
    (IMAGE, "Flatten()"),
    (IMAGE, "PixelShuffle(2)"),
    ((2, 3, 4, 6), "PixelUnshuffle(2)"),
    (IMAGE, "Unfold((2, 3), 1, 1, 2)"),
    ((2, 8, 6), "Fold((3, 4), 2)"),
    (IMAGE, "LocalResponseNorm(3, 0.5)"),
    (IMAGE, "LayerNorm2d(7)", "LayerNorm(7)"),
    (IMAGE, "ZeroPad2d(1)"),
    (IMAGE, "UpsamplingNearest2d(2)", "Upsample(scale_factor=2)"),
    (IMAGE, "UpsamplingBilinear2d(2)", "Upsample(scale_factor=2, mode='bilinear')"),
    (VOLUME, "ConvTranspose3d(4, 2, 2)"),
    (VOLUME, "MaxPool3d(2)"),
    (VOLUME, "AvgPool3d(2)"),
    (VOLUME, "AdaptiveAvgPool3d((1, 2, 1))"),
    (VOLUME, "AdaptiveMaxPool3d((1, 2, 1))"),
    (SEQUENCE, "Leaky_relu(0.1)", "LeakyReLU(0.1)"),
    *[(SEQUENCE, layer) for layer in ("GLU()", "Hardtanh(-0.5, 2)", "LogSigmoid()", "LogSoftmax(1)", "Identity(5)")],
    (SEQUENCE, "RNNBase('RNN', 4, 5, 2, nonlinearity='relu')", "RNN(4, 5, 2, nonlinearity='relu')"),
    *[
        (SEQUENCE, f"{name}()")
        for name in ["ReLU", "ReLU6", "Sigmoid", "Tanh", "SiLU", "Mish", "Hardsigmoid", "Hardswish", "Softplus"]
    ],
    *[(SEQUENCE, layer) for layer in ("GELU()", "GELU('tanh')", "ELU(0.5)", "LeakyReLU(0.2)", "Softmax(1)")],
    *[(SEQUENCE, layer) for layer in ("Softsign()", "RReLU(0.25, 0.25)")],
    (SEQUENCE, "RNN(4, 5, nonlinearity='relu')"),
    (SEQUENCE, "GRU(4, 5, bias=False)"),
    (SEQUENCE, "LSTM(4, 5, 2, bidirectional=True, proj_size=3)"),
    *[((2, 4), f"{name}Cell(4, 5)") for name in ("RNN", "GRU", "LSTM")],
]


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("case", LAYERS, ids=lambda case: case[1])
def test_layer(case):
    torch.manual_seed(0)
    check(eval(f"nn.{case[1]}"), eval(f"torch.nn.{case[-1]}"), noise(*case[0]))


def test_bilinear():
    check(nn.Bilinear(4, 3, 5), torch.nn.Bilinear(4, 3, 5), noise(2, 4), noise(2, 3))


class Wrapped(nn.Module):
    def __init__(self, function, **parameters):
        vars(self).update(parameters, execute=function)


def test_convolutions_with_weights_of_their_own_kind():
    linear = torch.nn.Linear(2, 3)
    linear.forward = lambda x: torch.nn.functional.conv1d(x, linear.weight[..., None], linear.bias)
    check(nn.Conv1d_sp(2, 3), linear, noise(*SEQUENCE))

    windows = jt.zeros(4, 1, 3, 3)
    depthwise = Wrapped(lambda x: jt.depthwise_conv.DepthwiseConv(2, 1)(x, windows), weight=windows)
    check(depthwise, torch.nn.Conv2d(4, 4, 3, 2, 1, groups=4, bias=False), noise(*IMAGE))


@pytest.mark.parametrize(("shape", "options"), [(SEQUENCE, {}), (IMAGE, {"output_size": IMAGE}), ((1, 2, 2, 4, 4), {})])
def test_unpooling(shape, options):
    axes = len(shape) - 2
    maxima, places = getattr(torch.nn, f"MaxPool{axes}d")(2, return_indices=True)(torch.tensor(noise(*shape)))
    layers = (getattr(library, f"MaxUnpool{axes}d")(2) for library in (jt.pool, torch.nn))
    check(*layers, maxima.numpy(), places.numpy(), **options)


def test_ctc_loss():
    ours, theirs = nn.CTCLoss(1, "sum"), torch.nn.Module()
    theirs.forward = lambda x, *rest: torch.nn.CTCLoss(1, "sum")(x.log_softmax(2), *rest)
    labels = np.array([[2, 2], [0, 3]]), np.array([5, 4]), np.array([2, 1])
    check(Wrapped(lambda x, *rest: ours(x.log_softmax(2), *rest)), theirs, noise(5, 2, 4), *labels)


def test_second_names():
    families = {"BatchNorm": nn.BatchNorm, "InstanceNorm": nn.InstanceNorm, "LayerNorm": nn.LayerNorm}
    assert all(getattr(nn, f"{name}{axes}d") is kind for name, kind in families.items() for axes in (1, 2, 3))
    assert (nn.Relu, nn.ConvTranspose, nn.ModuleList) == (nn.ReLU, nn.ConvTranspose2d, nn.Sequential)
    assert (nn.upsample, nn.pool, jt.pool.pool, jt.pool.Pool) == (nn.resize, nn.pool2d, nn.pool2d, nn.Pool)


def test_containers_name_their_items():
    source, table = jt.ones(2), nn.ParameterDict()
    table.add_param("scale", nn.Parameter(source, requires_grad=False))
    model = nn.Sequential({"table": table}, abs)
    assert (list(model.state_dict()), model.named_children()) == (["table.scale"], [("table", table)])
    assert (table.scale.requires_grad, source.requires_grad) == (False, True)


def test_small_helpers():
    assert (nn._pair(2), nn._triple([1]), nn.identity(5)) == ((2, 2), [1], 5)
    assert nn.mish(jt.zeros(1), inplace=True).item() == 0
    assert nn.skip_init(nn.Linear, 2, 3, bias=False).weight.shape == [3, 2]
    assert jt.attention.baddbmm(jt.ones(1, 1, 1), jt.ones(1, 1, 2), jt.ones(1, 2, 1), 3, 5).item() == 13
    with pytest.raises(RuntimeError, match=r"jt\.grad"):
        nn.backward(jt.ones(1))

    layers, vars = nn.Sequential(), nn.ParameterList()
    layers.append(mod=abs)
    layers.append(item=repr)
    layers.add_module("size", mod=len)
    vars.append(var=jt.ones(1))
    assert (layers(-10), list(layers.keys()), len(vars)) == (2, ["0", "1", "size"], 1)


def test_embedding():
    check(nn.Embedding(5, 3), torch.nn.Embedding(5, 3), np.array([[4, 0], [4, 2]]))
    assert nn.Embedding(5, 3, padding_idx=-1).weight.numpy().any(1).tolist() == [True] * 4 + [False]


@pytest.mark.parametrize("padding_idx", [4, -1, 0])
def test_the_padding_row_gets_no_gradient(padding_idx):
    check(nn.Embedding(5, 3, padding_idx), torch.nn.Embedding(5, 3, padding_idx), np.array([[4, 0], [4, 2]]))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_embedding_bag(mode):
    layers = (library.EmbeddingBag(5, 3, mode=mode, padding_idx=2) for library in (nn, torch.nn))
    check(*layers, np.array([4, 0, 4, 2, 1, 2]), np.array([0, 3, 3, 5]))


def test_rrelu_is_random_until_eval():
    layer, x = nn.RReLU(0.25, 0.75), -jt.ones(9)
    assert len(set(layer(x).tolist())) == 9
    assert layer.eval()(x).tolist() == [-0.5] * 9


@pytest.mark.parametrize("layer", ["GRU(4, 5, batch_first=True)", "LSTM(4, 5, 2, bidirectional=True)"])
def test_recurrent_layers_take_packed_sequences(layer):
    def packing(rnn, run):
        def packed_run(x):
            output, state = run(rnn.pack_padded_sequence(x, [2, 4, 1], enforce_sorted=False))
            return rnn.pad_packed_sequence(output)[0], state

        return packed_run

    ours, theirs = eval(f"nn.{layer}"), eval(f"torch.nn.{layer}")
    ours.execute, theirs.forward = packing(nn.utils.rnn, ours.execute), packing(torch.nn.utils.rnn, theirs.forward)
    check(ours, theirs, noise(5, 3, 4))


@pytest.mark.filterwarnings("ignore:.*weight_norm.* is deprecated")
@pytest.mark.parametrize(("name", "dim"), [("weight", 0), ("weight", -2), ("bias", 0), ("weight", None)])
def test_weight_norm_of_utils(name, dim):
    ours, theirs = (lib.utils.weight_norm(lib.Conv1d(2, 3, 2), name, dim) for lib in (nn, torch.nn))
    if dim is None:  # No Var has zero axes.
        theirs.weight_g.data = theirs.weight_g.data[None]
    with torch.no_grad():
        getattr(theirs, f"{name}_g").mul_(2)
    check(ours, theirs, noise(*SEQUENCE))
    assert set(nn.utils.remove_weight_norm(ours, name).state_dict()) == {"weight", "bias"}


def test_parameters_from_a_vector():
    layer = nn.Linear(2, 1)
    nn.utils.vector_to_parameters(jt.array([1.0, 2.0, 3.0]), layer.parameters())
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[1, 2]], [3])
    with pytest.raises(ValueError, match=r"expected \[3\]"):
        nn.utils.vector_to_parameters(jt.zeros(4), layer.parameters())


CLASSES, SHARES = np.array([2, 0, 3]), np.random.default_rng(2).random((3, 4), np.float32)


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        ("CrossEntropyLoss(ignore_index=0)", CLASSES),
        ("NLLLoss(reduction='sum')", CLASSES),
        ("MSELoss(reduction='none')", SHARES),
        ("L1Loss()", SHARES),
        ("SmoothL1Loss(beta=0.5)", SHARES),
        ("HuberLoss(delta=0.5)", SHARES),
        ("CosineSimilarity(0)", SHARES),
        ("PairwiseDistance(3)", SHARES),
        ("BCELoss()", SHARES),
        ("BCEWithLogitsLoss()", SHARES),
        ("KLDivLoss(reduction='batchmean')", SHARES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_loss(loss, target):
    check(eval(f"nn.{loss}"), eval(f"torch.nn.{loss}"), SHARES[::-1].copy() * 0.9, target)


PADDING = np.array([[False] * 5, [False] * 3 + [True] * 2])


@pytest.mark.parametrize("need_weights", [False, True])
def test_self_attention_with_masks(need_weights):
    x, future = noise(5, 2, 8), np.triu(np.ones((5, 5), bool), 1)
    layers = jt.attention.MultiheadAttention(8, 2), torch.nn.MultiheadAttention(8, 2)
    check(*layers, x, x, x, key_padding_mask=PADDING, attn_mask=future, need_weights=need_weights)


SECOND_HEAD = np.broadcast_to(np.arange(4)[:, None, None] % 2 == 1, (4, 5, 5)).copy()
FIRST_QUERY = np.broadcast_to(np.arange(5)[:, None] == 0, (5, 5))


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize(
    "masks",
    [
        {"attn_mask": SECOND_HEAD},
        {"attn_mask": np.where(FIRST_QUERY, -np.inf, noise(5, 5))},
        {"key_padding_mask": np.array([[False] * 5, [True] * 5])},
        {"key_padding_mask": PADDING[:, ::-1].copy(), "attn_mask": np.triu(np.ones((5, 5), bool), 1)},
    ],
)
def test_a_query_that_sees_no_key_attends_to_nothing(masks, need_weights):
    ours, theirs, x = nn.MultiheadAttention(8, 2), torch.nn.MultiheadAttention(8, 2), noise(5, 2, 8)
    plain_call, their_call = ours.execute, theirs.forward
    ours.execute = lambda *args, **options: plain_call(*args, **options, need_weights=need_weights)[0]
    theirs.forward = lambda *args, **options: their_call(*args, **options, need_weights=False)[0]
    check(ours, theirs, x, x, x, **masks)
    weights = plain_call(*[jt.array(x)] * 3, **{k: jt.array(m) for k, m in masks.items()}, average_attn_weights=False)[
        1
    ]
    assert set(weights.numpy().sum(-1).round(4).flat) == {0, 1}


@pytest.mark.parametrize("need_weights", [False, True])
def test_padded_keys_may_hold_anything(need_weights):
    layer, query, memory = nn.MultiheadAttention(8, 2, batch_first=True), jt.array(noise(2, 3, 8)), noise(2, 5, 8)
    with_nans = np.where(PADDING[..., None], np.float32("nan"), memory)
    outputs = [layer(query, *[jt.array(m)] * 2, jt.array(PADDING), need_weights)[0] for m in (memory, with_nans)]
    np.testing.assert_array_equal(*jt.fetch_sync(outputs))
    np.testing.assert_array_equal(*jt.fetch_sync(jt.grad(output, query) for output in outputs))


def test_float16_attention_has_float32_scores():
    layer, x = nn.MultiheadAttention(8, 2, dtype="float16"), jt.array(noise(5, 2, 8) * 1000, "float16")
    plain, fused = (layer(x, x, x, attn_mask=jt.array(noise(5, 5)), need_weights=flag)[0] for flag in (True, False))
    assert plain.dtype == fused.dtype == "float16"
    np.testing.assert_allclose(plain.numpy(), fused.numpy(), rtol=1e-2, equal_nan=False)


def test_cross_attention_with_every_option():
    options = {"add_bias_kv": True, "add_zero_attn": True, "kdim": 3, "vdim": 6, "batch_first": True}
    layers = nn.MultiheadAttention(8, 2, **options), torch.nn.MultiheadAttention(8, 2, **options)
    inputs = noise(2, 4, 8), noise(2, 5, 3), noise(2, 5, 6)
    check(*layers, *inputs, attn_mask=noise(4, 4, 5), average_attn_weights=False)


@pytest.mark.parametrize("static", [False, True])
def test_attention_as_a_function(static):
    def calling(forward, layer):
        def call(x, static_k, mask):
            extra = (None, None) if static else (layer.bias_k, layer.bias_v)
            weights = layer.in_proj_weight, layer.in_proj_bias, *extra, True, 0.5, *layer.out_proj.parameters()
            output, shares = forward(x, x, x, 8, 2, *weights, False, mask, static_k=static_k if static else None)
            return output + layer.bias_k + layer.bias_v, shares

        return call

    ours, theirs = (library.MultiheadAttention(8, 2, add_bias_kv=True) for library in (nn, torch.nn))
    ours.execute = calling(jt.attention.multi_head_attention_forward, ours)
    theirs.forward = calling(torch.nn.functional.multi_head_attention_forward, theirs)
    check(ours, theirs, noise(5, 2, 8), noise(4, 5, 4), PADDING)


def test_batch_norm_tracks_the_biased_variance_and_uses_it_in_eval():
    layer = nn.BatchNorm(1)
    layer(jt.array([[0.0], [4.0]]))
    assert [layer.running_mean.item(), layer.running_var.item()] == pytest.approx([0.2, 1.3])
    assert layer.eval()(jt.array([[1.5]])).item() == pytest.approx(1.3**0.5, rel=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("loads", [False, True])
def test_batch_norm_of_16_bits_keeps_float32_statistics(dtype, loads):
    layer, x = getattr(nn.BatchNorm(1, momentum=0.5), dtype)(), jt.array([[1024.0], [-1024.0]], dtype)
    if loads:
        layer.load_state_dict({name: var.cast(dtype) for name, var in layer.state_dict().items()})
    assert layer(x).dtype == layer.weight.dtype == dtype
    assert layer.running_var.item() == (1024**2 + 1) / 2


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_dropout_lies_between_the_layers(kind):
    ours, theirs = (getattr(library, kind)(4, 5, 2, dropout=1.0) for library in (nn, torch.nn))
    check(ours, theirs, noise(*SEQUENCE))
    x = noise(*SEQUENCE)
    expected = theirs.eval()(torch.tensor(x))[0].detach().numpy()
    np.testing.assert_allclose(ours.eval()(jt.array(x))[0].numpy(), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_a_recurrence_keeps_its_dtype(dtype):
    output, state = getattr(nn.LSTM(3, 4), dtype)()(jt.array(noise(2, 2, 3), dtype))
    assert [part.dtype for part in (output, *state)] == [dtype] * 3


def test_batch_first_transposes_the_input_only():
    output, (hidden, cell) = nn.LSTM(3, 4, batch_first=True)(jt.zeros(2, 5, 3))
    assert [output.shape, hidden.shape, cell.shape] == [[5, 2, 4], [1, 2, 4], [1, 2, 4]]


@pytest.mark.parametrize(
    ("kind", "shared"), [(nn.Dropout, ()), (nn.Dropout2d, (2, 3)), (nn.Dropout3d, (1, 2, 3)), (nn.DropPath, (1, 2, 3))]
)
def test_dropout_is_off_until_train(kind, shared):
    layer, x = kind(0.75), jt.ones(200, 3, 2, 2)
    assert layer(x).numpy().min() == 1
    dropped = layer.train()(x).numpy()
    assert set(dropped.flat) == {0, 4}
    assert dropped.mean() == pytest.approx(1, abs=0.4)
    assert (dropped == dropped.max(shared, keepdims=True)).all()
