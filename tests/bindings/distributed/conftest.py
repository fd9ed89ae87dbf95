"""Starts jobs on this machine alone."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def mpirun(tmp_path):
    """Runs source as job.py in `tmp_path` on that many ranks, or with None as a plain process. A hang fails."""

    def run(ranks, source, *arguments, check=True, **environment):
        (tmp_path / "job.py").write_text(textwrap.dedent(source))
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "150"]
        # Shared memory only. A waiting rank yields, since there may be more ranks than cores.
        launcher += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1"]
        command = [*([*launcher, "-np", str(ranks)] if ranks else []), sys.executable, "job.py", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, timeout=180
        )
        assert "time limit for job execution" not in done.stderr + done.stdout, "the job hung"
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    return run
