#!/usr/bin/env python3
"""Counts the tasks of each large kernel, planned for 64 threads: `tasks.py [WORKLOAD_OR_FAMILY...]`. It times nothing.

It plans the race's workloads at their larger sizes, and programs of families.py. It lists each kernel whose tasks,
which are of one size, would leave over a quarter of the threads' time idle, and fails if there is one.
"""

import os
import random
import re
import sys
from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np

THREADS = 64
os.environ["JUTE_NUM_THREADS"] = str(THREADS)

import formulas  # noqa: E402, F401 (it registers its workloads)
import jute as jt  # noqa: E402
import networks  # noqa: E402, F401 (it registers its workloads)
from families import FAMILIES, Sizes  # noqa: E402
from frontends import FRONTENDS, Tensor  # noqa: E402
from workloads import WORKLOADS, Data, Work  # noqa: E402

# About a millisecond of one core. A smaller kernel would spend its time waking the threads.
LARGE = 4_000_000
LEAST_BUSY = 0.75


class Unwritten(Data):
    """Planning needs only shapes, and memory that is never touched costs nothing."""

    def normal(self, *shape: int, scale: float = 1.0) -> Tensor:
        return jt.from_numpy(np.empty(shape, np.float32), copy=False).stop_grad()

    positive = normal


def programs() -> Iterator[tuple[str, Work]]:
    m = FRONTENDS["jute"]("cpu")
    for name, (_, build) in WORKLOADS.items():
        if name in sys.argv or len(sys.argv) == 1:
            yield name, build(m, Unwritten(m, 0), True)
    for name, family in FAMILIES.items():
        for seed in range(12 if name in sys.argv or len(sys.argv) == 1 else 0):
            for n in 5, 100:
                yield (
                    f"{name}:{seed}, n = {n}",
                    family(m, Unwritten(m, 0), random.Random(f"{name}:{seed}").choice, Sizes(n, 1 << 26)),
                )


def main() -> int:
    large = uneven = 0
    for name, (step, inputs) in programs():
        for kernel in jt.explain(*step(*inputs)).split("\n// Kernel ")[1:]:
            found: Any = re.search(r"Its tasks: (\d+), with about (\d+)", kernel)
            tasks, work = map(int, found.groups())
            large += work >= LARGE
            if work >= LARGE and tasks < LEAST_BUSY * THREADS * ceil(tasks / THREADS):
                uneven += 1
                print(f"{name}: {tasks} tasks for {work:.1e} instructions:", kernel.splitlines()[1].lstrip("/ "))
    print(f"{uneven} of {large} large kernels would not keep {THREADS} threads busy")
    return int(uneven > 0)


if __name__ == "__main__":
    sys.exit(main())
