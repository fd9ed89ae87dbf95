"""The examples with published weights, beside the same models written in PyTorch."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image

import jute as jt

RESNET = "timm/resnet18.a1_in1k"


def torch_weights(folder):
    return load_file(folder / "model.safetensors")


def torch_resnet(weights, x):
    from torch.nn import functional

    def unit(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        statistics = [weights[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias")]
        return functional.batch_norm(functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), *statistics)

    x = functional.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{layer}.{number}" for layer in (1, 2, 3, 4) for number in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = unit(unit(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks).relu(), f"{block}.conv2", f"{block}.bn2", 1)
        x = (y + (unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x)).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(load_sample_image("flower.jpg")).save(tmp_path / "flower.png")
    return tmp_path / "flower.png"


def test_resnet_logits_agree_with_pytorch(example, published, photo, caplog):
    resnet = example("classify_photo")
    model, pixels = resnet.ResNet18(), resnet.read_photo(photo)
    model.load(published(RESNET) / "model.safetensors")
    assert not [record for record in caplog.records if record.name == "jute"]
    expected = torch_resnet(torch_weights(published(RESNET)), torch.tensor(pixels))
    np.testing.assert_allclose(model.eval()(jt.array(pixels)).numpy(), expected, rtol=0, atol=1e-3)


def test_classify_photo_sees_a_flower(run_example, published, photo):
    daisy = 985
    assert f"class {daisy}" in run_example("classify_photo", photo, "--weights", published(RESNET))
