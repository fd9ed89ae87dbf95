"""Loads every file in checkpoints/ and compares it with expected.json, as the README there describes."""

import json
from pathlib import Path

import numpy as np
import pytest

import jute as jt

FOLDER = Path(__file__).parent / "checkpoints"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
WHOLE_MODEL = "jute_0_1_layers.pkl"
TRAINING = "jute_0_1_training.pkl"


def load(name):
    return jt.load(str(FOLDER / name))


def values_of(tensor):
    dtype = "float32" if tensor["dtype"] == "bfloat16" else tensor["dtype"]
    return np.array(tensor["values"], dtype).reshape(tensor["shape"])


def check_tensor(got, tensor, where, tolerance=0):
    want = values_of(tensor)
    kind = {"ndarray": np.ndarray, "numpy scalar": np.generic}.get(tensor["tensor"], jt.Var)
    assert isinstance(got, kind), where
    assert str(got.dtype) == tensor["dtype"], where
    if kind is jt.Var:
        got, want = got.numpy(), np.atleast_1d(want)
    assert got.shape == want.shape, where
    if tolerance:
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, err_msg=where)
    else:
        assert got.tolist() == want.tolist(), where


def check(got, want, where):
    """Walks a loaded object beside its description. `where` is the path so far."""
    if isinstance(want, dict) and "tensor" in want:
        check_tensor(got, want, where)
    elif isinstance(want, dict) and "dict" in want:
        assert isinstance(got, dict), where
        order = sorted if where.endswith(".safetensors") else list
        assert order(got) == order(key for key, _ in want["dict"]), where
        for key, item in want["dict"]:
            check(got[key], item, f"{where}[{key!r}]")
    elif isinstance(want, (dict, list)):
        kind, items = (list, want) if isinstance(want, list) else (tuple, want["tuple"])
        assert (type(got), len(got)) == (kind, len(items)), where
        for index, item in enumerate(items):
            check(got[index], item, f"{where}[{index}]")
    else:
        assert (type(got), got) == (type(want), want), where


def test_every_file_is_described():
    assert {path.name for path in FOLDER.iterdir()} == {*EXPECTED, "README.md", "expected.json", WHOLE_MODEL, TRAINING}


@pytest.mark.parametrize("name", EXPECTED)
def test_content(name):
    check(load(name), EXPECTED[name]["content"], name)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "layers" in EXPECTED[name]])
def test_model_output(name):
    entry, state = EXPECTED[name], load(name)
    model = jt.nn.Sequential(*(eval(f"jt.nn.{layer}") for layer in entry["layers"]))
    model.load_state_dict(state.get("model", state))
    model.eval()
    check_tensor(model(jt.array(values_of(entry["input"]))), entry["eval_output"], name, 1e-5)


def test_a_whole_model_still_runs():
    entry = EXPECTED["jittor_model.pkl"]
    check_tensor(load(WHOLE_MODEL)(jt.array(values_of(entry["input"]))), entry["eval_output"], WHOLE_MODEL, 1e-5)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "resume" in EXPECTED[name]])
def test_optimizer_resumes(name):
    resume, state = EXPECTED[name]["resume"], load(name)
    saved = [var for group in state["defaults"]["param_groups"] for var in group["params"]]
    params = {key: jt.array(var.numpy()) for key, var in zip(resume["after_next_step"], saved, strict=True)}
    optimizer = eval(resume["optimizer"], {"nn": jt.nn, **params})
    optimizer.load_state_dict(state)
    optimizer.step(eval(resume["loss"], {**params}))
    for key, tensor in resume["after_next_step"].items():
        check_tensor(params[key], tensor, key, 1e-6)


def resumed_optimizer(kind, state):
    params = [var.detach() for var in state["defaults"]["param_groups"][0]["params"]]
    optimizer = getattr(jt.nn, kind)(params, 99)
    optimizer.load_state_dict(state)
    return optimizer, params


@pytest.mark.parametrize("name", ["SGD", "RMSprop", "Adam", "AdamW", "Adan", "Adagrad", "Ftrl", "half"])
def test_an_optimizer_of_jute_0_1_resumes(name):
    saved = load(TRAINING)[name]
    optimizer, params = resumed_optimizer("Adam" if name == "half" else name, saved["state"])
    optimizer.step(sum(param.sqr().sum() for param in params))
    assert params[0].numpy().dtype == saved["after_next_step"].dtype
    np.testing.assert_allclose(params[0].numpy(), saved["after_next_step"], rtol=2e-3 if name == "half" else 1e-6)


def test_a_parameter_that_was_frozen_in_jute_0_1_takes_a_first_step():
    optimizer, (weight, late) = resumed_optimizer("Adam", load(TRAINING)["Adam"]["state"])
    optimizer.step(weight.sum() + late)
    assert late.item() == pytest.approx(0.9)


def test_a_model_that_jute_0_1_saved_in_eval_trains_again():
    saved = load(TRAINING)
    model = saved["model_in_eval"]
    np.testing.assert_allclose(model(jt.array(saved["input"])).numpy(), saved["eval_output"], rtol=1e-5)
    assert not any(var.requires_grad for var in model.parameters())
    assert [var.name() for var in model.train().parameters() if var.requires_grad] == ["0.weight", "1.weight", "1.bias"]
