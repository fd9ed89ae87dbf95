"""`torch.compile` with jute's back end gives what eager PyTorch gives."""

import logging

import pytest

import jute as jt

from .support import assert_trains_alike, compiled, counted

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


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


def test_the_threads_are_pytorchs_and_their_number_changes_no_bit(run_python):
    program = """
        import glob, torch
        from jute._torch import backend
        call = torch.compile(lambda x: ((x @ x).softmax(1), x.sum()), backend=backend)
        x, results, counts = torch.ones(600, 600).cumsum(0).sin(), [], []
        for threads in 1, 3, 5:
            torch.set_num_threads(threads)
            results.append(call(x))
            names = [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
            assert "jute worker\\n" not in names
            counts.append(len(names))
        assert counts[2] >= counts[1] + 2, counts
        torch.testing.assert_close(results[1:], [results[0]] * 2, rtol=0, atol=0)
    """
    run_python(program)


def test_inputs_with_gaps_and_unaligned_ones_are_read_where_they_lie():
    def function(a, b, weight):
        return (a * b).sum(0), a @ weight

    weight = torch.frombuffer(bytearray(81), dtype=torch.float32, offset=1).view(5, 4).copy_(torch.randn(5, 4))
    arguments = torch.randn(6, 11)[::2, 1::2], torch.randn(7).unfold(0, 5, 1), weight
    call = compiled(function)
    call(*arguments)
    with torch.profiler.profile() as profile:
        results = call(*arguments)
    torch.testing.assert_close(results, function(*arguments))
    assert "aten::copy_" not in {event.name for event in profile.events()}


def test_jutes_own_flags_change_nothing():
    x = torch.randn(4, 4)
    with jt.flag_scope(lazy_execution=0, check_nan=1, amp_reg=2):
        torch.testing.assert_close(compiled(lambda x: (x @ x).exp())(x), (x @ x).exp())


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
        y = torch.special.airy_ai(x + 1).t() * 2
        return y + 1 if y.sum() > 0 else y  # a graph break

    x = torch.randn(3, 4)
    with caplog.at_level(logging.INFO, "jute.torch"):
        result, fallbacks = counted("torch_fallbacks", compiled(function), x)
    torch.testing.assert_close(result, function(x))
    assert fallbacks == 1
    assert "airy_ai" in caplog.text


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
