"""Image transforms, against NumPy and against what Jittor gives."""

import colorsys
import pickle

import numpy as np
import pytest
from PIL import Image

import jute as jt
from jute import transform as T
from jute.transform import function_pil

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
IMAGE, SQUARE = Image.fromarray(PIXELS), PIXELS[:, :6]
GREY = PIXELS @ [0.299, 0.587, 0.114]
PLANES = PIXELS.transpose(2, 0, 1) / 255
MEAN, STD = np.array([0.1, 0.2, 0.3]), np.array([0.5, 0.25, 2])
NORMAL = (PLANES - MEAN[:, None, None]) / STD[:, None, None]
SHIFTED = np.pad(PIXELS, [(1, 0), (2, 0), (0, 0)], constant_values=9)[:6, :8]
CORNERS = np.array([(0, 0), (7, 0), (7, 5), (0, 5)])
TURNED = [colorsys.hsv_to_rgb((h + 0.2) % 1, s, v) for h, s, v in (colorsys.rgb_to_hsv(*p) for p in PIXELS[0] / 255)]

# A call, its result, and how far off it may be.
CASES = [
    ("T.hflip(IMAGE)", PIXELS[:, ::-1], 0),
    ("T.vflip(IMAGE)", PIXELS[::-1], 0),
    ("T.RandomHorizontalFlip(1)(PIXELS)", PIXELS[:, ::-1], 0),
    ("T.RandomVerticalFlip(0)(IMAGE)", PIXELS, 0),
    ("T.crop(IMAGE, 1, 2, 3, 4)", PIXELS[1:4, 2:6], 0),
    ("T.Crop(1, 2, 3, 4)(PIXELS)", PIXELS[1:4, 2:6], 0),
    ("T.center_crop(IMAGE, 2)", PIXELS[2:4, 3:5], 0),
    ("T.CenterCrop((8, 4))(IMAGE)", np.pad(PIXELS[:, 2:6], [(1, 1), (0, 0), (0, 0)]), 0),
    ("T.FiveCrop(2)(IMAGE)", [PIXELS[y : y + 2, x : x + 2] for y, x in [(0, 0), (0, 6), (4, 0), (4, 6), (2, 3)]], 0),
    ("T.TenCrop(2, vertical_flip=True)(IMAGE)[5]", PIXELS[:3:-1, :2], 0),
    ("T.resize(IMAGE, 12, Image.NEAREST)", PIXELS.repeat(2, 0).repeat(2, 1), 0),
    ("T.Resize(24, Image.NEAREST)(IMAGE)", PIXELS.repeat(4, 0).repeat(3, 1), 0),
    ("T.Resize((3, 4))(IMAGE)", IMAGE.resize((4, 3), Image.BILINEAR), 0),
    ("T.crop_and_resize(IMAGE, 1, 2, 3, 4, (6, 4), Image.NEAREST)", PIXELS[1:4, 2:6].repeat(2, 0), 0),
    ("T.RandomResizedCrop(6, scale=(2, 2), ratio=(1, 1))(IMAGE)", PIXELS[:, 1:7], 0),
    ("T.RandomRotation((90, 90), expand=True)(IMAGE)", np.rot90(PIXELS), 0),
    ("T.RandomAffine((90, 90))(SQUARE)", np.rot90(SQUARE, -1), 0),
    ("function_pil.affine(IMAGE, 0, (2, 1), 1, 0, fillcolor=9)", SHIFTED, 0),
    ("T.RandomAffine(0, scale=(2, 2))(SQUARE[:4, :4])", SQUARE[1:3, 1:3].repeat(2, 0).repeat(2, 1), 0),
    ("function_pil.affine(IMAGE.crop((0, 0, 8, 3)), 0, (0, 0), 1, 45).crop((1, 0, 8, 1))", PIXELS[:1, :7], 0),
    ("function_pil.perspective(IMAGE, CORNERS, CORNERS + (2, 1), Image.NEAREST, 9)", SHIFTED, 0),
    ("T.RandomPerspective(0, 1, Image.NEAREST)(IMAGE)", PIXELS, 0),
    ("T.adjust_brightness(IMAGE, 0.5)", PIXELS / 2, 1),
    ("T.adjust_contrast(IMAGE, 0.5)", (PIXELS + GREY.mean()) / 2, 1.5),
    ("T.adjust_saturation(IMAGE, 0.5)", (PIXELS + GREY[..., None]) / 2, 1.5),
    ("T.adjust_gamma(IMAGE, 2, 1.5)", (1.5 * 255 * (PIXELS / 255) ** 2).clip(0, 255), 1),
    ("np.array(T.adjust_hue(IMAGE, 0.2))[0]", np.array(TURNED) * 255, 8),
    ("T.ColorJitter(brightness=(0.5, 0.5))(IMAGE)", PIXELS / 2, 1),
    ("T.gray(IMAGE, 1)", GREY, 1),
    ("T.RandomGray(1)(IMAGE)", np.dstack([GREY] * 3), 1),
    ("T.Gray()(IMAGE)", GREY[None] / 255, 0.004),
    ("T.Gray(3)(IMAGE)", np.dstack([GREY] * 3) / 255, 0.004),
    ("T.ToTensor()(IMAGE)", PLANES, 1e-6),
    ("T.pil_to_tensor(IMAGE.getchannel(0))", PLANES[:1], 1e-6),
    ("T.to_tensor(PIXELS)", PIXELS / 255, 1e-6),
    ("T.to_tensor(GREY)", GREY[None], 0),
    ("T.to_tensor((IMAGE, IMAGE))", [PLANES] * 2, 1e-6),
    ("T.to_tensor(Image.new('1', (2, 1), 1))", [[[1, 1]]], 0),
    ("T.ToPILImage()(jt.array(PIXELS / 255))", PIXELS, 1),
    ("T.ImageNormalize(MEAN, STD)(IMAGE)", NORMAL, 1e-5),
    ("T.image_normalize(jt.array(PLANES), list(MEAN), list(STD))", NORMAL, 1e-5),
    ("T.Compose([T.hflip, T.Lambda(np.array), T.RandomApply([np.flipud], 1)])(IMAGE)", PIXELS[::-1, ::-1], 0),
    ("T.Compose([lambda a, b: (b, a), lambda a, b: (a, a + b)])(1, 2)", [2, 3], 0),
]


@pytest.mark.parametrize(("call", "expected", "tolerance"), CASES, ids=[case[0] for case in CASES])
def test_values(call, expected, tolerance):
    result = np.array(eval(call, {**globals(), "jt": jt, "function_pil": function_pil}))
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("dtype", "channels", "mode"),
    [("uint8", 1, "L"), ("int16", 1, "I;16"), ("int32", 1, "I"), ("float32", 1, "F"), ("uint8", 2, "LA")],
)
def test_an_array_keeps_its_values_as_an_image(dtype, channels, mode):
    image = T.to_pil_image(PIXELS[..., :channels].astype(dtype))
    assert image.mode == mode
    assert (np.atleast_3d(image) == PIXELS[..., :channels]).all()


def outcomes(transform, argument, count=300):
    return [np.array(transform(argument)).tobytes() for _ in range(count)]


def test_random_transforms_cover_their_choices_and_follow_the_seed():
    assert len(set(outcomes(T.RandomCrop((5, 6)), IMAGE))) == 2 * 3
    assert outcomes(T.RandomHorizontalFlip(0.2), IMAGE).count(PIXELS.tobytes()) == pytest.approx(240, abs=25)
    steps = [lambda x: x + 1, lambda x: x * 2]
    for kind, results in [(T.RandomOrder, {8, 7}), (T.RandomChoice, {4, 6}), (T.RandomApply, {8, 3})]:
        assert {kind(steps)(3) for _ in range(50)} == results

    steps = [T.RandomAffine(9, (0.1, 0.2), (1, 2), [0, 5, 0, 5]), T.RandomPerspective(), T.ColorJitter(*[0.3] * 4)]
    augment = T.Compose([*steps, T.RandomCropAndResize(4), T.RandomSizedCrop(3)])
    jt.set_global_seed(1)
    first = outcomes(augment, IMAGE, 20)
    jt.set_global_seed(1)
    assert outcomes(pickle.loads(pickle.dumps(augment)), IMAGE, 20) == first
    assert len(set(first)) == 20


def test_a_resized_crop_has_the_asked_area_and_proportions():
    image = Image.new("L", (300, 200))
    top, left, height, width = np.array(
        [T.RandomResizedCrop.get_params(image, (0.1, 0.3), (1, 2)) for _ in range(99)]
    ).T
    assert (top + height <= 200).all() and (left + width <= 300).all()
    assert np.percentile(height * width / 60_000, [0, 100]) == pytest.approx([0.1, 0.3], abs=0.02)
    assert np.percentile(width / height, [0, 100]) == pytest.approx([1, 2], abs=0.1)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("T.hflip(PIXELS)", TypeError, "hflip: expected a Pillow image"),
        ("T.to_tensor([1])", TypeError, "got a list"),
        ("T.to_tensor(PIXELS[None])", ValueError, "2 or 3 axes"),
        ("T.to_pil_image(PLANES)", ValueError, r"\[H, W, C\]"),
        ("T.Resize(2)(PIXELS.astype('float32'))", ValueError, "expected floats from 0 to 1"),
        ("T.to_pil_image(PIXELS, 'RGBA')", ValueError, "need one of"),
        ("T.to_pil_image(PIXELS.astype('int64'))", TypeError, "3 channels of int64"),
        ("T.image_normalize(IMAGE, 0, [1, 0, 1])", ValueError, "divide by zero"),
        ("T.RandomCrop(7)(IMAGE)", ValueError, r"exceeds the image's \(6, 8\)"),
        ("T.Resize((1, 2, 3))", ValueError, "Resize: size"),
        ("T.RandomRotation(-1)", ValueError, "degrees is -1"),
        ("T.RandomAffine(0, shear=[1, 2, 3])", ValueError, "shear is"),
        ("T.ColorJitter(contrast=-1)", ValueError, "contrast is -1"),
        ("T.adjust_hue(IMAGE, 0.6)", ValueError, "-0.5 to 0.5"),
    ],
)
def test_mistakes_are_named(call, error, text):
    with pytest.raises(error, match=text):
        eval(call)


LEVELS = np.uint16([[1000, 30000, 60000, 255]] * 4)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "change",
    [
        T.Resize(7),
        T.RandomRotation((30, 30), Image.BILINEAR, fill=300),
        T.RandomAffine((10, 10), resample=Image.BICUBIC),
        T.RandomHorizontalFlip(1),
        T.RandomGray(1),
    ],
    ids=lambda change: type(change).__name__,
)
def test_16_bit_pixels_move_as_floats_do(change, order):
    expected = np.array(change(LEVELS.astype("float32"))).clip(0, 65535)
    pixels = LEVELS.astype(f"{order}u2")
    for given in (pixels, Image.fromarray(pixels)):
        np.testing.assert_allclose(T.to_tensor(change(given))[0], expected, rtol=0, atol=0.5)


@pytest.mark.parametrize(
    "change",
    [T.Gray(), T.ColorJitter(contrast=0.5), T.ImageNormalize([0.5], [0.5]), lambda image: T.adjust_gamma(image, 2)],
)
def test_16_bit_pixels_are_not_taken_for_bytes(change):
    with pytest.raises(ValueError, match="mode I;16"):
        change(Image.fromarray(LEVELS))


@pytest.mark.parametrize(
    "change",
    [T.ToTensor(), T.ImageNormalize(MEAN, STD), T.ColorJitter((0.5, 0.5)), lambda image: T.adjust_gamma(image, 2)],
)
def test_a_palette_stands_for_its_colours(change):
    indexed = IMAGE.quantize(16)
    assert np.array_equal(change(indexed), change(indexed.convert("RGB")))


@pytest.mark.parametrize("change", [T.adjust_gamma, T.adjust_hue, T.adjust_brightness, T.adjust_saturation])
def test_a_change_of_colours_keeps_transparency(change):
    alpha = PIXELS[..., :1]
    changed = change(T.to_pil_image(np.dstack([PIXELS, alpha])), 0.3)
    assert np.array_equal(changed, np.dstack([change(IMAGE, 0.3), alpha]))


def test_arrays_lose_nothing_on_their_way_through_an_image():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, 2)
    assert np.array_equal(T.to_pil_image(T.to_tensor(levels)), levels)
    assert np.array(T.to_pil_image(np.int16([[-1000, 3000]]))).tolist() == [[-1000, 3000]]
    assert T.Gray()(np.float32([[0.25, 0.5]])).tolist() == [[[0.25, 0.5]]]
    assert T.image_normalize(np.full((1, 1, 1), 0.1), [0.1], [1]).item() == 0
