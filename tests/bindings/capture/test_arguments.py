"""A captured function replays with no recording, and follows its arguments and settings."""

import dataclasses
import enum
import math
from collections import namedtuple

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import ROWS, close, recorded_by, replayed, rows

temperature = 1.0


@pytest.mark.parametrize("is_stopped", [False, True])
def test_the_second_call_runs_no_python(is_stopped, capsys):
    @jt.capture
    def function(x):
        print("traced")
        return jt.tanh(x * 2 + jt.array([1.0] * 6)).sum(1)

    for shift in range(4):
        x = rows(shift).stop_grad() if is_stopped else rows(shift)
        result = replayed(function, x) if shift else function(x)
        close(result, np.tanh((ROWS + shift) * 2 + 1).sum(1))
        assert result.requires_grad
    assert capsys.readouterr().out == "traced\n"


def test_nests_keep_their_form():
    pair = namedtuple("pair", "low high")

    @dataclasses.dataclass
    class Batch:
        x: jt.Var
        name: str

    @jt.capture
    def function(batch, extra, *, scale):
        y = batch.x * scale + extra["shift"][0]
        return {
            "range": pair(y.min(), y.max()),
            "all": [y, y, batch.x],
            "rest": (Batch(-y, batch.name), None, scale / 2),
        }

    for shift in range(3):
        x = rows(shift)
        result = function(Batch(x, "a"), {"shift": [0.5 * shift]}, scale=2.0 + shift)
        y = (ROWS + shift) * (2 + shift) + 0.5 * shift
        close(result["range"].high, y.max())
        assert result["all"][0] is result["all"][1] and result["all"][2] is x
        close(result["rest"][0].x, -y)
        assert result["rest"][1:] == (None, 1 + shift / 2) and type(result["rest"][2]) is float
    replayed(function, Batch(rows(), "a"), {"shift": [9.0]}, scale=7.0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
def test_a_new_float_records_nothing_and_promotes_like_a_number(dtype):
    def function(x, rate):
        return jt.maximum(x * (1 - rate) + rate * x, rate) + jt.array(rate) * jt.full([6], rate)

    captured, x = jt.capture(function), jt.array(ROWS * 4).cast(dtype).sync()
    captured(x, 0.25)
    for rate in 0.3, -0.0, 1e3 / 7:
        result, expected = replayed(captured, x, rate), function(x, rate)
        assert result.dtype == expected.dtype
        np.testing.assert_array_equal(result.numpy(), expected.numpy())


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: x * math.sin(a),
        lambda x, a: x + 1 if a > 1 else x - 1,
        lambda x, a: x.abs() ** a,
        lambda x, a: nn.leaky_relu(x, a),
        lambda x, a: x[: int(a) + 1],
        lambda x, a: x * float(np.exp(a)) * len(f"{a}"),
        lambda x, a: nn.softmax(x @ x.transpose() * a, -1) @ x,
        lambda x, a: x.int32() + jt.full([6], a * 4, "int32"),
    ],
)
def test_a_float_that_is_looked_at_is_never_frozen(function):
    captured = jt.capture(function)
    for a in 0.5, 0.5, 2.0, 0.75, 2.0, 0.5:
        close(captured(rows(), a), function(rows(), a))


def test_shapes_dtypes_and_settings_get_traces_of_their_own():
    mode = enum.Enum("mode", "ADD NEGATE")

    def function(x, axis, how):
        return x.sum(axis) + 1 if how is mode.ADD else -x.sum(axis)

    captured = jt.capture(function)
    inputs = rows(), rows()[:3].detach().sync(), rows().float64().detach().sync()
    cases = [(x, axis, how) for x in inputs for axis in (0, 1) for how in mode]
    for case in cases:
        captured(*case)
    for case in cases:
        close(replayed(captured, *case), function(*case))


def test_the_cache_is_bounded_and_a_function_that_never_replays_says_so():
    captured = jt.capture(lambda x, count: x + count)
    with pytest.warns(RuntimeWarning, match="each call has new shapes, integers"):
        for count in range(50):
            close(captured(rows(), count), ROWS + count)
    assert recorded_by(lambda: captured(rows(), 0))[1] > 0
    replayed(captured, rows(), 39)


def test_variables_that_change_between_calls_take_effect(monkeypatch):
    bias, table, options = jt.zeros(6), np.ones(6, np.float32), {"gain": 1}

    class Scaler:
        factor = 2

        def __call__(self, x):
            return x * self.factor * options["gain"]

    scaler = Scaler()

    def function(x):
        return scaler(x) / temperature + bias + jt.array(table)

    captured = jt.capture(function)

    def check():
        captured(rows())
        close(replayed(captured, rows(1)), function(rows(1)))

    check()
    bias.assign(jt.ones(6))
    check()
    bias = jt.full([6], 3.0)
    check()
    table[2] = 5
    check()
    options["gain"] = 3
    check()
    Scaler.factor = 4
    check()
    scaler.factor = 5
    check()
    monkeypatch.setitem(globals(), "temperature", 0.5)
    check()
    monkeypatch.setitem(globals(), "temperature", 0.25)
    close(replayed(captured, rows()), function(rows()))


def test_captured_functions_nest():
    inner = jt.capture(lambda x, a: x * a)
    outer = jt.capture(lambda x, a: inner(x, a + 1) + 1)
    outer(rows(), 1.0)
    inner(rows(), 5.0)
    close(replayed(outer, rows(), 2.0), ROWS * 3 + 1)
