"""What each release saved of whole objects still works. The files in released/ are never written again.

Each holds a dict. "layers" has (layer, arguments, first result) under the call that made the layer. "holder" is a bare
Module with two layers that share a weight. "optimizer" is Adam's state, and "after_next_step" its parameter after one
more step on the sum of squares. Since 0.2 there are also a float16 parameter's optimizer with its next float32 value,
and a cosine schedule with its optimizer and its next rate.

The files named "dtypes" have a tensor under the name of each dtype that their format can hold.
"""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jute as jt

FOLDER = Path(__file__).with_name("released")


@pytest.fixture(scope="module", params=["0.1.pkl", "0.1.pth", "0.2.pkl", "0.2.pth"])
def saved(request):
    return jt.load(FOLDER / request.param)


def test_layers_give_what_they_gave(saved):
    assert len(saved["layers"]) > 60
    for call, (layer, arguments, expected) in saved["layers"].items():
        result = layer(*map(jt.array, arguments))
        first = result[0] if isinstance(result, (tuple, list)) else result
        np.testing.assert_allclose(first.numpy(), expected, rtol=1e-4, atol=1e-5, err_msg=call)


def test_ties_shapes_and_dtypes_come_back(saved):
    assert saved["holder"].first.weight is saved["holder"].second.weight
    assert (saved["shape"], saved["dtype"]) == ([2, 3], "bfloat16")


def after_a_step_of_adam(state):
    weight = state["defaults"]["param_groups"][0]["params"][0].detach()
    optimizer = jt.nn.Adam([weight], 99)
    optimizer.load_state_dict(state)
    optimizer.step(weight.sqr().sum())
    return optimizer.param_groups[0]


def test_an_optimizer_resumes(saved):
    [weight] = after_a_step_of_adam(saved["optimizer"])["params"]
    np.testing.assert_allclose(weight.numpy(), saved["after_next_step"], rtol=1e-6)


@pytest.mark.parametrize("name", ["0.2.pkl", "0.2.pth"])
def test_master_weights_and_a_schedule_resume(name):
    saved = jt.load(FOLDER / name)
    [master] = after_a_step_of_adam(saved["half_optimizer"])["master_weights"]
    np.testing.assert_allclose(master.numpy(), saved["half_after_next_step"], rtol=1e-6)

    optimizer = jt.nn.SGD([jt.ones(1)], 99)
    schedule = jt.lr_scheduler.CosineAnnealingLR(optimizer, 99)
    optimizer.load_state_dict(saved["scheduled_optimizer"])
    schedule.load_state_dict(saved["schedule"])
    schedule.step()
    assert optimizer.lr == pytest.approx(saved["next_rate"])


@pytest.mark.parametrize(("suffix", "count"), [("pkl", 15), ("pth", 15), ("safetensors", 14), ("npz", 14)])
def test_each_dtype_comes_back(suffix, count):
    tensors = jt.load(FOLDER / f"0.2-dtypes.{suffix}")
    assert len(tensors) == count
    for dtype, tensor in tensors.items():
        values = np.arange(6).reshape(2, 3) * (1 + 2j if "complex" in dtype else 1)
        assert (tensor.dtype, tensor.tolist()) == (dtype, (values != 0 if dtype == "bool" else values).tolist())


def test_pickle_itself_opens_the_arrays_of_jute_numpy():
    array, total = pickle.loads((FOLDER / "0.2-numpy.pickle").read_bytes())
    assert (type(array), array.tolist(), total) == (jt.numpy.ndarray, [0, 1, 2], 3)


# Release 0.1 defined these public functions and classes in modules that have moved since.
RELEASED_PATHS = {
    "jute._code": "code numpy_code",
    "jute._control": "cond vectorize while_loop",
    "jute._distributed": "single_process_scope",
    "jute._drawing": "explain",
    "jute._flags": "enable_grad flag_scope no_grad",
    "jute._gradients": "register_hook",
    "jute._memory": "display_memory_info get_max_memory_treemap liveness_info number_of_hold_vars",
    "jute._recording": "record",
    "jute._running": "fetch fetch_sync set_global_seed sync sync_all",
}
RELEASED_NAMES = [(module, name) for module, names in RELEASED_PATHS.items() for name in names.split()]


def pickle_of(module, name):
    return b"\x80\x02c" + f"{module}\n{name}\n.".encode()


@pytest.mark.parametrize(("module", "name"), RELEASED_NAMES)
def test_a_released_path_loads_if_it_is_allowed(module, name):
    for allowed in getattr(jt, name), f"{module}.{name}":
        assert jt.load(io.BytesIO(pickle_of(module, name)), allow=[allowed]) is getattr(jt, name)
    with pytest.raises(ValueError, match="could run any code"):
        jt.load(io.BytesIO(pickle_of(module, name)))


def test_pickle_itself_finds_the_released_paths_before_jute_is_imported():
    pickles = {name: pickle_of(module, name) for module, name in RELEASED_NAMES}
    script = f"""
import pickle
found = {{name: pickle.loads(data) for name, data in {pickles!r}.items()}}
import jute
assert found == {{name: getattr(jute, name) for name in found}}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
