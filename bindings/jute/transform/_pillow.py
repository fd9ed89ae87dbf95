"""Pillow, which is an optional dependency."""

try:
    from PIL import Image, ImageEnhance, ImageOps
except ImportError as error:
    raise ImportError("images need Pillow: pip install 'jute-tensor[images]'") from error

__all__ = ["Image", "ImageEnhance", "ImageOps"]
