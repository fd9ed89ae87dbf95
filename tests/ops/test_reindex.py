import numpy as np
import pytest

import jute as jt

from .support import INF, check, check_gradients, counting, gradient, noise, same, var


def cut(a, b):
    """C's division."""
    return int(a / b)


TABLE = np.int32([3, -1, 7, 0, 12, 5, 2, 9, 1, 40, 4])

# Over i0 in 0 to 10 and i1 in 0 to 2.
EXPRESSIONS = {
    "i0*3+i1-2": lambda i, j: i * 3 + j - 2,
    " ( i0 + i1 ) / 2 + i0 % 4": lambda i, j: (i + j) // 2 + i % 4,
    "(i0-5)/2+4": lambda i, j: cut(i - 5, 2) + 4,
    "(i0-5)%4": lambda i, j: i - 5 - cut(i - 5, 4) * 4,
    "-i0/-3 - -i0%3": lambda i, j: i // 3 + i % 3,
    "i0*1152921504606846976+5": lambda i, j: 5 if i == 0 else -1,
    "(i0-i1)*-1099511627776+i1": lambda i, j: j if i == j else -1,
    "i0*i1": lambda i, j: i * j,
    "i0/(i1+1)+(i0-4)%(i1-3)": lambda i, j: i // (j + 1) + i - 4 - cut(i - 4, j - 3) * (j - 3),
    "i0<4 ? i1 : i0>7 ? 9 : -1": lambda i, j: j if i < 4 else 9 if i > 7 else -1,
    "i0&6|i1^1": lambda i, j: i & 6 | j ^ 1,
    "(i0>>1)+(1<<i1)+(i1<<2)+~i1": lambda i, j: (i >> 1) + (1 << j) + (j << 2) + ~j,
    "(i0==3)+!i1*2+(i0>=2&&i1!=1||false)*4": lambda i, j: (i == 3) + (j == 0) * 2 + (i >= 2 and j != 1) * 4,
    "i0*0.6-0.9": lambda i, j: int(i * 0.6 - 0.9),
    "(int)(i0*.5f)*2+int(2.5e0)+(float)i1/2": lambda i, j: int(i // 2 * 2 + 2 + j / 2),
    "std::min(i0,4)+max(i1,1)+std::abs(i1-2)": lambda i, j: min(i, 4) + max(j, 1) + abs(j - 2),
    "std::floor(i0/4.0-1)+ceil(i1*0.3)": lambda i, j: i // 4 - 1 + (j > 0),
    "xshape0-1-i0*ystride0+yshape1-xstride0": lambda i, j: 19 - i * 3 + 3 - 1,
    "@e0(i0)+i1": lambda i, j: TABLE[i] + j,
    "@e0(@e0(i1*2+3))+extras0shape0-0xB": lambda i, j: TABLE[TABLE[j * 2 + 3]],
    "@e1(i0,0)*2": lambda i, j: int(TABLE[i] * 0.3 * 2),
    "i0*999999999999%17": lambda i, j: i * 999999999999 % 17,
    "(i0+50000)*(i1+50000)%19": lambda i, j: (i + 50000) * (j + 50000) % 19,
}


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_the_index_language(text):
    places = np.array([[EXPRESSIONS[text](i, j) for j in range(3)] for i in range(11)])
    inside = (places >= 0) & (places < 20)
    extras = [var(TABLE), var(TABLE[:, None] * 0.3)]
    check(jt.arange(20).reindex([11, 3], [text], -7, extras=extras), np.where(inside, places, -7), "int32")
    counts = jt.ones((11, 3), "int32").reindex_reduce("add", [20], [text], extras=extras)
    check(counts, np.bincount(places[inside], minlength=20))


def test_overflow_conditions():
    x = var([1.0, -2.0, 3.0, 4.0])
    check(x.reindex([6], ["i0-1"], -INF, ["xid0==3", "@x(xid0)<0"]), [-INF, 1, -INF, 3, -INF, -INF])
    check(x.reindex_reduce("add", [2], ["i0/2"], ["i0%4==1"]), [1, 7])
    check(x.reindex_reduce("void", [2], ["i0/2"], ["i0==3"]), [-2, 3])
    check(gradient(lambda x: x.reindex([3], ["i0"], 0, ["i0==1"]), [1.0, 2.0, 3.0]), [1, 0, 1])


def test_index_vars():
    check(var(counting(4)).reindex([var([2, -2]) + 1], 7.0), [3, 7])
    check(var(counting(2, 3)).reindex_var([var([[1], [0]]), var([2, 0, 5])], -1), [[5, 3, -1], [2, 0, -1]])


@pytest.mark.parametrize(
    ("op", "dtype", "expected"),
    [
        ("add", "float16", [9, 0, 0]),
        ("multiply", "float32", [18, 0, 1]),
        ("maximum", "float32", [6, 0, np.finfo("float32").min]),
        ("minimum", "float16", [3, 0, 65504]),
        ("maximum", "int8", [6, 0, -128]),
        ("maximum", "bool", [1, 0, 0]),
        ("bitwise_and", "int32", [2, 0, -1]),
        ("bitwise_xor", "uint8", [5, 0, 0]),
        ("logical_and", "int32", [1, 0, 1]),
        ("logical_or", "float32", [1, 0, 0]),
        ("void", "int64", [3, 0, 0]),
    ],
)
def test_ways_to_combine(op, dtype, expected):
    cells = var([0, 1, 0, 9, -1])
    check(var([6, 0, 3, 8, 8], dtype).reindex_reduce(op, [3], ["@e0(i0)"], extras=[cells]), expected, dtype)


@pytest.mark.parametrize("op", ["add", "multiply", "maximum", "minimum", "void"])
def test_gradients_of_reindex_reduce(op):
    cells = var([0, 2, 0, 1, 7, 2, 2])
    check_gradients(lambda y: y.reindex_reduce(op, [3, 2], ["@e0(i0)", "i1"], extras=[cells]), noise(7, 2))


def test_ties_and_zeros_in_gradients():
    check(gradient(lambda y: y.reindex_reduce("max", [2], ["i0/2"]), [2.0, 2.0, 1.0, 5.0]), [0.5, 0.5, 0, 1])
    check(gradient(lambda y: y.reindex_reduce("multiply", [2], ["i0/2"]), [0.0, 2.0, 0.0, 0.0]), [2, 0, 0, 0])


def test_gradients_of_reindex():
    check_gradients(lambda x: x.reindex([4, 3, 5], ["i0*2+i1-1", "i2*i2%3"]), noise(8, 3))


def test_empty_sides():
    check(jt.zeros(0).reindex([3], ["i0"], 5), [5, 5, 5])
    same(jt.zeros(3).reindex([0, 2], ["i0*i1/2"]), np.zeros((0, 2), "float32"))
    check(jt.zeros(0).reindex_reduce("multiply", [2], ["@e0(i0)"], extras=[jt.zeros(0, dtype="int32")]), [1, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("i0 +", r"expected a number, a name or '\(', at character 5 of \"i0 \+\""),
        ("i0; abort()", "expected an operator, at character 3"),
        ("(i0", r"expected '\)'"),
        ("1+i2", "'i2' is unknown, .* at character 3"),
        ("xshape1", "'xshape1' is unknown"),
        ("xid0", "'xid0' is unknown"),
        ("@e1(i0)", "'@e1' is unknown, with 1 extras"),
        ("@e0(i0,i0)", r"'@e0' has shape \[11\] but gets 2 subscripts"),
        ("system(0)", "there is no function 'system'"),
        ("i0/(2-2)", "the divisor is 0"),
        ("i0%0.5", "'%' takes integers"),
        ("9" * 30, "too large"),
        ("(" * 500 + "0" + ")" * 500, "nested too deeply"),
        ("i0+" * 5000 + "1", "too long"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_strings_are_quoted(text, message):
    with pytest.raises(ValueError, match=f"reindex: .*{message}"):
        jt.zeros(4).reindex([4], [text], extras=[var(TABLE)])


def test_other_errors():
    with pytest.raises(ValueError, match=r"reindex: there are 1 index strings; .* shape \[2, 2\]"):
        jt.zeros(2, 2).reindex([4], ["i0"])
    with pytest.raises(ValueError, match="reindex_reduce: cannot combine by 'mean'"):
        jt.zeros(2).reindex_reduce("mean", [1], ["0"])


@pytest.mark.too_large_for_shim
@pytest.mark.parametrize("width", [1, 8, 20])
def test_a_scatter_adds_as_accurately_as_a_sum(width):
    table, ids = jt.zeros(2, width).sync(), var(np.zeros(3_000_000, np.int32))
    check(jt.grad(jt.nn.embedding(ids, table).mean(), table) * width, [[1] * width, [0] * width])
