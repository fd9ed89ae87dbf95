"""What the families of models share: initial weights, published weights, and building blocks."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from .. import init, nn
from .._files import download

Model = TypeVar("Model", bound=nn.Module)
Model_co = TypeVar("Model_co", bound=nn.Module, covariant=True)
# A class of layers, or anything that is called like one.
Maker = Callable[..., nn.Module]

WEIGHTS_URL = "https://download.pytorch.org/models/"


class Variant(Protocol[Model_co]):
    def __call__(self, pretrained: bool = False, **kwargs: Any) -> Model_co: ...


def load_published(model: Model, file: str) -> Model:
    """Loads one of torchvision's files, whose name ends with the start of its SHA-256."""
    checksum = file.removesuffix(".pth").rpartition("-")[2]
    path = download.download(WEIGHTS_URL + file, download.DATA_ROOT / "models" / file, f"sha256:{checksum}")
    model.load(path)
    return model


def variant(name: str, file: str | None, make: Callable[..., Model], *args: Any, **settings: Any) -> Variant[Model]:
    """Returns the function that builds one member of a family."""

    def build(pretrained: bool = False, **kwargs: Any) -> Model:
        if pretrained and file is None:
            raise ValueError(f"{name}: jute knows of no published weights; build it without, and call its `load(path)`")
        model = make(*args, **{**settings, **kwargs})
        return load_published(model, file) if pretrained and file else model

    build.__name__ = build.__qualname__ = name
    build.__module__ = make.__module__
    build.__doc__ = f"Builds {name}. Keywords go to its class. " + (
        "With `pretrained`, it has torchvision's ImageNet weights." if file else "It has no `pretrained` weights."
    )
    return build


def init_for_relu(model: nn.Module, mode: str = "fan_out") -> None:
    """Gives every convolution Kaiming normal weights."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            init.relu_invariant_gauss_(layer.weight, mode)


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, momentum: float = 0.1
) -> list[nn.Module]:
    """A convolution that is padded to keep the image's size, and its batch norm."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm(outputs, momentum=momentum)]


def round_channels(channels: float, multiple: int = 8, least: int | None = None) -> int:
    """Rounds to the nearest multiple, or to the next one up if that would lose over a tenth."""
    nearest = max(int(channels / multiple + 0.5) * multiple, multiple if least is None else least)
    return nearest if nearest >= 0.9 * channels else nearest + multiple
