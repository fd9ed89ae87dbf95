"""`jt.explain`: the fused graph as text, as Graphviz source and as SVG."""

import gc
import html
import textwrap
from collections import defaultdict
from dataclasses import dataclass

from .. import _core
from .._base.text import printable
from .._core import Var

_Values = list[tuple[int, str]]
_CHARACTER, _LINE, _GAP = 7.3, 16, 36  # In pixels.
_WRAP = 44


@dataclass
class _Box:
    """A kernel, or a value that goes in or comes out."""

    lines: list[str]
    is_kernel: bool
    sources: list[int]


def _names() -> dict[int, str]:
    """Returns the names of values, by id. Only Python's Vars have names, so this searches all of them."""
    return {_core._id_of(x): x.name() for x in gc.get_objects() if type(x) is Var and x.name()}


class Explanation(str):
    """The text that `explain` gives. A notebook shows it as a drawing."""

    _works: list[tuple[str, _Values, _Values]]
    _results: _Values

    def _boxes(self) -> list[_Box]:
        names = _names()
        boxes: list[_Box] = []
        makers: dict[int, int] = {}

        def add(lines: list[str], is_kernel: bool, sources: list[int]) -> int:
            wrapped = [part for line in lines for part in textwrap.wrap(printable(line), _WRAP)]
            boxes.append(_Box(wrapped, is_kernel, sources))
            return len(boxes) - 1

        for name, reads, writes in self._works:
            for value, kind in reads:
                if value not in makers:
                    makers[value] = add([names.get(value, ""), kind], False, [])
            kinds = dict.fromkeys(kind for _, kind in writes)
            kernel = add([name, *kinds], True, sorted({makers[value] for value, _ in reads}))
            makers.update({value: kernel for value, _ in writes})
        for value, kind in self._results:
            add([names.get(value, "result"), kind], False, [makers[value]] if value in makers else [])
        return boxes

    def to_dot(self) -> str:
        """The kernels and the values between them, in Graphviz's language."""
        lines = ["digraph jute {", '  node [fontname="monospace", shape=box];']
        for number, box in enumerate(self._boxes()):
            # Graphviz reads entities and backslashes even inside quotes.
            label = "\\n".join(html.escape(line).replace("\\", "\\\\") for line in box.lines)
            lines.append(f'  n{number} [label="{label}", style={"filled" if box.is_kernel else "rounded"}];')
            lines += [f"  n{source} -> n{number};" for source in box.sources]
        return "\n".join([*lines, "}\n"])

    def to_svg(self) -> str:
        """The same drawing, which needs no Graphviz."""
        boxes = self._boxes()
        frames = _frames(boxes)
        edges, shapes = [], []
        for box, (x, y, width, height) in zip(boxes, frames, strict=True):
            for left, top, across, down in (frames[source] for source in box.sources):
                start, end, bend = left + across / 2, x + width / 2, y - _GAP / 2
                edges.append(f'<path d="M{start:.0f} {top + down}C{start:.0f} {bend} {end:.0f} {bend} {end:.0f} {y}"/>')
            style = 'fill="#dbe9f6"' if box.is_kernel else 'fill="#fff" rx="10"'
            shapes.append(f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" stroke="#567" {style}/>')
            for row, line in enumerate(box.lines, 1):
                shapes.append(f'<text x="{x + width / 2:.0f}" y="{y + row * _LINE}">{html.escape(line)}</text>')
        right = max((x + width for x, _, width, _ in frames), default=0) + 1
        bottom = max((y + height for _, y, _, height in frames), default=0) + 1
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{right:.0f}" height="{bottom}" font-family="monospace" '
            f'font-size="12" text-anchor="middle"><g fill="none" stroke="#789">{"".join(edges)}</g>'
            f"{''.join(shapes)}</svg>"
        )

    _repr_svg_ = to_svg


def _frames(boxes: list[_Box]) -> list[tuple[float, int, float, int]]:
    """Returns each box's x, y, width and height. A box lies below its sources, an input just above its first reader."""
    levels = [0] * len(boxes)
    for number, box in enumerate(boxes):
        levels[number] = max((levels[source] + 1 for source in box.sources), default=0)
    for number in reversed(range(len(boxes))):
        for source in boxes[number].sources:
            if not boxes[source].sources:
                levels[source] = min(levels[source] or len(boxes), levels[number] - 1)
    rows = defaultdict(list)
    for number, level in enumerate(levels):
        rows[level].append(number)

    widths = [max(map(len, box.lines)) * _CHARACTER + 16 for box in boxes]
    heights = [len(box.lines) * _LINE + 8 for box in boxes]
    spans = {level: sum(widths[number] + _LINE for number in row) for level, row in rows.items()}
    frames, y = {}, 1
    for level, row in sorted(rows.items()):
        x = (max(spans.values()) - spans[level]) / 2 + 1
        for number in row:
            frames[number] = (x, y, widths[number], heights[number])
            x += widths[number] + _LINE
        y += max(heights[number] for number in row) + _GAP
    return [frames[number] for number in range(len(boxes))]


def explain(*vars: Var) -> Explanation:
    """The kernels that the Vars would take, their source, and why each boundary is there. Nothing is run.

    The result is a str that also has `to_dot()` and `to_svg()`.
    """
    explanation = Explanation(_core._explain(*vars))
    explanation._works = _core._outline(vars)
    explanation._results = [(_core._id_of(x), f"{x.dtype}{list(x.shape)}") for x in vars]
    return explanation
