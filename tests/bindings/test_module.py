"""Module, its containers, and the initialisers."""

import copy
import math
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import torch

import jute as jt
from jute import init, nn


class Net(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 3)
        self.scale = jt.array([2.0])
        self.tied = self.first.weight
        self._hidden = jt.array([1.0])
        self._norm = nn.BatchNorm(3, affine=False)
        self._unseen = [nn.Linear(1, 1)]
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
    with pytest.warns(UserWarning, match="no value for 'tied', '_norm.running_mean', '_norm.running_var'$"):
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


@pytest.mark.filterwarnings("error")
def test_a_whole_state_loads_without_a_warning_and_a_bad_one_changes_nothing():
    source, target = Net(), Net()
    target.load_state_dict(source.state_dict())
    with pytest.raises(TypeError):
        target.load_state_dict({"scale": [9.0], "extras.0": ["text"]})
    assert target.scale.tolist() == [2]


def holding(var):
    module = nn.Module()
    module.value = var
    return module


@pytest.mark.parametrize("form", ["ndarray", "list", "torch"])
@pytest.mark.parametrize(("dtype", "number"), [("float64", 0.1), ("int64", 2**40 + 1)])
def test_loading_keeps_64_bits(form, dtype, number):
    array, module = np.array([number, 1], dtype), holding(jt.zeros(2, dtype=dtype))
    value = torch.tensor(array) if form == "torch" else array
    module.load_parameters({"value": array.tolist() if form == "list" else value})
    assert (module.value.dtype, module.value.tolist()) == (dtype, [number, 1])


@pytest.mark.parametrize("value", [np.float64([1, 2]), np.int64([1, 2]), np.float32([1, 2]), [1, 2]])
def test_loading_leaves_a_float32_parameter_float32(value):
    module = holding(jt.zeros(2)).eval()
    with jt.flag_scope(auto_mixed_precision_level=5):
        module.load_state_dict({"value": value})
    assert (module.value.dtype, module.value.tolist(), module.train().value.requires_grad) == ("float32", [1, 2], True)


def test_bfloat16_goes_to_pytorch_and_back():
    target = holding(jt.zeros(2))
    state = holding(jt.array([1.5, 3e38], "bfloat16")).state_dict(to="torch")
    target.load_state_dict(state)
    assert (state["value"].dtype, target.value.dtype) == (torch.bfloat16, "bfloat16")
    assert target.value.tolist() == state["value"].tolist()


def test_no_name_hides_a_var_from_the_state():
    assert list(nn.Sequential({"layers": nn.PReLU()}).state_dict()) == ["layers.weight"]
    module = nn.Module()
    module.saved = module.register_buffer("cache", jt.ones(1), persistent=False)
    assert list(module.state_dict()) == ["saved"]


@pytest.mark.parametrize("container", [list, tuple, lambda layers: dict(enumerate(layers))])
def test_layers_in_a_plain_container_are_pointed_out(container, recwarn):
    net = Net()
    net.stages = container([net.first, nn.ReLU()])
    net.parameters()
    assert not recwarn
    net.stages = container([nn.Linear(1, 1)])
    for walk in net.parameters, net.state_dict:
        with pytest.warns(UserWarning, match="'stages' are neither trained nor saved"):
            walk()


def two_layers():
    return nn.Sequential(nn.Linear(3, 3, bias=False), nn.Linear(3, 3, bias=False))


def learning(model):
    """Whether a step moves each parameter."""
    params = model.parameters()
    before = jt.fetch_sync(params)
    nn.SGD(params, 0.5, weight_decay=0.5).step(model(jt.ones(2, 3)).sum())
    return [not np.array_equal(param.numpy(), old) for param, old in zip(params, before, strict=True)]


@pytest.mark.parametrize(
    ("calls", "first_learns"),
    [
        ("m.eval().train(); w.stop_grad(); m.eval().train()", False),
        ("m.eval().train(); w.stop_grad(); m.train()", False),
        ("m.eval(); w.stop_grad(); m.train()", False),
        ("m.eval(); w.requires_grad = False; m.eval().train()", False),
        ("m[0].eval(); w.requires_grad_(False); m[0].train()", False),
        ("m.train().eval(); m[1].train()", False),
        ("m.eval(); m[0].weight = nn.Parameter(w, False); m.train()", False),
        ("m[0].eval(); m.train()", True),
        ("m[0].eval(); m.eval(); m.train()", True),
        ("m.eval(); m[0].train(); m[1].train()", True),
        ("w.stop_grad(); m.eval().train(); w.start_grad(); m.eval().train()", True),
        ("w.stop_grad(); m.eval(); w.start_grad(); m.eval().train()", True),
        ("m.eval(); m[0] = nn.Linear(3, 3, bias=False); m.eval().train()", True),
        ("m.eval().load_state_dict(two_layers().state_dict()); m.float64().train()", True),
        ("holding(w).eval(); m.train()", True),
        ("m.eval()\nwith jt.no_grad(): m.train()", True),
        ("m[0].requires_grad_(False); m.eval().train()", False),
        ("m[0].requires_grad_(False); m.requires_grad_(True)", True),
    ],
)
def test_modes_keep_freezing_and_restart_learning(calls, first_learns):
    model = two_layers()
    exec(calls, globals(), {"m": model, "w": model[0].weight})
    assert learning(model) == [first_learns, True]


COPIERS = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


@pytest.mark.parametrize("copy_of", [*COPIERS, copy.copy, jt.no_grad()(copy.deepcopy)])
@pytest.mark.parametrize("in_eval", [False, True])
@pytest.mark.parametrize("freeze", [lambda layer: layer.weight.stop_grad(), lambda layer: layer.requires_grad_(False)])
def test_a_copy_is_frozen_and_learns_as_its_original(copy_of, in_eval, freeze):
    model = two_layers()
    freeze(model[0])
    twin = copy_of(model.train(not in_eval))
    assert twin[1].weight.requires_grad != in_eval
    assert learning(twin.train()) == [False, True]


def test_weight_norm_keeps_freezing_through_eval_and_copies():
    model = two_layers()
    model[0].weight.stop_grad()
    for layer in model.eval():
        jt.weightnorm.weight_norm(layer)
    assert learning(copy.deepcopy(model).train()) == [False, False, True, True]
    for layer in model:
        jt.weightnorm.remove_weight_norm(layer)
    assert learning(model.train()) == [False, True]


@pytest.mark.parametrize("copy_of", [lambda model: model, *COPIERS])
def test_optimizers_leave_buffers_alone(copy_of):
    model = nn.Sequential(nn.BatchNorm(3, is_train=False))
    model.register_buffer("table", jt.ones(3))
    model.table = model.table * 2
    model = copy_of(model)
    for var in model.parameters():
        var.start_grad()
    assert learning(model) == [False, True, True, False, False]


@pytest.mark.parametrize("copy_of", COPIERS)
def test_a_module_that_holds_native_functions_can_be_copied(copy_of):
    model, x = nn.Sequential(nn.Linear(2, 2), nn.gelu, jt.Var.sigmoid, jt.Var.half, jt.float32), jt.ones(1, 2)
    model.append(model[0].bias.add)
    twin = copy_of(model)
    assert twin(x).tolist() == model(x).tolist()
    assert twin[-1].__self__ is twin[0].bias


@pytest.mark.parametrize("copy_of", COPIERS)
def test_every_native_function_is_its_own_copy(copy_of):
    members = [*vars(jt._core).values(), *vars(jt.Var).values()]
    native = [member for member in members if isinstance(member, (type(nn.relu), type(jt.Var.sum)))]
    assert len(native) > 500
    assert [function for function in native if copy_of(function) is not function] == []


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
