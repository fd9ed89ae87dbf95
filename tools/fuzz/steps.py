"""The steps that random programs are made of. Each takes any value, and does nothing where it cannot apply. So any
list of steps is a program, which is what makes shrinking easy."""

import math
from collections.abc import Callable

import numpy as np
from rewrites import REWRITES
from scripts import DTYPES, MOST_ELEMENTS, Script, Value

Step = Callable[[Script, Value], object]
STEPS: list[Step] = []


def step(weight: int = 1) -> Callable[[Step], Step]:
    def register(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return register


def first_value(s: Script) -> Value:
    shape = [s.size() for _ in range(s.pick([1, 2, 2, 2, 3, 3, 4, 4]))]
    while math.prod(shape) > MOST_ELEMENTS // 3:
        shape[shape.index(max(shape))] //= 4
    if s.chance(0.02):
        shape = [17_000 + s.size(), s.pick([2, 3, 7])]  # Columns too long to be rows of a kernel.
    if s.chance(0.02):
        shape[s.pick(range(len(shape)))] = 0
    return s.new(shape, s.pick(DTYPES))


def partner(s: Script, shape: tuple[int, ...], dtype: str) -> Value:
    """A value that broadcasts to `shape`."""
    fitting = [
        y
        for y in s.held
        if y.dtype == dtype
        and len(y.shape) <= len(shape)
        and all(m in (1, n) for m, n in zip(y.shape[::-1], shape[::-1], strict=False))
    ]
    if s.chance(0.7) and fitting:
        return s.pick(fitting)
    return s.new([size if s.chance(0.6) else 1 for size in shape[s.pick(range(len(shape))) :]], dtype)


def some_axes(s: Script, x: Value) -> tuple[int, ...]:
    return tuple(axis for axis in range(len(x.shape)) if s.chance(0.4)) or (len(x.shape) - 1,)


def some_key(s: Script, shape: tuple[int, ...]) -> str:
    def one(size: int) -> str:
        length = s.pick(range(1, size + 1))
        start = s.numbers.randrange(size - length + 1)
        return s.pick([":", ":", ":", f"{start}:{start + length}", f"{start % 2 % size}::2", "::-1", f"{start - 1}"])

    return ", ".join(one(size) if size else ":" for size in shape)


def same(s: Script, x: Value, expression: str, slope: str | None = "linear", **others: Value) -> Value:
    """For what both libraries write alike."""
    return s.define(x.dtype, expression, expression, slope, x=x, **others)


@step(3)
def unary(s: Script, x: Value) -> Value:
    k = s.numbers.randrange(2, 6)
    if x.dtype == "bool":
        return s.define("bool", "{x}.logical_not()", "~{x}", x=x)
    if not x.is_float:
        return same(s, x, s.pick([f"{{x}} // {k}", f"{{x}} % {k} - {{x}}", f"{{x}} ^ {k}", f"{{x}} * 9 << {k}"]))
    forms = [
        (f"{{x}} * {k} - 1", f"{{x}} * {k} - 1", f"{{dx}} * {k}"),
        ("{x}.abs()", "abs({x})", "np.where({x} < 0, -{dx}, {dx})"),
        ("jt.nn.relu({x})", "np.maximum({x}, 0)", "({x} > 0) * {dx}"),
        ("({x}.tanh() * 8).round()", "np.round(np.tanh({x}) * 8)", None),
        ("({x}.sigmoid() * 8).round()", "np.round(8 / (1 + np.exp(-{x})))", None),
        ("({x}.abs().sqrt() * 2).floor()", "np.floor(np.sqrt(abs({x})) * 2)", None),
    ]
    return s.define(x.dtype, *s.pick(forms), x=x)


@step(5)
def binary(s: Script, x: Value) -> Value:
    y = partner(s, x.shape, x.dtype)
    if x.dtype == "bool":
        return same(s, x, s.pick(["{x} & {y}", "{y} | {x}", "{x} ^ {y}"]), y=y)
    forms = [
        ("{x} + {y}", "{x} + {y}", "linear"),
        ("{y} - {x}", "{y} - {x}", "linear"),
        ("{x} * {y}", "{x} * {y}", "{dx} * {y} + {x} * {dy}"),
        ("jt.maximum({x}, {y})", "np.maximum({x}, {y})", "np.where({x} > {y}, {dx}, {dy})"),
    ]
    return s.define(x.dtype, *s.pick(forms), x=x, y=y)


@step()
def select(s: Script, x: Value) -> Value:
    y = partner(s, x.shape, x.dtype)
    test = s.pick(["{x} != {y}", "{x} < {y}", "{y} >= {x}"])
    mask = s.define("bool", test, test, x=x, y=y) if s.chance(0.5) else partner(s, x.shape, "bool")
    expressions = "jt.where({m}, {y}, {x})", "np.where({m}, {y}, {x})", "np.where({m}, {dy}, {dx})"
    return s.define(x.dtype, *expressions, x=x, y=y, m=mask)


def opaque(s: Script, x: Value) -> Value:
    """A copy by an opaque node, so that the Program is cut into waves."""
    if x.dtype == "bfloat16":  # NumPy has none.
        return x
    forward, backward = (f'lambda np, d: np.copyto(d["outputs"][0], d{key})' for key in ('["inputs"][0]', '["dout"]'))
    return s.define(x.dtype, f"jt.numpy_code({{x}}.shape, {{x}}.dtype, [{{x}}], {forward}, [{backward}])", "{x}", x=x)


@step(2)
def cast(s: Script, x: Value) -> Value:
    dtype = s.pick(DTYPES)
    if "float" in dtype and x.dtype != "bool":
        x = s.tamed(x)
    if x.is_float and dtype[0] == "u":
        x = s.define(x.dtype, "{x}.abs()", "abs({x})", "np.where({x} < 0, -{dx}, {dx})", x=x)
    return s.define(dtype, f"{{x}}.cast({dtype!r})", "{x}", "linear" if x.is_float else None, x=x)


def reduced(s: Script, x: Value, keep: bool) -> Value:
    axes = some_axes(s, x)
    where, back = f"({axes}, keepdims={keep})", f".cast({x.dtype!r})"
    if x.dtype == "bool":
        return same(s, x, "{x}." + s.pick(["any", "all"]) + where)
    # float16 could overflow.
    if s.chance(0.6) and (x.dtype != "float16" or x.size < 4000):
        return s.define(x.dtype, f"{{x}}.sum{where}{back}", f"{{x}}.sum{where}", x=x)
    if x.size == 0:
        return x
    name = s.pick(["max", "min"])
    ties = f"({{x}} == {{x}}.{name}({axes}, keepdims=True))"
    slope = f"({ties} * {{dx}}).sum{where} / {ties}.sum{where}"
    return same(s, x, f"{{x}}.{name}{where}", slope)


@step(2)
def reduce(s: Script, x: Value) -> Value:
    return reduced(s, x, s.chance(0.5))


@step(4)
def normalize(s: Script, x: Value) -> Value:
    y = reduced(s, x, True)
    return same(s, x, "{x} ^ {y}" if x.dtype == "bool" else "{x} - {y}", y=y) if x in s.held else y


@step(2)
def reshape(s: Script, x: Value) -> Value:
    shape, left = [], x.size
    for _ in range(s.pick(range(4)) if left else 0):
        shape.append(s.pick([size for size in range(1, min(left, 400) + 1) if left % size == 0]))
        left //= shape[-1]
    return same(s, x, f"{{x}}.reshape({[*shape, left]})")


@step(2)
def permute(s: Script, x: Value) -> Value:
    order = s.choices.sample(range(len(x.shape)), len(x.shape))
    return s.define(x.dtype, f"{{x}}.permute({order})", f"{{x}}.transpose({order})", x=x)


@step(2)
def subscript(s: Script, x: Value) -> Value:
    return same(s, x, f"{{x}}[{some_key(s, x.shape)}]")


@step(2)
def assign(s: Script, x: Value) -> Value | None:
    """In place, and mostly on the only handle, so that the planner may overwrite the buffer."""
    key = some_key(s, x.shape)
    shape = eval(f"np.broadcast_to(0, {x.shape})[{key}].shape", {"np": np})
    if not shape:
        return None
    y = partner(s, shape, x.dtype) if s.chance(0.7) else same(s, x, f"{{x}}[::-1][{key}]")
    result = s.define(x.dtype, "{x}.clone()", f"put({{x}}, np.s_[{key}], {{y}})", x=x, y=y)
    s.lines.append(f"v{result.number}[{key}] = v{y.number}")
    if s.chance(0.7):
        s.drop(x)
    return result


@step()
def stencil(s: Script, x: Value) -> None:
    axis = s.pick(range(len(x.shape)))
    for _ in range(s.pick([1, 2, 3])):
        if x.shape[axis] > 2 and x.dtype != "bool":
            low, middle, high = (f"{{x}}[{':, ' * axis}{part}]" for part in (":-2", "1:-1", "2:"))
            x, used = same(s, x, f"{low} - {middle} + {high}"), x
            s.drop(used)


@step()
def blur(s: Script, x: Value) -> None:
    """Padded, over the last two axes, so that any others are a batch of images."""
    if len(x.shape) < 2 or x.dtype == "bool":
        return
    widths = f"{[(0, 0)] * (len(x.shape) - 2) + [(1, 1)] * 2}"
    for _ in range(s.pick([1, 2, 3])):
        padded = s.define(x.dtype, "jt.nn.pad({x}, (1, 1, 1, 1))", f"np.pad({{x}}, {widths})", x=x)
        s.drop(x)
        taps = [f"{{x}}[..., {s.pick([':-2', '1:-1', '2:'])}, {s.pick([':-2', '1:-1', '2:'])}]" for _ in range(4)]
        x = same(s, padded, "{} + {} - {} + {}".format(*taps))
        s.drop(padded)


@step()
def roll(s: Script, x: Value) -> Value:
    how = f"({{x}}, {s.numbers.randrange(-3, 4)}, {s.pick(range(len(x.shape)))})"
    return s.define(x.dtype, f"jt.roll{how}", f"np.roll{how}", x=x)


@step()
def components(s: Script, x: Value) -> Value | None:
    """Takes a few indices of the last axis apart, and stacks them again."""
    if len(x.shape) < 2 or not 0 < 4 * x.size <= MOST_ELEMENTS * x.shape[-1]:
        return None
    parts = ", ".join(f"{{x}}[..., {s.pick(range(x.shape[-1]))}]" for _ in range(s.pick([2, 3, 4])))
    return s.define(x.dtype, f"jt.stack([{parts}], -1)", f"np.stack([{parts}], -1)", x=x)


@step()
def pairs(s: Script, x: Value) -> Value | None:
    """Each row against each row of another value."""
    count = s.size()
    if len(x.shape) < 2 or x.dtype in ("bool", "float16") or not 0 < x.size * count <= MOST_ELEMENTS:
        return None
    y = s.new([*(x.shape[:-2] if s.chance(0.5) else ()), count, x.shape[-1]], x.dtype)
    differences = same(s, x, "{x}[..., None, :] - {y}[..., None, :, :]", y=y)
    total = s.define(x.dtype, f"{{x}}.sum(-1).cast({x.dtype!r})", "{x}.sum(-1)", x=differences)
    s.drop(differences)
    return total


@step()
def concat(s: Script, x: Value) -> Value | None:
    if 3 * x.size > MOST_ELEMENTS:
        return None
    y, axis = s.new(x.shape, x.dtype), s.pick(range(len(x.shape)))
    parts = f"([{{x}}, {{y}}, {{x}}], {axis})"
    return s.define(x.dtype, f"jt.concat{parts}", f"np.concatenate{parts}", x=x, y=y)


@step()
def gather(s: Script, x: Value) -> Value | None:
    axis, count = s.pick(range(len(x.shape))), s.size()
    if x.size == 0 or x.size // x.shape[axis] * count > MOST_ELEMENTS:
        return None
    ids = f"np.random.default_rng({s.seed()}).integers(-{x.shape[axis]}, {x.shape[axis]}, {count})"
    return same(s, x, f"{{x}}[{':, ' * axis}{ids}]")


@step()
def scatter(s: Script, x: Value) -> Value | None:
    count = s.size()
    if x.size == 0 or x.dtype in ("bool", "float16") or x.size // x.shape[0] * count > MOST_ELEMENTS:
        return None
    ids = f"np.random.default_rng({s.seed()}).integers(0, {count}, {x.shape[0]})"
    shape, strings = [count, *x.shape[1:]], ["@e0(i0)", *(f"i{axis}" for axis in range(1, len(x.shape)))]
    ours = f"{{x}}.reindex_reduce('add', {shape}, {strings}, extras=[jt.array({ids})]).cast({x.dtype!r})"
    return s.define(x.dtype, ours, f"put(np.zeros({shape}, {{x}}.dtype), {ids}, {{x}}, np.add)", x=x)


def index_strings(s: Script, loops: int, indexed: int) -> list[str]:
    def one(axis: int) -> str:
        i, j = f"i{min(axis, loops - 1)}", f"i{s.pick(range(loops))}"
        return s.pick([i, i, f"{i}-1", f"{i}+2", f"{i}*2-1", f"{i}/2", f"{i}+{j}-1", f"{j}%3", f"5-{i}", j])

    return [one(axis) for axis in range(indexed)]


def nearby_shape(s: Script, x: Value) -> list[int]:
    shape = [max(size + s.pick([0, 0, 2, -1]), 1) for size in x.shape]
    shape += [3] * (s.chance(0.3) and len(shape) < 4)
    return shape if math.prod(shape) <= MOST_ELEMENTS else list(x.shape)


@step(2)
def reindex(s: Script, x: Value) -> Value:
    shape, fill = nearby_shape(s, x), s.numbers.randrange(2)
    map_ = f"{shape}, {index_strings(s, len(shape), len(x.shape))}"
    expressions = f"{{x}}.reindex({map_}, {fill})", f"reindex({{x}}, {map_}, {fill})", f"reindex({{dx}}, {map_}, 0)"
    return s.define(x.dtype, *expressions, x=x)


@step(2)
def reindex_reduce(s: Script, x: Value) -> Value | None:
    if x.dtype in ("bool", "float16"):
        return None
    shape = nearby_shape(s, x)[: s.pick([1, 2, 3, 4])]
    map_ = f"{shape}, {index_strings(s, len(x.shape), len(shape))}"
    ours = f"{{x}}.reindex_reduce('add', {map_}).cast({x.dtype!r})"
    return s.define(x.dtype, ours, f"reindex_add({{x}}, {map_})", x=x)


@step(2)
def matmul(s: Script, x: Value) -> Value | None:
    columns, depth = s.size(), x.shape[-1]
    if x.dtype == "bool" or len(x.shape) < 2 or not 0 < depth < 280 or x.size // depth * columns > MOST_ELEMENTS:
        return None
    y, product = (s.new([depth, columns], x.dtype), "{x} @ {y}")
    if s.chance(0.3):
        y, product = s.new([columns, depth], x.dtype), "{x} @ {y}.transpose()"
    slope = " + ".join([product.replace("{x}", "{dx}"), product.replace("{y}", "{dy}")])
    return s.define(x.dtype, f"({product}).cast({x.dtype!r})", product, slope, x=x, y=y)


@step()
def scan(s: Script, x: Value) -> Value | None:
    axis = s.pick(range(len(x.shape)))
    if x.dtype in ("bool", "float16"):
        return None
    return s.define(x.dtype, f"{{x}}.cumsum({axis}).cast({x.dtype!r})", f"{{x}}.cumsum({axis})", x=x)


@step()
def sort(s: Script, x: Value) -> Value:
    axis = s.pick(range(len(x.shape)))
    slope = f"np.take_along_axis({{dx}}, np.argsort({{x}}, {axis}, kind='stable'), {axis})"
    return s.define(x.dtype, f"{{x}}.argsort({axis})[1]", f"np.sort({{x}}, {axis})", slope, x=x)


@step(8)
def drop(s: Script, _: Value) -> None:
    if len(s.held) > 1:
        s.drop(s.pick(s.held[:-1]))


@step(2)
def sync(s: Script, _: Value) -> None:
    s.check(s.pick(s.held))


@step(3)
def gradient(s: Script, x: Value) -> None:
    leaves = [leaf for leaf in s.leaves if leaf.is_float]
    if x.is_float and x.steepest < 1e5 and leaves:
        weights, n = f"data({s.seed()}, {x.shape})", x.number
        loss = f"v{n} * jt.array({weights}, {x.dtype!r})"
        targets, directions = (", ".join(f"{prefix}{leaf.number}" for leaf in leaves) for prefix in "vt")
        s.lines.append(f"check_slope(jt.grad({loss}, [{targets}]), [{directions}], t{n} * {weights}, {x.steepest:g})")


def assign_through_views(s: Script, x: Value) -> Value | None:
    """`x[...][...] = y`, through views that may be held or synced, and whose base may be written to meanwhile."""
    keys, shape = [], x.shape
    for _ in range(s.pick([2, 2, 3])):
        keys.append(s.pick(["", "", "", "None, "]) + some_key(s, shape))
        shape = eval(f"np.broadcast_to(0, {shape})[{keys[-1]}].shape", {"np": np})
        if not shape:
            return None
    y = partner(s, shape, x.dtype)
    *views, last = (f"[{key}]" for key in keys)
    holds_view, writes_base = s.chance(0.5), s.chance(0.3)
    before = "{x}[::-1]" if holds_view and writes_base else "{x}"
    path = ", ".join(f"np.s_{key}" for key in (*views, last))
    result = s.define(x.dtype, "{x}.clone()", f"put_through({before}, [{path}], {{y}})", x=x, y=y)
    base = f"v{result.number}"
    if holds_view:
        s.lines.append(f"view = {base}{''.join(views)}{s.pick(['', '.sync()'])}")
        s.lines += [f"{base}[:] = {base}[::-1]"] * writes_base
        s.lines += [f"view{last} = v{y.number}", "del view"]
    else:
        s.lines.append(f"{base}{''.join(views)}{last} = v{y.number}")
    if s.chance(0.7):
        s.drop(x)
    return result


def inexact_rewrite(s: Script, _: Value) -> None:
    """It has values of its own, since a program's are whole numbers."""
    s.lines.append(f"check_rewrite({s.pick(list(REWRITES))!r}, {s.choices.getrandbits(32)}, {s.seed()})")


def many_blocks(s: Script, x: Value) -> None:
    """In place of x, a value so large that a kernel takes it in several tiles and blocks."""
    batch = [s.pick([1, 2, 5])] * s.chance(0.5)
    s.new([*batch, s.pick([40, 70, 130]) + s.size() % 9, s.pick([30, 70, 200]) + s.size() % 9], s.pick(DTYPES))
    s.drop(x)


def lopsided_stencil(s: Script, x: Value) -> None:
    """Each tap has a reach of its own. Slices do not give that, since a plan knows only the range of their offsets."""
    if x.dtype == "bool":
        return
    for _ in range(s.pick([2, 3])):
        taps = []
        for _ in range(4):
            strings = [f"i{axis}" for axis in range(len(x.shape))]
            strings[-2:] = [f"{string}{s.pick(range(-2, 4)):+}" for string in strings[-2:]]
            taps.append(f"{list(x.shape)}, {strings}, 0")
        ours = "{} + {} - {} + {}".format(*(f"{{x}}.reindex({tap})" for tap in taps))
        numpy = "{} + {} - {} + {}".format(*(f"reindex({{x}}, {tap})" for tap in taps))
        x, used = s.define(x.dtype, ours, numpy, x=x), x
        s.drop(used)


#: Those whose stages share a kernel, by windows, locals and sums over rows.
ROW_STEPS: list[Step] = [stencil, blur, lopsided_stencil, normalize] * 3 + [drop] * 4
ROW_STEPS += [unary, binary, reduce, subscript, permute, roll, gradient]
