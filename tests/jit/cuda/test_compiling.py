"""NVRTC compiles the kernels of the race's workloads and of every schedule. That needs no GPU."""

import os
import subprocess
from pathlib import Path

import pytest

from _jute_cache import program

HERE = Path(__file__).resolve().parent

RACE = """
    import frontends, workloads
    m = frontends.FRONTENDS["jute"]("cpu")
    for group, build in workloads.WORKLOADS.values():
        if (group in ("model", "bfloat16")) == {models}:
            step, inputs = build(m, workloads.Data(m, 1), False)
            m.wait(step(*inputs))
"""
SCHEDULES = """
    import cases
    for case in cases.CASES:
        cases.results_of(case)
"""


@pytest.fixture
def prewarm(monkeypatch, tmp_path):
    monkeypatch.delenv("JUTE_CUDA_PATH", raising=False)  # The shim's compiler would prove nothing.

    def run(manifest, targets):
        command = [program(), "prewarm", manifest, "--target", targets, "--cache-dir", tmp_path / "cubins"]
        return subprocess.run(command, capture_output=True, text=True, timeout=900)

    return run


@pytest.mark.cpu_only("the Programs are only recorded")
@pytest.mark.parametrize(
    ("source", "targets"),
    [(RACE.format(models=False), "sm_80,sm_90"), (RACE.format(models=True), "sm_80,sm_90"), (SCHEDULES, "sm_80")],
    ids=["fusion workloads", "model workloads", "schedules"],
)
def test_kernels_compile(source, targets, run_python, prewarm, tmp_path):
    folders = [str(HERE), str(HERE.parents[2] / "tools" / "benchmark"), *filter(None, [os.environ.get("PYTHONPATH")])]
    run_python(source, JUTE_RECORD="programs.json", PYTHONPATH=os.pathsep.join(folders))
    done = prewarm(tmp_path / "programs.json", targets)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    assert done.stdout.count(" 0 already cached") == len(targets.split(","))
