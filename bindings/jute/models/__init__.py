"""Image classifiers, with the parameter names and shapes of Jittor's and torchvision's checkpoints.

Each takes RGB images [N, 3, H, W] and gives scores [N, num_classes]. `pretrained=True` downloads torchvision's first
ImageNet weights, which expect values from 0 to 1, normalised with mean (0.485, 0.456, 0.406) and std (0.229, 0.224,
0.225).
"""

# ruff: noqa: F403

from .alexnet import *
from .densenet import *
from .googlenet import *
from .inception import *
from .mnasnet import *
from .mobilenet import *
from .res2net import *
from .resnet import *
from .shufflenetv2 import *
from .squeezenet import *
from .vgg import *
