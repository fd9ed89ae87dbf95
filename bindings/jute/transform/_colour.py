"""Transforms of an image's colours."""

import math
import random
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from . import function_pil
from ._arrays import as_image, to_tensor
from ._modes import byte_colours, is_deep
from .function_pil import Picture

__all__ = ["ColorJitter", "Gray", "RandomGray"]


@dataclass(eq=False)
class Gray:
    """Shades of grey as float32 from 0 to 1: an ndarray [1, H, W], or [H, W, 3] with three equal channels."""

    num_output_channels: int = 1

    def __call__(self, img: Any) -> np.ndarray:
        image = as_image(img)
        image = image if image.mode == "F" else byte_colours("Gray", image)  # Floats need no scaling.
        shades = to_tensor(function_pil.gray(image, self.num_output_channels))
        return shades if self.num_output_channels == 1 else shades.transpose(1, 2, 0)


@dataclass(eq=False)
class RandomGray:
    """With probability `p`, gives the image in shades of grey: in one band if it had one, and else in three."""

    p: float = 0.1

    def __call__(self, img: Any) -> Picture:
        image = as_image(img)
        bands = 1 if image.mode in ("L", "1") or is_deep(image) else 3
        return function_pil.gray(image, bands) if random.random() < self.p else image


@dataclass(eq=False)
class ColorJitter:
    """Makes the four adjustments in a random order. Each is a range (low, high), or how far from no change it goes."""

    brightness: Any = 0
    contrast: Any = 0
    saturation: Any = 0
    hue: Any = 0

    def __post_init__(self) -> None:
        for name in ("brightness", "contrast", "saturation"):
            setattr(self, name, self._range(name, neutral=1, least=0, most=math.inf))
        self.hue = self._range("hue", neutral=0, least=-0.5, most=0.5)

    def _range(self, name: str, neutral: float, least: float, most: float) -> tuple[float, float] | None:
        given = getattr(self, name)
        if not isinstance(given, (Real, tuple, list)):
            raise TypeError(f"ColorJitter: {name} is {given!r}; expected a number, or (low, high)")
        ends: Any = (
            given if isinstance(given, (tuple, list)) else np.clip([neutral - given, neutral + given], least, most)
        )
        if len(ends) != 2 or not least <= ends[0] <= ends[1] <= most:
            raise ValueError(f"ColorJitter: {name} is {given}; expected a range within {least} to {most}")
        return None if ends[0] == ends[1] == neutral else (float(ends[0]), float(ends[1]))

    def __call__(self, img: Any) -> Picture:
        image = as_image(img)
        for name in random.sample(("brightness", "contrast", "saturation", "hue"), 4):
            if ends := getattr(self, name):
                image = getattr(function_pil, f"adjust_{name}")(image, random.uniform(*ends))
        return image
