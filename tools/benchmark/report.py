"""Turns the rows of `tools/race --cold --json ROWS` into the tables and the plot of docs/performance.md.

The tables go to stdout. The plot needs matplotlib, which .venv-race has.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

Row = dict[str, Any]

NAMES = {"jute": "jute", "torch": "PyTorch", "inductor": "torch.compile", "jax": "jax.jit"}
COMPILERS = "jute", "inductor", "jax"
COLOURS = {"torch": "#999999", "inductor": "#d55e00", "jax": "#0072b2"}


def line(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*titles: str) -> list[str]:
    return [line(*titles), "|---" + "|--:" * (len(titles) - 1) + "|"]


def digits(value: float) -> str:
    """Three significant ones, and no exponent."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def share(row: Row) -> str:
    """A race on a GPU has none."""
    return "{share:.0%} {bound}".format(**row["limit"]) if "limit" in row else ""


def machine(rows: list[Row]) -> str:
    limits = [row["limit"] for row in rows if "limit" in row]
    if not limits:
        return ""
    least, most = (pick(limit["gigabytes_per_s"] for limit in limits) for pick in (min, max))
    peak = median(limit["gigaflops"] for limit in limits)
    return f"The peak was {peak:.0f} GFLOP/s, and the bandwidth from {least:.0f} to {most:.0f} GB/s."


def times(rows: list[Row]) -> list[str]:
    table = header("Workload", *NAMES.values(), "Speed", "Of limit", *(f"First: {NAMES[name]}" for name in COMPILERS))
    for row in rows:
        steps = (digits(row["ms"][name]) for name in NAMES)
        firsts = (f"{row['first_s'][name]:.2f}" for name in COMPILERS)
        table.append(line(f"`{row['workload']}`", *steps, f"{row['speed']:.2f}", share(row), *firsts))
    return table


def summary(groups: dict[str, list[Row]]) -> list[str]:
    peers = COMPILERS[1:]
    table = header("Group", "Workloads", "Speed", "Median", "Worst", *(f"First step: {NAMES[name]}" for name in peers))
    for group, rows in groups.items():
        speeds = [row["speed"] for row in rows]
        firsts = (geometric_mean(row["first_s"][name] / row["first_s"]["jute"] for row in rows) for name in peers)
        figures = geometric_mean(speeds), median(speeds), min(speeds), *firsts
        table.append(line(group, len(rows), *map(digits, figures)))
    return table


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib import pyplot

    # Text stays text, and equal rows give an equal file.
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "jute", "font.size": 9})
    figure, panels = pyplot.subplots(1, 2, sharey=True, figsize=(9, 1 + 0.19 * len(rows)), layout="constrained")
    workloads = [row["workload"] for row in rows]
    measures = ("ms", "A step", COLOURS), ("first_s", "The first step, from empty caches", COMPILERS[1:])
    for panel, (measure, title, peers) in zip(panels, measures, strict=True):
        for name in peers:
            ratios = [row[measure][name] / row[measure]["jute"] for row in rows]
            panel.plot(ratios, workloads, "o", markersize=4, color=COLOURS[name], label=NAMES[name])
        panel.axvline(1, color="black", linewidth=1)
        panel.set(title=title, xscale="log", xlabel="Time over jute's: right of the line, jute is ahead")
        panel.set_ylim(len(rows), -1)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.minorticks_off()
        panel.grid(color="#eeeeee")
    figure.legend(handles=panels[0].get_lines()[: len(COLOURS)], loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    rows = [row for path in options.rows for row in json.loads(path.read_text())]
    if lacking := [row["workload"] for row in rows if NAMES.keys() - row["ms"].keys()]:
        parser.error(f"not all of {', '.join(NAMES)} finished {', '.join(lacking)}")
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["group"], []).append(row)
    print(*summary(groups), "", machine(rows), sep="\n")
    for group, members in groups.items():
        print(f"\n### {group}\n", *times(members), sep="\n")
    if options.plot:
        plot([row for members in groups.values() for row in members], options.plot)


if __name__ == "__main__":
    main()
