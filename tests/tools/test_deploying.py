"""From recording a service to running it from a shipped cache."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import jute as jt
from _jute_cache import program

pytestmark = pytest.mark.cpu_only("it fills caches for the targets that it names")

SERVICE = Path(__file__).with_name("service.py")
OLDEST = "x86-64-v2" if platform.machine() == "x86_64" else "aarch64"


def serve(batches, prompts, **environment):
    command = [sys.executable, SERVICE, json.dumps(batches), json.dumps(prompts)]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    path = tmp_path_factory.mktemp("recorded") / "model.json"
    serve([1, 8], [6, 40], JUTE_RECORD=path, JUTE_NUM_THREADS=2)
    return path


@pytest.mark.parametrize("target", ["native", OLDEST])
def test_a_moved_read_only_cache_serves_other_sizes_and_thread_counts(target, manifest, jute_cache, tmp_path):
    jute_cache("prewarm", manifest, "--target", target, "--cache-dir", tmp_path / "built")
    shipped = (tmp_path / "built").rename(tmp_path / "shipped")
    subprocess.run(["chmod", "-R", "a-w", shipped], check=True)
    sizes = [1, 2, 3, 5, 8, 32], [1, 2, 3, 4, 5, 6, 16, 17, 100]
    one, three = (serve(*sizes, JUTE_CACHE_DIR=shipped, JUTE_FORBID_COMPILE=1, JUTE_NUM_THREADS=n) for n in (1, 3))

    assert one["kernels_compiled"] == 0 < one["cache_hits"]
    assert one["answers"] == three["answers"]
    for answer, expected in zip(one["answers"], serve(*sizes)["answers"], strict=True):
        np.testing.assert_allclose(answer, expected, atol=0 if target == "native" else 1e-5, rtol=0)
    assert " 0 compiled" in jute_cache("prewarm", manifest, "--target", target, "--cache-dir", shipped).stdout


def test_two_lengths_prewarm_the_shortest_and_a_wrong_guess_does_no_harm(run_python, jute_cache, tmp_path):
    source = """
        import numpy as np
        import jute as jt

        for length in {}:
            x = np.arange(length * 20, dtype=np.float32).reshape(1, length, 20)
            pairs = (jt.array(x[..., 0]).unsqueeze(2) * jt.array(x[..., 1]).unsqueeze(1)).reshape(-1)
            np.testing.assert_allclose(pairs.numpy(), np.outer(x[..., 0], x[..., 1]).ravel())
            np.testing.assert_allclose(jt.array(x).sum(1).numpy(), x.sum(1))
            if length > 8:  # No shorter text has room for this window.
                jt.nn.conv1d(jt.array(x).transpose(1, 2), jt.array(np.ones((2, 20, 8), np.float32))).sync()
    """
    run_python(source.format([16, 40]), JUTE_RECORD="m.json")
    assert "for 6 programs" in jute_cache("prewarm", tmp_path / "m.json", "--cache-dir", tmp_path / "c").stdout
    run_python(source.format([1, 2, 3, 4, 5, 30]), JUTE_CACHE_DIR="c", JUTE_FORBID_COMPILE="1")


def test_a_training_step_takes_the_same_kernels_at_any_batch_size():
    def sources(batch):
        shapes = (batch, 3, 12, 12), (8, 3, 3, 3), (10, 200)
        x, kernel, weight = (jt.array(np.zeros(shape, np.float32)) for shape in shapes)
        features = jt.nn.max_pool2d(jt.nn.relu(jt.nn.conv2d(x, kernel)), 2).reshape(batch, -1)
        loss = jt.nn.cross_entropy_loss(jt.nn.linear(features, weight), jt.array(np.zeros(batch, np.int32)))
        return set(re.findall(r"#include.*?\n}\n", jt.explain(loss, *jt.grad(loss, [kernel, weight])), re.DOTALL))

    recorded = sources(8)
    assert len(recorded) > 3
    assert [batch for batch in (2, 3, 4, 5, 32, 1000) if not sources(batch) <= recorded] == []


def test_a_manifest_from_the_cpu_prewarms_a_gpu(manifest, jute_cache, tmp_path):
    jute_cache("prewarm", manifest, "--target", "sm_90", "--cache-dir", tmp_path)
    [(target, total)] = json.loads(jute_cache("stats", "--json", "--cache-dir", tmp_path).stdout)["targets"].items()
    assert (target, total["prewarmed"]) == ("sm_90", True)
    assert total["kernels"] > 5


@pytest.mark.parametrize("target", ["native", "sm_90"])
def test_a_manifest_stores_bitcasts(target, run_python, jute_cache, tmp_path):
    if target == "sm_90" and (problem := jt._core._inspect_installation().library_problems["NVRTC"]):
        pytest.skip(problem)
    source = """
import jute as jt
x = jt.array([0x3C003F80], "int32")
assert x.view("float16").numpy().tolist() == [1.875, 1]
assert x.view("bfloat16").stop_fuse().view("uint16").numpy().tolist() == [0x3F80, 0x3C00]
"""
    run_python(source, JUTE_RECORD=str(tmp_path / "model.json"))
    assert '"bitcast"' in (tmp_path / "model.json").read_text()
    jute_cache("prewarm", tmp_path / "model.json", "--target", target, "--cache-dir", tmp_path / "cache")
    if target == "native":
        run_python(source, JUTE_CACHE_DIR=str(tmp_path / "cache"), JUTE_FORBID_COMPILE="1")


def test_a_miss_names_the_kernel_and_the_remedy(run_python, jute_cache, tmp_path):
    source = "import jute as jt; print((jt.array([1.0, 2.0]) * 3).numpy())"
    error = run_python(source, check=False, JUTE_CACHE_DIR="c", JUTE_FORBID_COMPILE="1", JUTE_RECORD="m.json").stderr
    assert "jute-cache prewarm model.json --target" in error
    jute_cache("prewarm", tmp_path / "m.json", "--cache-dir", tmp_path / "c")
    [kernel] = json.loads(jute_cache("list", "--json", "--cache-dir", tmp_path / "c").stdout)
    assert f"kernel {kernel['key']} for {kernel['target']}" in error
    assert run_python(source, JUTE_CACHE_DIR="c", JUTE_FORBID_COMPILE="1").stdout == "[3. 6.]\n"

    subprocess.run(["chmod", "-R", "a+w", tmp_path / "c"], check=True)
    assert "writable by all" in run_python(source, check=False, JUTE_CACHE_DIR="c", JUTE_FORBID_COMPILE="1").stderr


def test_eight_writers_some_of_them_killed_leave_a_sound_cache(jute_cache, tmp_path):
    with jt.record(tmp_path / "m.json"):
        for name in "exp", "log", "tanh", "sqrt", "sigmoid", "erf", "abs", "floor":
            getattr(jt, name)(jt.array([1.0, 2.0])).sync()
    cache = tmp_path / "cache"
    command = [program(), "prewarm", tmp_path / "m.json", "--cache-dir", cache, "-j", "1"]
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(8)]
    for entries, writer in enumerate(writers[:4], 1):
        while len(list(cache.glob("*"))) < entries and writer.poll() is None:
            time.sleep(0.001)
        writer.send_signal(9 if entries % 2 else 2)
    assert [writer.wait() for writer in writers][4:] == [0] * 4
    assert jute_cache("verify", "--cache-dir", cache).stdout == "Checked 8 kernels: 0 bad\n"


def test_python_m_jute_reports_and_tests(tmp_path):
    environment = os.environ | {"JUTE_CACHE_DIR": str(tmp_path), "JUTE_NUM_THREADS": "3"}
    done = subprocess.run([sys.executable, "-m", "jute"], env=environment, capture_output=True, text=True, check=True)
    rows = {line[:11].strip(): line[11:] for line in done.stdout.splitlines()}
    assert rows["jute"].startswith(jt.__version__)
    assert rows["CPU target"].startswith(("x86-64-v", "aarch64"))
    assert rows["Threads"] == "3"
    assert rows["CUDA"].startswith("not available") != jt.has_cuda
    assert rows["Cache"].startswith(f"{tmp_path}: 0 kernels")
    assert rows["Self-test"].startswith("passed")


def test_loading_large_weights_does_not_cut_the_first_request():
    jt.sync_all()
    weights = [jt.array(np.zeros(100 << 20, np.uint8)) for _ in range(3)]
    before = jt.stats()["kernels_launched"]
    request = jt.zeros(5), jt.array([1.0])
    assert jt.stats()["kernels_launched"] == before
    del weights, request
