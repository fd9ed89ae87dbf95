"""Reports on the memory and the nodes that are in use."""

import os
from collections import defaultdict
from typing import Any

from .. import _core
from .._base.counters import python_counters
from .._base.text import in_units, printable

__all__ = [
    "display_memory_info",
    "get_max_memory_treemap",
    "liveness_info",
    "number_of_hold_vars",
    "number_of_lived_ops",
    "number_of_lived_vars",
    "stats",
]


def stats() -> dict[str, int]:
    """The running counters of the process: operators, kernels, plans and bytes."""
    return _core.stats() | python_counters


def number_of_hold_vars() -> int:
    """How many values a Var stands for."""
    return _core.stats()["held_nodes"]


def number_of_lived_vars() -> int:
    """How many values the graph holds, computed or pending."""
    return _core.stats()["live_nodes"]


def number_of_lived_ops() -> int:
    """How many operators are being kept for a gradient."""
    return _core.stats()["history_length"]


def liveness_info() -> dict[str, int]:
    """The counts of `number_of_hold_vars` and its kin. One that grows from step to step shows a leak."""
    return {
        "hold_vars": number_of_hold_vars(),
        "lived_vars": number_of_lived_vars(),
        "lived_ops": number_of_lived_ops(),
    }


def display_memory_info() -> None:
    """Prints how much memory tensors take, and the counts of `liveness_info`."""
    stats = _core.stats()
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    print(f"tensors: {in_units(stats['live_bytes'])} now, {in_units(stats['peak_bytes'])} at the peak")
    print(f"machine: {in_units(machine)}")
    print(", ".join(f"{name}: {count}" for name, count in liveness_info().items()))


def _node(name: str, size: int, children: list[dict[str, Any]]) -> dict[str, Any]:
    return {"name": name, "size": size, "children": sorted(children, key=lambda child: -child["size"])}


def _lines(node: dict[str, Any], total: int, indent: str) -> list[str]:
    own = f"{in_units(node['size']):>11} {node['size'] / total:6.1%}  {indent}{printable(node['name'])}"
    return [own, *[line for child in node["children"] for line in _lines(child, total, indent + "  ")]]


def get_max_memory_treemap(build_by: int = 0, do_print: bool = True) -> tuple[dict[str, Any], str]:
    """Which lines held memory when most was in use, while `flags.profile_memory_enable` was set.

    Gives a tree of dicts with `name`, `size` and `children`, and the same as text. With `build_by=1`, the lines are
    grouped by their files.
    """
    if build_by not in (0, 1):
        raise ValueError(f"get_max_memory_treemap: build_by is {build_by}; expected 0 or 1")
    by_site, intermediates, total = _core._memory_peak()
    if total == 0:
        raise RuntimeError("get_max_memory_treemap: run the work under jt.flag_scope(profile_memory_enable=1) first")
    parts = [_node(site, size, []) for site, size in by_site.items() if site]
    if build_by == 1:
        files = defaultdict(list)
        for part in parts:
            files[part["name"].rpartition(":")[0]].append(part)
        parts = [_node(file, sum(line["size"] for line in lines), lines) for file, lines in files.items()]
    rest = total - intermediates - sum(part["size"] for part in parts)
    others = {"intermediates of the running sync": intermediates, "arrays, and values recorded earlier": rest}
    tree = _node("peak", total, parts + [_node(name, size, []) for name, size in others.items() if size > 0])
    text = "\n".join(_lines(tree, total, ""))
    if do_print:
        print(text)
    return tree, text
