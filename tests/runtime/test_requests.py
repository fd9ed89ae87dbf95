"""Threads that serve requests neither wait for one another's kernels nor fail for one another's faults."""

import os
import threading
import time

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.cpu_only("a GPU's syncs only queue work")

SIDE, PRODUCTS = 1500, 12


def in_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    return thread


def test_a_sync_leaves_the_pending_work_of_other_threads():
    theirs = []
    in_thread(lambda: theirs.append(jt.ones(4).exp())).join()
    mine = jt.ones(4).sin()
    jt.sync_all()
    assert jt._core._is_computed(mine) and not jt._core._is_computed(theirs[0])
    np.testing.assert_allclose(theirs[0].numpy(), np.e, rtol=1e-6)


def test_work_that_was_refused_or_abandoned_fails_no_later_sync():
    x = jt.array(np.ones((3, 5), np.float32))
    (x + 1).sync()
    with jt.flag_scope(forbid_compile=1):
        refused = x.reindex([3, 5], ["i0", f"i1 * {time.time_ns() % 10**6 + 7} / 3 % 5"]).sinh().cosh().arctan().tan()
        with pytest.raises(RuntimeError, match="forbid_compile"):
            refused.numpy()
        abandoned = refused.cosh()
        np.testing.assert_array_equal((x + 1).numpy(), np.full((3, 5), 2))
    assert np.isfinite(abandoned.numpy()).all()


def start_long_sync():
    """Returns a product, and the thread that computes it. Its kernels have their memory by then."""
    a = jt.array(np.full((SIDE, SIDE), 1 / SIDE, np.float32)).stop_grad()
    product = a
    for _ in range(PRODUCTS):
        product = product @ a
    before, thread = jt.stats()["live_bytes"], in_thread(product.sync)
    while jt.stats()["live_bytes"] == before and thread.is_alive():
        time.sleep(1e-4)
    return product, thread


def test_a_request_is_answered_while_another_runs():
    x = jt.ones(4).sync()
    (x + 1).sync()
    product, thread = start_long_sync()
    answer, had_to_wait = (x + 1).tolist(), jt._core._is_computed(product)
    thread.join()
    assert answer == [2] * 4 and not had_to_wait


def test_a_value_that_another_thread_is_computing_is_computed_once():
    product, thread = start_long_sync()
    launched = jt.stats()["kernels_launched"]
    np.testing.assert_allclose(product.numpy(), 1 / SIDE, rtol=1e-3)
    thread.join()
    assert jt.stats()["kernels_launched"] - launched == PRODUCTS


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_that_is_forked_meanwhile_gets_the_value():
    product, thread = start_long_sync()
    child = os.fork()
    if child == 0:
        os._exit(int(not np.allclose(product.numpy(), 1 / SIDE, rtol=1e-3)))
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
