"""Grows Turing patterns from Gray and Scott's reaction and diffusion, and plots them. It is plain NumPy code.

python examples/turing_patterns.py [PICTURE] [STEPS]
"""

import sys
import time

from matplotlib.figure import Figure

import jute.numpy as np  # With `import numpy as np`, the picture is the same.


def laplacian(grid: np.ndarray) -> np.ndarray:
    return grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2] - 4 * grid[1:-1, 1:-1]


def simulate(size: int, steps: int, feed: float = 0.037, kill: float = 0.06) -> np.ndarray:
    """Returns the concentration of the second chemical, which starts in a few random spots."""
    substrate, catalyst = np.ones((size, size)), np.zeros((size, size))
    for row, column in np.random.default_rng(0).integers(10, size - 20, (12, 2)).tolist():
        substrate[row : row + 10, column : column + 10] = 0.5
        catalyst[row : row + 10, column : column + 10] = 0.25

    u, v = substrate[1:-1, 1:-1], catalyst[1:-1, 1:-1]  # Views: the border stays fixed.
    for _ in range(steps):
        reaction = u * v * v
        u += 0.16 * laplacian(substrate) - reaction + feed * (1 - u)
        v += 0.08 * laplacian(catalyst) + reaction - (feed + kill) * v
    return catalyst


def main(picture: str = "turing_patterns.png", steps: str = "8000") -> None:
    start = time.perf_counter()
    pattern = simulate(300, int(steps))
    print(f"The mean concentration is {pattern.mean():.6f}, after {time.perf_counter() - start:.1f} s")

    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(pattern, cmap="magma")
    axes.set_axis_off()
    figure.savefig(picture)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main(*sys.argv[1:])
