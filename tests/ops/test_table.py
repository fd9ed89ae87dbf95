"""Checks every row of the operators' table, and that every operator has one.

A row runs in float32, in float64, in one 16-bit float and in one integer dtype; which ones differs from row to row.
With JUTE_EVERY_DTYPE=1 it runs in all of them, which takes several times as long.
"""

import dataclasses
import doctest
import os
import subprocess

import numpy as np
import pytest
import torch

import jute as jt
from _jute_cache import program

from . import manual
from .table import FAMILIES
from .table.row import BITS, FLOATS, HALVES, ODD, WIDE, Given, op, resolve
from .table.tolerance import SUM

ROWS = [row for rows in FAMILIES.values() for row in rows]
each_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)


def main_dtype(row):
    return next((dtype for dtype in ("float32", "int32") if dtype in row.dtypes), row.dtypes[0])


def dtypes_to_run(row):
    if os.environ.get("JUTE_EVERY_DTYPE"):
        return row.dtypes
    kinds = [[dtype for dtype in kind if dtype in row.dtypes] for kind in (HALVES, BITS)]
    return {main_dtype(row), *({*WIDE} & {*row.dtypes}), *(kind[row.seed % len(kind)] for kind in kinds if kind)}


def inputs_of(row, sizes, dtype):
    """Vars, and tensors with the very same values."""
    variables, tensors = [], []
    for given, array in zip(row.inputs, row.arrays(sizes, dtype), strict=True):
        own = given.dtype or dtype
        stored = torch.tensor(array).to(getattr(torch, own)) if own in FLOATS else torch.tensor(array)
        variables.append(jt.array(stored.float().numpy() if own == "bfloat16" else stored.numpy(), own))
        tensors.append(stored.double() if own in FLOATS or not given.dtype else stored)
    return variables, tensors


def values_of(results):
    jt.sync([result for result in results if isinstance(result, jt.Var)])
    return [np.atleast_1d(result) for result in results]


def assert_close(got, expected, allowed, context):
    assert got.shape == expected.shape, context
    if got.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            is_near = np.isfinite(expected) & (np.abs(got - expected) <= allowed)
        # What is near counts as equal, so that NumPy compares NaN and infinity, and shows the elements that differ.
        np.testing.assert_array_equal(np.where(is_near, expected, got), expected, context)
    else:
        assert (expected == np.round(expected)).all(), context
        np.testing.assert_array_equal(got, expected.astype("int64").astype(got.dtype), context)


def check_values(row, sizes, dtype):
    variables, tensors = inputs_of(row, sizes, dtype)
    results = row.run(variables, sizes)
    for index, (result, got, expected) in enumerate(
        zip(results, values_of(results), row.reference(tensors, sizes), strict=True)
    ):
        own, expected = str(getattr(result, "dtype", "bool")), np.atleast_1d(expected)
        assert (own == "bool") >= (expected.dtype == bool and dtype in FLOATS)
        assert own == dtype or own not in FLOATS or dtype not in FLOATS or row.widens
        expected = expected.astype("float64")
        allowed = row.allowed_error(expected, index, tensors, sizes, (own, dtype if dtype in FLOATS else "float32"))
        assert_close(got, expected, allowed, f"in {dtype}, with {sizes}")


def weighted_sum(results):
    """With weights that differ from element to element."""
    weighted = [
        (result * jt.array(np.cos(np.arange(result.numel()) + position).reshape(result.shape), result.dtype)).sum()
        for position, result in enumerate(result for result in results if result.dtype.is_float())
    ]
    return sum(weighted[1:], weighted[0])


@each_row
def test_values_in_each_dtype(row):
    for dtype in dtypes_to_run(row):
        check_values(row, ODD, dtype)


@each_row
def test_values_for_single_and_empty_axes(row):
    for sizes in row.sizes[1:]:
        check_values(row, sizes, main_dtype(row))


@pytest.mark.parametrize("row", [row for row in ROWS if row.is_differentiable], ids=lambda row: row.name)
def test_gradients_agree_with_finite_differences(row):
    step = 1e-6
    variables, tensors = inputs_of(row, ODD, "float64")
    positions = [position for position, given in enumerate(row.inputs) if not given.dtype]
    gradients = values_of(
        jt.grad(weighted_sum(row.run(variables, ODD)), [variables[position] for position in positions])
    )

    def loss_at(position, array):
        moved = [*variables[:position], jt.array(array, "float64"), *variables[position + 1 :]]
        results = [result for result in values_of(row.run(moved, ODD)) if result.dtype.kind == "f"]
        return sum((result.ravel() * np.cos(np.arange(result.size) + k)).sum() for k, result in enumerate(results))

    for position, gradient in zip(positions, gradients, strict=True):
        array = tensors[position].numpy()
        direction = np.random.default_rng(position).standard_normal(array.shape)
        slope = (loss_at(position, array + step * direction) - loss_at(position, array - step * direction)) / (2 * step)
        assert gradient.shape == array.shape
        assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-5, abs=1e-5), f"input {position}"


@each_row
def test_fused_agrees_with_unfused(row):
    def run():
        jt.set_seed(1)
        variables, tensors = inputs_of(row, ODD, main_dtype(row))
        return values_of(row.run(variables, ODD)), tensors

    fused, tensors = run()
    with jt.flag_scope(no_fuse=1):
        for index, (got, expected) in enumerate(zip(run()[0], fused, strict=True)):
            assert got.dtype == expected.dtype
            expected = expected.astype("float64")
            # Both runs draw the same random values, so they get no room for sampling.
            exact = row if row.scale is None or not row.scale.tolerance else dataclasses.replace(row, scale=None)
            assert_close(got, expected, exact.allowed_error(expected, index, tensors, ODD, ["float32"]), "unfused")


@pytest.mark.parametrize("row", [row for row in ROWS if hasattr(jt, f"{row.name}_")], ids=lambda row: row.name)
def test_in_place_forms_assign_the_result(row):
    variables = inputs_of(row, ODD, main_dtype(row))[0]
    expected = row.run(variables, ODD)[0].numpy()
    result = row.run(variables, ODD, resolve(f"{row.name}_"))[0]
    np.testing.assert_array_equal(result.numpy(), expected)
    assert (result is variables[0]) == manual.assigns(row.name)


@pytest.mark.parametrize("family", FAMILIES)
def test_cuda_source_compiles(family, tmp_path):
    manifest = tmp_path / "manifest.json"
    with jt.record(manifest):
        # NVRTC's time goes by the kernel, so the results that have the commonest shape are added up, and fuse.
        total, others = jt.zeros(*ODD.values()), []
        for row in {row.name: row for row in reversed(FAMILIES[family])}.values():
            for result in row.run(inputs_of(row, ODD, main_dtype(row))[0], ODD):
                if isinstance(result, jt.Var) and result.shape == total.shape:
                    total = total + result.float32()
                else:
                    others.append(result)
        values_of([total, *others])
    done = subprocess.run([program(), "prewarm", manifest, "--target", "sm_80,sm_90"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", sorted({row.name for row in ROWS}))
def test_the_docstring_has_an_example_that_runs(name):
    example = doctest.DocTestParser().get_doctest(resolve(name).__doc__, {"jt": jt, "np": np}, name, None, None)
    with np.printoptions(precision=4, suppress=True):
        failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize(
    ("row", "wrong"),
    [
        (op("expm1", Given([1e-6, 2]), like=torch.expm1), lambda _, x: x.exp() - 1),
        (op("sigmoid", Given([-20, 2]), like=torch.sigmoid), lambda sigmoid, x: 1 - sigmoid(-x)),
        (op("sum", Given([[1e-6, -3e-6], [5, 7]]), 1, like=torch.sum, scale=SUM), lambda f, *row: f(*row) + 1e-9),
    ],
    ids=["expm1", "sigmoid", "sum"],
)
def test_a_small_wrong_result_beside_a_large_one_is_caught(row, wrong):
    check_values(row, ODD, "float32")
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 2"):
        check_values(dataclasses.replace(row, call=wrong), ODD, "float32")


def test_every_operator_has_a_row():
    assert manual.operators_without_a_row() == []


def test_the_manual_is_current():
    assert manual.PAGE.read_text() == manual.page(), "run: python -m tests.ops.manual"
