"""The examples with published weights, beside the same models written in PyTorch."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image

import jute as jt

RESNET, GPT = "timm/resnet18.a1_in1k", "distilbert/distilgpt2"
PROMPT = [464, 1266, 835, 284, 787, 257, 1430, 5443, 318]  # "The best way to make a program faster is"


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


def torch_gpt(weights, tokens):
    """The last token's scores, from the whole text and with no cache."""
    from torch.nn import functional

    def pair(name):
        return weights[f"transformer.{name}.weight"], weights[f"transformer.{name}.bias"]

    def dense(name, x):
        return x @ pair(name)[0] + pair(name)[1]

    def norm(name, x):
        return functional.layer_norm(x, [768], *pair(name))

    x = weights["transformer.wte.weight"][tokens] + weights["transformer.wpe.weight"][: len(tokens)]
    for name in (f"h.{layer}" for layer in range(6)):
        parts = dense(f"{name}.attn.c_attn", norm(f"{name}.ln_1", x)).split(768, -1)
        heard = functional.scaled_dot_product_attention(
            *(p.view(-1, 12, 64).transpose(0, 1) for p in parts), is_causal=True
        )
        x = x + dense(f"{name}.attn.c_proj", heard.transpose(0, 1).flatten(1))
        hidden = functional.gelu(dense(f"{name}.mlp.c_fc", norm(f"{name}.ln_2", x)), approximate="tanh")
        x = x + dense(f"{name}.mlp.c_proj", hidden)
    return norm("ln_f", x[-1:]) @ weights["transformer.wte.weight"].T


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


def test_gpt_logits_and_tokens_agree_with_pytorch(example, published):
    weights, model = torch_weights(published(GPT)), example("generate_text").GPT2(published(GPT))
    scores = model.logits(PROMPT, 0, model.empty_cache(len(PROMPT) + 32))
    np.testing.assert_allclose(scores.numpy(), torch_gpt(weights, PROMPT), rtol=0, atol=1e-3)

    text = list(PROMPT)
    for _ in range(32):
        text.append(torch_gpt(weights, text).argmax().item())
    assert [*PROMPT, *model.generate(PROMPT, 32)] == text


def test_growing_the_text_compiles_and_plans_nothing(example, published, counting):
    tokens = example("generate_text").GPT2(published(GPT)).generate(PROMPT, 24)
    first = [next(tokens) for _ in range(3)]
    with counting() as counted:
        rest = [next(tokens) for _ in range(20)]
    assert len(set(first + rest)) > 1
    assert counted["kernels_compiled"] == counted["plans_built"] == counted["live_bytes"] == 0


def test_generate_text_continues_its_prompt(run_example, published):
    output = run_example("generate_text", "One, two, three, four,", "--tokens", 2, "--weights", published(GPT))
    assert output == "One, two, three, four, five,\n"
