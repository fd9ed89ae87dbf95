"""The examples in the pages about the Python package run as they stand, and its reference is current."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    "guide",
    "numpy",
    "training",
    "data",
    "files",
    "deploying",
    "custom-operators",
    "profiling",
    "distributed",
    "promotion",
    "architecture",
]


def examples_of(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    return "\n".join(blocks)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(examples_of(page), page, "exec"), {"__name__": "page"})


def test_the_examples_that_install_jute_as_jittor_run(run_python):
    run_python(examples_of("docs/from-jittor.md"))


@pytest.mark.parametrize(
    "page", ["README.md", "CONTRIBUTING.md", *(f"docs/{p.name}" for p in sorted(ROOT.glob("docs/*.md")))]
)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "bindings|cache|codegen_templates|examples|jit|ops|runtime|tests|tools"
    named = re.findall(rf"`((?:{folders})/[a-z0-9_/.-]*)`", (ROOT / page).read_text(encoding="utf-8"))
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))
    wanted = tool["pages"]()
    written = {path.name: path.read_text(encoding="utf-8") for path in tool["FOLDER"].iterdir()}
    stale = sorted(name for name in wanted | written if wanted.get(name) != written.get(name))
    assert not stale, "run python tools/write_reference.py"
