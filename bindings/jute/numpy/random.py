"""`numpy.random`. NumPy draws the numbers, so a seed gives what it gives there."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from ._dispatch import in_numpy, known
from ._native import native


def _drawing(theirs: Any) -> Any:
    if isinstance(theirs, type) or not callable(theirs):
        return theirs

    @functools.wraps(theirs, updated=())
    def draw(*args: Any, **kwargs: Any) -> Any:
        return in_numpy(theirs, args, kwargs, native.Calling.on_loan)

    return draw


class _Source:
    """One of NumPy's sources of random numbers, whose methods take and give jute's arrays."""

    def __init__(self, theirs: Any) -> None:
        self._theirs = theirs

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = _drawing(getattr(self._theirs, name))
        setattr(self, name, member)
        return member

    def __getstate__(self) -> dict[str, Any]:
        return {"_theirs": self._theirs}


class Generator(_Source):
    """As `numpy.random.Generator`."""

    def __init__(self, bit_generator: Any) -> None:
        super().__init__(numpy.random.Generator(bit_generator))

    def spawn(self, n_children: int) -> list[Generator]:
        return [Generator(child) for child in self.bit_generator.spawn(n_children)]


class RandomState(_Source):
    """As `numpy.random.RandomState`."""

    def __init__(self, seed: Any = None) -> None:
        super().__init__(numpy.random.RandomState(known(seed)))


def default_rng(seed: Any = None) -> Generator:
    """As `numpy.random.default_rng`."""
    return seed if isinstance(seed, Generator) else Generator(numpy.random.default_rng(known(seed)).bit_generator)


__all__ = list(numpy.random.__all__)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("__"):
        raise AttributeError(f"module 'jute.numpy.random' has no attribute {name!r}")
    return globals().setdefault(name, _drawing(getattr(numpy.random, name)))
