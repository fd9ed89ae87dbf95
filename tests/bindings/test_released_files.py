"""What each release saved of whole objects still works. The files in released/ are never written again.

Each holds a dict. "layers" has (layer, arguments, first result) under the call that made the layer. "holder" is a bare
Module with two layers that share a weight. "optimizer" is Adam's state, and "after_next_step" its parameter after one
more step on the sum of squares.
"""

from pathlib import Path

import numpy as np
import pytest

import jute as jt


@pytest.fixture(scope="module", params=["0.1.pkl", "0.1.pth"])
def saved(request):
    return jt.load(Path(__file__).with_name("released") / request.param)


def test_layers_give_what_they_gave(saved):
    assert len(saved["layers"]) > 60
    for call, (layer, arguments, expected) in saved["layers"].items():
        result = layer(*map(jt.array, arguments))
        first = result[0] if isinstance(result, (tuple, list)) else result
        np.testing.assert_allclose(first.numpy(), expected, rtol=1e-4, atol=1e-5, err_msg=call)


def test_ties_shapes_and_dtypes_come_back(saved):
    assert saved["holder"].first.weight is saved["holder"].second.weight
    assert (saved["shape"], saved["dtype"]) == ([2, 3], "bfloat16")


def test_an_optimizer_resumes(saved):
    weight = saved["optimizer"]["defaults"]["param_groups"][0]["params"][0].detach()
    optimizer = jt.nn.Adam([weight], 99)
    optimizer.load_state_dict(saved["optimizer"])
    optimizer.step(weight.sqr().sum())
    np.testing.assert_allclose(weight.numpy(), saved["after_next_step"], rtol=1e-6)
