"""A CMake project of its own builds and runs against the installed C++ package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jute as jt

ROOT = Path(__file__).parents[2]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds an install in "moved here", and the examples in "build"."""
    folder = tmp_path_factory.mktemp("cpp")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "moved here")
    options = f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_VISIBILITY_PRESET=hidden"
    run("cmake", "-S", ROOT / "examples/cpp", "-B", folder / "build", "-G", "Ninja", *options)
    run("cmake", "--build", folder / "build")
    return folder


def test_the_example_trains_against_a_moved_install(folder):
    included = {
        name
        for path in (folder / "moved here").rglob("*.h")
        for name in re.findall(r"#include [<\"](.*)[>\"]", path.read_text())
    }
    assert {name for name in included if not name.startswith("jute/") and not re.fullmatch(r"\w+", name)} == set()

    right = re.search(r"(\d+) of 300 points right", run(folder / "build/train_spirals"))
    assert int(right[1]) >= 290


@pytest.mark.cpu_only("the example exports for the CPU")
def test_an_exported_model_classifies_with_no_llvm_and_no_cache(folder, tmp_path, monkeypatch):
    model = jt.models.resnet18().eval()
    model.save(tmp_path / "weights.pkl")
    options = "--weights", tmp_path / "weights.pkl", "--target", "native"
    run(sys.executable, ROOT / "examples/cpp/export_resnet.py", tmp_path / "resnet.jute", *options)
    colour = np.array([200, 90, 30])
    Image.new("RGB", (300, 260), tuple(colour)).save(tmp_path / "photo.png")
    pixel = (colour / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    scores = model(jt.array(np.broadcast_to(pixel[:, None, None], (1, 3, 224, 224)))).numpy()[0]

    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for pattern in "libjute.so.*", "libjute_linker.so":
        shutil.copy(next((folder / "moved here").rglob(pattern)), libraries)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    monkeypatch.setenv("JUTE_CACHE_DIR", str(tmp_path / "cache"))
    answer = run(folder / "build/classify_photo", tmp_path / "resnet.jute", tmp_path / "photo.png")
    assert answer.startswith(f"class {scores.argmax()}: ")
    assert not (tmp_path / "cache").exists()


@pytest.mark.cpu_only("the example exports for the CPU")
def test_an_exported_language_model_gives_the_tokens_that_python_gives(folder, tiny_llama, run_example, tmp_path):
    options = "A question that fills more than one chunk?", "--weights", tiny_llama, "--room", 128, "--bits", 8
    program, *arguments = run_example("generate_text", *options, "--export", tmp_path / "llama.jute").split()
    tokens = run(folder / "build" / program, *arguments).split()
    assert len(tokens) > 5
    assert "".join(chr(int(token)) for token in tokens) + "\n" == run_example("generate_text", *options)


@pytest.mark.cpu_only("it exports for the CPU")
def test_a_program_of_pytorchs_is_served(folder, tmp_path):
    torch = pytest.importorskip("torch")

    class Classifier(torch.nn.Sequential):
        def forward(self, pixels):
            scores = super().forward(pixels.permute(2, 0, 1)[None] / 255)
            shares, classes = scores[0].softmax(0).sort(descending=True)
            return shares, classes.int()

    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 4, 32, 32), torch.nn.BatchNorm2d(4), torch.nn.Flatten(), torch.nn.Linear(196, 3)
    model, pixels = Classifier(*layers).eval(), torch.tensor([200, 90, 30], dtype=torch.uint8).repeat(224, 224, 1)
    jt.export(torch.export.export(model, (pixels,)), tmp_path / "model.jute", [(pixels,)], "native")
    Image.fromarray(pixels.numpy()).save(tmp_path / "photo.png")
    answer = run(folder / "build/classify_photo", tmp_path / "model.jute", tmp_path / "photo.png")
    shares, classes = model(pixels)
    found = np.array(re.findall(r"class (\d): (.*)%", answer), float)
    np.testing.assert_allclose(found, np.stack([classes, 100 * shares.detach()], 1), atol=0.01)
