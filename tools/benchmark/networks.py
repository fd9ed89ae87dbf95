"""More models for the race, of the kinds that workloads.py lacks: depthwise blocks, decoding, small batches, odd sizes.

Weights of linear layers lie as [out, in] here, as `nn.Linear` keeps them.
"""

from frontends import Frontend, Tensor, Tensors
from workloads import Data, Work, sgd_step, workload


def dense(d: Data, inputs: int, outputs: int) -> list[Tensor]:
    return [d.weight(outputs, inputs, fan_in=inputs), d.normal(outputs, scale=0.1)]


def norm(d: Data, width: int) -> list[Tensor]:
    return [d.positive(width), d.normal(width, scale=0.1)]


def filters(d: Data, inputs: int, outputs: int, side: int) -> Tensor:
    return d.weight(outputs, inputs, side, side, fan_in=inputs * side * side)


def per_channel(x: Tensor) -> Tensor:
    return x.reshape(1, -1, 1, 1)


@workload("network")
def mobilenet_infer(m: Frontend, d: Data, big: bool) -> Work:
    """The first inverted residual blocks of MobileNetV2, with frozen norms."""
    blocks = [(32, 24, 2), (24, 24, 1), (24, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1)]
    params = [filters(d, 3, 32, 3), *norm(d, 32)]
    for a, b, _ in blocks:
        for inputs, outputs, side in ((a, 6 * a, 1), (1, 6 * a, 3), (6 * a, b, 1)):
            params += [filters(d, inputs, outputs, side), *norm(d, outputs)]

    def step(p: Tensors, x: Tensor) -> list[Tensor]:
        def unit(index: int, x: Tensor, stride: int = 1) -> Tensor:
            w, scale, shift = p[3 * index : 3 * index + 3]
            y = m.conv(x, w, stride, w.shape[2] // 2, x.shape[1] // w.shape[1])
            return y * per_channel(scale) + per_channel(shift)

        x = m.relu(unit(0, x, 2))
        for k, (_, _, stride) in enumerate(blocks):
            y = unit(3 * k + 3, m.relu(unit(3 * k + 2, m.relu(unit(3 * k + 1, x)), stride)))
            x = x + y if stride == 1 else y
        return [m.mean(x, (2, 3))]

    return step, [params, d.normal(64 if big else 2, 3, 192, 192)]


@workload("network")
def convnext_train(m: Frontend, d: Data, big: bool) -> Work:
    batch, side, width, depth = (64, 224, 96, 2) if big else (4, 112, 96, 2)
    params = [filters(d, 3, width, 4), *dense(d, width, 100)]
    for _ in range(depth):
        params += [filters(d, 1, width, 7), *norm(d, width), *dense(d, width, 4 * width), *dense(d, 4 * width, width)]

    def step(params: Tensors, images: Tensor, labels: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            x = m.conv(images, p[0], 4, 0)
            for block in range(depth):
                w = p[3 + 7 * block : 10 + 7 * block]
                y = m.layer_norm(m.permute(m.conv(x, w[0], 1, 3, width), (0, 2, 3, 1)), w[1], w[2])
                x = x + m.permute(m.linear(m.gelu(m.linear(y, w[3], w[4])), w[5], w[6]), (0, 3, 1, 2))
            return m.cross_entropy(m.linear(m.mean(x, (2, 3)), p[1], p[2]), labels)

        return sgd_step(m, loss, params)

    return step, [[m.trainable(p) for p in params], d.normal(batch, 3, side, side), d.ids(100, batch)]


@workload("network")
def odd_cnn_train(m: Frontend, d: Data, big: bool) -> Work:
    batch, convs = 512 if big else 24, [(3, 20, 5), (20, 50, 3), (50, 70, 3)]
    params = dense(d, 70, 37)
    for a, b, side in convs:
        params += [filters(d, a, b, side), d.normal(b, scale=0.1)]

    def step(params: Tensors, images: Tensor, labels: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            x = images
            for k, (_, _, side) in enumerate(convs):
                x = m.relu(
                    m.conv(m.max_pool(x) if k == 1 else x, p[2 + 2 * k], 1, side // 2) + per_channel(p[3 + 2 * k])
                )
            return m.cross_entropy(m.linear(m.mean(x, (2, 3)), p[0], p[1]), labels)

        return sgd_step(m, loss, params)

    return step, [[m.trainable(p) for p in params], d.normal(batch, 3, 38, 38), d.ids(37, batch)]


@workload("network")
def lenet_train(m: Frontend, d: Data, big: bool) -> Work:
    """Too few channels to fill a vector."""
    batch = 4096 if big else 64
    params = [filters(d, 1, 6, 5), filters(d, 6, 16, 5), *dense(d, 400, 120), *dense(d, 120, 84), *dense(d, 84, 10)]

    def step(params: Tensors, images: Tensor, labels: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            x = m.max_pool(m.relu(m.conv(images, p[0], 1, 2)))
            x = m.max_pool(m.relu(m.conv(x, p[1], 1, 0))).reshape(batch, -1)
            x = m.relu(m.linear(m.relu(m.linear(x, p[2], p[3])), p[4], p[5]))
            return m.cross_entropy(m.linear(x, p[6], p[7]), labels)

        return sgd_step(m, loss, params)

    return step, [[m.trainable(p) for p in params], d.normal(batch, 1, 28, 28), d.ids(10, batch)]


@workload("network")
def gru_train(m: Frontend, d: Data, big: bool) -> Work:
    batch, features, width, length = (128, 200, 600, 12) if big else (12, 80, 200, 12)

    def step(params: Tensors, xs: Tensor, state: Tensor, labels: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            h = state
            for t in range(length):
                given, held = m.linear(xs[t], p[0], p[1]), m.linear(h, p[2], p[3])
                gates = m.sigmoid(given[:, : 2 * width] + held[:, : 2 * width])
                new = m.tanh(given[:, 2 * width :] + gates[:, :width] * held[:, 2 * width :])
                h = new + gates[:, width:] * (h - new)
            return m.cross_entropy(h, labels)

        return sgd_step(m, loss, params)

    params = dense(d, features, 3 * width) + dense(d, width, 3 * width)
    inputs = [d.normal(length, batch, features), d.normal(batch, width), d.ids(width, batch)]
    return step, [[m.trainable(p) for p in params], *inputs]


def transformer_layer(d: Data, width: int, hidden: int) -> list[Tensor]:
    attention = norm(d, width) + dense(d, width, 3 * width) + dense(d, width, width)
    return attention + norm(d, width) + dense(d, width, hidden) + dense(d, hidden, width)


def project_heads(m: Frontend, w: Tensors, x: Tensor, heads: int) -> list[Tensor]:
    """Queries, keys and values, each [batch, head, token, feature]."""
    z = m.linear(m.layer_norm(x, w[0], w[1]), w[2], w[3])
    z = m.permute(z.reshape(x.shape[0], x.shape[1], 3, heads, -1), (2, 0, 3, 1, 4))
    return [z[0], z[1], z[2]]


def finish_layer(m: Frontend, w: Tensors, x: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Attention as programs write it by hand, then the feed-forward block."""
    mixed = m.softmax(q @ m.permute(k, (0, 1, 3, 2)) * q.shape[3] ** -0.5) @ v
    x = x + m.linear(m.permute(mixed, (0, 2, 1, 3)).reshape(x.shape), w[4], w[5])
    return x + m.linear(m.gelu(m.linear(m.layer_norm(x, w[6], w[7]), w[8], w[9])), w[10], w[11])


@workload("network")
def encoder_infer(m: Frontend, d: Data, big: bool) -> Work:
    batch, length, width, heads, hidden = 64 if big else 1, 77, 312, 12, 1200

    def step(layers: list[Tensors], x: Tensor) -> list[Tensor]:
        for w in layers:
            x = finish_layer(m, w, x, *project_heads(m, w, x, heads))
        return [x]

    return step, [[transformer_layer(d, width, hidden) for _ in range(4)], d.normal(batch, length, width)]


@workload("network")
def decode_token(m: Frontend, d: Data, big: bool) -> Work:
    """One more token for each of a few sequences, whose keys and values are cached."""
    batch, past, width, heads, depth = (64, 1000, 1024, 16, 4) if big else (2, 150, 384, 6, 4)

    def step(layers: list[Tensors], caches: list[Tensors], table: Tensor, tokens: Tensor) -> list[Tensor]:
        x, grown = table[tokens], []
        for w, (keys, values) in zip(layers, caches, strict=True):
            q, k, v = project_heads(m, w, x, heads)
            grown += [m.concat([keys, k], 2), m.concat([values, v], 2)]
            x = finish_layer(m, w, x, q, *grown[-2:])
        return [x @ m.permute(table, (1, 0)), *grown]

    layers = [transformer_layer(d, width, 4 * width) for _ in range(depth)]
    caches = [[d.normal(batch, heads, past, width // heads) for _ in range(2)] for _ in range(depth)]
    return step, [layers, caches, d.normal(5003, width, scale=0.05), d.ids(5003, batch, 1)]


@workload("network")
def wavenet_infer(m: Frontend, d: Data, big: bool) -> Work:
    """Gated convolutions along time, with growing dilations."""
    width = 48

    def step(layers: list[Tensors], x: Tensor) -> list[Tensor]:
        skips = []
        for level, w in enumerate(layers):
            past, x = x[:, : -(2**level)], x[:, 2**level :]
            z = m.linear(m.concat([past, x], 2), w[0], w[1])
            gated = m.tanh(z[..., :width]) * m.sigmoid(z[..., width:])
            x = x + m.linear(gated, w[2], w[3])
            skips.append(gated[:, -2000:])
        return [x, m.relu(sum(skips))]

    layers = [dense(d, 2 * width, 2 * width) + dense(d, width, width) for _ in range(6)]
    return step, [layers, d.normal(64 if big else 2, 3000, width)]


@workload("network")
def vae_train(m: Frontend, d: Data, big: bool) -> Work:
    batch, pixels, hidden, latent = 8192 if big else 100, 560, 400, 20
    sizes = (pixels, hidden), (hidden, 2 * latent), (latent, hidden), (hidden, pixels)

    def step(params: Tensors, x: Tensor, noise: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            code = m.linear(m.relu(m.linear(x, p[0], p[1])), p[2], p[3])
            mean, spread = code[:, :latent], code[:, latent:]
            z = mean + noise * m.exp(0.5 * spread)
            logits = m.linear(m.relu(m.linear(z, p[4], p[5])), p[6], p[7])
            misfit = m.relu(logits) - logits * (x - 0.5) + m.log(1 + m.exp(-m.abs(logits)))
            return (misfit.sum() + 0.5 * (m.exp(spread) + mean * mean - 1 - spread).sum()) / batch

        return sgd_step(m, loss, params)

    params = [m.trainable(p) for a, b in sizes for p in dense(d, a, b)]
    return step, [params, d.positive(batch, pixels), d.normal(batch, latent)]


@workload("network")
def mixer_train(m: Frontend, d: Data, big: bool) -> Work:
    """MLP-Mixer: one MLP mixes the tokens, across a transpose, and another mixes the channels."""
    batch, tokens, width, depth = (128, 196, 512, 4) if big else (8, 49, 128, 3)
    params = dense(d, width, 10)
    for _ in range(depth):
        for size, hidden in (tokens, width // 2), (width, 4 * width):
            params += norm(d, width) + dense(d, size, hidden) + dense(d, hidden, size)

    def mlp(w: Tensors, x: Tensor) -> Tensor:
        return m.linear(m.gelu(m.linear(x, w[2], w[3])), w[4], w[5])

    def step(params: Tensors, patches: Tensor, labels: Tensor) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            x = patches
            for block in range(depth):
                across, along = p[2 + 12 * block : 8 + 12 * block], p[8 + 12 * block : 14 + 12 * block]
                x = x + m.permute(mlp(across, m.permute(m.layer_norm(x, *across[:2]), (0, 2, 1))), (0, 2, 1))
                x = x + mlp(along, m.layer_norm(x, *along[:2]))
            return m.cross_entropy(m.linear(m.mean(x, 1), p[0], p[1]), labels)

        return sgd_step(m, loss, params)

    return step, [[m.trainable(p) for p in params], d.normal(batch, tokens, width), d.ids(10, batch)]


@workload("network")
def bottleneck_infer(m: Frontend, d: Data, big: bool) -> Work:
    """Blocks from the middle of ResNet-50, with frozen norms. Most of their work is in 1x1 convolutions."""
    blocks = [(512, 128, 1), (512, 256, 2), (1024, 256, 1), (1024, 256, 1)]
    layers = []
    for a, b, stride in blocks:
        convs = [(a, b, 1), (b, b, 3), (b, 4 * b, 1)] + [(a, 4 * b, 1)] * (stride == 2)
        layers.append([[filters(d, *conv), *norm(d, conv[1])] for conv in convs])

    def unit(w: Tensors, x: Tensor, stride: int = 1) -> Tensor:
        return m.conv(x, w[0], stride, w[0].shape[2] // 2) * per_channel(w[1]) + per_channel(w[2])

    def step(layers: list[list[Tensors]], x: Tensor) -> list[Tensor]:
        for w, (_, _, stride) in zip(layers, blocks, strict=True):
            y = unit(w[2], m.relu(unit(w[1], m.relu(unit(w[0], x)), stride)))
            x = m.relu(y + (unit(w[3], x, stride) if stride == 2 else x))
        return [m.mean(x, (2, 3))]

    return step, [layers, d.normal(128 if big else 2, 512, 28, 28)]
