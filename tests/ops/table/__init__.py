"""A row or more for every operator, in the format of row.py. Each family is a section of docs/operators.md."""

from . import algebra, elementwise, images, layers, moves, reductions, sources

FAMILIES = {
    **sources.FAMILIES,
    **elementwise.FAMILIES,
    **reductions.FAMILIES,
    **moves.FAMILIES,
    **algebra.FAMILIES,
    **layers.FAMILIES,
    **images.FAMILIES,
}
