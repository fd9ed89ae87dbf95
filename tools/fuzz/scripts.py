"""A random program as a script that checks itself.

Each value has three names: `v3` is jute's, `a3` is NumPy's, and `t3` is NumPy's derivative of it in one random
direction. Floats only ever hold small whole numbers, so every order of summing gives the same bits in every dtype, and
results are compared exactly.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, *FLOATS, *["float32"] * 5, "float64", "int32"]
# Around the vector widths, and the limit up to which a size is compiled in.
SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 70, 130, 300]
MOST_ELEMENTS = 150_000
# Its square is exact in bfloat16, and MOST_ELEMENTS of it sum exactly in float32.
LARGEST = 15

PRELUDE = '''\
import tempfile

import numpy as np
import jute as jt
from rewrites import check_rewrite  # It lies beside the fuzzer.


def data(seed, shape, dtype="float64"):
    low, high = (0, 2) if dtype == "bool" else (0, 10) if dtype[0] == "u" else (-9, 10)
    return np.random.default_rng(seed).integers(low, high, shape).astype("float64" if "float" in dtype else dtype)


def fit(a, dtype):
    """`a` as `dtype` holds it. Floats stay float64."""
    a = np.atleast_1d(a)
    if dtype == "bfloat16":
        bits = a.astype("float32").view("uint32")
        a = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view("float32")
    else:
        a = a.astype(dtype)
    return a.astype("float64") if "float" in dtype else a


def put(a, key, b, combine=None):
    a = a.copy()
    a.__setitem__(key, b) if combine is None else combine.at(a, key, b)
    return a


def put_through(a, keys, b):
    """A copy of `a` after `a[keys[0]][keys[1]]... = b`."""
    view = a = a.copy()
    for key in keys[:-1]:
        view = view[key]
    view[keys[-1]] = b
    return a


def mapped(loops, indexed, strings):
    """Where the index strings lead from each point of `loops` at which they are in range, and those points."""
    grid = {f"i{axis}": values for axis, values in enumerate(np.indices(loops))}
    indices = [eval(text.replace("/", "//"), grid) for text in strings]
    inside = np.logical_and.reduce([(index >= 0) & (index < size) for index, size in zip(indices, indexed)])
    return tuple(index[inside] for index in indices), inside


def reindex(a, shape, strings, fill):
    indices, inside = mapped(shape, a.shape, strings)
    return put(np.full(shape, fill, a.dtype), inside, a[indices])


def reindex_add(a, shape, strings):
    indices, inside = mapped(a.shape, shape, strings)
    return put(np.zeros(shape, a.dtype), indices, a[inside], np.add)


def captured(function, decoys, leaves):
    """The results of a replay, after a trace on other data."""
    function = jt.capture(function)
    jt.sync(function(*decoys()))
    return function(*leaves)


def exported(function, decoys, leaves):
    with tempfile.NamedTemporaryFile() as file:
        jt.export(function, file.name, [tuple(decoys())], "native")
        return jt.load_function(file.name)(*leaves)


def check(v, a):
    np.testing.assert_array_equal(v.numpy().astype(a.dtype), a, strict=True)


def check_slope(gradients, directions, slopes, steepest):
    """A tie's share of a maximum is rounded. Its error stays where the gradient cancels, times a slope on the way."""
    terms = np.concatenate([(g.numpy() * t).ravel() for g, t in zip(gradients, directions)])
    rounding = 1e-5 * abs(terms).sum() + 1e-6 * steepest * slopes.size**0.5 + 1e-3
    assert abs(terms.sum() - slopes.sum()) <= rounding, (terms.sum(), slopes.sum())

'''


@dataclass(frozen=True)
class Value:
    number: int
    dtype: str
    shape: tuple[int, ...]
    #: The largest derivative on the way to it. Infinite if a 16-bit float rounds a gradient that passes through it.
    steepest: float

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS


class Script:
    """It runs NumPy's lines as they are written, since later steps depend on shapes and magnitudes.

    A step draws its structure from `choices`, and its numbers from `numbers`. So a program of another `variant` has
    other data, scalars and offsets, which must not make its plan stale. From variant 2 on, its sizes differ too.
    """

    def __init__(self, variant: int) -> None:
        self.variant = variant
        self.lines: list[str] = []
        self.held: list[Value] = []
        self.leaves: list[Value] = []
        self.count = 0
        self.reference: dict[str, Any] = {}
        exec(PRELUDE, self.reference)
        self.begin_step(0)

    def begin_step(self, seed: int) -> None:
        self.choices, self.numbers = random.Random(seed), random.Random(f"{seed} {self.variant}")

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.choices.random() * len(items))]

    def chance(self, probability: float) -> bool:
        return self.choices.random() < probability

    def size(self) -> int:
        size = self.pick(SIZES)
        return size + self.numbers.randrange(4) if self.variant > 1 and size > 4 else size

    def seed(self) -> int:
        return self.numbers.randrange(10_000)

    def run_reference(self, line: str) -> None:
        with np.errstate(all="ignore"):
            exec(line, self.reference)
        self.lines.append(line)

    def define(self, dtype: str, ours: str, numpy: str, slope: str | None = "linear", **operands: Value) -> Value:
        """A new value. In the three expressions, {x} is the operand x, and in `slope` {dx} is its derivative. A
        "linear" slope is `numpy` of the derivatives, and None is zero."""

        def render(expression: str, prefix: str) -> str:
            names = {name: f"{prefix}{value.number}" for name, value in operands.items()}
            return expression.format(**names, **{f"d{name}": f"t{value.number}" for name, value in operands.items()})

        number = self.count = self.count + 1
        self.run_reference(f"a{number} = fit({render(numpy, 'a')}, {dtype!r})")
        if dtype in FLOATS:
            derivative = render(numpy, "t") if slope == "linear" else render(slope or "0", "a")
            self.run_reference(f"t{number} = np.zeros(a{number}.shape) + {derivative}")
        self.lines.append(f"v{number} = {render(ours, 'v')}")
        steepest = 0.0
        if dtype in FLOATS:
            own = np.inf if dtype in FLOATS[:2] else abs(self.reference[f"t{number}"]).max(initial=0)
            steepest = float(np.max([own, *(value.steepest for value in operands.values())]))
        value = Value(number, dtype, self.reference[f"a{number}"].shape, steepest)
        self.held.append(value)
        return self.tamed(value) if value.is_float else value

    def tamed(self, x: Value) -> Value:
        """x, or in its place a remainder of it that is at most LARGEST."""
        if abs(self.reference[f"a{x.number}"].astype("float64")).max(initial=0) <= LARGEST:
            return x
        y = self.define(x.dtype, "{x} % 13", "{x} % 13", "{dx}", x=x)
        self.drop(x)
        return y

    def new(self, shape: Sequence[int], dtype: str) -> Value:
        source = f"data({self.seed()}, {tuple(shape)}, {dtype!r})"
        value = self.define(dtype, f"jt.array({source}, {dtype!r})", source, f"data({self.seed()}, {tuple(shape)})")
        self.leaves.append(value)
        return value

    def drop(self, value: Value) -> None:
        if value in self.held:
            self.held.remove(value)
            self.lines.append(f"del v{value.number}")
        if value in self.leaves:
            self.leaves.remove(value)
            if value.is_float:
                self.cut_direction(value)

    def cut_direction(self, leaf: Value) -> None:
        """A dropped leaf gives no gradient, so the derivatives must be taken again as if it stood still."""
        prefix = f"t{leaf.number} = "
        self.lines = [
            f"{prefix}np.zeros(a{leaf.number}.shape)" if line.startswith(prefix) else line for line in self.lines
        ]

    def make_function(self, form: str) -> None:
        """Moves jute's lines into a function of the leaves, which is called as `form`, a function of the prelude."""
        outside = [line for line in self.lines if re.match(r"[at]\d+ = |v\d+ = jt.array\(data", line)]
        body = [line for line in self.lines if line not in outside and not line.startswith("check")]
        leaves = dict(line.split(" = ", 1) for line in outside if line[0] == "v")
        held = "".join(f"v{value.number}, " for value in self.held)
        last_gradient = [line for line in self.lines[-1:] if line.startswith("check_slope") and form == "captured"]
        self.lines = [
            *outside,
            f"def function({', '.join(leaves)}):",
            *(f"    {line}" for line in (*body, f"return [{held}]")),
            f"decoys = lambda: [{', '.join(leaf.replace('data(', 'data(1 + ') for leaf in leaves.values())}]",
            f"[{held}] = {form}(function, decoys, [{', '.join(leaves)}])",
            *last_gradient,
        ]

    def check(self, value: Value) -> None:
        self.lines.append(f"check(v{value.number}, a{value.number})")

    def text(self) -> str:
        return "\n".join([PRELUDE, *self.lines, ""])
