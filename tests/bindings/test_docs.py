"""The examples in the pages about the Python package run as they stand, and its reference is current."""

import re
import runpy
from pathlib import Path

import pytest

import jute as jt

ROOT = Path(__file__).parents[2]
PAGES = [
    "guide",
    "numpy",
    "training",
    "data",
    "files",
    "capture",
    "deploying",
    "custom-operators",
    "profiling",
    "settings",
    "distributed",
    "promotion",
    "architecture",
]


def examples_of(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    return blocks


@pytest.mark.parametrize("page", [f"docs/{name}.md" for name in PAGES])
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples_of(page)), page, "exec"), {"__name__": "page"})


@pytest.mark.cpu_only("the README is about the CPU")
@pytest.mark.parametrize(
    ("example", "printed"),
    list(zip(examples_of("README.md"), ["jt.Var(", "3.14", "[128, 8, 256]", "[1,1000,]"], strict=True)),
    ids=["jittor", "numpy", "pytorch", "export"],
)
def test_each_example_of_the_readme_runs_alone_and_wholly_in_jute(run_python, example, printed):
    """Only the installed jute takes part, so this also tries a wheel: it needs NumPy, PyTorch and pytest beside it."""
    check = """
import jute
stats = jute.stats()
assert stats["kernels_launched"] and not stats["numpy_fallbacks"] and not stats["torch_fallbacks"], stats
"""
    assert printed in run_python(example + check).stdout


def test_the_examples_that_install_jute_as_jittor_run(run_python):
    run_python("\n".join(examples_of("docs/from-jittor.md")))


@pytest.mark.parametrize(
    "page", ["README.md", "CONTRIBUTING.md", *(f"docs/{p.name}" for p in sorted(ROOT.glob("docs/*.md")))]
)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "bindings|cache|codegen_templates|examples|jit|ops|runtime|tests|tools"
    named = re.findall(rf"`((?:{folders})/[a-z0-9_/.-]*)`", (ROOT / page).read_text(encoding="utf-8"))
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], path


def test_every_counter_is_explained():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in jt.stats() if f"`{name}`" not in page] == []


def test_the_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))
    wanted = tool["pages"]()
    written = {path.name: path.read_text(encoding="utf-8") for path in tool["FOLDER"].iterdir()}
    stale = sorted(name for name in wanted | written if wanted.get(name) != written.get(name))
    assert not stale, "run python tools/write_reference.py"
