"""Handles the image modes whose pixels are not 8-bit colours, which Pillow would silently clip or misread."""

from collections.abc import Callable

import numpy as np

from ._pillow import Image


def is_deep(img: Image.Image) -> bool:
    """Whether the image has one band of 16 or 32 bits."""
    return img.mode == "F" or img.mode.startswith("I")


def without_palette(img: Image.Image) -> Image.Image:
    """Converts an image of palette indices, or of single bits, to one of plain colours."""
    if img.mode in ("P", "PA"):
        is_transparent = img.mode == "PA" or "transparency" in img.info or getattr(img.palette, "mode", "") == "RGBA"
        return img.convert("RGBA" if is_transparent else "RGB")
    return img.convert("L") if img.mode == "1" else img


def byte_colours(name: str, img: Image.Image) -> Image.Image:
    """Returns the image with levels from 0 to 255, for an operation that knows no others. A deep image is refused."""
    if is_deep(img):
        raise ValueError(f"{name}: the image has mode {img.mode}; expected 8 bits a band, so scale it to uint8 first")
    return without_palette(img)


def through_rgb(img: Image.Image, change: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """Applies `change` to its colours as RGB, and keeps its mode and its transparency."""
    changed = change(img.convert("RGB")).convert(img.mode)
    if img.mode in ("RGBA", "LA"):
        changed.putalpha(img.getchannel("A"))
    return changed


def resampled(img: Image.Image, resample: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """Applies `resample`, to 16-bit pixels as floats: Pillow interpolates their single bytes, or refuses them."""
    if not img.mode.startswith("I;16"):
        return resample(img)
    levels = np.asarray(resample(Image.fromarray(np.asarray(img).astype(np.float32))))
    return Image.fromarray(levels.round().clip(0, 65535).astype(np.uint16))
