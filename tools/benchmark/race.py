"""Races jute against its peers on the same work, in one run, and checks that the answers agree.

    tools/race [--device cuda] [--frontends jute,torch,inductor,jax] [--only NAME_OR_GROUP,...]

Each frontend lives in a process of its own. They take turns, in several rounds, so that a
noisy machine slows them alike. A time is the median of whole steps: recording, scheduling,
running and waiting. Steps alternate between two input sets. "speed" is the fastest peer's
time over jute's: above 1, jute is ahead. "first" is the first step, compilation included:
with --cold, from empty kernel caches. "of limit" is the least time that the CPU could take
(roofline.py) over jute's, and whether memory or arithmetic sets that time.
"""

import argparse
import contextlib
import importlib
import json
import multiprocessing
import os
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest import mock

import detection  # noqa: F401 (it registers its workload)
import formulas  # noqa: F401 (it registers its workloads)
import held_out  # noqa: F401 (it registers its workloads)
import networks  # noqa: F401 (it registers its workloads)
import roofline
import workloads
from agreement import checked_part, distance, sample, tolerance
from frontends import FRONTENDS

# Peers run as an expert would set them up: freed memory stays mapped, so no step pays for page faults.
PEER_SETTINGS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33), "MALLOC_ARENA_MAX": "1"}
SPINNING_SECONDS = 0.25  # By then the last frontend's idle threads have gone to sleep.


def serve(pipe: Connection, name: str, args: argparse.Namespace) -> None:
    """A frontend's process. It answers ("load", workload) and ("time", seconds).

    jute's also answers ("profile", None), and eager PyTorch's ("count", None).
    """
    if args.extra:
        runpy.run_path(args.extra)
    m = FRONTENDS[name](args.device)
    pipe.send("ready")

    def run(index: int) -> tuple[float, list[Any]]:
        start = time.perf_counter()
        outs = step(*inputs[index % 2])
        m.wait(outs)
        return time.perf_counter() - start, outs

    for verb, what in iter(pipe.recv, None):
        try:
            if verb == "load":
                build = workloads.WORKLOADS[what][1]
                built = (build(m, workloads.Data(m, seed), args.device == "cuda") for seed in (1, 2))
                steps, inputs = zip(*built, strict=True)
                step = m.prepare(steps[0])
                first = run(0)[0]
                for index in range(1, 5):
                    run(index)
                pipe.send({"first": first, "answer": checked_part(what, args.device, sample(m, run(1)[1]))})
            elif verb == "count":
                pipe.send(roofline.count(step, inputs[0]))
            elif verb == "profile":
                with importlib.import_module("jute").profile_scope():
                    run(0)
                print(flush=True)
                pipe.send(None)
            else:
                times: list[float] = []
                end = time.perf_counter() + what
                while len(times) < 2 or time.perf_counter() < end:
                    times.append(run(len(times))[0])
                pipe.send(times)
        except Exception as error:  # one frontend's failure must not end the race
            pipe.send(f"{type(error).__name__}: {error}"[:300])


def ask(pipe: Connection, request: tuple[str, Any]) -> Any:
    try:
        pipe.send(request)
        return pipe.recv()
    except (EOFError, OSError):
        return "its process ended"


def race(pipes: dict[str, Connection], name: str, args: argparse.Namespace) -> dict[str, Any]:
    group = workloads.WORKLOADS[name][0]
    loaded = {frontend: ask(pipe, ("load", name)) for frontend, pipe in pipes.items()}
    failed = {frontend: reply for frontend, reply in loaded.items() if isinstance(reply, str)}
    if "torch" in failed:
        sys.exit(f"{name}: the reference failed: {failed['torch']}")
    for frontend in loaded.keys() - failed.keys():
        error = distance(loaded[frontend]["answer"], loaded["torch"]["answer"])
        if error > tolerance(name, args.device):
            failed[frontend] = f"differs from torch by {error:.1e}"
    times: dict[str, list[float]] = {frontend: [] for frontend in pipes if frontend not in failed}
    for _ in range(args.rounds):
        for frontend in list(times):
            time.sleep(SPINNING_SECONDS)
            reply = ask(pipes[frontend], ("time", args.seconds))
            if isinstance(reply, str):
                failed[frontend] = reply
                del times[frontend]
            else:
                times[frontend] += reply
    ms = {frontend: 1e3 * statistics.median(values) for frontend, values in times.items()}
    best_peer = min(value for frontend, value in ms.items() if frontend != "jute")
    return {
        "workload": name,
        "group": group,
        "ms": ms,
        "first_s": {frontend: loaded[frontend]["first"] for frontend in ms},
        "speed": best_peer / ms["jute"] if "jute" in ms else 0.0,
        "failed": failed,
    }


def share_of_limit(reference: Connection, row: dict[str, Any]) -> dict[str, Any]:
    """The roofline of the workload that has just been raced."""
    amounts = ask(reference, ("count", None))
    if isinstance(amounts, str):
        sys.exit(f"{row['workload']}: counting its work failed: {amounts}")
    time.sleep(SPINNING_SECONDS)
    limit = roofline.limit(amounts)
    return {"share": limit.ms / row["ms"]["jute"], **limit._asdict(), **amounts._asdict()}


def show(row: dict[str, Any], frontends: list[str]) -> None:
    cells = (f"{row['ms'][f]:10.3f} ({row['first_s'][f]:6.2f})" if f in row["ms"] else "failed" for f in frontends)
    speed = f"{row['speed']:7.2f}" if "jute" in frontends else ""
    share = "{share:10.0%} {bound}".format(**row["limit"]) if "limit" in row else ""
    print(f"{row['workload']:24}" + "".join(f"{cell:>21}" for cell in cells) + speed + share, flush=True)
    for frontend, reason in row["failed"].items():
        print(f"  {frontend}: {reason}", flush=True)


def summarise(rows: list[dict[str, Any]], least: dict[str, float]) -> bool:
    """Prints each group's speed, and says whether none is under its least."""
    enough = True
    for group in dict.fromkeys(row["group"] for row in rows):
        speeds = [row["speed"] for row in rows if row["group"] == group]
        mean = statistics.geometric_mean(speeds) if all(speeds) else 0.0
        median = statistics.median(speeds)
        print(f"{group}: speed {mean:.2f} (geometric mean), median {median:.2f}, worst {min(speeds):.2f}")
        if mean < least.get(group, 0):
            print(f"  that is under {least[group]}")
            enough = False
    return enough


def least_speed(text: str) -> tuple[str, float]:
    group, speed = text.split("=")
    if group not in {group for group, _ in workloads.WORKLOADS.values()}:
        raise ValueError(group)
    return group, float(speed)


@contextlib.contextmanager
def started(frontends: list[str], args: argparse.Namespace) -> Iterator[dict[str, Connection]]:
    """A pipe to each frontend's process."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would tie a peer to older kernels
        os.environ.pop(variable, None)
    context = multiprocessing.get_context("spawn")
    pipes: dict[str, Connection] = {}
    with contextlib.ExitStack() as cleanup:
        if args.cold:
            scratch = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            for variable in ("JUTE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
                os.environ[variable] = os.path.join(scratch, variable)
        for frontend in frontends:
            pipes[frontend], theirs = context.Pipe()
            process = context.Process(target=serve, args=(theirs, frontend, args))
            with mock.patch.dict(os.environ, {} if frontend in ("jute", "captured") else PEER_SETTINGS):
                process.start()
            cleanup.callback(process.terminate)
            theirs.close()
            try:
                pipes[frontend].recv()
            except EOFError:
                sys.exit(f"{frontend} did not start")
        yield pipes


def main() -> int:
    groups = dict.fromkeys(group for group, _ in workloads.WORKLOADS.values())
    parser = argparse.ArgumentParser("tools/race", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--frontends", default="jute,torch,inductor,jax", help=f"of {', '.join(FRONTENDS)}")
    parser.add_argument("--only", default="", help=f"workloads, or groups of {', '.join(groups)}")
    parser.add_argument("--extra", help="a file that registers more workloads")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="per frontend and round")
    parser.add_argument("--cold", action="store_true", help="start from empty kernel caches")
    parser.add_argument("--profile", action="store_true", help="after each workload, profile a step of jute's")
    parser.add_argument("--json", type=Path, help="also write the rows here, for report.py")
    parser.add_argument(
        "--at-least", type=least_speed, action="append", default=[], metavar="GROUP=SPEED", help="or it fails"
    )
    args = parser.parse_args()
    if args.extra:
        runpy.run_path(args.extra)
    frontends = list(dict.fromkeys([*args.frontends.split(","), "torch"]))
    only = set(filter(None, args.only.split(",")))
    names = [name for name, (group, _) in workloads.WORKLOADS.items() if not only or only & {name, group}]
    if unknown := only - set(names) - {group for group, _ in workloads.WORKLOADS.values()}:
        parser.error(f"no workload or group is called {', '.join(sorted(unknown))}")
    if unknown := set(frontends) - set(FRONTENDS):
        parser.error(f"no frontend is called {', '.join(sorted(unknown))}")

    rows = []
    with started(frontends, args) as pipes:
        judged = ("  speed" + "  of limit" * (args.device == "cpu")) * ("jute" in frontends)
        print(f"{'ms (first, s)':24}" + "".join(f"{f:>21}" for f in frontends) + judged)
        for name in names:
            rows.append(race(pipes, name, args))
            if args.device == "cpu" and "jute" in rows[-1]["ms"]:
                rows[-1]["limit"] = share_of_limit(pipes["torch"], rows[-1])
            show(rows[-1], frontends)
            if args.profile and "jute" in rows[-1]["ms"] and (problem := ask(pipes["jute"], ("profile", None))):
                print(f"  jute: no profile: {problem}", flush=True)
            if args.json:
                args.json.write_text(json.dumps(rows, indent=1))
    fast_enough = "jute" not in frontends or summarise(rows, dict(args.at_least))
    return int(not fast_enough or any("jute" in row["failed"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
