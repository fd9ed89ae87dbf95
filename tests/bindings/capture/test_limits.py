"""What cannot be replayed raises or runs as plain code, and loses nothing."""

import random
import time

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
    }


@pytest.mark.parametrize("reason", unrepeatable_functions())
def test_what_cannot_be_replayed_runs_as_plain_code(reason):
    function = jt.capture(unrepeatable_functions()[reason])
    with pytest.warns(RuntimeWarning, match=reason):
        results = {function(jt.zeros(1)).item() for _ in range(8)}
    assert len(results) > 4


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
