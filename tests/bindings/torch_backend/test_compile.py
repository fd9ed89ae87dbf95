"""`torch.compile` with jute's back end gives what eager PyTorch gives."""

import logging

import pytest

import jute as jt

from .support import assert_trains_alike, compiled, counted

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


def new_kernels(function, *arguments):
    """Counts those that the disk's cache serves too."""
    (result, compiles), hits = counted("cache_hits", counted, "kernels_compiled", function, *arguments)
    return result, compiles + hits


def test_importing_jute_does_not_import_torch(run_python):
    run_python("import sys, jute; assert 'torch' not in sys.modules")


def test_a_convolutional_network_trains_with_its_running_statistics():
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
    assert_trains_alike(model, torch.randn(2, 3, 8, 8).to(memory_format=torch.channels_last))


def test_a_transformer_layer_trains():
    assert_trains_alike(nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True), torch.randn(2, 5, 16))


def test_activations_are_saved_channels_last_and_fallbacks_get_the_traced_strides():
    def function(x, weight):
        y = F.conv2d(x, weight).tanh()
        return Opaque.apply(F.conv2d(y, weight))

    @torch.library.custom_op("jute_tests::flat_product", mutates_args=())
    def flat_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return (a.flatten() * b.view(-1)).view(b.shape)

    flat_product.register_fake(lambda a, b: b.new_empty(b.shape))

    class Opaque(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x / 2

        @staticmethod
        def backward(context, upstream):
            return flat_product(upstream, *context.saved_tensors)

    call, weight = compiled(function, dynamic=True), torch.randn(8, 8, 3, 3, requires_grad=True)
    for side in 9, 11:
        x, saved = torch.randn(2, 8, side, side), []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, saved=saved: saved.append(x) or x, lambda x: x):
            result = call(x, weight)
        assert result.is_contiguous() and [t.stride(1) for t in saved].count(1) == 2
        gradients = [torch.autograd.grad(y.mean(), weight) for y in (result, function(x, weight))]
        torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("hidden", [-torch.inf, -30.0])
def test_attention_has_the_gradients_of_eager(hidden):
    def function(query, key, value):
        return F.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)

    mask = torch.full((5, 7), hidden).triu()  # The first query sees no key.
    operands = [torch.randn(2, *sizes, 8, requires_grad=True) for sizes in ((4, 5), (2, 7), (2, 7))]
    outcomes = [f(*operands) for f in (compiled(function), function)]
    torch.testing.assert_close(*[(y, torch.autograd.grad(y.sin().sum(), operands)) for y in outcomes])


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.project, self.head = nn.Embedding(50, 32), nn.Linear(32, 96), nn.Linear(32, 50)

    def forward(self, tokens, cache):
        heads = self.project(self.embed(tokens)).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        cache[:] = [torch.cat([past, new], 2) for past, new in zip(cache, heads[1:], strict=True)]
        return self.head(F.scaled_dot_product_attention(heads[0], *cache).transpose(1, 2).flatten(2))


@torch.no_grad()
def test_generating_with_a_growing_cache_gives_the_same_tokens_and_stops_compiling():
    def generate(call):
        tokens, cache, kernels = [torch.tensor([[3]])], [torch.zeros(1, 2, 6, 16) for _ in range(2)], []
        for _ in range(40):
            scores, count = new_kernels(call, tokens[-1], cache)
            tokens.append(scores.argmax(2))
            kernels.append(count)
        return torch.cat(tokens).tolist(), kernels

    model = Decoder()
    tokens, kernels = generate(compiled(model))
    assert tokens == generate(model)[0]
    assert not any(kernels[2:])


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


def test_one_position_of_a_static_cache_is_written():
    def function(cache, position, new):
        return cache.index_copy_(2, position, new).sum(2)

    cache, arguments = torch.randn(2, 3, 5, 4), (torch.tensor([3]), torch.randn(2, 3, 1, 4))
    expected_cache = cache.clone()
    result, fallbacks = counted("torch_fallbacks", compiled(function), cache, *arguments)
    torch.testing.assert_close((result, cache), (function(expected_cache, *arguments), expected_cache))
    assert fallbacks == 0


def test_new_sizes_need_no_new_kernels():
    def function(x):
        return (x.softmax(-1) * x.shape[0]).reshape(-1)[1:]

    call = compiled(function, dynamic=True)
    call(torch.randn(20, 40))
    x = torch.randn(23, 50)
    result, kernels = new_kernels(call, x)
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
