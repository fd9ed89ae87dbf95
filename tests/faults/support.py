"""What the cases share: checks, and a function run in an interpreter of its own."""

import inspect
import json
import os
import re
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import jute as jt

TIME_OUT = 180  # Seconds. It only ends a hang.
MIB = 1 << 20
INF, NAN = float("inf"), float("nan")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def stored(array):
    """A Var whose value is already in memory, so that an update may reuse its buffer."""
    var = jt.array(array)
    var.sync()
    return var


def check(var, expected, rtol=1e-5, atol=1e-6):
    """Compares shape and values. A scalar has shape [1]. NaN equals NaN."""
    got, expected = var.numpy(), np.atleast_1d(expected)
    assert got.shape == expected.shape
    if got.dtype.kind == "f":
        np.testing.assert_allclose(got.astype(np.float64), expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(got, expected)


def softmax_of(array):
    powers = np.exp(array.astype(np.float64) - array.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def message_of(call):
    with pytest.raises(Exception) as caught:
        call()
    return str(caught.value)


def assert_names(message, *values):
    for value in values:
        assert re.search(rf"(?<!\d){re.escape(str(value))}(?!\d)", message), f"no {value} in: {message}"


class Child:
    """Runs a function's source in a new interpreter, inside `folder`, with the cache in `folder`/cache.

    The function sees jt, nn, np and a few standard modules, and returns something that JSON can hold.
    """

    def __init__(self, program, folder, preload=True, **env):
        folder.mkdir(exist_ok=True)
        script = folder / f"program{len(list(folder.glob('program*.py')))}.py"
        self.answer, self.log = script.with_suffix(".json"), script.with_suffix(".log")
        script.write_text(
            "import importlib, json, os, sys, threading\nimport numpy as np\n"
            + ("import jute as jt\nfrom jute import nn\n" if preload else "")
            + textwrap.dedent(inspect.getsource(program))
            + f"answer = json.dumps({program.__name__}())\n"
            + f"with open({self.answer.name!r}, 'w') as file:\n    file.write(answer)\n",
            encoding="utf-8",
        )
        inherited = {key: value for key, value in os.environ.items() if key != "JUTE_FORBID_COMPILE"}
        env = {**inherited, "JUTE_CACHE_DIR": folder / "cache", **env}
        env["PYTHONPATH"] = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, script.name],
                cwd=folder,
                env={key: str(value) for key, value in env.items()},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def result(self):
        try:
            status = self.process.wait(TIME_OUT)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            status = "a time-out"
        assert status == 0, f"ended with {status}:\n{self.log.read_text(errors='replace')[-3000:]}"
        return json.loads(self.answer.read_text())


def run(program, folder, **options):
    return Child(program, folder, **options).result()


def small_job():
    """Runs a few kernels in a child, checks their values, and returns the counters."""
    a = np.linspace(-2, 2, 24 * 40, dtype=np.float32).reshape(24, 40)
    x = jt.array(a)
    np.testing.assert_allclose((x * x + 1).sqrt().numpy(), np.sqrt(a * a + 1), rtol=1e-5)
    np.testing.assert_allclose(x.exp().sum(1).numpy(), np.exp(a).sum(1), rtol=1e-5)
    np.testing.assert_allclose(x.transpose().abs().max(1).numpy(), np.abs(a).max(0), rtol=1e-5)
    return jt.stats()


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())
