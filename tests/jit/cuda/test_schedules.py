"""The generated CUDA source gives the CPU's results, and takes the schedules that it should."""

import os
import re

import numpy as np
import pytest

import jute as jt

from ..test_random_graphs import RandomProgram, assert_close
from .cases import CASES, EXACT, ids, noise, normalized, results_of, softmax

pytestmark = pytest.mark.usefixtures("gpu")
SEEDS = range(*map(int, os.environ.get("JUTE_TEST_SEEDS", "0:16").split(":")))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_schedule_matches_the_cpu(case):
    with jt.flag_scope(use_cuda=0):
        expected = results_of(case)
    for place, (got, want) in enumerate(zip(results_of(case), expected, strict=True)):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if case in EXACT or want.dtype.kind != "f":
            np.testing.assert_array_equal(got, want, err_msg=f"result {place}")
        else:
            tolerance = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-12}[want.dtype.name]
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, tolerance, tolerance * min(scale, 1), err_msg=f"result {place}")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_matches_numpy(seed):
    program = RandomProgram(seed)
    for got, want in program.run(12):
        assert_close(got, want, {"float32": 2e-5, "float64": 1e-12}.get(program.dtype, 0), program.log)


@pytest.mark.parametrize("bad", [6, -7, 2**31 - 1])
def test_an_index_out_of_range_is_reported_and_reads_nothing(bad):
    x = noise(6, 8)
    with pytest.raises(IndexError, match=f"index {bad} is out of range for an axis of size 6"):
        x[jt.array([0, -6, 5, bad, 1])].numpy()
    np.testing.assert_array_equal(x[jt.array([0, -6, 5, -1, 1])].numpy(), x.numpy()[[0, -6, 5, -1, 1]])


def plan_of(*results):
    """The count of launches and their source. Nothing is compiled."""
    text = jt.explain(*results)
    return int(re.match(r"// (\d+) kernel", text)[1]), "\n".join(re.findall(r"^(?!//).+", text, re.MULTILINE))


def layer_norm_gradients(rows, columns):
    x, weight, shift = noise(rows, columns), noise(columns), noise(columns, seed=1)
    return jt.grad((normalized(x, (1,)) * weight + shift) * noise(rows, columns, seed=1), [x, weight, shift])


def summed_by_segment(rows, columns):
    x = noise(rows, columns)
    return [x.reindex_reduce("add", [9, columns], ["@e0(i0)", "i1"], extras=[ids(9, rows)])]


PLANS = {
    "floats": (lambda m, n: [noise(m, n) + noise(n)], 1, "load_pack<4>"),
    "halves": (lambda m, n: [noise(m, n, dtype="bfloat16").abs()], 1, "load_pack<8>"),
    "transpose": (lambda m, n: [noise(m, n) + noise(n, m).t()], 1, "shared_memory()"),
    "row sums": (lambda m, n: [noise(m, n).sum(1)], 1, "reduce_along_x"),
    "column sums": (lambda m, n: [noise(m, n).sum(0)], 1, "reduce_along_y"),
    "softmax": (lambda m, n: [softmax(noise(m, n))], 1, "team_scratch"),
    "layer norm": (layer_norm_gradients, 1, "finish_totals"),
    "batch norm": (lambda m, n: [normalized(noise(m, n), (0,))], 3, "reduce_along_y"),
    "segments": (summed_by_segment, 2, "combine_atomically"),
    "updates": (lambda m, n: [noise(m, n) * 2, noise(n) * 3, noise(m) * 4], 1, "find_run"),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_program_takes_its_schedule_with_one_source_at_all_sizes(name):
    program, launches, word = PLANS[name]
    count, source = plan_of(*program(8, 64))
    assert count == launches
    assert word in source
    for shape in ((5, 7), (3001, 33), (6, 30_000)):
        assert plan_of(*program(*shape)) == (count, source)


def test_a_row_too_long_for_a_block_is_split_over_the_device():
    assert plan_of(softmax(noise(2, 1 << 17)))[0] == 1
    count, source = plan_of(softmax(noise(2, (1 << 17) + 1)))
    assert count == 3
    assert "reduce_parts" in source


@pytest.mark.parametrize("op", ["maximum", "mean"])
@pytest.mark.parametrize(("taps", "stride", "padding"), [(3, 2, 1), (2, 2, 0), (2, 3, 1), (5, 2, 0)])
def test_the_gradient_of_a_pool_with_a_stride_is_a_gather(matches_cpu, op, taps, stride, padding):
    def gradients():
        images = [noise(2, 5, 16, 19), noise(2, 17, 18, 8).permute(0, 3, 1, 2)]
        pooled = [jt.nn.pool(x, taps, op, padding, stride) for x in images]
        return [jt.grad(y * noise(*y.shape), x) for x, y in zip(images, pooled, strict=True)]

    assert "atomic" not in jt.explain(*gradients())
    matches_cpu(gradients)
