"""He and others, "Deep residual learning for image recognition" (2015), with the ResNeXt and wide variants."""

from collections.abc import Sequence
from typing import Any

from .. import init, nn
from .._core import Var
from ._common import Maker, init_for_relu, variant

__all__ = [
    "ResNet",
    "Resnet18",
    "Resnet26",
    "Resnet34",
    "Resnet38",
    "Resnet50",
    "Resnet101",
    "Resnet152",
    "Resnext50_32x4d",
    "Resnext101_32x8d",
    "Wide_resnet50_2",
    "Wide_resnet101_2",
    "resnet18",
    "resnet26",
    "resnet34",
    "resnet38",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext101_32x8d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]


def conv3x3(in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1) -> nn.Conv2d:
    """A padded 3x3 convolution without a bias."""
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    """A 1x1 convolution without a bias."""
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class _Block(nn.Module):
    """A branch that is added to its input, or to `downsample` of it."""

    expansion: int

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Maker | None = None,
    ) -> None:
        width = planes * base_width // 64 * groups
        self._add_branch(
            inplanes, width, planes * self.expansion, (stride, groups, dilation), norm_layer or nn.BatchNorm
        )
        self.relu, self.downsample, self.stride = nn.ReLU(), downsample, stride

    def _add_branch(self, inputs: int, width: int, outputs: int, window: tuple[int, int, int], norm: Maker) -> None:
        raise NotImplementedError

    def _join(self, x: Var, branch: Var) -> Var:
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Block):
    """Two 3x3 convolutions, added to their input."""

    expansion = 1

    def _add_branch(self, inputs: int, width: int, outputs: int, window: tuple[int, int, int], norm: Maker) -> None:
        self.conv1, self.bn1 = conv3x3(inputs, width, *window), norm(width)
        self.conv2, self.bn2 = conv3x3(width, outputs, 1, *window[1:]), norm(outputs)

    def execute(self, x: Var) -> Var:
        return self._join(x, self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x))))))


class Bottleneck(_Block):
    """A 3x3 convolution, which has the stride, between two of 1x1; added to their input."""

    expansion = 4

    def _add_branch(self, inputs: int, width: int, outputs: int, window: tuple[int, int, int], norm: Maker) -> None:
        self.conv1, self.bn1 = conv1x1(inputs, width), norm(width)
        self.conv2, self.bn2 = conv3x3(width, width, *window), norm(width)
        self.conv3, self.bn3 = conv1x1(width, outputs), norm(outputs)

    def execute(self, x: Var) -> Var:
        narrow = self.relu(self.bn1(self.conv1(x)))
        return self._join(x, self.bn3(self.conv3(self.relu(self.bn2(self.conv2(narrow))))))


class ResNet(nn.Module):
    """Four stages with `layers` blocks each.

    `replace_stride_with_dilation` says which of the last three keep their resolution. With `zero_init_residual`, each
    block starts as the identity.
    """

    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: Maker | None = None,
    ) -> None:
        dilated = replace_stride_with_dilation or (False,) * 3
        if len(layers) != 4 or len(dilated) != 3:
            raise ValueError(f"ResNet: expected 4 layers and 3 choices of dilation, but got {layers} and {dilated}")
        self._norm_layer: Maker = norm_layer or nn.BatchNorm
        self.inplanes, self.dilation, self.groups, self.base_width = 64, 1, groups, width_per_group
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), self._norm_layer(64)
        self.relu, self.maxpool = nn.ReLU(), nn.Pool(3, 2, 1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, dilated[0])
        self.layer3 = self._make_layer(block, 256, layers[2], 2, dilated[1])
        self.layer4 = self._make_layer(block, 512, layers[3], 2, dilated[2])
        self.avgpool, self.fc = nn.AdaptiveAvgPool2d(1), nn.Linear(self.inplanes, num_classes)
        init_for_relu(self)
        if zero_init_residual:
            for each in (*self.layer1, *self.layer2, *self.layer3, *self.layer4):
                init.zero_((each.bn3 if hasattr(each, "bn3") else each.bn2).weight)

    def _make_layer(self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False) -> nn.Sequential:
        stage, outputs, dilation = nn.Sequential(), planes * block.expansion, self.dilation
        if dilate:
            self.dilation, stride = dilation * stride, 1
        for _ in range(blocks):
            shortcut = None
            if stride > 1 or self.inplanes != outputs:
                shortcut = nn.Sequential(conv1x1(self.inplanes, outputs, stride), self._norm_layer(outputs))
            stage.append(self._make_block(block, planes, stride, shortcut, dilation))
            self.inplanes, stride, dilation = outputs, 1, self.dilation
        return stage

    def _make_block(self, block: Any, planes: int, stride: int, shortcut: nn.Module | None, dilation: int) -> nn.Module:
        return block(self.inplanes, planes, stride, shortcut, self.groups, self.base_width, dilation, self._norm_layer)

    def execute(self, x: Var) -> Var:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))


resnet18 = Resnet18 = variant("resnet18", "resnet18-f37072fd.pth", ResNet, BasicBlock, (2, 2, 2, 2))
resnet26 = Resnet26 = variant("resnet26", None, ResNet, Bottleneck, (1, 2, 4, 1))
resnet34 = Resnet34 = variant("resnet34", "resnet34-b627a593.pth", ResNet, BasicBlock, (3, 4, 6, 3))
resnet38 = Resnet38 = variant("resnet38", None, ResNet, Bottleneck, (2, 3, 5, 2))
resnet50 = Resnet50 = variant("resnet50", "resnet50-0676ba61.pth", ResNet, Bottleneck, (3, 4, 6, 3))
resnet101 = Resnet101 = variant("resnet101", "resnet101-63fe2227.pth", ResNet, Bottleneck, (3, 4, 23, 3))
resnet152 = Resnet152 = variant("resnet152", "resnet152-394f9c45.pth", ResNet, Bottleneck, (3, 8, 36, 3))
resnext50_32x4d = Resnext50_32x4d = variant(
    "resnext50_32x4d", "resnext50_32x4d-7cdf4587.pth", ResNet, Bottleneck, (3, 4, 6, 3), groups=32, width_per_group=4
)
resnext101_32x8d = Resnext101_32x8d = variant(
    "resnext101_32x8d", "resnext101_32x8d-8ba56ff5.pth", ResNet, Bottleneck, (3, 4, 23, 3), groups=32, width_per_group=8
)
wide_resnet50_2 = Wide_resnet50_2 = variant(
    "wide_resnet50_2", "wide_resnet50_2-95faca4d.pth", ResNet, Bottleneck, (3, 4, 6, 3), width_per_group=128
)
wide_resnet101_2 = Wide_resnet101_2 = variant(
    "wide_resnet101_2", "wide_resnet101_2-32ee1156.pth", ResNet, Bottleneck, (3, 4, 23, 3), width_per_group=128
)
