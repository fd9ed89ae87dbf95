"""Loading leaves large tensors in the file's pages, and nothing that happens to the file disturbs them."""

import json
import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch

import jute as jt
from jute import nn

VALUES = np.arange(256 * 256, dtype=np.float32).reshape(256, 256)


@pytest.fixture(params=[".safetensors", ".pth"])
def path(request, tmp_path):
    path = tmp_path / f"a{request.param}"
    jt.save({"weight": jt.array(VALUES), "bias": jt.ones(256)}, path)
    return path


def resident_kib(path):
    """How much of the file this process has in its memory, or None if it has not mapped it."""
    with open("/proc/self/smaps") as file:
        _, found, rest = file.read().partition(f" {path}\n")
    return int(rest.partition("Rss:")[2].split()[0]) if found else None


def test_a_large_tensor_takes_no_memory_of_jutes(path, counting):
    with counting() as counted:
        state = jt.load(path)
    assert counted["live_bytes"] < VALUES.nbytes / 10
    np.testing.assert_array_equal((state["weight"] + 1).numpy(), VALUES + 1)
    del state["weight"]
    assert resident_kib(path) is None  # The small tensor does not hold the file.


def test_a_module_keeps_its_weights_in_the_file(path, counting):
    with counting() as counted:
        model = nn.Linear(256, 256)
        model.load(path)
        jt.sync(model.parameters())
    assert counted["kernels_launched"] == 0  # The random weights that it started with are never computed.
    assert counted["live_bytes"] < VALUES.nbytes / 10
    np.testing.assert_allclose(model(jt.ones(1, 256)).numpy()[0], VALUES.sum(1) + 1, rtol=1e-6)


def test_a_dropped_tensor_gives_its_pages_back(tmp_path):
    path = tmp_path / "a.safetensors"
    jt.save({"large": jt.ones(1 << 21), "small": jt.array(VALUES)}, path)
    state = jt.load(path)
    state["large"].numpy()
    assert resident_kib(path) >= 8 << 10
    del state["large"]
    assert resident_kib(path) < 1 << 10
    path.write_bytes(b"")
    np.testing.assert_array_equal(state["small"].numpy(), VALUES)


def overwrite(path):
    with open(path, "r+b") as file:
        file.write(bytes(path.stat().st_size))


def save_through_an_open_file(path):
    with open(path, "wb") as file:
        jt.save({"weight": jt.zeros(3)}, file)


CHANGES = {
    "save": lambda path: jt.save({"weight": jt.zeros(3)}, path),
    "unlink": os.unlink,
    "truncate": lambda path: os.truncate(path, 0),
    "overwrite": overwrite,
    "save through an open file": save_through_an_open_file,
    "another program's copy": lambda path: subprocess.run([shutil.which("cp"), sys.executable, path], check=True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_file_leaves_its_tensors_alone(path, change):
    first, second = jt.load(path)["weight"], jt.load(path)["weight"]
    pending = first * 2
    assert resident_kib(path) is not None
    CHANGES[change](path)
    np.testing.assert_array_equal(pending.numpy(), VALUES * 2)
    np.testing.assert_array_equal(second.numpy(), VALUES)


def test_a_file_is_saved_over_itself(path):
    state = jt.load(path)
    with open(path, "wb") as file:
        jt.save(state, file)
    np.testing.assert_array_equal(jt.load(path)["weight"].numpy(), VALUES)


def test_a_file_that_is_open_for_writing_is_mapped_only_on_a_promise(path):
    with open(path, "r+b") as file:
        promised = jt.load(path, copy=False)["weight"]
        assert resident_kib(path) is not None
        np.testing.assert_array_equal(promised.numpy(), VALUES)
        del promised
        weight = jt.load(path)["weight"]
        file.truncate(0)
    np.testing.assert_array_equal(weight.numpy(), VALUES)


def test_a_copy_can_be_asked_for(path):
    weight = jt.load(path, copy=True)["weight"]
    assert resident_kib(path) is None
    np.testing.assert_array_equal(weight.numpy(), VALUES)


@pytest.mark.cpu_only("a child process cannot use the GPU")
def test_a_forked_child_keeps_the_tensors_and_guards_its_own(path, run_python):
    source = f"""
        import os, shutil
        import jute as jt

        shutil.copy("{path.name}", "other")
        inherited = jt.load("{path.name}")["weight"]
        if os.fork() == 0:
            own = jt.load("other")["weight"]
            for name in "{path.name}", "other":
                os.truncate(name, 0)
            print(inherited.numpy().max(), own.numpy().max(), flush=True)
            os._exit(0)
        os.wait()
        print(inherited.numpy().max())
    """
    assert run_python(source).stdout.split() == ["65535.0"] * 3


def test_holding_many_files_does_not_use_up_the_descriptors(path):
    before = len(os.listdir("/proc/self/fd"))
    held = [jt.load(path)["weight"] for _ in range(300)]
    assert len(os.listdir("/proc/self/fd")) - before <= 256
    os.truncate(path, 0)
    assert {weight.numpy()[-1, -1] for weight in held} == {VALUES[-1, -1]}


def test_writes_never_reach_the_file(path):
    saved = path.read_bytes()
    assigned, added, lent, untouched = (jt.load(path)["weight"] for _ in range(4))
    model = nn.Linear(256, 256)
    model.load(path)
    assigned[0] = -1
    added += 1
    lent.data[0] = -1
    jt.optim.SGD(model.parameters(), 1).step(model(jt.ones(1, 256)).sum())

    assert [x.numpy()[0, 0] for x in (assigned, added, lent, model.weight, untouched)] == [-1, 1, -1, -1, 0]
    assert path.read_bytes() == saved


@pytest.mark.parametrize("padding", range(8))
def test_tensors_load_at_any_alignment(tmp_path, padding):
    arrays = {"a": np.arange(70_001).astype("u1"), "b": VALUES.astype("f8"), "c": VALUES.astype("f4")}
    header, end = {}, 0
    for (name, array), dtype in zip(arrays.items(), ["U8", "F64", "F32"], strict=True):
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
    text = json.dumps(header).encode() + b" " * padding
    content = struct.pack("<Q", len(text)) + text + b"".join(array.tobytes() for array in arrays.values())
    (tmp_path / "a.safetensors").write_bytes(content)
    for name, var in jt.load(tmp_path / "a.safetensors").items():
        np.testing.assert_array_equal((var + var).numpy(), arrays[name] + arrays[name])


@pytest.mark.parametrize(
    "entry",
    [
        {"shape": [1 << 40], "data_offsets": [0, 4 << 40]},
        {"shape": [4], "data_offsets": [0, 8]},
        {"shape": [1], "data_offsets": [4, 8]},
        {"shape": [-1, -2], "data_offsets": [0, 8]},
        {"shape": [1], "data_offsets": [0, 4]},
    ],
)
def test_a_header_that_does_not_fit_the_data_is_refused(tmp_path, entry):
    text = json.dumps({"x": {"dtype": "F32", **entry}}).encode()
    (tmp_path / "a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(8))
    with pytest.raises(ValueError, match=r"a\.safetensors: the file is truncated or damaged"):
        jt.load(tmp_path / "a.safetensors")


def test_pytorchs_views_of_one_storage_outlive_each_other(tmp_path):
    whole = torch.tensor(VALUES)
    views = {"top": whole[:200], "bottom": whole[100:], "turned": whole.T, "whole": whole}
    torch.save(views, tmp_path / "a.pth")
    state = jt.load(tmp_path / "a.pth")
    torch.save({}, tmp_path / "a.pth")
    for name, view in views.items():
        np.testing.assert_array_equal(state.pop(name).numpy(), view)


def test_a_changed_value_in_a_large_tensor_is_noticed(tmp_path):
    path = tmp_path / "a.pth"
    jt.save(jt.array(VALUES), path)
    path.write_bytes(path.read_bytes().replace(VALUES[9].tobytes(), VALUES[8].tobytes()))
    with pytest.raises(ValueError, match="checksum"):
        jt.load(path)


@pytest.mark.cpu_only("it exports for the CPU")
def test_an_exported_function_outlives_its_file(tmp_path):
    weight = jt.array(VALUES)
    jt.export(lambda x: x + weight, tmp_path / "f.jute", [(jt.ones(1),)], "native")
    function = jt.load_function(tmp_path / "f.jute")
    overwrite(tmp_path / "f.jute")
    np.testing.assert_array_equal(function(jt.ones(1)).numpy(), VALUES + 1)


def test_a_tensor_moves_to_the_gpu_for_good(path, gpu):
    weight = jt.load(path)["weight"]
    np.testing.assert_array_equal((weight + 1).numpy(), VALUES + 1)
    assert resident_kib(path) is None
    np.testing.assert_array_equal(weight.numpy(), VALUES)
