import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import jute as jt

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def example():
    """The definitions of an example, by its name."""
    return lambda name: SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


@pytest.fixture
def run_example(example, monkeypatch, capsys):
    """Runs an example with command-line arguments, and gives what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        example(name).main()
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def published():
    """The folder of a model on the Hugging Face hub. Where the hub cannot be reached, the test is skipped."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    def download(name):
        try:
            return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))
        except LocalEntryNotFoundError:
            pytest.skip(f"{name} is not in the cache, and the hub cannot be reached")

    return download


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    """A folder like SmolLM2's, with random weights and a token for each letter."""
    from tokenizers import Tokenizer, decoders, models

    folder, random = tmp_path_factory.mktemp("llama"), np.random.default_rng(0)
    config = {"model_type": "llama", "rope_scaling": None, "tie_word_embeddings": True, "eos_token_id": 0}
    config |= {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"num_hidden_layers": 2, "vocab_size": 128, "rope_theta": 1000, "rms_norm_eps": 1e-5}
    (folder / "config.json").write_text(json.dumps(config))
    layer = {f"self_attn.{part}_proj": (32 if part in "kv" else 64, 64) for part in "qkvo"}
    layer |= {"mlp.gate_proj": (96, 64), "mlp.up_proj": (96, 64), "mlp.down_proj": (64, 96)}
    layer |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
    shapes = {f"layers.{number}.{name}": shape for number in range(2) for name, shape in layer.items()}
    weights = {
        f"model.{name}.weight": jt.array(random.normal(len(shape) == 1, 0.2, shape), "bfloat16")
        for name, shape in (shapes | {"embed_tokens": (128, 64), "norm": (64,)}).items()
    }
    jt.save(weights, folder / "model.safetensors")
    tokenizer = Tokenizer(models.BPE({chr(code): code for code in range(128)}, []))
    tokenizer.decoder = decoders.Fuse()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
