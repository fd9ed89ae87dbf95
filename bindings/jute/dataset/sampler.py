"""Orders in which a data set gives its samples. Making a sampler installs it as the data set's `sampler`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .dataset import Dataset

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SkipFirstBatchesSampler",
    "SubsetRandomSampler",
]


class Sampler:
    """The base of samplers: define `__iter__`, which gives one epoch's indices, and `__len__`."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        if hasattr(dataset, "__dict__"):  # A plain list can be sampled too.
            dataset.sampler = self

    def _dataset_size(self) -> int:
        return self.dataset.__real_len__() if isinstance(self.dataset, Dataset) else len(self.dataset)

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} defines no `__iter__` method")

    def __len__(self) -> int:
        # A TypeError is what `list(sampler)` expects of something without a length.
        raise TypeError(f"{type(self).__name__} defines no `__len__` method")


class SequentialSampler(Sampler):
    """Every sample, in order."""

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return self._dataset_size()


class RandomSampler(Sampler):
    """`num_samples` samples (by default, as many as there are) in a new order each epoch, from a fixed seed."""

    def __init__(self, dataset: Any, replacement: bool = False, num_samples: int | None = None) -> None:
        super().__init__(dataset)
        self.replacement = replacement
        self._num_samples = num_samples
        self._shuffle_rng = np.random.default_rng(1)

    @property
    def num_samples(self) -> int:
        """The length of an epoch."""
        return self._dataset_size() if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size = self._dataset_size()
        if self.replacement:
            return iter(self._shuffle_rng.integers(size, size=len(self)).tolist())
        rounds = (self._shuffle_rng.permutation(size).tolist() for _ in range(len(self)))
        return itertools.islice(itertools.chain.from_iterable(rounds), len(self))

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler):
    """The samples from `indice[0]` up to but not including `indice[1]`, shuffled by NumPy's global generator."""

    def __init__(self, dataset: Any, indice: Sequence[int]) -> None:
        size = dataset.__real_len__() if isinstance(dataset, Dataset) else len(dataset)
        if len(indice) != 2 or not 0 <= indice[0] <= indice[1] <= size:
            raise ValueError(f"SubsetRandomSampler: indice is {indice}; expected (start, stop) within 0 to {size}")
        super().__init__(dataset)
        self.indices = indice

    def __iter__(self) -> Iterator[int]:
        return iter((np.random.permutation(len(self)) + self.indices[0]).tolist())

    def __len__(self) -> int:
        return self.indices[1] - self.indices[0]


class SkipFirstBatchesSampler(Sampler):
    """Leaves out the first `num_skip_batches` items of `sampler`, to resume an epoch.

    The items of a `BatchSampler` are batches, and those of any other are single samples.
    """

    def __init__(self, sampler: Any, num_skip_batches: int) -> None:
        super().__init__(getattr(sampler, "dataset", None))
        self.sampler = sampler
        self.num_skip_batches = num_skip_batches
        if hasattr(sampler, "batch_size"):
            self.batch_size = sampler.batch_size

    def __iter__(self) -> Iterator[Any]:
        return itertools.islice(self.sampler, self.num_skip_batches, None)

    def __len__(self) -> int:
        return max(len(self.sampler) - self.num_skip_batches, 0)


class BatchSampler(Sampler):
    """The indices of `sampler` in lists. It is not installed; a data set whose `sampler` it is takes its batches."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        if batch_size < 1:
            raise ValueError(f"BatchSampler: batch_size is {batch_size}; expected at least 1")
        self.dataset = getattr(sampler, "dataset", None)
        self.sampler = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        return (len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size
