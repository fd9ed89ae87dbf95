"""`jt.compile_custom_ops`: operators that are C++ classes."""

import os
import subprocess
import textwrap

import numpy as np
import pytest

import jute as jt
from _jute_cache import program

from .support import check, noise, same, var

SHIFT_HEADER = """#pragma once
#include "op.h"
namespace jittor {
struct ShiftAllOp : Op {
    Var *x, *y;
    double step;
    ShiftAllOp(Var* x, float64 step = 1,  // a comment, with a comma
               NanoString dtype = ns_void);
    const char* name() const override { return "shift_all"; }
    void infer_shape() override;
    VarPtr grad(Var* out, Var* dout, Var* v, int v_index) override;
    DECLARE_jit_run;
};
}
"""

SHIFT_SOURCE = """#include "var.h"
#include "shift_all_op.h"
#include "ops/op_register.h"
#include "gain.h"
namespace jittor {
#ifndef JIT
static auto make_binary = get_op_info("binary").get_constructor<VarPtr, Var*, Var*, NanoString>();
static auto make_number = get_op_info("number").get_constructor<VarPtr, float, Var*>();
static auto make_shift = get_op_info("shift_all").get_constructor<VarPtr, Var*, float64>();
ShiftAllOp::ShiftAllOp(Var* x, float64 step, NanoString dtype) : x(x), step(step) {
    CHECK(step >= 0) << "the step is" << step;
    flags.set(NodeFlags::_cuda, 1);
    y = create_output(nullptr, dtype == ns_void ? x->dtype() : dtype);
}
void ShiftAllOp::infer_shape() { y->set_shape(x->shape); }
void ShiftAllOp::jit_prepare(JK& jk) {
    jk << "«T:" << x->dtype() << "«DIM=" << JK::hex1(x->shape.size());
    add_jit_define(jk, "Ty", y->dtype());
}
VarPtr ShiftAllOp::grad(Var* out, Var* dout, Var* v, int v_index) {
    // This is 2 * gain * x * dout, in a way that calls the operator itself.
    auto square = make_shift(x, 0);
    return make_binary(make_binary(square, x, "divide"),
                       make_binary(make_number(2, x), dout, ns_multiply), ns_multiply);
}
#else
#ifdef JIT_cpu
void ShiftAllOp::jit_run() {
    const index_t count = 1 @for(d, 0, DIM, * x->shape[@d]);
    #pragma omp parallel for num_threads(4) schedule(dynamic, 16)
    for (index_t i = 0; i < count; i++) y->ptr<Ty>()[i] = gain<DIM>() * x->ptr<T>()[i] * x->ptr<T>()[i] + step;
}
#else
__global__ void kernel(const T* x, Ty* y, double step) {
    y[threadIdx.x] = gain<DIM>() * x[threadIdx.x] * x[threadIdx.x] + step;
}
void ShiftAllOp::jit_run() {
    Allocation copy(exe.temp_allocator, x->size);
    cudaMemcpyAsync(copy.ptr, x->mem_ptr, x->size, cudaMemcpyDeviceToDevice);
    kernel<<<1, x->num>>>((T*)copy.ptr, y->ptr<Ty>(), step);
}
#endif
#endif
}
"""

# As a graph library writes them: the result is an argument, and the only output is never written.
ADD_INTO_HEADER = """
    struct AddIntoOp : Op {
        Var *total, *terms, *output;
        AddIntoOp(Var* total_, Var* terms_);
        const char* name() const override { return "add_into"; }
        DECLARE_jit_run;
    };
"""

ADD_INTO_SOURCE = """
    #ifdef __GLIBCXX__
    #error "an operator that does not use the standard library must compile without its headers"
    #endif
    #ifndef JIT
    AddIntoOp::AddIntoOp(Var* total_, Var* terms_) : total(total_), terms(terms_) {
        flags.set(NodeFlags::_cpu, 1);
        output = create_output(nullptr, total->dtype());
    }
    void AddIntoOp::jit_prepare(JK& jk) { jk << _CS("[T:") << total->dtype() << ']'; }
    #else
    void AddIntoOp::jit_run() {
        #pragma omp parallel for
        for (int i = 0; i < terms->num; i++) {
            #pragma omp atomic
            total->ptr<T>()[0] += terms->ptr<T>()[i];
        }
    }
    #endif
"""


def write_shift(folder, gain=3):
    """The header `gain.h` has a name that the operator defines as a macro, and a comment that is not UTF-8."""
    folder.mkdir(exist_ok=True)
    (folder / "shift_all_op.h").write_text(SHIFT_HEADER, encoding="utf-8-sig", newline="\r\n")
    (folder / "shift_all_op.cc").write_text(SHIFT_SOURCE, encoding="utf-8", newline="\r\n")
    (folder / "gain.h").write_bytes(b"// \xb5\xc4\ntemplate <int DIM> constexpr int gain() { return %d; }" % gain)
    return [str(folder / "shift_all_op.cc"), str(folder / "shift_all_op.h")]


@pytest.fixture(scope="module")
def shift(tmp_path_factory):
    return jt.compile_custom_ops(write_shift(tmp_path_factory.mktemp("shift"))).shift_all


@pytest.fixture(scope="module")
def add_into():
    return jt.compile_custom_op(ADD_INTO_HEADER, ADD_INTO_SOURCE, "add_into")


def operator(members, source=""):
    header = f'struct TrialOp : Op {{ const char* name() const override {{ return "trial"; }}\n{members}\n}};'
    return jt.compile_custom_op(header, source, "trial")


def test_jit_run_is_compiled_once_for_each_key(shift, counting):
    x = noise(3, 4)
    check(shift(var(x)), 3 * x**2 + 1)
    same(shift(jt.int32([1, 2]), 0.5, "float32"), np.float32([3.5, 12.5]))
    other = var(noise(5, 2))
    with counting() as counted:
        y = shift(dtype=jt.float64, step=np.int64(4), x=other)
    check(y, 3 * other.numpy() ** 2 + 4)
    assert counted["kernels_compiled"] + counted["cache_hits"] == 0


def test_grad_calls_other_operators_and_so_has_a_gradient(shift):
    x = var(noise(2, 3))
    slope = jt.grad(shift(x * 2, 5), x)
    check(slope, 24 * x.numpy())
    check(jt.grad(slope, x), np.full((2, 3), 24))


@pytest.mark.parametrize(
    ("args", "keywords", "given"),
    [((), {}, ""), ((1,), {}, "int"), (("x", "1"), {}, "Var, str"), (("x", 1), {"step": 2}, "Var, int, step=int")],
)
def test_wrong_arguments_are_shown_beside_the_constructor(shift, args, keywords, given):
    expected = r"expected \(Var\* x, float64 step = 1, NanoString dtype = ns_void\)"
    with pytest.raises(TypeError, match=rf"shift_all: the arguments are \({given}\); {expected}"):
        shift(*[jt.ones(2) if arg == "x" else arg for arg in args], **keywords)


def test_a_write_reaches_its_var_and_no_other(add_into):
    total, terms = jt.zeros(2), jt.float32([1, 2])
    add_into(total, terms).fetch_sync()
    others = [total.clone(), total.reshape(2, 1), total * 1, total.detach()]
    square = total * total
    square.sync()
    assert add_into(total, terms).tolist() == [0]
    check(total, [6, 0])
    assert [other.numpy().ravel().tolist() for other in others] == [[3, 0]] * 4
    assert jt.grad(square, total).tolist() == [6, 0]

    copy = terms.clone()
    add_into(copy, terms)
    add_into(terms, terms)
    assert (copy.tolist(), terms.tolist()) == ([4, 2], [4, 2])
    twice = jt.float32([0, 0, 5])
    add_into(twice, twice)
    check(twice, [5, 0, 5])


def test_a_write_within_a_function_reaches_the_callers_var(add_into):
    class AddInto(jt.Function):
        def execute(self, total, terms):
            return add_into(total, terms)

    total, terms = jt.zeros(2), jt.float32([1, 2])
    before = total.clone()
    AddInto.apply(total, terms)
    assert (total.tolist(), before.tolist(), terms.tolist()) == ([3, 0], [0, 0], [1, 2])


@pytest.mark.cpu_only("it counts the host's memory")
def test_an_argument_that_shares_nothing_is_not_copied(add_into):
    total, terms = jt.zeros(1), jt.ones(1 << 16).sync()
    address = terms.data.ctypes.data
    add_into(total, terms)
    assert (total.item(), terms.data.ctypes.data) == (1 << 16, address)


def test_constructors_take_lists_and_text_and_outputs_may_shrink():
    trial = operator(
        """
        vector<Var*> parts;
        Var *positive, *counts;
        TrialOp(NanoVector shape, bool is_wide = false) : counts(create_output(shape, is_wide ? ns_int64 : ns_int32)) {}
        TrialOp(const vector<Var*>& parts, string dtype, Var* unused = nullptr) : parts(parts) {
            positive = create_output({-8}, dtype);
            counts = create_output({parts.size()}, ns_int32);
        }
        ~TrialOp() { if (!parts.empty()) LOGi << "destroyed"; }
        void run() override {
            memset(counts->mem_ptr, 0, counts->size);
            int found = 0;
            for (int k = 0; k < parts.size(); k++) {
                for (int i = 0; i < parts[k]->num; i++) {
                    const float value = input(k)->ptr<float>()[i];
                    if (value > 0) positive->ptr<float>()[found++] = value, counts->ptr<int>()[k]++;
                }
            }
            if (!parts.empty()) positive->set_shape({found});
        }
        """
    )
    same(trial((2, 3), True), np.zeros((2, 3), np.int64))
    same(trial(0), np.zeros(0, np.int32))
    positive, counts = trial([jt.float32([1, -2, 3]), np.float32([-4, 5])], jt.float32, None)
    assert (positive.tolist(), counts.tolist()) == ([1, 3, 5], [2, 1])
    assert trial([jt.float32([-1])], "float32")[0].shape == [0]
    with pytest.raises(RuntimeError, match='an output\'s dtype is "real", which is no dtype'):
        trial([], "real")
    with pytest.raises(RuntimeError, match="is too large"):
        trial([1 << 40] * 3)


def test_a_library_may_hold_helpers_and_operators_that_cannot_compile(tmp_path):
    files = {
        "count_op.h": """
            #include "op.h"
            #include <thread>
            int helper();
            namespace jittor {
            struct CountOp : Op {
                // @attrs(multiple_outputs)
                CountOp() { create_output(1, ns_int32); }
                const char* name() const override { return "count"; }
                int from_scratch(int value);
                DECLARE_jit_run;
            };
            }""",
        "count_op.cc": """
            #include "count_op.h"
            #ifndef JIT
            void jittor::CountOp::jit_prepare(JK& jk) { add_jit_define(jk, "N", 1, JK::hex(26)); }
            int jittor::CountOp::from_scratch(int value) { return *(int*)Allocation(exe.allocator, 4).ptr = value; }
            #elif defined(JIT_cuda)
            @unknown cub::DeviceScan scan;
            #else
            void jittor::CountOp::jit_run() {
                int *yp = output(0)->ptr<int>(), ystride0 = 1;
                std::thread([&] { @y(0) = from_scratch(helper() + @N1 + EXTRA); }).join();
            }
            #endif""",
        "helper.cc": "int helper() { return 100; }",
        "vendor_op.h": '#include "cusparse.h"\nstruct VendorOp : Op { cusparseHandle_t handle; };',
        "vendor_op.cc": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(textwrap.dedent(text))
    library = jt.compile_custom_ops([tmp_path / name for name in files], "-O3 -DEXTRA=1000", return_module=True).ops
    assert [result.item() for result in library.count()] == [1126]
    with pytest.raises(RuntimeError, match=r"vendor_op\.h:2:\d+: error: unknown type name 'cusparseHandle_t'"):
        library.vendor()


def test_the_files_must_come_in_pairs(tmp_path):
    source, header = write_shift(tmp_path)
    with pytest.raises(ValueError, match=r"shift_all_op\.h is not among the files"):
        jt.compile_custom_ops([source])
    with pytest.raises(FileNotFoundError, match="other_op"):
        jt.compile_custom_ops([source, header, tmp_path / "other_op.h"])
    with pytest.raises(RuntimeError, match=r"sum_rows_op\.h: error: the operator sum_rows needs a class SumRowsOp"):
        jt.compile_custom_op("struct Sum : Op {};", "", "sum_rows")()


@pytest.mark.cpu_only("the mistakes are in the code for the CPU")
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            "y->set_shape(x->shape)",
            "y->reshape(x->shape)",
            r"shift_all_op\.cc:15:\d+: error: no member named 'reshape'",
        ),
        ("+ step;\n}\n#else", "+ lost;\n}\n#else", r"shift_all_op\.cc:31:\d+: error: .*'lost'"),
        ("0, DIM,", "0, RANK,", r'shift_all_op\.cc:29: error: "RANK" is not an integer'),
        ("step >= 0", "step < 0", r"shift_all_op\.cc:11: failed: step < 0 the step is 1"),
        ("_cuda, 1", "_cpu, 0", "no code for the CPU"),
    ],
    ids=range(5),
)
def test_a_mistake_is_reported_at_its_file_and_line(tmp_path, right, wrong, message):
    files = write_shift(tmp_path)
    (tmp_path / "shift_all_op.cc").write_text(SHIFT_SOURCE.replace(right, wrong), encoding="utf-8")
    x = jt.ones(2)
    with pytest.raises(RuntimeError, match=message):
        jt.compile_custom_ops(files).shift_all(x)
    check(x + 1, [2, 2])


def test_a_failure_leaves_no_scratch_behind(counting):
    trial = operator('void run() override { size_t ticket; exe.allocator->alloc(1 << 20, ticket); LOGf << "mine"; }')
    with (
        counting() as counted,
        pytest.raises(RuntimeError, match=r"test_operator_classes\.py:\d+:\ntrial_op\.h:2: mine"),
    ):
        trial()
    assert counted["live_bytes"] < 1 << 20


def test_cuda_source_runs_on_the_gpu_and_other_operators_on_the_host(gpu, shift, add_into):
    x = var(noise(2, 3)) * 2
    y = shift(x)
    check(y, 3 * x.numpy() ** 2 + 1)
    check(jt.grad(y, x), 6 * x.numpy())
    total = jt.zeros(1).float64()
    add_into(total, y)
    check(total * 2, 2 * y.numpy().sum())
    check(shift(jt.from_numpy(np.float64([[1, 2]]))), [[4, 13]])


@pytest.mark.cpu_only("it records on the CPU what a GPU is to run")
def test_a_recorded_run_prewarms_operators_wherever_their_files_lie(tmp_path, run_python):
    script = """
        import jute as jt
        library = jt.compile_custom_ops(["{0}/shift_all_op.h", "{0}/shift_all_op.cc"])
        print(library.shift_all(jt.float32([2])).item(), "jute_llvm" in open("/proc/self/maps").read())
    """
    write_shift(tmp_path / "here")
    run_python(script.format("here"), JUTE_RECORD="model.json")
    (tmp_path / "here").rename(tmp_path / "there")
    environment = {name: value for name, value in os.environ.items() if name != "JUTE_CUDA_PATH"}
    command = [program(), "prewarm", "model.json", "--target", "native", "--target", "sm_80", "--cache-dir", "cache"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "sm_80: 2 kernels" in done.stdout

    warm = {"JUTE_CACHE_DIR": str(tmp_path / "cache")}
    assert run_python(script.format("there"), **warm).stdout == "13.0 False\n"
    write_shift(tmp_path / "there", gain=4)
    assert run_python(script.format("there"), **warm).stdout == "17.0 True\n"
