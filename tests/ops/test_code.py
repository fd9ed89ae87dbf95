"""`jt.code` on the CPU, and `jt.numpy_code`."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jute as jt

from .support import check, counting, noise, same, var

EACH = "for (int i = 0; i < out->num; i++)"


def run(source, *inputs, shape=(1,), dtype="float32", **options):
    return jt.code(shape, dtype, list(inputs), cpu_src=source, **options).numpy()


def test_a_kernel_compiles_once_for_all_sizes_and_data():
    source = """
        @alias(x, in0)
        #pragma omp parallel for
        for (int r = 0; r < x_shape0; r++)  // @a comment is left alone
            for (int c = 0; c < x->shape[1]; c++) @out(c, r) = sqrt(std::max(@x(r, c), 1.f)) * data["k"];
    """
    compiled = []
    for rows, k in [(2, 3), (70, 0.5)]:
        x = counting(rows, 9)
        check(jt.code((9, rows), "float32", [var(x)], source, data={"k": k}), np.sqrt(np.maximum(x.T, 1)) * k)
        compiled.append(jt.stats()["kernels_compiled"])
    assert compiled[0] == compiled[1]


def test_macros_write_a_kernel_for_any_rank():
    source = """
        @for(d, 0, in0_dim, for (index_t i@d = 0; i@d < in0_shape@d; i@d++) {)
            out_p[0 @for(d, in0_dim - 1, -1, -1, + i@d * out_stride@{in0_dim - 1 - d})] =
                @twice * in0_p[0 @for(d, 0, in0_dim, + i@d * in0_stride@d)]
                @if(@strcmp(@in0_type, int32) == 0 && !@is_def(missing), + 1, - 1);
        @for(d, 0, in0_dim, })
    """
    for x, step in [(noise(5, dtype="int32"), 1), (noise(2, 3, 4), -1)]:
        same(jt.code(x.shape[::-1], x.dtype, [var(x)], source, cpu_header="@define(twice, 2)"), 2 * x.T + step)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_round_as_casts_do(dtype):
    values = np.float32([0, 1e-7, 3e-5, 1.0005, 1.00390625, 65519, 65520, np.inf, np.nan])
    x = var(np.concatenate([values, -values, noise(500, dtype="float32")]))
    narrow, wide = jt.code([x.shape] * 2, [dtype, "float32"], [x], f"{EACH} @out1(i) = @out0(i) = @in0(i);")
    for result in (narrow, wide):
        np.testing.assert_array_equal(result.numpy(), x.cast(dtype).numpy())


def test_gradients_add_over_outputs_and_a_missing_one_is_zero():
    a, b = var(noise(4)), var(noise(4, seed=1))
    first, second = jt.code(
        shapes=[a.shape, a.shape],
        dtypes=[a.dtype, a.dtype],
        inputs=[a, b],
        cpu_header="template <class T> T grow(T x, double k) { return exp(k * x); }",
        cpu_src=f'{EACH} @out0(i) = grow(@in0(i), data["k"]), @out1(i) = @in1(i) * @out0(i);',
        cpu_grad_src=[f'{EACH} @out(i) = @dout(i) * data["k"] * @pout(i) + 0 * @pout1(i);'],
        data={"k": 3},
    )
    with pytest.warns(RuntimeWarning):
        of_a, of_b = jt.grad(first + 2 * second, [a, b])
    check(of_a, 3 * np.exp(3 * a.numpy()) * (1 + 2 * b.numpy()))
    check(of_b, np.zeros(4))


def test_given_outputs_keep_what_is_not_written_and_earlier_copies_keep_all():
    total, step = jt.array([1.0, 2.0]), jt.array([10.0])
    before = total.clone()
    source = "@out0(0) += @in0(0); @out0(0) += @in1(0);"
    (result,) = jt.code([step, total], [total], source)
    assert result is total
    jt.code(inputs=[step, step], outputs=[total], cpu_src=source)
    check(total, [42, 2])
    check(before, [1, 2])


def test_a_result_is_an_ordinary_var():
    result = jt.code([1], "int32", cpu_src="@out(0) = 1;")
    same(pickle.loads(pickle.dumps(result)), np.int32([1]))
    with pytest.raises(TypeError, match="code: there is no argument `src`"):
        jt.code([1], "int32", src="")


def test_the_code_may_decide_its_outputs_size():
    source = """
        int n = 0;
        for (int i = 0; i < in0_shape0; i++) if (@in0(i) > 0) @out(n++) = @in0(i);
        out->set_shape({n + int(data["more"])});
    """
    x = jt.array([5, -4, 3, -2, 1])
    same(jt.code((-5,), x.dtype, [x], source, data={"more": 0}), np.int32([5, 3, 1]))
    with pytest.raises(RuntimeError, match=r"set_shape was given \[6\], but there is room for \[5\]"):
        jt.code((-5,), x.dtype, [x], source, data={"more": 3})
    with pytest.raises(RuntimeError, match="data has no key more"):
        jt.code((-5,), x.dtype, [x], source)


def test_the_standard_library_globals_and_exceptions_work(capfd):
    header = """
        #include <map>
        #include <omp.h>
        std::map<std::string, int> table{{"seven", 7}};
        thread_local int calls = 0;
    """
    source = """
        std::sort(in0_p, in0_p);
        try { table.at("eight"); } catch (const std::out_of_range&) { @out(0) = table["seven"] * ++calls; }
        std::cout << "shape " << in0->shape << omp_get_num_threads() << std::endl;
        ASSERT(@in0(0) > 0) << "got" << @in0(0);
    """
    assert [run(source, jt.array([1, 2]), cpu_header=header)[0] for _ in range(2)] == [7, 14]
    assert "shape [2,]1" in capfd.readouterr().out
    with pytest.raises(RuntimeError, match=r"test_code.py:\d+:\ncpu_src:5: failed: .* got -3"):
        run(source, jt.array([-3, 2]), cpu_header=header)


def test_options_reach_the_compiler_and_an_edited_header_is_seen(tmp_path, run_python):
    (tmp_path / "my headers").mkdir()
    program = """
        import jute as jt
        y = jt.code([1], "int32", cpu_header='#include "outer.h"', cpu_src="@out(0) = BASE + STEP;")
        y.compile_options = {"FLAGS: -O3 -I'my headers' -D STEP=2": 1}
        print(y.item(), jt.stats()["kernels_compiled"])
    """
    (tmp_path / "my headers/outer.h").write_text('#include "inner.h"')
    for base, expected in [(10, "12 1"), (10, "12 0"), (20, "22 1")]:
        (tmp_path / "my headers/inner.h").write_bytes(b"\xef\xbb\xbf// \xb5\xc4\r\n#define BASE %d" % base)
        assert run_python(program, JUTE_CACHE_DIR=str(tmp_path / "cache")).stdout.strip() == expected


def test_the_compilers_flags_reach_the_source(tmp_path, run_python):
    (tmp_path / "numbers").mkdir()
    program = """
        import jute as jt
        jt.flags.cc_flags += " -O3 -isystem numbers -DHEADER='<base.h>' "
        jt.flags.nvcc_flags += " --extended-lambda -DSTEP=5"
        print(jt.code([1], "int32", cpu_header="#include HEADER", cpu_src="@out(0) = BASE + STEP;").item())
    """
    for base in (10, 20):
        (tmp_path / "numbers/base.h").write_text(f"#define BASE {base}")
        assert run_python(program, cc_flags="-DSTEP=2").stdout == f"{base + 2}\n"
    with jt.flag_scope(cc_flags="-D'open"), pytest.raises(ValueError, match=r"flags\.cc_flags .* No closing quotation"):
        run(";")
    assert jt.has_cuda or jt.flags.cuda_archs == []


def test_jittors_headers_may_be_included_and_leave_the_users_names_alone():
    header = """
        #undef out
        #include <executor.h>
        #include "var.h"
        #include "misc/cuda_flags.h"
        #include <cuda_runtime.h>
        #ifdef JIT_cuda
        auto total = thrust::reduce(a, b);
        #endif
        struct Op { int twice(int x) { return 2 * x; } };
        int twice(int x) { return Op().twice(x); }
    """
    source = "@out(0) = twice(in0->dsize()) + (in0->dtype() == ns_int16);"
    assert run(source, jt.int16([1]), cpu_header=header) == [5]


@pytest.mark.parametrize(
    ("before", "clause"), [("", "num_threads(1 + 2) \\\n shared(out_p)"), ("omp_set_num_threads(3);", "")]
)
def test_every_thread_that_a_region_counts_on_does_its_share(before, clause):
    source = (
        f"{before}\n#pragma omp parallel {clause}\n{{ @out(omp_get_thread_num()) = 5 + omp_get_thread_num();\nWAIT\n}}"
    )
    assert run(source.replace("WAIT", ""), shape=[3], cpu_header="#include <omp.h>").tolist() == [5, 6, 7]
    with pytest.raises(RuntimeError, match="cpu_src:2:2: error: jute runs this region on one thread"):
        run(source.replace("WAIT", "#pragma omp barrier"), shape=[3], cpu_header="#include <omp.h>")


SCRATCH = """
    size_t ticket, bytes = in0->size;
    float* copy = (float*)exe.allocator->alloc(bytes, ticket);
    exe.temp_allocator->alloc(1 << 20, ticket);
    Allocation last(exe.allocator, 0);
    for (int i = 0; i < in0_shape0; i++) copy[i] = in0_p[in0_shape0 - 1 - i];
    ASSERT(copy[0] > 0) << "got" << copy[0] << "in" << in0->shape;
    memcpy(out_p, copy, bytes);
    for (int k = 0; k < out_p[0]; k++) exe.allocator->free(k == 0 ? (void*)copy : out_p, bytes, ticket);
"""


@pytest.mark.cpu_only("it counts the host's memory")
def test_scratch_memory_is_returned_however_the_code_ends(counting):
    def reverse(*values):
        return run(SCRATCH, jt.float32(values), shape=[len(values)], cpu_header="#include <executor.h>").tolist()

    with counting() as counted:
        assert reverse(3, 2, 0.5) == [0.5, 2, 3]
        with pytest.raises(RuntimeError, match=r"cpu_src:7: failed: .* got -1.5 in \[2,\]"):
            reverse(3, -1.5)
        with pytest.raises(RuntimeError, match="free was given memory that alloc did not give"):
            reverse(3, 2)
        with pytest.raises(MemoryError):
            run("size_t ticket; exe.allocator->alloc(-4, ticket);", cpu_header="#include <executor.h>")
    assert counted["live_bytes"] < 1 << 20


@pytest.mark.parametrize(
    ("source", "header", "message"),
    [
        ("@for(k, 0, 3,\nint a@k;\n)\n@if(0,\n\n)\nmistake;", "", r"cpu_src:7:1: error: .*'mistake'"),
        (";", "\n#include <nothing/here.h>", r"(?s)cpu_header:2:.*nothing/here.h is missing.*-Ifolder"),
        (";", "#include <Eigen/Nothing>", "apt install libeigen3-dev"),
        ("\nexe.run_sync();", '#include "executor.h"', "cpu_src:2:5: error: no member named 'run_sync'"),
        ("\nthrust::sort(a, b);", "", "cpu_src:2: error: Thrust is not available"),
        ("\n\n@out(0, 0) = 1;", "", "cpu_src:3: error: @out has 2 subscripts, but out0 has rank 1"),
        ("@in0(0);", "", "in0 is neither a macro nor a tensor; the tensors are out0"),
        ("@if(out_shape0, 1)", "", "not an integer that is known before compiling"),
        ("@{1 / 0}", "", "cannot be divided by 0"),
        ("@for(k, 0, 1 << 60, )", "", "too much text"),
        ("@if(1, " * 200 + ")" * 200, "", "nested too deeply"),
        ("nowhere();", "void nowhere();", "did not link(?s:.*)nowhere"),
        ("", "", "there is no cpu_src"),
    ],
    ids=range(13),
)
def test_a_mistake_is_reported_at_its_line(source, header, message):
    with pytest.raises(RuntimeError, match=message):
        run(source, cpu_header=header)


PIECES = [*"@(){},\"'\\\n#-/*01x ", "@for(", "@if(", "@out(", "@{", "@alias(", "@define(", "out", 'R"', "#include <"]


@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_gives_an_error_and_no_crash(text):
    with pytest.raises(RuntimeError, match="error"):
        run("@unknown", cpu_header=text)


def test_numpy_code_gives_each_gradient_its_output():
    def forward(np, data):
        data["outputs"][0][...], data["outputs"][1][...] = np.exp(data["inputs"][0]), data["inputs"][0].argmax()
        data["outputs"][2][...] = 3 * data["inputs"][0]
        data["inputs"][0][...] = 0

    def backward(np, data):
        assert len(data["inputs"]) == 5
        data["outputs"][0][...] = data["dout"] * (3 if data["out_index"] == 2 else data["f_outputs"][0])

    x = jt.array([0.0, 1.0])
    grown, place, tripled = jt.numpy_code(
        [(2,), (1,), (2,)], ["float32", "int32", "bfloat16"], [x], forward, [backward]
    )
    check(jt.grad(grown + 2 * tripled, x), np.exp([0, 1]) + 6)
    check(place, 1, "int32")
    check(tripled, [0, 3], "bfloat16")
    check(x, [0, 1])


def test_a_callbacks_exception_is_raised_each_time_its_result_is_asked_for():
    def forward(np, data):
        raise KeyError("mine")

    failed, other = jt.numpy_code([1], "float32", [], forward) + 1, jt.array([1.0]) + 1
    for _ in range(3):
        with pytest.raises(KeyError, match="mine") as raised:
            failed.sync()
        assert raised.traceback[-1].name == "forward"
    check(other, 2)


def test_a_second_derivative_is_refused():
    x = var([1.0, 2.0])
    square, derivative = f"{EACH} @out(i) = @in0(i) * @in0(i);", f"{EACH} @out(i) = 2 * @in0(i) * @dout(i);"
    y = jt.code(x.shape, x.dtype, [x], cpu_src=square, cpu_grad_src=[derivative])
    slope = jt.grad(y, x)
    check(slope, [2, 4])
    with pytest.raises(RuntimeError, match="its gradient has no gradient"):
        jt.grad(slope, x)
