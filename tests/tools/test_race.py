"""How the race judges: its check that answers agree, and its limit from the roofline model."""

import importlib
from functools import partial
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.cpu_only("the workloads are too large for the shim, and the reference runs on the CPU")


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools/benchmark")
    return importlib.import_module


@pytest.mark.parametrize("name", ["mlp_train", "lstm_train", "gru_train", "vae_train"])
def test_a_tolerance_lies_between_tf32_and_no_update(benchmark_module, name):
    agreement = benchmark_module("agreement")
    tf32, no_update = agreement.measure(name, big=False)
    assert 0 < 3 * tf32 < agreement.tolerance(name, "cuda") < no_update


def test_the_bfloat16_transformer_agrees_with_pytorch_and_is_not_float32(benchmark_module):
    agreement, frontends, workloads = map(benchmark_module, ("agreement", "frontends", "workloads"))

    def answer(frontend, dtype):
        m = frontends.FRONTENDS[frontend]("cpu")
        step, inputs = workloads.gpt(m, workloads.Data(m, 1), workloads.GptSizes(1, 32, 2, 2, 16, 64), dtype)
        return agreement.sample(m, step(*inputs))

    ours = answer("jute", "bfloat16")
    assert agreement.distance(ours, answer("torch", "bfloat16")) < agreement.tolerance("gpt_bfloat16", "cpu")
    assert agreement.distance(ours, answer("torch", "float32")) > 1e-5


def test_the_detection_transformer_agrees_with_pytorch(benchmark_module):
    agreement, detection, frontends, workloads = map(
        benchmark_module, ("agreement", "detection", "frontends", "workloads")
    )
    sizes = detection.DetrSizes(128, (3, 2), stem=8, blocks=1, width=32, heads=2, layers=1, queries=20, noised=6)

    def answer(frontend):
        m = frontends.FRONTENDS[frontend]("cpu")
        step, inputs = detection.detr(m, workloads.Data(m, 1), sizes)
        return agreement.sample(m, step(*inputs))

    assert agreement.distance(answer("jute"), answer("torch")) < agreement.tolerance("detr_train", "cpu") / 10


def test_the_roofline_counts_each_byte_once_and_only_the_rows_that_a_gather_names(benchmark_module):
    def step(table, ids, x, unused):
        return [(table[ids] * x + x).exp().sum(1)]

    inputs = [torch.ones(100, 8), torch.tensor([3, 3, 7]), torch.ones(3, 8), torch.ones(50)]
    assert benchmark_module("roofline").count(step, inputs) == (4 * (2 * 8 + 3 + 3 * 8), 4 * 3, 4 * 3 * 8)


def test_the_roofline_counts_products_with_their_gradients(benchmark_module):
    def operations(function, *shapes):
        def step(*operands):
            out = function(*operands)
            return torch.autograd.grad(out, operands, torch.ones_like(out))

        inputs = [torch.ones(shape, requires_grad=True) for shape in shapes]
        return benchmark_module("roofline").count(step, inputs).operations

    conv, attend = torch.nn.functional.conv2d, torch.nn.functional.scaled_dot_product_attention
    assert operations(torch.matmul, (5, 6), (6, 7)) == 3 * 2 * 5 * 6 * 7
    assert operations(partial(conv, groups=4), (1, 4, 7, 7), (4, 1, 3, 3)) == 3 * 2 * (4 * 5 * 5) * (3 * 3)
    assert operations(attend, *[(1, 2, 10, 8)] * 3) == 3 * 2 * 2 * (2 * 10 * 10 * 8)
    assert operations(partial(attend, is_causal=True), *[(1, 2, 10, 8)] * 3) == 3 * 2 * (2 * 10 * 10 * 8)


def test_the_limit_is_the_longer_of_the_two_times(benchmark_module):
    roofline = benchmark_module("roofline")
    copying = roofline.limit(roofline.Amounts(read_bytes=3000, written_bytes=1000, operations=0))
    assert (copying.bound, copying.ms) == ("memory", pytest.approx(4000 / copying.gigabytes_per_s / 1e6))
    computing = roofline.limit(roofline.Amounts(read_bytes=4, written_bytes=4, operations=10**12))
    assert (computing.bound, computing.ms) == ("arithmetic", pytest.approx(1e6 / computing.gigaflops))
