"""`nn.quantize_weights`, and the layers that it makes."""

import copy
import platform

import numpy as np
import pytest

import jute as jt
from jute import nn


class Tied(nn.Module):
    def __init__(self):
        self.embedding = nn.Embedding(70, 64)
        self.hidden = nn.Sequential(nn.Linear(64, 80), nn.ReLU(), nn.Linear(80, 64))
        self.head = nn.Linear(64, 70, bias=False)
        self.head.weight = self.embedding.weight

    def execute(self, ids):
        return self.head(self.hidden(self.embedding(ids)))


IDS = np.array([[3, 69, 0], [-1, 5, 5]], np.int32)


def by_numpy(model):
    def dense(layer, x):
        return x @ layer.weight.numpy().T + (0 if layer.bias is None else layer.bias.numpy())

    x = model.embedding.weight.numpy().astype(np.float64)[IDS]
    return dense(model.head, dense(model.hidden[2], np.maximum(dense(model.hidden[0], x), 0)))


@pytest.mark.parametrize("bits", [8, 4])
def test_a_weight_moves_by_at_most_a_step_and_mostly_by_half(bits):
    weight = np.random.default_rng(0).standard_normal((6, 96)) * np.logspace(-30, 30, 6)[:, None]
    weight = weight.astype(np.float32)
    weight[0, :32] = 0
    restored = nn.dequantize_groups(*nn.quantize_groups(weight, bits, 32)).numpy()
    steps = np.abs(weight).reshape(6, 3, 32).max(2).repeat(32, 1) / 2 ** (bits - 1)
    errors = np.abs(restored - weight)
    assert (errors <= 1.51 * steps).all() and (errors <= 0.51 * steps).mean() > 0.97


@pytest.mark.parametrize("bits", [8, 4])
def test_a_weight_that_is_not_finite_spoils_only_its_group(bits):
    weight = np.ones((3, 16), np.float32)
    weight[:, 0] = np.inf, -np.inf, np.nan
    restored = nn.dequantize_groups(*nn.quantize_groups(weight, bits, 8)).numpy()
    assert np.isnan(restored[:, :8]).all() and (restored[:, 8:] == 1).all()


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.03), (4, 0.3)])
def test_a_model_computes_with_its_rounded_weights(bits, tolerance):
    model = Tied()
    before = model(jt.array(IDS)).numpy()
    assert nn.quantize_weights(model, bits) is model
    after = model(jt.array(IDS)).numpy()
    # Each layer may round its input to 8 bits.
    np.testing.assert_allclose(after, by_numpy(model), atol=0.02 * np.abs(after).max())
    assert 0 < np.linalg.norm(after - before) < tolerance * np.linalg.norm(before)
    assert model.head.codes is model.embedding.codes
    # 32 does not divide 80.
    assert model.hidden[2].codes.shape == [64, 4, 20 * bits // 8]


@pytest.mark.parametrize("name", ["model.safetensors", "model.pkl"])
def test_a_quantised_state_is_saved_and_loaded(name, tmp_path):
    model, other = (nn.quantize_weights(Tied(), 4) for _ in range(2))
    model.save(tmp_path / name)
    other.load(tmp_path / name)
    np.testing.assert_array_equal(other(jt.array(IDS)).numpy(), model(jt.array(IDS)).numpy())


def test_a_quantised_model_is_copied_cast_and_exported(tmp_path):
    model = nn.quantize_weights(Tied().eval(), 4)
    expected = model(jt.array(IDS)).numpy()
    jt.export(model, tmp_path / "model.jute", [(jt.array(IDS),)])
    for same in copy.deepcopy(model), jt.load_function(tmp_path / "model.jute"):
        np.testing.assert_array_equal(same(jt.array(IDS)).numpy(), expected)
    weight = model.head.weight.numpy()
    np.testing.assert_array_equal(model.half().head.weight.numpy(), weight)


@pytest.mark.cpu_only("it exports for the CPU")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 kernels")
@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3"])
def test_a_quantised_model_runs_on_narrower_vectors_and_compiles_for_arm(target, tmp_path):
    model = Tied().eval()
    nn.quantize_weights(model.hidden, 8)
    nn.quantize_weights(model, 4)
    jt.export(model, tmp_path / "model.jute", [(jt.array(IDS),), (jt.array(IDS[:1, :1]),)], [target, "aarch64"])
    served, expected = jt.load_function(tmp_path / "model.jute"), by_numpy(model)
    for part in np.s_[:], np.s_[:1, :1]:
        np.testing.assert_allclose(served(jt.array(IDS[part])).numpy(), expected[part], atol=0.02 * expected.max())


def test_training_goes_through_quantised_layers_and_leaves_their_weights():
    model = nn.Sequential(nn.Linear(3, 64), nn.Linear(64, 64))
    nn.quantize_weights(model)
    assert [type(layer) for layer in model] == [nn.Linear, nn.QuantizedLinear]
    first, second = (layer.weight.numpy() for layer in model)
    jt.optim.SGD(model.parameters(), 0.1).step(model(jt.ones(1, 3)).sum())
    np.testing.assert_allclose(model[0].weight.numpy(), first - 0.1 * second.sum(0)[:, None], atol=1e-5)
    np.testing.assert_array_equal(model[1].weight.numpy(), second)


@pytest.mark.cpu_only("only the CPU copies short records")
def test_looking_up_one_row_copies_no_table():
    table = nn.quantize_weights(nn.Embedding(500, 576))
    row = table(jt.array([5]))
    assert "transpose_tile" not in jt.explain(row / row.sqr().mean(-1, keepdims=True))


def test_a_quantised_layer_is_not_quantised_again():
    model = Tied()
    nn.quantize_weights(model.hidden[0], 8)
    nn.quantize_weights(model, 4)
    assert [str(model.hidden[index].codes.dtype) for index in (0, 2)] == ["int8", "uint8"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.quantize_weights(Tied(), 3), ValueError, "bits is 3"),
        (lambda: nn.quantize_weights(Tied(), 4, 33), ValueError, "group_size is 33"),
        (lambda: nn.quantize_weights({}), TypeError, "model is a dict"),
        (lambda: nn.quantize_groups(jt.ones(4, 10), 8, 4), ValueError, "divides the last axis"),
        (lambda: nn.dequantize_groups(jt.ones((4, 8), "int8"), jt.ones(4)), ValueError, "scales is float32 of shape"),
        (lambda: nn.QuantizedLinear(4, 4), TypeError, "made by nn.quantize_weights"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
