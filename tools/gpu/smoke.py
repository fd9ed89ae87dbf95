"""The first test for a GPU: small programs that each use one mechanism, compared with the CPU.

Each runs in a process of its own, so that a fault names its mechanism and cannot fail the others. One that a library
should take runs without the libraries too. It fails if a library fails a call, or is installed and never runs.
"""

import argparse
import ctypes
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jute as jt
from machine import loaded_file, start_gpu

SECONDS = 60  # For each process.
LIBRARY_IS_MISSING = 77  # An exit status.
# The libraries say why they fail a call.
LIBRARY_LOGS = {"CUBLASLT_LOG_LEVEL": "1", "CUDNN_LOGLEVEL_DBG": "1", "CUDNN_LOGDEST_DBG": "stderr"}


def noise(*shape: int, dtype: str = "float32") -> jt.Var:
    return jt.array(np.random.default_rng(shape).standard_normal(shape), dtype).sync()


def with_gradients(function: Callable[..., jt.Var], *inputs: jt.Var) -> list[jt.Var]:
    output = function(*inputs)
    return [output, *jt.grad(output * noise(*output.shape), list(inputs))]


def copies() -> list[jt.Var]:
    x = jt.array(np.arange(3_000_001, dtype=np.int32))
    x.__dlpack__()  # This moves it to the device, and no kernel runs.
    return [x]


def scatter() -> list[jt.Var]:
    rows = jt.array(np.arange(300, dtype=np.int32) % 7)
    return [noise(300, 8).reindex_reduce("add", [7, 8], ["@e0(i0)", "i1"], extras=[rows])]


def bad_index() -> list[jt.Var]:
    try:
        noise(4, 3)[jt.array([0, 9])].numpy()
    except IndexError:
        return [noise(4) + 1]
    raise AssertionError("an index out of range raised no IndexError")


def graph() -> list[jt.Var]:
    def step(x: jt.Var) -> jt.Var:
        for _ in range(3):
            x = x - x.mean() * 0.5
        return x.sync()

    before = jt.stats()["graphs_launched"]
    results = [step(noise(40_000) + offset) for offset in range(6)]
    if jt.flags.use_cuda and jt.stats()["graphs_launched"] == before:
        raise AssertionError("no graph was launched")
    return results


def graph_of_libraries() -> list[jt.Var]:
    weight, matrix = noise(8, 8, 3, 3), noise(12, 12)
    before = jt.stats()["graphs_launched"]
    results = [
        (jt.nn.conv2d(noise(2, 8, 12, 12) + step, weight, padding=1) @ matrix).tanh().sync() for step in range(9)
    ]
    if jt.flags.use_cuda and jt.stats()["graphs_launched"] - before < 4:
        raise AssertionError("a Plan with library calls did not replay as a graph")
    return results


def bfloat16_matmul() -> list[jt.Var]:
    return [noise(64, 96, dtype="bfloat16") @ noise(96, 80, dtype="bfloat16")]


def biased_matmul() -> list[jt.Var]:
    with jt.no_grad():
        return [jt.nn.relu(noise(64, 96) @ noise(96, 80) + noise(80)).sync()]


def convolution() -> list[jt.Var]:
    return with_gradients(lambda x, w: jt.nn.conv2d(x, w, None, 2, 1), noise(2, 8, 12, 12), noise(16, 8, 3, 3))


def attention(dtype: str) -> list[jt.Var]:
    def attend(q: jt.Var, k: jt.Var, v: jt.Var) -> jt.Var:
        return jt.attention.scaled_dot_product_attention(q, k, v, is_causal=True)

    return with_gradients(attend, *(part.sync() for part in noise(3, 1, 2, 70, 16, dtype=dtype).unbind()))


class Check(NamedTuple):
    program: Callable[[], list[jt.Var]]
    # The largest error, as a share of a result's largest element.
    tolerance: float = 1e-5
    # The library that should run, as in `lib<library>.so`.
    library: str | None = None
    allows_tf32: bool = False
    # An older cuDNN has no engine for the program.
    least_cudnn: int = 0


CHECKS = {
    "copies": Check(copies, 0),
    "elementwise": Check(lambda: [noise(4096) * 2 + 1, noise(33, 35) + noise(35)], 0),
    "shared_launch": Check(lambda: [x * 2 for x in [noise(size) for size in range(5, 200)]], 0),
    "transpose": Check(lambda: [noise(33, 95) + noise(95, 33).t()], 0),
    "reduction": Check(lambda: [noise(9000, 12).sum(0), noise(2, 40_000).max(1)]),
    "rows": Check(lambda: with_gradients(lambda x: jt.nn.softmax(x, dim=1), noise(9, 1000))),
    "large_shared_memory": Check(lambda: [jt.nn.softmax(noise(2, 16_384), dim=1)]),
    "scatter": Check(scatter),
    "bad_index": Check(bad_index, 0),
    "graph": Check(graph),
    "graph_of_libraries": Check(graph_of_libraries, 1e-3, "cudnn"),
    "scan_and_sort": Check(lambda: [noise(2, 7001).cumsum(1), *noise(2, 5000).sort()]),
    "attention": Check(lambda: attention("float32")),
    "attention_tf32": Check(lambda: attention("float32"), 3e-3, allows_tf32=True),
    "attention_bfloat16": Check(lambda: attention("bfloat16"), 2e-2, "cudnn", least_cudnn=9_28_00),
    "matmul": Check(lambda: [noise(131, 35) @ noise(67, 35).t()], library="cublasLt"),
    "matmul_batched": Check(lambda: [noise(3, 20, 40) @ noise(3, 40, 24)], library="cublasLt"),
    "matmul_timed": Check(lambda: [noise(256, 256) @ noise(256, 256)], library="cublasLt"),
    "matmul_bfloat16": Check(bfloat16_matmul, 1e-2, "cublasLt"),
    "matmul_tf32_bias_relu": Check(biased_matmul, 3e-3, "cublasLt", allows_tf32=True),
    "convolution": Check(convolution, 1e-4, "cudnn"),
    "convolution_tf32": Check(convolution, 3e-3, "cudnn", allows_tf32=True),
}


def is_installed(library: str) -> bool:
    """Also looks among NVIDIA's wheels, so that a library which jute fails to load does not pass for a missing one."""
    if only_folder := os.environ.get("JUTE_CUDA_PATH"):
        return any(Path(only_folder).glob(f"lib{library}.so.*"))
    in_wheels = (file for folder in sys.path for file in Path(folder).glob(f"nvidia/*/lib/lib{library}.so.*"))
    return loaded_file(library) is not None or any(in_wheels)


def run_in_process(check: Check) -> None:
    """Returns if the check passes, and else ends the process."""
    with jt.flag_scope(use_cuda=0):
        expected = jt.fetch_sync(check.program())
    before = jt.stats()
    with jt.flag_scope(use_cuda=1, use_tensorcore=int(check.allows_tf32)):
        results = jt.fetch_sync(check.program())
    calls, refusals = (jt.stats()[counter] - before[counter] for counter in ("library_calls", "library_refusals"))
    for index, (got, wanted) in enumerate(zip(results, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            sys.exit(f"result {index} is {got.dtype}{got.shape}, and the CPU's {wanted.dtype}{wanted.shape}")
        error, allowed = np.abs(got - wanted).max(), check.tolerance * np.abs(wanted).max()
        if not error <= allowed:  # NaN fails too.
            sys.exit(f"result {index} differs from the CPU's by {error:.1e}, where {allowed:.1e} is allowed")
    if refusals and (cudnn := loaded_file("cudnn")) and ctypes.CDLL(str(cudnn)).cudnnGetVersion() < check.least_cudnn:
        print("the values are right, and this cuDNN is too old to compute them")
        sys.exit(LIBRARY_IS_MISSING)
    if refusals:
        sys.exit(f"the values are right, but library_refusals is {refusals}")
    if check.library and not calls and os.environ.get("JUTE_CUDA_GENERATED_ONLY") != "1":
        if is_installed(check.library):
            sys.exit(f"the values are right, but lib{check.library} is installed and never ran")
        print(f"lib{check.library} is not installed")
        sys.exit(LIBRARY_IS_MISSING)


def run_apart(name: str, uses_libraries: bool) -> tuple[str, str]:
    """Runs a check in a new process. Returns "passed", "skipped" or "FAILED", and the text for the log."""
    environment = os.environ | LIBRARY_LOGS | {"JUTE_CUDA_GENERATED_ONLY": str(int(not uses_libraries))}
    if not name.startswith("graph"):
        environment["CUDA_LAUNCH_BLOCKING"] = "1"  # A kernel's fault is then raised at its own launch.
    title = name if uses_libraries else f"{name} without libraries"
    command = [sys.executable, "-X", "faulthandler", __file__, "--in-process", name]
    try:
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        return "FAILED", f"{title}: no end after {SECONDS} s"
    lines = done.stdout.decode(errors="replace").strip().splitlines()
    word = {0: "passed", LIBRARY_IS_MISSING: "skipped"}.get(done.returncode, "FAILED")
    if done.returncode != 0:
        title += f": {lines.pop()}" if lines and done.returncode > 0 else f": status {done.returncode}"
    return word, "\n    ".join([title, *lines])


def run_all_apart(names: list[str]) -> bool:
    runs = [(name, True) for name in names] + [(name, False) for name in names if CHECKS[name].library]
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for future in as_completed([pool.submit(run_apart, *run) for run in runs]):
            word, text = future.result()
            counts[word] += 1
            print(word, text, flush=True)
    print(f"{counts['passed']} passed, {counts['FAILED']} failed, {counts['skipped']} skipped")
    return not counts["FAILED"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"by default all of {', '.join(CHECKS)}")
    parser.add_argument("--in-process", action="store_true", help="start no process, and stop at the first failure")
    options = parser.parse_args()
    if unknown := [name for name in options.checks if name not in CHECKS]:
        parser.error(f"no check is called {', '.join(unknown)}")
    names = options.checks or list(CHECKS)
    start_gpu()
    if not options.in_process:
        return int(not run_all_apart(names))
    for name in names:
        if len(names) > 1:
            print(name, flush=True)
        run_in_process(CHECKS[name])
    return 0


if __name__ == "__main__":
    sys.exit(main())
