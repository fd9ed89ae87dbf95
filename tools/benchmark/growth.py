"""How time and memory grow with the size of a graph, and whether a long training run's memory stays flat.

Each figure comes from a new process with one thread and a warm cache. Time is CPU time, from the first operator until
all is freed. Memory is the rise of the resident set to its peak. The run fails if a bound is missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import jute as jt

MOST_GROWTH = 12
MOST_DRIFT = 1.02
COUNTERS = "live_bytes", "live_nodes", "history_length"


def chain(x: jt.Var, nodes: int) -> None:
    """Each operator reads the last one's result."""
    y = x
    for _ in range(nodes // 2):
        y = y * 0.5 + x
    y.sync()


def wide(x: jt.Var, nodes: int) -> None:
    """Many branches from one Var, which a tree of sums joins."""
    level = [x * scale for scale in range(nodes // 2)]
    while len(level) > 1:
        level = [a + b for a, b in zip(level[::2], level[1::2], strict=False)] + level[len(level) // 2 * 2 :]
    level[0].sync()


def held(x: jt.Var, nodes: int) -> None:
    """Independent results, all held and computed."""
    jt.sync([x * scale for scale in range(nodes)])


def held_chain(x: jt.Var, nodes: int) -> None:
    """A chain whose every link is held, and is read once the last is known."""
    links = [x]
    for _ in range(nodes):
        links.append(links[-1] + x)
    links[-1].sync()
    jt.sync(links)


def gradient(x: jt.Var, nodes: int) -> None:
    """A chain, and the way back through it."""
    y = x
    for _ in range(nodes // 2):
        y = (y + x).tanh()
    jt.grad(y, x).sync()


GRAPHS: dict[str, Callable[[jt.Var, int], None]] = {
    graph.__name__: graph for graph in (chain, wide, held, held_chain, gradient)
}


def mebibytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure_graph(name: str, nodes: int) -> dict[str, float]:
    warnings.simplefilter("ignore")  # Of a long history.
    x = jt.array(np.ones(16, np.float32))
    (x + 1).sync()
    before, resident, start = jt.stats(), mebibytes("VmRSS"), time.process_time()
    GRAPHS[name](x, nodes)
    seconds, after = time.process_time() - start, jt.stats()
    assert all(after[counter] == before[counter] for counter in COUNTERS), f"{name} is not freed"
    compiled = after["kernels_compiled"]
    return {"seconds": seconds, "MiB": mebibytes("VmHWM") - resident, "compiled": compiled}


def measure_training(steps: int) -> dict[str, Any]:
    """The memory after each tenth of the steps. Nothing reads the running total before the end."""
    rng = np.random.default_rng(0)
    layers = jt.nn.Linear(32, 64), jt.nn.BatchNorm(64), jt.nn.ReLU(), jt.nn.Dropout(0.1), jt.nn.Linear(64, 10)
    model = jt.nn.Sequential(*layers)
    optimizer = jt.optim.Adam(model.parameters(), 1e-3)
    total, rows = jt.zeros(1), []
    for step in range(1, steps + 1):
        x = rng.standard_normal((rng.integers(2, 257), 32), np.float32)
        loss = jt.nn.cross_entropy_loss(model(jt.array(x)), jt.array(x[:, :10].argmax(1)))
        optimizer.step(loss)
        total += loss
        if step % (steps // 10) == 0:
            rows.append({"step": step, "MiB": mebibytes("VmRSS")} | {name: jt.stats()[name] for name in COUNTERS})
    return {"rows": rows, "loss": total.item() / steps, "compiled": jt.stats()["kernels_compiled"]}


def in_new_process(*arguments: object) -> Any:
    """A run that had to compile is done again."""
    command = [sys.executable, __file__, "--measure", *map(str, arguments)]
    for _ in range(2):
        result = json.loads(subprocess.check_output(command, env=os.environ | {"JUTE_NUM_THREADS": "1"}))
        if result["compiled"] == 0:
            break
    return result


def grows_linearly(name: str, nodes: int, rounds: int) -> bool:
    runs = [[in_new_process(name, size) for size in (nodes // 10, nodes)] for _ in range(rounds)]
    line, ratios = f"{name:<11}", []
    for unit in "seconds", "MiB":
        small, large = (min(run[unit] for run in same_size) for same_size in zip(*runs, strict=True))
        ratios.append(large / small)
        line += f"{small:9.2f} -> {large:7.2f} {unit} ({large / small:4.1f} times)"
    print(line, flush=True)
    return max(ratios) <= MOST_GROWTH


def stays_flat(steps: int) -> bool:
    result = in_new_process("training", steps)
    rows = result["rows"]
    print(f"training, with a mean loss of {result['loss']:.3f}\n" + "".join(f"{name:>16}" for name in rows[0]))
    for row in rows:
        print("".join(f"{value:16.0f}" for value in row.values()))
    # By the second row, every batch size has its Plan. A leak would show in the least of the later values.
    early, late = rows[1:4], rows[-3:]
    return all(
        min(row[name] for row in late) <= MOST_DRIFT * max(row[name] for row in early) for name in ("MiB", *COUNTERS)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*GRAPHS, "training"], default=[*GRAPHS, "training"])
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of the larger graph; the smaller has a tenth")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3, help="the least of their figures counts")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        name, size = options.measure[0], int(options.measure[1])
        print(json.dumps(measure_training(size) if name == "training" else measure_graph(name, size)))
        return
    missed = [
        name
        for name in options.only
        if not (
            stays_flat(options.steps) if name == "training" else grows_linearly(name, options.nodes, options.rounds)
        )
    ]
    if missed:
        sys.exit(f"past the bound: {', '.join(missed)}")


if __name__ == "__main__":
    main()
