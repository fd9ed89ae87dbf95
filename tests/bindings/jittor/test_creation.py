"""Vars from data and from nothing, and random ones."""

import random
import re

import numpy as np
import pytest

import jute as jt

from .support import MASK, ROW, A, M, Plain, Typed, cases, check, layout, refusals, v


@cases(
    ("array", lambda: (jt.array(data=A), jt.array(v(M)), jt.array(3), jt.array(2.5), jt.array([True, False])),
     (A, M, [3], [2.5], [True, False])),
    # The manual says that an ndarray keeps its dtype. Jittor narrows 64 bits unless dtype is given.
    ("array:narrows", lambda: (v(A.astype("float64")), v(M.astype("int64")), v(M.astype("uint8"))),
     (A, M, M.astype("uint8"))),
    ("array:dtype", lambda: (jt.array([0.1], dtype="float64"), jt.array(M, dtype=jt.float32)),
     (Typed([0.1], "float64"), M * 1.0)),
    # The manual says int64. Jittor keeps whichever 64-bit type it is given.
    ("array64", lambda: (jt.array64(data=np.float64([0.1])), jt.array64([2**40], dtype="int64")),
     (Typed([0.1], "float64"), Typed([2**40], "int64"))),
    ("empty", lambda: [layout(jt.empty(2, 3)), layout(jt.empty((4,), dtype="int8"))],
     Plain([[[2, 3], "float32"], [[4], "int8"]])),
    ("full", lambda: (jt.full((2, 3), 7), jt.full(shape=(2, 3), val=-4, dtype="int32")),
     (np.full((2, 3), 7.0), np.full((2, 3), -4))),
    ("full_like", lambda: (jt.full_like(v(M), 7), jt.full_like(x=v(M), val=0.5, dtype="float32")),
     (np.full((2, 3), 7), np.full((2, 3), 0.5))),
    ("new_empty", lambda: layout(jt.new_empty(x=v(M), size=(4, 2))), Plain([[4, 2], "int32"])),
    ("new_full", lambda: jt.new_full(x=v(A), size=(3, 1), val=6), np.full((3, 1), 6.0)),
    ("new_ones", lambda: jt.new_ones(x=v(M), size=(4, 2)), np.ones((4, 2), "int32")),
    ("new_zeros", lambda: jt.new_zeros(x=v(M), size=(4, 2)), np.zeros((4, 2), "int32")),
    ("ones", lambda: (jt.ones(2, 3), jt.ones((4, 2), dtype="int")), (np.ones((2, 3)), np.ones((4, 2), "int32"))),
    ("ones_like", lambda: jt.ones_like(x=v(M)), np.ones_like(M)),
    ("zeros", lambda: (jt.zeros(2, 3), jt.zeros((4, 2), dtype="int32")), (np.zeros((2, 3)), np.zeros((4, 2), "int32"))),
    ("zeros_like", lambda: (jt.zeros_like(v(M)), jt.zeros_like(x=v(M), dtype="float32")), (M * 0, M * 0.0)),
    ("Var.index", lambda: (v(A).index(dim=1, dtype="int32"), v(A).index()),
     (np.indices((2, 3))[1], tuple(np.indices((2, 3))))),
    ("Var.index_var", lambda: jt.index_var(v(A), dim=0, dtype="int64"), Typed(np.indices((2, 3))[0], "int64")),
    ("misc.arange", lambda: (jt.misc.arange(4), jt.arange(v(2), v(9), v(3))), ([0, 1, 2, 3], [2, 5, 8])),
    ("misc.arange:keywords", lambda: jt.arange(start=-1, end=0.1, step=0.25, dtype="float32"),
     np.arange(-1, 0.1, 0.25)),
    ("misc.arange:downwards", lambda: jt.arange(5, 0, -2), [5, 3, 1]),
    ("misc.linspace", lambda: jt.misc.linspace(start=2, end=-1, steps=5), np.linspace(2, -1, 5)),
    ("misc.meshgrid", lambda: jt.misc.meshgrid(v(A[0]), v(ROW)), tuple(np.meshgrid(A[0], ROW, indexing="ij"))),
    ("misc.new", lambda: (jt.misc.new(v(A), v(M)), layout(v(M).new(4, 2))), (M * 1.0, Plain([[4, 2], "int32"]))),
)  # fmt: skip
def test_values(call, want):
    check(call(), want)


SIZE = (40, 50)
UNIFORM = (0, 1, 0.5, 12**-0.5)
GAUSS = (-7, 7, 0, 1)

# name: draw, dtype, (lowest value, a bound above every value, mean, standard deviation).
RANDOM = {
    "normal": (lambda: jt.normal(mean=3.0, std=0.5, size=SIZE, dtype="float32"), "float32", (-1, 7, 3, 0.5)),
    "normal:vars": (lambda: jt.normal(jt.full(SIZE, -2.0), jt.full(SIZE, 3.0)), "float32", (-23, 19, -2, 3)),
    "rand": (lambda: jt.rand(*SIZE, dtype="float32"), "float32", UNIFORM),
    "rand:float64": (lambda: jt.rand(SIZE, dtype="float64"), "float64", UNIFORM),
    "rand_like": (lambda: jt.rand_like(x=jt.zeros(SIZE, "int32"), dtype="float32"), "float32", UNIFORM),
    "randint": (lambda: jt.randint(low=-2, high=3, shape=SIZE, dtype="int64"), "int64", (-2, 3, 0, 2**0.5)),
    "randint:one_bound": (lambda: jt.randint(5, shape=SIZE), "int32", (0, 5, 2, 2**0.5)),
    "randint_like": (lambda: jt.randint_like(x=jt.zeros(SIZE), low=4, high=9), "float32", (4, 9, 6, 2**0.5)),
    "randn": (lambda: jt.randn(*SIZE, dtype="float32"), "float32", GAUSS),
    "randn:float16": (lambda: jt.randn(SIZE, dtype="float16"), "float16", GAUSS),
    "randn_like": (lambda: jt.randn_like(x=jt.zeros(SIZE), dtype=None), "float32", GAUSS),
    "random": (lambda: jt.random(SIZE), "float32", UNIFORM),
    "random:normal": (lambda: jt.random(shape=SIZE, dtype="float32", type="normal"), "float32", GAUSS),
    "misc.bernoulli": (lambda: jt.misc.bernoulli(input=jt.full(SIZE, 0.2)), "float32", (0, 2, 0.2, 0.4)),
    "misc.multinomial": (
        lambda: jt.misc.multinomial(weights=v([[1.0, 0.0, 3.0]] * SIZE[0]), num_samples=SIZE[1], replacement=True),
        "int32",
        (0, 3, 1.5, 0.75**0.5),
    ),
}


def seeded(draw):
    """Checks that the seed alone decides what is drawn, and returns one draw."""
    draws = []
    for seed in (11, 11, 12):
        jt.set_global_seed(seed)
        draws.append([draw().numpy(), draw().numpy()])
    assert np.array_equal(draws[0], draws[1])
    assert not np.array_equal(draws[0][0], draws[0][1])
    assert not np.array_equal(draws[0][0], draws[2][0])
    return draws[0][0]


@pytest.mark.parametrize("name", RANDOM)
def test_distribution(name):
    draw, dtype, (low, high, mean, deviation) = RANDOM[name]
    assert layout(draw()) == [list(SIZE), dtype]
    values = seeded(draw).astype("float64")
    assert low <= values.min() and values.max() < high
    assert abs(values.mean() - mean) < 5 * deviation / values.size**0.5
    assert values.std() == pytest.approx(deviation, rel=0.1)
    if re.search("randint|bernoulli|multinomial", name):
        assert (values == values.round()).all()


@cases(
    ("rand:requires_grad", lambda: [jt.rand(2, requires_grad=r).is_stop_grad() for r in (True, False)], (False, True)),
    ("randn:requires_grad", lambda: [jt.randn(2, requires_grad=r).is_stop_grad() for r in (True, False)],
     (False, True)),
    ("randint:default_shape", lambda: jt.randint(3, 4), [3]),
    ("misc.bernoulli:certain", lambda: jt.bernoulli(v(MASK * 1.0)), MASK * 1.0),
)  # fmt: skip
def test_settings_of_random_values(call, want):
    check(call(), want)


@refusals(
    ("misc.multinomial:too_many", lambda: jt.multinomial(v([1.0, 2.0]), 3)),
)
def test_bad_arguments_are_refused(call):
    with pytest.raises((ValueError, IndexError)):
        call()


def test_multinomial_without_replacement():
    picks = seeded(lambda: jt.multinomial(v([[1.0, 0.0, 3.0]] * 2000), 2))
    assert picks.dtype == "int32" and np.sort(picks).tolist() == [[0, 2]] * 2000
    assert (picks[:, 0] == 2).mean() == pytest.approx(0.75, abs=0.05)


def test_randperm():
    assert layout(jt.misc.randperm(n=6, dtype="int64")) == [[6], "int64"]
    values = seeded(lambda: jt.randperm(2000))
    assert values.dtype == "int32" and sorted(values) == list(range(2000))
    assert values[:1000].mean() == pytest.approx(1000, abs=70)


def test_set_global_seed():
    jt.misc.set_global_seed(seed=5, different_seed_for_mpi=False)
    assert random.random() == random.Random(5).random()
    assert np.random.rand() == np.random.RandomState(5).rand()
    first = jt.rand(4).numpy()
    jt.set_seed(5)
    check(jt.rand(4), first)
