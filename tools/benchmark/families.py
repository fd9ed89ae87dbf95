"""Families of programs that people write, from which losses.py draws.

A family takes a frontend, a Data source, a function `pick` that chooses among options, and the Sizes.
One size, n, is swept, and another axis keeps the work the same. So equal times mean equal times per element.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from formulas import log_sum_exp, standardized
from frontends import Frontend, Tensor
from workloads import Data, Work

Pick = Callable[[Sequence[Any]], Any]


class Sizes(NamedTuple):
    n: int
    elements: int

    def of(self, pattern: str, times: int = 1) -> list[int]:
        """Reads a pattern such as "* 12 n", in which the star is as large as makes up the elements, `times` over."""
        shape = [{"n": self.n, "2n": 2 * self.n, "*": 1}.get(word) or int(word) for word in pattern.split()]
        shape[pattern.split().index("*")] = max(round(times * self.elements / prod(shape)), 1)
        return shape


Family = Callable[[Frontend, Data, Pick, Sizes], Work]
FAMILIES: dict[str, Family] = {}


def family(fn: Family) -> Family:
    FAMILIES[fn.__name__] = fn
    return fn


def along(x: Tensor, axis: int, part: slice) -> Tensor:
    return x[(slice(None),) * axis + (part,)]


@family
def norm(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    pattern, axis = pick([("* n", 1), ("* n", 1), ("* n", 0), ("n *", 0), ("* n 200", 1), ("* 50 n", 1), ("* n 3", 1)])
    shape = sizes.of(pattern)
    kept = [1 if dim == axis else size for dim, size in enumerate(shape)]
    formulas: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "softmax": lambda x, w: m.exp(x - log_sum_exp(m, x, axis).reshape(kept)),
        "layer norm": lambda x, w: standardized(m, x, axis) * w,
        "unit length": lambda x, w: x / m.sqrt(m.sum(x * x, axis)).reshape(kept),
        "weighted sum": lambda x, w: m.sum(x * w, axis),
        "log-sum-exp": lambda x, w: log_sum_exp(m, x * w, axis),
    }
    formula = formulas[pick(list(formulas))]
    x, w = d.normal(*shape), d.positive(*shape[1:] if pattern[0] == "*" else (sizes.n, 1))
    if pick(["forward", "forward", "gradient"]) == "forward":
        return lambda x, w: [formula(x, w)], [x, w]

    def gradient(x: Tensor, w: Tensor, upstream: Tensor) -> list[Tensor]:
        return list(m.value_and_grad(lambda p: (formula(p[0], w) * upstream).sum(), [x])[1])

    return gradient, [m.trainable(x), w, d.normal(*formula(x, w).shape)]


@family
def permutation(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    pattern, order = pick(
        [
            ("* n", (1, 0)),
            ("n *", (1, 0)),
            ("* 20 20 n", (0, 3, 1, 2)),
            ("* n 20 20", (0, 2, 3, 1)),
            ("2 * 6 n", (0, 2, 1, 3)),
            ("* 10 n", (0, 2, 1)),
        ]
    )
    shape = sizes.of(pattern)
    other = d.normal(*(shape[axis] for axis in order))
    if pick(["scaled", "added"]) == "scaled":
        return lambda x: [m.dense(2 * m.permute(x, order))], [d.normal(*shape)]
    return lambda x, y: [y + m.permute(x, order)], [d.normal(*shape), other]


@family
def halves(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    pattern, order = pick([("* 2n", (0, 1)), ("2 * 6 2n", (0, 2, 1, 3)), ("2 6 * 2n", (0, 1, 2, 3))])
    formulas: dict[str, Callable[[Tensor, Tensor, Tensor], list[Tensor]]] = {
        "rotated": lambda a, b, w: [m.concat([a * w - b, b * w + a], a.ndim - 1)],
        "swapped": lambda a, b, w: [m.concat([-b, a], a.ndim - 1) * m.concat([w, w], 1)],
        "gated": lambda a, b, w: [a * m.sigmoid(b)],
        "apart": lambda a, b, w: [a * w - b, b * w + a],
        "waves": lambda a, b, w: [m.concat([m.sin(a), m.cos(b)], a.ndim - 1)],
    }
    formula, cut = formulas[pick(list(formulas))], pick(["front and back", "front and back", "even and odd"])
    n = sizes.n
    first, second = (slice(0, n), slice(n, None)) if cut == "front and back" else (slice(0, None, 2), slice(1, None, 2))
    shape = sizes.of(pattern)

    def step(x: Tensor, w: Tensor) -> list[Tensor]:
        x = m.permute(x, order)
        return formula(x[..., first], x[..., second], w)

    return step, [d.normal(*shape), d.normal(shape[order[-2]], n)]


@family
def rows(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    formulas: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
        "bias": lambda x, w, s: m.relu(x + w),
        "activation": lambda x, w, s: m.tanh(x * s + w),
        "differences": lambda x, w, s: x[:, 1:] - x[:, :-1],
        "first column": lambda x, w, s: x / (1 + m.abs(x[:, :1])),
        "one more column": lambda x, w, s: m.concat([x, s], 1),
        "rolled": lambda x, w, s: x + m.roll(x, 1, 1),
        "cumsum": lambda x, w, s: m.cumsum(x * w, 1),
        "argmin": lambda x, w, s: m.argmin(x * w, 1),
    }
    formula, (count, n) = formulas[pick(list(formulas))], sizes.of("* n")
    return lambda *inputs: [formula(*inputs)], [d.normal(count, n), d.normal(n), d.normal(count, 1)]


@family
def stencil(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    pattern, axes = pick([("* n", (0, 1)), ("* 40 n", (1, 2)), ("* 40 n", (0, 1)), ("* 30 n", (0, 1, 2))])
    is_periodic, steps = pick(["valid", "periodic"]) == "periodic", pick([1, 2])

    def smoothed(u: Tensor, axis: int) -> Tensor:
        if is_periodic:
            return 0.5 * u + 0.25 * (m.roll(u, 1, axis) + m.roll(u, -1, axis))
        low, middle, high = (along(u, axis, part) for part in (slice(None, -2), slice(1, -1), slice(2, None)))
        return 0.5 * middle + 0.25 * (low + high)

    def step(u: Tensor) -> list[Tensor]:
        for axis in axes * steps:
            u = smoothed(u, axis)
        return [u]

    margins = [0 if is_periodic or axis not in axes else 2 * steps for axis in range(len(pattern.split()))]
    return step, [d.normal(*(size + margin for size, margin in zip(sizes.of(pattern), margins, strict=True)))]


@family
def pairs(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    count, others, coordinates = sizes.of(pick(["* 300 n", "* 10 n", "* n 3", "* n 20"]), times=8)
    size = m.abs if pick(["squared", "absolute"]) == "absolute" else lambda x: x * x
    formulas: dict[str, Callable[[Tensor], Tensor]] = {
        "all": lambda distances: distances,
        "nearest": lambda distances: m.min(distances, 1),
        "which is nearest": lambda distances: m.argmin(distances, 1),
        "density": lambda distances: m.sum(m.exp(-0.1 * distances), 1),
    }
    formula = formulas[pick(list(formulas))]
    inputs = [d.normal(count, coordinates), d.normal(others, coordinates)]
    return lambda a, b: [formula(m.sum(size(a[:, None] - b[None]), 2))], inputs


@family
def matrices(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    formulas: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "times a vector": lambda a, v: m.sum(a * v[:, None, :], 2),
        "a vector times": lambda a, v: m.sum(a * v[:, :, None], 1),
        "quadratic form": lambda a, v: m.sum(v[:, :, None] * a * v[:, None, :], (1, 2)),
        "rank-one update": lambda a, v: a + v[:, :, None] * v[:, None, :],
        "symmetric part": lambda a, v: 0.5 * (a + m.permute(a, (0, 2, 1))),
        "stochastic": lambda a, v: a / m.sum(m.abs(a), 2)[:, :, None],
    }
    formula, shape = formulas[pick(list(formulas))], sizes.of("* n n")
    return lambda a, v: [formula(a, v)], [d.normal(*shape), d.normal(*shape[:2])]


@family
def windows(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    pattern, axes = pick([("* 2 20 2 n", (1, 3)), ("* 2 n 2", (1, 3)), ("* n 30 n", (1, 3)), ("* 7 n", (1,))])
    pool, shape = getattr(m, pick(["mean", "max"])), sizes.of(pattern)
    if pick(["pooled", "less the pool"]) == "pooled":
        return lambda x: [pool(x, axes)], [d.normal(*shape)]
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    return lambda x: [x - pool(x, axes).reshape(kept)], [d.normal(*shape)]


@family
def scatter(m: Frontend, d: Data, pick: Pick, sizes: Sizes) -> Work:
    (edges, n), nodes = sizes.of("* n"), pick([50, 5000])

    def springs(x: Tensor, rows: Tensor, source: Tensor, target: Tensor) -> Tensor:
        delta = x[source] - x[target]
        return m.segment_sum(delta / m.sqrt(1 + m.sum(delta * delta, 1))[:, None], target, nodes)

    formulas: dict[str, Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]] = {
        "gather": lambda x, rows, source, target: x[source] + rows,
        "segment sum": lambda x, rows, source, target: m.segment_sum(rows, target, nodes),
        "messages": lambda x, rows, source, target: m.segment_sum(x[source] * rows, target, nodes),
        "edge scores": lambda x, rows, source, target: m.sum(x[source] * x[target], 1),
        "springs": springs,
    }
    formula = formulas[pick(list(formulas))]
    inputs = [d.normal(nodes, n), d.normal(edges, n), d.ids(nodes, edges), d.ids(nodes, edges)]
    return lambda *inputs: [formula(*inputs)], inputs
