"""The compiled half of `jute.numpy`, which is in bindings/ndarray/."""

from typing import Any

import numpy

from .. import _core

if numpy.lib.NumpyVersion(numpy.__version__) < "2.1.0":
    raise ImportError(f"jute.numpy follows NumPy 2.1 or newer, and this is NumPy {numpy.__version__}")

native: Any = _core._numpy_module()

# Numbers, nested lists, and tensors of NumPy, jute or any other library.
ArrayLike = Any
DTypeLike = Any
Axes = int | tuple[int, ...] | None
ShapeLike = Any

DTYPES = frozenset(numpy.dtype(code) for code in "?bBhHiIlLqQefdFD")
