"""jute inside a real process: beside other libraries, with children, at exit, and short of memory or disk."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jute as jt

from .support import run, small_job


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.cpu_only("CUDA does not survive fork")
def test_multiprocessing_takes_and_gives_pending_vars(tmp_path, run_python, method):
    (tmp_path / "work.py").write_text("def square(x):\n    return x @ x + 1\n")
    run_python(f"""
        import multiprocessing
        import jute as jt
        from work import square

        x = jt.ones(200, 200).sync()
        assert square(x)[0, 0].item() == 201
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            assert [y[3, 5].item() for y in pool.map(square, [x * 2, x * 3])] == [801, 1801]
        """)


@pytest.mark.cpu_only("CUDA does not survive fork")
def test_a_forked_child_does_not_wait_for_an_operator_that_another_thread_was_running(run_python):
    run_python("""
        import os, signal, threading
        import jute as jt

        def forward(np, data):
            entered.set()
            while os.getpid() == parent and not forked.wait(0.01):
                pass
            data["outputs"][0][:] = 3

        parent, entered, forked = os.getpid(), threading.Event(), threading.Event()
        x = jt.numpy_code([1], "float32", [jt.ones(1)], forward)
        threading.Thread(target=x.sync).start()
        entered.wait()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit((x * 2).item() != 6)
        forked.set()
        assert os.waitpid(child, 0)[1] == 0 and x.item() == 3
        """)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [(lambda: jt.array([1, 2])[jt.array([9])], IndexError), (lambda: jt.linalg.inv(jt.zeros(2, 2)), ValueError)],
)
def test_a_fault_is_raised_in_the_thread_that_made_it_or_that_reads_it(mistake, error):
    with ThreadPoolExecutor(1) as other:
        failed = other.submit(mistake).result()
        assert (jt.array([1, 2]) * 3).tolist() == [3, 6]
        with pytest.raises(error):
            other.submit(jt.sync_all, True).result()

        failed = other.submit(mistake).result()
        with pytest.raises(error):
            failed.numpy()
        other.submit(jt.sync_all, True).result()


def test_exit_with_work_pending_and_a_thread_still_syncing(run_python):
    done = run_python("""
        import threading
        import jute as jt

        def spin():
            while True:
                (jt.ones(300, 300) @ jt.ones(300, 300)).sync()
                started.set()

        started = threading.Event()
        threading.Thread(target=spin, daemon=True).start()
        started.wait()
        pending = jt.rand(1000).exp().sum()
        slope = jt.grad(pending * pending, pending)
        """)
    assert done.stderr == ""


@pytest.mark.cpu_only("a sync on a GPU returns at once")
def test_ctrl_c_ends_a_long_sync_and_loses_nothing(run_python):
    run_python("""
        import os, signal, threading
        import jute as jt
        import pytest

        def chain(length):
            x = first = jt.ones(2000, 2000).sync() + 1  # It could take the place of its dying operand.
            for _ in range(length):
                x = (x @ x).tanh()
            return first, x

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
        chain(2)[1].sync()  # Compiles the kernels.
        first, last = chain(5000)  # A quarter of an hour's work.
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            last.sync()
        del last
        assert (first.numpy() == 2).all()
        """)


PEERS = {
    "torch": "import torch; assert (torch.ones(300, 300) @ torch.ones(300, 300))[0, 0] == 300",
    "jax": "import jax; assert jax.jit(lambda x: x * 2 + 1)(3.0) == 7",
    "numba": "import numba; assert numba.njit(lambda x: x * 2 + 1)(3.0) == 7",
}


@pytest.mark.parametrize("jute_is_first", [True, False])
@pytest.mark.parametrize("peer", PEERS)
def test_other_compilers_and_thread_pools_share_the_process(run_python, tmp_path, peer, jute_is_first):
    ours = "import jute as jt; assert (jt.ones(1 << 20) * 2).{}().item() == 2"
    lines = [ours.format("max")] * jute_is_first + [PEERS[peer], ours.format("mean"), PEERS[peer]]
    run_python("\n".join(lines), JUTE_CACHE_DIR=str(tmp_path / "cache"))


@pytest.mark.cpu_only("a driver needs more address space than the cap")
def test_refusals_are_quick_and_small_under_a_cap_on_memory_and_time(tmp_path):
    def program():
        import resource

        def error_of(action):
            try:
                action()
            except Exception as error:
                return type(error).__name__

        with open("long.json", "wb") as long, open("deep.json", "wb") as deep:
            long.truncate(4 << 30)
            deep.write(b"[" * 10_000_000)
        x = jt.array([1.0, 2.0])
        assert (x * 3).tolist() == [3, 6]
        with open("/proc/self/statm") as statm:
            cap = int(statm.read().split()[0]) * resource.getpagesize() + (1 << 30)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        errors = {
            "rank": error_of(lambda: jt.zeros([1] * 100_000)),
            "elements": error_of(lambda: jt.zeros(1 << 40, 1 << 40)),
            "long index": error_of(lambda: x.reindex([2], ["+".join(["i0"] * 1_000_000)])),
            "deep index": error_of(lambda: x.reindex([2], ["(" * 1000 + "i0" + ")" * 1000])),
            "long manifest": error_of(lambda: jt.record("long.json").__enter__()),
            "deep manifest": error_of(lambda: jt.record("deep.json").__enter__()),
            "memory": error_of(lambda: jt.rand(1 << 30).sync()),
            "memory on the way": error_of(lambda: (jt.rand(1 << 15, 8) @ jt.rand(8, 1 << 15)).sort()[0][0, 0].item()),
        }
        return errors, (x * 3).tolist()

    errors, after = run(program, tmp_path)
    assert errors.pop("long manifest") == "OSError"
    assert errors == {name: "MemoryError" if "memory" in name else "ValueError" for name in errors}
    assert after == [3, 6]


@pytest.mark.cpu_only("a driver needs more address space than the cap")
def test_a_compile_without_memory_takes_the_allocators_cache_or_is_refused(tmp_path):
    def program():
        import resource

        def with_room(mebibytes, action):
            with open("/proc/self/statm") as statm:
                cap = int(statm.read().split()[0]) * resource.getpagesize() + (mebibytes << 20)
            resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
            try:
                return action()
            except MemoryError:
                return "refused"
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

        x = jt.array([[1.0, 2.0], [3.0, 4.0]])
        (x + 1).sync()
        results = [with_room(mebibytes, lambda: (x @ x).max().item()) for mebibytes in (1, 2, 16)]
        jt.zeros(50 << 20).sync()  # Its block stays in the cache.
        return [*results, with_room(1, lambda: (x @ x).max().item())]

    assert run(program, tmp_path, JUTE_NUM_THREADS=2) == ["refused"] * 3 + [22]


def test_a_full_disk_costs_only_time(tmp_path):
    def program():
        import resource

        # Writes past the limit fail, as on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
        return (jt.array([1.0, 2.0]) * 3).tolist()

    assert run(program, tmp_path) == [3, 6]
    assert [path for path in (tmp_path / "cache").rglob("*") if path.stat().st_size == 200] == []


def test_a_cache_that_is_deleted_while_in_use_costs_only_time(tmp_path):
    def program():
        import shutil

        x = jt.array([1.0, 4.0])
        first = (x * 3).tolist()
        shutil.rmtree("cache")
        return first, x.sqrt().tolist(), (x * 3).tolist(), len(os.listdir("cache")) > 0

    assert run(program, tmp_path) == [[3, 12], [1, 2], [3, 12], True]


def test_a_cache_whose_path_is_a_file_costs_only_time(tmp_path):
    (tmp_path / "cache").write_text("mine")
    assert run(small_job, tmp_path)["kernels_compiled"] > 0
    assert (tmp_path / "cache").read_text() == "mine"


@pytest.mark.cpu_only("guard pages are the host's")
@pytest.mark.parametrize(("side", "place"), [("after", 5), ("before", -1)])
def test_guard_pages_end_a_kernel_that_reads_one_element_too_far(run_python, side, place):
    source = f"""
        import jute as jt

        for place in 0, 4, {place}:
            print(jt.code([1], "int32", [jt.arange(5)], cpu_src="@out(0) = in0_p[%d];" % place).item(), flush=True)
        """
    done = run_python(source, check=False, JUTE_GUARD_PAGES=side)
    assert (done.stdout.split(), done.returncode) == (["0", "4"], -signal.SIGSEGV)


class TestFindingANan:
    def test_it_stops_at_the_line_that_makes_one(self):
        x = jt.array([4.0, -1.0])
        with jt.flag_scope(check_nan=1):
            y = x * 2
            with pytest.raises(FloatingPointError) as caught:
                line = sys._getframe().f_lineno + 1
                y.sqrt()
        assert f"{__file__}:{line}: sqrt made a NaN from float32[2]" in str(caught.value)
        assert y.tolist() == [8, -2]

    def test_it_finds_one_in_a_gradient_a_sum_and_a_product(self):
        x, huge = jt.array([0.0, 1.0]), jt.array([[np.inf, -np.inf]])
        with jt.flag_scope(check_nan=1):
            for action in (lambda: jt.grad(x.sqrt() * 0, x), huge.sum, lambda: huge @ jt.ones(2, 1)):
                with pytest.raises(FloatingPointError):
                    action()

    def test_the_draws_that_a_sampler_rejects_pass(self):
        with jt.flag_scope(check_nan=1):
            assert jt.distributions.GammaDistribution(jt.full((3000,), 0.5), 1).sample((3000,)).min().item() > 0

    def test_infinities_and_nans_in_the_data_pass(self):
        with jt.flag_scope(check_nan=1):
            assert jt.nn.softmax(jt.array([0.0, -np.inf]), -1).tolist() == [1, 0]
            assert (jt.array([np.nan, 1.0]) * 2).isnan().tolist() == [True, False]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")
@pytest.mark.parametrize("imports", ["jute as jt, torch", "torch, jute as jt"])
@pytest.mark.cpu_only("it is about the CPU's threads")
def test_openmp_binds_the_main_thread_and_not_the_pool(run_python, monkeypatch, imports):
    for name in "JUTE_NUM_THREADS", "OMP_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    source = f"""
        import os, pathlib, {imports}
        jt.rand(2000, 2000).exp().sync()
        tasks = pathlib.Path("/proc/self/task").iterdir()
        pool = [int(task.name) for task in tasks if "jute" in (task / "comm").read_text()]
        assert len(set().union(*map(os.sched_getaffinity, [os.getpid(), *pool]))) > 1
    """
    run_python(source, OMP_PROC_BIND="true", OMP_PLACES="threads")
