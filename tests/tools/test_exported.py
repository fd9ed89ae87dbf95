"""`jt.export` writes a file that `jt.load_function` runs with no compiler, and that `jute-cache` shows and extends."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import jute as jt
from jute import nn

pytestmark = pytest.mark.cpu_only("the files have kernels for the CPU")

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(8, 40)).astype(np.float32), RNG.normal(size=(40, 300)).astype(np.float32)


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path, weight = tmp_path_factory.mktemp("exported") / "classifier.jute", jt.array(W)
    jt.export(lambda x: nn.softmax(x @ weight, 1), path, [(X[:1],), (jt.array(X),)])
    return path


def test_each_shape_runs_in_a_process_with_no_cache_and_no_llvm(classifier, tmp_path):
    np.save(tmp_path / "x.npy", X)
    source = f"""
import numpy as np, jute as jt
function, x = jt.load_function({str(classifier)!r}), np.load("x.npy")
np.savez("y.npz", function(x[:1]).numpy(), function(jt.array(x)).numpy())
maps = open("/proc/self/maps").read()
assert "libjute_llvm" not in maps and "classifier.jute" in maps
"""
    environment = os.environ | {"JUTE_CACHE_DIR": str(tmp_path / "cache"), "JUTE_FORBID_COMPILE": "1"}
    subprocess.run([sys.executable, "-c", source], cwd=tmp_path, env=environment, check=True)
    for actual, x in zip(np.load(tmp_path / "y.npz").values(), (X[:1], X), strict=True):
        np.testing.assert_allclose(actual, softmax(x @ W), rtol=1e-4, atol=1e-7)
    assert not (tmp_path / "cache").exists()


def test_the_tool_shows_a_file_and_adds_a_target(classifier, tmp_path, jute_cache):
    shown = json.loads(jute_cache("inspect", classifier, "--json").stdout)
    assert [each["arguments"] for each in shown["signatures"]] == ["(float32[1, 40])", "(float32[8, 40])"]
    assert [target["name"] for target in shown["targets"]] == ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
    assert shown["weights"] == {"tensors": 1, "bytes": W.nbytes}
    assert classifier.read_bytes().count(W.tobytes()) == 1

    path = tmp_path / "arm.jute"
    jt.export(lambda x: x + 1, path, [(X,)], targets=["aarch64"])
    with pytest.raises(ValueError, match=r"has kernels for aarch64, but this device is x86-64.* add-target"):
        jt.load_function(path)
    assert "aarch64: 1 kernel" in jute_cache("add-target", path, "--target", "x86-64-v2").stdout
    np.testing.assert_array_equal(jt.load_function(path)(X).numpy(), X + 1)
    assert "no target" in jute_cache("add-target", path, "--target", "z80", status=2).stderr


def test_a_private_file_stays_private_when_it_is_written_again(tmp_path, jute_cache):
    path, archive = tmp_path / "model.jute", tmp_path / "kernels.archive"
    path.touch(0o600)
    archive.touch(0o600)
    jt.export(lambda x: x + 1, path, [(X,)], "native")
    jute_cache("add-target", path, "--target", "x86-64-v2")
    jute_cache("export", archive, "--cache-dir", tmp_path)
    assert [file.stat().st_mode & 0o777 for file in (path, archive)] == [0o600, 0o600]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_write_protected_file_is_not_replaced(tmp_path):
    path = tmp_path / "model.jute"
    path.touch(0o444)
    with pytest.raises(PermissionError):
        jt.export(lambda x: x + 1, path, [(X,)], "native")


def test_an_ndarray_keeps_64_bits_if_an_example_has_them(tmp_path, classifier):
    path, wide = tmp_path / "wide.jute", (np.array([1 + 1e-12]), np.array([2**40]))
    jt.export(lambda x, n: (x - 1, n + 1), path, [tuple(jt.array(a, a.dtype.name) for a in wide)], "native")
    assert [result.item() for result in jt.load_function(path)(*wide)] == [wide[0][0] - 1, 2**40 + 1]
    assert jt.load_function(classifier)(X.astype(np.float64)).dtype == "float32"


def test_load_points_to_load_function(classifier):
    with pytest.raises(ValueError, match=r"open it with jt\.load_function"):
        jt.load(classifier)


def test_a_wrong_shape_names_what_the_file_has(classifier):
    with pytest.raises(ValueError, match=r"takes \(float32\[1, 40\]\) or .*but the arguments are \(float32\[3, 40\]\)"):
        jt.load_function(classifier)(X[:3])


def test_any_damage_is_refused(classifier, tmp_path):
    whole, path = classifier.read_bytes(), tmp_path / "damaged.jute"
    for position in [*range(14, 400, 7), *range(400, len(whole), len(whole) // 60)]:
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        with pytest.raises(ValueError, match=r"damaged.jute is (damaged|cut short)"):
            jt.load_function(path)
    for content, cause in (
        (whole[:-1], "cut short"),
        (b"", "cut short"),
        (whole + b"0", "goes on"),
        (b"PK", "not a func"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            jt.load_function(path)
    with pytest.raises(FileNotFoundError):
        jt.load_function(tmp_path / "absent.jute")


class Decoder(nn.Module):
    def __init__(self):
        self.cache, self.position, self.last = jt.zeros((4, 40)), jt.zeros(1, "int32"), jt.zeros(40)

    def execute(self, row):
        self.cache[self.position] = row
        self.position += 1
        change, self.last = row - self.last, row
        return {"sum": self.cache.sum(0), "change": [change, "text"]}


def test_state_stays_inside_and_outlives_a_bad_index(tmp_path):
    decoder = Decoder()
    jt.export(decoder, tmp_path / "decoder.jute", [(X[0],)], "native")
    assert decoder.position.item() == 0 and not decoder.cache.numpy().any() and not decoder.last.numpy().any()
    function = jt.load_function(tmp_path / "decoder.jute")
    for _ in range(2):
        results = [function(row) for row in X[:4]]
        for count, result in enumerate(results):
            np.testing.assert_allclose(result["sum"].numpy(), X[: count + 1].sum(0), atol=1e-6)
            np.testing.assert_allclose(result["change"][0].numpy(), X[count] - (X[count - 1] if count else 0))
        assert results[0]["change"][1] == "text"
        for _ in range(2):
            with pytest.raises(IndexError, match="index 4 is out of range for an axis of size 4"):
                function(X[5])
        function.reset()
    assert __file__.encode() not in (tmp_path / "decoder.jute").read_bytes()


def test_threads_lose_no_update_of_the_state(tmp_path):
    total = jt.zeros(1, "int32")
    jt.export(lambda x: total.add_(x).clone(), tmp_path / "counter.jute", [(jt.array([1]),)], "native")
    function = jt.load_function(tmp_path / "counter.jute")
    threads = [threading.Thread(target=lambda: [function(jt.array([1])) for _ in range(200)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert function(jt.array([0])).item() == 800


def test_settings_random_values_and_gradients(tmp_path):
    def function(x, options):
        return jt.grad(x.sin().sum(), x) * options["gain"] + jt.rand(40)

    examples = [(jt.array(X), {"gain": gain}) for gain in (2, 0.5)]
    jt.export(function, tmp_path / "f.jute", examples, "native")
    loaded = jt.load_function(tmp_path / "f.jute")
    jt.set_global_seed(5)
    expected = [function(*example).numpy() for example in examples * 2]
    jt.set_global_seed(5)
    np.testing.assert_allclose([loaded(*example).numpy() for example in examples * 2], expected, atol=1e-6)
    with pytest.raises(ValueError, match="'gain': 3"):
        loaded(X, {"gain": 3})


def test_replacing_the_file_leaves_a_loaded_function_alone(tmp_path):
    weight = jt.array(X)
    jt.export(lambda x: x * weight, tmp_path / "f.jute", [(X,)], "native")
    function = jt.load_function(tmp_path / "f.jute")
    jt.export(lambda x: x - weight, tmp_path / "f.jute", [(X,)], "native")
    np.testing.assert_array_equal(function(X).numpy(), X * X)


class Counting:
    steps = 0

    def __call__(self, x):
        self.steps += 1
        return x * self.steps


@pytest.mark.parametrize(
    ("function", "examples", "targets", "error", "message"),
    [
        (jt.exp, (X,), None, TypeError, "list of tuples"),
        (jt.exp, [], None, ValueError, "examples is empty"),
        (jt.exp, [(X,)], ["z80"], ValueError, 'no target "z80"'),
        (lambda x: jt.linalg.inv(x[:, :8]), [(X,)], None, ValueError, "no generated kernel"),
        (lambda x: x[x > 0], [(X,)], None, RuntimeError, "test_exported.py"),
        (lambda x: x.add_(1), [(X,)], None, ValueError, "writes to an argument"),
        (Counting(), [(X,)], None, ValueError, "attribute|steps"),
    ],
)
def test_what_cannot_be_exported_leaves_the_old_file(tmp_path, function, examples, targets, error, message):
    path = tmp_path / "f.jute"
    path.write_text("old")
    with pytest.raises(error, match=message):
        jt.export(function, path, examples, targets)
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 1


def test_version_1_opens_and_compiles_what_it_must():
    """The file is `total += table[ids].sum(0); return softmax(total)`. No release has the compiler of its kernels."""
    function = jt.load_function(Path(__file__).parent / "exported/version_1.jute")
    table = np.arange(15, dtype=np.float32).reshape(5, 3) % 4
    for count in 1, 2:
        np.testing.assert_allclose(function(np.int32([1, 4])).numpy(), softmax(count * table[[1, 4]].sum(0)), rtol=1e-5)


def test_a_gpu_runs_its_own_kernels(gpu, tmp_path):
    [architecture] = set(jt._core._device_architectures())
    jt.export(Decoder(), tmp_path / "decoder.jute", [(X[0],)], f"sm_{architecture}")
    function = jt.load_function(tmp_path / "decoder.jute")
    results = [function(row)["sum"] for row in X[:4]]
    np.testing.assert_allclose(results[-1].numpy(), X[:4].sum(0), atol=1e-6)
    with pytest.raises(IndexError, match="index 4"):
        function(X[5])
