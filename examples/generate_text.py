"""Continues a text with DistilGPT-2 and a key-value cache."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from tqdm import tqdm

import jute as jt
from jute import nn
from jute.attention import scaled_dot_product_attention

WEIGHTS = "distilbert/distilgpt2"


class GPT2:
    """The model as plain functions of its published weights, whose matrices are [in, out]."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        weights = jt.load(folder / "model.safetensors")
        self.weights = {name.removeprefix("transformer."): var.stop_grad() for name, var in weights.items()}

    def dense(self, name: str, x: jt.Var) -> jt.Var:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: jt.Var) -> jt.Var:
        return nn.layer_norm(x, x.shape[-1], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def empty_cache(self, length: int) -> list[list[jt.Var]]:
        """Each layer's keys and values, as [1, heads, length, width]."""
        heads = self.config["n_head"]
        shape = 1, heads, length, self.config["n_embd"] // heads
        # Computed at once, so that a prompt of one token takes the kernels of any later token.
        return [[jt.zeros(shape).stop_grad().sync() for _ in "kv"] for _ in range(self.config["n_layer"])]

    @jt.no_grad()
    def logits(self, tokens: list[int], start: int, cache: list[list[jt.Var]]) -> jt.Var:
        """The scores of the token that follows `tokens`, which stand from place `start` on."""
        count, end = len(tokens), start + len(tokens)
        x = self.weights["wte.weight"][jt.array(tokens)] + self.weights["wpe.weight"][start:end]
        # Attending to the whole cache under a mask keeps every shape fixed, so each token replays one plan.
        visible = jt.arange(cache[0][0].shape[2]) <= jt.arange(start, end).unsqueeze(1)
        for layer, (keys, values) in enumerate(cache):
            name = f"h.{layer}"
            mixed = self.dense(f"{name}.attn.c_attn", self.norm(f"{name}.ln_1", x))
            query, key, value = mixed.reshape(1, count, 3, keys.shape[1], -1).permute(2, 0, 3, 1, 4).unbind()
            keys[:, :, start:end] = key  # In place: it costs what it writes.
            values[:, :, start:end] = value
            heard = scaled_dot_product_attention(query, keys, values, visible)
            x = x + self.dense(f"{name}.attn.c_proj", heard.transpose(1, 2).reshape(count, -1))
            hidden = nn.gelu(self.dense(f"{name}.mlp.c_fc", self.norm(f"{name}.ln_2", x)), approximate="tanh")
            x = x + self.dense(f"{name}.mlp.c_proj", hidden)
        scores = nn.linear(self.norm("ln_f", x[-1:]), self.weights["wte.weight"])
        jt.sync([scores, *(part for layer in cache for part in layer)])
        return scores

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        """The likeliest next token, `count` times."""
        length, limit = len(prompt) + count, self.config["n_positions"]
        if not prompt or length > limit:
            raise ValueError(f"the prompt has {len(prompt)} tokens; expected 1 to {limit} less the {count} new ones")
        cache, tokens, start = self.empty_cache(length), prompt, 0
        for _ in range(count):
            token = int(self.logits(tokens, start, cache).numpy().argmax())
            tokens, start = [token], start + len(tokens)
            yield token


def weights_folder(source: str) -> Path:
    """`source` is a folder, or a model's name on the Hugging Face hub."""
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return Path(source if Path(source).is_dir() else snapshot_download(source, allow_patterns=files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to make a program faster is")
    parser.add_argument("--tokens", type=int, default=32, help="how many to add")
    parser.add_argument("--weights", default=WEIGHTS, help="a name on the hub, or a folder with the same files")
    options = parser.parse_args()

    folder = weights_folder(options.weights)
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
    prompt = tokenizer.encode(options.prompt).ids
    added = tqdm(GPT2(folder).generate(prompt, options.tokens), total=options.tokens, unit="token")
    print(tokenizer.decode([*prompt, *added]))


if __name__ == "__main__":
    main()
