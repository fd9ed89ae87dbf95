"""Fuzzes jute's parsers, one after the other. The input of a finding is saved, and the run fails.

The C++ programs are built by tools/sanitize. `checkpoints` needs `pip install atheris`. Each corpus is kept in
build-address-undefined/fuzz/, so a run goes on from the last.
"""

import argparse
import hashlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import seeds

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
TREE = ROOT / "build-address-undefined"
# With the most bytes of an input.
TARGETS = {
    "index_strings": 200,
    "macros": 1000,
    "manifests": 4000,
    "functions": 8000,
    "cache_files": 8000,
    "checkpoints": 4000,
}


def program_of(target: str) -> list[str]:
    if (script := HERE / f"{target}.py").exists():
        return [sys.executable, str(script)]
    subprocess.run([ROOT / "tools/sanitize", "address,undefined", "--build", f"fuzz_{target}"], check=True)
    return [str(TREE / f"fuzz_{target}")]


def cpu_seconds_of(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_clean(target: str, seconds: float) -> bool:
    corpus, log = TREE / "fuzz" / target, TREE / "fuzz" / f"{target}.log"
    program = program_of(target)
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in getattr(seeds, target)():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    options = [f"-max_len={TARGETS[target]}", f"-artifact_prefix={corpus}-", "-timeout=120", "-print_final_stats=1"]
    environment = os.environ | {"UBSAN_OPTIONS": "print_stacktrace=1", "JUTE_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder, log.open("wb") as output:
        command = [*program, *options, "-entropic_scale_per_exec_time=1", str(corpus)]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        # libFuzzer's own limit goes by the clock, and so would count the time that other programs take.
        while process.poll() is None and (spent := cpu_seconds_of(process)) < seconds:
            time.sleep(1)
        process.send_signal(signal.SIGUSR1)
        process.wait()
    lines = log.read_text(errors="replace").splitlines()
    if process.returncode != 0:
        print(*lines[-60:], f"{target}: a finding; the whole log is {log}", sep="\n")
        return False
    inputs = next(line.split()[-1] for line in lines if line.startswith("stat::number_of_executed_units"))
    print(f"{target}: no finding in {int(inputs):,} inputs and {spent:.0f} s of CPU time", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time, for each")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}; expected {', '.join(TARGETS)}")
    outcomes = [is_clean(target, options.seconds) for target in options.targets or TARGETS]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
