"""The examples in the pages about the Python package run as they stand."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/training.md",
        "docs/data.md",
        "docs/files.md",
        "docs/deploying.md",
        "docs/custom-operators.md",
        "docs/profiling.md",
    ],
)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / page).read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "page"})
