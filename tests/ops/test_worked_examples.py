"""Runs worked-examples.json: examples from other systems' manuals (the pages), put into jute's calls.

An example calls `jute`, a dotted name, with `args` and `kwargs`. It compares the outputs with
`expected`, or a plain Python result with `value`. A layer is first built from `init`.
An optimizer gets `state`, steps once on `gradient`, and gives its parameter and then that state.
`upstream` has one gradient per output, and `grads` one per input tensor; null skips one.
An argument may also be a nested {"call", "args"}, a {"slice"} or the source of a {"function"}.

`origin` says where the expected values come from:
  printed    the page
  corrected  NumPy or PyTorch, because the page is wrong; `note` says how
  computed   NumPy or PyTorch, because the page prints nothing for this case
"""

import functools
import json
from pathlib import Path

import numpy as np
import pytest

import jute as jt

EXAMPLES = json.loads(Path(__file__).with_name("worked-examples.json").read_text())


def resolve(name):
    return functools.reduce(getattr, name.split("."), jt)


def to_numpy(tensor):
    return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


def decode(value, inputs):
    """Turns JSON into an argument, and appends each tensor that it makes to `inputs`."""
    if isinstance(value, list):
        items = [decode(item, inputs) for item in value]
        return items if any(isinstance(item, jt.Var) for item in items) else tuple(items)
    if not isinstance(value, dict):
        return value
    if "data" in value:
        inputs.append(jt.array(to_numpy(value), value["dtype"]))
        return inputs[-1]
    if "slice" in value:
        return slice(*value["slice"])
    if "function" in value:
        return eval(value["function"])
    if "call" in value:
        return resolve(value["call"])(*decode(value["args"], inputs))
    return {key: decode(item, inputs) for key, item in value.items()}


def run(example, inputs):
    function = resolve(example["jute"])
    if "init" in example:
        function = function(**decode(example["init"], inputs))
    result = function(*decode(example["args"], inputs), **decode(example["kwargs"], inputs))
    if "gradient" in example:
        group = result.param_groups[0]
        for key, value in decode(example["state"], []).items():
            group[key][0].assign(value)
        result.step((inputs[0] * decode(example["gradient"], [])).sum())
        return [inputs[0], *(group[key][0] for key in example["state"])]
    return inputs[0] if result is None else result  # None comes from an in-place operator.


def check(var, tensor, example):
    actual, expected = var.numpy(), to_numpy(tensor)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, example["rtol"], example["atol"])
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.filterwarnings("ignore:grad. target")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda e: f"{e['source']}-{e['entry']}")
def test_example(example):
    inputs = []
    result = run(example, inputs)
    if "value" in example:
        assert (list(result) if isinstance(example["value"], list) else result) == example["value"]
        return
    outputs = result if isinstance(result, (list, tuple)) else [result]
    for output, tensor in zip(outputs, example["expected"], strict=True):
        check(output, tensor, example)
    if "upstream" in example:
        pairs = zip(outputs, example["upstream"], strict=True)
        loss = sum((output * decode(tensor, [])).sum() for output, tensor in pairs if tensor)
        wanted = [pair for pair in zip(inputs, example["grads"], strict=True) if pair[1]]
        grads = jt.grad(loss, [var for var, _ in wanted])
        for grad, (_, tensor) in zip(grads, wanted, strict=True):
            check(grad, tensor, example)
