"""Corners of Jittor's API. Each result is what Jittor 1.3.11 gives, unless docs/from-jittor.md lists a defect."""

import copy

import numpy as np
import pytest
from PIL import Image

import jute as jt
from jute import nn

from .support import CUBE, MASK, A, Typed, cases, check, gradient, layout, refusals, v

INF = float("inf")
TABLE, ROWS = np.arange(8, dtype="float32").reshape(4, 2), np.float32([[1, 2], [3, 4], [10, 20]])
POINTS = np.arange(10, dtype="float32").reshape(5, 2)


def shape_of(x):
    return tuple(layout(x)[0])


@cases(
    ("gather:rows", lambda: v(TABLE).gather(0, v([3, 0, 3])), TABLE[[3, 0, 3]]),
    ("gather:dim_counts_the_indexs_axes", lambda: v(TABLE).gather(-1, v([1, 0])), TABLE[[1, 0]]),
    ("gather:blocks", lambda: v(CUBE).gather(0, v([[1, 0]])), CUBE[[[1, 0]], [[0, 1]]]),
    ("scatter:rows", lambda: jt.zeros(4, 2).scatter_(0, v([3, 0, 3]), v(ROWS), reduce="add"),
     [[3.0, 4], [0, 0], [0, 0], [11, 22]]),
    ("scatter:gradient", lambda: gradient(lambda x: jt.zeros(4, 2).scatter(0, v([3, 0, 3]), x, "add") * TABLE, ROWS),
     TABLE[[3, 0, 3]]),
    ("scatter:spare_rows", lambda: jt.zeros(2, 2).scatter(0, v([1]), v(ROWS)), [[0.0, 0], [1, 2]]),
    ("scatter:one_row_for_all", lambda: jt.zeros(3, 2).scatter(0, v([2]), v(ROWS[0])), [[0.0, 0], [0, 0], [1, 2]]),
    ("safe_clip:float16", lambda: v([1, -INF, INF], "float16").safe_clip(-1e30, 1e30),
     Typed([1, -65504, 65504], "float16")),
    ("safe_clip:bfloat16", lambda: v([INF], "bfloat16").safe_clip(), Typed([jt.finfo("bfloat16").max], "bfloat16")),
    ("safe_clip:float32", lambda: v([0.5, INF]).safe_clip(), [0.5, np.finfo("float32").max]),
    ("candidate:or", lambda: jt.candidate(v(POINTS), "(@x(j,0)+3>@x(i,0)) or (@x(j,1)>@x(i,1))"), [0, 2, 4]),
    ("candidate:not_and", lambda: jt.candidate(v(POINTS), "not(@x(j,0)+3<@x(i,0))and true"), [0, 2, 4]),
    ("reindex:words", lambda: v([5, 6, 7, 8]).reindex([4], ["i0 xor 1"], 0, ["i0 not_eq (i0 bitand 1)"]), [6, 5, 0, 0]),
    ("broadcast:fewer_axes", lambda: (v(A).broadcast([3]), v(A).broadcast([]), v(A).broadcast([1], [0])),
     (A, A, A[None])),
    ("broadcast:gradient", lambda: gradient(lambda x: x.broadcast([3]), A[:, :1]), [[3.0], [3.0]]),
    ("reshape:empty", lambda: [shape_of(jt.zeros(0, 3).reshape(shape)) for shape in ((0, -1), (-1, 3), (-1, 0, 2))],
     ((0, 0), (0, 3), (0, 0, 2))),
    ("view:empty", lambda: shape_of(jt.zeros(2, 0, 4).view(2, 0, -1)), (2, 0, 0)),
    ("make_grid:list", lambda: jt.make_grid([v([[[1.0]]]), v([[[2.0]]])], padding=1),
     [[[0.0, 0, 0, 0, 0], [0, 1, 0, 2, 0], [0, 0, 0, 0, 0]]]),
    ("make_grid:single", lambda: [jt.make_grid(x) for x in (v(A), v(CUBE), v(CUBE[None]), [v(CUBE)])],
     (A, CUBE, CUBE[None], CUBE[None])),
    ("make_grid:single_normalised", lambda: jt.make_grid(v(CUBE[None]), normalize=True), CUBE[None] / 23),
    ("reduce:bools", lambda: (v(MASK).any_(1), v(MASK).all_(0), v(MASK).reduce("logical_xor", 1), v(MASK).max(0)),
     ([1, 1], [0, 0, 1], [0, 1], [1, 0, 1])),
)  # fmt: skip
def test_values(call, want):
    check(call(), want)


@refusals(
    ("broadcast:-1", lambda: v(A).broadcast([-1, 3])),
    ("expand:-1_for_a_new_axis", lambda: v(A).expand(-1, 2, 3)),
    ("reshape:elements_into_none", lambda: v(A).reshape(0, -1)),
    ("scatter:a_column_for_rows", lambda: jt.zeros(4, 2).scatter(0, v([3, 0, 1]), v(ROWS[:, 0]))),
    ("candidate:a_longer_word", lambda: jt.candidate(v(POINTS), "true orfalse")),
)
def test_refusals(call):
    with pytest.raises(ValueError):
        call()


@pytest.mark.parametrize("dtype", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_reductions_of_integers(dtype):
    data = np.array([[100, 100, 3], [1, 0, 2]])
    x, bits = v(data, dtype), 8 * np.dtype(dtype).itemsize
    wide = dtype if bits >= 32 else "int32"
    check((x.sum(1), x.prod(1)), (Typed(data.sum(1), wide), Typed(data.prod(1), wide)))
    check((x.max(1), x.min(1), x.any_(1)), tuple(Typed(want, dtype) for want in ([100, 2], [3, 0], [1, 1])))
    check((x.mean(1), x.all(1)), (Typed(data.mean(1), "float64" if bits == 64 else "float32"), [True, False]))


@pytest.mark.parametrize("shape", [(2, 4), (1, 2, 4), (1, 3, 2, 4)])
def test_save_image_of_a_single_image(shape, tmp_path):
    jt.save_image(jt.ones(shape), tmp_path / "image.png")
    with Image.open(tmp_path / "image.png") as image:
        assert image.size == (4, 2)


class Product(jt.Function):
    def execute(self, a, b, extra):
        return a * b

    def grad(self, upstream):
        return upstream, upstream * 2


def test_grad_may_leave_out_only_what_takes_no_gradient():
    a, b = v([1.0]), v([1.0])
    for extra in (3, v([3]), v([3.0]).stop_grad()):
        check(jt.grad(Product.apply(a, b, extra), [a, b]), ([1.0], [2.0]))
    with pytest.raises(ValueError, match=r"Product\.grad: gave 2 gradients for 3 arguments"):
        jt.grad(Product.apply(a, b, v([3.0])), a)


class Wrapper(nn.Module):
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("inner"), name)

    def execute(self, x):
        return self.inner(x)


def test_a_module_may_define_getattr():
    model = copy.deepcopy(Wrapper(nn.Linear(3, 2))).eval()
    assert (model.in_features, model(v(A)).shape) == (3, [2, 2])
    assert list(model.state_dict()) == ["inner.weight", "inner.bias"]
    with pytest.raises(AttributeError, match="'Linear' object has no attribute 'nothing'"):
        model.nothing  # noqa: B018


def test_a_propertys_own_error_is_kept():
    class Faulty(nn.Module):
        width = property(lambda self: self.misspelt)

    with pytest.raises(AttributeError, match="misspelt"):
        Faulty().width  # noqa: B018
