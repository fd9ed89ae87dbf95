"""The format of the operators' table. test_table.py checks each row, and manual.py writes docs/operators.md from them.

    op("nn.glu", X(N, 6), dim=-1, like=F.glu)
    op("nn.gtu", X(N, 6), equals=lambda x: x[:, :3].tanh() * x[:, 3:].sigmoid())

A row is a call. An `Input` among its arguments becomes a Var for jute, and a float64, int64 or bool tensor of PyTorch
for the reference. `like` gets the same arguments as the operator, and `equals` only the inputs.
"""

import dataclasses
import functools
import zlib
from collections.abc import Callable

import numpy as np

import jute as jt

from .tolerance import Scale, allowed_error

# Sizes that vary: a batch, and a row's length.
N, M = "N", "M"
ODD, SINGLE, EMPTY = {N: 3, M: 19}, {N: 1, M: 1}, {N: 0, M: 19}

HALVES, WIDE = ("float16", "bfloat16"), ("float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = HALVES + WIDE
NUMBERS, BITS, ALL = INTEGERS + FLOATS, ("bool", *INTEGERS), ("bool", *INTEGERS, *FLOATS)


@dataclasses.dataclass(frozen=True)
class Input:
    shape: tuple
    draw: Callable  # (generator, shape) gives an array.
    dtype: str | None = None  # By default, the one under test. Only such inputs are differentiated.

    def array(self, sizes, dtype, seed):
        values = self.draw(np.random.default_rng(seed), tuple(sizes.get(size, size) for size in self.shape))
        dtype = self.dtype or dtype
        if dtype == "bool":
            return np.asarray(values) > 0
        if dtype in INTEGERS and not self.dtype:
            values = np.ceil(np.abs(values) if dtype.startswith("u") else values)
        return np.asarray(values).astype("float64" if dtype in FLOATS else "int64")


def X(*shape, low=-3.0, high=3.0, dtype=None):
    """Uniform values. For an integer dtype they are rounded up."""
    return Input(shape, lambda rng, shape: rng.uniform(low, high, shape), dtype)


def Positive(*shape):
    return X(*shape, low=0.2)


def Unit(*shape):
    return X(*shape, low=-0.95, high=0.95)


def Index(*shape, high, low=0):
    """Integers from `low` to `high`, which is left out."""
    return Input(shape, lambda rng, shape: rng.integers(low, high, shape), "int32")


def Mask(*shape):
    return X(*shape, dtype="bool")


def Rows(*rows, dtype=None):
    """The first N of three rows."""
    return Input((N,), lambda rng, shape: np.array(rows)[: shape[0]], dtype)


def Given(values, dtype=None):
    return Input((), lambda rng, shape: np.array(values), dtype)


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    arguments: tuple
    keywords: dict
    like: Callable | None = None
    equals: Callable | None = None
    call: Callable | None = None  # (operator, *arguments, **keywords), where the plain call is not what is compared.
    dtypes: tuple = NUMBERS
    gradient: bool = True
    host: str = ""  # What goes through the host on CUDA, as a phrase for the manual.
    widens: bool = False  # Whether a float result may have another dtype than the inputs.
    scale: Scale | None = None  # For a result whose terms cancel. See tolerance.py.
    sizes: tuple = (ODD, SINGLE, EMPTY)

    @property
    def operator(self):
        return resolve(self.name)

    @property
    def inputs(self):
        found = []
        substitute((self.arguments, self.keywords), found.append)
        return found

    @property
    def is_differentiable(self):
        return self.gradient and "float64" in self.dtypes

    @property
    def seed(self):
        return zlib.crc32(self.name.encode())

    def arrays(self, sizes, dtype):
        return [given.array(sizes, dtype, [self.seed, index]) for index, given in enumerate(self.inputs)]

    def apply(self, function, values, sizes):
        """Calls `function` with the row's arguments, and with `values` for its inputs."""
        remaining = iter(values)
        arguments, keywords = substitute((self.arguments, self.keywords), lambda _: next(remaining), sizes)
        return function(*arguments, **keywords)

    def run(self, values, sizes, operator=None):
        operator = operator or self.operator
        return listed(self.apply(functools.partial(self.call, operator) if self.call else operator, values, sizes))

    def reference(self, tensors, sizes):
        return listed(self.apply(self.like, tensors, sizes) if self.like else self.equals(*tensors))

    def allowed_error(self, expected, index, tensors, sizes, dtypes):
        """For each element of the result of that index."""
        if self.scale is None:
            return allowed_error(expected, dtypes)
        scales = listed(self.scale.of(lambda inputs: self.reference(inputs, sizes), tensors))
        return allowed_error(expected, dtypes, scales[index], self.scale.tolerance)


def op(name, *arguments, **keywords):
    """A Row. The keywords that are none of its fields go to the operator."""
    fields = {field.name: keywords.pop(field.name) for field in dataclasses.fields(Row) if field.name in keywords}
    return Row(name, arguments, keywords, **fields)


def resolve(name):
    return functools.reduce(getattr, name.split("."), jt)


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def substitute(value, replace, sizes=ODD):
    if isinstance(value, Input):
        return replace(value)
    if isinstance(value, list | tuple):
        return type(value)(substitute(item, replace, sizes) for item in value)
    if isinstance(value, dict):
        return {key: substitute(item, replace, sizes) for key, item in value.items()}
    return sizes.get(value, value) if isinstance(value, str) else value
