"""Szegedy and others, "Rethinking the Inception architecture for computer vision" (2015). It takes 299x299 images."""

from collections.abc import Sequence
from typing import Any

from .. import _core, nn
from .._core import Var
from ._common import Maker, init_for_relu, load_published
from .googlenet import BasicConv2d, rescale_input

__all__ = ["Inception3", "inception_v3"]

# A convolution's output channels, its window, and perhaps its stride. Without a stride it keeps the image's size.
Step = tuple[Any, ...]
_ROW, _COLUMN = (1, 7), (7, 1)


class _Mixed(nn.Module):
    """Branches side by side, and last a pooling: a mean and a 1x1 convolution, or a maximum that halves the image."""

    def __init__(self, inputs: int, conv: Maker | None, pooled: int | None, **branches: Sequence[Step | list]) -> None:
        """A list in a branch is a fork, whose steps take one input."""
        self._conv_block: Maker = conv or BasicConv2d
        self._branches: list[list[list[str]]] = []
        for name, steps in branches.items():
            chain, channels = [], inputs
            for number, step in enumerate(steps, 1):
                stem = f"{name}_{number}" if len(steps) > 1 else name
                forks = {f"{stem}a": step[0], f"{stem}b": step[1]} if isinstance(step, list) else {stem: step}
                for fork, settings in forks.items():
                    setattr(self, fork, self._convolution(channels, *settings))
                chain.append(list(forks))
                channels = sum(settings[0] for settings in forks.values())
            self._branches.append(chain)
        self.branch_pool = self._convolution(inputs, pooled, 1) if pooled else None

    def _convolution(self, inputs: int, outputs: int, size: Any, stride: int = 1) -> nn.Module:
        padding = 0 if stride > 1 else tuple(side // 2 for side in nn._pair(size))
        return self._conv_block(inputs, outputs, kernel_size=size, stride=stride, padding=padding)

    def execute(self, x: Var) -> Var:
        results = []
        for chain in self._branches:
            parts = [x]
            for forks in chain:
                parts = [getattr(self, fork)(parts[0]) for fork in forks]
            results += parts
        pooled = nn.max_pool2d(x, 3, 2) if self.branch_pool is None else self.branch_pool(nn.avg_pool2d(x, 3, 1, 1))
        return _core.concat([*results, pooled], 1)


class InceptionA(_Mixed):
    """The module for 35x35 features."""

    def __init__(self, in_channels: int, pool_features: int, conv_block: Maker | None = None) -> None:
        five, double = [(48, 1), (64, 5)], [(64, 1), (96, 3), (96, 3)]
        super().__init__(
            in_channels, conv_block, pool_features, branch1x1=[(64, 1)], branch5x5=five, branch3x3dbl=double
        )


class InceptionB(_Mixed):
    """From 35x35 to 17x17."""

    def __init__(self, in_channels: int, conv_block: Maker | None = None) -> None:
        super().__init__(
            in_channels, conv_block, None, branch3x3=[(384, 3, 2)], branch3x3dbl=[(64, 1), (96, 3), (96, 3, 2)]
        )


class InceptionC(_Mixed):
    """The module for 17x17 features, whose 7x7 windows are a row and a column."""

    def __init__(self, in_channels: int, channels_7x7: int, conv_block: Maker | None = None) -> None:
        width = channels_7x7
        single = [(width, 1), (width, _ROW), (192, _COLUMN)]
        double = [(width, 1), (width, _COLUMN), (width, _ROW), (width, _COLUMN), (192, _ROW)]
        super().__init__(in_channels, conv_block, 192, branch1x1=[(192, 1)], branch7x7=single, branch7x7dbl=double)


class InceptionD(_Mixed):
    """From 17x17 to 8x8."""

    def __init__(self, in_channels: int, conv_block: Maker | None = None) -> None:
        seven = [(192, 1), (192, _ROW), (192, _COLUMN), (192, 3, 2)]
        super().__init__(in_channels, conv_block, None, branch3x3=[(192, 1), (320, 3, 2)], branch7x7x3=seven)


class InceptionE(_Mixed):
    """The module for 8x8 features, whose branches fork into a row and a column."""

    def __init__(self, in_channels: int, conv_block: Maker | None = None) -> None:
        fork = [(384, (1, 3)), (384, (3, 1))]
        branches: dict[str, Any] = {"branch3x3": [(384, 1), fork], "branch3x3dbl": [(448, 1), (384, 3), fork]}
        super().__init__(in_channels, conv_block, 192, branch1x1=[(320, 1)], **branches)


class InceptionAux(nn.Module):
    """A classifier on the 17x17 features."""

    def __init__(self, in_channels: int, num_classes: int, conv_block: Maker | None = None) -> None:
        conv = conv_block or BasicConv2d
        self.conv0, self.conv1 = conv(in_channels, 128, kernel_size=1), conv(128, 768, kernel_size=5)
        self.fc = nn.Linear(768, num_classes)

    def execute(self, x: Var) -> Var:
        return self.fc(self.conv1(self.conv0(nn.avg_pool2d(x, 5, 3))).mean([2, 3]))


class Inception3(nn.Module):
    """`inception_blocks` replaces (`BasicConv2d`, `InceptionA` to `InceptionE`, `InceptionAux`).

    A call gives the scores, or with `with_aux` the list of them and the auxiliary classifier's.
    """

    def __init__(
        self,
        num_classes: int = 1000,
        aux_logits: bool = True,
        inception_blocks: Sequence[Maker] | None = None,
        init_weights: bool = True,
        *,
        transform_input: bool = False,
    ) -> None:
        usual = BasicConv2d, InceptionA, InceptionB, InceptionC, InceptionD, InceptionE, InceptionAux
        conv, a, b, c, d, e, aux = inception_blocks or usual
        self.aux_logits, self.transform_input = aux_logits, transform_input
        self.Conv2d_1a_3x3 = conv(3, 32, kernel_size=3, stride=2)
        self.Conv2d_2a_3x3 = conv(32, 32, kernel_size=3)
        self.Conv2d_2b_3x3 = conv(32, 64, kernel_size=3, padding=1)
        self.Conv2d_3b_1x1 = conv(64, 80, kernel_size=1)
        self.Conv2d_4a_3x3 = conv(80, 192, kernel_size=3)
        self.Mixed_5b, self.Mixed_5c, self.Mixed_5d = a(192, 32), a(256, 64), a(288, 64)
        self.Mixed_6a = b(288)
        self.Mixed_6b, self.Mixed_6c, self.Mixed_6d, self.Mixed_6e = c(768, 128), c(768, 160), c(768, 160), c(768, 192)
        if aux_logits:
            self.AuxLogits = aux(768, num_classes)
        self.Mixed_7a, self.Mixed_7b, self.Mixed_7c = d(768), e(1280), e(2048)
        self.dropout, self.fc = nn.Dropout(), nn.Linear(2048, num_classes)
        if init_weights:
            init_for_relu(self)

    def execute(self, x: Var, with_aux: bool = False) -> Any:
        x = self.Conv2d_1a_3x3(rescale_input(x) if self.transform_input else x)
        x = nn.max_pool2d(self.Conv2d_2b_3x3(self.Conv2d_2a_3x3(x)), 3, 2)
        x = nn.max_pool2d(self.Conv2d_4a_3x3(self.Conv2d_3b_1x1(x)), 3, 2)
        x = self.Mixed_6a(self.Mixed_5d(self.Mixed_5c(self.Mixed_5b(x))))
        middle = self.Mixed_6e(self.Mixed_6d(self.Mixed_6c(self.Mixed_6b(x))))
        scores = self.fc(self.dropout(self.Mixed_7c(self.Mixed_7b(self.Mixed_7a(middle))).mean([2, 3])))
        return [scores, self.AuxLogits(middle)] if with_aux else scores


def inception_v3(pretrained: bool = False, progress: bool = True, **kwargs: Any) -> Inception3:
    """`Inception3`. With `pretrained`, it has torchvision's ImageNet weights, and `transform_input` to suit them.

    `progress` does nothing.
    """
    model = Inception3(**{"transform_input": pretrained, **kwargs})
    return load_published(model, "inception_v3_google-0cc3c7bd.pth") if pretrained else model
