"""Sequences that differ in length, as `nn.utils.rnn` offers them. Lengths decide shapes, so the host reads them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._core import Var
from .._typing import Data


class PackedSequence(NamedTuple):
    """The first step of every sequence, then the second of each that has one, and so on, the longest sequence first.

    `batch_sizes` counts the sequences at each step. `sorted_indices` lists them from the longest, and
    `unsorted_indices` gives each one's place in that list. Both are None if they came in that order.
    """

    data: Var
    batch_sizes: Var
    sorted_indices: Var | None = None
    unsorted_indices: Var | None = None


def _checked_lengths(op: str, lengths: Data, padded: Var, least: int) -> np.ndarray:
    """`padded` is [T, N, ...]."""
    (steps, batch), counts = padded.shape[:2], np.asarray(lengths).ravel()
    if counts.size != batch or not ((counts >= least) & (counts <= steps) & (counts % 1 == 0)).all():
        raise ValueError(f"{op}: lengths are {counts}; expected {batch} whole numbers from {least} to {steps}")
    return counts.astype(np.int64)


def _time_first(op: str, padded: Var, batch_first: bool) -> Var:
    if padded.ndim < 2:
        raise ValueError(f"{op}: the shape is {padded.shape}; expected [T, N, ...], or [N, T, ...] with batch_first")
    return padded.transpose(0, 1) if batch_first else padded


def packed_places(packed: PackedSequence) -> tuple[np.ndarray, np.ndarray]:
    """Returns the step and the sequence that each row of `packed.data` belongs to."""
    sizes = packed.batch_sizes.numpy()
    steps, ranks = np.nonzero(np.arange(sizes[0]) < sizes[:, None])
    return steps, ranks if packed.sorted_indices is None else packed.sorted_indices.numpy()[ranks]


def pad_sequence(
    sequences: Sequence[Var], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Var:
    """Stacks sequences [length, ...] as [T, N, ...], or [N, T, ...], each padded to the longest on the given side.

    >>> jt.nn.utils.rnn.pad_sequence([jt.array([1, 2]), jt.array([3])], batch_first=True).tolist()
    [[1, 2], [3, 0]]
    """
    if padding_side not in ("left", "right"):
        raise ValueError(f'pad_sequence: padding_side is {padding_side!r}; expected "left" or "right"')
    if len(sequences) == 0:
        raise ValueError("pad_sequence: there are no sequences")
    longest, padded = max(map(len, sequences)), []
    for sequence in sequences:
        gap = longest - len(sequence)
        widths = (0, 0) * (sequence.ndim - 1) + ((gap, 0) if padding_side == "left" else (0, gap))
        padded.append(_core.pad(sequence, widths, value=padding_value))
    return _core.stack(padded, 0 if batch_first else 1)


def unpad_sequence(padded_sequences: Var, lengths: Data, batch_first: bool = False) -> list[Var]:
    """The inverse of `pad_sequence`."""
    padded = _time_first("unpad_sequence", padded_sequences, batch_first)
    counts = _checked_lengths("unpad_sequence", lengths, padded, 0)
    return [sequence.narrow(0, 0, count) for sequence, count in zip(padded.unbind(1), counts.tolist(), strict=True)]


def pack_padded_sequence(
    input: Var, lengths: Data, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drops the padding of `input` [T, N, ...], or [N, T, ...]. With `enforce_sorted`, the lengths must not rise."""
    padded = _time_first("pack_padded_sequence", input, batch_first)
    counts = _checked_lengths("pack_padded_sequence", lengths, padded, 1)
    if counts.size == 0:
        raise ValueError("pack_padded_sequence: there are no sequences")
    if enforce_sorted and (np.diff(counts) > 0).any():
        raise ValueError(f"pack_padded_sequence: lengths {counts} rise; sort them, or pass enforce_sorted=False")
    order = np.argsort(-counts, kind="stable")
    is_live = np.arange(counts.max())[:, None] < counts[order]
    steps, ranks = np.nonzero(is_live)
    indices = [] if enforce_sorted else [_core.array(order), _core.array(np.argsort(order))]
    return PackedSequence(padded[steps, order[ranks]], _core.array(is_live.sum(1)), *indices)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Var, Var]:
    """The inverse of `pack_padded_sequence`: the sequences, padded to `total_length` or the longest, and lengths."""
    if not isinstance(sequence, PackedSequence):
        raise TypeError(f"pad_packed_sequence: expected a PackedSequence, but got a {type(sequence).__name__}")
    data, longest = sequence.data, len(sequence.batch_sizes)
    if total_length is not None and total_length < longest:
        raise ValueError(f"pad_packed_sequence: total_length is {total_length}, but a sequence has {longest} steps")
    steps, owners = packed_places(sequence)
    lengths = np.bincount(owners)
    rows = np.full((total_length or longest, len(lengths)), -1)
    rows[steps, owners] = np.arange(len(steps))
    return data.take(rows.T if batch_first else rows, 0, "fill", padding_value), _core.array(lengths)


def pack_sequence(sequences: Sequence[Var], enforce_sorted: bool = True) -> PackedSequence:
    """`pad_sequence`, then `pack_padded_sequence`."""
    return pack_padded_sequence(pad_sequence(sequences), list(map(len, sequences)), enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Var]:
    """The inverse of `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
