"""usage: python -m jute
       python -m jute SCRIPT [ARGUMENT...]
       python -m jute -m MODULE [ARGUMENT...]

Alone, it describes this installation and tests it. Given a script or a module, it runs that with jute in the place of
Jittor.
"""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import jute as jt
from _jute_cache import program

from . import _core


def describe_cpu(found: _core._Installation) -> str:
    target, own = found.cpu_target, found.host_target
    return target if target == own else f"{target}, by JUTE_CPU_TARGET or a prewarmed cache (this machine runs {own})"


def describe_cuda(found: _core._Installation) -> str:
    problems = found.library_problems
    if problem := problems.pop("driver"):
        return f"not available. {problem}"
    gpus = ", ".join(found.gpus) or "the driver sees no GPU"
    return "\n".join([gpus, *(problem or f"{name} is there" for name, problem in problems.items())])


def describe_cache(folder: Path) -> str:
    done = subprocess.run([program(), "stats"], capture_output=True, text=True, errors="replace", check=False)
    is_read_only = folder.is_dir() and not os.access(folder, os.W_OK)
    return (done.stdout or done.stderr).strip() + ("\nIt is read-only." if is_read_only else "")


def test_kernels() -> None:
    """A softmax and its gradient, against NumPy."""
    rng = np.random.default_rng(0)
    data, weights = rng.standard_normal((2, 512, 300), np.float32)
    x = jt.array(data)
    softmax = jt.nn.softmax(x, dim=1)
    results = jt.fetch_sync([softmax, jt.grad(softmax * jt.array(weights), x)])

    expected = np.exp(data.astype(np.float64))
    expected /= expected.sum(1, keepdims=True)
    gradient = expected * (weights - (expected * weights).sum(1, keepdims=True))
    if not np.allclose(results, [expected, gradient], rtol=1e-4, atol=1e-6):
        raise RuntimeError("a softmax or its gradient differs from NumPy's")


def show(label: str, text: object) -> None:
    print(f"{label:<11}{text}".replace("\n", "\n" + " " * 11), flush=True)


def report() -> int:
    show("jute", f"{jt.__version__}, in {os.path.dirname(jt.__file__)}")
    show("Python", f"{platform.python_version()}, with NumPy {np.__version__}")
    found = _core._inspect_installation()
    show("CPU target", describe_cpu(found))
    show("Threads", found.threads)
    show("CUDA", describe_cuda(found))
    show("Cache", describe_cache(found.cache_folder))

    start = time.perf_counter()
    try:
        # The compiler is part of what is tested, also where a service may not use it.
        with jt.flag_scope(forbid_compile=0, no_grad=0):
            for use_cuda in range(1 + jt.has_cuda):
                with jt.flag_scope(use_cuda=use_cuda):
                    test_kernels()
    except Exception as error:
        show("Self-test", f"FAILED: {error}")
        return 1
    stats, where = jt.stats(), "the CPU and the GPU" if jt.has_cuda else "the CPU"
    kernels = f"kernels compiled: {stats['kernels_compiled']}, from the cache: {stats['cache_hits']}"
    show("Self-test", f"passed on {where} in {time.perf_counter() - start:.2f} s ({kernels})")
    return 0


def main() -> None:
    match sys.argv[1:]:
        case []:
            sys.exit(report())
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case ["-V" | "--version"]:
            print(f"jute {jt.__version__}")
        case arguments:
            from ._jittor.launch import run_script

            run_script(arguments)


if __name__ == "__main__":
    main()
