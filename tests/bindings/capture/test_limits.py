"""What cannot be replayed raises or runs as plain code, and loses nothing."""

import array
import contextlib
import datetime
import multiprocessing
import os
import queue
import random
import re
import sys
import threading
import time
import weakref
from collections import deque
from contextvars import ContextVar
from operator import attrgetter
from types import MappingProxyType, ModuleType

import numpy as np
import pytest

import jute as jt

from .support import ROWS, close, replayed, rows


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x + 1 if x.sum() > 0 else x,
        lambda x: x * x.max().item(),
        lambda x: jt.array(x.numpy()),
        lambda x: x.data,
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x * jt.rand(1).item(),
        lambda x: print(x),
    ],
)
def test_reading_a_value_raises_with_the_line(read):
    with pytest.raises(RuntimeError, match=rf"test_limits.py:{read.__code__.co_firstlineno}: .* inside a captured"):
        jt.capture(read)(rows())
    close(rows().sum().item(), ROWS.sum())


def test_a_constant_may_be_read():
    function = jt.capture(lambda x: x * jt.arange(4).sum().item())
    function(rows())
    close(replayed(function, rows(1)), (ROWS + 1) * 6)


def unrepeatable_functions():
    numbers, generator = iter(range(100)), np.random.default_rng(0)
    return {
        "draws from `random`": lambda x: x + random.random(),
        "draws from `numpy.random`": lambda x: x + np.random.rand(),
        "draws from `.*generator": lambda x: x + generator.random(),
        "range_iterator": lambda x: x + next(numbers),
        "calls `time_ns`": lambda x: x + time.time_ns() % 997,
        "calls `now`": lambda x: x + datetime.datetime.now().microsecond,
    }


@pytest.mark.parametrize("reason", unrepeatable_functions())
def test_what_cannot_be_replayed_runs_as_plain_code(reason):
    function = jt.capture(unrepeatable_functions()[reason])
    with pytest.warns(RuntimeWarning, match=reason):
        results = {function(jt.zeros(1)).item() for _ in range(8)}
    assert len(results) > 4


def outside_values(folder, monkeypatch):
    """For each, how to set a number and how to read it."""
    text, saved, table = folder / "number.txt", folder / "number.npy", {}
    numbers, variable, view, proxy = queue.SimpleQueue(), ContextVar("number"), table.values(), MappingProxyType(table)
    packed, shared = array.array("d", [0]), multiprocessing.Value("d")
    return {
        "environ": (lambda k: monkeypatch.setenv("NUMBER", str(k)), lambda: int(os.environ["NUMBER"])),
        "getenv": (lambda k: monkeypatch.setenv("NUMBER", str(k)), lambda: int(os.getenv("NUMBER"))),
        "path": (lambda k: text.write_text(str(k)), lambda: int(text.read_text())),
        "size": (lambda k: text.write_text("x" * k), lambda: os.path.getsize(text)),
        "numpy.load": (lambda k: np.save(saved, k), lambda: int(np.load(saved))),
        "fromfile": (lambda k: np.float64(k).tofile(saved), lambda: float(np.fromfile(saved)[0])),
        "jt.load": (lambda k: np.save(saved, [k]), lambda: jt.load(saved)),
        "queue": (numbers.put, lambda: numbers.get()),
        "context": (variable.set, lambda: variable.get()),
        "view": (lambda k: table.update(k=k), lambda: sum(view)),
        "proxy": (lambda k: table.update(k=k), lambda: proxy["k"]),
        "array": (lambda k: packed.__setitem__(0, k), lambda: packed[0]),
        "shared": (lambda k: setattr(shared, "value", k), lambda: shared.value),
    }


@pytest.mark.filterwarnings("ignore:capture")
def test_a_value_from_outside_pythons_variables_is_never_stale(tmp_path, monkeypatch):
    for name, (put, get) in outside_values(tmp_path, monkeypatch).items():
        function = jt.capture(lambda x, get=get: x * get())
        for number in 1, 1, 2, 3, 1:
            put(number)
            assert function(jt.ones(1)).item() == number, name


def imported():
    from settings import rate

    return rate


@pytest.mark.parametrize(
    ("hold", "read"),
    [
        (lambda x: deque([x]), lambda held: held[0].rate),
        (lambda x: {x}, lambda held: sum(x.rate for x in held)),
        (lambda x: frozenset([x]), lambda held: sum(x.rate for x in held)),
        (lambda x: {x: 0}, lambda held: sum(x.rate for x in held)),
        (lambda x: np.array([x]), lambda held: held[0].rate),
        (weakref.ref, lambda held: held().rate),
        (lambda x: (attrgetter("rate"), x), lambda held: held[0](held[1])),
        (lambda x: None, lambda held: imported()),
        (lambda x: None, lambda held: globals()["SETTINGS"].rate),
    ],
)
def test_a_setting_is_followed_however_it_is_reached(monkeypatch, hold, read):
    settings = ModuleType("settings")
    monkeypatch.setitem(sys.modules, "settings", settings)
    monkeypatch.setitem(globals(), "SETTINGS", settings)
    held = hold(settings)
    function = jt.capture(lambda x: x * read(held))
    for settings.rate in 1.0, 1.0, 2.0, 3.0:
        close(function(rows()), ROWS * settings.rate)
    close(replayed(function, rows()), ROWS * 3)


def test_an_unchanged_environment_a_lock_a_pattern_and_a_failed_import_replay():
    lock, pattern = threading.Lock(), re.compile("a+")

    @jt.capture
    def function(x):
        with lock, contextlib.suppress(ImportError):
            import a_module_that_is_not_there  # noqa: F401
        return x * len(pattern.match(os.getenv("NO_SUCH_VARIABLE", "aa"))[0])

    for _ in range(3):
        function(rows())
    close(replayed(function, rows(1)), (ROWS + 1) * 2)


def test_a_list_of_results_loses_none():
    losses = []
    function = jt.capture(lambda x: losses.append(x.sum()))
    with pytest.warns(RuntimeWarning, match="losses"):
        for shift in range(5):
            function(rows(shift))
    close([loss.item() for loss in losses], [(ROWS + shift).sum() for shift in range(5)])


@pytest.mark.filterwarnings("ignore:capture")
def test_counts_and_logs_that_the_function_never_reads_lose_nothing():
    count, totals, log = 0, {"calls": 0}, []

    @jt.capture
    def counting(x):
        nonlocal count
        count += 1
        totals["calls"] += 2
        return x + 1

    logging = jt.capture(lambda x: log.append("step"))
    for _ in range(5):
        counting(rows())
        logging(rows())
    replayed(counting, rows())
    assert (count, totals, log) == (6, {"calls": 12}, ["step"] * 5)


@pytest.mark.filterwarnings("ignore:capture")
@pytest.mark.parametrize("make", [jt.array, lambda rows: jt.numpy.array(rows)])
def test_a_write_to_a_returned_view_reaches_its_base(make):
    row_of = jt.capture(lambda x: x[1])
    for _ in range(3):
        base = make(ROWS)
        row_of(base)[0] = 9
        assert base[1, 0].item() == 9


def test_a_count_that_other_code_reads_goes_on():
    count = 0

    def scale():
        return 1.0 if count < 5 else 2.0

    @jt.capture
    def function(x):
        nonlocal count
        count += 1
        return x * scale()

    assert [function(jt.ones(1)).item() for _ in range(8)] == [1] * 4 + [2] * 4
    assert count == 8


def test_a_function_that_calls_pytorch_or_reaches_a_masked_array_gives_its_results():
    import torch

    masked = np.ma.masked

    def function(x):
        return x + len(torch.nn.functional.relu(torch.ones(2, 3))) + (masked is None)

    captured = jt.capture(function)
    for shift in range(2):
        close(captured(rows(shift)), ROWS + shift + 2)


def test_an_exception_leaves_no_stand_in():
    settings = {"rate": 0.5}

    def function(x, settings):
        raise KeyError(settings["rate"])

    with pytest.raises(KeyError):
        jt.capture(function)(rows(), settings)
    assert type(settings["rate"]) is float


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="expected a function"):
        jt.capture(3)
    with pytest.raises(TypeError, match=r"args\[0\] is an ndarray"):
        jt.capture(jt.array)(ROWS)
