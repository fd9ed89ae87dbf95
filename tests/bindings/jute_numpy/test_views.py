"""Random programs of views, reads and writes, run on NumPy and on jute.numpy side by side."""

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import jute.numpy


def take_view(draw, x):
    kind = draw(st.sampled_from(["index", "index", "transpose", "flip", "merge"]))
    if kind == "index":
        key = draw(basic_indices(x.shape, min_dims=1, max_dims=3, allow_newaxis=True))
        return lambda np, a: a[key]
    if kind == "merge":
        return lambda np, a: a.reshape(-1)
    return (lambda np, a: a.T) if kind == "transpose" else (lambda np, a: np.flip(a, 0))


def compute(draw, x):
    # NumPy would keep a transpose's order in memory, and so decide otherwise whether a later reshape is a view.
    return draw(st.sampled_from([lambda np, a: np.ascontiguousarray(a * 2 + 1), lambda np, a: a.copy()]))


def write(draw, x):
    key = draw(basic_indices(x.shape))
    number = draw(st.integers(-9, 9))

    def fill(np, a):
        a[key] = number

    def add(np, a):
        a[key] += number

    def overlap(np, a):
        a[1:] = a[:-1] + number

    def mirror(np, a):
        a -= a[::-1]

    def masked(np, a):
        chosen = a > number
        a[chosen] = a[chosen] % 5

    def by_index(np, a):
        a[[0, -1][: len(a)]] = number

    def by_elements(np, a):
        for _ in range(20 if a.size else 0):
            a[(0,) * a.ndim] += 1

    def through_numpy(np, a):
        numpy.asarray(a)[key] = number

    return draw(st.sampled_from([fill, add, overlap, mirror, masked, by_index, by_elements, through_numpy]))


@pytest.mark.parametrize("shape", [(7,), (5, 6), (3, 5, 2), (90, 100)])
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_views_follow_writes_and_values_do_not(shape, data):
    start = numpy.arange(numpy.prod(shape), dtype=float).reshape(shape) % 13
    pairs, shared = [(start.copy(), jute.numpy.array(start))], []
    for _ in range(data.draw(st.integers(3, 10))):
        theirs, ours = data.draw(st.sampled_from(range(len(pairs))).map(pairs.__getitem__))
        make_step = data.draw(st.sampled_from([take_view, take_view, write, write, write, compute, None]))
        if make_step is None:
            shared.append((theirs, numpy.asarray(ours)))
            continue
        step = make_step(data.draw, theirs)
        made = step(numpy, theirs), step(jute.numpy, ours)
        if made[0] is not None:
            pairs.append(made)
    for theirs, ours in pairs + shared:
        numpy.testing.assert_array_equal(numpy.array(ours), theirs, strict=True)
