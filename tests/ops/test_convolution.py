import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import INF, NAN, check, check_against_torch, check_gradients, noise, var

# The image, the weight and the options.
LAYERS = [
    ((2, 4, 9, 11), (6, 4, 3, 3), {"padding": 1}),
    ((2, 6, 8, 8), (6, 1, 3, 3), {"stride": 2, "groups": 6}),
    ((2, 20, 5, 5), (18, 20, 1, 1), {}),
    ((4, 6, 7), (2, 4, 3, 3), {}),
]


@pytest.mark.parametrize(("image", "weight", "options"), LAYERS)
def test_convolution_agrees_with_torch(image, weight, options):
    name = f"conv{len(weight) - 2}d"
    check_against_torch(
        lambda x, w, b: getattr(nn, name)(x, w, b, **options),
        lambda f, x, w, b: getattr(f, name)(x, w, b, **options),
        *(noise(*shape, dtype="float32") for shape in (image, weight, weight[:1])),
        tolerance=1e-4,
    )


def test_convolution_agrees_with_numpy():
    x, weight = noise(2, 3, 7, 8), noise(4, 3, 3, 2)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 2), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows[:, :, ::2, ::2], weight)
    check(nn.conv2d(var(x), var(weight), stride=2, padding=1), expected)


def convolved(images, filters):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows.astype(np.float64), filters.astype(np.float64))


@pytest.mark.parametrize("outlier", [NAN, INF, -1e9, 1e5])
@pytest.mark.parametrize("channels", [0, slice(None)], ids=["one channel", "all channels"])
def test_a_pixel_changes_only_the_results_whose_windows_hold_it(outlier, channels):
    images, filters = noise(1, 16, 16, 16, dtype="float32"), noise(16, 16, 3, 3, dtype="float32")
    expected, is_away = convolved(images, filters), np.ones((16, 16), bool)
    images[0, channels, 7, 7], is_away[6:9, 6:9] = outlier, False
    found = nn.conv2d(var(images), var(filters), padding=1).numpy()
    np.testing.assert_allclose(found[..., is_away], expected[..., is_away], atol=1e-3)
    assert np.isfinite(found[..., ~is_away]).any() == np.isfinite(outlier)


def test_a_window_of_zeros_gives_exactly_zero():
    """A partial convolution tells its holes by that."""
    mask, filters = np.ones((1, 16, 18, 18), np.float32), abs(noise(16, 16, 3, 3, dtype="float32"))
    mask[..., 5:8, 6:9] = mask[..., 10:, 3:12] = 0
    found = nn.conv2d(var(mask), var(filters), padding=1).numpy()
    np.testing.assert_array_equal(found == 0, convolved(mask, filters) == 0)


def test_first_and_second_derivatives():
    image = noise(2, 4, 5, 6)
    check_gradients(lambda x, w: nn.conv2d(x, w, None, 2, 1, groups=2), image, noise(6, 2, 3, 2))
    check_gradients(lambda x, w: nn.conv_transpose2d(x, w, None, 2, 1, 1), image, noise(4, 3, 3, 2))


def test_an_empty_batch():
    weight = jt.ones(4, 3, 3, 3)
    output = nn.conv2d(jt.zeros(0, 3, 5, 5), weight)
    check(output, np.zeros((0, 4, 3, 3)))
    check(jt.grad(output, weight), np.zeros((4, 3, 3, 3)))


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        ((4, 2, 3, 3), {}, r"an input of shape \[1, 3, 5, 5\] .* \[4, 2, 3, 3\]: expected 2 channels"),
        ((4, 3, 7, 3), {}, "larger than the padded input"),
        ((4, 1, 3, 3), {"groups": 3}, "3 equal groups"),
        ((4, 3, 3, 3), {"stride": 0}, r"stride \[0\] should be at least 1"),
        ((4, 3, 3, 3), {"padding": (1, 1, 1)}, r"padding \[1, 1, 1\]"),
    ],
)
def test_errors(weight, options, message):
    with pytest.raises(ValueError, match=f"conv: .*{message}"):
        nn.conv2d(jt.zeros(1, 3, 5, 5), jt.zeros(weight), **options)
