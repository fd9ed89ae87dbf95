"""A training step of a detection transformer: a large model with many kinds of work, which takes long to compile.

It follows DINO (Zhang et al., 2022), made smaller: a ResNet-18, three layers each in the encoder and the decoder, and
300 queries. A box is its centre and its size, as fractions of the image.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from frontends import Frontend, Tensor, Tensors
from networks import dense, filters, norm
from workloads import Data, Work, workload

# It takes all the model's parameters, then its inputs.
Layer = Callable[..., Tensor]

STRIDES = 8, 16, 32, 64  # of the levels of features
POINTS = 4  # that a head samples from each level
CLASS_WEIGHT, L1_WEIGHT, GIOU_WEIGHT = 2, 5, 2
FOCAL_ALPHA = 0.25


class DetrSizes(NamedTuple):
    side: int
    objects: tuple[int, ...]  # in each image of the batch
    stem: int = 64
    blocks: int = 2  # in each stage of the backbone
    width: int = 256
    heads: int = 8
    layers: int = 3  # in the encoder, and in the decoder
    queries: int = 300
    noised: int = 100  # positive denoising queries, at most
    classes: int = 80

    def level_sides(self) -> list[int]:
        return [self.side // stride for stride in STRIDES]


class Prediction(NamedTuple):
    logits: Tensor  # [image, query, class]
    boxes: Tensor  # [image, query, 4]


class Layers:
    """Makes layers, and collects their parameters in one list."""

    def __init__(self, m: Frontend, d: Data) -> None:
        self.m, self.d = m, d
        self.params: list[Tensor] = []

    def bind(self, function: Callable[..., Tensor], *params: Tensor) -> Layer:
        """Returns the layer that calls `function(x, *params)`."""
        begin, end = len(self.params), len(self.params) + len(params)
        self.params += map(self.m.trainable, params)
        return lambda p, x: function(x, *p[begin:end])

    def linear(self, inputs: int, outputs: int) -> Layer:
        return self.bind(self.m.linear, *dense(self.d, inputs, outputs))

    def classifier(self, inputs: int, classes: int) -> Layer:
        """A linear layer that at first gives each class a chance of about 1%."""
        return self.bind(self.m.linear, self.d.weight(classes, inputs, fan_in=inputs), self.d.uniform(-5, -4, classes))

    def layer_norm(self, width: int) -> Layer:
        return self.bind(self.m.layer_norm, *norm(self.d, width))

    def conv_batch_norm(self, inputs: int, outputs: int, side: int, stride: int = 1) -> Layer:
        def forward(x: Tensor, w: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
            return self.m.batch_norm(self.m.conv(x, w, stride, side // 2), scale, shift)

        return self.bind(forward, filters(self.d, inputs, outputs, side), *norm(self.d, outputs))

    def conv_group_norm(self, inputs: int, outputs: int, side: int, stride: int = 1) -> Layer:
        def forward(x: Tensor, w: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
            return self.m.group_norm(self.m.conv(x, w, stride, side // 2), outputs // 8, scale, shift)

        return self.bind(forward, filters(self.d, inputs, outputs, side), *norm(self.d, outputs))

    def mlp(self, *widths: int) -> Layer:
        linears = [self.linear(a, b) for a, b in pairwise(widths)]

        def forward(p: Tensors, x: Tensor) -> Tensor:
            for linear in linears[:-1]:
                x = self.m.relu(linear(p, x))
            return linears[-1](p, x)

        return forward


def residual_block(make: Layers, inputs: int, outputs: int, stride: int) -> Layer:
    m = make.m
    first, second = make.conv_batch_norm(inputs, outputs, 3, stride), make.conv_batch_norm(outputs, outputs, 3)
    shortcut = make.conv_batch_norm(inputs, outputs, 1, stride) if stride == 2 else None

    def forward(p: Tensors, x: Tensor) -> Tensor:
        y = second(p, m.relu(first(p, x)))
        return m.relu(y + (x if shortcut is None else shortcut(p, x)))

    return forward


def backbone(make: Layers, sizes: DetrSizes) -> Layer:
    """A ResNet. It gives the features at strides of 8, 16 and 32."""
    m, width = make.m, sizes.stem
    stem = make.conv_batch_norm(3, width, 7, 2)
    stages = []
    for stride in (1, 2, 2, 2):
        inputs, width = width, width * stride
        rest = [residual_block(make, width, width, 1) for _ in range(sizes.blocks - 1)]
        stages.append([residual_block(make, inputs, width, stride), *rest])

    def forward(p: Tensors, x: Tensor) -> Tensors:
        x, levels = m.max_pool(m.relu(stem(p, x))), []
        for blocks in stages:
            for block in blocks:
                x = block(p, x)
            levels.append(x)
        return levels[1:]

    return forward


def self_attention(make: Layers, sizes: DetrSizes) -> Layer:
    m = make.m
    query, key, value, out = (make.linear(sizes.width, sizes.width) for _ in range(4))

    def forward(p: Tensors, x: Tensor, position: Tensor, visible: Tensor) -> Tensor:
        placed = x + position
        q, k, v = [
            m.permute(z.reshape(x.shape[0], x.shape[1], sizes.heads, -1), (0, 2, 1, 3))
            for z in (query(p, placed), key(p, placed), value(p, x))
        ]
        return out(p, m.permute(m.masked_attention(q, k, v, visible), (0, 2, 1, 3)).reshape(x.shape))

    return forward


def deformable_attention(make: Layers, sizes: DetrSizes) -> Layer:
    """Each head of a query mixes a few points of each level. It chooses them around a centre, in units of `reach`."""
    m, width, heads, sides = make.m, sizes.width, sizes.heads, sizes.level_sides()
    samples_per_query = heads * len(sides) * POINTS
    offset, weigh = make.linear(width, 2 * samples_per_query), make.linear(width, samples_per_query)
    value, out = make.linear(width, width), make.linear(width, width)
    starts = [0, *accumulate(side * side for side in sides)]

    def forward(p: Tensors, x: Tensor, centres: Tensor, reach: Tensor, memory: Tensor) -> Tensor:
        batch, count = x.shape[0], x.shape[1]
        offsets = offset(p, x).reshape(batch, count, heads, len(sides), POINTS, 2)
        grids = 2 * (centres.reshape(-1, count, 1, 1, 1, 2) + offsets * reach) - 1
        values, samples = value(p, memory), []
        for k, side in enumerate(sides):
            plane = m.permute(values[:, starts[k] : starts[k + 1]], (0, 2, 1)).reshape(batch * heads, -1, side, side)
            grid = m.permute(grids[:, :, :, k], (0, 2, 1, 3, 4)).reshape(batch * heads, count, POINTS, 2)
            samples.append(m.grid_sample(plane, grid))
        weights = m.softmax(weigh(p, x).reshape(batch, count, heads, -1))
        weights = m.permute(weights, (0, 2, 1, 3)).reshape(batch * heads, 1, count, -1)
        mixed = m.sum(m.stack(samples, 3).reshape(batch * heads, width // heads, count, -1) * weights, 3)
        return out(p, m.permute(mixed.reshape(batch, width, count), (0, 2, 1)))

    return forward


def cell_centres(m: Frontend, side: int) -> Tensor:
    """The x and y of each cell of a level, as [cell, 2]."""
    index = m.arange(side * side)
    return (m.cast(m.stack([index % side, index // side], 1), "float32") + 0.5) / side


def sine_embedding(m: Frontend, coordinates: Tensor, width: int) -> Tensor:
    """Turns each coordinate on the last axis into `width` sines and cosines."""
    periods = 10000 ** (m.cast(m.arange(width // 2), "float32") / (width // 2))
    angles = 2 * math.pi * coordinates[..., None] / periods
    return m.stack([m.sin(angles), m.cos(angles)], -1).reshape(*coordinates.shape[:-1], -1)


def encoder_layer(make: Layers, sizes: DetrSizes) -> Layer:
    attend, feed_forward = deformable_attention(make, sizes), make.mlp(sizes.width, 4 * sizes.width, sizes.width)
    norms = [make.layer_norm(sizes.width) for _ in range(2)]
    cell_sizes = make.m.put(1 / np.array(sizes.level_sides(), np.float32).reshape(-1, 1, 1))

    def forward(p: Tensors, x: Tensor, position: Tensor, centres: Tensor) -> Tensor:
        x = norms[0](p, x + attend(p, x + position, centres, cell_sizes, x))
        return norms[1](p, x + feed_forward(p, x))

    return forward


def encoder(make: Layers, sizes: DetrSizes) -> Layer:
    """Makes a token of each cell of each level, and lets the tokens attend to each other."""
    m, width = make.m, sizes.width
    projections = [make.conv_group_norm(sizes.stem * factor, width, 1) for factor in (2, 4, 8)]
    projections.append(make.conv_group_norm(sizes.stem * 8, width, 3, 2))
    add_level = [make.bind(lambda x, level: x + level, make.d.normal(width)) for _ in STRIDES]
    layers = [encoder_layer(make, sizes) for _ in range(sizes.layers)]

    def forward(p: Tensors, features: Tensors) -> Tensor:
        levels = [project(p, x) for project, x in zip(projections, [*features, features[-1]], strict=True)]
        x = m.concat([m.permute(level.reshape(level.shape[0], width, -1), (0, 2, 1)) for level in levels], 1)
        centres = [cell_centres(m, side) for side in sizes.level_sides()]
        positions = [add(p, sine_embedding(m, at, width // 2)) for add, at in zip(add_level, centres, strict=True)]
        position, centre = m.concat(positions, 0), m.concat(centres, 0)
        for layer in layers:
            x = layer(p, x, position, centre)
        return x

    return forward


def logit(m: Frontend, x: Tensor) -> Tensor:
    return m.log(m.clamp(x, 1e-5, 1.0) / m.clamp(1 - x, 1e-5, 1.0))


def query_selection(make: Layers, sizes: DetrSizes) -> Layer:
    """Predicts a box from each token. It gives the features and the Prediction of those that score best."""
    m, width = make.m, sizes.width
    project, normalise = make.linear(width, width), make.layer_norm(width)
    classify, regress = make.classifier(width, sizes.classes), make.mlp(width, width, width, 4)

    def anchors(level: int) -> Tensor:
        centres = cell_centres(m, sizes.level_sides()[level])
        return m.concat([centres, centres * 0 + 0.05 * 2**level], 1)

    def forward(p: Tensors, memory: Tensor) -> tuple[Tensor, Prediction]:
        x = normalise(p, project(p, memory))
        logits = classify(p, x)
        places = regress(p, x) + logit(m, m.concat([anchors(level) for level in range(len(STRIDES))], 0))
        best = m.top_indices(m.max(logits, 2), sizes.queries)
        return m.take_rows(x, best), Prediction(m.take_rows(logits, best), m.sigmoid(m.take_rows(places, best)))

    return forward


def decoder_layer(make: Layers, sizes: DetrSizes) -> Layer:
    among, across = self_attention(make, sizes), deformable_attention(make, sizes)
    feed_forward = make.mlp(sizes.width, 4 * sizes.width, sizes.width)
    norms = [make.layer_norm(sizes.width) for _ in range(3)]

    def forward(p: Tensors, x: Tensor, position: Tensor, visible: Tensor, boxes: Tensor, memory: Tensor) -> Tensor:
        x = norms[0](p, x + among(p, x, position, visible))
        reach = boxes[:, :, None, None, None, 2:] * (0.5 / POINTS)
        x = norms[1](p, x + across(p, x + position, boxes[..., :2], reach, memory))
        return norms[2](p, x + feed_forward(p, x))

    return forward


def decoder(make: Layers, sizes: DetrSizes) -> Layer:
    """Each layer refines the boxes of the one before. It gives each layer's Prediction."""
    m, width = make.m, sizes.width
    place = make.mlp(2 * width, width, width)
    layers = [
        (decoder_layer(make, sizes), make.classifier(width, sizes.classes), make.mlp(width, width, width, 4))
        for _ in range(sizes.layers)
    ]

    def forward(p: Tensors, x: Tensor, boxes: Tensor, visible: Tensor, memory: Tensor) -> list[Prediction]:
        predictions = []
        for layer, classify, regress in layers:
            fixed = m.detach(boxes)
            x = layer(p, x, place(p, sine_embedding(m, fixed, width // 2)), visible, fixed, memory)
            change = regress(p, x)
            # A layer's loss also trains the layer before it, but none earlier.
            predictions.append(Prediction(classify(p, x), m.sigmoid(change + logit(m, boxes))))
            boxes = m.sigmoid(change + logit(m, fixed))
        return predictions

    return forward


def corners(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return boxes[..., :2] - 0.5 * boxes[..., 2:], boxes[..., :2] + 0.5 * boxes[..., 2:]


def generalized_iou(m: Frontend, a: Tensor, b: Tensor) -> Tensor:
    def area(extent: Tensor) -> Tensor:
        return extent[..., 0] * extent[..., 1]

    (a_low, a_high), (b_low, b_high) = corners(a), corners(b)
    overlap = area(m.relu(m.minimum(a_high, b_high) - m.maximum(a_low, b_low)))
    hull = area(m.maximum(a_high, b_high) - m.minimum(a_low, b_low))
    union = area(a[..., 2:]) + area(b[..., 2:]) - overlap
    return overlap / union - (hull - union) / hull


class Denoising:
    """Queries that are noised copies of the objects, in groups that cannot see each other.

    A group has a positive query for each object, which must find it again, and a negative one with more noise, which
    must find nothing. Images with fewer objects than the most are padded.
    """

    def __init__(self, make: Layers, sizes: DetrSizes) -> None:
        m = self.m = make.m
        most = max(sizes.objects)
        self.groups = sizes.noised // most
        self.count = 2 * most * self.groups
        self.embed = make.bind(lambda labels, table: table[labels], make.d.normal(sizes.classes, sizes.width))

        query = np.arange(self.count)
        slot, negative, group = query % most, query // most % 2 == 1, query // (2 * most)
        counts = np.array(sizes.objects)[:, None]
        real = slot < counts
        source = np.where(real, counts.cumsum(0) - counts + slot, 0).astype(np.int32)
        self.source, self.real = m.put(source), m.put(real[..., None].astype(np.float32))
        self.negative = m.put(negative[:, None].astype(np.float32))
        # The positive queries among the whole batch's, and the object of each.
        self.positives = m.put(np.flatnonzero(real & ~negative).astype(np.int32))
        self.targets = m.put(source[real & ~negative])
        # Every query sees the selected ones, which come last.
        group = np.concatenate([group, np.full(sizes.queries, -1)])
        self.visible = m.put((group[:, None] == group) | (group == -1))

    def queries(self, p: Tensors, labels: Tensor, boxes: Tensor, noise: Tensors) -> tuple[Tensor, Tensor]:
        """Returns the queries' features and boxes."""
        m, (chance, other_labels, jitter) = self.m, noise
        labels, boxes = m.where(chance < 0.25, other_labels, labels[self.source]), boxes[self.source]
        shift = m.where(jitter < 0, jitter - self.negative, jitter + self.negative)
        low, high = corners(boxes)
        low = m.clamp(low + 0.5 * shift[..., :2] * boxes[..., 2:], 0.0, 1.0)
        high = m.clamp(high + 0.5 * shift[..., 2:] * boxes[..., 2:], 0.0, 1.0)
        return self.embed(p, labels) * self.real, m.concat([(low + high) / 2, high - low], 2) * self.real


def matcher(m: Frontend, objects: Sequence[int]) -> Callable[[Prediction, Tensor, Tensor], Tensor]:
    """Returns a function that gives each object a query of its image, as an index among the whole batch's queries."""
    from scipy.optimize import linear_sum_assignment

    def assign(costs: np.ndarray) -> np.ndarray:
        bounds = enumerate(pairwise([0, *accumulate(objects)]))
        chosen = [k * costs.shape[1] + linear_sum_assignment(costs[k, :, a:b].T)[1] for k, (a, b) in bounds]
        return np.concatenate(chosen).astype(np.int32)

    assign_on_host = m.host_function(assign, sum(objects))

    def match(prediction: Prediction, labels: Tensor, boxes: Tensor) -> Tensor:
        chance, found = m.sigmoid(prediction.logits)[:, :, labels], prediction.boxes[:, :, None]
        if_present = -FOCAL_ALPHA * (1 - chance) ** 2 * m.log(chance + 1e-8)
        if_absent = -(1 - FOCAL_ALPHA) * chance**2 * m.log(1 - chance + 1e-8)
        costs = CLASS_WEIGHT * (if_present - if_absent) + L1_WEIGHT * m.sum(m.abs(found - boxes), 3)
        return assign_on_host(m.detach(costs - GIOU_WEIGHT * generalized_iou(m, found, boxes)))

    return match


def set_loss(m: Frontend, prediction: Prediction, chosen: Tensor, labels: Tensor, boxes: Tensor) -> Tensor:
    """The focal, L1 and GIoU losses for each object, if the `chosen` queries should find them and the rest nothing."""
    classes = prediction.logits.shape[2]
    logits, found = prediction.logits.reshape(-1, classes), prediction.boxes.reshape(-1, 4)[chosen]
    wanted = m.segment_sum(m.cast(labels[:, None] == m.arange(classes), "float32"), chosen, logits.shape[0])
    chance = m.sigmoid(logits)
    miss = chance * (1 - wanted) + (1 - chance) * wanted
    alpha = FOCAL_ALPHA * wanted + (1 - FOCAL_ALPHA) * (1 - wanted)
    focal = (alpha * miss**2 * m.binary_cross_entropy(logits, wanted)).sum()
    l1, giou = m.abs(found - boxes).sum(), (1 - generalized_iou(m, found, boxes)).sum()
    return (CLASS_WEIGHT * focal + L1_WEIGHT * l1 + GIOU_WEIGHT * giou) / chosen.shape[0]


def adamw(m: Frontend, params: Tensors, grads: Tensors, firsts: Tensors, seconds: Tensors) -> list[Tensor]:
    """Clips the gradients' norm, and returns the new parameters, then their new moments."""
    scale = m.clamp(0.1 / (m.sqrt(m.stack([(g * g).sum() for g in grads], 0).sum()) + 1e-6), 0.0, 1.0)
    grads = [g * scale for g in grads]
    firsts = [0.9 * first + 0.1 * g for first, g in zip(firsts, grads, strict=True)]
    seconds = [0.999 * second + 0.001 * g * g for second, g in zip(seconds, grads, strict=True)]
    states = zip(params, firsts, seconds, strict=True)
    return [p - 1e-4 * (first / (m.sqrt(second) + 1e-8) + 1e-2 * p) for p, first, second in states] + firsts + seconds


def detr(m: Frontend, d: Data, sizes: DetrSizes) -> Work:
    """A training step. Its state is the parameters and their two moments; its random numbers are inputs."""
    make = Layers(m, d)
    see, encode, select, decode = (part(make, sizes) for part in (backbone, encoder, query_selection, decoder))
    denoising, match = Denoising(make, sizes), matcher(m, sizes.objects)
    count, split = len(make.params), denoising.count

    def step(state: Tensors, images: Tensor, labels: Tensor, boxes: Tensor, noise: Tensors) -> list[Tensor]:
        def loss(p: Tensors) -> Tensor:
            memory = encode(p, see(p, images))
            selected, proposal = select(p, memory)
            noised, noised_boxes = denoising.queries(p, labels, boxes, noise)
            queries = m.concat([noised, m.detach(selected)], 1)
            start = m.concat([noised_boxes, m.detach(proposal.boxes)], 1)
            outs = decode(p, queries, start, denoising.visible, memory)

            matched = [proposal] + [Prediction(out.logits[:, split:], out.boxes[:, split:]) for out in outs]
            denoised = [Prediction(out.logits[:, :split], out.boxes[:, :split]) for out in outs]
            known = denoising.positives, labels[denoising.targets], boxes[denoising.targets]
            losses = [set_loss(m, out, match(out, labels, boxes), labels, boxes) for out in matched]
            return sum(losses + [set_loss(m, out, *known) for out in denoised])

        value, grads = m.value_and_grad(loss, state[:count])
        return [value, *adamw(m, state[:count], grads, state[count : 2 * count], state[2 * count :])]

    # With moments of 0, the update would be the gradient's sign, which is noise where the gradient is 0.
    firsts = [d.normal(*p.shape, scale=1e-6) for p in make.params]
    seconds = [d.uniform(1e-10, 2e-10, *p.shape) for p in make.params]
    batch, total = len(sizes.objects), sum(sizes.objects)
    boxes = m.put(d.rng.uniform((0.25, 0.25, 0.05, 0.05), (0.75, 0.75, 0.5, 0.5), (total, 4)).astype(np.float32))
    noise = [d.uniform(0, 1, batch, split), d.ids(sizes.classes, batch, split), d.uniform(-1, 1, batch, split, 4)]
    images = d.normal(batch, 3, sizes.side, sizes.side)
    return step, [make.params + firsts + seconds, images, d.ids(sizes.classes, total), boxes, noise]


@workload("detection")
def detr_train(m: Frontend, d: Data, big: bool) -> Work:
    return detr(m, d, DetrSizes(640, (9, 5, 2, 12)) if big else DetrSizes(320, (9, 5)))
