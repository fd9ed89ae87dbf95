"""More work for the fuser: awkward shapes, other norms, simulations and geometry."""

from frontends import Frontend, Tensor, Tensors
from workloads import Data, Work, workload


def batch(size: int, big: bool) -> int:
    return 16 * size if big else size


def standardized(m: Frontend, x: Tensor, axis: int) -> Tensor:
    kept = [1 if dim == axis else size for dim, size in enumerate(x.shape)]
    centred = x - m.mean(x, axis).reshape(kept)
    return centred / m.sqrt(m.mean(centred * centred, axis).reshape(kept) + 1e-5)


def log_sum_exp(m: Frontend, x: Tensor, axis: int) -> Tensor:
    peak = m.max(x, axis)
    kept = [1 if dim == axis else size for dim, size in enumerate(x.shape)]
    return peak + m.log(m.sum(m.exp(x - peak.reshape(kept)), axis))


@workload("formula")
def rms_norm_residual(m: Frontend, d: Data, big: bool) -> Work:
    def step(x: Tensor, residual: Tensor, gain: Tensor) -> list[Tensor]:
        x = x + residual
        return [x, x / m.sqrt(m.mean(x * x, 1).reshape(-1, 1) + 1e-6) * gain]

    rows = batch(3001, big)
    return step, [d.normal(rows, 1001), d.normal(rows, 1001), d.positive(1001)]


@workload("formula")
def group_norm_silu(m: Frontend, d: Data, big: bool) -> Work:
    def step(x: Tensor, w: Tensor, b: Tensor) -> list[Tensor]:
        y = standardized(m, x.reshape(x.shape[0], 8, -1), 2).reshape(x.shape) * w + b
        return [y * m.sigmoid(y)]

    return step, [d.normal(batch(8, big), 96, 61, 61), d.positive(96, 1, 1), d.normal(96, 1, 1)]


@workload("formula")
def batch_norm_grad(m: Frontend, d: Data, big: bool) -> Work:
    def step(params: Tensors, upstream: Tensor) -> list[Tensor]:
        return list(m.value_and_grad(lambda p: (m.relu(m.batch_norm(*p)) * upstream).sum(), params)[1])

    shape = (batch(32, big), 64, 28, 28)
    return step, [[m.trainable(t) for t in (d.normal(*shape), d.positive(64), d.normal(64))], d.normal(*shape)]


@workload("formula")
def channel_norm(m: Frontend, d: Data, big: bool) -> Work:
    inputs = [d.normal(batch(8, big), 96, 56, 56), d.positive(96, 1, 1)]
    return lambda x, w: [standardized(m, x, 1) * w], inputs


@workload("formula")
def column_norm(m: Frontend, d: Data, big: bool) -> Work:
    return lambda x: [standardized(m, x, 0)], [d.normal(batch(150_000, big), 23)]


@workload("formula")
def short_softmax(m: Frontend, d: Data, big: bool) -> Work:
    return lambda x: [m.softmax(x)], [d.normal(batch(300_000, big), 10)]


@workload("formula")
def long_softmax(m: Frontend, d: Data, big: bool) -> Work:
    return lambda x: [m.softmax(x)], [d.normal(1, batch(3_000_000, big))]


@workload("formula")
def cross_entropy_grad(m: Frontend, d: Data, big: bool) -> Work:
    def step(logits: Tensor, targets: Tensor) -> list[Tensor]:
        value, grads = m.value_and_grad(lambda p: m.cross_entropy(p[0], targets), [logits])
        return [value, *grads]

    rows = batch(700, big)
    return step, [m.trainable(d.normal(rows, 5003)), d.ids(5003, rows)]


@workload("formula")
def swiglu_grad(m: Frontend, d: Data, big: bool) -> Work:
    def step(x: Tensor, upstream: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            gate, value = p[0][:, :688], p[0][:, 688:]
            return (gate * m.sigmoid(gate) * value * upstream).sum()

        return list(m.value_and_grad(loss, [x])[1])

    rows = batch(2048, big)
    return step, [m.trainable(d.normal(rows, 1376)), d.normal(rows, 688)]


@workload("formula")
def rotary(m: Frontend, d: Data, big: bool) -> Work:
    def step(x: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        x = m.permute(x, (0, 2, 1, 3))
        return [x * cos + m.concat([-x[..., 32:], x[..., :32]], 3) * sin]

    return step, [d.normal(batch(8, big), 500, 12, 64), d.normal(500, 64), d.normal(500, 64)]


@workload("formula")
def clip_gradients(m: Frontend, d: Data, big: bool) -> Work:
    def step(params: Tensors, grads: Tensors) -> list[Tensor]:
        scale = 0.1 / m.sqrt(sum((g * g).sum() for g in grads))
        return [p - scale * g for p, g in zip(params, grads, strict=True)]

    shapes = [(batch(384, big), 384), (384,), (96, 1000)] * 8
    return step, [[d.normal(*shape) for shape in shapes] for _ in range(2)]


@workload("formula")
def heat_3d(m: Frontend, d: Data, big: bool) -> Work:
    def step(u: Tensor) -> list[Tensor]:
        inner, low, high = slice(1, -1), slice(None, -2), slice(2, None)
        for _ in range(3):
            around = u[low, inner, inner] + u[high, inner, inner] + u[inner, low, inner] + u[inner, high, inner]
            u = 0.4 * u[inner, inner, inner] + 0.1 * (around + u[inner, inner, low] + u[inner, inner, high])
        return [u]

    return step, [d.normal(batch(150, big), 150, 150)]


@workload("formula")
def periodic_waves(m: Frontend, d: Data, big: bool) -> Work:
    def step(u: Tensor, speed: Tensor) -> list[Tensor]:
        for _ in range(3):
            speed = speed + 0.1 * (sum(m.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * u)
            u = u + speed
        return [u, speed]

    return step, [d.normal(batch(1200, big), 1200) for _ in range(2)]


@workload("formula")
def sobel(m: Frontend, d: Data, big: bool) -> Work:
    def step(image: Tensor) -> list[Tensor]:
        padded = m.pad(image, 1)
        down = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
        along = padded[..., :-2] + 2 * padded[..., 1:-1] + padded[..., 2:]
        dx, dy = down[..., 2:] - down[..., :-2], along[:, 2:] - along[:, :-2]
        return [m.sqrt(dx * dx + dy * dy)]

    return step, [d.normal(batch(3, big), 1080, 1021)]


@workload("formula")
def prepare_images(m: Frontend, d: Data, big: bool) -> Work:
    def step(images: Tensor, mean: Tensor, deviation: Tensor) -> list[Tensor]:
        halved = m.mean(images.reshape(-1, 160, 2, 160, 2, 3), (2, 4))
        return [m.permute((halved - mean) / deviation, (0, 3, 1, 2))]

    return step, [d.normal(batch(12, big), 320, 320, 3), d.normal(3), d.positive(3)]


@workload("formula")
def gravity(m: Frontend, d: Data, big: bool) -> Work:
    def step(position: Tensor, mass: Tensor) -> list[Tensor]:
        delta = position.reshape(1, -1, 3) - position.reshape(-1, 1, 3)
        square = m.sum(delta * delta, 2) + 0.01
        return [m.sum(delta * (mass / (square * m.sqrt(square)))[:, :, None], 1)]

    count = 8000 if big else 2000
    return step, [d.normal(count, 3), d.positive(count)]


@workload("formula")
def rotate_points(m: Frontend, d: Data, big: bool) -> Work:
    def cross(a: Tensor, b: Tensor) -> Tensor:
        return m.stack([a[:, j] * b[:, k] - a[:, k] * b[:, j] for j, k in ((1, 2), (2, 0), (0, 1))], 1)

    def step(quaternion: Tensor, point: Tensor) -> list[Tensor]:
        unit = quaternion / m.sqrt(m.sum(quaternion * quaternion, 1)).reshape(-1, 1)
        twist = 2 * cross(unit[:, 1:], point)
        return [point + unit[:, :1] * twist + cross(unit[:, 1:], twist)]

    count = batch(500_000, big)
    return step, [d.normal(count, 4), d.normal(count, 3)]


@workload("formula")
def box_overlaps(m: Frontend, d: Data, big: bool) -> Work:
    def step(a: Tensor, b: Tensor) -> list[Tensor]:
        low = m.maximum(a[:, None, :2], b[None, :, :2])
        sides = m.relu(m.minimum(a[:, None, :2] + a[:, None, 2:], b[None, :, :2] + b[None, :, 2:]) - low)
        shared = sides[..., 0] * sides[..., 1]
        return [shared / ((a[:, 2] * a[:, 3])[:, None] + b[:, 2] * b[:, 3] - shared)]

    return step, [d.positive(batch(2000, big), 4), d.positive(1500, 4)]


@workload("formula")
def k_means(m: Frontend, d: Data, big: bool) -> Work:
    def step(points: Tensor, centres: Tensor) -> list[Tensor]:
        delta = points[:, None, :] - centres[None]
        nearest = m.argmin(m.sum(delta * delta, 2), 1)
        return [m.segment_sum(points, nearest, 24)]

    return step, [d.positive(batch(30_000, big), 12), d.positive(24, 12)]


@workload("formula")
def mixture_density(m: Frontend, d: Data, big: bool) -> Work:
    def step(x: Tensor, means: Tensor, scales: Tensor) -> list[Tensor]:
        z = (x[:, None, :] - means) * scales
        return [log_sum_exp(m, m.sum(m.log(scales) - 0.5 * z * z, 2), 1)]

    return step, [d.normal(batch(20_000, big), 6), d.normal(40, 6), d.positive(40, 6)]


@workload("formula")
def sinkhorn(m: Frontend, d: Data, big: bool) -> Work:
    def step(cost: Tensor, columns: Tensor) -> list[Tensor]:
        for _ in range(3):
            rows = -log_sum_exp(m, columns - cost, 1)
            columns = -log_sum_exp(m, rows[:, None] - cost, 0)
        return [rows, columns]

    return step, [d.positive(batch(1000, big), 1000), d.normal(1000)]


@workload("formula")
def fourier_features(m: Frontend, d: Data, big: bool) -> Work:
    def step(points: Tensor, frequencies: Tensor) -> list[Tensor]:
        angles = (points[:, :, None] * frequencies).reshape(-1, 30)
        return [m.concat([points, m.sin(angles), m.cos(angles)], 1)]

    return step, [d.normal(batch(50_000, big), 3), d.normal(10, scale=8)]


@workload("formula")
def volume_rendering(m: Frontend, d: Data, big: bool) -> Work:
    def step(density: Tensor, colour: Tensor) -> list[Tensor]:
        depth = 0.05 * density
        weight = m.exp(depth - m.cumsum(depth, 1)) * (1 - m.exp(-depth))
        return [m.sum(weight[:, :, None] * m.sigmoid(colour), 1)]

    rays = batch(12_000, big)
    return step, [d.positive(rays, 64), d.normal(rays, 64, 3)]


@workload("formula")
def embedding_bags(m: Frontend, d: Data, big: bool) -> Work:
    inputs = [d.normal(50_000, 48), d.ids(50_000, batch(4096, big), 26)]
    return lambda table, ids: [m.mean(table[ids], 1)], inputs


@workload("formula")
def oscillators(m: Frontend, d: Data, big: bool) -> Work:
    def step(x: Tensor, v: Tensor) -> list[Tensor]:
        for _ in range(30):
            v = v + 0.02 * ((1 - x * x) * v - x)
            x = m.where(m.abs(x) < 2, x + 0.02 * v, 0.9 * x)
        return [x, v]

    return step, [d.normal(batch(500_000, big), scale=0.3) for _ in range(2)]


@workload("formula")
def lattice_boltzmann(m: Frontend, d: Data, big: bool) -> Work:
    moves = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)]

    def step(flows: Tensors) -> list[Tensor]:
        density = sum(flows)
        u, v = (sum(move[axis] * f for move, f in zip(moves, flows, strict=True)) / density for axis in (0, 1))
        outs = []
        for (x, y), f in zip(moves, flows, strict=True):
            along = x * u + y * v
            settled = density * (1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v))
            outs.append(m.roll(m.roll(0.4 * f + 0.6 * 4 / 9 / 4 ** (x * x + y * y) * settled, x, 0), y, 1))
        return outs

    return step, [[d.positive(batch(450, big), 700) for _ in moves]]


@workload("formula")
def focal_loss_grad(m: Frontend, d: Data, big: bool) -> Work:
    def step(logits: Tensor, truth: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            chance = m.sigmoid(p[0])
            right = m.where(truth > 1.4, chance, 1 - chance)
            return -((1 - right) * (1 - right) * m.log(right + 1e-6)).mean()

        value, grads = m.value_and_grad(loss, [logits])
        return [value, *grads]

    shape = (batch(4, big), 8732, 81)
    return step, [m.trainable(d.normal(*shape)), d.positive(*shape)]


@workload("formula")
def spring_forces(m: Frontend, d: Data, big: bool) -> Work:
    nodes, springs = batch(60_000, big), batch(350_000, big)

    def step(position: Tensor, first: Tensor, second: Tensor, rest: Tensor) -> list[Tensor]:
        delta = position[second] - position[first]
        pull = delta * (1 - rest / m.sqrt(m.sum(delta * delta, 1) + 0.01))[:, None]
        return [m.segment_sum(pull, first, nodes) - m.segment_sum(pull, second, nodes)]

    return step, [d.normal(nodes, 3), d.ids(nodes, springs), d.ids(nodes, springs), d.positive(springs)]
