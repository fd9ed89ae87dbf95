"""A `jt.code` that writes into an input changes that Var, and no other."""

import numpy as np
import pytest

import jute as jt

from .support import check

ADD_ONE = "for (int i = 0; i < in0->num; i++) @in0(i) += 1; @out(0) = 0;"


def call(source, *inputs, **options):
    return jt.code([1], "float32", list(inputs), cpu_src=source, **options)


@pytest.mark.parametrize("is_computed", [False, True])
def test_a_write_reaches_its_var_and_no_other(is_computed):
    x = jt.array([1.0, 2.0]) * 1
    if is_computed:
        x.sync()
    others, square = [x.clone(), x.reshape(2, 1), x + 0, x.detach()], x * x
    consumers = [other + 1 for other in others]  # So no sync computes the others before the code runs.
    call(ADD_ONE, x)
    later = x * 10
    call(ADD_ONE, x)
    check(x, [3, 4])
    check(later, [20, 30])
    assert [consumer.numpy().ravel().tolist() for consumer in consumers] == [[2, 3]] * 4
    check(jt.grad(square, x), [2, 4])


def test_a_write_into_shared_memory_is_not_lost():
    x = jt.from_numpy(np.float32([1, 2]))
    call(ADD_ONE, x)
    check(x, [2, 3])


def test_options_that_are_set_after_the_call_still_count():
    x = jt.zeros(1)
    call("@in0(0) = VALUE;", x).compile_options = {"FLAGS: -DVALUE=7": 1}
    check(x, [7])


def test_inputs_share_memory_only_if_they_are_one_var():
    source = "@in0(0) = 5; @out(0) = @in1(0);"
    x = jt.array([1])
    check(call(source, x, x.clone()), [1])
    x = jt.array([1])
    check(call(source, x, x), [5])

    x = jt.array([1, 2, 3, 4])
    jt.code([x.clone()], [x], "for (int i = 0; i < 4; i++) @out(i) = @in0(3 - i);")
    check(x, [4, 3, 2, 1])
    twin = x.clone()
    jt.code([x, twin], [x, twin], "@in0(0) = 10; @in1(0) = 20;")
    assert (x.tolist(), twin.tolist()) == ([10, 3, 2, 1], [20, 3, 2, 1])


def test_a_write_within_functions_reaches_the_callers_var():
    class Inner(jt.Function):
        def execute(self, count, scaled):
            scaled *= 10
            return call("@in0(0) += 1; @in1(0) += 1; @out(0) = @in1(0);", count, scaled)

    class Outer(jt.Function):
        def execute(self, count, scaled):
            return Inner.apply(count, scaled)

    count, scaled = jt.zeros(1), jt.ones(1)
    before = count.clone()
    assert [x.item() for x in (Outer.apply(count, scaled), count, scaled, before)] == [11, 1, 1, 0]


def test_a_gradient_sees_what_the_code_wrote_and_changes_nothing_itself():
    x, slope = jt.array([3.0]), jt.zeros(1).stop_grad()
    forward = "@in1(0) = 2 * @in0(0); @out(0) = @in0(0) * @in0(0);"
    y = call(forward, x, slope, cpu_grad_src=["@dout(0) *= @in1(0); @pout(0) = @in0(0) = 0; @out(0) = @dout(0);"])
    factor = jt.array([5.0])
    assert [v.item() for v in (jt.grad(y * factor, x), x, y, factor)] == [30, 3, 9, 5]


@pytest.mark.gpu
def test_a_cuda_kernel_adds_into_an_input(gpu):
    source = """
        __global__ static void count(const float* __restrict__ terms, float* __restrict__ total) {
            atomicAdd(total, terms[threadIdx.x]);
        }
        count<<<1, in0_shape0>>>(in0_p, in1_p);
    """
    total = jt.array([10.0]).sync()
    before = total.clone()
    jt.code([1], "float32", [jt.array([1.0, 2.0]), total], cuda_src=source)
    assert (total.item(), before.item()) == (13, 10)
