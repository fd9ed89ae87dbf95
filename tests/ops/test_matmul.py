import pytest

import jute as jt
from jute import nn

from .support import check, check_gradients, counting, noise, var

SHAPES = [
    ((5, 19), (19, 7)),
    ((19,), (19,)),
    ((19,), (2, 19, 7)),
    ((2, 5, 19), (19,)),
    ((2, 3, 5, 19), (19, 7)),
    ((5, 19), (3, 19, 7)),
    ((2, 1, 5, 19), (3, 19, 1)),
    ((5, 0), (0, 7)),
    ((0, 19), (19, 7)),
]


@pytest.mark.parametrize(("left", "right"), SHAPES)
def test_shapes_follow_numpy(left, right):
    a, b = noise(*left), noise(*right, seed=1)
    check(var(a) @ var(b), a @ b)
    check_gradients(jt.matmul, a, b, order=1)


@pytest.mark.parametrize(
    ("dtype", "result"), [("float16", "float16"), ("float32", "float32"), ("int8", "int32"), ("int64", "int64")]
)
def test_dtypes(dtype, result):
    a, b = noise(2, 5, 33, dtype=dtype), noise(33, 6, seed=1, dtype=dtype)
    check(var(a) @ var(b), a.astype("float64") @ b.astype("float64"), result)


def test_a_vector_times_a_batch():
    check(var(counting(2)) @ var(counting(2, 2, 2)), [[2, 3], [6, 7]])


def test_linear():
    x, weight, bias = noise(2, 3, 5), noise(4, 5), noise(4)
    check(nn.linear(var(x), var(weight), var(bias)), x @ weight.T + bias)
    check(nn.matmul_transpose(var(x), var(x)), x @ x.swapaxes(1, 2))
    check_gradients(nn.linear, x, weight, bias)


def test_errors():
    with pytest.raises(ValueError, match=r"matmul: shapes \[2, 3\] and \[4, 5\] .* inner sizes are 3 and 4"):
        jt.zeros(2, 3) @ jt.zeros(4, 5)
    with pytest.raises(ValueError, match=r"matmul: .* leading axes"):
        jt.zeros(2, 1, 3) @ jt.zeros(4, 3, 5)
    with pytest.raises(ValueError, match=r"bmm: .* three axes"):
        jt.bmm(jt.zeros(2, 3), jt.zeros(3, 5))
    with pytest.raises(ValueError, match=r"linear: bias has shape \[3\]; expected \[4\]"):
        nn.linear(jt.zeros(2, 3), jt.zeros(4, 3), jt.zeros(3))
