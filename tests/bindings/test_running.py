"""Syncs, flags, errors, threads and processes."""

import inspect
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jute as jt


def test_nothing_runs_before_a_sync(counting):
    x = jt.array([1.0, 2.0])
    with counting() as recorded:
        y = (x * 2 + 1).sqrt()
        assert "sqrt" in jt.explain(y)
    assert recorded["kernels_launched"] == recorded["kernels_compiled"] == 0 < recorded["ops_recorded"]
    np.testing.assert_allclose(jt.fetch_sync([y])[0], np.sqrt([3, 5]), rtol=1e-6)


@pytest.mark.parametrize(("flags", "kernels"), [({}, 1), ({"no_fuse": 1}, 2), ({"lazy_execution": 0}, 2)])
def test_flags_change_the_kernels_and_not_the_values(counting, flags, kernels):
    x = jt.array([1.0, 2.0])
    with counting() as counted, jt.flag_scope(**flags):
        assert (x * x + x).tolist() == [2, 6]
    assert counted["kernels_launched"] == kernels


def test_fetch_waits_for_a_sync_and_keeps_its_order():
    x, seen = jt.array([1.0]), []
    jt.fetch(x, "now", lambda array, label: seen.append((array.tolist(), label)))
    y = x * 2
    jt.fetch(y, "later", lambda array, label: seen.append((array.tolist(), label)))
    y += 1
    assert seen == [([1], "now")]
    jt.sync_all(True)
    assert seen == [([1], "now"), ([2], "later")]


def test_unknown_flags_and_values_are_refused():
    with pytest.raises(AttributeError, match="no_fusion"):
        jt.flags.no_fusion = 1
    with pytest.raises(AttributeError, match="no_fusion"):
        jt.flag_scope(no_fusion=1)
    with pytest.raises(ValueError, match="vector_lanes"):
        jt.flags.vector_lanes = 5


@pytest.mark.skipif("jt.has_cuda", reason="there is a GPU")
def test_cuda_is_refused_on_entering_and_leaves_no_flag_set():
    scope = jt.flag_scope(no_fuse=1, use_cuda=1)
    with pytest.raises(RuntimeError, match="use_cuda: NVIDIA's driver"), scope:
        pass
    assert (jt.has_cuda, jt.flags.use_cuda, jt.flags.no_fuse) == (False, 0, 0)


def test_scopes_nest_decorate_and_survive_errors():
    x = jt.array([1.0])

    @jt.no_grad()
    def recurse(depth):
        with jt.enable_grad():
            assert (x * x).requires_grad
        return recurse(depth - 1) if depth else x * x

    assert not recurse(2).requires_grad
    with pytest.raises(KeyError), jt.no_grad():
        raise KeyError
    assert (x * x).requires_grad


def test_no_grad_belongs_to_one_thread():
    with jt.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: jt.flags.no_grad).result() == 0


def test_the_environment_gives_flags_their_first_values(run_python):
    source = "import jute as jt; print(jt.flags.no_fuse, jt.flags.forbid_compile, jt.flags.lazy_execution)"
    assert run_python(source, no_fuse="1", JUTE_FORBID_COMPILE="1").stdout == "1 1 1\n"
    assert "JUTE_NO_FUSE=yes" in run_python(source, check=False, JUTE_NO_FUSE="yes").stderr


def test_import_needs_only_numpy_and_compiles_nothing(run_python):
    source = """
        import sys
        before = set(sys.modules)
        import jute
        print(sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
        print(jute.stats()["kernels_compiled"], "llvm" in open("/proc/self/maps").read())
    """
    assert run_python(source).stdout == "['jute', 'numpy']\n0 False\n"


def test_the_global_seed_covers_python_and_numpy():
    def draws(seed):
        jt.set_global_seed(seed)
        return random.random(), np.random.rand(), jt.rand(1).item()

    assert draws(3) == draws(np.int64(3))
    assert not set(draws(3)) & set(draws(4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.sum(axis=0), TypeError, "(?s)sum.*axis"),
        (lambda x: x.sum("a"), TypeError, "(?s)sum.*str"),
        (lambda x: x.sum(0, dims=[1]), TypeError, "sum.*dims"),
        (lambda x: jt.exp(None), TypeError, "(?s)exp.*None"),
        (lambda x: x.reshape(1.5, 4), TypeError, r"reshape.*1\.5"),
        (lambda x: x.cast("float31"), TypeError, "cast.*float31"),
        (lambda x: jt.concat([x, None]), TypeError, "concat"),
        (lambda x: jt.sync([1]), TypeError, "sync.*int"),
        (lambda x: x & x, TypeError, "float32"),
        (lambda x: x + jt.zeros(5), ValueError, r"add.*\[2, 3\].*\[5\]"),
        (lambda x: x.transpose(0, 2**40), IndexError, "transpose"),
        (lambda x: jt.exp(jt.Var.__new__(jt.Var)), TypeError, "exp"),
        (lambda x: x.sum(2), IndexError, "sum.*2"),
        (lambda x: jt.array([1, 2]) + 10**12, OverflowError, "add.*1000000000000"),
        (lambda x: jt.zeros(2**50).sync().numpy(), MemoryError, "bytes|memory"),
        (lambda x: x.backward(), RuntimeError, "jt.grad"),
    ],
)
def test_a_mistake_raises_an_ordinary_exception_that_names_it(call, error, message):
    x = jt.ones(2, 3)
    with pytest.raises(error, match=message):
        call(x)
    assert x.sum().item() == 6


def test_a_late_error_names_the_users_line_and_not_the_packages():
    layer = jt.nn.Embedding(4, 2)
    line = inspect.currentframe().f_lineno + 1
    rows = layer(jt.array([1, 77]))
    with pytest.raises(IndexError, match=rf"test_running\.py:{line}\b"):
        rows.numpy()


def test_other_threads_run_while_kernels_do():
    x = jt.rand(1 << 22).sync()
    started, stop, ticks = threading.Event(), threading.Event(), []

    def tick():
        started.set()
        while not stop.wait(0.0001):
            ticks.append(None)

    thread = threading.Thread(target=tick)
    y = x.sin().cos().sin().cos().sum()
    thread.start()
    started.wait()
    before = len(ticks)
    y.sync()
    during = len(ticks) - before
    stop.set()
    thread.join()
    assert during > 1


def test_threads_record_differentiate_and_sync_at_once(run_python):
    source = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        import jute as jt

        class Double(jt.Function):
            def execute(self, x): return x * 2
            def grad(self, upstream): return upstream * 2

        def serve(request):
            x = jt.from_numpy(np.full(100, request, np.float32))
            return jt.grad(Double.apply(x) * x * weight, x).sum().item()

        sys.setswitchinterval(1e-5)
        weight = jt.ones(100) * 2
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(serve, range(300))) == [800 * request for request in range(300)]
    """
    run_python(source)


def test_a_busy_daemon_thread_does_not_break_the_exit(run_python):
    source = """
        import threading
        import jute as jt

        def work():
            while True:
                (jt.ones(100_000) * x).sum().item()
                busy.set()

        x, busy = jt.array([2.0]), threading.Event()
        threading.Thread(target=work, daemon=True).start()
        busy.wait()
    """
    assert run_python(source).stderr == ""


@pytest.mark.cpu_only("CUDA does not survive fork")
def test_a_child_that_is_forked_beside_a_busy_thread_works(run_python):
    source = """
        import os, threading
        import jute as jt

        def work():
            return (x * x).sum().item()

        def keep_working():
            while not done.is_set():
                work()

        x, done = jt.array([1.0] * 200_000), threading.Event()
        work()
        thread = threading.Thread(target=keep_working)
        thread.start()
        statuses = []
        for _ in range(5):
            child = os.fork()
            if child == 0:
                os._exit(work() != 200_000)
            statuses.append(os.waitpid(child, 0)[1])
        done.set()
        print(statuses)
    """
    assert run_python(source).stdout == "[0, 0, 0, 0, 0]\n"


def test_threads_that_write_different_elements_lose_none():
    x, total = jt.zeros((4, 150), "int32").sync(), jt.zeros(1, dtype="int32")

    def fill(row):
        for column in range(150):
            value = (jt.array([column]) + 1).item()
            if row % 2:
                x[row, column] = value
            else:
                x[row][column : column + 1] = value
            total.add_(value)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    assert x.tolist() == [list(range(1, 151))] * 4
    assert total.item() == 4 * sum(range(151))
