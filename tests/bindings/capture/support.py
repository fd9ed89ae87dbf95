"""What the tests of capture share."""

import numpy as np

import jute as jt
from jute import nn

ROWS = np.random.default_rng(0).normal(size=(8, 6)).astype(np.float32)


def rows(shift=0):
    return jt.array(ROWS + shift)


def recorded_by(action):
    before = jt.stats()["ops_recorded"]
    result = action()
    return result, jt.stats()["ops_recorded"] - before


def replayed(function, *args, **kwargs):
    result, recorded = recorded_by(lambda: function(*args, **kwargs))
    assert recorded == 0
    return result


def close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), rtol=2e-5, atol=1e-6)


def make_model():
    jt.set_global_seed(1)
    return nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, 3))
