import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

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
            return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors", "tokenizer.json"]))
        except LocalEntryNotFoundError:
            pytest.skip(f"{name} is not in the cache, and the hub cannot be reached")

    return download
