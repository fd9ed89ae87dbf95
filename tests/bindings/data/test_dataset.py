"""Batches, their order, and worker processes."""

import copy
import multiprocessing
import os
import random
import signal
import time
import types

import numpy as np
import pytest
import torch
from PIL import Image

import jute as jt
from jute import dataset as data
from jute.dataset import DataLoader, Dataset


class Computed(Dataset):
    def __init__(self, total_len, sample=lambda index: index, **settings):
        super().__init__(**settings)
        self.total_len, self.sample = total_len, sample

    def __getitem__(self, index):
        return self.sample(index)


def epoch(dataset):
    return [batch.tolist() for batch in dataset]


@pytest.fixture(autouse=True)
def no_process_is_left():
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("num_workers", [0, 2, 5])
def test_batches_keep_their_order_and_len_counts_them(num_workers):
    def slow_start(index):
        time.sleep(0.02 * (index == 0))
        return index

    dataset = Computed(7, slow_start, batch_size=2, num_workers=num_workers)
    assert (len(dataset), epoch(dataset)) == (4, [[0, 1], [2, 3], [4, 5], [6]])
    dataset.set_attrs(batch_size=3, drop_last=True).reset()
    assert (len(dataset), epoch(dataset), dataset.epoch_id) == (2, [[0, 1, 2], [3, 4, 5]], 2)
    assert epoch(dataset.set_attrs(total_len=0)) == []


def test_shuffling_is_jittors_whatever_the_seed():
    dataset = Computed(5, shuffle=True)
    assert epoch(dataset) + epoch(dataset.set_attrs(num_workers=1)) == [[4, 0, 1, 2, 3], [3, 0, 1, 4, 2]]


def test_a_subclass_may_define_len_and_skip_init():
    class Letters(data.dataset.Dataset):
        def __init__(self):
            self.text = "abc"

        def __len__(self):
            return len(self.text)

        def __getitem__(self, index):
            return self.text[index]

    loader = DataLoader(Letters(), batch_size=2)
    assert (list(loader), len(loader.dataset), loader.__batch_len__()) == ([["a", "b"], ["c"]], 3, 2)
    assert epoch(DataLoader([5, 6, 7], 2, drop_last=True)) == [[5, 6]]


@pytest.mark.parametrize("num_workers", [0, 1])
def test_collating_descends_and_narrows(num_workers):
    def sample(index):
        image = Image.new("RGB", (3, 2), (index, 0, 0))
        return {"x": np.full(2, index / 2), "pair": (index > 0, 0.5), "name": f"n{index}"}, image, jt.ones(2) * index

    ((fields, images, doubled),) = Computed(2, sample, num_workers=num_workers)
    assert fields["name"] == ["n0", "n1"]
    assert [(var.dtype, var.tolist()) for var in (fields["x"], *fields["pair"], doubled)] == [
        ("float32", [[0, 0], [0.5, 0.5]]),
        ("int32", [0, 1]),
        ("float32", [0.5, 0.5]),
        ("float32", [[0, 0], [1, 1]]),
    ]
    assert (images.dtype, images.shape, fields["x"].requires_grad) == ("uint8", [2, 2, 3, 3], False)
    assert next(iter(Computed(1, float, stop_grad=False))).requires_grad
    assert data.utils.collate_batch([0, 0.5]).tolist() == [0, 0.5]


def test_collating_and_conversion_can_be_replaced():
    class Ragged(Computed):
        def collate_batch(self, batch):
            return np.concatenate(batch)

        def to_jittor(self, batch):
            return super().to_jittor(batch) + 1

    assert epoch(Ragged(3, np.arange, num_workers=1)) == [[1, 1, 2]]


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: epoch(Computed(3, np.arange)), ValueError, r"shapes \(0,\) and \(1,\)"),
        (lambda: epoch(Computed(3, lambda n: [0] * n)), ValueError, r"lengths \[0, 1, 2\]"),
        (lambda: epoch(DataLoader([{"a": 1}, {"a": 1, "b": 2}])), ValueError, "some samples have the key 'b'"),
        (lambda: epoch(DataLoader([1, "2"])), TypeError, "numbers beside other values"),
        (lambda: len(Computed(None)), ValueError, "set `total_len`"),
        (lambda: epoch(Computed(3, batch_size=0)), ValueError, "batch_size is 0"),
        (lambda: epoch(Computed(3, num_workers=-1)), ValueError, "num_workers is -1"),
        (lambda: epoch(Computed(3, endless=True, drop_last=True)), ValueError, "no batch"),
        (lambda: Computed(3).set_attrs(batchsize=1), AttributeError, "no attribute 'batchsize'"),
        (lambda: data.TensorDataset(jt.ones(2), jt.ones(3)), ValueError, r"\[2, 3\]"),
        (lambda: data.SubsetRandomSampler(Computed(3), (1, 4)), ValueError, "within 0 to 3"),
    ],
)
def test_mistakes_are_named(make, error, text):
    with pytest.raises(error, match=text):
        make()


@pytest.mark.parametrize("buffer_size", [0, 3 << 20, 512 << 20])  # No array fits, one of two does, and both do.
def test_large_batches_arrive_whole_and_stay_so(buffer_size):
    def sample(index):
        return np.full(1 << 18, index, np.float32), np.full((512, 512), -index, np.int32).T, "text" * 100_000

    dataset = Computed(9, sample, batch_size=1, num_workers=2, buffer_size=buffer_size, keep_numpy_array=True)
    for index, (first, second, text) in enumerate(list(dataset)):
        assert (first == index).all() and (second == -index).all() and len(text[0]) == 400_000
        assert first.flags.writeable


def test_an_array_in_an_object_of_the_users_outlives_its_batch():
    def sample(index):
        return np.uint8([index] * 3), np.float64([index]), types.SimpleNamespace(pixels=np.full(5, index))

    for fields in (2, 3):
        batches = list(Computed(6, lambda index, n=fields: sample(index)[:n], batch_size=1, num_workers=1))
        assert [(batch[0].max().item(), batch[1].item()) for batch in batches] == [(k, k) for k in range(6)]
    assert [batch[2][0].pixels[0] for batch in batches] == [0, 1, 2, 3, 4, 5]


def test_workers_draw_apart_at_each_epoch_and_repeat_under_a_seed():
    def draws(_):
        return random.random(), np.random.rand(), jt.rand(1).item()

    dataset = Computed(4, draws, batch_size=1, num_workers=2, keep_numpy_array=True)
    runs = []
    for _ in range(2):
        jt.set_global_seed(3)
        runs.append(np.array([list(dataset), list(dataset)]))
    assert (runs[0] == runs[1]).all()
    assert len(np.unique(runs[0])) == runs[0].size


class Picky(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


@pytest.mark.parametrize(("raised", "seen"), [(KeyError("lost"), KeyError), (Picky("lost", 2), RuntimeError)])
def test_a_workers_exception_comes_in_its_turn_with_its_traceback(raised, seen):
    def fails_at_five(index):
        if index == 5:
            raise raised
        return index

    batches = []
    with pytest.raises(seen, match="lost") as caught:
        batches.extend(batch.item() for batch in Computed(9, fails_at_five, batch_size=1, num_workers=2))
    assert batches == [0, 1, 2, 3, 4]
    assert "in fails_at_five" in str(caught.value.__cause__)


@pytest.mark.parametrize(
    ("die", "text"),
    [(lambda: os._exit(3), "exited with code 3"), (lambda: signal.raise_signal(signal.SIGKILL), "killed by SIGKILL")],
)
def test_a_workers_death_is_an_error(die, text):
    with pytest.raises(RuntimeError, match=text):
        epoch(Computed(9, lambda index: die() if index == 4 else index, batch_size=2, num_workers=2))


def test_an_epoch_can_be_left_nested_and_terminated(capsys):
    dataset = Computed(40, batch_size=2, num_workers=2)
    for batch in dataset:
        assert (batch.tolist(), len(epoch(dataset))) == ([0, 1], 20)
        assert len(epoch(copy.deepcopy(dataset))) == 20
        dataset.display_worker_status()
        break
    assert "1 of 10 batches" in capsys.readouterr().out
    assert not multiprocessing.active_children()

    batches = iter(dataset.set_attrs(total_len=4, endless=True))
    assert [next(batches).tolist() for _ in range(3)] == [[0, 1], [2, 3], [0, 1]]
    dataset.terminate()
    with pytest.raises(RuntimeError, match="ended by `terminate`"):
        next(batches)


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_workers_end_with_their_parent(run_python, ending):
    source = f"""
        import os
        import jute as jt

        class Noisy(jt.dataset.Dataset):
            def __getitem__(self, index):
                print("sample %d" % index)
                return index

        print("before")
        batches = iter(Noisy(batch_size=1, num_workers=2).set_attrs(total_len=100))
        next(batches)
        {ending}
    """
    done = run_python(source)  # It waits for every holder of the output.
    assert (done.stdout.count("before"), done.stdout.count("sample 0"), done.stderr) == (1, 1, "")


def test_samplers_install_themselves():
    dataset = Computed(6, batch_size=4)
    sampler = data.RandomSampler(dataset, num_samples=8)
    order = np.concatenate(epoch(dataset))
    assert (sampler.num_samples, len(order), sorted(order[:6])) == (8, 8, [0, 1, 2, 3, 4, 5])
    assert len(set(data.RandomSampler(dataset, replacement=True, num_samples=60))) == 6

    data.sampler.SubsetRandomSampler(dataset, (2, 5))
    assert (len(dataset), sorted(*epoch(dataset))) == (1, [2, 3, 4])
    data.SkipFirstBatchesSampler(data.SequentialSampler(dataset), 1)
    assert epoch(dataset) == [[1, 2, 3, 4], [5]]

    class Backwards(data.Sampler):
        def __iter__(self):
            return reversed(range(5))

    Backwards(dataset)
    assert epoch(dataset) == [[4, 3, 2, 1], [0]]


def test_a_batch_sampler_gives_whole_batches():
    dataset = Computed(7)
    whole, every = (data.BatchSampler(data.SequentialSampler(dataset), 3, drop_last) for drop_last in (True, False))
    assert (len(whole), list(whole), len(every)) == (2, [[0, 1, 2], [3, 4, 5]], 3)
    data.SkipFirstBatchesSampler(every, 1)
    assert (len(dataset), epoch(dataset)) == (2, [[3, 4, 5], [6]])


def test_rows_of_vars_are_gathered_at_once(counting):
    class Own(data.VarDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)

    columns = jt.arange(6).reshape(3, 2), jt.array([7, 8, 9])
    expected = [[[[0, 1], [2, 3]], [7, 8]], [[[4, 5]], [9]]]
    for kind in (data.TensorDataset, Own):
        assert [epoch(batch) for batch in kind(*columns).set_attrs(batch_size=2, num_workers=2)] == expected
    many = data.TensorDataset(jt.zeros(100, 2)).set_attrs(batch_size=100)
    with counting() as counted:
        next(iter(many))
    assert counted["ops_recorded"] < 10


def test_integers_that_int32_cannot_hold_keep_64_bits():
    for big in (2**40, np.int64(-(2**40)), 2**63 + 1):
        assert epoch(DataLoader([big, big // 2])) == [[big, big // 2]]
    assert epoch(DataLoader([1, 2**31])) == [[1, 2**31]]
    assert next(iter(DataLoader([np.int64(1)]))).dtype == "int32"


def test_generator_objects_draw_apart_in_workers_and_repeat_under_a_seed():
    new, twin, old, plain = *(np.random.default_rng(0) for _ in "ab"), np.random.RandomState(0), random.Random(0)
    dataset = Computed(4, lambda _: np.array([new.random(), old.rand(), plain.random(), twin.random()]))
    dataset.set_attrs(batch_size=1, num_workers=2, keep_numpy_array=True)
    runs = []
    for _ in range(2):
        jt.set_global_seed(3)
        runs.append(np.array([list(dataset), list(dataset)]).reshape(8, 4))
    assert (runs[0] == runs[1]).all() and (runs[0][:, 0] == runs[0][:, 3]).all()
    assert len(np.unique(runs[0])) == 8 * 3


def test_pytorchs_generators_draw_apart_in_workers():
    dataset = Computed(4, batch_size=1, num_workers=2, keep_numpy_array=True)
    dataset.generator = torch.Generator()
    dataset.sample = lambda _: (torch.rand(1).item(), torch.rand(1, generator=dataset.generator).item())
    assert len(np.unique([list(dataset), list(dataset)])) == 16


# A library, what starts its pool of threads, and work that uses the pool.
POOLS = {
    "torch": ("torch.set_num_threads(2)", "torch.ones(3, 224, 224, dtype=torch.uint8).float().div(255).sum().item()"),
    "torch.nn": ("", "torch.set_num_threads(2) or torch.ones(1 << 20).exp().numel()"),
    "sklearn.cluster": ("", "sklearn.cluster.KMeans(2, n_init=1, random_state=0).fit(np.eye(600)).n_features_in_"),
    "cv2": ("cv2.setNumThreads(2)", "cv2.GaussianBlur(np.ones((999, 999), 'uint8'), (9, 9), 2).size"),
    "concurrent.futures": ("pool = concurrent.futures.ThreadPoolExecutor(1)", "pool.submit(abs, -1).result()"),
}


@pytest.mark.parametrize("library", POOLS)
def test_workers_can_use_a_pool_of_threads_that_the_parent_has_used(run_python, library):
    start, work = POOLS[library]
    source = f"""
        import signal, sys
        import numpy as np
        import {library}
        import jute as jt

        class Samples(jt.dataset.Dataset):
            def __getitem__(self, index):
                return int({work})

        {start}
        signal.signal(signal.SIGALRM, lambda *_: sys.exit("the worker hangs"))
        signal.alarm(90)
        for epoch in range(2):
            expected = Samples()[0]
            assert [batch.item() for batch in Samples(1, num_workers=1).set_attrs(total_len=2)] == [expected] * 2
    """
    run_python(source, OMP_NUM_THREADS="2")
