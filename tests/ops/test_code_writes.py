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


def is_copied(x, run):
    """Whether `x` has other memory after `run()` than a clone that was taken before."""
    twin = x.sync().clone()
    before = jt.stats()["live_bytes"]
    run().sync()
    return jt.stats()["live_bytes"] - before >= twin.nbytes


HEADER = """
    #define BUMP(x) ++x
    #define INPUT(k) in##k##_p
    struct Cells { float* p; void bump() { p[0] += 1; } };
    void bump(float& cell) { cell += 1; }
    template <class T> [[gnu::noinline]] void bump_from(const T* from, T* to) { *to = *from + 1; }
    float* remembered;
    [[gnu::noinline]] void bump_remembered() { *remembered += 1; }
"""


@pytest.mark.parametrize(
    "source",
    [
        "BUMP(@in1(0));",
        "INPUT(1)[0] += 1;",
        "Cells cells{in1_p}; cells.bump();",
        "bump(@in1(0));",
        "bump_from(in0_p, in1_p);",
        "[&] { in1->ptr<float>()[0] += 1; }();",
        "const float* fixed = in1_p; *(float*)fixed += 1;",
        "*(float*)((size_t)in1->mem_ptr ^ (size_t)@in0(1)) += 1;",
        "remembered = in1_p; bump_remembered();",
        '#include "bump.h"',
    ],
)
def test_a_write_is_found_however_it_is_made_and_only_that_input_is_copied(source, tmp_path):
    (tmp_path / "bump.h").write_text("in1_p[0] += 1;")
    read, written = jt.zeros(1000).sync(), jt.zeros(2).sync()
    twin = written.clone()
    with jt.flag_scope(cc_flags=f"-I{tmp_path}"):
        assert not is_copied(read, lambda: call(source, read, written, cpu_header=HEADER))
    assert (written.tolist(), twin.tolist()) == ([1, 0], [0, 0])


@pytest.mark.parametrize(
    "source",
    [
        "float* p = in0_p; for (int i = 0; i < in0->num; i++) @out(0) += *p++;",
        "Cells cells{in0->ptr<float>()}; @out(0) = cells.p[in0->shape[0] - 1];",
        "ASSERT(in0->dtype() == ns_float32); memcpy(out_p, in0->mem_ptr, out->size);",
    ],
)
def test_an_input_that_is_only_read_is_not_copied(source):
    x = jt.zeros(1000)
    assert not is_copied(x, lambda: call(source, x, cpu_header=HEADER))


def test_a_write_into_shared_memory_is_not_lost():
    x = jt.from_numpy(np.float32([1, 2]))
    call(ADD_ONE, x)
    check(x, [2, 3])


def test_a_var_follows_its_array_until_the_code_really_writes():
    array = np.float32([1, 2])
    x = jt.from_numpy(array)
    source = "if (@in0(0) > 5) @in0(0) = 5; @out(0) = @in0(0);"
    for value, want in [(3, 3), (4, 4), (9, 5)]:
        array[0] = value
        assert (call(source, x).item(), x[0].item(), array[0]) == (want, want, value)


def test_options_that_are_set_after_the_call_still_count():
    x = jt.zeros(1)
    call("@in0(0) = VALUE;", x).compile_options = {"FLAGS: -DVALUE=7": 1}
    check(x, [7])


def test_a_header_that_is_found_after_the_call_may_write(tmp_path):
    (tmp_path / "late.h").write_text(HEADER)
    array = np.zeros(1, np.float32)
    read, written, shared = jt.zeros(1000), jt.zeros(1), jt.from_numpy(array)
    twin = written.clone()

    def run():
        result = call("bump(@in1(0));", read, written, shared, cpu_header='#include "late.h"')
        result.compile_options = {f"FLAGS: -I{tmp_path}": 1}
        return result

    assert not is_copied(read, run)
    array[0] = 5
    assert [x.item() for x in (written, twin, shared)] == [1, 0, 5]


def test_a_write_that_only_later_options_add_is_refused():
    x = jt.zeros(1)
    result = call("#ifdef WRITES\n@in0(0) = 1;\n#endif", x)
    result.compile_options = {"FLAGS: -DWRITES": 1}
    with pytest.raises(RuntimeError, match=r"wrote into in0.*before the call"):
        result.sync()
    check(x, [0])


def test_a_mistake_in_the_source_costs_no_input_its_value():
    x = jt.array([1.0, 2.0])
    with pytest.raises(RuntimeError, match="undeclared"):
        call("@in0(0) = mistake;", x).sync()
    check(x, [1, 2])
    call("@in0(0) = mistake;", x)
    with pytest.raises(RuntimeError, match="undeclared"):
        x.sync()
    check(x, [1, 2])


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


@pytest.mark.gpu
@pytest.mark.parametrize("can_be_examined", [True, False])
def test_a_cuda_kernel_writes_through_a_struct_and_a_macro(gpu, can_be_examined):
    header = """
        #define LAUNCH(kernel, ...) kernel<<<1, 32>>>(__VA_ARGS__)
        struct Job { float *terms, *total; };
        template <int n> __global__ void count(Job job) {
            __shared__ float terms[n];
            terms[threadIdx.x] = __shfl_xor_sync(~0u, __ldg(job.terms + threadIdx.x), 1);
            __syncthreads();
            if (threadIdx.x == 0) for (float term : terms) *job.total += term;
        }
    """
    if not can_be_examined:
        header += "#ifdef __CUDA_ARCH__\n#endif"
    source = "LAUNCH(count<32>, Job{in0_p, in1_p}); cudaMemcpy(out_p, in0_p, 4, cudaMemcpyDeviceToDevice);"
    terms, total = jt.ones(1000), jt.array([10.0]).sync()
    before = total.clone()
    copied = is_copied(terms, lambda: jt.code([1], "float32", [terms, total], cuda_src=source, cuda_header=header))
    assert (total.item(), before.item(), terms.sum().item(), copied) == (42, 10, 1000, not can_be_examined)
