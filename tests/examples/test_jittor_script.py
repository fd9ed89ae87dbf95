"""A script that was written for Jittor trains under `python -m jute`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "jittor_script.py"


def test_its_loss_falls_and_it_resumes(tmp_path):
    def train(epochs):
        command = [sys.executable, "-m", "jute", SCRIPT, "--samples=64", f"--epochs={epochs}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return [tuple(map(float, row)) for row in re.findall(r"epoch (\d+): loss (\S+), lr (\S+)", done.stdout)]

    epochs, losses, rates = zip(*train(2), *train(3), strict=True)
    assert epochs == (1, 2, 3)
    assert rates == pytest.approx([0.004, 0.004 * 0.7, 0.004 * 0.7**2])
    assert losses[0] > losses[1] > losses[2]
    assert losses[2] < losses[0] / 4
