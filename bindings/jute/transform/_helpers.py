"""Jittor's private helpers, which programs import for transforms of their own."""

from typing import Any

import numpy as np

from .function_pil import Picture, _checked, _height_and_width

__all__ = ["_get_image_num_channels", "_get_image_size", "_is_numpy", "_is_numpy_image", "_setup_size"]


def _setup_size(size: Any, error_msg: str) -> tuple[int, int]:
    """(height, width), from one number or two."""
    try:
        return _height_and_width("_setup_size", size)
    except ValueError:
        raise ValueError(error_msg) from None


def _get_image_size(img: Picture) -> tuple[int, int]:
    """(width, height)."""
    return _checked("_get_image_size", img).size


def _get_image_num_channels(img: Picture) -> int:
    return len(_checked("_get_image_num_channels", img).getbands())


def _is_numpy(img: Any) -> bool:
    return isinstance(img, np.ndarray)


def _is_numpy_image(img: np.ndarray) -> bool:
    return img.ndim in (2, 3)
