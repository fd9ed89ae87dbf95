"""Programs in ordinary NumPy style, in float64. numpy_race.py runs each unchanged, with `np` bound to each library.

A program's decorator gives its group and makes its inputs, from a random generator. It may write to them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
Inputs = Callable[[Any], tuple[Any, ...]]

# Each name's group, program and inputs.
PROGRAMS: dict[str, tuple[str, Callable[..., Any], Inputs]] = {}


def program(group: str, inputs: Inputs) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        PROGRAMS[function.__name__] = (group, function, inputs)
        return function

    return register


# Whole arrays.


@program("arrays", lambda rng: (rng.random((600, 3)), rng.random((600, 3)) - 0.5, rng.random(600)))
def n_body(position: Array, velocity: Array, mass: Array) -> Array:
    for _ in range(5):
        x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
        dx, dy, dz = x.T - x, y.T - y, z.T - z
        pull = mass / (dx**2 + dy**2 + dz**2 + 0.01) ** 1.5
        force = np.stack(((pull * dx).sum(1), (pull * dy).sum(1), (pull * dz).sum(1)), 1)
        velocity += 1e-4 * force
        position += 1e-2 * velocity
    return position


@program("arrays", lambda rng: (rng.standard_normal((32, 100_000)),))
def asian_option(shocks: Array) -> Array:
    price, total = np.full(shocks.shape[1], 100.0), np.zeros(shocks.shape[1])
    for step in range(shocks.shape[0]):
        price = price * np.exp(0.0005 + 0.02 * shocks[step])
        total += price
    return np.mean(np.maximum(total / shocks.shape[0] - 100.0, 0.0))


@program("arrays", lambda rng: (rng.random(2_000_000), rng.random(2_000_000), rng.random(2_000_000)))
def monte_carlo_integral(x: Array, y: Array, z: Array) -> Array:
    inside = x**2 + y**2 + z**2 < 1.0
    return np.mean(np.where(inside, np.exp(-x * y) * np.sqrt(1.0 + z), 0.0))


@program("arrays", lambda rng: (np.linspace(-2, 0.6, 500) + 1j * np.linspace(-1.2, 1.2, 400)[:, None],))
def mandelbrot(c: Array) -> Array:
    z, steps = np.zeros_like(c), np.zeros(c.shape, np.int64)
    for step in range(40):
        alive = np.abs(z) < 2.0
        steps[alive] = step
        z[alive] = z[alive] ** 2 + c[alive]
    return steps


@program("arrays", lambda rng: (rng.random(500_000) * 6.0, rng.random(500_000) * 0.9))
def kepler(mean_anomaly: Array, eccentricity: Array) -> Array:
    angle = mean_anomaly.copy()
    for _ in range(6):
        error = angle - eccentricity * np.sin(angle) - mean_anomaly
        far = np.abs(error) > 1e-9
        angle[far] -= error[far] / (1.0 - eccentricity[far] * np.cos(angle[far]))
    return angle


@program("arrays", lambda rng: (np.eye(1200) * 40 + np.ones((1200, 1200)) / 40, rng.random(1200)))
def conjugate_gradients(a: Array, b: Array) -> Array:
    x, residual, direction = np.zeros_like(b), b.copy(), b.copy()
    size = residual @ residual
    for _ in range(20):
        image = a @ direction + np.arange(len(b)) * direction
        step = size / (direction @ image)
        x += step * direction
        residual -= step * image
        size, before = residual @ residual, size
        direction = residual + size / before * direction
    return x


@program("arrays", lambda rng: (rng.random((1500, 1500)),))
def page_rank(weights: Array) -> Array:
    links = np.where(weights > 0.9, weights, 0.0)
    links = links / links.sum(0)
    rank = np.full(len(links), 1.0 / len(links))
    for _ in range(10):
        rank = 0.15 / len(links) + 0.85 * (links @ rank)
    return rank


@program("arrays", lambda rng: (rng.standard_normal((20_000, 100)) * 3 + 1,))
def moments(data: Array) -> Array:
    scores = (data - data.mean(0)) / data.std(0)
    return np.stack(((scores**3).mean(0), (scores**4).mean(0) - 3.0, (np.abs(scores) > 2.0).mean(0)))


@program("arrays", lambda rng: (rng.standard_normal(3000), np.linspace(-4, 4, 1000)))
def kernel_density(samples: Array, grid: Array) -> Array:
    width = 1.06 * samples.std() * len(samples) ** -0.2
    distance = (grid[:, None] - samples[None, :]) / width
    return np.exp(-0.5 * distance**2).sum(1) / (len(samples) * width * np.sqrt(2 * np.pi))


@program("arrays", lambda rng: (rng.random((20_000, 8)),))
def k_means(points: Array) -> Array:
    centres = points[:16].copy()
    for _ in range(4):
        nearest = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(2).argmin(1)
        members = nearest[:, None] == np.arange(16)
        centres = (members.T * 1.0) @ points / members.sum(0)[:, None]
    return centres


@program("arrays", lambda rng: tuple(rng.uniform(-1.5, 1.5, 1_000_000) for _ in range(4)))
def great_circle(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    a = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371.0 * np.arctan2(np.sqrt(a), np.sqrt(1 - a))


@program("arrays", lambda rng: (rng.random((500, 500)), rng.random((500, 500)) * 0.2))
def gray_scott(u: Array, v: Array) -> Array:
    for _ in range(20):
        around_u = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u
        around_v = np.roll(v, 1, 0) + np.roll(v, -1, 0) + np.roll(v, 1, 1) + np.roll(v, -1, 1) - 4 * v
        reaction = u * v * v
        u += 0.16 * around_u - reaction + 0.035 * (1 - u)
        v += 0.08 * around_v + reaction - 0.1 * v
    return v


# Time loops over slices.


@program("slices", lambda rng: (rng.random(20_000), rng.random(20_000)))
def smooth_line(a: Array, b: Array) -> Array:
    for _ in range(500):
        b[1:-1] = (a[:-2] + a[1:-1] + a[2:]) / 3
        a[1:-1] = (b[:-2] + b[1:-1] + b[2:]) / 3
    return a


@program("slices", lambda rng: (rng.random((400, 400)),))
def heat_plate(u: Array) -> Array:
    for _ in range(100):
        u[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        u[0, :] = 1.0
        u[:, -1] = u[:, -2]
    return u


@program("slices", lambda rng: (rng.random((60, 60, 60)), rng.random((60, 60, 60))))
def wave_box(now: Array, before: Array) -> Array:
    for _ in range(30):
        middle = now[1:-1, 1:-1, 1:-1]
        around = now[2:, 1:-1, 1:-1] + now[:-2, 1:-1, 1:-1] + now[1:-1, 2:, 1:-1] + now[1:-1, :-2, 1:-1]
        around = around + now[1:-1, 1:-1, 2:] + now[1:-1, 1:-1, :-2]
        before[1:-1, 1:-1, 1:-1] = 2 * middle - before[1:-1, 1:-1, 1:-1] + 0.1 * (around - 6 * middle)
        now, before = before, now
    return now


@program(
    "slices", lambda rng: (rng.random((200, 240)) + 1, np.zeros((200, 241)), np.zeros((201, 240)), rng.random(200))
)
def shallow_water(height: Array, u: Array, v: Array, tide: Array) -> Array:
    for step in range(len(tide)):
        u[:, 0] = tide[step]
        u[:, 1:-1] -= 0.1 * (height[:, 1:] - height[:, :-1])
        v[1:-1, :] -= 0.1 * (height[1:, :] - height[:-1, :])
        height -= 0.1 * (u[:, 1:] - u[:, :-1] + v[1:, :] - v[:-1, :])
    return height


# Loops over rows.


@program("rows", lambda rng: (rng.random((1500, 1500)) + np.eye(1500) * 1500, rng.random(1500)))
def forward_substitution(lower: Array, b: Array) -> Array:
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


@program("rows", lambda rng: (rng.random((2000, 1000)),))
def cheapest_path(cost: Array) -> Array:
    for i in range(1, cost.shape[0]):
        above = cost[i - 1]
        cost[i, 1:-1] += np.minimum(np.minimum(above[:-2], above[2:]), above[1:-1])
        cost[i, 0] += above[0]
        cost[i, -1] += above[-1]
    return cost[-1]


@program("rows", lambda rng: (rng.random((3000, 500)),))
def moving_average(series: Array) -> Array:
    smooth = np.empty_like(series)
    smooth[0] = series[0]
    for i in range(1, len(series)):
        smooth[i] = 0.9 * smooth[i - 1] + 0.1 * series[i]
    return smooth


@program("rows", lambda rng: (rng.random((100, 800)),))
def orthonormalize(rows: Array) -> Array:
    for i in range(len(rows)):
        for j in range(i):
            rows[i] -= np.dot(rows[i], rows[j]) * rows[j]
        rows[i] /= np.sqrt(np.dot(rows[i], rows[i]))
    return rows


# Loops over single elements.


@program("elements", lambda rng: (rng.random((80, 80)),))
def gauss_seidel(u: Array) -> Array:
    for _ in range(4):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
    return u


@program("elements", lambda rng: (rng.random(150), rng.random(150)))
def time_warping(a: Array, b: Array) -> Array:
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(len(a)):
        for j in range(len(b)):
            cost[i + 1, j + 1] = abs(a[i] - b[j]) + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return cost[-1, -1]
