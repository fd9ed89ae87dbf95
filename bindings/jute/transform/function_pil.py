"""Functions from one Pillow image to another."""

import math
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from .._typing import Sizes
from ._modes import byte_colours, is_deep, resampled, through_rgb
from ._pillow import Image, ImageEnhance

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "crop",
    "crop_and_resize",
    "five_crop",
    "gray",
    "hflip",
    "perspective",
    "resize",
    "resized_crop",
    "rotate",
    "ten_crop",
    "vflip",
]

Picture = Image.Image
Points = Sequence[Sequence[float]]


def _is_pil_image(img: Any) -> bool:
    return isinstance(img, Picture)


def _checked(name: str, img: Any) -> Picture:
    if not _is_pil_image(img):
        raise TypeError(f"{name}: expected a Pillow image, but got a {type(img).__name__}; see to_pil_image")
    return img


def _colours(name: str, img: Any) -> Picture:
    return byte_colours(name, _checked(name, img))


def _height_and_width(name: str, size: Any) -> tuple[int, int]:
    sizes: list[Any] = [size] if isinstance(size, Number) else list(size)
    if len(sizes) not in (1, 2):
        raise ValueError(f"{name}: size is {size}; expected one number, or (height, width)")
    return int(sizes[0]), int(sizes[-1])


def hflip(img: Picture) -> Picture:
    """Swaps left and right."""
    return _checked("hflip", img).transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def vflip(img: Picture) -> Picture:
    """Swaps top and bottom."""
    return _checked("vflip", img).transpose(Image.Transpose.FLIP_TOP_BOTTOM)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    """A rectangle of the image. What lies outside it is black."""
    return _checked("crop", img).crop((left, top, left + width, top + height))


def center_crop(img: Picture, output_size: Sizes) -> Picture:
    """The middle of the image."""
    height, width = _height_and_width("center_crop", output_size)
    img = _checked("center_crop", img)
    return crop(img, round((img.height - height) / 2), round((img.width - width) / 2), height, width)


def five_crop(img: Picture, size: Sizes) -> tuple[Picture, ...]:
    """The top left, top right, bottom left and bottom right corners, and the middle."""
    height, width = _height_and_width("five_crop", size)
    img = _checked("five_crop", img)
    if height > img.height or width > img.width:
        raise ValueError(f"five_crop: size is {size}, which exceeds the image's {img.height, img.width}")
    corners = [
        crop(img, top, left, height, width) for top in (0, img.height - height) for left in (0, img.width - width)
    ]
    return (*corners, center_crop(img, size))


def ten_crop(img: Picture, size: Sizes, vertical_flip: bool = False) -> tuple[Picture, ...]:
    """`five_crop` of the image, and then of its mirror image."""
    return five_crop(img, size) + five_crop(vflip(img) if vertical_flip else hflip(img), size)


def resize(img: Picture, size: Sizes, interpolation: int = Image.Resampling.BILINEAR) -> Picture:
    """Resamples to (height, width). One number is the shorter side, and keeps the proportions."""
    img = _checked("resize", img)
    height, width = _height_and_width("resize", size)
    if np.size(size) == 1:
        height, width = (round(height * side / min(img.size)) for side in (img.height, img.width))
    return resampled(img, lambda image: image.resize((width, height), interpolation))


def crop_and_resize(
    img: Picture,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Sizes,
    interpolation: int = Image.Resampling.BILINEAR,
) -> Picture:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation)


resized_crop = crop_and_resize


def _fill_colour(img: Picture, fill: Any) -> Any:
    """One number stands for every band. Pillow would give it to the first alone."""
    bands = len(img.getbands())
    colour = (fill or 0,) * bands if fill is None or isinstance(fill, Number) else tuple(fill)
    if len(colour) != bands:
        raise ValueError(f"the fill is {fill}; expected one number, or one for each of the image's {bands} bands")
    return colour if bands > 1 else colour[0]


def rotate(
    img: Picture,
    angle: float,
    resample: int = Image.Resampling.NEAREST,
    expand: bool = False,
    center: tuple[float, float] | None = None,
    fill: Any = None,
) -> Picture:
    """Turns anticlockwise by `angle` degrees about `center` (x, y). With `expand`, the result holds all of it."""
    img = _checked("rotate", img)
    colour = _fill_colour(img, fill)
    return resampled(img, lambda image: image.rotate(angle, Image.Resampling(resample), expand, center, None, colour))


def affine(
    img: Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    resample: int = Image.Resampling.NEAREST,
    fillcolor: Any = None,
) -> Picture:
    """Shears (along x, or (x, y)), turns clockwise and scales about the middle, then moves by (x, y). In degrees."""
    img = _checked("affine", img)
    if scale <= 0 or len(translate) != 2:
        raise ValueError(f"affine: scale is {scale} and translate is {translate}; expected over 0, and (x, y)")
    shear_x, shear_y = np.radians([*np.ravel(shear), 0][:2])
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    shearing = np.array([[1, -math.tan(shear_x)], [0, 1]]) @ [[1, 0], [-math.tan(shear_y), 1]]
    backward = np.linalg.inv(scale * np.array([[cos, -sin], [sin, cos]]) @ shearing)  # Pillow maps result to source.
    middle = np.array(img.size) / 2
    matrix = np.column_stack([backward, middle - backward @ (middle + translate)])
    return _warp(img, Image.Transform.AFFINE, matrix, resample, fillcolor)


def perspective(
    img: Picture,
    startpoints: Points,
    endpoints: Points,
    interpolation: int = Image.Resampling.BICUBIC,
    fill: Any = None,
) -> Picture:
    """The projection that takes four (x, y) `startpoints` to `endpoints`."""
    equations = []
    for (source_x, source_y), (x, y) in zip(startpoints, endpoints, strict=True):
        equations.append([x, y, 1, 0, 0, 0, -source_x * x, -source_x * y])
        equations.append([0, 0, 0, x, y, 1, -source_y * x, -source_y * y])
    coefficients = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints), rcond=None)[0]
    return _warp(_checked("perspective", img), Image.Transform.PERSPECTIVE, coefficients, interpolation, fill)


def _warp(img: Picture, method: Image.Transform, coefficients: np.ndarray, resample: int, fill: Any) -> Picture:
    numbers, colour = coefficients.ravel().tolist(), _fill_colour(img, fill)
    return resampled(img, lambda image: image.transform(image.size, method, numbers, resample, fillcolor=colour))


def adjust_brightness(img: Picture, brightness_factor: float) -> Picture:
    """0 gives black, and 1 the image itself."""
    return ImageEnhance.Brightness(_colours("adjust_brightness", img)).enhance(brightness_factor)


def adjust_contrast(img: Picture, contrast_factor: float) -> Picture:
    """0 gives the mean grey, and 1 the image itself."""
    return ImageEnhance.Contrast(_colours("adjust_contrast", img)).enhance(contrast_factor)


def adjust_saturation(img: Picture, saturation_factor: float) -> Picture:
    """0 gives shades of grey, and 1 the image itself."""
    return ImageEnhance.Color(_colours("adjust_saturation", img)).enhance(saturation_factor)


def adjust_hue(img: Picture, hue_factor: float) -> Picture:
    """Turns the hue by a share of the whole circle, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: hue_factor is {hue_factor}; expected -0.5 to 0.5")
    if is_deep(_checked("adjust_hue", img)) or img.mode in ("L", "LA", "1"):
        return img
    table = [*((level + int(hue_factor * 255)) % 256 for level in range(256)), *range(256), *range(256)]
    return through_rgb(_colours("adjust_hue", img), lambda rgb: rgb.convert("HSV").point(table).convert("RGB"))


def adjust_gamma(img: Picture, gamma: float, gain: float = 1) -> Picture:
    """gain * level ** gamma, for levels from 0 to 1."""
    if gamma < 0:
        raise ValueError(f"adjust_gamma: gamma is {gamma}; expected 0 or more")
    table = [min(int(255.999 * gain * (level / 255) ** gamma), 255) for level in range(256)]
    return through_rgb(_colours("adjust_gamma", img), lambda rgb: rgb.point(table * 3))


def gray(img: Picture, num_output_channels: int) -> Picture:
    """Shades of grey, in one band or in three equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"gray: num_output_channels is {num_output_channels}; expected 1 or 3")
    if is_deep(_checked("gray", img)) and num_output_channels == 1:
        return img
    return _colours("gray", img).convert("L").convert("L" if num_output_channels == 1 else "RGB")
