"""Seeded random programs give NumPy's results, fused or not, at every vector width.

JUTE_TEST_SEEDS=first:last runs other seeds.
"""

import os

import numpy as np
import pytest

import jute as jt

SIZES = [1, 2, 3, 4, 5, 7, 8, 16, 17, 33, 70, 130, 300]
MOST_ELEMENTS = 400_000
SEEDS = range(*map(int, os.environ.get("JUTE_TEST_SEEDS", "0:45").split(":")))


class RandomProgram:
    """Grows a pool of Vars, each beside its value in NumPy. Integers wrap and are exact; floats are kept near 1."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dtype = ["float32", "int32", "float32", "int64", "float64"][seed % 5]
        self.is_float = "float" in self.dtype
        self.has_images = seed % 4 == 0
        self.pool = [self.new([self.pick(SIZES[:9]) for _ in range(4)] if self.has_images else self.shape())]
        self.log = []

    def run(self, length):
        names = [name for name in dir(self) if name.startswith("op_")] + ["op_binary", "op_normalize", "op_unary"] * 2
        names += ["op_convolve"] * 6 * self.has_images
        for _ in range(length):
            name, (x, a) = self.pick(names), self.pick(self.pool[-3:])
            result = getattr(self, name)(x, a)
            if result is not None and 0 < result[1].size <= MOST_ELEMENTS:
                self.pool.append((result[0], np.atleast_1d(result[1])))
                self.log.append(f"{name} {a.shape} -> {result[1].shape}")
            del x, result
            if len(self.pool) > 2 and self.rng.random() < 0.5:
                self.pool.pop(self.rng.integers(len(self.pool) - 1))
            if self.rng.random() < 0.08:
                self.pick(self.pool)[0].sync()
        jt.sync([x for x, _ in self.pool[-2:]])
        return [(x.numpy(), a) for x, a in self.pool]

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def shape(self):
        while True:
            shape = tuple(self.pick(SIZES) for _ in range(self.rng.integers(1, 5)))
            if np.prod(shape) <= MOST_ELEMENTS // 2:
                return shape

    def new(self, shape):
        data = self.rng.standard_normal(shape) if self.is_float else self.rng.integers(-9, 10, shape)
        data = data.astype(self.dtype)
        return jt.array(data, self.dtype), data.astype(np.float64) if self.is_float else data

    def partner(self, a):
        """A value that broadcasts to `a`."""
        fitting = [
            (y, b)
            for y, b in self.pool
            if b.ndim <= a.ndim and all(m in (1, n) for m, n in zip(b.shape[::-1], a.shape[::-1], strict=False))
        ]
        if fitting and self.rng.random() < 0.7:
            return self.pick(fitting)
        return self.new([size if self.rng.random() < 0.6 else 1 for size in a.shape[self.rng.integers(a.ndim) :]])

    def axes(self, a):
        return tuple(axis for axis in range(a.ndim) if self.rng.random() < 0.4) or (a.ndim - 1,)

    def key(self, a):
        def one(size):
            start, stop = sorted(self.rng.integers(0, size + 1, 2).tolist())
            forms = [slice(None)] * 3 + [slice(start, stop + 1), slice(start // 2, None, 2), slice(None, None, -1)]
            return self.pick([*forms, start - 1])

        return tuple(one(size) for size in a.shape)

    def op_unary(self, x, a):
        if self.is_float:
            return self.pick([(x.tanh(), np.tanh(a)), (x.sigmoid(), 1 / (1 + np.exp(-a))), (x * 0.5 - 1, a * 0.5 - 1)])
        return self.pick([(x // 3, a // 3), (x % 7 - x, a % 7 - a), (x.abs() ^ 5, np.abs(a) ^ 5)])

    def op_binary(self, x, a):
        y, b = self.partner(a)
        product = (x * y.tanh(), a * np.tanh(b)) if self.is_float else (x * y, a * b)
        return self.pick([(x + y, a + b), (y - x, b - a), (jt.maximum(x, y), np.maximum(a, b)), product])

    def op_where(self, x, a):
        (y, b), mask = self.partner(a), self.rng.random(a.shape[-1]) < 0.5
        return jt.where(jt.array(mask), x, y), np.where(mask, a, b)

    def op_reduce(self, x, a, keepdims=None):
        axes, keep = self.axes(a), keepdims or self.rng.random() < 0.5
        if self.rng.random() < 0.4:
            return x.max(axes, keep), a.max(axes, keepdims=keep)
        if self.is_float:
            return x.mean(axes, keep), a.mean(axes, keepdims=keep)
        return x.sum(axes, keep), a.sum(axes, a.dtype, keepdims=keep)

    def op_normalize(self, x, a):
        y, b = self.op_reduce(x, a, keepdims=True)
        return x - y, a - b

    def op_reshape(self, x, a):
        shape, left = [], a.size
        for _ in range(self.rng.integers(4)):
            shape.append(self.pick([size for size in range(1, min(left, 400) + 1) if left % size == 0]))
            left //= shape[-1]
        return x.reshape([*shape, left]), a.reshape([*shape, left])

    def op_permute(self, x, a):
        order = self.rng.permutation(a.ndim).tolist()
        return x.permute(order), a.transpose(order)

    def op_slice(self, x, a):
        key = self.key(a)
        return x[key], a[key]

    def op_assign(self, x, a):
        key, changed, b = self.key(a), x.clone(), a.copy()
        if a[key].ndim == 0 or a[key].size == 0:
            return None
        y, value = self.pick([self.partner(a[key]), (x[key] + 1, a[key] + 1)])
        changed[key] = y
        b[key] = value
        return changed, b

    def op_stencil(self, x, a):
        axis = self.rng.integers(a.ndim)
        for _ in range(self.rng.integers(1, 4)):
            if a.shape[axis] > 2:
                low, middle, high = ((slice(None),) * axis + (part,) for part in np.s_[:-2, 1:-1, 2:])
                x, a = jt.maximum(x[low] - x[middle], x[high]) - 1, np.maximum(a[low] - a[middle], a[high]) - 1
        return x, a

    def op_concat(self, x, a):
        axis, (y, b) = int(self.rng.integers(a.ndim)), self.op_unary(x, a)
        return jt.concat([x, y, x], axis), np.concatenate([a, b, a], axis)

    def op_gather(self, x, a):
        axis = self.rng.integers(a.ndim)
        ids = self.rng.integers(-a.shape[axis], a.shape[axis], self.pick(SIZES), dtype=np.int32)
        if a.size // a.shape[axis] * len(ids) > MOST_ELEMENTS:
            return None
        return x[(slice(None),) * axis + (jt.array(ids),)], np.take(a, ids, axis)

    def index_map(self, loops, indexed):
        """Strings, their values at each point of `loops`, and which points are in range."""
        grid = np.indices(loops)
        strings = []
        for axis in range(len(indexed)):
            i, j = f"i{min(axis, len(loops) - 1)}", f"i{self.rng.integers(len(loops))}"
            forms = [i, i, f"{i}-1", f"{i}+2", f"{i}*2-1", f"{i}/2", f"{i}+{j}-1", f"{j}%3", f"5-{i}", j]
            strings.append(self.pick(forms))
        names = {f"i{axis}": values for axis, values in enumerate(grid)}
        indices = [eval(text.replace("/", "//"), {}, names) for text in strings]
        inside = np.logical_and.reduce([(i >= 0) & (i < size) for i, size in zip(indices, indexed, strict=True)])
        self.log.append(str(strings))
        return strings, tuple(i[inside] for i in indices), inside

    def nearby_shape(self, a):
        shape = [max(size + self.pick([0, 0, 2, -1]), 1) for size in a.shape]
        return shape + [3] * (a.ndim < 4 and a.size < 20_000 and self.rng.random() < 0.3)

    def op_reindex(self, x, a):
        shape = self.nearby_shape(a)
        strings, indices, inside = self.index_map(shape, a.shape)
        result = np.full(shape, 2, a.dtype)
        result[inside] = a[indices]
        return x.reindex(shape, strings, 2), result

    def op_reindex_reduce(self, x, a):
        shape = self.nearby_shape(a)[: self.rng.integers(1, 5)]
        strings, indices, inside = self.index_map(a.shape, shape)
        result, counts = np.zeros(shape, a.dtype), np.ones(shape)
        np.add.at(result, indices, a[inside])
        np.add.at(counts, indices, 1)
        scale = 1 / counts.max() if self.is_float else 1
        return x.reindex_reduce("add", shape, strings) * scale, result * scale

    def op_scatter(self, x, a):
        count = self.pick(SIZES)
        if count * a.size // len(a) > MOST_ELEMENTS:
            return None
        ids = self.rng.integers(0, count, len(a), dtype=np.int32)
        result = np.zeros((count, *a.shape[1:]), a.dtype)
        np.add.at(result, ids, a)
        strings = ["@e0(i0)"] + [f"i{axis}" for axis in range(1, a.ndim)]
        scale = 1 / int(np.bincount(ids).max()) if self.is_float else 1
        return x.reindex_reduce("add", result.shape, strings, extras=[jt.array(ids)]) * scale, result * scale

    def op_matmul(self, x, a):
        columns = self.pick(SIZES)
        if not self.is_float or a.ndim < 2 or a.shape[-1] > 1000 or a.size // a.shape[-1] * columns > MOST_ELEMENTS:
            return None
        y, b = self.new((a.shape[-1], columns))
        return x @ y / a.shape[-1], a @ b / a.shape[-1]

    def windows(self, a, stride, fill):
        padded = np.pad(a, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=fill)
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::stride, ::stride]

    def op_convolve(self, x, a):
        if not self.is_float or a.ndim != 4 or a.size * self.pick([1, 8]) > MOST_ELEMENTS or a.shape[1] > 70:
            return None
        (w, b), stride, terms = self.new((self.pick(SIZES[:10]), a.shape[1], 3, 3)), self.pick([1, 2]), 9 * a.shape[1]
        expected = np.einsum("nchwij,ocij->nohw", self.windows(a, stride, 0), b, optimize=True)
        return jt.nn.conv2d(x, w, None, stride, 1) / terms, expected / terms

    def op_pool(self, x, a):
        if not self.is_float or a.ndim != 4:
            return None
        stride = self.pick([1, 2])
        return jt.nn.max_pool2d(x, 3, stride, 1), self.windows(a, stride, -np.inf).max((4, 5))

    def op_narrow(self, x, a):
        if self.is_float:
            return None
        narrow = self.pick(["bool", "int8", "uint8", "int16", "uint16"])
        return x.cast(narrow).cast(self.dtype), a.astype(narrow).astype(self.dtype)


def assert_close(got, want, tolerance, log):
    assert got.shape == want.shape, log
    if tolerance:
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * (1 + np.abs(want).max()), err_msg="\n".join(log))
    else:
        np.testing.assert_array_equal(got, want, err_msg="\n".join(log))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_matches_numpy_fused_and_unfused(seed):
    gradients = []
    for no_fuse in (0, 1):
        with jt.flag_scope(vector_lanes=[8, 16, 4][seed % 3], no_fuse=no_fuse):
            program = RandomProgram(seed)
            # In float64, rounding does not decide which element is a maximum.
            start = program.pool[0][0] if program.dtype == "float64" else None
            for got, want in program.run(12):
                assert_close(got, want, {"float32": 2e-5, "float64": 1e-12}.get(program.dtype, 0), program.log)
            if start is not None:
                loss = sum((x.sin().mean() for x, _ in program.pool), start.mean())
                gradients.append(jt.grad(loss, start).numpy() * start.numel())
    if gradients:
        assert_close(*gradients, 1e-9, program.log)
