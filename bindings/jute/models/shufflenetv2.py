"""Ma and others, "ShuffleNet V2: practical guidelines for efficient CNN architecture design" (2018)."""

from collections.abc import Sequence

from .. import _core, nn
from .._core import Var
from ._common import Maker, conv_norm, variant

__all__ = ["ShuffleNetV2", "shufflenet_v2_x0_5", "shufflenet_v2_x1_0", "shufflenet_v2_x1_5", "shufflenet_v2_x2_0"]


def channel_shuffle(x: Var, groups: int) -> Var:
    """Interleaves `groups` runs of the channels of x [N, C, H, W]."""
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]).transpose(1, 2).reshape(x.shape)


class InvertedResidual(nn.Module):
    """Two branches, whose results are interleaved. Without a stride each takes half of x, and the first is empty."""

    def __init__(self, inp: int, oup: int, stride: int) -> None:
        half = oup // 2
        if stride == 1 and inp != 2 * half:
            raise ValueError(f"InvertedResidual: with stride 1, inp {inp} and oup {oup} must be one even number")
        self.stride, self.branch1 = stride, nn.Sequential()
        if stride > 1:
            self.branch1.extend([*conv_norm(inp, inp, 3, stride, inp), *conv_norm(inp, half, 1), nn.ReLU()])
        self.branch2 = nn.Sequential(
            [*conv_norm(inp if stride > 1 else half, half, 1), nn.ReLU()],
            [*conv_norm(half, half, 3, stride, half), *conv_norm(half, half, 1), nn.ReLU()],
        )

    def execute(self, x: Var) -> Var:
        first, second = x.chunk(2, 1) if self.stride == 1 else (x, x)
        return channel_shuffle(_core.concat([self.branch1(first), self.branch2(second)], 1), 2)


class ShuffleNetV2(nn.Module):
    """Three stages between two convolutions. `stages_out_channels` has the widths of all five."""

    def __init__(
        self,
        stages_repeats: Sequence[int],
        stages_out_channels: Sequence[int],
        num_classes: int = 1000,
        inverted_residual: Maker = InvertedResidual,
    ) -> None:
        widths = stages_out_channels
        if len(stages_repeats) != 3 or len(widths) != 5:
            raise ValueError(f"ShuffleNetV2: expected 3 repeats and 5 widths, but got {stages_repeats} and {widths}")

        def stage(k: int) -> nn.Sequential:
            rest = [inverted_residual(widths[k + 1], widths[k + 1], 1) for _ in range(stages_repeats[k] - 1)]
            return nn.Sequential(inverted_residual(widths[k], widths[k + 1], 2), rest)

        self.conv1, self.maxpool = nn.Sequential(conv_norm(3, widths[0], 3, 2), nn.ReLU()), nn.Pool(3, 2, 1)
        self.stage2, self.stage3, self.stage4 = stage(0), stage(1), stage(2)
        self.conv5 = nn.Sequential(conv_norm(widths[3], widths[4], 1), nn.ReLU())
        self.fc = nn.Linear(widths[4], num_classes)

    def execute(self, x: Var) -> Var:
        x = self.stage4(self.stage3(self.stage2(self.maxpool(self.conv1(x)))))
        return self.fc(self.conv5(x).mean([2, 3]))


shufflenet_v2_x0_5 = variant(
    "shufflenet_v2_x0_5", "shufflenetv2_x0.5-f707e7126e.pth", ShuffleNetV2, (4, 8, 4), (24, 48, 96, 192, 1024)
)
shufflenet_v2_x1_0 = variant(
    "shufflenet_v2_x1_0", "shufflenetv2_x1-5666bf0f80.pth", ShuffleNetV2, (4, 8, 4), (24, 116, 232, 464, 1024)
)
shufflenet_v2_x1_5 = variant(
    "shufflenet_v2_x1_5", "shufflenetv2_x1_5-3c479a10.pth", ShuffleNetV2, (4, 8, 4), (24, 176, 352, 704, 1024)
)
shufflenet_v2_x2_0 = variant(
    "shufflenet_v2_x2_0", "shufflenetv2_x2_0-8be3c8ee.pth", ShuffleNetV2, (4, 8, 4), (24, 244, 488, 976, 2048)
)
