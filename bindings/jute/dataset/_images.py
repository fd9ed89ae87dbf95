"""Reading image files."""

import os
from typing import Any

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".pnm"),
)


def read_image(path: str | os.PathLike[str], upright: bool = False) -> Any:
    """A decoded Pillow image. If `upright`, it is turned as its EXIF data says. An error names the file."""
    from ..transform._pillow import Image, ImageOps

    with open(path, "rb") as file:
        try:
            image = Image.open(file)
            return ImageOps.exif_transpose(image) if upright else image.copy()
        except OSError as error:
            raise OSError(f"{os.fspath(path)}: this is not a whole image ({error})") from error


def read_rgb(path: str | os.PathLike[str], upright: bool = True) -> Any:
    """The image as a viewer shows it, with white behind what is transparent."""
    from ..transform._modes import is_deep
    from ..transform._pillow import Image

    image = read_image(path, upright)
    if is_deep(image):
        raise ValueError(
            f"{os.fspath(path)}: its pixels have more than 8 bits (mode {image.mode}), which RGB would cut off at 255; "
            "read it yourself, as with ImageFolder(root, loader=PIL.Image.open)"
        )
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
