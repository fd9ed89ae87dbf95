"""jute's side of serving_race.py. `serving_models.py RACE FOLDER ROOM FILE` exports that race's model."""

import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import jute as jt
from jute import nn
from jute.attention import scaled_dot_product_attention

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
llama = importlib.import_module("generate_text")

# The encoder takes these batch sizes and lengths, smallest first. Anything else is padded to the next that holds it.
BUCKETS = [*((1, length) for length in range(8, 129, 8)), (32, 32), (32, 64), (32, 128)]


class MiniLM:
    """A BERT encoder with mean pooling, which gives unit vectors."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.weights = {name: var.stop_grad() for name, var in jt.load(folder / "model.safetensors").items()}

    def dense(self, name: str, x: jt.Var) -> jt.Var:
        return nn.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, name: str, x: jt.Var) -> jt.Var:
        weight, bias = self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
        return nn.layer_norm(x, x.shape[-1], weight, bias, self.config["layer_norm_eps"])

    def __call__(self, ids: jt.Var, mask: jt.Var) -> jt.Var:
        batch, length = ids.shape
        words, places, types = (
            self.weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
        )
        x = self.norm("embeddings", words[ids] + places[:length] + types[0])
        present = mask.float32()
        visible = present.reshape(batch, 1, 1, length) > 0
        for layer in range(self.config["num_hidden_layers"]):
            name = f"encoder.layer.{layer}"
            query, key, value = (
                self.dense(f"{name}.attention.self.{part}", x)
                .reshape(batch, length, self.config["num_attention_heads"], -1)
                .transpose(1, 2)
                for part in ("query", "key", "value")
            )
            mixed = scaled_dot_product_attention(query, key, value, visible).transpose(1, 2).reshape(batch, length, -1)
            x = self.norm(f"{name}.attention.output", x + self.dense(f"{name}.attention.output.dense", mixed))
            hidden = nn.gelu(self.dense(f"{name}.intermediate.dense", x))
            x = self.norm(f"{name}.output", x + self.dense(f"{name}.output.dense", hidden))
        total = (x * present.unsqueeze(2)).sum(1)
        return total / total.sqr().sum(1, keepdims=True).sqrt()


def encode(model: Callable[..., jt.Var], ids: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
    batch, length = ids.shape
    bucket = next(shape for shape in BUCKETS if batch <= shape[0] and length <= shape[1])
    padded = np.zeros((2, *bucket), np.int32)
    padded[:, :batch, :length] = ids, mask
    return model(*map(jt.array, padded)).numpy()[:batch]


def built(race: str, folder: Path, room: int) -> tuple[Any, list[tuple[jt.Var, ...]]]:
    """The model of `race`, and an example of each set of shapes that it takes."""
    if race == "minilm":
        return MiniLM(folder), [(jt.zeros(shape, "int32"), jt.zeros(shape, "int32")) for shape in BUCKETS]
    if race.startswith("resnet"):
        network = getattr(jt.models, race)()
        network.load(folder / "model.safetensors")
        return network.eval(), [(jt.zeros(1, 3, 224, 224).stop_grad(),)]
    model = llama.Llama(folder, room)  # The published weights are bfloat16.
    if race == "llm_f32":
        model.float32()
    elif race.startswith("llm_int"):
        nn.quantize_weights(model, int(race[-1]))
    return model, llama.example_arguments()


if __name__ == "__main__":
    race, folder, room, target = sys.argv[1:]
    function, examples = built(race, Path(folder), int(room))
    jt.export(function, target, examples, "native")
