"""The image classifiers: their sizes by the published counts, and their values against torchvision's."""

import hashlib
import logging
import re

import numpy as np
import pytest

import jute as jt
from jute import models

# Trainable parameters, as torchvision and the papers' repositories publish them. resnet26, resnet38 and
# mnasnet0_5 are Jittor's.
COUNTS = {
    "alexnet": 61_100_840,
    "densenet121": 7_978_856,
    "densenet161": 28_681_000,
    "densenet169": 14_149_480,
    "densenet201": 20_013_928,
    "googlenet": 13_004_888,
    "inception_v3": 27_161_264,
    "mnasnet0_5": 2_220_824,
    "mnasnet0_75": 3_170_208,
    "mnasnet1_0": 4_383_312,
    "mnasnet1_3": 6_282_256,
    "mobilenet_v2": 3_504_872,
    "res2net50": 25_699_120,
    "res2net101": 45_206_688,
    "resnet18": 11_689_512,
    "resnet26": 13_696_552,
    "resnet34": 21_797_672,
    "resnet38": 19_626_792,
    "resnet50": 25_557_032,
    "resnet101": 44_549_160,
    "resnet152": 60_192_808,
    "resnext50_32x4d": 25_028_904,
    "resnext101_32x8d": 88_791_336,
    "shufflenet_v2_x0_5": 1_366_792,
    "shufflenet_v2_x1_0": 2_278_604,
    "shufflenet_v2_x1_5": 3_503_624,
    "shufflenet_v2_x2_0": 7_393_996,
    "squeezenet1_0": 1_248_424,
    "squeezenet1_1": 1_235_496,
    "vgg11": 132_863_336,
    "vgg11_bn": 132_868_840,
    "vgg13": 133_047_848,
    "vgg13_bn": 133_053_736,
    "vgg16": 138_357_544,
    "vgg16_bn": 138_365_992,
    "vgg19": 143_667_240,
    "vgg19_bn": 143_678_248,
    "wide_resnet50_2": 68_883_240,
    "wide_resnet101_2": 126_886_696,
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_model_has_its_published_size_and_gives_scores(name):
    options = {"scale_stem": True} if name in ("mnasnet0_75", "mnasnet1_3") else {}
    model = getattr(models, name)(**options)  # Nothing is computed here: shapes are known at the call.
    assert sum(var.numel() for var in model.parameters() if var.requires_grad) == COUNTS[name]
    side = 224 if name.startswith(("alex", "vgg", "inception")) else 32  # A deep graph flushes itself.
    assert model(jt.zeros(2, 3, side, side)).shape == [2, 1000]
    if "resne" in name:
        assert getattr(models.resnet, name.capitalize()) is getattr(models, name.capitalize()) is getattr(models, name)


def weights_by_name(state):
    """Each tensor is drawn from its name and shape, so a wrong name or shape changes the result."""
    weights = {}
    for name, tensor in state.items():
        shape = tuple(tensor.shape)
        noise = np.random.default_rng(list(name.encode())).standard_normal(shape, np.float32)
        if len(shape) > 1:
            weights[name] = noise * np.float32(1.5 / np.prod(shape[1:])) ** 0.5
        else:
            weights[name] = noise / 10 + name.endswith(("weight", "running_var"))
    return weights


def photo(side):
    return np.random.default_rng(0).standard_normal((1, 3, side, side), np.float32)


# What torchvision 0.29 gives for `photo(side)` with `weights_by_name`.
SCORES = [
    ("ResNet(models.resnet.BasicBlock, [1, 2, 1, 1], 3)", 33, [3.08602, 0.0796915, 2.02001]),
    (
        "ResNet(models.resnet.Bottleneck, [1, 1, 1, 2], 3, False, 2, 8, [False, False, True])",
        33,
        [5.91652, 0.257749, -0.459607],
    ),
    ("DenseNet(8, (2, 2), 16, num_classes=3)", 33, [1.09303, -0.201409, 0.492905]),
    ("SqueezeNet('1_1', 3)", 40, [0.314306, 0.0484677, 0.247053]),
    ("MobileNetV2(3, 0.5, [(1, 16, 1, 1), (6, 24, 2, 2)])", 33, [-0.0790735, -0.663154, -0.214854]),
    ("MNASNet(1.0, 3)", 33, [0.300501, -0.445545, -0.151676]),
    ("ShuffleNetV2((2, 1, 1), (8, 16, 24, 32, 40), 3)", 33, [4.84862, 1.58098, -1.12303]),
    ("GoogLeNet(3, False, False, transform_input=True)", 40, [0.0192514, 0.18866, 0.295587]),
    ("Inception3(3, False, init_weights=False)", 107, [0.0525343, 0.114028, 0.153794]),
]


@pytest.mark.parametrize(("call", "side", "scores"), SCORES, ids=[case[0].partition("(")[0] for case in SCORES])
def test_scores_are_torchvisions(call, side, scores):
    model = eval(f"models.{call}")
    model.load_state_dict(weights_by_name(model.state_dict()))
    with jt.no_grad():
        assert model.eval()(jt.array(photo(side)))[0].tolist() == pytest.approx(scores, rel=1e-3, abs=1e-4)


def test_a_res2net_block_feeds_each_group_the_result_of_the_last():
    block = models.res2net.Bottle2neck(16, 4, baseWidth=16, scale=4).eval()
    block.conv1 = block.bn1 = block.conv3 = block.bn3 = jt.nn.Identity()
    block.width, block.convs, block.bns = 1, [lambda x: 2 * x] * 3, [jt.nn.Identity()] * 3
    x = jt.array([1.0, 10, 100, 1000]).reshape(1, 4, 1, 1)
    assert (block(x) - x).flatten().tolist() == [2, 24, 248, 1000]


def test_options_of_the_classes():
    x = jt.zeros(1, 3, 299, 299)
    assert [part.shape for part in models.GoogLeNet(5)(x, with_aux=True)] == [[1, 5]] * 3
    assert [part.shape for part in models.Inception3(5)(x, with_aux=True)] == [[1, 5]] * 2
    assert models.VGG(models.vgg.make_layers([512, "M"]), 5)(x).shape == models.AlexNet(5)(x).shape
    last_norm = models.resnet18(zero_init_residual=True).layer1[0].bn2.weight
    assert not last_norm.numpy().any()
    with pytest.raises(ValueError, match="no published weights"):
        models.res2net50(pretrained=True)


def test_pretrained_reads_the_downloaded_file(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(models._common.download, "DATA_ROOT", tmp_path)
    monkeypatch.setattr(models._common, "WEIGHTS_URL", tmp_path.as_uri() + "/published/")
    (tmp_path / "published").mkdir()
    file = tmp_path / "published/squeezenet1_1-b8a52dc0.pth"
    jt.save({"features.0.bias": jt.full((64,), 7.0)}, file)
    with pytest.raises(OSError, match="should be b8a52dc0"):
        models.squeezenet1_1(pretrained=True)
    file.rename(tmp_path / "models" / file.name)
    assert models.squeezenet1_1(pretrained=True).features[0].bias[0].item() == 7

    jt.save({"features.denseblock1.denselayer1.norm.1.bias": jt.full((4,), 7.0)}, file)
    name = f"dense-{hashlib.sha256(file.read_bytes()).hexdigest()[:8]}.pth"
    file.rename(file.with_name(name))
    with caplog.at_level(logging.WARNING):
        model = models._common.load_published(models.DenseNet(2, [1], 4), name)
    assert (model.features.denseblock1.denselayer1.norm1.bias[0].item(), caplog.text) == (7, "")


def test_load_takes_the_names_in_densenets_published_files(tmp_path):
    model = models.DenseNet(2, [2], 4)
    weights = weights_by_name(model.state_dict())
    jt.save(
        {re.sub(r"(norm|conv)([12])", r"\1.\2", name): value for name, value in weights.items()}, tmp_path / "a.pth"
    )
    model.load(tmp_path / "a.pth")
    assert all(np.array_equal(var.numpy(), weights[name]) for name, var in model.state_dict().items())


@pytest.mark.parametrize("scale_stem", [True, False])
def test_mnasnet_takes_the_stem_of_its_checkpoint(scale_stem):
    source, model = (models.MNASNet(0.5, 3, scale_stem=flag).eval() for flag in (scale_stem, not scale_stem))
    weights, parameters = weights_by_name(source.state_dict()), model.parameters()
    source.load_state_dict(weights)
    model.load_state_dict(weights)
    assert all(new is old for new, old in zip(model.parameters(), parameters, strict=True))
    assert model(jt.array(photo(33))).tolist() == source(jt.array(photo(33))).tolist()
