"""Between images and arrays. The results are ndarrays, which a data set turns into Vars a batch at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Var
from ._modes import is_deep, without_palette
from ._pillow import Image
from .function_pil import Picture

__all__ = ["ImageNormalize", "ToPILImage", "ToTensor", "image_normalize", "pil_to_tensor", "to_pil_image", "to_tensor"]


def _channels_first(img: Picture) -> np.ndarray:
    pixels = np.asarray(without_palette(img))
    return np.atleast_3d(pixels.astype(pixels.dtype.name, copy=False)).transpose(2, 0, 1)


def pil_to_tensor(pic: Picture) -> np.ndarray:
    """`to_tensor`, for images alone."""
    if not isinstance(pic, Picture):
        raise TypeError(f"pil_to_tensor: expected a Pillow image, but got a {type(pic).__name__}")
    return to_tensor(pic)


def to_tensor(pic: Any) -> Any:
    """An image as an ndarray [C, H, W]. Bytes become float32 from 0 to 1, and other values are kept.

    An image with a palette gives its colours; `np.asarray` gives their numbers. An ndarray's axes stay in their order,
    a Var is returned as it is, and a tuple of images gives a list.
    """
    if isinstance(pic, Var):
        return pic
    if isinstance(pic, tuple):
        return [to_tensor(item) for item in pic]
    if not isinstance(pic, (Picture, np.ndarray)):
        raise TypeError(f"to_tensor: expected a Pillow image or an ndarray, but got a {type(pic).__name__}")
    array = _channels_first(pic) if isinstance(pic, Picture) else pic
    if array.ndim not in (2, 3):
        raise ValueError(f"to_tensor: the array has shape {array.shape}; expected 2 or 3 axes")
    array = array[None] if array.ndim == 2 else array
    return np.multiply(array, np.float32(1 / 255), order="C") if array.dtype == np.uint8 else array.copy()


# For each number of channels, the modes that bytes may have. The first is the default.
_BYTE_MODES = {1: ("L",), 2: ("LA",), 3: ("RGB", "YCbCr", "HSV"), 4: ("RGBA", "CMYK", "RGBX")}
_WIDE_MODES = {"int16": "I;16", "uint16": "I;16", "int32": "I", "float32": "F"}


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    levels = np.rint(pixels * np.float32(255))
    if not ((levels >= 0) & (levels <= 255)).all():
        found = f"the values run from {pixels.min():g} to {pixels.max():g}"
        raise ValueError(f"to_pil_image: {found}; expected floats from 0 to 1, so scale or clip them, or give uint8")
    return levels.astype(np.uint8)


def to_pil_image(pic: Any, mode: str | None = None) -> Picture:
    """An ndarray or Var [H, W] or [H, W, C] as an image. Floats of several channels run from 0 to 1."""
    if not isinstance(pic, (Var, np.ndarray)):
        raise TypeError(f"to_pil_image: expected an ndarray or a Var, but got a {type(pic).__name__}")
    pixels = np.asarray(pic)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] not in _BYTE_MODES:
        raise ValueError(f"to_pil_image: the shape is {pixels.shape}; expected [H, W], or [H, W, C] with C up to 4")
    height, width, channels = np.atleast_3d(pixels).shape
    if pixels.dtype.kind == "f":
        pixels = _as_bytes(pixels) if channels > 1 else pixels.astype(np.float32)
    elif pixels.dtype.name == "int16" and (pixels < 0).any():  # Pillow's 16 bits have no sign.
        pixels = pixels.astype(np.int32)
    if pixels.dtype == np.uint8:
        modes: tuple[str, ...] = _BYTE_MODES[channels]
    elif channels == 1 and pixels.dtype.name in _WIDE_MODES:
        modes = (_WIDE_MODES[pixels.dtype.name],)
    else:
        raise TypeError(f"to_pil_image: no image has {channels} channels of {pixels.dtype}")
    if mode is not None and mode not in modes:
        raise ValueError(f"to_pil_image: mode is {mode!r}; {channels} channels of {pixels.dtype} need one of {modes}")
    return Image.frombytes(mode or modes[0], (width, height), pixels.astype(pixels.dtype.name).tobytes())


def image_normalize(img: Any, mean: Any, std: Any) -> Any:
    """(img - mean) / std for each channel of an ndarray or Var [..., C, H, W]. An image goes through `to_tensor`."""
    if not isinstance(img, (Picture, np.ndarray, Var)):
        raise TypeError(f"image_normalize: expected an image, an ndarray or a Var, but got a {type(img).__name__}")
    if isinstance(img, Picture) and is_deep(img) and img.mode != "F":
        found = f"an image of mode {img.mode} has no known scale"
        raise ValueError(f"image_normalize: {found}; give it to_tensor(image), with a mean and std to suit its values")
    values = to_tensor(img) if isinstance(img, Picture) else img
    if values.ndim < 3:
        raise ValueError(f"image_normalize: the shape is {values.shape}; expected [..., C, H, W]")
    centre, spread = (np.asarray(given, "float64" if values.dtype == "float64" else "float32") for given in (mean, std))
    if not spread.all():
        raise ValueError(f"image_normalize: std is {std}, which would divide by zero")
    centre, spread = (given[:, None, None] if given.ndim == 1 else given for given in (centre, spread))
    return (values - centre) / spread


def as_image(img: Any) -> Picture:
    return img if isinstance(img, Picture) else to_pil_image(img)


@dataclass(eq=False)
class ToTensor:
    """`to_tensor`."""

    def __call__(self, pic: Any) -> Any:
        return to_tensor(pic)


@dataclass(eq=False)
class ToPILImage:
    """`to_pil_image`."""

    mode: str | None = None

    def __call__(self, pic: Any) -> Picture:
        return to_pil_image(pic, self.mode)


@dataclass(eq=False)
class ImageNormalize:
    """`image_normalize`."""

    mean: Any
    std: Any

    def __call__(self, img: Any) -> Any:
        return image_normalize(img, self.mean, self.std)
