"""The differential fuzzer's quick mode."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jute as jt

FUZZER = Path(__file__).parents[2] / "tools/fuzz/differential.py"
# The fuzzer forks, which CUDA does not survive. Its programs choose their own device.
NO_DRIVER_YET = {"JUTE_USE_CUDA": "0"}


def fuzz(folder, *arguments):
    command = [sys.executable, FUZZER, *arguments, "-j1"]
    done = subprocess.run(command, cwd=folder, env=os.environ | NO_DRIVER_YET, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr + "".join(map(Path.read_text, folder.iterdir()))


def test_random_programs_match_numpy(tmp_path):
    # The seeds straddle two batches, and so two thread counts and both guard pages.
    fuzz(tmp_path, "20", "80")


@pytest.mark.parametrize("seed", [11583, 19489])
def test_a_gradient_that_cancels_to_its_rounding_errors_is_no_mismatch(tmp_path, seed):
    fuzz(tmp_path, str(seed), str(seed + 1))


def test_each_inexact_rewrite_only_rounds(run_python):
    run_python(f"""
        import sys
        sys.path.insert(0, {str(FUZZER.parent)!r})
        from rewrites import REWRITES, check_rewrite

        for name in REWRITES:
            for values in range(24):
                check_rewrite(name, values % 2, values)
    """)


def test_random_programs_match_numpy_under_cuda(tmp_path, gpu):
    fuzz(tmp_path, "20", "28", "--cuda")


def test_a_wrong_answer_is_caught_and_shrunk(tmp_path, run_python):
    done = run_python(
        f"""
        import sys
        sys.path.insert(0, {str(FUZZER.parent)!r})
        import differential, steps
        import jute as jt

        jt.concat = lambda parts, dim, concat=jt.concat: concat(parts[1:] + parts[:1], dim)
        program = [steps.unary, steps.binary, steps.permute, steps.concat, steps.normalize, steps.unary]
        differential.program_of = lambda _: [(step, seed) for seed, step in enumerate(program, 2)]
        sys.argv[1:] = ["1", "2"]
        differential.main()
        """,
        check=False,
        **NO_DRIVER_YET,
    )
    assert done.returncode == 1, done.stderr
    (script,) = map(Path.read_text, tmp_path.glob("failure_*.py"))
    (run,) = script.split("with jt.flag_scope")[1:]
    assert "jt.concat" in run
    assert len(run.splitlines()) < 20


def test_no_process_forks_while_another_thread_may_hold_a_lock(tmp_path, run_python):
    done = run_python(
        f"""
        import os, sys, threading
        sys.path.insert(0, {str(FUZZER.parent)!r})
        import differential

        os.register_at_fork(before=lambda: os.write(1, b"threads=%d\\n" % threading.active_count()))
        sys.argv[1:] = ["49", "51", "-j2", "--output", {str(tmp_path)!r}]
        differential.main()
        """,
        **NO_DRIVER_YET,
    )
    assert {word for word in done.stdout.split() if word.startswith("threads=")} == {"threads=1"}


def test_a_masked_load_and_a_cast_of_one_vector_type_share_a_kernel():
    a = np.arange(70, dtype=np.uint32)
    with jt.flag_scope(vector_lanes=4):
        got = jt.array(a).reindex([70], ["i0-1"], 1) + jt.array(a).float32().uint32() // 3
        np.testing.assert_array_equal(got.numpy(), np.r_[1, a[:-1]] + a // 3)
