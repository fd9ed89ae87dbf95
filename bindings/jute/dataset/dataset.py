"""The base of data sets, and the general ones."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .. import _core, _distributed
from .._core import Var
from .._files.download import DATA_ROOT
from ._images import IMAGE_SUFFIXES, read_rgb
from ._workers import Worker, load_in_workers
from .utils import collate_batch, draw_seed, narrowed

__all__ = ["DataLoader", "Dataset", "ImageFolder", "TensorDataset", "VarDataset", "collate_batch", "dataset_root"]

dataset_root = str(DATA_ROOT / "dataset")

Folder = str | os.PathLike[str]
Transform = Callable[[Any], Any]
_Self = TypeVar("_Self", bound="Dataset")


class Dataset:
    """Samples, and the loader of their batches: iterating gives one epoch.

    Define `__getitem__`, and either set `total_len` or define `__len__` as the number of samples. Otherwise
    `len(dataset)` counts batches. With `num_workers`, processes make the batches ahead, and send each through
    `buffer_size` bytes of shared memory; a larger batch takes a slower way. `sampler` overrides the order. In an MPI
    job, `batch_size` is that of all ranks together, and each gets its share.

    >>> class Squares(Dataset):
    ...     def __getitem__(self, index):
    ...         return index * index
    >>> [batch.tolist() for batch in Squares().set_attrs(total_len=3, batch_size=2)]
    [[0, 1], [4]]
    """

    # A subclass need not call `__init__`.
    total_len: Any = None
    batch_size: int = 16
    shuffle: bool = False
    drop_last: bool = False
    num_workers: int = 0
    buffer_size: int = 512 << 20
    stop_grad: bool = True
    keep_numpy_array: bool = False
    endless: bool = False
    sampler: Any = None
    # How many epochs have been finished, and which batch of the present one was given last.
    epoch_id = 0
    batch_id = 0

    def __init__(
        self,
        batch_size: int = 16,
        shuffle: bool = False,
        drop_last: bool = False,
        num_workers: int = 0,
        buffer_size: int = 512 << 20,
        stop_grad: bool = True,
        keep_numpy_array: bool = False,
        endless: bool = False,
    ) -> None:
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.drop_last = drop_last
        self.num_workers = num_workers
        self.buffer_size = buffer_size
        self.stop_grad = stop_grad
        self.keep_numpy_array = keep_numpy_array
        self.endless = endless

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no `__getitem__` method")

    def set_attrs(self: _Self, **kw: Any) -> _Self:
        """Sets attributes that exist already, from the next epoch on, and returns the data set."""
        for name in kw:
            if not hasattr(self, name):
                raise AttributeError(f"{type(self).__name__}.set_attrs: there is no attribute {name!r}")
        for name, value in kw.items():
            setattr(self, name, value)
        return self

    @functools.cached_property
    def dataset(self) -> Any:
        """The data set itself, for code that treats it as a loader."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_running_workers"}

    # Sizes and order.

    def __len__(self) -> int:
        return self.__batch_len__()

    def __real_len__(self) -> int:
        """The number of samples."""
        if self.total_len is not None:
            return int(self.total_len)
        if type(self).__len__ is Dataset.__len__:
            raise ValueError(f"{type(self).__name__}: its size is unknown; set `total_len`, or define `__len__`")
        return len(self)

    def __batch_len__(self) -> int:
        """The number of batches in an epoch."""
        if hasattr(self.sampler, "batch_size"):
            return len(self.sampler)
        return len(self._batch_starts(self.__real_len__() if self.sampler is None else len(self.sampler)))

    def _batch_starts(self, samples: int) -> range:
        if self.batch_size < 1:
            raise ValueError(f"{type(self).__name__}: batch_size is {self.batch_size}; expected at least 1")
        return range(0, samples - self.batch_size + 1 if self.drop_last else samples, self.batch_size)

    @functools.cached_property
    def _shuffle_rngs(self) -> dict[int, np.random.Generator]:
        """By the size of the job, so that an epoch that one rank takes alone leaves the ranks in step."""
        return {}

    def _get_index_list(self) -> Sequence[Any]:
        """The next epoch's order."""
        if self.sampler is not None:
            return _distributed.from_first_rank(list(self.sampler))
        count = self.__real_len__()
        # As in Jittor, whatever the global seed: so all ranks, and data sets that are zipped, shuffle alike.
        rng = self._shuffle_rngs.setdefault(_distributed.job.size, np.random.default_rng(1))
        return rng.permutation(count).tolist() if self.shuffle else range(count)

    def _epoch_batches(self) -> Sequence[Sequence[Any]]:
        """The indices of each batch of the next epoch, for all ranks together."""
        order = self._get_index_list()
        if hasattr(self.sampler, "batch_size"):
            return order
        return [order[start : start + self.batch_size] for start in self._batch_starts(len(order))]

    # Batches.

    def collate_batch(self, batch: Sequence[Any]) -> Any:
        """Joins a list of samples, as `utils.collate_batch` does. It runs in the workers."""
        return collate_batch(batch)

    def to_jittor(self, batch: Any) -> Any:
        """Turns a collated batch's arrays into Vars, and its tuples into lists, unless `keep_numpy_array`."""
        if self.keep_numpy_array:
            return batch
        if isinstance(batch, np.ndarray) and batch.dtype.kind in "biuf":
            is_wide = batch.dtype.kind in "iu" and batch.itemsize == 8 and narrowed(batch) is batch
            var = _core.array(batch, batch.dtype.name if is_wide else None)
            return var.stop_grad() if self.stop_grad else var
        if isinstance(batch, dict):
            return {key: self.to_jittor(value) for key, value in batch.items()}
        return [self.to_jittor(item) for item in batch] if isinstance(batch, (list, tuple)) else batch

    def _load_batch(self, indices: Sequence[Any]) -> Any:
        return self.collate_batch([self[index] for index in indices])

    def _load_batches(self, batches: Sequence[Sequence[Any]]) -> Iterator[Any]:
        if self.num_workers < 0:
            raise ValueError(f"{type(self).__name__}: num_workers is {self.num_workers}; expected 0 or more")
        if self.num_workers == 0:
            return (self._load_batch(indices) for indices in batches)
        # Our own `to_jittor` can be applied twice, and early: that spares a copy of each batch.
        absorb = self.to_jittor if _is_inherited(self.to_jittor, Dataset) and not self.keep_numpy_array else None
        attributes = [*vars(self).values(), *getattr(vars(self).get("dataset"), "__dict__", {}).values()]
        settings = self.num_workers, draw_seed(), attributes, self.buffer_size, self._running_workers, absorb
        return load_in_workers(self._load_batch, batches, *settings)

    def __iter__(self) -> Iterator[Any]:
        while True:
            shards = [_distributed.shard(batch) for batch in self._epoch_batches()]
            if self.endless and not shards:
                raise ValueError(f"{type(self).__name__}: it is endless, but an epoch has no batch")
            for number, batch in enumerate(self._load_batches([indices for indices, _ in shards])):
                self.batch_id = number
                with _distributed.weighted(shards[number][1]):
                    yield self.to_jittor(batch)
            self.epoch_id += 1
            if not self.endless:
                return

    # Workers.

    @functools.cached_property
    def _running_workers(self) -> list[Worker]:
        return []

    def terminate(self) -> None:
        """Ends the workers of unfinished epochs. Dropping an epoch's iterator does so too."""
        for worker in self._running_workers:
            worker.stop()

    def reset(self) -> None:
        """Does nothing that the next epoch would not: each one starts from the data set as it is then."""

    def display_worker_status(self) -> None:
        """Prints each worker's progress, and how long it has been waited for: a long wait asks for more workers."""
        print(f"{type(self).__name__}: epoch {self.epoch_id}, {len(self._running_workers)} workers")
        for worker in self._running_workers:
            progress = f"{worker.received} of {worker.total} batches"
            print(f"  process {worker.process.pid}: {progress}, waited for {worker.seconds_waited:.3f} s")


def _is_inherited(method: Any, base: type) -> bool:
    """Whether a bound method is still the one that `base` defines."""
    return hasattr(method, "__func__") and method.__func__ in vars(base).values()


class _Wrapped(Dataset):
    def __init__(self, samples: Any) -> None:
        self.dataset = samples
        self.total_len = len(samples)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[index]


def DataLoader(dataset: Any, *args: Any, **kargs: Any) -> Dataset:
    """`dataset.set_attrs(...)`, with `Dataset`'s arguments. Anything else with a length and items is wrapped first."""
    names = ("batch_size", "shuffle", "drop_last", "num_workers")
    if len(args) > len(names):
        raise TypeError(f"DataLoader: only {', '.join(names)} may be given by position")
    loader = dataset if isinstance(dataset, Dataset) else _Wrapped(dataset)
    return loader.set_attrs(**dict(zip(names, args, strict=False)), **kargs)


class VarDataset(Dataset):
    """The rows of Vars or arrays of one length. A batch is a list with one Var for each. It uses no workers."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        lengths = [len(column) for column in args]
        if len(set(lengths)) != 1:
            raise ValueError(f"{type(self).__name__}: expected one or more Vars of one length, but got {lengths}")
        self.args = args
        self.total_len = lengths[0]

    def __getitem__(self, index: int) -> Any:
        return [column[index] for column in self.args]

    def collate_batch(self, batch: Sequence[Any]) -> Any:
        """Stacks the rows. An element of a vector has shape [1], but a batch of them has one axis."""
        fields = collate_batch(batch)
        for k, column in enumerate(self.args[: len(fields)]):
            if isinstance(column, Var) and column.ndim == 1 and fields[k].shape == (len(batch), 1):
                fields = [*fields[:k], fields[k].squeeze(1), *fields[k + 1 :]]
        return fields

    def _load_batch(self, indices: Sequence[Any]) -> Any:
        plain = _is_inherited(self.__getitem__, VarDataset) and _is_inherited(self.collate_batch, VarDataset)
        if plain and all(isinstance(column, Var) for column in self.args):
            rows = _core.array(np.asarray(indices))
            return [column[rows] for column in self.args]  # One gather, in place of an operator for each row.
        return super()._load_batch(indices)

    def _load_batches(self, batches: Sequence[Sequence[Any]]) -> Iterator[Any]:
        return (self._load_batch(indices) for indices in batches)


TensorDataset = VarDataset


class ImageFolder(Dataset):
    """Images in a folder for each class, at any depth. A sample is (RGB image, the class's number in sorted order).

    The image is upright, and white where it was transparent. One of 16 or 32 bits raises ValueError: give a `loader`,
    which takes a file's path and returns the image.
    """

    loader: Callable[[str], Any] | None = None

    def __init__(
        self, root: Folder, transform: Transform | None = None, *, loader: Callable[[str], Any] | None = None
    ) -> None:
        super().__init__()
        self.root = root
        self.transform = transform
        self.loader = loader
        self.classes = _visible([entry.name for entry in Path(root).iterdir() if entry.is_dir()])
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}
        self.imgs: list[tuple[str, int]] = []
        for number, name in enumerate(self.classes):
            for folder, inner, files in os.walk(os.path.join(root, name), followlinks=True):
                inner[:] = _visible(inner)
                images = [file for file in _visible(files) if file.lower().endswith(IMAGE_SUFFIXES)]
                self.imgs += [(os.path.join(folder, image), number) for image in images]
        if not self.imgs:
            raise FileNotFoundError(f"ImageFolder: {os.fspath(root)} has no folders with images, as in cat/1.jpg")
        self.total_len = len(self.imgs)

    def __getitem__(self, index: int) -> Any:
        path, label = self.imgs[index]
        image = (self.loader or read_rgb)(path)
        return image if self.transform is None else self.transform(image), label


def _visible(names: list[str]) -> list[str]:
    """Sorted, without what file managers, archivers and notebooks leave behind."""
    return sorted(name for name in names if not name.startswith(".") and name != "__MACOSX")
