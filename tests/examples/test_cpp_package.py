"""A CMake project of its own builds and runs against the installed C++ package."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_trains_against_a_moved_install(tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")

    included = {
        name for path in prefix.rglob("*.h") for name in re.findall(r"#include [<\"](.*)[>\"]", path.read_text())
    }
    assert {name for name in included if not name.startswith("jute/") and not re.fullmatch(r"\w+", name)} == set()

    options = f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_VISIBILITY_PRESET=hidden"
    run("cmake", "-S", ROOT / "examples/cpp", "-B", tmp_path / "build", "-G", "Ninja", *options)
    run("cmake", "--build", tmp_path / "build")
    right = re.search(r"(\d+) of 300 points right", run(tmp_path / "build/train_spirals"))
    assert int(right[1]) >= 290
