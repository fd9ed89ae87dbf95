"""The rewrites that are not exact, each fed NaN, infinities, huge finite values and blocks of zeros.

Such a rewrite may round differently, and that is all. So each result is compared with NumPy's in float64, within a
small share of the magnitudes that were added to make it. A result that is made of zeros alone must be exactly 0, and a
NaN or an infinity must reach the very results that it reaches in NumPy.

docs/guarantees.md has the same list, for users.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import jute as jt

Array = Any
Rewrite = Callable[["Inputs"], None]
REWRITES: dict[str, Rewrite] = {}

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Inputs:
    """Draws a case. `structure` chooses shapes and forms, and `numbers` the values."""

    def __init__(self, structure: int, numbers: int) -> None:
        self.choices, self.numbers = np.random.default_rng(structure), np.random.default_rng(numbers)

    def pick(self, *items: Any) -> Any:
        return items[self.choices.integers(len(items))]

    def plain(self, *shape: int) -> Array:
        return self.numbers.standard_normal(shape).astype(np.float32).astype(np.float64)

    def corrupt_one(self, *arrays: Array) -> None:
        """Puts one kind of trouble into a box of one of the arrays: an element, a line or a block."""
        array = arrays[self.numbers.integers(len(arrays))]
        box = []
        for size in array.shape:
            length = self.numbers.choice([1, 1, (size + 1) // 2, size])
            start = self.numbers.integers(size - length + 1)
            box.append(slice(start, start + length))
        part = array[tuple(box)]
        kind = self.numbers.choice(["nan", "inf", "-inf", "0", "0", "1e4", "1e9", "1e30"])
        part[...] = np.float32(part * float(kind) if kind.startswith("1e") else float(kind))


def rewrite(function: Rewrite) -> Rewrite:
    REWRITES[function.__name__] = function
    return function


def check_rewrite(name: str, structure: int, numbers: int) -> None:
    with np.errstate(all="ignore"):
        REWRITES[name](Inputs(structure, numbers))


def variables(*arrays: Array) -> list[jt.Var]:
    return [jt.array(array, "float32") for array in arrays]


def compare(found: jt.Var, expected: Array, magnitudes: Array, share: float = 2e-5, signed: bool = True) -> None:
    """`magnitudes` is the sum of the terms' absolute values. Unless `signed`, NaN and the infinities count as alike."""
    got = found.numpy().astype(np.float64).reshape(expected.shape)
    # Where float32 may overflow on the way, any order of the terms is as good as another.
    is_safe = ~(np.isfinite(magnitudes) & (magnitudes > LARGEST_FLOAT32 / 8))
    is_alike = (got == expected) | (np.isnan(got) & np.isnan(expected)) if signed else ~np.isfinite(got)
    is_right = np.where(np.isfinite(expected), ~(abs(got - expected) > share * magnitudes) & np.isfinite(got), is_alike)
    wrong = is_safe & ~is_right
    assert not wrong.any(), f"{wrong.sum()} results differ: {got[wrong][:4]} for {expected[wrong][:4]}"


def compare_linear(found: jt.Var, reference: Callable[..., Array], arrays: Sequence[Array]) -> None:
    """For a reference that only adds and multiplies."""
    compare(found, reference(*arrays), reference(*map(abs, arrays)))


def compare_tiled(found: jt.Var, reference: Callable[..., Array], arrays: Sequence[Array]) -> None:
    """In Winograd's method a result may err by a rounding of the largest, but never by much of its own terms."""
    magnitudes = reference(*map(abs, arrays))
    largest = magnitudes[np.isfinite(magnitudes)].max(initial=0)
    for share, sizes in (0.05, magnitudes), (1e-4, magnitudes * 0 + largest):
        compare(found, reference(*arrays), sizes, share)


def product(equation: str) -> Callable[..., Array]:
    return lambda *arrays: np.einsum(equation, *arrays)


def windows(images: Array, padding: int) -> Array:
    padded = np.pad(images, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))


@rewrite
def convolution(case: Inputs) -> None:
    """Winograd's method where both counts of channels are multiples of 16, and the direct kernels elsewhere."""
    channels, outputs = case.pick((16, 16), (16, 32), (32, 16), (16, 16), (3, 8), (16, 2), (10, 20))
    count, height, width, padding = case.pick(1, 2), case.pick(3, 6, 9, 13), case.pick(4, 7, 12), case.pick(0, 1, 1, 2)
    x, w = case.plain(count, channels, height, width), case.plain(outputs, channels, 3, 3)
    u = case.plain(count, outputs, height + 2 * padding - 2, width + 2 * padding - 2)
    case.corrupt_one(x, x, u, u, w)
    images, filters, upstream = variables(x, w, u)
    result = jt.nn.conv2d(images, filters, padding=padding)
    of_images, of_filters = jt.grad(result * upstream, [images, filters])
    forward, of_weights = product("nchwij,ocij->nohw"), product("nchwij,nohw->ocij")
    compare_tiled(of_filters, lambda x, u: of_weights(windows(x, padding), u), [x, u])
    # At the border, a kernel may skip the padding or multiply by it. Only a weight that is not finite can tell.
    edge = 0 if np.isfinite(w).all() else padding
    inner = result[:, :, edge : result.shape[2] - edge, edge : result.shape[3] - edge]
    compare_tiled(inner, lambda x, w: forward(windows(x, padding - edge), w), [x, w])
    if np.isfinite(w).all():
        backward = product("nohwij,ocij->nchw")
        compare_tiled(of_images, lambda u, w: backward(windows(u, 2 - padding), w[..., ::-1, ::-1]), [u, w])


@rewrite
def handwritten_matmul(case: Inputs) -> None:
    rows, depth, columns = (case.pick(4, 7, 18, 50) for _ in range(3))
    a, b, u = case.plain(rows, depth), case.plain(depth, columns), case.plain(rows, columns)
    case.corrupt_one(a, b, u)
    left, right, upstream = variables(a, b, u)
    result = (left.unsqueeze(2) * right).sum(1)
    of_left, of_right = jt.grad(result * upstream, [left, right])
    compare_linear(result, product("ik,kj->ij"), [a, b])
    compare_linear(of_left, product("ij,kj->ik"), [u, b])
    compare_linear(of_right, product("ik,ij->kj"), [a, u])


@rewrite
def handwritten_convolution(case: Inputs) -> None:
    channels, outputs, side = case.pick(3, 16), case.pick(4, 16), case.pick(5, 8)
    x, w = case.plain(4, channels, side, side), case.plain(outputs, channels, 3, 3)
    case.corrupt_one(x, x, w)
    images, filters = variables(x, w)
    shape = [4, outputs, side, side, channels, 3, 3]
    terms = images.reindex(shape, ["i0", "i4", "i2+i5-1", "i3+i6-1"]) * filters.broadcast(shape, [0, 2, 3])
    forward = product("nchwij,ocij->nohw")
    edge = 0 if np.isfinite(w).all() else 1
    inner = terms.sum([4, 5, 6]).sync()[:, :, edge : side - edge, edge : side - edge]
    compare_tiled(inner, lambda x, w: forward(windows(x, 1 - edge), w), [x, w])


@rewrite
def joined_products(case: Inputs) -> None:
    terms, depth = case.pick(2, 3, 7), case.pick(5, 16)
    a, b = case.plain(terms, 13, depth), case.plain(terms, depth, 20)
    case.corrupt_one(a, b)
    first, *rest = (left @ right for left, right in zip(variables(*a), variables(*b), strict=True))
    total = sum(rest, first)
    del first, rest
    compare_linear(total, product("tik,tkj->ij"), [a, b])


def attend(
    q: Array, k: Array, v: Array, u: Array, scores: Array, is_filled: Array, scale: float
) -> list[tuple[Array, Array]]:
    """The output and the gradients of q, k and v, each with its magnitudes."""
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    weights = powers / powers.sum(-1, keepdims=True)
    weigh, turned, dots = product("hij,hjd->hid"), product("hij,hid->hjd"), product("hid,hjd->hij")
    of_weights, sizes = dots(u, v), dots(abs(u), abs(v))
    slopes = np.where(is_filled, 0, weights * (of_weights - (weights * of_weights).sum(-1, keepdims=True))) * scale
    # A weight that float32 rounds to 0 may still meet a huge value.
    rough = weights + 1e-33
    slope_sizes = rough * (sizes + (rough * sizes).sum(-1, keepdims=True)) * scale
    # A score errs by a share of its terms, and its weight by as much.
    sensitivity = 1 + np.where(is_filled, 0, np.minimum(dots(abs(q), abs(k)), 1e6)).max(-1, keepdims=True) / 10
    return [
        (weigh(weights, v), weigh(rough * sensitivity, abs(v))),
        (weigh(slopes, k), weigh(slope_sizes * sensitivity, abs(k))),
        (turned(slopes, q), turned(slope_sizes * sensitivity, abs(q))),
        (turned(weights, u), turned(rough * sensitivity, abs(u))),
    ]


def attention_operands(case: Inputs) -> tuple[Array, ...]:
    """q, k, v, the upstream gradient, and which keys each query may not see: at times all."""
    queries, keys, depth = case.pick(2, 5, 20, 70), case.pick(6, 33, 110), case.pick(5, 16)
    is_hidden = case.numbers.random((2, queries, keys)) < case.pick(0.3, 0.9)
    is_hidden[0, 1] = True
    is_hidden[1, :, keys // 2 :] = True
    return *(case.plain(2, rows, depth) for rows in (queries, keys, keys, queries)), is_hidden


@rewrite
def handwritten_attention(case: Inputs) -> None:
    q, k, v, u, is_hidden = attention_operands(case)
    case.corrupt_one(q, k, k, v)
    form, fill = case.pick("none", "added", "filled", "filled"), case.pick(-1e9, -np.inf, -LARGEST_FLOAT32)
    query, key, value, upstream, mask = variables(q, k, v, u, np.where(is_hidden, fill, 0))
    ours = query @ key.transpose(1, 2) * 0.5
    theirs: Array = np.float32(np.einsum("hid,hjd->hij", q, k) * 0.5)
    if form == "added":
        ours, theirs = ours + mask.stop_grad(), theirs + np.float32(np.where(is_hidden, fill, 0))
    elif form == "filled":
        ours, theirs = ours.masked_fill(jt.array(is_hidden), fill), np.where(is_hidden, np.float32(fill), theirs)
    output = ours.softmax(-1) @ value
    found = [output, *jt.grad(output * upstream, [query, key, value])]
    wanted = attend(q, k, v, u, np.float64(theirs), is_hidden & (form == "filled"), 0.5)
    for result, (expected, magnitudes) in zip(found, wanted, strict=True):
        compare(result, expected, magnitudes, signed=False)


@rewrite
def hidden_keys(case: Inputs) -> None:
    """The attention operator gives the same, whatever the keys that no query sees hold."""
    q, k, v, u, is_hidden = attention_operands(case)
    is_hidden[..., 0] = False
    wanted = attend(q, k, v, u, np.where(is_hidden, -np.inf, np.einsum("hid,hjd->hij", q, k) * 0.5), is_hidden, 0.5)
    unseen = (1, slice(k.shape[1] // 2, None))
    case.corrupt_one(k[unseen], v[unseen])
    query, key, value, upstream = variables(q, k, v, u)
    output = jt.attention.scaled_dot_product_attention(query, key, value, jt.array(~is_hidden), scale=0.5)
    found = [output, *jt.grad(output * upstream, [query, key, value])]
    for result, (expected, magnitudes) in zip(found, wanted, strict=True):
        compare(result, expected, magnitudes + 1e-30, signed=False)


@rewrite
def sums(case: Inputs) -> None:
    """Sums in blocks and lanes, running sums, and a scatter that is turned into a gather."""
    a = case.plain(case.pick(3, 70, 300), case.pick(5, 33, 500))
    case.corrupt_one(a)
    (x,), axis = variables(a), case.pick(0, 1)
    compare_linear(x.sum(axis), lambda a: a.sum(axis), [a])
    compare_linear(x.cumsum(axis), lambda a: a.cumsum(axis), [a])
    compare_linear(x.reindex_reduce("add", [a.shape[1]], ["i1"]), lambda a: a.sum(0), [a])


@rewrite
def scatters(case: Inputs) -> None:
    """Scatters that carry their rounding errors, and gradients that are added into one another's memory."""
    count, cells = case.pick(50, 3000), case.pick(2, 40)
    a = case.plain(count, case.pick(1, 3, 20)) + case.pick(0, 4)
    case.corrupt_one(a)
    a, ids = np.float64(np.float32(a)), case.numbers.integers(cells, size=count)

    def added_up(a: Array) -> Array:
        totals = np.zeros((cells, a.shape[1]))
        np.add.at(totals, ids, a)
        return totals

    x, table = variables(a, added_up(a) * 0)
    compare_linear(x.segment_sum(ids, cells), added_up, [a])
    loss = jt.concat([table[ids[start::3]] * x[start::3] for start in range(3)])
    compare_linear(jt.grad(loss, table), added_up, [a])


@rewrite
def small_powers(case: Inputs) -> None:
    a, exponent = abs(case.plain(5, 33)), case.pick(2, 3, 4, 0.5, -0.5, -1, -2)
    case.corrupt_one(a)
    expected = np.float64(np.float32(np.sqrt(a) ** (2 * exponent) if abs(exponent) == 0.5 else a**exponent))
    compare(variables(a)[0] ** exponent, expected, abs(expected) + 1e-30)


@rewrite
def broadcast_divisor(case: Inputs) -> None:
    """The divisor's gradient divides once, after the sum."""
    a, b, u = case.plain(6, 40), abs(case.plain(6, 1)).astype(np.float32) + np.float64(1), case.plain(6, 40)
    case.corrupt_one(a, u)
    x, y, upstream = variables(a, b, u)
    compare_linear(-jt.grad(x / y * upstream, y), lambda a, u: (a * u / b**2).sum(1), [a, u])


@rewrite
def expanded_sums(case: Inputs) -> None:
    """Sums whose terms use another sum, over columns that are too long to share a kernel as they are written."""
    rows, columns = case.pick(16_400, 17_003), case.pick(5, 8)
    a, b = np.float64(np.float32(case.plain(rows, columns) + case.pick(0, 1000))), case.plain(rows, columns)
    case.corrupt_one(a, a, b)
    x, y = variables(a, b)
    mean, slope = x.mean(0), (x * y).mean(0)
    squares, residual = (x - mean).sqr().sum(0), (y - x * slope).sum(0)
    jt.sync([mean, slope, squares, residual])
    expected, scaled = ((a - mean.numpy()) ** 2).sum(0), a * slope.numpy()
    compare(squares, expected, expected, signed=False)
    compare(residual, (b - scaled).sum(0), (abs(b) + abs(scaled)).sum(0), signed=False)
