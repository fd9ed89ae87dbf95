"""AlexNet, in the form of Krizhevsky, "One weird trick for parallelizing convolutional neural networks" (2014)."""

from .. import nn
from .._core import Var
from ._common import variant

__all__ = ["AlexNet", "alexnet"]


class AlexNet(nn.Module):
    """Five convolutions and three linear layers."""

    def __init__(self, num_classes: int = 1000) -> None:
        self.features = nn.Sequential(
            [nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(), nn.Pool(3, 2)],
            [nn.Conv2d(64, 192, 5, 1, 2), nn.ReLU(), nn.Pool(3, 2)],
            [nn.Conv2d(192, 384, 3, 1, 1), nn.ReLU()],
            [nn.Conv2d(384, 256, 3, 1, 1), nn.ReLU()],
            [nn.Conv2d(256, 256, 3, 1, 1), nn.ReLU(), nn.Pool(3, 2)],
        )
        self.avgpool = nn.AdaptiveAvgPool2d(6)
        self.classifier = nn.Sequential(
            [nn.Dropout(), nn.Linear(256 * 6 * 6, 4096), nn.ReLU()],
            [nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU()],
            nn.Linear(4096, num_classes),
        )

    def execute(self, x: Var) -> Var:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


alexnet = variant("alexnet", "alexnet-owt-7be5be79.pth", AlexNet)
