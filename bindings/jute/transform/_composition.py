"""Transforms that apply other transforms."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

__all__ = ["Compose", "Lambda", "RandomApply", "RandomChoice", "RandomOrder"]


@dataclass(eq=False)
class Compose:
    """Applies `transforms` in turn. Given several arguments, each transform takes and gives all of them."""

    transforms: Sequence[Callable[..., Any]]

    def __call__(self, *data: Any) -> Any:
        result = data[0] if len(data) == 1 else data
        for transform in self.transforms:
            result = transform(result) if len(data) == 1 else transform(*result)
        return result


@dataclass(eq=False)
class Lambda:
    """Applies a function."""

    lambd: Callable[[Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.lambd):
            raise TypeError(f"Lambda: expected a function, but got {self.lambd!r}")

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)


@dataclass(eq=False)
class RandomApply(Compose):
    """Applies all of `transforms` with probability `p`, and else none."""

    p: float = 0.5

    def __call__(self, *data: Any) -> Any:
        return Compose(self.transforms if random.random() < self.p else [])(*data)


class RandomOrder(Compose):
    """Applies `transforms` in a random order."""

    def __call__(self, *data: Any) -> Any:
        return Compose(random.sample(self.transforms, len(self.transforms)))(*data)


class RandomChoice(Compose):
    """Applies one of `transforms`."""

    def __call__(self, *data: Any) -> Any:
        return random.choice(self.transforms)(*data)
