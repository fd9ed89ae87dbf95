"""Joining samples into a batch, and lists of indices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._core import Var

__all__ = ["collate_batch", "get_order_list", "get_random_list"]


def draw_seed() -> int:
    """From jute's generator, so it differs at each call, and repeats after `set_seed`."""
    return int.from_bytes(_core.randint(256, shape=(16,)).numpy().astype(np.uint8).tobytes(), "little")


def get_order_list(n: int) -> list[int]:
    """0 to n - 1."""
    return list(range(n))


def get_random_list(n: int) -> list[int]:
    """0 to n - 1, shuffled by NumPy's global generator."""
    return np.random.permutation(n).tolist()


def collate_batch(batch: Sequence[Any]) -> Any:
    """Stacks samples along a new first axis, and descends into their dicts and sequences.

    Vars give a Var; arrays, images and numbers give an ndarray. Anything else, such as strings, stays a list.
    """
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return list(batch)
    if isinstance(first, Var):
        return _core.stack(_of_one_shape(batch))
    if isinstance(first, (int, float)) and not isinstance(first, np.generic):
        return _collate_numbers(batch)
    if isinstance(first, Mapping):
        if odd := [key for sample in batch for key in sample.keys() ^ first.keys()]:
            raise ValueError(f"collate_batch: only some samples have the key {odd[0]!r}; {_REMEDY}")
        return {key: collate_batch([sample[key] for sample in batch]) for key in first}
    if isinstance(first, (Sequence, _core.NanoVector)):
        if len(lengths := {len(sample) for sample in batch}) > 1:
            raise ValueError(f"collate_batch: samples hold sequences of lengths {sorted(lengths)}; {_REMEDY}")
        fields = [collate_batch(field) for field in zip(*batch, strict=True)]
        return tuple(fields) if isinstance(first, tuple) else fields
    if hasattr(type(first), "__array_interface__") or hasattr(first, "__array__"):
        return np.stack(_of_one_shape([np.asarray(sample) for sample in batch]))
    return list(batch)


_REMEDY = "make them equal, or define the data set's own `collate_batch`"


def _collate_numbers(batch: Sequence[Any]) -> np.ndarray:
    if all(isinstance(number, (int, np.integer, np.bool_)) for number in batch):
        integers = [int(number) for number in batch]
        if max(integers) >= 2**63 and min(integers) < 0:
            raise OverflowError(f"collate_batch: no dtype holds both {min(integers)} and {max(integers)}")
        return narrowed(np.array(integers, np.uint64 if max(integers) >= 2**63 else np.int64))
    numbers = np.array(batch)
    if numbers.dtype.kind not in "biuf":
        raise TypeError(f"collate_batch: samples hold numbers beside other values, as in {batch[:8]}; {_REMEDY}")
    return numbers.astype(np.float32)


def narrowed(integers: np.ndarray) -> np.ndarray:
    """64-bit integers as int32, unless one would not fit, as an id or a time may not."""
    narrow = integers.astype(np.int32)
    return narrow if (narrow == integers).all() else integers


def _of_one_shape(samples: Sequence[Any]) -> list[Any]:
    for sample in samples:
        if sample.shape != samples[0].shape:
            raise ValueError(f"collate_batch: samples have shapes {samples[0].shape} and {sample.shape}; {_REMEDY}")
    return list(samples)
