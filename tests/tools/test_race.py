"""The race's check that answers agree: it must pass what TF32 and bfloat16 cause, and fail a missing update."""

import importlib
from pathlib import Path

import pytest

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
