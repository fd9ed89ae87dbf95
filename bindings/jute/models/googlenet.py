"""Szegedy and others, "Going deeper with convolutions" (2014), with batch norm."""

from collections.abc import Sequence
from typing import Any

from .. import _core, nn
from .._core import Var
from ._common import Maker, init_for_relu, load_published

__all__ = ["GoogLeNet", "googlenet"]


class BasicConv2d(nn.Module):
    """A convolution, batch norm and ReLU."""

    def __init__(self, in_channels: int, out_channels: int, **kwargs: Any) -> None:
        self.conv = nn.Conv2d(in_channels, out_channels, bias=False, **kwargs)
        self.bn = nn.BatchNorm(out_channels, eps=0.001)

    def execute(self, x: Var) -> Var:
        return nn.relu(self.bn(self.conv(x)))


def rescale_input(x: Var) -> Var:
    """From ImageNet's usual normalisation to the range -1 to 1, which Google's weights expect."""
    mean, std = (
        _core.array(row).cast(x.dtype).reshape(3, 1, 1) for row in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    )
    return (x * std + mean) * 2 - 1


class Inception(nn.Module):
    """Four branches side by side. The paper's 5x5 window is 3x3 here, as in all published weights."""

    def __init__(
        self,
        in_channels: int,
        ch1x1: int,
        ch3x3red: int,
        ch3x3: int,
        ch5x5red: int,
        ch5x5: int,
        pool_proj: int,
        conv_block: Maker | None = None,
    ) -> None:
        conv = conv_block or BasicConv2d
        self.branch1 = conv(in_channels, ch1x1, kernel_size=1)
        self.branch2, self.branch3 = (
            nn.Sequential(conv(in_channels, narrow, kernel_size=1), conv(narrow, outputs, kernel_size=3, padding=1))
            for narrow, outputs in ((ch3x3red, ch3x3), (ch5x5red, ch5x5))
        )
        self.branch4 = nn.Sequential(nn.Pool(3, 1, 1), conv(in_channels, pool_proj, kernel_size=1))

    def execute(self, x: Var) -> Var:
        return _core.concat([self.branch1(x), self.branch2(x), self.branch3(x), self.branch4(x)], 1)


class InceptionAux(nn.Module):
    """A classifier on the middle of the network."""

    def __init__(self, in_channels: int, num_classes: int, conv_block: Maker | None = None) -> None:
        self.conv = (conv_block or BasicConv2d)(in_channels, 128, kernel_size=1)
        self.fc1, self.dropout, self.fc2 = nn.Linear(2048, 1024), nn.Dropout(0.7), nn.Linear(1024, num_classes)

    def execute(self, x: Var) -> Var:
        features = self.conv(nn.resize(x, 4, "area")).flatten(1)
        return self.fc2(self.dropout(nn.relu(self.fc1(features))))


class GoogLeNet(nn.Module):
    """Nine `Inception` modules. `blocks` replaces (`BasicConv2d`, `Inception`, `InceptionAux`).

    A call gives the scores, or with `with_aux` the list of them and the two auxiliary classifiers'.
    """

    def __init__(
        self,
        num_classes: int = 1000,
        aux_logits: bool = True,
        init_weights: bool = True,
        blocks: Sequence[Maker] | None = None,
        *,
        transform_input: bool = False,
    ) -> None:
        conv, inception, aux = blocks or (BasicConv2d, Inception, InceptionAux)
        self.aux_logits, self.transform_input = aux_logits, transform_input
        self.conv1 = conv(3, 64, kernel_size=7, stride=2, padding=3)
        self.maxpool1 = nn.Pool(3, 2, ceil_mode=True)
        self.conv2 = conv(64, 64, kernel_size=1)
        self.conv3 = conv(64, 192, kernel_size=3, padding=1)
        self.maxpool2 = nn.Pool(3, 2, ceil_mode=True)
        self.inception3a = inception(192, 64, 96, 128, 16, 32, 32)
        self.inception3b = inception(256, 128, 128, 192, 32, 96, 64)
        self.maxpool3 = nn.Pool(3, 2, ceil_mode=True)
        self.inception4a = inception(480, 192, 96, 208, 16, 48, 64)
        self.inception4b = inception(512, 160, 112, 224, 24, 64, 64)
        self.inception4c = inception(512, 128, 128, 256, 24, 64, 64)
        self.inception4d = inception(512, 112, 144, 288, 32, 64, 64)
        self.inception4e = inception(528, 256, 160, 320, 32, 128, 128)
        self.maxpool4 = nn.Pool(2, 2, ceil_mode=True)
        self.inception5a = inception(832, 256, 160, 320, 32, 128, 128)
        self.inception5b = inception(832, 384, 192, 384, 48, 128, 128)
        if aux_logits:
            self.aux1, self.aux2 = aux(512, num_classes), aux(528, num_classes)
        self.avgpool, self.dropout, self.fc = nn.AdaptiveAvgPool2d(1), nn.Dropout(0.2), nn.Linear(1024, num_classes)
        if init_weights:
            init_for_relu(self)

    def execute(self, x: Var, with_aux: bool = False) -> Any:
        x = self.maxpool1(self.conv1(rescale_input(x) if self.transform_input else x))
        x = self.maxpool2(self.conv3(self.conv2(x)))
        early = self.inception4a(self.maxpool3(self.inception3b(self.inception3a(x))))
        late = self.inception4d(self.inception4c(self.inception4b(early)))
        x = self.inception5b(self.inception5a(self.maxpool4(self.inception4e(late))))
        scores = self.fc(self.dropout(self.avgpool(x).flatten(1)))
        return [scores, self.aux1(early), self.aux2(late)] if with_aux else scores


def googlenet(pretrained: bool = False, **kwargs: Any) -> GoogLeNet:
    """`GoogLeNet`. With `pretrained`, it has torchvision's ImageNet weights, and `transform_input` to suit them."""
    model = GoogLeNet(**{"transform_input": pretrained, **kwargs})
    return load_published(model, "googlenet-1378be20.pth") if pretrained else model
