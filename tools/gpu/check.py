"""Checks jute on a GPU, the most telling stages first, and writes a summary that you can send.

Each stage has a time limit, and passes the time that it does not use on to the next. Its output goes to a log as it
comes. A stage that lacks a package or a tool is skipped. The exit status is 1 if a stage fails or times out, or if
every stage that was asked for is skipped.

Without --wheel or --python it first runs `tools/setup --tests`. With either, it builds and downloads nothing.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from commands import run_commands
from stages import LONG_STAGES, MACHINE, ROOT, SHORT_STAGES, Setting, Stage

STAGES = {stage.name: stage for stage in (MACHINE, *SHORT_STAGES, *LONG_STAGES)}
SHIM = ROOT / "build/cuda-shim/libcuda.so.1"
MOST_QUOTED_LINES = 30
REHEARSAL = "A REHEARSAL on the stand-in driver: no GPU ran, and the times mean nothing"


@dataclass
class Outcome:
    word: str
    detail: str = ""
    quoted: list[str] = field(default_factory=list)

    @property
    def is_failure(self) -> bool:
        return self.word in ("FAILED", "TIMED OUT", "INTERRUPTED")

    def text(self, name: str) -> str:
        lines = [f"{name}: {self.word}" + (f" ({self.detail})" if self.detail else "")]
        return "\n".join(lines + [f"    {line}" for line in self.quoted])


def quoted_lines(stage: Stage, log: Path, has_failed: bool) -> list[str]:
    """Returns what the summary shows of a log: the lines that the stage asks for, and a failure's last line."""
    lines = [line.rstrip()[:200] for line in log.read_text(errors="replace").splitlines() if line.strip()]
    quoted = [line for line in lines if re.search(stage.quotes, line)]
    if len(quoted) > MOST_QUOTED_LINES:
        half = MOST_QUOTED_LINES // 2
        quoted[half:-half] = ["..."]
    return quoted + [line for line in lines[-1:] if has_failed and line not in quoted]


def run_stage(stage: Stage, setting: Setting, seconds: float) -> Outcome:
    if missing := [need for need in stage.needs if not setting.has(need)]:
        return Outcome("skipped", f"not installed: {', '.join(missing)}")
    log, start = setting.log_of(stage.name), time.monotonic()
    try:
        has_passed = run_commands(stage.commands(setting), ROOT, log, seconds)
        outcome = Outcome("passed" if has_passed else "FAILED", f"{time.monotonic() - start:.0f} s")
    except subprocess.TimeoutExpired:
        outcome = Outcome("TIMED OUT", f"killed at its limit of {seconds:.0f} s")
    except KeyboardInterrupt:
        outcome = Outcome("INTERRUPTED")
    outcome.quoted = quoted_lines(stage, log, outcome.is_failure)
    return outcome


def run_stages(stages: list[Stage], setting: Setting, time_scale: float) -> dict[str, Outcome]:
    outcomes = {stage.name: Outcome("not run") for stage in stages}
    summary = setting.logs / "summary.txt"
    for stage in stages:  # An earlier run's log would pass for that of a stage that does not run.
        setting.log_of(stage.name).unlink(missing_ok=True)

    def write_summary() -> None:
        title = "tools/gpu-check" + (f". {REHEARSAL}" if setting.is_rehearsal else "")
        summary.write_text("\n".join([title, *(outcome.text(name) for name, outcome in outcomes.items()), ""]))

    spare_seconds = 0.0
    for stage in stages:
        seconds, start = stage.seconds * time_scale + spare_seconds, time.monotonic()
        print(f"Running {stage.name}, for at most {seconds:.0f} s", flush=True)
        # If this process is killed, the summary holds all that was known.
        outcomes[stage.name] = Outcome("did not finish")
        write_summary()
        outcome = outcomes[stage.name] = run_stage(stage, setting, seconds)
        spare_seconds = max(0, start + seconds - time.monotonic())
        print(f"  {outcome.word}", flush=True)
        if outcome.word == "INTERRUPTED" or (outcome.is_failure and stage.stops_the_run):
            break
    write_summary()
    print(f"\n{summary.read_text()}\nThat is {summary}, and the logs lie beside it.")
    return outcomes


def prepare_python(options: argparse.Namespace, scratch: Path) -> str:
    """Installs or builds jute as the options ask, and returns the interpreter that imports it."""
    if options.wheel:
        python, site = options.python or sys.executable, str(scratch / "site")
        install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", site, options.wheel]
        subprocess.run([python, *install], check=True, env=os.environ | {"PIP_ROOT_USER_ACTION": "ignore"})
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
        return python
    if options.python:
        return options.python
    subprocess.run([ROOT / "tools/setup", "--tests"], check=True)
    # The tests of the kernels, and a rehearsal, need more than tools/setup builds.
    subprocess.run(["ninja", "--quiet", "-C", ROOT / "build", "jute_cuda_shim", "jute"], check=True)
    return str(ROOT / ".venv/bin/python")


def prepare_environment(is_rehearsal: bool, scratch: Path) -> None:
    # These would let a stage pass without the GPU, or without the libraries.
    for name in ("JUTE_CUDA_FALLBACK", "JUTE_CUDA_GENERATED_ONLY"):
        os.environ.pop(name, None)
    os.environ["PYTHONUNBUFFERED"] = "1"
    os.environ["PATH"] += f"{os.pathsep}{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
    cache = Path(os.environ.get("JUTE_CACHE_DIR", ROOT / "build/test-kernels")).resolve()
    if is_rehearsal:
        if not SHIM.exists():
            sys.exit("tools/gpu-check: the stand-in driver is not built: run `ninja -C build jute_cuda_shim`")
        for name in ("libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13", "libcudnn.so.9"):
            (scratch / name).symlink_to(SHIM.resolve())
        os.environ["JUTE_CUDA_PATH"] = str(scratch)
        cache /= "shim"  # Its binaries would have the names of real cubins.
    os.environ["JUTE_CACHE_DIR"] = str(cache)


def stage_list() -> str:
    def rows(*stages: Stage) -> str:
        return "".join(f"  {stage.name:16}{stage.seconds:5} s  {stage.purpose}\n" for stage in stages)

    return (
        f"always:\n{rows(MACHINE)}\nunless stages are named:\n{rows(*SHORT_STAGES)}\n"
        f"only when named:\n{rows(*LONG_STAGES)}"
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tools/gpu-check", description=__doc__, epilog=stage_list(), formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="run these, in this order")
    parser.add_argument("--logs", type=Path, default=ROOT / "build/gpu-check", help="by default build/gpu-check")
    parser.add_argument("--wheel", type=Path, help="test this wheel (see tools/wheel), with python3's packages")
    parser.add_argument("--python", help="use this interpreter, its packages and, without --wheel, its jute")
    parser.add_argument("--time-scale", type=float, default=1, metavar="FACTOR", help="multiplies the time limits")
    parser.add_argument("--rehearse", action="store_true", help="run on the stand-in driver, at tiny sizes")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.stages if name not in STAGES]:
        parser.error(f"no stage is called {', '.join(unknown)}; there are {', '.join(STAGES)}")
    if not 0 < options.time_scale < float("inf"):
        parser.error("--time-scale must be a positive number")
    if options.wheel and not options.wheel.is_file():
        parser.error(f"{options.wheel} is not a file")
    if options.python:
        # Links are not resolved, since a virtual environment's interpreter is one.
        found = shutil.which(options.python) or parser.error(f"{options.python} is not a program")
        options.python = os.path.abspath(found)
    return options


def main() -> int:
    options = parse_options()
    asked = options.stages or [stage.name for stage in SHORT_STAGES]
    stages = [STAGES[name] for name in dict.fromkeys([MACHINE.name, *asked])]
    # A stage has a process group of its own, so a signal reaches it only through this process.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        try:
            options.logs.mkdir(parents=True, exist_ok=True)
            python = prepare_python(options, Path(scratch))
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"tools/gpu-check: {error}")
        prepare_environment(options.rehearse, Path(scratch))
        outcomes = run_stages(stages, Setting(python, options.logs.resolve(), options.rehearse), options.time_scale)
    has_failed = any(outcome.is_failure for outcome in outcomes.values())
    return int(has_failed or all(outcomes[name].word == "skipped" for name in asked))


if __name__ == "__main__":
    sys.exit(main())
