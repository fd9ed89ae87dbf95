"""The NumPy example prints what it prints with NumPy itself, and draws its picture."""

from pathlib import Path

from PIL import Image

SOURCE = (Path(__file__).parents[2] / "examples/turing_patterns.py").read_text()


def test_the_simulation_agrees_with_numpy(run_python, tmp_path):
    def printed(source):
        return run_python("import sys; sys.argv[1:] = 'out.png', '150'\n" + source).stdout.split(",")[0]

    assert printed(SOURCE.replace("import jute.numpy as np", "import numpy as np")) == printed(SOURCE)
    assert len(Image.open(tmp_path / "out.png").getcolors(1 << 20)) > 50
