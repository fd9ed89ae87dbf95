#!/usr/bin/env python3
"""Looks for programs on which jute is slow. It draws them from families.py, and sweeps one size of each from 4 to 129.

A cliff is a size whose time per element is over 1.5 times that of the size before it. A loss is a size at which a peer
is faster: each program races at its slowest size and at a random one, and the answers must agree. What looks like a
cliff is timed again before it counts. The run fails if it finds anything.
"""

import argparse
import multiprocessing
import os
import random
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import pairwise
from math import prod
from statistics import geometric_mean, median
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from agreement import Answer, distance, sample
from families import FAMILIES, Sizes
from frontends import FRONTENDS, Frontend, Tensor
from race import PEER_SETTINGS
from workloads import Data

# Both sides of the sizes at which a row takes one more vector, or another schedule.
THRESHOLDS = 4, 5, 6, 8, 9, 12, 13, 16, 17, 24, 25, 32, 33, 48, 49, 64, 65, 128, 129
STEEPEST = 1.5
TOLERANCE = 1e-3
STEPS = 7


class Program(NamedTuple):
    family: str
    seed: int
    elements: int

    def chooser(self) -> random.Random:
        return random.Random(f"{self.family}:{self.seed}")


class Result(NamedTuple):
    ms: float
    answer: Answer
    choices: list[Any]


class QuickData(Data):
    """Drawing each input anew would take far longer than the timing."""

    pool = np.empty(0, np.float32)

    def normal(self, *shape: int, scale: float = 1.0) -> Tensor:
        if len(self.pool) < prod(shape) + 1000:
            QuickData.pool = np.random.default_rng(0).standard_normal(2 * prod(shape) + 1000, np.float32)
        start = self.rng.integers(1000)
        return self.m.put(np.float32(scale) * self.pool[start : start + prod(shape)].reshape(shape))


@cache
def frontend(name: str) -> Frontend:
    return FRONTENDS[name]("cpu")


def measure(name: str, program: Program, n: int) -> Result:
    """The least time of several steps, since noise only adds to it."""
    m, chooser, choices = frontend(name), program.chooser(), []

    def pick(options: Sequence[Any]) -> Any:
        choices.append(chooser.choice(options))
        return choices[-1]

    formula, inputs = FAMILIES[program.family](m, QuickData(m, n), pick, Sizes(n, program.elements))
    step, times = m.prepare(formula), []
    for _ in range(STEPS):
        start = time.perf_counter()
        m.wait(outs := step(*inputs))
        times.append(time.perf_counter() - start)
    return Result(1e3 * min(times), sample(m, outs), choices)


def find_cliffs(program: Program, ms: dict[int, float]) -> list[str]:
    """A machine's speed drifts, so the two sides of a steep step are timed again, in turns."""
    cliffs = []
    for a, b in pairwise(ms):
        if b == a + 1 and ms[b] > STEEPEST * ms[a]:
            ratio = median(measure("jute", program, b).ms / measure("jute", program, a).ms for _ in range(3))
            cliffs += [f"{ratio:.2f} from {a} to {b}"] * (ratio > STEEPEST)
    return cliffs


def race(peer: str, cases: list[tuple[Program, int]]) -> list[Result]:
    """Each peer has a process of its own, which has ended before the next starts."""
    with (
        mock.patch.dict(os.environ, PEER_SETTINGS),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return list(pool.map(measure, [peer] * len(cases), *zip(*cases, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="*", metavar="FAMILY[:SEED]", help=f"of {', '.join(FAMILIES)}")
    parser.add_argument("--seed", type=int, default=0, help="the first program of each family")
    parser.add_argument("--count", type=int, default=6, help="how many programs of each family")
    parser.add_argument("--elements", type=int, default=4_000_000, help="of a program's input")
    parser.add_argument("--peers", default="torch,jax", help="also inductor, which compiles for seconds; or none")
    parser.add_argument("--every-size", action="store_true", help="and not only those beside a threshold")
    args = parser.parse_args()
    programs = []
    for name, _, seed in (word.partition(":") for word in args.only or FAMILIES):
        if name not in FAMILIES:
            parser.error(f"no family is called {name}")
        programs += [
            Program(name, s, args.elements) for s in ([int(seed)] if seed else range(args.seed, args.seed + args.count))
        ]

    found, titles, cases, seen = 0, {}, [], []
    sizes = range(4, 130) if args.every_size else THRESHOLDS
    print(*(f"{size:4}" for size in THRESHOLDS), "", "(milliseconds at these sizes)")
    for program in programs:
        choices = measure("jute", program, sizes[0]).choices
        if (program.family, choices) in seen:
            continue
        seen.append((program.family, choices))
        titles[program] = f"{program.family}:{program.seed} {', '.join(map(str, choices))}"
        ms = {size: measure("jute", program, size).ms for size in sizes}
        cliffs = find_cliffs(program, ms)
        print(*(f"{ms[size]:4.2f}" for size in THRESHOLDS), "", titles[program], flush=True)
        if cliffs:
            print("  CLIFF of", ", ".join(cliffs))
        found += len(cliffs)
        cases += [(program, max(ms, key=ms.__getitem__)), (program, program.chooser().randint(4, 129))]

    peers = {peer: race(peer, cases) for peer in args.peers.split(",") if peer != "none"}
    speeds = []
    for position, (program, size) in enumerate(cases if peers else []):
        peer, theirs = min(((peer, results[position]) for peer, results in peers.items()), key=lambda pair: pair[1].ms)
        ours = min((measure("jute", program, size) for _ in range(2)), key=lambda result: result.ms)
        error = distance(ours.answer, theirs.answer)
        speeds.append(theirs.ms / ours.ms)
        if error > TOLERANCE or speeds[-1] < 1:
            found += 1
            verdict = f"DIFFERS by {error:.1e} from" if error > TOLERANCE else f"LOSS of {speeds[-1]:.2f} to"
            print(f"{titles[program]}, n = {size}: {verdict} {peer}")
    if speeds:
        print(f"speed {geometric_mean(speeds):.2f} (geometric mean of {len(speeds)}), worst {min(speeds):.2f}")
    print(f"{found} cliffs, losses and differences in {len(titles)} programs")
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main())
