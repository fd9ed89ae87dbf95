"""Runs random programs against NumPy, and shrinks each that fails to a short script.

    tools/fuzz/differential.py 0 20000     # the long mode

Each program runs fused in three variants, unfused, captured, and exported unless it has an opaque node. Seeds take
turns at the vector widths, the thread counts and the guard pages.
"""

import argparse
import functools
import multiprocessing
import os
import random
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scripts import Script
from steps import (
    ROW_STEPS,
    STEPS,
    Step,
    assign_through_views,
    first_value,
    gradient,
    inexact_rewrite,
    many_blocks,
    opaque,
)

import jute as jt

Program = Sequence[tuple[Step, int]]
# A variant of the program, the flags to run it under, and whether it is "plain", "captured" or "exported".
Run = tuple[int, dict[str, Any], str]

SEEDS_PER_PROCESS = 50
SECONDS_PER_PROCESS = 900
FORK = multiprocessing.get_context("fork")


def program_of(seed: int) -> Program:
    choices = random.Random(seed)
    # Left to chance, too few programs would meet the edges of a fused kernel's blocks.
    if seed % 4 == 0:
        steps = [many_blocks, *choices.choices(ROW_STEPS, k=choices.randrange(2, 6))]
    else:
        steps = choices.choices(STEPS, k=choices.randrange(4, 16))
    if seed % 7 in (0, 3):
        for _ in range(3):
            steps.insert(choices.randrange(1, len(steps) + 1), opaque)
    if seed % 5 in (1, 4):
        steps += [assign_through_views, gradient]
    elif seed % 5 == 2:
        steps.append(inexact_rewrite)
    return [(step, choices.getrandbits(32)) for step in steps]


def runs_of(seed: int, cuda: bool) -> list[Run]:
    flags: dict[str, Any] = {"use_cuda": 1} if cuda else {"vector_lanes": [8, 16, 4][seed % 3]}
    runs = [(0, flags), (1, flags), (2, flags), (0, flags | {"no_fuse": 1})]
    can_export = not cuda and all(step is not opaque for step, _ in program_of(seed))
    return [*((*run, "plain") for run in runs), (0, flags, "captured"), *[(0, flags, "exported")] * can_export]


def environment_of(seed: int) -> dict[str, str]:
    batch = seed // SEEDS_PER_PROCESS
    guards = [{"JUTE_GUARD_PAGES": "after"}, {"JUTE_GUARD_PAGES": "before"}, {"JUTE_GUARD_PAGES": "after"}, {}]
    return {"JUTE_NUM_THREADS": str(1 + batch % 3), **guards[batch % 4]}


def script_of(seed: int, program: Program, runs: Sequence[Run]) -> str:
    """The runs, one after the other."""
    script = Script(0)
    for variant, flags, form in runs:
        part = Script(variant)
        part.begin_step(seed)
        first_value(part)
        for step, step_seed in program:
            part.begin_step(step_seed)
            step(part, part.pick(part.held[-2:]))
        if form != "plain":
            part.make_function(form)
        for value in reversed(part.held):
            part.check(value)
        script.lines.append(f"with jt.flag_scope(log_silent=1, {', '.join(f'{k}={v}' for k, v in flags.items())}):")
        script.lines += [f"    {line}" for line in (*part.lines, *(f"del v{value.number}" for value in part.held))]
    return script.text()


def run_seeds(seeds: Sequence[int], cuda: bool) -> None:
    """Raises if a seed's program goes wrong."""
    for seed in seeds:
        exec(script_of(seed, program_of(seed), runs_of(seed, cuda)), {})


def run_together(seeds: Sequence[int], threads: int) -> None:
    """Like `run_seeds`, from several threads. Flags belong to the process, so all keep their defaults."""
    jt.flags.log_silent = 1

    def run(seed: int) -> None:
        runs: list[Run] = [
            (variant, {}, form) for variant, flags, form in runs_of(seed, False) if "no_fuse" not in flags
        ]
        exec(script_of(seed, program_of(seed), runs), {})

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, seeds))


def survives(seed: int, action: Callable[[], object], quiet: bool = True) -> bool:
    """Runs `action` in a process of its own, with the seed's environment, so that a crash or hang is a finding too."""

    def child() -> None:
        os.environ.update(environment_of(seed))
        try:
            action()
        except Exception:
            if not quiet:
                traceback.print_exc(limit=-2)
            os._exit(1)
        os._exit(0)

    process = FORK.Process(target=child)
    process.start()
    process.join(timeout=SECONDS_PER_PROCESS)
    status = process.exitcode
    process.kill()
    if status != 0 and not quiet:
        ending = f"hung for {SECONDS_PER_PROCESS} s" if status is None else f"ended with status {status}"
        print(f"the process that began at seed {seed} {ending}", file=sys.stderr, flush=True)
    return status == 0


def shrunk(seed: int, cuda: bool) -> str:
    """The script of the fewest runs and steps that still fail."""

    def fails(program: Program, runs: Sequence[Run]) -> bool:
        return not survives(seed, lambda: exec(script_of(seed, program, runs), {}))

    def fewest(items: Sequence[Any], still_fails: Callable[[Sequence[Any]], bool]) -> Sequence[Any]:
        for index in reversed(range(len(items))):
            if still_fails(fewer := [*items[:index], *items[index + 1 :]]):
                items = fewer
        return items

    runs = fewest(runs_of(seed, cuda), lambda runs: fails(program_of(seed), runs))
    return script_of(seed, fewest(program_of(seed), lambda program: fails(program, runs)), runs)


def search(seeds: range, cuda: bool, threads: int, folder: Path) -> int:
    """The number of the seeds that fail."""
    if survives(seeds[0], lambda: run_together(seeds, threads) if threads > 1 else run_seeds(seeds, cuda), quiet=False):
        return 0
    failures = 0
    for seed in seeds:
        if not survives(seed, functools.partial(run_seeds, [seed], cuda), quiet=False):
            failures += 1
            path = folder / f"failure_{seed}.py"
            path.write_text(shrunk(seed, cuda))
            print(f"seed {seed} fails under {environment_of(seed)}: {path}", flush=True)
    if not failures:
        print(f"seeds {seeds[0]} to {seeds[-1]} fail together, but none alone", flush=True)
    return max(failures, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="one past the last")
    parser.add_argument("--cuda", action="store_true", help="run under use_cuda, on a GPU or the tests' shim")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count(), help="processes at a time")
    parser.add_argument("--threads", type=int, default=1, help="programs at a time in each process, on the CPU")
    parser.add_argument("--output", type=Path, default=Path(), help="the folder for failing scripts")
    options = parser.parse_args()

    starts = range(options.first - options.first % SEEDS_PER_PROCESS, options.end, SEEDS_PER_PROCESS)
    batches = [range(max(start, options.first), min(start + SEEDS_PER_PROCESS, options.end)) for start in starts]
    # Not threads: a child that one forks would wait for ever on a lock that another held, such as an import's.
    with ProcessPoolExecutor(options.jobs, FORK) as pool:
        failures = sum(
            pool.map(
                functools.partial(search, cuda=options.cuda, threads=options.threads, folder=options.output), batches
            )
        )
    print(f"{sum(map(len, batches))} programs with jute {jt.__version__}: {failures} failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
