"""`torch.compile` with jute's back end gives what eager PyTorch gives."""

import copy
import importlib.metadata
import logging
import re
from pathlib import Path

import pytest

import jute as jt

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **options):
    """Loads the back end as PyTorch does, but from pyproject.toml, so that jute need not be installed."""
    project = (Path(__file__).parents[3] / "pyproject.toml").read_text()
    target = re.search(r'entry-points\.torch_dynamo_backends\]\njute = "(.*)"', project)[1]
    return torch.compile(function, backend=importlib.metadata.EntryPoint("jute", target, "").load(), **options)


def counted(name, function, *arguments):
    before = jt.stats()[name]
    result = function(*arguments)
    return result, jt.stats()[name] - before


def assert_trains_alike(model, x):
    twin = copy.deepcopy(model)
    fallbacks = jt.stats()["torch_fallbacks"]
    for module, call in (model, model), (twin, compiled(twin)):
        optimizer = torch.optim.SGD(module.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            call(x).sin().mean().backward()
            optimizer.step()
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), rtol=1e-4, atol=1e-5)
    assert jt.stats()["torch_fallbacks"] == fallbacks


def test_importing_jute_does_not_import_torch(run_python):
    run_python("import sys, jute; assert 'torch' not in sys.modules")


def test_a_convolutional_network_trains_with_its_running_statistics():
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
    assert_trains_alike(model, torch.randn(2, 3, 8, 8).to(memory_format=torch.channels_last))


def test_a_transformer_layer_trains():
    assert_trains_alike(nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True), torch.randn(2, 5, 16))


@torch.no_grad()
def test_a_replay_records_nothing_and_sees_changed_weights():
    model, x = nn.Conv2d(8, 8, 3), torch.randn(1, 8, 6, 6)
    call = compiled(model)
    for _ in range(5):
        call(x)
    model.weight.data.mul_(2)  # This does not even change the weight's version.
    result, recorded = counted("ops_recorded", call, x)
    torch.testing.assert_close(result, model(x))
    assert recorded == 0


def test_results_have_the_strides_and_aliases_of_eager():
    def function(x, y):
        doubled = x * 2
        y[1:].add_(1)
        return doubled, doubled[1], x.t()[1:], x.clone(), doubled.clone(), y.sum(), x[0].expand(2, -1) + y[0]

    x, y, expected_y = torch.randn(5, 3).t(), torch.zeros(8)[::2], torch.zeros(8)[::2]
    call = compiled(function)
    for _ in range(3):
        results, expected = call(x, y), function(x, expected_y)
        torch.testing.assert_close((results, y), (expected, expected_y), check_stride=True)
        addresses = [[t.untyped_storage().data_ptr() for t in (x, *side)] for side in (results, expected)]
        assert [addresses[0].index(a) for a in addresses[0]] == [addresses[1].index(a) for a in addresses[1]]


def test_dtypes_follow_pytorch():
    def function(n, half):
        return n / 3, n * 2**33, n.sum(), (n > 1) + (n > 2), half * n, half.exp(), n.double() * 0.1, n // 2, n > 1.5

    arguments = torch.arange(-2, 5), torch.randn(7).bfloat16()
    torch.testing.assert_close(compiled(function)(*arguments), function(*arguments))


def test_indices_with_a_slice_between_them_go_first():
    def function(x, index):
        written = x.clone()
        written[:, index, :, index] = x[0, :2].cumsum(0)
        return x[:, index, :, index], x[:, index, index], written

    arguments = torch.randn(3, 3, 3, 3), torch.tensor([2, 0])
    results, fallbacks = counted("torch_fallbacks", compiled(function), *arguments)
    torch.testing.assert_close(results, function(*arguments))
    assert fallbacks == 0


def test_new_sizes_compile_no_kernels():
    def function(x):
        return (x.softmax(-1) * x.shape[0]).reshape(-1)[1:]

    call = compiled(function, dynamic=True)
    call(torch.randn(20, 40))
    x = torch.randn(23, 50)
    result, kernels = counted("kernels_compiled", call, x)
    torch.testing.assert_close(result, function(x))
    assert kernels == 0


def test_gradients_follow_new_sizes():
    def function(x):
        return F.layer_norm(x[1:], x.shape[1:]).flatten()[::2].exp().mean()

    call = compiled(function, dynamic=True)
    for rows in 7, 9, 9, 9:
        x = torch.randn(rows, rows + 5, requires_grad=True)
        torch.testing.assert_close(*(torch.autograd.grad(f(x), x) for f in (call, function)))


def test_a_missing_operator_runs_in_pytorch_and_is_named(caplog):
    def function(x):
        y = torch.special.i0e(x + 1).t() * 2
        return y + 1 if y.sum() > 0 else y  # a graph break

    x = torch.randn(3, 4)
    with caplog.at_level(logging.INFO, "jute.torch"):
        result, fallbacks = counted("torch_fallbacks", compiled(function), x)
    torch.testing.assert_close(result, function(x))
    assert fallbacks == 1
    assert "i0e" in caplog.text


def test_dropout_follows_the_seed_and_its_gradient_uses_its_mask():
    call, x = compiled(lambda x: F.dropout(x, 0.25)), torch.ones(4000, requires_grad=True)
    torch.manual_seed(1)
    first, second = call(x), call(x)
    torch.manual_seed(1)
    assert torch.equal(call(x), first) and not torch.equal(first, second)
    assert 0.2 < (first == 0).float().mean() < 0.3
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], first)


def test_autocast_gives_bfloat16():
    model, x = nn.Sequential(nn.Linear(16, 8), nn.GELU()), torch.randn(4, 16)
    with torch.autocast("cpu", torch.bfloat16):
        results = compiled(model)(x), model(x)
    torch.testing.assert_close(*results, rtol=0.02, atol=0.02)
    gradients = [torch.autograd.grad(result.sum(), model[0].weight) for result in results]
    torch.testing.assert_close(*gradients, rtol=0.05, atol=0.05)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, ids: F.embedding(ids, x),
        lambda x, ids: x.index_select(0, ids),
        lambda x, ids: x.gather(0, ids[None]),
        lambda x, ids: x.scatter(0, ids[None], 1.0),
    ],
)
def test_an_index_out_of_range_or_negative_raises(function):
    x, ours = torch.randn(4, 2), compiled(function)
    torch.testing.assert_close(ours(x, torch.tensor([3, 0])), function(x, torch.tensor([3, 0])))
    for wrong in 9, -1:
        with pytest.raises(IndexError):
            ours(x, torch.tensor([0, wrong]))


def test_an_exported_program_loads_as_a_function(tmp_path):
    model, x = nn.Sequential(nn.Linear(6, 4), nn.BatchNorm1d(4), nn.ReLU()), torch.randn(5, 6)
    with pytest.raises(ValueError, match="writes to a buffer"):
        jt.export(torch.export.export(model, (x,)), tmp_path / "model.jute", [(x,)])
    program = torch.export.export(model.eval(), (x,))
    jt.export(program, tmp_path / "model.jute", [(x,)], jt._core._inspect_installation().cpu_target)
    other = torch.randn(5, 6)
    result = jt.load_function(tmp_path / "model.jute")(jt.from_dlpack(other))
    torch.testing.assert_close(torch.from_dlpack(result), model(other))
