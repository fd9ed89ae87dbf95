"""Programs that take each path of the CUDA schedules. Each is a generator of Vars or tuples of them, and every item is
synced by itself. Shapes of one class share a kernel, so many sizes cost no more compiling than one."""

import operator

import numpy as np

import jute as jt

INF, NAN = float("inf"), float("nan")


def noise(*shape, seed=0, dtype="float32"):
    rng = np.random.default_rng([seed, *shape])
    data = rng.standard_normal(shape) if "float" in dtype else rng.integers(-100, 100, shape)
    if dtype == "bfloat16":  # NumPy has none.
        return jt.array(data, dtype).sync()
    return jt.array(data.astype(dtype), dtype)


def ids(count, *shape, seed=0):
    return jt.array(np.random.default_rng(seed).integers(0, count, shape, dtype=np.int32))


def softmax(x):
    weights = (x - x.max(-1, keepdims=True)).exp()
    return weights / weights.sum(-1, keepdims=True)


def normalized(x, axes):
    centred = x - x.mean(axes, keepdims=True)
    return centred / ((centred * centred).mean(axes, keepdims=True) + 1e-5).sqrt()


def packs_and_single_points():
    for count in (8, 1001, 4096, 5000):
        yield noise(count) * 2 + noise(count, seed=1)
    for start in range(5):
        yield noise(3000)[start : start + 2048] + 1
    for shape in ((7, 12), (33, 35), (300, 8)):
        yield noise(*shape) + noise(shape[1]) * noise(shape[0], 1)
    yield noise(50, 3) * noise(50, 1)
    yield noise(1) + 1


def moves():
    for rows, columns in ((9, 12), (21, 35)):
        x = noise(rows, columns)
        yield jt.nn.pad(x, (0, 0, 2, 1)) + 1
        yield x.reindex([rows + 2, columns * 2], ["(i0-3)/5+1", "(i1-7)%11"], 3)
        yield x[ids(rows, 70)] * 2
        for _ in range(3):
            x = (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) * 0.2
        yield x


def transposes():
    for rows, columns in ((5, 6), (32, 64), (33, 95), (70, 7)):
        yield noise(rows, columns) + noise(columns, rows, seed=1).t()
        first, second = noise(2, columns, rows, dtype="float64"), noise(2, columns, rows, dtype="int8")
        yield first.permute(0, 2, 1) * second.permute(0, 2, 1)


def row_reductions():
    for shape in ((3, 5), (300, 8), (70, 100), (9, 1001), (5, 2048), (2, 40_000), (2, 10_001)):
        x = noise(*shape)
        yield x.sum(1) / shape[1], x.max(1)
    for count in (5, 4096, 70_001):
        yield noise(count, dtype="int64").sum()
    for shape in ((6, 5, 8), (70, 6, 301)):
        yield noise(*shape).mean((0, 2))


def column_reductions():
    for shape in ((5, 6), (7, 1200), (300, 8), (200, 130), (9000, 12), (3000, 7)):
        x = noise(*shape)
        yield x.mean(0), (x * x).mean(0), x + 1
    yield noise(3, 500, 20, dtype="int8").min(1)
    yield (noise(9000, 3) > 3.5).any(0)
    for count in (40, 301):
        delta = noise(count, 1, 3) - noise(1, count + 8, 3)
        yield (delta * delta).sum(2).min(1)


def rows_on_chip():
    # The last two pass 48 KB of shared memory, and then all that there is.
    for shape in ((300, 5), (70, 12), (9, 100), (11, 257), (3, 4096), (2, 16_384), (2, 30_001)):
        yield softmax(noise(*shape))
    yield softmax(noise(1, 700))
    yield normalized(noise(19, 200, dtype="float16"), (1,))


def sums_over_rows():
    for rows, columns in ((2, 8), (100, 36), (41, 257), (300, 2052), (3, 13_000)):
        x, weight, shift = noise(rows, columns), noise(columns), noise(columns, seed=1)
        loss = ((normalized(x, (1,)) * weight + shift) * noise(rows, columns, seed=1)).mean()
        yield loss, *jt.grad(loss * columns, [x, weight, shift])
    for rows in (3, 600):
        yield jt.nn.cross_entropy_loss(noise(rows, 10), ids(10, rows))


def rows_that_no_team_takes():
    yield softmax(noise(2, 140_000))
    yield normalized(noise(5, 6, 7, 8), (0, 2, 3))


def scatters():
    def scattered(x, combine, count=7):
        places = ids(count + 2, x.shape[0]) - 1
        return x.reindex_reduce(combine, [count, x.shape[1]], ["@e0(i0)", "i1"], extras=[places])

    for columns in (8, 9):
        yield scattered(noise(300, columns), "add")
        yield scattered(noise(300, columns, dtype="float16"), "void", 200)
    for dtype, combine in [
        ("float32", "maximum"),
        ("float64", "multiply"),
        ("int64", "minimum"),
        ("int32", "add"),
        ("uint32", "bitwise_xor"),
        ("int16", "add"),
        ("uint8", "maximum"),
        ("bool", "logical_and"),
    ]:
        yield scattered(noise(60, 9, dtype=dtype), combine)
    x = noise(40, 12)
    x[ids(40, 30)] = 5
    x[3:9, 4:] += 1
    yield x


def many_tensors():
    yield tuple(noise(size) - 0.1 * noise(size, seed=1) for size in [*range(2, 130), 3000, 4100])


def pairs(values, dtype):
    first, second = np.meshgrid(np.array(values).astype(dtype), np.array(values).astype(dtype))
    return jt.array(first.ravel(), dtype), jt.array(second.ravel(), dtype)


def integer_primitives():
    functions = [operator.add, operator.mul, operator.floordiv, operator.mod, operator.pow, operator.lshift]
    functions += [operator.rshift, operator.lt, jt.maximum, lambda a, b: (~a - b).abs(), lambda a, b: a + 1 > a]
    for dtype in ("int8", "uint16", "int32", "uint64"):
        limits = np.iinfo(dtype)
        small = np.array([-7, -2, -1, 0, 1, 2, 3, 7, 8, 31, 32, 64]).astype(dtype)
        a, b = pairs([*small, np.dtype(dtype).type(limits.min), np.dtype(dtype).type(limits.max)], dtype)
        yield tuple(function(a, b) for function in functions)


def float_primitives():
    unary = "floor ceil round abs sqrt cbrt exp expm1 log log1p sigmoid erf erfc erfinv lgamma sin cos tan asin acos"
    unary += " atan sinh cosh tanh asinh acosh atanh"
    binary = [operator.floordiv, operator.mod, operator.pow, jt.maximum, jt.minimum, jt.atan2, jt.hypot, jt.fmod]
    for dtype in ("float32", "float64"):
        a, b = pairs([-INF, -7.5, -1, -0.3, -0.0, 0, 0.5, 1, 2.5, 9, INF, NAN], dtype)
        yield *(getattr(jt, name)(a) for name in unary.split()), *(function(a, b) for function in binary)


def conversions():
    edges = [
        NAN,
        INF,
        -INF,
        -1e30,
        1e30,
        -(2.0**31),
        2.0**31,
        2.0**32,
        2.0**63,
        -1.9,
        300.7,
        65519.9,
        65520,
        6e-8,
        1e-40,
    ]
    x = jt.array(np.array([*edges, 1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40]), "float64")
    dtypes = ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float16", "bfloat16"]
    yield tuple(y.cast(dtype) for y in (x, x.float32()) for dtype in dtypes)
    for dtype in ("float16", "bfloat16"):
        y = noise(64, dtype=dtype)
        yield (y * y + y) * 0.3


def random_bits():
    jt.set_global_seed(5)
    yield jt.rand(30, 40), jt.randint(0, 1000, (1001,))


CASES = [
    packs_and_single_points,
    moves,
    transposes,
    row_reductions,
    column_reductions,
    rows_on_chip,
    sums_over_rows,
    rows_that_no_team_takes,
    scatters,
    many_tensors,
    integer_primitives,
    float_primitives,
    conversions,
    random_bits,
]
# These round nowhere that the two back ends may differ.
EXACT = [packs_and_single_points, moves, transposes, many_tensors, conversions, random_bits]


def results_of(case):
    arrays = []
    for item in case():
        results = list(item) if isinstance(item, tuple) else [item]
        jt.sync(results)
        arrays += [result.numpy() for result in results]
    return arrays
