"""Transforms that cut, scale, mirror and warp an image."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

from . import function_pil
from ._arrays import as_image
from ._pillow import Image
from .function_pil import Picture, Points

__all__ = [
    "CenterCrop",
    "Crop",
    "FiveCrop",
    "RandomAffine",
    "RandomCrop",
    "RandomCropAndResize",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "TenCrop",
]

Range = tuple[float, float]


@dataclass(eq=False)
class Crop:
    """`crop`."""

    top: int
    left: int
    height: int
    width: int

    def __call__(self, img: Any) -> Picture:
        return function_pil.crop(as_image(img), self.top, self.left, self.height, self.width)


@dataclass(eq=False)
class _Sized:
    size: Any

    def __post_init__(self) -> None:
        self.size = function_pil._height_and_width(type(self).__name__, self.size)


@dataclass(eq=False)
class Resize(_Sized):
    """Resamples to `size`. One number gives a square."""

    mode: int = Image.Resampling.BILINEAR

    def __call__(self, img: Any) -> Picture:
        return function_pil.resize(as_image(img), self.size, self.mode)


class CenterCrop(_Sized):
    """`center_crop`."""

    def __call__(self, img: Any) -> Picture:
        return function_pil.center_crop(as_image(img), self.size)


class FiveCrop(_Sized):
    """`five_crop`."""

    def __call__(self, img: Any) -> tuple[Picture, ...]:
        return function_pil.five_crop(as_image(img), self.size)


@dataclass(eq=False)
class TenCrop(_Sized):
    """`ten_crop`."""

    vertical_flip: bool = False

    def __call__(self, img: Any) -> tuple[Picture, ...]:
        return function_pil.ten_crop(as_image(img), self.size, self.vertical_flip)


def _placed(img: Picture, height: int, width: int) -> tuple[int, int, int, int]:
    """A rectangle of this size anywhere in the image, as `crop` takes it."""
    return random.randint(0, img.height - height), random.randint(0, img.width - width), height, width


class RandomCrop(_Sized):
    """A rectangle of `size` from anywhere in the image."""

    def __call__(self, img: Any) -> Picture:
        image = as_image(img)
        if self.size[0] > image.height or self.size[1] > image.width:
            raise ValueError(f"RandomCrop: size is {self.size}, which exceeds the image's {image.height, image.width}")
        return function_pil.crop(image, *_placed(image, *self.size))


@dataclass(eq=False)
class RandomResizedCrop(_Sized):
    """A rectangle with a share `scale` of the area and a width `ratio` times its height, resampled to `size`."""

    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: int = Image.Resampling.BILINEAR

    @staticmethod
    def get_params(img: Picture, scale: Range, ratio: Range) -> tuple[int, int, int, int]:
        """Draws (top, left, height, width). After ten draws that do not fit, it takes the middle."""
        for _ in range(10):
            area = img.height * img.width * random.uniform(*scale)
            aspect = math.exp(random.uniform(math.log(ratio[0]), math.log(ratio[1])))
            height, width = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
            if 0 < height <= img.height and 0 < width <= img.width:
                return _placed(img, height, width)
        height, width = min(img.height, round(img.width / min(ratio))), min(img.width, round(img.height * max(ratio)))
        return (img.height - height) // 2, (img.width - width) // 2, height, width

    def __call__(self, img: Any) -> Picture:
        image = as_image(img)
        rectangle = self.get_params(image, self.scale, self.ratio)
        return function_pil.crop_and_resize(image, *rectangle, self.size, self.interpolation)


RandomCropAndResize = RandomSizedCrop = RandomResizedCrop


@dataclass(eq=False)
class RandomHorizontalFlip:
    """`hflip` with probability `p`."""

    p: float = 0.5

    def __call__(self, img: Any) -> Picture:
        return function_pil.hflip(as_image(img)) if random.random() < self.p else as_image(img)


@dataclass(eq=False)
class RandomVerticalFlip:
    """`vflip` with probability `p`."""

    p: float = 0.5

    def __call__(self, img: Any) -> Picture:
        return function_pil.vflip(as_image(img)) if random.random() < self.p else as_image(img)


def _angles(owner: object, name: str, longest: int = 2) -> tuple[float, ...]:
    """A range of degrees, of which one number gives both ends."""
    given = getattr(owner, name)
    ends = (-given, given) if isinstance(given, Number) else tuple(given)  # type: ignore[operator]
    if len(ends) not in (2, longest) or (isinstance(given, Number) and ends[1] < 0):
        raise ValueError(f"{type(owner).__name__}: {name} is {given}; expected a number from 0 up, or (low, high)")
    return ends


@dataclass(eq=False)
class RandomRotation:
    """`rotate` by an angle within `degrees`."""

    degrees: Any
    resample: int = False
    expand: bool = False
    center: tuple[float, float] | None = None
    fill: Any = None

    def __post_init__(self) -> None:
        self.degrees = _angles(self, "degrees")

    @staticmethod
    def get_params(degrees: Range) -> float:
        """Draws an angle."""
        return random.uniform(*degrees)

    def __call__(self, img: Any) -> Picture:
        angle = self.get_params(self.degrees)
        return function_pil.rotate(as_image(img), angle, self.resample, self.expand, self.center, self.fill)


@dataclass(eq=False)
class RandomAffine:
    """`affine` within ranges. `translate` is the furthest move in shares of (width, height).

    `shear` is a range along x, or four numbers for ranges along x and y.
    """

    degrees: Any
    translate: Range | None = None
    scale: Range | None = None
    shear: Any = None
    resample: int = False
    fillcolor: Any = 0

    def __post_init__(self) -> None:
        self.degrees = _angles(self, "degrees")
        self.shear = None if self.shear is None else _angles(self, "shear", 4)
        if self.translate is not None and (len(self.translate) != 2 or not all(0 <= t <= 1 for t in self.translate)):
            raise ValueError(f"RandomAffine: translate is {self.translate}; expected two shares from 0 to 1")
        if self.scale is not None and (len(self.scale) != 2 or min(self.scale) <= 0):
            raise ValueError(f"RandomAffine: scale is {self.scale}; expected two positive numbers")

    @staticmethod
    def get_params(
        degrees: Range,
        translate: Range | None,
        scale_ranges: Range | None,
        shears: Sequence[float] | None,
        img_size: tuple[int, int],
    ) -> tuple[float, tuple[int, ...], float, Range]:
        """Draws `affine`'s angle, translation, scale and shear for an image of (width, height)."""
        reaches = [share * side for share, side in zip(translate or (0, 0), img_size, strict=True)]
        move = tuple(round(random.uniform(-reach, reach)) for reach in reaches)
        ends = [*(shears or ()), 0, 0, 0, 0]
        shear = random.uniform(*ends[:2]), random.uniform(*ends[2:4])
        return random.uniform(*degrees), move, random.uniform(*(scale_ranges or (1, 1))), shear

    def __call__(self, img: Any) -> Picture:
        image = as_image(img)
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, image.size)
        return function_pil.affine(image, *drawn, self.resample, self.fillcolor)


@dataclass(eq=False)
class RandomPerspective:
    """With probability `p`, moves each corner inwards by up to `distortion_scale` of the way to the middle."""

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: int = Image.Resampling.BICUBIC

    @staticmethod
    def get_params(width: int, height: int, distortion_scale: float) -> tuple[Points, Points]:
        """The corners, clockwise from the top left, and where they are drawn to go."""

        def inwards(position: int, side: int) -> int:
            step = random.randint(0, int(distortion_scale * (side // 2)))
            return position - step if position else step

        corners = [(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)]
        return corners, [(inwards(x, width), inwards(y, height)) for x, y in corners]

    def __call__(self, img: Any) -> Picture:
        image = as_image(img)
        if random.random() >= self.p:
            return image
        return function_pil.perspective(image, *self.get_params(*image.size, self.distortion_scale), self.interpolation)
