"""Random values come from jute's kernels, and follow PyTorch's generator."""

import pytest

import jute as jt

from .support import compiled, counted, torch

F = torch.nn.functional
COUNT = 20_000


def test_pytorchs_seed_alone_decides_the_values():
    call, x = compiled(lambda x: (F.dropout(x), F.dropout(x))), torch.ones(100)
    torch.manual_seed(1)
    first, second = call(x), call(x)
    torch.manual_seed(1)
    jt.set_seed(5)
    torch.testing.assert_close((call(x), call(x)), (first, second))
    assert len({tuple(mask.tolist()) for mask in first + second}) == 4

    after_calls = jt.rand(3).tolist()
    jt.set_seed(5)
    assert jt.rand(3).tolist() == after_calls


def test_dropout_is_one_kernel_and_keeps_the_layout():
    call = compiled(lambda x: F.dropout(x.exp(), 0.25) * 3)
    x = torch.zeros(10, 20, 10, 10).to(memory_format=torch.channels_last)
    call(x)
    result, kernels = counted("kernels_launched", call, x)
    assert counted("torch_fallbacks", call, x)[1] == 0
    assert kernels == 1 and result.stride() == x.stride()
    torch.testing.assert_close(result.unique(), torch.tensor([0.0, 4.0]))
    assert (result == 0).float().mean() == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize("checkpointed", ["nowhere", "inside", "outside"])
def test_the_gradient_sees_the_same_mask(checkpointed):
    def dropped(x):
        return F.dropout(x, 0.25).square()

    def checkpoint(function):
        return lambda x: torch.utils.checkpoint.checkpoint(function, x, use_reentrant=False)

    call = compiled(checkpoint(dropped) if checkpointed == "inside" else dropped, fullgraph=True)
    x = torch.ones(500, requires_grad=True)
    result = (checkpoint(call) if checkpointed == "outside" else call)(x)
    torch.rand(1)
    assert 0 < result.count_nonzero() < 500
    torch.testing.assert_close(torch.autograd.grad(result.sum(), x)[0], 2 * result)


def test_each_distribution_is_pytorchs():
    def function(x):
        made = torch.rand(COUNT), torch.randn(COUNT, dtype=torch.float64), torch.randint(-3, 4, (COUNT,))
        filled = x.clone().uniform_(2, 5), x.clone().normal_(1, 3), x.clone().exponential_(2), x.clone().bernoulli_(0.1)
        return *made, *filled, torch.rand_like(x), torch.normal(x, x * 2), x.bernoulli(), F.dropout1d(x[:, None], 0.3)

    x = torch.full((COUNT,), 0.3)
    results, fallbacks = counted("torch_fallbacks", compiled(function, fullgraph=True), x)
    assert fallbacks == 0
    for ours, theirs in zip(results, function(x), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        # Kolmogorov and Smirnov's distance. Two samples of one distribution pass this bound once in 130,000 times.
        ours, theirs = ours.flatten().sort().values, theirs.flatten().sort().values
        ranks = [torch.searchsorted(sample, torch.cat([ours, theirs]), right=True) for sample in (ours, theirs)]
        assert (ranks[0] - ranks[1]).abs().max() < 0.025 * COUNT


def test_a_bad_parameter_raises():
    for function in lambda x: x.bernoulli(), lambda x: torch.normal(x, -x), lambda x: x.uniform_(1, 0):
        with pytest.raises(RuntimeError):
            compiled(function)(torch.tensor([0.5, 2.0]))


def test_a_draw_gives_the_same_values_where_pytorch_runs_it():
    def function(key):
        return torch.ops.jute.randn(key, (2, 3), torch.float32)

    call = compiled(function)
    torch.testing.assert_close(call(torch.tensor(7)), function(torch.tensor(7)), rtol=0, atol=0)


def test_fallback_random_gives_eagers_bits():
    def function(x):
        return F.dropout(x) + torch.randn_like(x)

    with torch._inductor.config.patch(fallback_random=True):
        torch.manual_seed(1)
        result = compiled(function)(torch.ones(50))
    torch.manual_seed(1)
    torch.testing.assert_close(result, function(torch.ones(50)))
