"""Races `jute.numpy` against NumPy and Numba, on the programs of numpy_programs.py, and checks the answers.

Each time is the median of some rounds, after one that compiles. Inputs are copied before the clock starts.
"""

import argparse
import statistics
import sys
import time
import types
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy

import jute as jt
import jute.numpy
from numpy_programs import PROGRAMS


def bound_to(library: types.ModuleType, function: Callable[..., Any]) -> Callable[..., Any]:
    return types.FunctionType(function.__code__, function.__globals__ | {"np": library})


def compiled_by_numba(function: Callable[..., Any], inputs: tuple[Any, ...]) -> Callable[..., Any] | None:
    """Returns None if Numba does not take the program."""
    import numba

    compiled = numba.njit(function)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compiled(*(x.copy() for x in inputs))
    except Exception:  # Some of its refusals are failed assertions.
        return None
    return compiled


def timed(function: Callable[..., Any], library: Any, inputs: tuple[Any, ...]) -> tuple[float, Any]:
    copies = [library.array(x) for x in inputs]
    start = time.perf_counter()
    result = numpy.asarray(function(*copies))
    return time.perf_counter() - start, result


def race(name: str, rounds: int, with_numba: bool) -> dict[str, float]:
    """Returns each contestant's seconds, and jute's for its first run."""
    _, function, make_inputs = PROGRAMS[name]
    inputs = make_inputs(numpy.random.default_rng(0))
    contestants = {"numpy": (function, numpy), "jute": (bound_to(jute.numpy, function), jute.numpy)}
    if compiled := with_numba and compiled_by_numba(function, inputs):
        contestants["numba"] = compiled, numpy
    first, answer = timed(*contestants["jute"], inputs)
    numpy.testing.assert_allclose(answer, timed(*contestants["numpy"], inputs)[1], rtol=1e-8, atol=1e-10, err_msg=name)
    seconds = {}
    for contestant, (run, library) in contestants.items():
        time.sleep(0.2)  # The last contestant's idle threads stop spinning.
        seconds[contestant] = statistics.median(timed(run, library, inputs)[0] for _ in range(rounds))
    return seconds | {"first": first}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help="programs or groups; by default all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-numba", action="store_true")
    options = parser.parse_args()
    chosen = [name for name, (group, *_) in PROGRAMS.items() if not options.only or {name, group} & set(options.only)]
    if not chosen:
        parser.error(f"no program or group is called {', '.join(options.only)}")

    speeds: dict[tuple[str, str], list[float]] = defaultdict(list)
    print(f"{'ms':22} {'numpy':>9} {'numba':>9} {'jute':>9} {'first run':>10}  speed against NumPy")
    for name in chosen:
        seconds = race(name, options.rounds, not options.no_numba)
        cells = [f"{1e3 * seconds[key]:9.2f}" if key in seconds else f"{'-':>9}" for key in ("numpy", "numba", "jute")]
        print(
            f"{name:22}",
            *cells,
            f"{1e3 * seconds['first']:10.0f}  {seconds['numpy'] / seconds['jute']:.2f}",
            flush=True,
        )
        for peer in seconds.keys() & {"numpy", "numba"}:
            speeds[PROGRAMS[name][0], peer].append(seconds[peer] / seconds["jute"])
    for (group, peer), ratios in sorted(speeds.items()):
        print(f"{group}: speed {statistics.geometric_mean(ratios):.2f} against {peer}, over {len(ratios)} programs")
    print(f"fallbacks: {jt.stats()['numpy_fallbacks']}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
