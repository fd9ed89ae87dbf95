"""Fixtures for all the Python tests."""

import contextlib
import os
import subprocess
import sys
import textwrap

import pytest

import jute as jt


@pytest.fixture(autouse=True)
def seeded():
    jt.set_global_seed(0)


@pytest.fixture
def counting():
    """`with counting() as counted:` leaves in `counted` how far each of `jt.stats()` moved."""

    @contextlib.contextmanager
    def scope():
        jt.sync_all()
        before, moved = jt.stats(), {}
        yield moved
        moved.update({name: count - before[name] for name, count in jt.stats().items()})

    return scope


@pytest.fixture
def run_python(tmp_path):
    """Runs source in a new interpreter, inside `tmp_path` and with extra environment, and gives the ended process."""

    def run(source, check=True, **environment):
        command = [sys.executable, "-c", textwrap.dedent(source)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    return run
