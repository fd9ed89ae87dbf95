"""Programs that jute was not tuned on.

These were written after the tuning, without running jute or reading its compiler, to be raced once.
"""

import numpy as np

from formulas import batch, log_sum_exp
from frontends import Frontend, Tensor, Tensors
from networks import dense, filters, norm, per_channel
from workloads import Data, Work, sgd_step, workload


def constant(m: Frontend, values: np.ndarray) -> Tensor:
    return m.put(np.ascontiguousarray(values, np.float32))


@workload("held_out")
def asian_option_greeks(m: Frontend, d: Data, big: bool) -> Work:
    """Monte Carlo prices of calls on a year's average, and their sensitivity to the spot and to each day's rates."""
    paths, days = batch(10_000, big), 252

    def step(market: Tensors, shocks: Tensor, strikes: Tensor) -> list[Tensor]:
        def value(p: Tensors) -> Tensor:
            spot, rate, volatility = p
            returns = (rate - 0.5 * volatility * volatility) / days + volatility * days**-0.5 * shocks
            average = m.mean(spot * m.exp(m.cumsum(returns, 1)), 1)
            gain = average[:, None] - strikes
            # The payoff's corner is rounded, as is usual for pathwise Greeks.
            payoff = 0.5 * (gain + m.sqrt(gain * gain + 0.25))
            return m.exp(-rate.mean()) * m.mean(payoff, 0).sum()

        price, greeks = m.value_and_grad(value, market)
        return [price, *greeks]

    market = [d.uniform(99, 101, 1), d.uniform(0.02, 0.04, days), d.uniform(0.15, 0.35, days)]
    return step, [[m.trainable(p) for p in market], d.normal(paths, days), constant(m, np.linspace(80, 120, 9))]


@workload("held_out")
def log_mel_spectrogram(m: Frontend, d: Data, big: bool) -> Work:
    """Speech features from ten-second clips at 16 kHz, with the Fourier transform as two matrix products."""
    samples, width, hop, bands = 160_000, 400, 160, 80
    bins = np.arange(width // 2 + 1)
    angles = 2 * np.pi / width * np.outer(np.arange(width), bins)
    edges = 700 * ((1 + 8000 / 700) ** np.linspace(0, 1, bands + 2) - 1)
    triangles = np.stack([np.interp(40 * bins, edges[k : k + 3], [0, 1, 0]) for k in range(bands)], 1)
    frame_ids = np.arange(0, samples - width, hop)[:, None] + np.arange(width)

    def step(audio: Tensor, ids: Tensor, window: Tensor, cos: Tensor, sin: Tensor, mel: Tensor) -> list[Tensor]:
        frames = (audio[:, 1:] - 0.97 * audio[:, :-1])[:, ids] * window
        real, imaginary = frames @ cos, frames @ sin
        level = m.log((real * real + imaginary * imaginary) @ mel + 1e-3)
        return [m.permute(level - m.mean(level, 1)[:, None], (0, 2, 1))]

    tables = [constant(m, table) for table in (np.hanning(width), np.cos(angles), np.sin(angles), triangles)]
    return step, [d.normal(batch(3, big), samples), m.put(frame_ids.astype(np.int32)), *tables]


@workload("held_out")
def ssim_grad(m: Frontend, d: Data, big: bool) -> Work:
    """The structural similarity loss between a picture and its target, under an 11-tap Gaussian window."""
    shape = (16, 3, 321, 481) if big else (1, 3, 161, 241)
    taps = np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    taps = np.tile(taps / taps.sum(), (3, 1))

    def step(picture: Tensor, target: Tensor, down: Tensor, along: Tensor) -> list[Tensor]:
        def blur(x: Tensor) -> Tensor:
            return m.conv(m.conv(x, down, 1, 0, 3), along, 1, 0, 3)

        def loss(p: Tensors) -> Tensor:
            x, y = p[0], target
            mean_x, mean_y = blur(x), blur(y)
            squares, product = mean_x * mean_x + mean_y * mean_y, mean_x * mean_y
            variances, covariance = blur(x * x) + blur(y * y) - squares, blur(x * y) - product
            return 1 - ((2 * product + 1e-4) * (2 * covariance + 9e-4) / ((squares + 1e-4) * (variances + 9e-4))).mean()

        value, grads = m.value_and_grad(loss, [picture])
        return [value, *grads]

    target = d.rng.random(shape)
    picture = constant(m, target + d.rng.normal(0, 0.3, shape))
    windows = [constant(m, taps.reshape(3, 1, 11, 1)), constant(m, taps.reshape(3, 1, 1, 11))]
    return step, [m.trainable(picture), constant(m, target), *windows]


@workload("held_out")
def multilevel_poisson_grad(m: Frontend, d: Data, big: bool) -> Work:
    """What each leapfrog step of a sampler needs: the log posterior of a count regression, and its gradient."""
    rows, predictors, counties, months = batch(120_000, big), 17, 3143, 60

    def step(params: Tensors, x: Tensor, exposure: Tensor, county: Tensor, month: Tensor, y: Tensor) -> list[Tensor]:
        def log_posterior(p: Tensors) -> Tensor:
            slopes, county_effects, month_effects, log_scale = p
            log_rate = m.sum(x * slopes, 1) + (m.exp(log_scale) * county_effects)[county] + month_effects[month]
            log_rate = log_rate + m.log(exposure)
            drift = month_effects[1:] - month_effects[:-1]
            penalty = sum((v * v).sum() for v in (slopes, county_effects, 10 * drift, log_scale))
            return (y * log_rate - m.exp(log_rate)).sum() - 0.5 * penalty

        value, grads = m.value_and_grad(log_posterior, params)
        return [value, *grads]

    params = [d.normal(predictors, scale=0.1), d.normal(counties), d.normal(months, scale=0.2), d.uniform(-1, -0.8, 1)]
    given = [d.normal(rows, predictors), d.positive(rows), d.ids(counties, rows), d.ids(months, rows)]
    return step, [[m.trainable(p) for p in params], *given, constant(m, d.rng.poisson(2, rows))]


@workload("held_out")
def skin_meshes(m: Frontend, d: Data, big: bool) -> Work:
    """Blend shapes, then linear blend skinning, for a crowd of bodies of SMPL's size."""
    bodies, vertices, joints, shapes = batch(30, big), 6890, 24, 10

    def step(rest: Tensor, basis: Tensor, weights: Tensor, builds: Tensor, bones: Tensor) -> list[Tensor]:
        shaped = rest + (builds @ basis).reshape(bodies, vertices, 3)
        blended = (weights @ bones.reshape(bodies, joints, 12)).reshape(bodies, vertices, 3, 4)
        posed = m.sum(blended[..., :3] * shaped[:, :, None, :], 3) + blended[..., 3]
        return [posed, m.min(posed, 1), m.max(posed, 1)]

    weights = constant(m, d.rng.dirichlet(np.full(joints, 0.1), vertices))
    model = [d.normal(vertices, 3), d.normal(shapes, 3 * vertices, scale=0.05), weights]
    return step, [*model, d.normal(bodies, shapes), d.normal(bodies, joints, 3, 4)]


@workload("held_out")
def shallow_water(m: Frontend, d: Data, big: bool) -> Work:
    """One finite-volume step with Rusanov fluxes, and the fastest wave, which sets the next step's length."""
    gravity, ratio = 9.81, 0.04

    def outflow(state: Tensor, axis: int) -> Tensor:
        depth = state[0]
        velocity, pressure = state[1 + axis] / depth, 0.5 * gravity * depth * depth
        parts = [state[k] * velocity + pressure if k == 1 + axis else state[k] * velocity for k in range(3)]
        flux, speed = m.stack(parts, 0), m.abs(velocity) + m.sqrt(gravity * depth)
        inner, first, second = slice(1, -1), slice(None, -1), slice(1, None)
        low, high = ((..., side, inner) if axis == 0 else (..., inner, side) for side in (first, second))
        face = 0.5 * (flux[low] + flux[high] - m.maximum(speed[low], speed[high]) * (state[high] - state[low]))
        return face[:, 1:] - face[:, :-1] if axis == 0 else face[..., 1:] - face[..., :-1]

    def step(state: Tensor) -> list[Tensor]:
        new = state[:, 1:-1, 1:-1] - ratio * (outflow(state, 0) + outflow(state, 1))
        speed = m.sqrt(new[1] * new[1] + new[2] * new[2]) / new[0] + m.sqrt(gravity * new[0])
        return [new, m.max(speed, (0, 1))]

    grid = (2402, 4002) if big else (602, 1002)
    state = np.concatenate([d.rng.uniform(1, 2, (1, *grid)), d.rng.normal(0, 0.3, (2, *grid))])
    return step, [constant(m, state)]


@workload("held_out")
def kalman_tracks(m: Frontend, d: Data, big: bool) -> Work:
    """Many constant-velocity tracks in space: one prediction, then an update for each measured coordinate."""
    tracks = batch(20_000, big)

    def step(x: Tensor, covariance: Tensor, measured: Tensor, motion: Tensor, noise: Tensor) -> list[Tensor]:
        transposed = m.permute(motion, (1, 0))
        x, covariance = x @ transposed, motion @ covariance @ transposed + noise
        surprises = []
        for k in range(3):
            variance, innovation = covariance[:, k, k] + 0.5, measured[:, k] - x[:, k]
            gain = covariance[:, :, k] / variance[:, None]
            x = x + gain * innovation[:, None]
            covariance = covariance - gain[:, :, None] * covariance[:, k][:, None, :]
            surprises.append(innovation * innovation / variance + m.log(2 * np.pi * variance))
        return [x, covariance, -0.5 * sum(surprises)]

    roots = d.rng.normal(0, 0.3, (tracks, 6, 6))
    covariance = constant(m, roots @ roots.transpose(0, 2, 1) + np.eye(6))
    model = [constant(m, np.eye(6) + 0.1 * np.eye(6, k=3)), constant(m, 0.05 * np.eye(6))]
    return step, [d.normal(tracks, 6), covariance, d.normal(tracks, 3), *model]


@workload("held_out")
def contrastive_loss_grad(m: Frontend, d: Data, big: bool) -> Work:
    """CLIP's symmetric loss over a batch of image and text embeddings, with a learned temperature."""
    pairs, width = (8000, 512) if big else (600, 256)

    def unit(x: Tensor) -> Tensor:
        return x / m.sqrt(m.sum(x * x, 1))[:, None]

    def loss(p: Tensors) -> Tensor:
        images, texts = unit(p[0]) * m.exp(p[2]), unit(p[1])
        logits = images @ m.permute(texts, (1, 0))
        return (0.5 * (log_sum_exp(m, logits, 0) + log_sum_exp(m, logits, 1)) - m.sum(images * texts, 1)).mean()

    def step(params: Tensors) -> list[Tensor]:
        value, grads = m.value_and_grad(loss, params)
        return [value, *grads]

    return step, [[m.trainable(p) for p in (d.normal(pairs, width), d.normal(pairs, width), d.uniform(2.6, 2.7, 1))]]


@workload("held_out_network")
def unet_denoise_infer(m: Frontend, d: Data, big: bool) -> Work:
    """One call of a small diffusion U-Net: residual blocks that are told the time, at three resolutions."""
    count, embedding = 256 if big else 4, 128
    widths = [(32, 32), (32, 64), (64, 96), (96 + 64, 64), (64 + 32, 32)]

    def silu(x: Tensor) -> Tensor:
        return x * m.sigmoid(x)

    def halve(x: Tensor) -> Tensor:
        n, c, h, w = x.shape
        return m.mean(x.reshape(n, c, h // 2, 2, w // 2, 2), (3, 5))

    def double(x: Tensor) -> Tensor:
        n, c, h, w = x.shape
        wide = m.stack([x, x], 4).reshape(n, c, h, 2 * w)
        return m.stack([wide, wide], 3).reshape(n, c, 2 * h, 2 * w)

    def block(w: Tensors, x: Tensor, time: Tensor) -> Tensor:
        y = m.conv(silu(m.group_norm(x, 8, w[0], w[1])), w[2], 1, 1) + m.linear(time, w[3], w[4])[:, :, None, None]
        y = m.conv(silu(m.group_norm(y, 8, w[5], w[6])), w[7], 1, 1) + per_channel(w[8])
        return y + (m.conv(x, w[9], 1, 0) if len(w) > 9 else x)

    def step(blocks: list[Tensors], p: Tensors, images: Tensor, times: Tensor, frequencies: Tensor) -> list[Tensor]:
        angles = times[:, None] * frequencies
        time = silu(m.linear(m.concat([m.sin(angles), m.cos(angles)], 1), p[0], p[1]))
        fine = block(blocks[0], m.conv(images, p[2], 1, 1), time)
        middle = block(blocks[1], halve(fine), time)
        x = block(blocks[2], halve(middle), time)
        for w, skip in zip(blocks[3:], (middle, fine), strict=True):
            x = block(w, m.concat([double(x), skip], 1), time)
        return [m.conv(silu(m.group_norm(x, 8, p[3], p[4])), p[5], 1, 1)]

    blocks = []
    for a, b in widths:
        first = [*norm(d, a), filters(d, a, b, 3), *dense(d, embedding, b)]
        second = [*norm(d, b), filters(d, b, b, 3), d.normal(b, scale=0.1)]
        blocks.append(first + second + ([filters(d, a, b, 1)] if a != b else []))
    params = [*dense(d, 32, embedding), filters(d, 1, 32, 3), *norm(d, 32), filters(d, 32, 1, 3)]
    frequencies = constant(m, np.geomspace(0.01, 30, 16))
    return step, [blocks, params, d.normal(count, 1, 28, 28), d.uniform(0, 1, count), frequencies]


@workload("held_out_network")
def graph_attention_train(m: Frontend, d: Data, big: bool) -> Work:
    """Two graph attention layers on a citation graph of Cora's size, or on a GPU of ogbn-arxiv's."""
    nodes, links, features, classes = (169_343, 1_166_243, 128, 40) if big else (2708, 5278, 1433, 7)
    labelled, heads, width = (90_941 if big else 140), 8, 8

    def attend(w: Tensors, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        z = (x @ w[0]).reshape(nodes, *w[1].shape)
        score = m.sum(z * w[1], 2)[source] + m.sum(z * w[2], 2)[target]
        weight = m.exp(m.where(score > 0, score, 0.2 * score))
        share = weight / m.segment_sum(weight, target, nodes)[target]
        return m.segment_sum((z[source] * share[:, :, None]).reshape(source.shape[0], -1), target, nodes) + w[3]

    def step(params: Tensors, x: Tensor, source: Tensor, target: Tensor, labels: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            hidden = attend(p[:4], x, source, target)
            hidden = m.where(hidden > 0, hidden, m.exp(hidden) - 1)
            return m.cross_entropy(attend(p[4:], hidden, source, target)[:labelled], labels)

        return sgd_step(m, loss, params)

    params = []
    for inputs, count, outputs in ((features, heads, width), (heads * width, 1, classes)):
        params.append(d.weight(inputs, count * outputs, fan_in=inputs))
        params += [d.weight(count, outputs, fan_in=outputs) for _ in range(2)] + [d.normal(count * outputs, scale=0.1)]
    # Each link runs both ways, and each node attends to itself too.
    citing, cited = d.rng.integers(0, nodes, (2, links))
    ends = [np.concatenate([a, b, np.arange(nodes)]).astype(np.int32) for a, b in ((citing, cited), (cited, citing))]
    graph = [d.normal(nodes, features), m.put(ends[0]), m.put(ends[1]), d.ids(classes, labelled)]
    return step, [[m.trainable(p) for p in params], *graph]
