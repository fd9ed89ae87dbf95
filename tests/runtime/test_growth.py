"""Very large graphs run, and leave nothing behind. tools/benchmark/growth.py times them."""

import gc

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.too_large_for_shim


@pytest.fixture
def x():
    """A Var. When the test is over, it must be all that is left of the test's graph."""
    var = jt.array(np.ones(4, np.float32))
    gc.collect()
    jt.sync_all()
    before = jt.stats()
    yield var
    for counter in "live_nodes", "held_nodes", "live_bytes", "history_length":
        assert jt.stats()[counter] == before[counter], counter


@pytest.mark.filterwarnings("ignore:.*the history of")
def test_a_chain_of_a_million_operators(x):
    y, nodes = x, jt.stats()["live_nodes"]
    for _ in range(1_000_000):
        y = y + x
    assert jt.stats()["history_length"] >= 1_000_000
    assert jt.stats()["live_nodes"] - nodes < 50_000
    assert y.tolist() == [1_000_001] * 4


def test_a_hundred_thousand_held_vars(x):
    held = [x * scale for scale in range(100_000)]
    jt.sync(held)
    assert jt.stats()["held_nodes"] > 100_000
    assert [var.data[3] for var in held[::7]] == list(range(0, 100_000, 7))


def test_every_link_of_a_long_chain_is_read_after_the_last(x, counting):
    links = [x + 1]
    for _ in range(99_999):
        links.append(links[-1] + x)
    with counting() as counted:
        jt.sync(links[::-1])
    assert counted["plans_built"] + counted["plans_reused"] > 1
    assert [var.data[3] for var in links[::7]] == list(range(2, 100_002, 7))


def test_the_gradient_of_a_long_chain(x):
    y = x
    for _ in range(100_000):
        y = y + x
    assert jt.grad(y, x).tolist() == [100_001] * 4
