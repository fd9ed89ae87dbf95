"""Data-parallel training gives what one process gives with the same global batches."""

import numpy as np
import pytest

import jute as jt

TRAIN = """
    import sys
    import numpy as np
    import jute as jt
    from jute import nn

    class Pictures(jt.dataset.Dataset):
        random = np.random.default_rng(0)
        images, labels = random.normal(1, 2, (50, 3, 8, 8)).astype("float32"), random.integers(0, 5, 50)

        def __getitem__(self, index):
            return self.images[index], self.labels[index]

    jt.set_global_seed(0)  # Each rank starts from other weights.
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(),
        nn.Conv2d(8, 8, 3, stride=2), nn.BatchNorm2d(8), nn.ReLU(),
        nn.Flatten(), nn.Linear(72, 5),
    )
    optimizer = nn.SGD(model.parameters(), 0.05, momentum=0.9)
    # The last batches have 2 and 11 samples. The first leaves one of three ranks with none.
    for total in (50, 47, 50, 47, 24):
        for images, labels in Pictures().set_attrs(total_len=total, batch_size=12, shuffle=True):
            loss = nn.cross_entropy_loss(model(images), labels)
            if jt.rank == 0:
                print(loss.item())
            optimizer.step(loss)
    assert optimizer.n_step == 20
    model.save(f"{sys.argv[1]}_model_{jt.rank}.pkl")
    jt.save(model.state_dict(), f"{sys.argv[1]}_state_{jt.rank}.pkl")
"""


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_reach_the_parameters_of_one_process(mpirun, tmp_path, ranks):
    mpirun(None, TRAIN, "one")
    mpirun(ranks, TRAIN, "many")
    assert [path.name for path in tmp_path.glob("many_model_*")] == ["many_model_0.pkl"]
    expected, first = jt.load(tmp_path / "one_model_0.pkl"), jt.load(tmp_path / "many_model_0.pkl")
    for name, value in expected.items():
        np.testing.assert_allclose(first[name], value, rtol=0, atol=1e-4, err_msg=name)
    for rank in range(ranks):
        for name, value in jt.load(tmp_path / f"many_state_{rank}.pkl").items():
            np.testing.assert_array_equal(value, first[name], err_msg=name)


def test_a_captured_step_repeats_its_collectives(mpirun):
    mpirun(
        2,
        """
        import contextlib, io
        import numpy as np
        import jute as jt

        def train(wrap):
            jt.set_global_seed(0)
            model = jt.nn.Sequential(jt.nn.Linear(4, 6), jt.nn.BatchNorm1d(6), jt.nn.Linear(6, 1))
            optimizer = jt.nn.SGD(model.parameters(), 0.1)
            step = wrap(lambda x: (print(), optimizer.step(model(x).sqr().mean())))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                for _ in range(6):
                    step(jt.randn(5, 4))
            return [value.numpy() for value in model.state_dict().values()], len(printed.getvalue())

        (expected, _), (actual, calls) = train(lambda step: step), train(jt.capture)
        assert calls == 2
        for ours, theirs in zip(actual, expected):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
        """,
    )


def test_ranks_share_out_samples_parameters_and_cores(mpirun):
    mpirun(
        2,
        """
        import os
        import jute as jt

        class Numbers(jt.dataset.Dataset):
            def __getitem__(self, index):
                return index

        jt.set_global_seed(3)
        assert len(set(jt.rand(1).mpi_all_gather().tolist())) == 2

        numbers = Numbers().set_attrs(total_len=9, batch_size=4)
        seen = [(batch.tolist(), jt.mpi.batch_weight()) for batch in numbers]
        assert seen == [[([0, 1], 1), ([4, 5], 1), ([8], 2)], [([2, 3], 1), ([6, 7], 1), ([8], 0)]][jt.rank]
        assert jt.mpi.batch_weight() == 1

        numbers.set_attrs(total_len=8, shuffle=True, num_workers=1)
        jt.single_process_scope()(lambda: list(numbers))()
        assert sorted(jt.concat(list(numbers)).mpi_all_gather().tolist()) == list(range(8))
        numbers.sampler = jt.dataset.RandomSampler(numbers)
        assert sorted(jt.concat(list(numbers)).mpi_all_gather().tolist()) == list(range(8))

        layer = jt.nn.Linear(1000, 600)  # One Var goes alone, and one in a bucket.
        ones = [parameter.numpy() for parameter in layer.parameters()]
        layer.mpi_param_broadcast(root=1)
        for parameter, own in zip(layer.parameters(), ones):
            assert (parameter.numpy() == own).all() == (jt.rank == 1) and parameter.requires_grad
            assert (parameter.mpi_all_reduce("maximum") == parameter).all()

        if not {"JUTE_NUM_THREADS", "OMP_NUM_THREADS"} & set(os.environ):
            assert jt._core._inspect_installation().threads <= max(len(os.sched_getaffinity(0)) // 2, 1)
        """,
    )


def test_synchronised_moments_of_long_columns_survive_a_large_mean_and_an_outlier(mpirun):
    mpirun(
        2,
        """
        import numpy as np
        import jute as jt

        data = np.random.default_rng(0).standard_normal((2, 20_000, 6), np.float32)
        data[..., 1] += 1e3
        data[0, 0, 2], data[1, 5, 3] = 1e9, -1e9
        data[1, :, 4] += 1e4
        layer = jt.nn.BatchNorm1d(6, momentum=1)
        output = layer(jt.array(data[jt.rank])).numpy()
        whole = np.float64(data).reshape(-1, 6)
        np.testing.assert_allclose(layer.running_var.numpy(), whole.var(0), rtol=2e-5)
        np.testing.assert_allclose(output, (data[jt.rank] - whole.mean(0)) / whole.std(0), rtol=2e-5, atol=3e-4)
        """,
    )
