"""Preparing and augmenting images, with Pillow and NumPy. Sizes are (height, width).

A class turns an array into an image first, with `to_pil_image`. The random ones draw from Python's `random`.
"""

# ruff: noqa: F403

from . import function_pil as function_pil
from ._arrays import *
from ._colour import *
from ._composition import *
from ._geometry import *
from ._helpers import *
from ._pillow import Image as Image
from .function_pil import *

F_pil = function_pil
