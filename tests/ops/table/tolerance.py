"""How close a float result must be to its reference.

Each element may err by its dtype's tolerance times its own magnitude, so a small result is checked as closely as a
large one. Where terms cancel, no algorithm can do that. Such a row gives a `scale`, made here, with its reason.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-10}
# The spacing of float16's subnormal numbers. No row comes near those of the other dtypes.
FLOAT16_SPACING = 2.0**-24


@dataclasses.dataclass(frozen=True)
class Scale:
    """What a row's errors count against, where that is more than the result's magnitude."""

    reason: str
    of: Callable  # (reference, tensors) gives an array for each result. `reference` maps tensors to the results.
    tolerance: float = 0  # In place of the dtype's, if it is larger.


def terms(reason, magnitude):
    """`magnitude(*tensors)` gives the size of the terms that cancel."""
    return Scale(reason, lambda _, tensors: magnitude(*tensors))


def largest(reason):
    """The largest magnitude in the same item of the result's batch."""
    return Scale(reason, lambda reference, tensors: [largest_of_items(part) for part in reference(tensors)])


def largest_of_items(array):
    magnitudes = np.abs(np.asarray(array))
    return magnitudes.max(tuple(range(1, magnitudes.ndim)), keepdims=True, initial=0)


# For sums, and sums of products: the same sum of the inputs' magnitudes.
SUM = Scale(
    "the terms of a sum have both signs",
    lambda reference, tensors: reference([x.abs() if x.is_floating_point() else x for x in tensors]),
)


def sampled(tolerance):
    return Scale("it is a mean over random draws", lambda *_: 1, tolerance)


def allowed_error(expected, dtypes, scale=0, tolerance=0):
    """For each element. `dtypes` are those of the inputs and of the result, of which the coarsest counts."""
    tolerance = max(tolerance, *(TOLERANCES.get(dtype, 0) for dtype in dtypes))
    magnitude = np.fmax(np.abs(expected), np.abs(np.asarray(scale, "float64")))
    return tolerance * magnitude + FLOAT16_SPACING * ("float16" in dtypes)
