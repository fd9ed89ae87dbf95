"""Large kernels keep 64 threads busy."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.cpu_only("it is about the thread pool")
def test_every_large_kernel_of_the_benchmarks_has_enough_even_tasks():
    script = Path(__file__).parents[2] / "tools/benchmark/tasks.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[2]) > 500
