"""Bad calls of the composed operators: each error names the operator, the argument and what would be right."""

import pytest

import jute as jt
from jute import image, nn

z = jt.zeros
VALUE_ERRORS = [
    (lambda: jt.div(z(2), 2, rounding_mode="up"), "divide: rounding_mode is 'up'; expected trunc or floor"),
    (lambda: z(3, dtype="int8").view("int32"), r"view: the last axis of int8 of shape \[3\] is no whole number"),
    (lambda: jt.quantize(z(2), 0), "quantize: scale is 0"),
    (lambda: jt.quantize(z(2, 3), jt.ones(2), dim=1), r"quantize: scale has shape \[2\]"),
    (lambda: jt.cross(z(4), z(4)), r"cross: shapes \[4\] and \[4\] should have size 3"),
    (lambda: jt.addmm(z(5), z(2, 3), z(3, 4)), r"addmm: shape \[5\] does not broadcast"),
    (lambda: nn.bilinear(z(2), z(3), z(1, 3, 2)), r"bilinear: shapes \[2\] and \[3\] do not suit"),
    (lambda: jt.tensordot(z(2, 3), z(2, 3), 1), r"tensordot: dims \[-1\] of shape \[2, 3\] .* differ in size"),
    (lambda: jt.tensordot(z(2, 2), z(2, 2), ([0, 0], [0, 1])), "tensordot: .* twice"),
    (lambda: jt.diag(z(2, 2, 2)), "diag: .* a vector or a matrix"),
    (lambda: jt.diagonal(z(2, 2), 0, 1, -1), "diagonal: dim1 1 and dim2 -1 are one axis"),
    (lambda: jt.meshgrid(z(2, 2)), r"meshgrid: expected vectors, but one has shape \[2, 2\]"),
    (lambda: jt.unsqueeze(z(2), (0, -3)), "unsqueeze: .* twice"),
    (lambda: jt.repeat_interleave(z(2), [1, -1]), "repeat_interleave: a count of -1"),
    (lambda: jt.reverse_sequence(z(2, 3), [1], 1), r"reverse_sequence: lengths has shape \[1\]; expected \[2\]"),
    (lambda: nn.one_hot(z(0)), "one_hot: .* give num_classes"),
    (lambda: nn.pixel_shuffle(z(1, 3, 2, 2), 2), "pixel_shuffle: .* no multiple of 4"),
    (lambda: nn.pixel_unshuffle(z(1, 3, 2, 2), 2, "RGB"), "pixel_unshuffle: mode is 'RGB'"),
    (lambda: nn.space_to_batch(z(1, 1, 3, 3), 2), "space_to_batch: .* no whole number of blocks"),
    (lambda: nn.batch_to_space(z(3, 1, 1, 1), 2), "batch_to_space: .* no multiple of 4"),
    (lambda: nn.fold(z(1, 4, 5), 3, 2), r"fold: the shape is \[1, 4, 5\], but .* \[1, 4, 4\]"),
    (lambda: nn.unfold(z(4, 4), 2), r"unfold: the shape is \[4, 4\]"),
    (lambda: nn.max_unpool2d(z(1, 2, 2), z(1, 2, 3), 2), "max_unpool: indices have shape"),
    (lambda: nn.conv1d(z(1, 1, 4), z(1, 1, 2), padding="full"), "conv: padding is 'full'"),
    (lambda: nn.resize(z(1, 1, 4), 2, nearest_mode="up"), "interpolate: nearest_mode is 'up'"),
    (lambda: nn.resize(z(1, 1, 4), 2, coordinate_mode="edge"), "interpolate: coordinate_mode is 'edge'"),
    (lambda: nn.glu(z(3)), r"glu: dim -1 of shape \[3\] has an odd size"),
    (lambda: nn.prelu(z(2, 3), z(2)), r"prelu: a weight of shape \[2\]"),
    (lambda: jt.kthvalue(z(3), 4), "kthvalue: k is 4; expected 1 to 3"),
    (lambda: jt.median(z(0)), "median: .* no elements"),
    (lambda: jt.searchsorted(z(2, 3), z(3, 3)), "searchsorted: shapes"),
    (lambda: jt.knn(z(2, 3), z(4, 3), 5), "knn: k is 5; expected 0 to 4"),
    (lambda: jt.histc(z(2), 3, 2, 1), "histc: min 2 and max 1"),
    (lambda: jt.candidate(z(2), "@x(k)"), "candidate: .*'k' is unknown"),
    (lambda: jt.take(z(2), [0], mode="wrap"), "take: mode is 'wrap'"),
    (lambda: jt.gather_nd(z(2), [[0, 0]]), "gather_nd: .* 2 coordinates each"),
    (lambda: jt.segment_sum(z(3), [0, 1], 2), r"segment_sum: ids of shape \[2\]"),
    (lambda: jt.dynamic_slice(z(3), [0], [4]), r"dynamic_slice: 1 starts and a block of shape \[4\]"),
    (lambda: jt.reduce(z(4), lambda a, b: a.sum()), "reduce: the function gave shape"),
    (lambda: jt.reduce(z(0), jt.add), "reduce: .* give init"),
    (lambda: jt.normal(0, 1), "normal: .* needs a size"),
    (lambda: jt.multinomial(z(2), 3), "multinomial: cannot draw 3 samples from 2 weights without replacement"),
    (lambda: jt.ctc_loss(z(4, 1, 3), [[1]], [4], [1], blank=3), "ctc_loss: blank is 3; expected 0 to 2"),
    (lambda: nn.grid_sample(z(1, 1, 2, 2), z(1, 2, 2, 3)), "grid_sample: the shapes are"),
    (lambda: nn.affine_grid(z(1, 3, 3), (1, 1, 2, 2)), r"affine_grid: theta has shape \[1, 3, 3\]"),
    (lambda: image.roi_align(z(1, 1, 2, 2), z(1, 4), 2), r"roi_align: boxes have shape \[1, 4\]; expected \[K, 5\]"),
    (lambda: image.deform_conv2d(z(1, 1, 3, 3), z(1, 8, 3, 3), z(1, 1, 2, 2)), "deform_conv2d: offset has shape"),
    (lambda: image.box_iou(z(1, 5), z(1, 4)), r"box_iou: boxes have shape \[1, 5\]"),
    (lambda: jt.nms(z(3, 4), 0.5), r"nms: the shape is \[3, 4\]"),
    (lambda: jt.cond(z(2), int, int), r"cond: the condition has shape \[2\]"),
    (lambda: jt.while_loop(lambda x: True, lambda x: (x, x), z(1)), "while_loop: the body gave 2 values for the 1"),
]


@pytest.mark.parametrize(("call", "message"), VALUE_ERRORS, ids=[message.split(":")[0] for _, message in VALUE_ERRORS])
def test_bad_arguments_are_refused_at_the_call(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("gather_nd", lambda: jt.gather_nd([[1, 2], [3, 4]], [[0, 2]])),
        ("scatter_nd", lambda: jt.scatter_nd(z(6), [[7]], [1])),
        ("take", lambda: jt.take([1, 2], [2])),
        ("roi_align", lambda: image.roi_align(z(1, 1, 2, 2), [[1, 0, 0, 1, 1]], 1, 1, 1)),
    ],
)
def test_an_index_out_of_range_is_reported_at_the_next_wait(name, call):
    with pytest.raises(IndexError, match=name):
        call().sync()
