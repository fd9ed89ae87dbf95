"""The language model's example, on a tiny random model, beside the same model written in PyTorch."""

from itertools import islice

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

import jute as jt

PROMPT = np.random.default_rng(0).integers(1, 128, 70).tolist()


def torch_scores(folder, tokens):
    """The scores after each token, from the whole text and with no cache."""
    weights = {name[6:-7]: weight.double() for name, weight in load_file(folder / "model.safetensors").items()}
    angles = torch.arange(len(tokens))[:, None] * 1000 ** -(torch.arange(8).double() / 8)

    def norm(name, x):
        return functional.rms_norm(x, [64], weights[name], 1e-5)

    def rotated(x):
        turned = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * angles)
        return torch.cat([turned.real, turned.imag], -1)

    x = weights["embed_tokens"][tokens]
    for name in "layers.0", "layers.1":
        y = norm(f"{name}.input_layernorm", x)
        q, k, v = ((y @ weights[f"{name}.self_attn.{p}_proj"].T).unflatten(1, (-1, 16)).transpose(0, 1) for p in "qkv")
        heard = functional.scaled_dot_product_attention(rotated(q), rotated(k), v, is_causal=True, enable_gqa=True)
        x = x + heard.transpose(0, 1).flatten(1) @ weights[f"{name}.self_attn.o_proj"].T
        y = norm(f"{name}.post_attention_layernorm", x)
        gate, up = (y @ weights[f"{name}.mlp.{part}_proj"].T for part in ("gate", "up"))
        x = x + (functional.silu(gate) * up) @ weights[f"{name}.mlp.down_proj"].T
    return (norm("norm", x) @ weights["embed_tokens"].T).numpy()


@pytest.fixture
def text(example):
    return example("generate_text")


@pytest.mark.parametrize(("bits", "tolerance"), [(None, 1e-4), (8, 0.05), (4, 0.6)])
def test_the_scores_agree_with_pytorch(text, tiny_llama, bits, tolerance):
    model, expected = text.Llama(tiny_llama, 128), torch_scores(tiny_llama, PROMPT)[59]
    if bits:
        jt.nn.quantize_weights(model, bits)
    scores = model(jt.array(PROMPT[:64]), jt.array(0), jt.array(60)).numpy()
    assert np.linalg.norm(scores - expected) < tolerance * np.linalg.norm(expected)


def test_no_length_is_traced_planned_or_compiled(text, tiny_llama, counting):
    step = jt.capture(text.Llama(tiny_llama, 128))
    for _ in range(2):
        list(islice(text.generate(step, PROMPT, 128), 3))
    with counting() as counted:
        answers = {length: list(islice(text.generate(step, PROMPT[:length], 128), 12)) for length in (70, 64, 1, 3, 60)}
    assert counted["ops_recorded"] == counted["plans_built"] == counted["live_bytes"] == 0
    for length, answer in answers.items():
        assert answer == torch_scores(tiny_llama, PROMPT[:length] + answer).argmax(1)[length - 1 : -1].tolist()


def test_the_answer_is_printed_until_it_ends_or_fills_the_room(text, tiny_llama, run_example):
    tokens = list(map(ord, text.CHAT.format("Why?")))
    answer = run_example("generate_text", "Why?", "--weights", tiny_llama, "--room", 64)[:-1]
    likeliest = torch_scores(tiny_llama, tokens + list(map(ord, answer))).argmax(1)[len(tokens) - 1 :]
    assert answer == "".join(map(chr, likeliest[:-1]))
    assert likeliest[-1] == 0 or len(tokens) + len(answer) == 65
    with pytest.raises(ValueError, match="expected 1 to 64"):
        run_example("generate_text", "Why?" * 9, "--weights", tiny_llama, "--room", 64)
