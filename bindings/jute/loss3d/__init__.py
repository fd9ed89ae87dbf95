"""Distances between batches of point clouds.

`dims` is "BNC" for clouds [batch, points, coordinates], or "BCN". `reduction` is "mean", "sum", or None for neither.
"""

from .chamfer import ChamferLoss, chamfer_loss
from .emd import EarthMoverDistance, earth_mover_distance

__all__ = ["ChamferLoss", "EarthMoverDistance", "chamfer_loss", "earth_mover_distance"]
