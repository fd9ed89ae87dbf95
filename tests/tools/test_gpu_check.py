"""tools/gpu-check, rehearsed on the shim: what fails a stage, what skips one, and what the summary says."""

import os
import re
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / "tools/gpu"

pytestmark = [pytest.mark.shim_only, pytest.mark.cpu_only("the tool sets up the shim for itself")]

# As `pytest`, this starts a child that ignores interrupts, prints the child's id, and never ends.
HANGING = """
import signal, subprocess, sys, time
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("child", subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid)
    time.sleep(600)
"""


def command(logs, *arguments):
    return [ROOT / "tools/gpu-check", "--python", sys.executable, "--logs", logs, *map(str, arguments)]


def with_modules(folder, **sources):
    """The environment in which these modules hide the installed ones."""
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(source)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def outcomes(logs):
    return dict(re.findall(r"^([\w-]+): ([\w ]+?)(?: \(.*)?$", (logs / "summary.txt").read_text(), re.MULTILINE))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def hanging_child(log):
    return log.exists() and re.search(r"^child (\d+)\n", log.read_text(), re.MULTILINE)


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture
def check(tmp_path):
    """Runs the tool, and gives its exit status, each stage's outcome, and the summary."""

    def run(*arguments, **environment):
        logs = tmp_path / "logs"
        done = subprocess.run(command(logs, *arguments), env=os.environ | environment, capture_output=True, text=True)
        summary = (logs / "summary.txt").read_text()
        assert summary in done.stdout
        return done.returncode, outcomes(logs), summary

    return run


@pytest.fixture
def smoke(gpu, tmp_path):
    """Runs some checks of the smoke test where the shim stands for the driver, NVRTC and the given libraries."""

    def run(*checks, libraries=("libcublasLt.so.13",), **environment):
        shim = Path(os.environ["JUTE_CUDA_PATH"], "libcuda.so.1").resolve()
        for name in ("libcuda.so.1", "libnvrtc.so.13", *libraries):
            (tmp_path / name).symlink_to(shim)
        environment = os.environ | environment | {"JUTE_CUDA_PATH": str(tmp_path)}
        words = [sys.executable, TOOLS / "smoke.py", *checks]
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=300)

    return run


def test_a_library_that_fails_a_call_fails_the_smoke_test_and_stops_the_run(check, tmp_path):
    status, stages, summary = check("--rehearse", "--time-scale", 10, JUTE_SHIM_FAIL="cublasLtMatmul:13")
    later = dict.fromkeys(["torch", "kernels", "hazards", "fusion", "models"], "not run")
    assert (status, stages) == (1, {"machine": "passed", "smoke": "FAILED"} | later)
    assert "REHEARSAL" in summary and re.search(r"GPU 0: .+, sm_\d+", summary) and "Driver: for CUDA 13" in summary
    failed = re.findall(r"FAILED (\w+): the values are right, but library_refusals", summary)
    assert sorted(failed) == ["matmul", "matmul_batched", "matmul_bfloat16", "matmul_tf32_bias_relu", "matmul_timed"]
    assert "FAILED graph_of_libraries" in summary and " 6 failed, 0 skipped" in summary
    assert "cublasLtMatmul" in (tmp_path / "logs/smoke.log").read_text()


def test_a_library_that_is_installed_and_never_runs_fails_its_check(smoke):
    done = smoke("matmul", JUTE_SHIM_DECLINE="1")
    assert done.returncode == 1 and "FAILED matmul: " in done.stdout
    assert "passed matmul without libraries" in done.stdout


def test_a_library_that_is_missing_skips_its_check(smoke):
    done = smoke("matmul", libraries=())
    assert done.returncode == 0 and "skipped matmul: libcublasLt is not installed" in done.stdout


def test_a_rehearsed_race_passes_and_its_figures_reach_the_summary(check, tmp_path):
    status, stages, summary = check("--rehearse", "--time-scale", 10, "models")
    assert (status, stages) == (0, {"machine": "passed", "models": "passed"})
    assert "tiny_cnn_train" in summary and "bfloat16: speed" in summary
    assert (tmp_path / "logs/models.log").read_text().count(" in all") == 2


def test_a_stage_that_lacks_a_package_is_skipped(check, tmp_path):
    without_torch = with_modules(tmp_path, sitecustomize="import sys; sys.modules['torch'] = None")
    status, stages, summary = check("--rehearse", "--time-scale", 10, "kernels", "models", **without_torch)
    assert (status, stages) == (1, {"machine": "passed", "kernels": "skipped", "models": "skipped"})
    assert "models: skipped (not installed: torch)" in summary


def test_without_a_driver_the_run_stops_and_says_why(check, tmp_path):
    status, stages, summary = check("--time-scale", 10, JUTE_CUDA_PATH=str(tmp_path), JUTE_CUDA_FALLBACK="1")
    assert (status, stages["machine"], stages["smoke"], stages["kernels"]) == (1, "FAILED", "FAILED", "not run")
    assert "NVIDIA's driver is missing" in summary


def test_a_stage_ends_at_its_limit_with_all_its_processes(check, tmp_path):
    status, stages, summary = check(
        "--rehearse", "--time-scale", 0.02, "kernels", **with_modules(tmp_path, pytest=HANGING)
    )
    assert (status, stages["kernels"]) == (1, "TIMED OUT")
    assert "killing the process group" in summary
    child = hanging_child(tmp_path / "logs/kernels.log")[1]
    wait_until(lambda: has_ended(child))


def test_a_run_that_is_terminated_leaves_its_logs_a_summary_and_no_process(tmp_path):
    environment = os.environ | with_modules(tmp_path, pytest=HANGING)
    words = command(tmp_path, "--rehearse", "--time-scale", 10, "kernels", "models")
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            child = wait_until(lambda: hanging_child(tmp_path / "kernels.log"))[1]
            assert outcomes(tmp_path) == {"machine": "passed", "kernels": "did not finish", "models": "not run"}
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 1
    assert outcomes(tmp_path) == {"machine": "passed", "kernels": "INTERRUPTED", "models": "not run"}
    wait_until(lambda: has_ended(child))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["smok"], "no stage is called smok"), (["--time-scale=0"], "positive"), (["--wheel=no.whl"], "not a file")],
)
def test_bad_arguments_are_refused(tmp_path, arguments, message):
    done = subprocess.run(command(tmp_path, *arguments), capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr


def test_the_versions_of_the_real_libraries_are_read(run_python, nvidia):
    files = "cu13/lib/libnvrtc.so.13", "cu13/lib/libcublasLt.so.13", "cudnn/lib/libcudnn.so.9"
    printed = run_python(f"""
        import ctypes, runpy
        for file in {[str(nvidia / file) for file in files]}:
            ctypes.CDLL(file)
        runpy.run_path({str(TOOLS / "machine.py")!r})["describe_libraries"]()
    """).stdout
    for title, wheel, parts in ("NVRTC", "cuda-nvrtc", 2), ("cuBLASLt", "cublas", 3), ("cuDNN", "cudnn-cu13", 3):
        assert f"{title}: {'.'.join(version(f'nvidia-{wheel}').split('.')[:parts])}, " in printed
