"""Collectives: their values, gradients and order, and how a job fails."""

import numpy as np
import pytest

import jute as jt


def test_one_process_is_a_job_of_one_rank():
    x = jt.array([[1.0, 2.0], [3.0, 4.0]])
    assert (jt.in_mpi, jt.rank, jt.world_size) == (False, 0, 1)
    moves = x.mpi_broadcast(), x.mpi_all_gather(), x.mpi_all_to_all()
    for y in (*moves, x.mpi_all_reduce("mean"), x.mpi_reduce("maximum"), x.mpi_reduce_scatter()):
        np.testing.assert_array_equal(y.numpy(), x.numpy())
        np.testing.assert_array_equal(jt.grad(y * y, x).numpy(), 2 * x.numpy())
    with pytest.raises(ValueError, match="root is 1; expected a rank from 0 to 0"):
        x.mpi_broadcast(1)
    with pytest.raises(ValueError, match="this very rank"):
        x.mpi_send(0)
    with pytest.raises(ValueError, match="expected add, mean"):
        x.mpi_all_reduce("median")


def test_values_and_gradients_follow_numpy(mpirun):
    mpirun(
        3,
        """
        import numpy as np
        import jute as jt

        rank, random = jt.rank, np.random.default_rng(0)
        assert jt.in_mpi and jt.world_size == jt.mpi.world_size() == 3 and jt.mpi.local_rank() == rank
        everyones = random.uniform(1, 2, (3, 6, 2))
        on_root = np.array([0, 1, 0]).reshape(3, 1, 1)
        cases = [  # Each with what all ranks get from what all ranks give.
            (lambda x: x.mpi_all_reduce(), lambda a: np.stack([a.sum(0)] * 3)),
            (lambda x: x.mpi_all_reduce("mean"), lambda a: np.stack([a.mean(0)] * 3)),
            (lambda x: x.mpi_all_reduce("maximum"), lambda a: np.stack([a.max(0)] * 3)),
            (lambda x: x.mpi_all_reduce("multiply"), lambda a: np.stack([a.prod(0)] * 3)),
            (lambda x: x.mpi_reduce(root=1), lambda a: a.sum(0) * on_root),
            (lambda x: x.mpi_reduce("minimum", 1), lambda a: a.min(0) * on_root),
            (lambda x: x.mpi_broadcast(2), lambda a: np.stack([a[2]] * 3)),
            (lambda x: x.mpi_all_gather(), lambda a: np.stack([a.reshape(18, 2)] * 3)),
            (lambda x: x.mpi_reduce_scatter(), lambda a: a.sum(0).reshape(3, 2, 2)),
            (lambda x: x.mpi_reduce_scatter("maximum"), lambda a: a.max(0).reshape(3, 2, 2)),
            (lambda x: x.mpi_all_to_all(), lambda a: a.reshape(3, 3, 2, 2).swapaxes(0, 1).reshape(3, 6, 2)),
            (lambda x: x.mpi_send((rank + 1) % 3) + x.mpi_receive((rank - 1) % 3), lambda a: np.roll(a, 1, 0)),
        ]
        for number, (ours, reference) in enumerate(cases[:-1]):
            x = jt.array64(everyones[rank])
            weights = random.normal(size=reference(everyones).shape)
            y = ours(x)
            np.testing.assert_allclose(y.numpy(), reference(everyones)[rank], err_msg=str(number))
            slopes = np.zeros((6, 2))
            for place in np.ndindex(6, 2):
                step = np.zeros_like(everyones)
                step[rank][place] = 1e-6
                slopes[place] = ((reference(everyones + step) - reference(everyones - step)) * weights).sum() / 2e-6
            np.testing.assert_allclose(jt.grad(y * jt.array64(weights[rank]), x).numpy(), slopes, atol=1e-6)

        # A ring in which everyone sends first, with more than MPI would buffer.
        ring = cases[-1][0](jt.full(300_000, rank))
        assert (ring.numpy() == (rank - 1) % 3).all()

        x = jt.array([1.0, 2.0])
        if rank == 0:
            assert jt.grad((3 * x).mpi_send(1), x).tolist() == [18, 36]
        elif rank == 1:
            assert jt.grad(x.mpi_receive(0) ** 2, x).tolist() == [0, 0]

        assert jt.array([200], "uint8").mpi_all_reduce().item() == 600
        assert jt.array([0.5], "float16").mpi_all_reduce().dtype == "float16"
        assert jt.array([rank == 1]).mpi_all_gather().tolist() == [False, True, False]
        assert jt.zeros(0, 2).mpi_all_gather().numpy().shape == (0, 2)
        words = np.array(["ab", "cd"] if rank == 2 else ["--", "--"])[::-1]
        jt.mpi.broadcast(words, 2)
        assert list(words) == ["cd", "ab"]
        jt.mpi.mpi_barrier()

        @jt.single_process_scope(rank=1)
        def alone():
            return jt.in_mpi, jt.rank, jt.world_size, jt.ones(1).mpi_all_reduce().item()

        assert alone() == ((False, 0, 1, 1) if rank == 1 else None)
        assert (jt.rank, jt.world_size) == (rank, 3)
        """,
    )


def test_each_rank_takes_a_gpu_and_collectives_reach_it(mpirun, gpu):
    source = """
        import jute as jt

        assert jt.flags.use_cuda and jt.flags.device_id == jt.rank % jt.get_device_count()
        x = jt.array([1.0, 2.0]) * (jt.rank + 1)
        total = x.mpi_all_reduce() * 2
        assert total.tolist() == [6, 12] and jt.grad(total, x).tolist() == [4, 4]
        assert x.mpi_reduce(root=1).tolist() == [[0, 0], [3, 6]][jt.rank]
        assert x.mpi_broadcast(1).tolist() == [2, 4] and x.mpi_all_gather().tolist() == [1, 2, 2, 4]
        assert x.mpi_reduce_scatter().item() == [3, 6][jt.rank]
        assert x.mpi_all_to_all().tolist() == [[1, 2], [2, 4]][jt.rank]
        """
    mpirun(2, source, JUTE_SHIM_DEVICES="2")


def test_ranks_may_sync_and_drop_in_any_order(mpirun):
    done = mpirun(
        2,
        """
        import os, subprocess, sys
        import jute as jt

        first, second = jt.ones(2).mpi_all_reduce(), jt.full(3, 2).mpi_all_reduce()
        if jt.rank == 0:
            assert second.tolist() == [4] * 3 and first.tolist() == [2] * 2
        else:
            del first
            assert second.tolist() == [4] * 3

        child = subprocess.run([sys.executable, "-c", "import jute; print(jute.in_mpi)"], capture_output=True)
        assert child.stdout == b"False\\n"

        for step in range(3):  # Rank 1 never syncs again.
            loss = jt.array([step + jt.rank]).mpi_all_reduce()
            if jt.rank == 0:
                print("loss", loss.item())
        """,
    )
    assert done.stdout.split("\n")[:3] == ["loss 1", "loss 3", "loss 5"]


def test_an_exception_on_one_rank_ends_the_job(mpirun):
    source = """
        import jute as jt

        if jt.rank == 1:
            raise KeyError("only here")
        jt.ones(2).mpi_all_reduce().sync()
        """
    done = mpirun(2, source, check=False)
    assert done.returncode != 0
    assert "Rank 1 ends the job" in done.stderr
    assert 'job.py", line 5' in done.stderr
    assert "KeyError: 'only here'" in done.stderr


def test_ranks_that_disagree_get_an_error_and_can_go_on(mpirun):
    mpirun(
        2,
        """
        import jute as jt
        import pytest

        y = jt.ones(2, 3).reshape((2, 3) if jt.rank else (3, 2)).mpi_all_reduce()
        with pytest.raises(ValueError, match=r"(?s)rank 0 .* float32\\[3, 2\\].*at .*job.py:5.*rank 1 .*\\[2, 3\\]"):
            y.sync()
        if jt.rank == 0:
            jt.ones(5).mpi_send(1)
            jt.ones(4).mpi_send(1)
        else:
            with pytest.raises(ValueError, match="a message of float32"):
                jt.ones(4).mpi_receive(0).sync()
            assert jt.zeros(4).mpi_receive(0).tolist() == [1] * 4
        assert jt.ones(1).mpi_all_reduce().item() == 2
        """,
    )


@pytest.mark.parametrize("wait", ["mpi_all_reduce()", "mpi_receive(1)"])
def test_waiting_for_a_rank_that_has_ended_is_an_error(mpirun, wait):
    done = mpirun(2, f"import jute as jt\nif jt.rank == 0:\n    jt.ones(2).{wait}.sync()", check=False)
    assert done.returncode != 0
    assert "rank 1 is at the end of the program" in done.stderr


FAKE_NCCL = """
    #include <stdio.h>
    struct Id { char bytes[128]; };
    int ncclGetUniqueId(struct Id* id) { return 0; }
    int ncclCommInitRank(void** group, int ranks, struct Id id, int rank) { return JOIN_STATUS; }
    int ncclCommGetAsyncError(void* group, int* error) { *error = 6; return 0; }
    int ncclCommAbort(void* group) { puts("aborted"); return 0; }
    const char* ncclGetErrorString(int status) { return status == 6 ? "remote process exited" : "invalid usage"; }
""" + "".join(
    f"int nccl{name}() {{ return 0; }}" for name in ["AllReduce", "Reduce", "Broadcast", "AllGather", "ReduceScatter"]
)


@pytest.fixture
def with_fake_nccl(mpirun, link_shim, shared_library, tmp_path):
    """Sums over two ranks, with an NCCL that joins with the given status, and whose peer then dies."""

    def run(join_status, sums):
        folder = tmp_path / "libraries"
        shared_library(folder / "libnccl.so.2", FAKE_NCCL.replace("JOIN_STATUS", str(join_status)))
        link_shim(folder, "libnvrtc.so.13")
        source = f"""
            import jute as jt
            for _ in range({sums}):
                try:
                    print((jt.array([1.0, 2.0]) * 2).mpi_all_reduce().tolist())
                except RuntimeError as error:
                    print(error)
        """
        return mpirun(2, source, JUTE_CUDA_PATH=str(folder))

    return run


@pytest.mark.shim_only
def test_ranks_that_cannot_join_nccl_warn_once_and_go_through_the_host(with_fake_nccl):
    done = with_fake_nccl(join_status=5, sums=2)
    assert done.stdout.count("[4.0, 8.0]") == 4
    assert done.stderr.count("go through the host, which is slow. NCCL failed: invalid usage") == 2


@pytest.mark.shim_only
def test_a_rank_that_dies_inside_a_collective_fails_the_others(with_fake_nccl):
    done = with_fake_nccl(join_status=0, sums=1)
    assert (done.stdout.count("NCCL failed: remote process exited"), done.stdout.count("aborted")) == (2, 2)
