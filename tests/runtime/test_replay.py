"""Kernels and plans are made once, and memory is used again."""

import json
import platform

import numpy as np
import pytest

import jute as jt

JOB = """
    import json, numpy as np, jute as jt
    x = jt.array(np.random.default_rng(0).standard_normal((3000, 700), np.float32))
    ids = jt.array(np.arange(3000, dtype=np.int32) * 7 % 50)
    scattered = x.reindex_reduce("add", [50, 700], ["@e0(i0)", "i1"], extras=[ids])
    results = [x.sum(), x.sum(0), jt.nn.softmax(x, 1).sum(0), scattered.sum(1)]
    print(json.dumps([[result.numpy().tobytes().hex() for result in results], jt.stats()]))
"""


def ones(*shape):
    return jt.array(np.ones(shape, np.float32))


def test_a_second_process_compiles_nothing_and_the_first_needs_no_path(run_python, tmp_path):
    cache = str(tmp_path / "cache")
    first, first_stats = json.loads(run_python(JOB, JUTE_CACHE_DIR=cache, PATH="").stdout)
    second, second_stats = json.loads(run_python(JOB, JUTE_CACHE_DIR=cache).stdout)
    assert first == second
    assert first_stats["kernels_compiled"] == second_stats["cache_hits"] > 0
    assert second_stats["kernels_compiled"] == 0


@pytest.mark.cpu_only("it is about the thread pool")
def test_sums_have_the_same_bits_on_any_number_of_threads(run_python):
    answers = [json.loads(run_python(JOB, JUTE_NUM_THREADS=str(threads)).stdout)[0] for threads in (1, 2, 5)]
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.cpu_only("it is about the CPU's levels")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has levels")
def test_the_environment_holds_kernels_to_a_lower_level(run_python, tmp_path):
    job = "import jute as jt; print(jt.arange(10).sum().item())"
    assert run_python(job, JUTE_CPU_TARGET="x86-64-v2", JUTE_CACHE_DIR=str(tmp_path / "cache")).stdout == "45\n"
    kernels = [path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size]
    assert kernels and all(b"x86-64-v2" in kernel for kernel in kernels)
    assert 'JUTE_CPU_TARGET is "avx2"' in run_python(job, check=False, JUTE_CPU_TARGET="avx2").stderr


def classify(x):
    hidden = jt.nn.layer_norm(x, (64,), ones(64), ones(64)) * 2
    loss = jt.nn.cross_entropy_loss(hidden, jt.array(np.zeros(len(x), np.int32)))
    return [loss, jt.grad(loss, x)]


@pytest.mark.parametrize(
    "program",
    [
        classify,
        lambda x: [jt.nn.softmax(x, 1), x.mean(0), x.sum()],
        lambda x: [x.t() + 1, x[1:] - x[:-1], jt.concat([x, x * 2], 1)],
        lambda x: [x.reshape(-1, 8, 8).permute(0, 2, 1).max(2), x[jt.arange(len(x))].exp()],
    ],
)
def test_a_new_batch_size_compiles_nothing(program, counting):
    jt.sync(program(ones(48, 64)))
    with counting() as counted:
        for batch in (5, 8, 37, 63, 64, 65, 128, 4099, 20_000):
            jt.sync(program(ones(batch, 64)))
    assert counted["kernels_compiled"] == counted["cache_hits"] == 0


def test_new_scalars_offsets_and_seeds_need_no_new_plan(counting):
    table = np.arange(200, dtype=np.float32).reshape(10, 20)
    x = jt.array(table)

    def step(row, scale, shift):
        noise = jt.rand(20)
        got, drawn = jt.fetch_sync([x[row] * scale + shift + noise, noise])
        np.testing.assert_allclose(got, table[row] * scale + shift + drawn, rtol=1e-6)

    step(3, 2.0, 2.0)
    with counting() as counted:
        for arguments in [(0, 1.0, 0.0), (9, 0.0, 1.0), (4, 0.25, 7.0)]:
            step(*arguments)
    assert (counted["plans_built"], counted["plans_reused"]) == (0, 3)


@pytest.mark.parametrize("reads_loss", [False, True])
@pytest.mark.parametrize("uses_optimizer", [False, True])
def test_from_its_third_step_a_training_loop_builds_no_plan_and_has_flat_memory(uses_optimizer, reads_loss):
    weights = [jt.randn(20, 30) * 0.1, jt.zeros(30), jt.randn(30, 5) * 0.1]
    optimizer = jt.optim.Adam(weights, 0.01)
    data, labels = np.random.default_rng(0).standard_normal((64, 20), np.float32), np.arange(64) % 5
    seen, losses = [], []
    for _ in range(12):
        hidden = (jt.array(data) @ weights[0] + weights[1]).tanh()
        loss = jt.nn.cross_entropy_loss(hidden @ weights[2], jt.array(labels))
        if reads_loss:
            loss.item()
        if uses_optimizer:
            optimizer.step(loss)
        else:
            for weight, gradient in zip(weights, jt.grad(loss, weights), strict=True):
                weight.update(weight - 0.1 * gradient)
        losses.append(loss.item())
        seen.append([jt.stats()[name] for name in ("plans_built", "live_bytes", "live_nodes")])
    assert seen[1][0] == seen[-1][0]
    assert seen[2] == seen[-1]
    assert losses[-1] < losses[0]


def test_updates_take_no_second_buffer(run_python):
    run_python("""
        import numpy as np, jute as jt
        x = jt.zeros(1000, 1000).sync()
        for row in range(1, 6):
            x[row] = x[row - 1] + 1
            x[row, 0] += 10
            x.sync()
        x = (x * 2).tanh()
        assert abs(x[1, 1].item() - np.tanh(2)) < 1e-6
        assert jt.stats()["peak_bytes"] < 5e6, jt.stats()
    """)


def test_a_loop_that_never_syncs_is_flushed_into_equal_programs(counting):
    x, step = ones(8).stop_grad(), ones(8).stop_grad()
    with counting() as counted:
        for _ in range(40_000):
            x = (x + step).abs().maximum(step)
        assert jt.stats()["live_nodes"] < 50_000
    assert counted["plans_reused"] > counted["plans_built"]
    assert x.numpy().tolist() == [40_001] * 8


@pytest.mark.too_large_for_shim
def test_a_tensor_past_2_to_the_31_elements_indexes_correctly(run_python):
    run_python("""
        import jute as jt
        size = 2**31 + 1000
        x = (jt.index([size], 0, dtype="int64") >> 28).uint8().sync()
        x[size - 2] = 77
        assert x[size - 3 :].numpy().tolist() == [8, 77, 8]
        assert x[jt.array([5, size - 2, -1], "int64")].numpy().tolist() == [0, 77, 8]
        assert x.reshape(2, -1).max(1).numpy().tolist() == [4, 77]
    """)
