"""Counts what a steady step of the race's workloads asks of a GPU, at the GPU's sizes. It needs no GPU.

The work is queued on the shim, which is told to run none of it. So no value is right, and nothing is timed.
"""

import argparse
import ctypes
import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHIM = ROOT / "build/libjute_cuda_shim.so"
LIBRARIES = "libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13", "libcudnn.so.9"
SHIM_COUNTS = "plain_launches", "launches_in_graphs", "patches", "captures"
COUNTERS = "library_calls", "weights_packed"
HEAVY = "matmul", "convolution", "attention"
WARM_STEPS = 12

sys.path.insert(0, str(ROOT / "tools/benchmark"))

import jute as jt  # noqa: E402
import race  # noqa: E402, F401 (it imports every workload)
from frontends import FRONTENDS, Tensor  # noqa: E402
from workloads import WORKLOADS, Data  # noqa: E402


class Blank(Data):
    """Inputs that take none of the host's memory."""

    def normal(self, *shape: int, scale: float = 1.0) -> Tensor:
        return jt.rand(shape).sync().stop_grad()

    def positive(self, *shape: int) -> Tensor:
        return self.normal(*shape)

    def ids(self, count: int, *shape: int) -> Tensor:
        return jt.rand(shape).int32().sync().stop_grad()


def counts() -> dict[str, int]:
    count = ctypes.CDLL(str(SHIM)).jute_shim_count
    count.restype = ctypes.c_int64
    return {name: count(name.encode()) for name in SHIM_COUNTS} | {name: jt.stats()[name] for name in COUNTERS}


def census_of(name: str) -> dict[str, float]:
    frontend = FRONTENDS["jute"]("cuda")
    # The steps take turns with two sets of inputs, as in the race.
    (step, first), (_, second) = (WORKLOADS[name][1](frontend, Blank(frontend, seed), True) for seed in (1, 2))
    for inputs in [first, second] * (WARM_STEPS // 2):
        frontend.wait(step(*inputs))
    before = counts()
    frontend.wait(step(*first))
    census: dict[str, float] = {name: count - before[name] for name, count in counts().items()}
    with jt.profile_scope(log_silent=1) as report:
        frontend.wait(step(*second))
    fused = [event for event in report.events if not any(word in event.name for word in HEAVY)]
    return census | {"fused_gigabytes": round(sum(event.bytes_read + event.bytes_written for event in fused) / 1e9, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS, metavar="WORKLOAD")
    names = parser.parse_args().workloads
    with tempfile.TemporaryDirectory() as folder:
        for library in LIBRARIES:
            Path(folder, library).symlink_to(SHIM)
        os.environ.update(JUTE_CUDA_PATH=folder, JUTE_SHIM_IDLE="1", JUTE_SHIM_MEMORY=str(60 << 30), JUTE_CUDA_TUNE="0")
        for name in names:
            print(name, *(f"{key}={value}" for key, value in census_of(name).items()), flush=True)


if __name__ == "__main__":
    main()
