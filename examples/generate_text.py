"""Streams the answer of SmolLM2, a small language model of the Llama family."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import jute as jt
from jute import nn
from jute.attention import scaled_dot_product_attention

WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
# A prompt goes in padded chunks. So there are two shapes in all, and no new length is traced, planned or compiled.
CHUNK = 64


class RMSNorm(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        self.weight, self.eps = jt.ones(config.hidden_size), config.rms_norm_eps

    def execute(self, x: jt.Var) -> jt.Var:
        return x * (x.sqr().mean(-1, keepdims=True) + self.eps).rsqrt() * self.weight


class Attention(nn.Module):
    """Groups of heads share their keys and values, which a cache keeps for `room` places."""

    def __init__(self, config: SimpleNamespace, room: int) -> None:
        size, self.groups, self.width = config.hidden_size, config.num_key_value_heads, config.head_dim
        self.q_proj, self.o_proj = (nn.Linear(size, size, bias=False) for _ in "qo")
        self.k_proj, self.v_proj = (nn.Linear(size, self.groups * self.width, bias=False) for _ in "kv")
        self._keys, self._values = (jt.zeros(self.groups, 1, room, self.width).stop_grad() for _ in "kv")

    def execute(self, x: jt.Var, places: jt.Var, cos: jt.Var, sin: jt.Var, visible: jt.Var) -> jt.Var:
        query, key, value = (  # [groups, heads in a group, tokens, width]
            layer(x).reshape(len(x), self.groups, -1, self.width).permute(1, 2, 0, 3)
            for layer in (self.q_proj, self.k_proj, self.v_proj)
        )
        query, key = (part * cos + part.roll(self.width // 2, -1) * sin for part in (query, key))
        self._keys[:, :, places] = key  # In place: it costs what it writes.
        self._values[:, :, places] = value
        heard = scaled_dot_product_attention(query, self._keys, self._values, visible)
        return self.o_proj(heard.permute(2, 0, 1, 3).reshape(x.shape))


class FeedForward(nn.Module):
    def __init__(self, size: int, inner: int) -> None:
        self.gate_proj, self.up_proj = (nn.Linear(size, inner, bias=False) for _ in "gu")
        self.down_proj = nn.Linear(inner, size, bias=False)

    def execute(self, x: jt.Var) -> jt.Var:
        return self.down_proj(nn.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Module):
    def __init__(self, config: SimpleNamespace, room: int) -> None:
        self.input_layernorm, self.post_attention_layernorm = RMSNorm(config), RMSNorm(config)
        self.self_attn, self.mlp = Attention(config, room), FeedForward(config.hidden_size, config.intermediate_size)

    def execute(self, x: jt.Var, *context: jt.Var) -> jt.Var:
        x = x + self.self_attn(self.input_layernorm(x), *context)
        return x + self.mlp(self.post_attention_layernorm(x))


class Llama(nn.Module):
    """It holds one text of up to `room` tokens. Its layers have the names that the published weights have."""

    def __init__(self, folder: Path, room: int = 1024) -> None:
        config = SimpleNamespace(**json.loads((folder / "config.json").read_bytes()))
        if config.model_type != "llama" or vars(config).get("rope_scaling") or not config.tie_word_embeddings:
            raise ValueError(f"{folder}: expected a Llama with tied embeddings and no scaling of its rotations")
        config.head_dim = config.hidden_size // config.num_attention_heads
        self.room, self.last_token = -(-room // CHUNK) * CHUNK, config.eos_token_id
        self.embed_tokens, self.norm = nn.Embedding(config.vocab_size, config.hidden_size), RMSNorm(config)
        self.layers = nn.ModuleList([Block(config, self.room) for _ in range(config.num_hidden_layers)])
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        self.lm_head.weight = self.embed_tokens.weight
        rates = config.rope_theta ** -np.linspace(0, 1, config.head_dim // 2, endpoint=False)
        self._rates = jt.array(np.hstack([-rates, rates])).stop_grad()
        weights = jt.load(folder / "model.safetensors")
        self.load_state_dict({name.removeprefix("model."): weight for name, weight in weights.items()})
        self.eval()

    def states(self, tokens: jt.Var, start: jt.Var) -> jt.Var:
        """Puts `tokens` at the places from `start` on. The mask hides later places, and so any earlier text."""
        places = start + jt.arange(len(tokens))
        angles, visible = places[:, None] * self._rates, jt.arange(self.room) <= places[:, None]
        x, context = self.embed_tokens(tokens).float32(), (places, angles.cos(), angles.sin(), visible)
        for layer in self.layers:
            x = layer(x, *context)
        return x

    def execute(self, tokens: jt.Var, start: jt.Var, count: jt.Var) -> jt.Var:
        """Scores the token after the first `count` of `tokens`. The numbers are tensors, so one trace serves all."""
        return self.lm_head(self.norm(self.states(tokens, start)[count - 1]))[0]


def generate(step: Callable[..., jt.Var], prompt: list[int], room: int) -> Iterator[int]:
    """Yields the likeliest next token until the room is full. `step` is a Llama: plain, captured or exported."""
    if not 0 < len(prompt) <= room:
        raise ValueError(f"the prompt has {len(prompt)} tokens; expected 1 to {room}")

    def after(tokens: list[int], start: int, size: int) -> int:
        padded = tokens + [0] * (size - len(tokens))
        return int(step(jt.array(padded), jt.array(start), jt.array(len(tokens))).numpy().argmax())

    for start in range(0, len(prompt), CHUNK):
        token = after(prompt[start : start + CHUNK], start, CHUNK)
    yield token
    for start in range(len(prompt), room):
        yield (token := after([token], start, 1))


def example_arguments() -> list[tuple[jt.Var, ...]]:
    return [(jt.zeros(size, "int32"), jt.array(0), jt.array(1)) for size in (CHUNK, 1)]


def main() -> None:
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--bits", type=int, choices=(4, 8), help="quantise the weights")
    parser.add_argument("--room", type=int, default=1024, help="the most tokens of the question and answer together")
    parser.add_argument("--weights", default=WEIGHTS, help="a name on the hub, or a folder with the same files")
    parser.add_argument("--export", metavar="FILE", help="write the model for cpp/generate_tokens.cpp instead")
    options = parser.parse_args()

    files, source = ["config.json", "model.safetensors", "tokenizer.json"], options.weights
    folder = Path(source if Path(source).is_dir() else snapshot_download(source, allow_patterns=files))
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
    model, prompt = Llama(folder, options.room), tokenizer.encode(CHAT.format(options.question)).ids
    if options.bits:
        nn.quantize_weights(model, options.bits)
    if options.export:
        jt.export(model, options.export, example_arguments(), "native")
        print("generate_tokens", options.export, model.room, model.last_token, *prompt)
        return
    text = tokenizer.decode_stream(prompt)
    for token in generate(jt.capture(model), prompt, model.room):
        if token == model.last_token:
            break
        print(text.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
