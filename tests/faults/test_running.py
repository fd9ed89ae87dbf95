"""Failures, stalls and leaks that users of lazy and JIT runtimes meet. Each case stands for a kind of fault."""

import importlib
import inspect
import re
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import MIB, Child, assert_names, check, files_under, message_of, noise, run, small_job, stored


class TestInstall:
    def test_compiles_with_no_toolchain_in_reach(self, tmp_path):
        stats = run(small_job, tmp_path, PATH="", CC="missing-cc", CXX="missing-c++")
        assert stats["kernels_compiled"] > 0

    def test_import_builds_and_fetches_nothing(self, tmp_path):
        def program():
            watched = {"subprocess.Popen", "os.system", "os.posix_spawn", "socket.connect", "urllib.Request"}
            seen = []
            sys.addaudithook(lambda event, _: seen.append(event) if event in watched else None)
            module = importlib.import_module("jute")
            return seen, module.stats()["kernels_compiled"]

        assert run(program, tmp_path, preload=False) == [[], 0]

    @pytest.mark.cpu_only("it hides the GPU")
    def test_asking_for_a_missing_gpu_raises_and_the_cpu_still_works(self, tmp_path):
        def program():
            message = ""
            try:
                jt.flags.use_cuda = 1
            except Exception as error:
                message = str(error)
            return message, int(jt.flags.use_cuda), (jt.array([1, 2]) * 3).numpy().tolist()

        message, flag, values = run(program, tmp_path, CUDA_VISIBLE_DEVICES="")
        assert re.search("cuda|gpu", message, re.IGNORECASE)
        assert (flag, values) == (0, [3, 6])


class TestErrors:
    def test_a_short_last_batch_is_refused_at_the_call(self):
        scores, labels = jt.zeros((128, 1)).exp(), jt.ones((117, 1))
        assert_names(message_of(lambda: scores * labels), 128, 117)

    def test_an_impossible_reshape_names_both_sizes(self):
        x = jt.zeros((113, 1))
        assert_names(message_of(lambda: x.reshape(1, 101)), 113, 101)

    def test_a_wrong_dtype_is_refused_at_the_call(self):
        x = jt.array(noise(5))
        assert_names(message_of(lambda: x & x), "float32")

    def test_a_bad_index_names_its_value_and_line_and_fails_nothing_else(self):
        rows = noise(50, 8)
        table = jt.array(rows)
        ids = jt.array(np.int32([3, 7, 4])) * jt.array(np.int32([1, 11, 2]))
        unrelated = table * 3
        with pytest.raises(Exception) as caught:
            line = inspect.currentframe().f_lineno + 1
            picked = table[ids]
            picked.sum().item()
        assert_names(str(caught.value), 77, Path(__file__).name, line)
        check(unrelated, rows * 3)


class TestRecompiling:
    def test_a_new_batch_size_compiles_nothing(self, tmp_path):
        def program():
            layer = nn.Linear(64, 32)
            counts = []
            for batch in (48, 49, 50, 37, 96, 131, 200):
                nn.softmax(layer(jt.array(np.ones((batch, 64), np.float32))), dim=-1).numpy()
                counts.append(jt.stats()["kernels_compiled"])
            return counts

        counts = run(program, tmp_path)
        assert 0 < counts[1] == counts[-1]

    def test_a_new_learning_rate_compiles_and_plans_nothing(self, tmp_path):
        def program():
            weight = jt.array(np.ones(64, np.float32))
            optimizer = jt.optim.SGD([weight], 0.1)
            counts = []
            for step in range(12):
                optimizer.lr = 0.1 / (step + 3)
                optimizer.step((weight * weight).sum())
                jt.sync_all()
                counts.append([jt.stats()[key] for key in ("kernels_compiled", "plans_built")])
            return counts, weight.numpy().tolist()

        counts, weight = run(program, tmp_path)
        assert counts[2] == counts[-1]
        np.testing.assert_allclose(weight, np.prod([1 - 0.2 / (step + 3) for step in range(12)]), rtol=1e-5)

    def test_a_repeated_expression_takes_each_new_scalar(self):
        a = noise(33)
        x = stored(a)
        for scale, shift in ((3.0, 3.0), (3.0, 0.5), (1.0, 0.0), (0.0, 1.0), (1e-7, 0.0), (-2.5, 7.0)):
            check(x * scale + shift, a.astype(np.float64) * scale + shift, atol=1e-12)


class TestGrowth:
    def test_a_very_long_chain_runs_without_a_sync(self, tmp_path):
        def program():
            rows = jt.array(np.arange(7 * 16, dtype=np.float32).reshape(7, 16) % 3)
            total = jt.zeros(16)
            for step in range(70_000):
                total += rows[step % 7]
            return total.numpy().tolist()

        assert run(program, tmp_path) == ((np.arange(7 * 16).reshape(7, 16) % 3).sum(0) * 10_000).tolist()

    def test_a_very_long_chain_is_dropped_on_a_small_stack(self, tmp_path):
        def program():
            held = [jt.array(np.float32([0.25, 0.5]))]
            for _ in range(60_000):
                held[0] = held[0].abs()
            threading.stack_size(512 << 10)
            thread = threading.Thread(target=held.clear)
            thread.start()
            thread.join()
            return (jt.array([1, 2]) * 3).numpy().tolist()

        assert run(program, tmp_path) == [3, 6]

    def test_a_generator_under_no_grad_keeps_no_history(self):
        @jt.no_grad()
        def decode(state):
            try:
                while True:
                    state = state * (yield state)
            except KeyError:
                return state * 1

        steps = decode(jt.array([1.0]))
        next(steps)
        assert not steps.send(3).requires_grad and not jt.flags.no_grad
        with pytest.raises(StopIteration) as stop:
            steps.throw(KeyError())
        assert stop.value.value.item() == 3 and not stop.value.value.requires_grad

    def test_a_total_that_nobody_reads_does_not_pin_every_batch(self, tmp_path):
        def program():
            batch = np.ones(1 << 20, np.float32)
            total = jt.zeros(1)
            for _ in range(1024):
                total += jt.array(batch).mean()
            return total.item(), jt.stats()["peak_bytes"]

        total, peak = run(program, tmp_path)
        assert total == pytest.approx(1024)
        assert 0 < peak < 2048 * MIB  # The batches come to 4096 MiB.

    def test_a_running_loss_keeps_training_memory_flat(self, tmp_path):
        def program():
            model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 1))
            optimizer = jt.optim.Adam(model.parameters(), 1e-3)
            total, peaks = jt.zeros(1), []
            for _ in range(400):
                loss = (model(jt.array(np.ones((256, 64), np.float32))) - 1).sqr().mean()
                optimizer.step(loss)
                total += loss
                jt.sync_all()
                peaks.append(jt.stats()["peak_bytes"])
            return peaks

        peaks = run(program, tmp_path)
        assert 0 < peaks[-1] <= 1.1 * peaks[40]


class TestCache:
    def test_truncated_entries_are_compiled_again_and_mended(self, tmp_path):
        run(small_job, tmp_path)
        for number, path in enumerate(files_under(tmp_path / "cache")):
            data = path.read_bytes()
            path.unlink()
            path.write_bytes(data[: len(data) // 2] if number % 2 else b"")
        assert run(small_job, tmp_path)["kernels_compiled"] > 0
        assert run(small_job, tmp_path)["kernels_compiled"] == 0

    def test_several_processes_fill_one_empty_cache(self, tmp_path):
        children = [Child(small_job, tmp_path) for _ in range(4)]
        assert sum(child.result()["kernels_compiled"] for child in children) > 0
        assert run(small_job, tmp_path, JUTE_FORBID_COMPILE=1)["cache_hits"] > 0

    def test_a_folder_with_spaces_quotes_and_non_ascii_letters(self, tmp_path):
        cache = tmp_path / "内核 缓存" / "l'été (2) \\ 50%"
        assert run(small_job, tmp_path, JUTE_CACHE_DIR=cache)["kernels_compiled"] > 0
        assert files_under(cache)
        assert run(small_job, tmp_path, JUTE_CACHE_DIR=cache)["kernels_compiled"] == 0

    def test_a_read_only_folder_still_serves(self, tmp_path):
        run(small_job, tmp_path)
        paths = [tmp_path / "cache", *(tmp_path / "cache").rglob("*")]
        for path in paths:
            path.chmod(0o500 if path.is_dir() else 0o400)
        try:
            assert run(small_job, tmp_path, JUTE_FORBID_COMPILE=1)["cache_hits"] > 0
        finally:
            for path in paths:
                path.chmod(0o700)


class TestForkAndThreads:
    @pytest.mark.cpu_only("CUDA does not survive fork")
    def test_a_forked_child_runs_a_threaded_kernel(self, tmp_path):
        def program():
            import multiprocessing

            def work():
                product = jt.matmul(jt.array(a), jt.array(a))
                assert (product.numpy() == 512).all()

            a = np.ones((512, 512), np.float32)
            work()
            child = multiprocessing.get_context("fork").Process(target=work)
            child.start()
            child.join(60)
            status = child.exitcode
            child.kill()
            work()
            return status

        assert run(program, tmp_path, JUTE_NUM_THREADS=2, OMP_NUM_THREADS=2) == 0

    def test_threads_share_a_pending_weight(self, tmp_path):
        def program():
            from concurrent.futures import ThreadPoolExecutor

            def serve(request):
                return (jt.array(np.full(2000, request, np.float32)) * weight).sum().item()

            sys.setswitchinterval(1e-5)
            weight = jt.array(np.ones(2000, np.float32)) * 2
            with ThreadPoolExecutor(4) as pool:
                return list(pool.map(serve, range(200)))

        assert run(program, tmp_path) == [4000 * request for request in range(200)]
