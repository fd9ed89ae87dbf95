"""Module, its containers, and the initialisers."""

import copy
import math
from collections import OrderedDict

import numpy as np
import pytest

import jute as jt
from jute import init, nn


class Net(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 3)
        self.scale = jt.array([2.0])
        self.tied = self.first.weight
        self._hidden = jt.array([1.0])
        self._norm = nn.BatchNorm(3, affine=False)
        self.unseen = [nn.Linear(1, 1)]
        self.extras = nn.ParameterList([jt.array([5.0])])
        self.register_buffer("mask", jt.array([1]), persistent=False)

    def execute(self, x, shift=0):
        return self.first(x) * self.scale + shift


PATHS = ["scale", "tied", "first.bias", "_norm.running_mean", "_norm.running_var", "extras.0"]


def test_walks_read_the_attributes_in_order():
    net = Net()
    assert list(net.state_dict()) == [name for name, _ in net.named_parameters()] == PATHS
    assert [var.name() for var in net.parameters()] == [*PATHS[:2], "mask", *PATHS[2:]]
    assert [name for name, _ in net.named_modules()] == ["", "first", "_norm", "extras"]
    assert [name for name, _ in net.named_buffers()] == ["mask"]
    assert net.state_dict()["scale"] is net.scale
    assert "first: Linear(in_features=2, out_features=3)" in repr(net)


def test_loading_skips_and_reports_misfits(caplog):
    net = Net()
    given = {
        "scale": np.float16([7]),
        "extras.0": [8.0],
        "first.bias": [1.0],
        "stranger": 1,
        "a.num_batches_tracked": 1,
    }
    net.load_state_dict(given)
    assert (net.scale.tolist(), net.scale.dtype, net.extras[0].tolist()) == ([7], "float16", [8])
    assert [record.message.split("'")[1] for record in caplog.records] == ["first.bias", "stranger"]


def test_loading_keeps_each_sides_gradient_flags():
    source, target = Net(), Net().eval()
    target.load_state_dict(source.state_dict())
    assert source.scale.requires_grad and not target.scale.requires_grad
    with jt.no_grad():
        source.load_state_dict(target.state_dict())
    assert source.scale.requires_grad


def test_eval_stops_and_train_restarts_what_was_live():
    net = Net()
    net.first.bias.stop_grad()
    assert not any(var.requires_grad for var in net.eval().eval().parameters())
    assert not net.first.is_training()
    assert [var.name() for var in net.train().parameters() if var.requires_grad] == ["scale", "tied", "extras.0"]
    assert net._norm.training


def test_a_module_without_gradients_leaves_its_flags_alone():
    net = Net().requires_grad_(False)
    assert not net(jt.ones(1, 2)).requires_grad
    assert net.scale.requires_grad


def test_a_deep_copy_keeps_ties_and_shares_nothing():
    net = Net()
    twin = copy.deepcopy(net).half()
    assert twin.tied is twin.first.weight
    assert (twin.tied.dtype, twin.mask.dtype, net.tied.dtype) == ("float16", "int32", "float32")


def test_forward_hooks():
    layer, x = nn.Identity(), jt.array([1.0])
    layer.register_pre_forward_hook(lambda module, args: ((args[0] + 1,), {}))
    layer.register_forward_hook(lambda module, args, output: output * args[0] * 10)
    assert layer(x).tolist() == [40]
    layer.remove_pre_forward_hook()
    layer.remove_forward_hook()
    assert layer(x) is x


def test_a_backward_hook_sees_both_sides():
    layer, x, seen = nn.LeakyReLU(0.5), jt.array([-1.0, 1.0]), []

    def hook(module, grad_input, grad_output):
        seen.extend([grad_input[0].tolist(), grad_output[0].tolist()])
        return (grad_input[0] * 10,)

    layer.register_backward_hook(hook)
    assert jt.grad(layer(x) * 4, x).tolist() == [20, 40]
    assert seen == [[2, 4], [4, 4]]


def test_a_forward_method_gets_a_hint():
    class Ported(nn.Module):
        def forward(self, x):
            return x

    with pytest.raises(NotImplementedError, match="rename its `forward`"):
        Ported()(1)


def test_sequential_takes_callables_lists_and_dicts():
    layers = nn.Sequential(jt.abs, [nn.ReLU(), lambda x: x + 1], OrderedDict(last=nn.Identity()))
    layers.append(jt.negative)
    assert layers(jt.array([-2.0])).tolist() == [-3]
    assert list(layers.keys()) == ["0", "1", "2", "last", "4"]
    assert layers[-2] is layers["last"] is layers.last
    assert layers[1:2] == [layers[1]]
    layers.last = layers[0] = jt.sqr
    assert layers(jt.array([-2.0])).tolist() == [-25]
    with pytest.raises(TypeError, match="ReLU"):
        nn.Sequential(nn.ReLU)


@pytest.mark.parametrize(
    ("fill", "deviation"),
    [
        (lambda var: init.uniform_(var, -3, 3), 3**0.5),
        (lambda var: init.gauss_(var, std=2), 2),
        (init.invariant_uniform_, (3 * 400) ** -0.5),
        (lambda var: init.relu_invariant_gauss_(var, "fan_out"), (2 / 200) ** 0.5),
        (init.xavier_uniform_, (2 / 600) ** 0.5),
        (init.xavier_gauss_, (2 / 600) ** 0.5),
        (init.kaiming_uniform_, (2 / 400) ** 0.5),
        (lambda var: init.kaiming_normal_(var, nonlinearity="tanh"), 5 / 3 / 20),
        (lambda var: init.trunc_normal_(var, a=-1, b=1), 0.53956),
    ],
)
def test_initialisers_have_their_spread_and_keep_the_flag(fill, deviation):
    var = jt.zeros(50, 100, 2, 2)
    with jt.no_grad():
        assert fill(var) is var
    assert var.requires_grad
    assert var.numpy().std() == pytest.approx(deviation, rel=0.02)
    assert abs(var.numpy().mean()) < 5 * deviation / math.sqrt(var.numel())


def test_constant_initialisers():
    assert init.eye((2, 3), "int32").tolist() == [[1, 0, 0], [0, 1, 0]]
    assert jt.zeros(2).fill_(3).tolist() == [3, 3]
    assert (init.one(2) + jt.array([1, 2], "float16")).dtype == "float32"
