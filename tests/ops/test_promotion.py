import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import jute as jt

from .support import INTEGERS, check, var


def pair(dtype):
    return var([1, 0]).cast(dtype)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("int32", "float16", "float32"),
        ("int8", "float16", "float16"),
        ("int64", "float32", "float64"),
        ("bfloat16", "float16", "bfloat16"),
        ("bool", "bool", "bool"),
        ("bool", "uint8", "uint8"),
        ("float32", "float64", "float64"),
        ("uint64", "int8", "int64"),
    ],
)
def test_two_vars(left, right, result):
    a, b = pair(left), pair(right)
    for got in (a + b, b * a, jt.ternary(pair("bool"), a, b), jt.concat([a, b])):
        assert got.dtype == result


def table_in_manual(corner):
    """Gives (row, column, cell) for each cell of the table in docs/promotion.md whose first heading is `corner`."""
    page = (Path(__file__).parents[2] / "docs/promotion.md").read_text()
    lines = re.search(rf"^\| {re.escape(corner)} \|.*?\n\n", page, re.DOTALL | re.MULTILINE)[0].strip().splitlines()
    (_, *columns), _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines)
    return [(row, column, cell) for row, *cells in rows for column, cell in zip(columns, cells, strict=True)]


def test_the_manuals_table_of_two_vars_is_right():
    kinds = {"bool": "bool", "i": "int", "u": "uint", "f": "float", "bf": "bfloat"}
    cells = table_in_manual("+")
    assert len(cells) == 13 * 13
    for names in cells:
        left, right, result = (re.sub("[a-z]+", lambda kind: kinds[kind[0]], name) for name in names)
        a, b = pair(left), pair(right)
        assert {str(got.dtype) for got in (a + b, jt.where(pair("bool"), a, b), jt.concat([a, b]))} == {result}, names


def test_the_manuals_table_of_operators_is_right():
    cells = table_in_manual("Call")
    assert cells
    for calls, dtype, result in cells:
        for call in calls.split("`, `"):
            assert eval(call, {"x": pair(dtype)}).dtype == result, (call, dtype)


def test_integers_mix_as_in_numpy():
    for left, right in itertools.product(INTEGERS[:-1], repeat=2):
        assert (pair(left) + pair(right)).dtype == np.result_type(left, right).name


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (lambda: pair("float16") * 2.5, "float16"),
        (lambda: pair("int32") * 0.5, "float32"),
        (lambda: pair("int64") * 0.5, "float64"),
        (lambda: pair("int8") * 0.5, "float32"),
        (lambda: pair("float16") + jt.ones(2), "float32"),
        (lambda: pair("int8") + jt.zeros_like(pair("int32")), "int32"),
        (lambda: pair("float16") * pair("float32").sum().sqrt(), "float16"),
        (lambda: pair("float16") * pair("float32")[0], "float32"),
        (lambda: 1 - pair("float64").sum(), "float64"),
        (lambda: pair("float32") - pair("float64").sum(), "float64"),
        (lambda: jt.zeros(2, dtype="int64") + var([1, 2]), "int64"),
        (lambda: pair("int32") / pair("int32"), "float32"),
        (lambda: pair("int64").sqrt(), "float64"),
        (lambda: pair("float32") // 2, "int32"),
        (lambda: pair("float16").exp(), "float32"),
        (lambda: pair("float16") ** 3, "float32"),
        (lambda: pair("float16") ** 2, "float16"),
        (lambda: pair("int32") ** 3, "int32"),
        (lambda: pair("float16").max(), "float32"),
        (lambda: pair("float16").mean(), "float16"),
        (lambda: pair("bool").max(), "int32"),
        (lambda: pair("uint8").max(), "uint8"),
        (lambda: pair("float16") @ pair("float16"), "float16"),
    ],
)
def test_result_dtypes(call, dtype):
    assert call().dtype == dtype


def test_a_filled_var_keeps_its_dtype():
    half = var(np.ones(4, np.float16))
    check(jt.full((4,), 1e5) + half, [100_001] * 4, "float32", tolerance=0)
    for shape in (4,), (1,):
        total = jt.zeros(shape)
        for _ in range(2100):
            total += half[: shape[0]]
        check(total, np.full(shape, 2100), "float32", tolerance=0)


def test_a_sum_keeps_its_value_beside_16_bits():
    check(var([6e4, 0], "float16") / var([5e4, 5e4]).sum(), [0.6, 0], "float16")


TENTHS = np.array([0.1, 0.2, 1e50])


@pytest.mark.parametrize("form", [np.array, list, tuple])
@pytest.mark.parametrize(
    "program",
    [
        "x * given",
        "given - x",
        "x == given",
        "x @ given",
        "x[:] += given; x",
        "xp.maximum(x, given)",
        "xp.where(x > 0, given, x)",
        "xp.stack([x, given])",
        "xp.array([x.min(), x.max()]).reshape(-1)",
    ],
)
def test_an_operand_keeps_its_digits_beside_float64(program, form):
    *statements, expression = program.split("; ")
    ours, theirs = {"xp": jt, "x": var(TENTHS)}, {"xp": np, "x": TENTHS.copy()}
    for names in ours, theirs:
        names["given"] = form(TENTHS.tolist())
        exec("\n".join([*statements, f"result = {expression}"]), names)
    np.testing.assert_allclose(ours["result"].numpy(), np.atleast_1d(theirs["result"]), rtol=1e-15, strict=True)


def test_an_operand_keeps_its_digits_beside_int64():
    check(var([1, 2], "int64") + np.array([2**40, 3]), [2**40 + 1, 5], "int64")


def test_numbers_keep_their_bits():
    check(var([200, 100], "uint8") + 1, [201, 101], "uint8")
    check(var([False, True]) * -1e9, [0, -1e9], "float32")
    check(var([200], "uint8") / 255, 200 / 255, "float32")
    check(var([True]) * 300, 300, "int32")
    assert (var([1], "float64") * 0.1).item() == 0.1
    check(var([1], "int64") + 2**32, 2**32 + 1, "int64")
    check(var([1], "uint64") + 2**63, np.uint64(2**63 + 1), "uint64")
    check(var([60000, 0], "float16") * 1e-9 * 1e5, [6, 0], "float16", tolerance=0.01)


def test_a_number_too_wide_for_a_narrow_dtype_does_not_wrap_first():
    pixels = var([200, 7], "uint8")
    check(pixels % 256, [200, 7], "uint8")
    check(pixels.clamp(-1, 300), [200, 7], "uint8")
    check((pixels < 256) & (pixels > -1) & (pixels < var([300])), [True, True])
    check(var([5, 2**31 - 1]) < 2**40, [True, True])
    with pytest.raises(OverflowError, match="add: 4294967296 does not fit in int32"):
        var([1, 2]) + 2**32


@pytest.mark.parametrize("value", [0.1, -65504, 65520, 2049, 2051, 6e-8, 2e-8, 1e300, float("nan")])
def test_a_number_is_rounded_to_float16_as_in_numpy(value):
    with np.errstate(over="ignore"):
        check(jt.full((1,), value, "float16"), np.float16(value), tolerance=0)


def test_another_number_takes_the_same_plan():
    x = var([1.0, 2.0, 3.0])
    (x * 3.0 + 0.5).sync()
    before = jt.stats()["plans_built"]
    for scale, shift in ((1.0, 0.0), (0.0, 1.0), (2, 2)):
        check(x * scale + shift, np.float32([1, 2, 3]) * scale + shift)
    assert jt.stats()["plans_built"] == before
