"""Syncs, scopes, logs and the process."""

import gc
import re
import sys

import numpy as np
import pytest

import jute as jt

from .support import (
    A,
    B,
    Typed,
    check,
    v,
)


def test_exithooks(monkeypatch):
    monkeypatch.setattr(sys, "exit", sys.exit)  # So that both are put back afterwards.
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    hooks, error = jt.ExitHooks(), KeyError("lost")
    hooks.hook()
    assert (hooks.exit_code, hooks.exception) == (None, None)
    with pytest.raises(SystemExit):
        sys.exit(3)
    sys.excepthook(KeyError, error, None)
    assert (hooks.exit_code, hooks.exception) == (3, error)


def test_clean():
    pending = v(A) + v(B)
    assert jt.clean() is None
    check(pending, A + B)


def test_display_memory_info(capfd):
    with jt.flag_scope(log_silent=0):
        assert jt.display_memory_info() is None
    assert re.search(r"\d ?[KMG]?i?B", "".join(capfd.readouterr()))


def test_fetch():
    seen = []
    jt.fetch(v(A) + v(B), "label", lambda array, label: seen.append((type(array), array.tolist(), label)))
    jt.sync_all(True)
    assert seen == [(np.ndarray, (A + B).tolist(), "label")]


def test_flag_scope():
    wide = np.float64([0.1])
    with jt.flag_scope(auto_convert_64_to_32=0):
        check(v(wide), Typed(wide, "float64"))
    with pytest.raises(KeyError), jt.flag_scope(auto_convert_64_to_32=0):
        raise KeyError
    check(jt.flag_scope(auto_convert_64_to_32=0)(v)(wide), Typed(wide, "float64"))
    check(v(wide), wide)


def test_jittor_exit_finishes_pending_work():
    seen = []
    jt.fetch(v(A) + v(B), seen.append)
    assert jt.jittor_exit() is None
    np.testing.assert_array_equal(seen, [A + B])


def test_liveness_info():
    gc.collect()
    before = jt.liveness_info()
    x = v(A)
    during = jt.liveness_info()
    del x
    assert set(before) == {"hold_vars", "lived_vars", "lived_ops"}
    assert during["hold_vars"] == before["hold_vars"] + 1 == jt.liveness_info()["hold_vars"] + 1


def test_log_capture_scope():
    with jt.log_capture_scope(log_v=1) as logs:
        jt.LOG.v("marker")
    jt.LOG.v("marker")
    assert [entry["verbose"] for entry in logs if entry["msg"] == "marker"] == ["1"]


def test_profile_mark():
    with jt.profile_scope() as report, jt.profile_mark(mark_name="stage"):
        check(v(A) + v(B), A + B)
    assert "stage" in str(report)


def test_profile_scope():
    with jt.profile_scope(warmup=0, rerun=0) as report:
        check(v(A) + v(B), A + B)
    # A row of column names, then a row for each kernel.
    assert report[0][0] == "Name" and len(report) >= 2
    assert all(len(line) == len(report[0]) for line in report)


def test_single_process_scope():
    check(jt.single_process_scope(rank=0)(lambda x: x + v(B))(v(A)), A + B)


@pytest.mark.parametrize("wait", [lambda y: jt.sync([y], True), lambda y: jt.sync_all(True), lambda y: y.sync(True)])
def test_a_sync_runs_pending_work_once(wait):
    calls = []

    def forward(np, data):
        calls.append(1)
        np.copyto(data["outputs"][0], data["inputs"][0] + 1)

    y = jt.numpy_code(A.shape, "float32", [v(A)], forward)
    assert calls == []
    wait(y)
    assert calls == [1]
    check(y, A + 1)
    assert calls == [1]
