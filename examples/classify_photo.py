"""Classifies a photo with ResNet-18 and the published timm/resnet18.a1_in1k weights."""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

import jute as jt
from jute import nn

WEIGHTS = "timm/resnet18.a1_in1k"
# The weights come without the names of ImageNet's classes. This model's config.json has them.
LABELS = "microsoft/resnet-50"


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm(outputs)])

    def execute(self, x: jt.Var) -> jt.Var:
        y = nn.relu(self.bn1(self.conv1(x)))
        return nn.relu(self.bn2(self.conv2(y)) + self.downsample(x))


class ResNet18(nn.Module):
    def __init__(self) -> None:
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm(64)
        self.layer1 = nn.Sequential(Block(64, 64, 1), Block(64, 64, 1))
        self.layer2 = nn.Sequential(Block(64, 128, 2), Block(128, 128, 1))
        self.layer3 = nn.Sequential(Block(128, 256, 2), Block(256, 256, 1))
        self.layer4 = nn.Sequential(Block(256, 512, 2), Block(512, 512, 1))
        self.fc = nn.Linear(512, 1000)

    def execute(self, x: jt.Var) -> jt.Var:
        x = nn.max_pool2d(nn.relu(self.bn1(self.conv1(x))), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean([2, 3]))


def weights_file(source: str) -> str | Path:
    """`source` is a folder, or a model's name on the Hugging Face hub."""
    return Path(source, "model.safetensors") if Path(source).is_dir() else hf_hub_download(source, "model.safetensors")


def read_photo(path: str) -> np.ndarray:
    """The middle of the photo, upright, as [1, 3, 224, 224] and scaled as the weights expect."""
    photo = ImageOps.exif_transpose(Image.open(path))
    if photo.mode.startswith(("I", "F")):
        raise SystemExit(f"{path}: its pixels have more than 8 bits, which RGB would cut off at 255")
    pixels = np.asarray(ImageOps.fit(photo.convert("RGB"), (224, 224), Image.Resampling.BICUBIC, bleed=0.025)) / 255
    return ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)[None].astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--weights", default=WEIGHTS, help="a name on the hub, or a folder with model.safetensors")
    options = parser.parse_args()

    photo = jt.array(read_photo(options.photo))
    model = ResNet18()
    model.load(weights_file(options.weights))
    with jt.no_grad():
        probabilities, classes = model.eval()(photo)[0].softmax().topk(5)
    offline = Path(options.weights).is_dir()
    names = {} if offline else json.loads(Path(hf_hub_download(LABELS, "config.json")).read_bytes())["id2label"]
    for probability, number in zip(probabilities.tolist(), classes.tolist(), strict=True):
        print(f"{probability:6.1%}  class {number:<3}  {names.get(str(number), '')}")


if __name__ == "__main__":
    main()
