"""`jt.save` and `jt.load`: round trips, other readers, unsafe files, damage and failed saves."""

import argparse
import collections
import gzip
import hashlib
import io
import json
import os
import pickle
import pickletools
import zipfile

import numpy as np
import pytest
import torch

import jute as jt
import jute.numpy
from jute import nn

SUFFIXES = [".pkl", ".pth", ".safetensors"]
VALUES = {
    "bool": [True, False],
    "uint8": [255, 1],
    "int8": [-128, 1],
    "uint16": [65535, 1],
    "int32": [-(2**31), 1],
    "int64": [2**40 + 1, -5],
    "uint64": [2**64 - 1, 1],
    "float16": [65504, -0.5],
    "bfloat16": [2.0**100, -2.5],
    "float32": [float("inf"), 0.25],
    "float64": [1e300, 0.1],
}


def tensors():
    return {dtype: jt.array([values], dtype) for dtype, values in VALUES.items()} | {"empty": jt.zeros(0, 3)}


def described(state):
    return {name: (str(x.dtype).removeprefix("torch."), tuple(x.shape), x.tolist()) for name, x in state.items()}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_dtype_comes_back(tmp_path, suffix):
    path = tmp_path / f"état 状态{suffix}"
    jt.save(tensors(), path)
    assert described(jt.load(path)) == described(tensors())
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_nesting_and_plain_values_come_back(tmp_path, suffix):
    plain = {"options": argparse.Namespace(rate=0.5), "ids": {1, 2}, "raw": b"\xff", "shape": jt.zeros(2, 3).shape}
    plain |= {"steps": range(3), "counts": collections.defaultdict(int, a=1), "kind": str}
    pending = jt.array([1.0]) * 2
    jt.save([plain, (pending, pending), np.arange(3), np.float32(0.5)], tmp_path / f"a{suffix}")
    loaded, (first, second), array, scalar = jt.load(tmp_path / f"a{suffix}")
    assert loaded == plain
    assert first is second and first.requires_grad and first.item() == 2
    assert (array.dtype, array.tolist(), type(scalar), scalar) == (np.int64, [0, 1, 2], np.float32, 0.5)


def test_a_pkl_is_in_jittors_format(tmp_path):
    jt.save({"x": jt.ones(2)}, tmp_path / "a.pkl")
    data = (tmp_path / "a.pkl").read_bytes()
    assert data[-28:] == hashlib.sha1(data[:-28]).digest() + b"HCAJSLHD"
    assert "jittor jittor_core.Var" in [argument for _, argument, _ in pickletools.genops(data)]
    assert b"jute" not in data


def test_pytorch_and_safetensors_read_what_jute_writes(tmp_path):
    from safetensors.torch import load_file

    for name, read in (("a.pth", torch.load), ("a.safetensors", load_file)):
        jt.save(tensors(), tmp_path / name)
        assert described(read(tmp_path / name)) == described(tensors())


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_jutes_layers_load_whole(tmp_path, suffix):
    model, x = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm(3), nn.ReLU()).eval(), jt.ones(4, 2)
    jt.save(model, tmp_path / f"model{suffix}")
    assert jt.load(tmp_path / f"model{suffix}")(x).tolist() == model(x).tolist()


def test_an_optimizer_is_pickled_under_its_public_name(tmp_path):
    jt.save(jt.optim.Adam([jt.ones(2)], 0.5), tmp_path / "a.pkl")
    assert jt.load(tmp_path / "a.pkl", allow=["jute.optim.Adam"]).lr == 0.5


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.makedirs, (str(self.path),)


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
@pytest.mark.parametrize("allow", ["os.makedirs", os.makedirs])
def test_a_file_runs_only_the_code_that_the_caller_names(tmp_path, suffix, allow):
    path, trace = tmp_path / f"a{suffix}", tmp_path / "ran"
    jt.save({"x": MakesFolder(trace)}, path)
    with pytest.raises(ValueError, match=rf"a\{suffix}.*allow=\['os.makedirs'\]"):
        jt.load(path, allow=["os.getcwd"])
    assert not trace.exists()
    jt.load(path, allow=[allow])
    assert trace.exists()


@pytest.mark.parametrize(
    "name",
    [
        "jute.nn\ninit.uniform",
        "jute.nn\nLinear.save",
        "jute\nsave",
        "builtins\ngetattr",
        "jute._core\nset_seed",
        "jute._core\nmpi_send",
        "jute.models\nresnet18",
    ],
)
def test_nothing_is_reached_through_an_allowed_module(tmp_path, name):
    (tmp_path / "a.pkl").write_bytes(f"\x80\x04c{name}\n.".encode("latin1"))
    with pytest.raises(ValueError, match="could run any code"):
        jt.load(tmp_path / "a.pkl")


def test_an_array_of_objects_needs_trust(tmp_path):
    jt.save(np.array([{}, 1], object), tmp_path / "a.pkl")
    with pytest.raises(ValueError, match="array of objects"):
        jt.load(tmp_path / "a.pkl")
    assert jt.load(tmp_path / "a.pkl", allow=["numpy.dtype"]).tolist() == [{}, 1]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_plain_pickle_loads(tmp_path, protocol):
    array = np.arange(6.0).reshape(2, 3).T
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a": array, "x": jt.array([1, 2])}, protocol))
    loaded = jt.load(tmp_path / "a.pkl")
    assert (loaded["a"].tolist(), loaded["x"].tolist()) == (array.tolist(), [1, 2])


@pytest.mark.parametrize(
    "dtype",
    [
        *(">f4", "?", "c8", "S3", ">U2", "V5", "M8[3s]", ">m8[ns]", "m8"),
        [(("title", "a"), "u1"), ("b", ">i2", (2,)), ("c", [("d", "M8[D]")])],
        np.dtype([("a", "u1"), ("b", "f8")], align=True),
        np.dtype("f4", metadata={"unit": "m"}),
    ],
    ids=str,
)
def test_numpys_dtypes_come_back(tmp_path, dtype):
    arrays = [np.ones(2, dtype)] * 2
    jt.save([arrays[0], arrays[0].copy()], tmp_path / "a.pkl")
    for got, wanted in zip(jt.load(tmp_path / "a.pkl"), pickle.loads(pickle.dumps(arrays)), strict=True):
        assert (got.dtype.__reduce__(), repr(got)) == (wanted.dtype.__reduce__(), repr(wanted))


class Forged:
    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


FAR_FIELD = 3, "|", None, ("a",), {"a": (np.dtype("f8"), 1 << 30)}, 8, 1, 16
ARRAY = pickle.dumps(np.ones(2), 2)
DAMAGED_PICKLES = {
    "a field outside its record": pickle.dumps(Forged(np.dtype, ("V8", False, True), FAR_FIELD)),
    "a second state for an array": ARRAY[:-1] + pickle.dumps(np.ones(9).__reduce__()[2], 2)[2:-1] + b"b.",
    "a state for a class": b"\x80\x02cjute.nn\nLinear\nN}Vexecute\nK\x01s\x86b.",
    "a state for a function": b"\x80\x02cjittor_core\nVar\nN}V__defaults__\n)s\x86b.",
    "a length of bytes": b"\x80\x04\x8e" + (1 << 50).to_bytes(8, "little") + b".",
    "a length of a bytearray": b"\x80\x05\x96" + (1 << 50).to_bytes(8, "little") + b".",
    "a length of a frame": b"\x80\x04\x95" + (1 << 50).to_bytes(8, "little") + b"N.",
}


@pytest.mark.parametrize("name", DAMAGED_PICKLES)
def test_a_pickles_lengths_and_states_are_not_trusted(tmp_path, name):
    (tmp_path / "a.pkl").write_bytes(DAMAGED_PICKLES[name])
    with pytest.raises(ValueError, match="damaged"):
        jt.load(tmp_path / "a.pkl")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_is_named(tmp_path, suffix):
    path = tmp_path / f"cut{suffix}"
    jt.save({"x": jt.ones(100)}, path)
    data = path.read_bytes()
    for length in range(0, len(data) - 28, 13):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match=rf"cut\{suffix}: the file is (empty|truncated)"):
            jt.load(path)


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_a_changed_value_is_noticed(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    jt.save(jt.array([1.5]), path)
    path.write_bytes(path.read_bytes().replace(np.float32(1.5).tobytes(), np.float32(2.5).tobytes()))
    with pytest.raises(ValueError, match="damaged"):
        jt.load(path)


@pytest.mark.parametrize(("storage_bytes", "stride"), [(8, 1), (0, 1), (20, 1 << 60), (20, -1)])
def test_a_view_past_its_storage_is_refused(tmp_path, storage_bytes, stride):
    jt.save(jt.ones(5), tmp_path / "whole.pth")
    strides = pickle.dumps(stride, 2)[2:-1] + pickle.TUPLE1
    with zipfile.ZipFile(tmp_path / "whole.pth") as whole, zipfile.ZipFile(tmp_path / "short.pth", "w") as short:
        for name in whole.namelist():
            content = whole.read(name).replace(b"K\x01" + pickle.TUPLE1, strides)
            short.writestr(name, content[: storage_bytes if "/data/" in name else None])
    with pytest.raises(ValueError, match=r"short\.pth.*damaged.*outside its storage"):
        jt.load(tmp_path / "short.pth")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"<!DOCTYPE html><html>", "not a checkpoint"), (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull")],
)
def test_a_foreign_file_is_named(tmp_path, suffix, content, cause):
    (tmp_path / f"other{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=rf"other\{suffix}.*{cause}"):
        jt.load(tmp_path / f"other{suffix}")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("killed", [False, True])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, run_python, suffix, killed):
    path = tmp_path / f"a{suffix}"
    jt.save({"x": jt.array([1.0])}, path)
    # A limit on the size of files stands for a full disk. Unless its signal is ignored, it kills.
    source = f"""
        import resource, signal
        import numpy as np
        import jute as jt

        signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        jt.save({{"x": jt.array(np.ones(100_000))}}, "a{suffix}")
    """
    done = run_python(source, check=False)
    assert jt.load(path)["x"].tolist() == [1]
    assert list(tmp_path.iterdir()) == [path]
    if killed:
        assert done.returncode < 0
    else:
        assert f"File too large: 'a{suffix}'" in done.stderr


def test_saving_follows_a_link_and_keeps_the_mode(tmp_path):
    real, link = tmp_path / "real.pkl", tmp_path / "latest.pkl"
    real.touch(0o600)
    link.symlink_to(real)
    jt.save([1], link)
    assert (link.is_symlink(), jt.load(real), real.stat().st_mode & 0o777) == (True, [1], 0o600)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".npz"])
def test_arrays_of_jute_numpy_are_saved_as_numpys(tmp_path, suffix):
    array, path = jute.numpy.arange(3) * 0.1, tmp_path / f"a{suffix}"
    jt.save({"array": array[::-1], "total": array.sum()}, path)
    loaded = jt.load(path)
    assert (loaded["array"].tolist(), loaded["total"].item()) == ([0.2, 0.1, 0], 0.1 + 0.2)
    assert b"jute" not in path.read_bytes()
    jt.save(array, tmp_path / "a.npy")
    assert np.load(tmp_path / "a.npy").tolist() == jt.load(io.BytesIO(pickle.dumps(array))).tolist() == [0, 0.1, 0.2]


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_pytorchs_tensors_come_back_as_vars(tmp_path, suffix):
    jt.save({"weight": torch.arange(3)}, tmp_path / f"a{suffix}")
    assert jt.load(tmp_path / f"a{suffix}")["weight"].tolist() == [0, 1, 2]


def test_safetensors_refuses_nesting(tmp_path):
    with pytest.raises(TypeError, match="'inner' is a dict"):
        jt.save({"inner": {}}, tmp_path / "a.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_write_protected_file_is_not_replaced(tmp_path):
    jt.save([1], tmp_path / "a.pkl")
    (tmp_path / "a.pkl").chmod(0o444)
    with pytest.raises(PermissionError):
        jt.save([2], tmp_path / "a.pkl")
    assert jt.load(tmp_path / "a.pkl") == [1]


def test_saving_works_where_files_must_have_names(tmp_path, monkeypatch):
    monkeypatch.setattr("jute._files.atomic._open_nameless", lambda folder: None)
    jt.save([1], tmp_path / "a.pkl")
    with pytest.raises(TypeError, match="generator"):
        jt.save([(n for n in ())], tmp_path / "a.pkl")
    assert (os.listdir(tmp_path), jt.load(tmp_path / "a.pkl")) == (["a.pkl"], [1])


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_a_file_names_nothing_that_jittors_numpy_lacks_nor_jute(tmp_path, suffix):
    """Jittor needs NumPy 1, and before 1.26.1 that has no numpy._core."""
    x = jt.ones(2)
    jt.save([x, np.ones(2), np.float32(1), x.shape, x.dtype], tmp_path / f"a{suffix}")
    data = (tmp_path / f"a{suffix}").read_bytes()
    assert b"numpy.core.multiarray" in data and b"numpy._core" not in data and b"jute" not in data
    assert jt.load(tmp_path / f"a{suffix}")[3:] == [[2], "float32"]


def test_safetensors_says_its_format(tmp_path):
    from safetensors import safe_open

    jt.save({"x": jt.ones(2)}, tmp_path / "a.safetensors")
    with safe_open(tmp_path / "a.safetensors", "numpy") as file:
        assert file.metadata() == {"format": "pt"}


@pytest.mark.parametrize("name", ["m.onnx", "m.H5", "m.json", "m.gguf", "m.pkl.gz"])
def test_the_suffix_of_another_format_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match=r"jute does not write \.\w+ files"):
        jt.save({"x": jt.ones(2)}, tmp_path / name)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_a_bare_module_and_jutes_models_load_whole(tmp_path, suffix):
    from jute.einops.layers.jittor import Rearrange

    holder = nn.Module()
    holder.layer, holder.model = nn.Linear(2, 3), jt.models.DenseNet(2, [1], 4, num_classes=2)
    holder.others = nn.Sequential(jt.loss3d.ChamferLoss(), Rearrange("a b -> b a"))
    jt.save(holder, tmp_path / f"a{suffix}")
    loaded = jt.load(tmp_path / f"a{suffix}")
    assert list(map(type, loaded.modules())) == list(map(type, holder.modules()))
    assert described(loaded.state_dict()) == described(holder.state_dict())


def test_a_file_may_name_an_operator_that_a_layer_holds(tmp_path):
    (tmp_path / "a.pkl").write_bytes(b"\x80\x02cjute._core\ngelu\ncjute._core\ntanh\ncjute.nn._helpers\nmish\n\x87.")
    assert jt.load(tmp_path / "a.pkl") == (nn.gelu, jt.tanh, nn.mish)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".npz"])
@pytest.mark.parametrize(("opener", "ending"), [(open, ""), (gzip.open, ".gz")])
def test_an_open_file_stands_for_a_path(tmp_path, suffix, opener, ending):
    path, state = tmp_path / f"a{suffix}{ending}", {"x": jt.array([[1.5, 2]]), "empty": jt.zeros(0, 2)}
    with opener(path, "wb") as file:
        jt.save(state, file)
    jt.save(state, tmp_path / f"b{suffix}")
    with opener(path, "rb") as file:
        assert file.read(4) == (tmp_path / f"b{suffix}").read_bytes()[:4]
        file.seek(0)
        assert described(jt.load(file)) == described(state)
        assert not file.closed


def test_a_file_in_memory_is_read_from_its_position_and_a_pipe_to_its_end():
    file = io.BytesIO()
    file.write(b"header")
    jt.save(jt.array([1, 2]), file)
    with pytest.raises(ValueError, match="nothing is left to read"):
        jt.load(file)
    file.seek(6)
    assert jt.load(file).tolist() == [1, 2]

    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        jt.save([3], pipe)
    with open(reading, "rb") as pipe:
        assert jt.load(pipe) == [3]
    with pytest.raises(TypeError, match="binary mode"):
        jt.load(io.StringIO())


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpys_files_load(tmp_path, save):
    arrays = {"wide": np.asfortranarray([[2**40, 1], [2, 3]]), "big": np.array([0.1], ">f8"), "text": np.array(["a"])}
    save(tmp_path / "a.npz", **arrays)
    np.save(tmp_path / "a.npy", arrays["wide"])
    loaded = jt.load(tmp_path / "a.npz")
    assert [type(value) for value in loaded.values()] == [jt.Var, jt.Var, np.ndarray]
    assert [value.tolist() for value in loaded.values()] == [array.tolist() for array in arrays.values()]
    assert jt.load(tmp_path / "a.npy").tolist() == arrays["wide"].tolist()
    save(tmp_path / "a.npz", x=np.array([{}]))
    with pytest.raises(ValueError, match="array of objects"):
        jt.load(tmp_path / "a.npz")


def test_numpy_reads_what_jute_writes(tmp_path):
    state = tensors()
    with pytest.raises(TypeError, match="cannot hold bfloat16"):
        jt.save(state, tmp_path / "a.npz")
    del state["bfloat16"]
    jt.save(state, tmp_path / "a.npz")
    jt.save(state["int64"], tmp_path / "a.npy")
    with np.load(tmp_path / "a.npz") as arrays:
        assert described(arrays) == described(state)
    assert np.load(tmp_path / "a.npy").tolist() == state["int64"].tolist()


@pytest.mark.parametrize("suffix", [".bin", ".safetensors"])
def test_an_index_gives_the_tensors_of_its_shards(tmp_path, suffix):
    def load_index(**shards):
        index = {"metadata": {}, "weight_map": {key: name + suffix for key, name in shards.items()}}
        (tmp_path / "model.index.json").write_text(json.dumps(index, indent=2), "utf-8-sig")
        return jt.load(tmp_path / "model.index.json")

    jt.save({"a": jt.array([1]), "c": jt.array([3])}, tmp_path / f"1{suffix}")
    jt.save({"b": jt.array([2])}, tmp_path / f"2{suffix}")
    assert [(key, var.item()) for key, var in load_index(a="1", b="2", c="1").items()] == [("a", 1), ("b", 2), ("c", 3)]
    with pytest.raises(ValueError, match="lists 'b' in 1"):
        load_index(b="1")
    with pytest.raises(FileNotFoundError, match=rf"3\{suffix}"):
        load_index(a="3")
    with pytest.raises(ValueError, match="outside its folder"):
        load_index(a="../1")
