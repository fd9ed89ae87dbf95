"""The source tree keeps its layers: includes and imports point one way, and shared code names no back end.

docs/architecture.md says what each folder is for. A new folder needs a place in a table here.
"""

import ast
import graphlib
import re
from pathlib import Path, PurePosixPath

import pytest

ROOT = Path(__file__).parents[1]

# What each top-level folder may include, besides itself. tools/ and tests/ may include anything.
MAY_INCLUDE = {
    "cache": "",
    "codegen_templates": "",
    "jit": "cache codegen_templates",
    "runtime": "cache jit",
    "ops": "jit/ir runtime",
    "bindings": "runtime ops",
}

# Each table lists rows from the bottom up. A file may use its own folder and the rows before it, but no other folder
# of its own row. "." is the files at the top, and "a/*" is the folder a with all the folders inside it.
LAYERS = {
    "cache": ["."],
    "codegen_templates": ["./*"],
    "jit": [
        "ir",
        "plan",
        "passes/rewrite",
        "passes/fusion",
        "passes/memory",
        "backend",
        "cpu/* cuda/*",
        ".",
        "custom",
        "manifest",
    ],
    "runtime": ["process/*", "device", "cpu cuda/*", "graph", "sync", ".", "opaque capture"],
    "ops": [
        "base",
        "core",
        "shape",
        "heavy",
        "reduce",
        "index",
        "random linalg distributed custom",
        "nn",
        "image",
        ".",
    ],
    "bindings": ["jittor_rules", "glue", "var runtime ops ndarray capture", "."],
}

# The same for the modules and packages inside the Python package.
PACKAGE = "bindings/jute"
PACKAGE_LAYERS = [
    "_core _typing",
    "_base",
    "_files _distributed _aten",
    "_graph",
    "_complex _module",
    "_function _capture",
    # The public modules that do work.
    "einops fft gradfunctional image init linalg loss3d optim profiler sparse transform weightnorm",
    "dataset distributions lr_scheduler nn numpy",
    "attention models",
    "_jittor _torch",
    "__init__",
    # The public modules that only rename, and load at first use.
    "__main__ compiler contrib cudnn depthwise_conv math_util misc ops pool utils",
    "compile_extern jittor_core",
    # Python imports these as top-level modules, under Jittor's names.
    "_jittor.stand_ins",
]

# These reach a device only through the interface in runtime/device/.
DEVICE_FREE = ("runtime/graph", "runtime/sync")
DEVICES = ("runtime/cpu", "runtime/cuda")

# In jit/ and runtime/, only the cuda/ folders and the one switch of each may name the CUDA back end.
MAY_NAME_CUDA = ("jit/cuda", "jit/target.cpp", "runtime/cuda", "runtime/devices.cpp")
NAMES_CUDA = re.compile(r"cuda::|for_gpu")

CPP_SUFFIXES = (".h", ".cpp", ".cuh", ".cu")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def is_within(path, folders):
    return any(PurePosixPath(path).is_relative_to(folder) for folder in folders)


def numbered(rows):
    """The row number of each entry of a table."""
    return {entry: number for number, row in enumerate(rows) for entry in row.split()}


def wrong_direction(rows, user, used):
    """Returns "up" or "sideways" if the entry `user` of a table may not use the entry `used`, and else None."""
    row = numbered(rows)
    if user == used or row[used] < row[user]:
        return None
    return "up" if row[used] > row[user] else "sideways"


# C++.


def folder_entry(path):
    """The entry of LAYERS that holds a C++ file, or None."""
    top, _, rest = path.partition("/")
    folder = PurePosixPath(rest).parent
    candidates = [str(folder), *(f"{outer}/*" for outer in (folder, *folder.parents))]
    return next((entry for entry in candidates if entry in numbered(LAYERS.get(top, []))), None)


def include_fault(path, header):
    """Says why `path` may not include `header`, or returns None."""
    top, header_top = path.split("/")[0], header.split("/")[0]
    if header_top != top:
        return None if is_within(header, MAY_INCLUDE[top].split()) else f"{top}/ may not include"
    if is_within(path, DEVICE_FREE) and is_within(header, DEVICES):
        return "bypasses the Device interface with"
    direction = folder_entry(header) and wrong_direction(LAYERS[top], folder_entry(path), folder_entry(header))
    return direction and f"points {direction} to"


def included_files(root, path):
    """The files of the tree that `path` includes, whether it names them from its own folder or from the root."""
    for name in INCLUDE.findall((root / path).read_text()):
        candidates = ((root / path).parent / name, root / name)
        if found := next((file for file in candidates if file.is_file()), None):
            yield found.resolve().relative_to(root.resolve()).as_posix()


def cpp_faults(root):
    files = (file for top in LAYERS for file in (root / top).rglob("*") if file.suffix in CPP_SUFFIXES)
    for path in sorted(file.relative_to(root).as_posix() for file in files):
        if folder_entry(path) is None:
            yield f"{path}: its folder is in no table"
            continue
        for header in included_files(root, path):
            if fault := include_fault(path, header):
                yield f"{path}: {fault} {header}"
        is_shared = is_within(path, ("jit", "runtime")) and not is_within(path, MAY_NAME_CUDA)
        if is_shared and (found := NAMES_CUDA.search((root / path).read_text())):
            yield f"{path}: shared code says {found[0]}"


# Python.


def module_entry(module):
    """The longest entry of PACKAGE_LAYERS that holds a module, or None."""
    name = module.removeprefix("jute.") if module != "jute" else "__init__"
    return max(
        (entry for entry in numbered(PACKAGE_LAYERS) if f"{name}.".startswith(f"{entry}.")), key=len, default=None
    )


def run_time_imports(node):
    """The import statements at any depth, except those that only a type checker reads."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        yield node
    is_for_checkers = isinstance(node, ast.If) and re.fullmatch(r"(\w+\.)?TYPE_CHECKING", ast.unparse(node.test))
    for child in node.orelse if is_for_checkers else ast.iter_child_nodes(node):
        yield from run_time_imports(child)


def imported_names(file, package):
    """The full dotted name of everything that a file of `package` imports."""
    for statement in run_time_imports(ast.parse(file.read_text())):
        prefix = []
        if isinstance(statement, ast.ImportFrom):
            prefix = list(package[: len(package) - statement.level + 1]) if statement.level else []
            prefix += [statement.module] if statement.module else []
        yield from (".".join([*prefix, alias.name]) for alias in statement.names)


def import_graph(root):
    """For each module of the package, the other modules of the package that it imports."""
    names = {"jute._core": []}  # The extension has no source here.
    for file in sorted((root / PACKAGE).rglob("*.py")):
        *package, stem = "jute", *file.relative_to(root / PACKAGE).with_suffix("").parts
        names[".".join(package if stem == "__init__" else [*package, stem])] = list(imported_names(file, package))

    def module_of(name):
        return name if name in names or not name else module_of(name.rpartition(".")[0])

    return {module: sorted(set(map(module_of, imported)) - {"", module}) for module, imported in names.items()}


def python_faults(root):
    graph = import_graph(root)
    for module, imported in graph.items():
        if module_entry(module) is None:
            yield f"{module}: it is in no table"
            continue
        for other in filter(module_entry, imported):
            if direction := wrong_direction(PACKAGE_LAYERS, module_entry(module), module_entry(other)):
                yield f"{module}: points {direction} to {other}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"these modules import each other in a circle: {', '.join(sorted(set(error.args[1])))}"


# The repository.


def test_the_cpp_files_keep_their_layers():
    assert list(cpp_faults(ROOT)) == []


def test_the_python_package_keeps_its_layers():
    assert list(python_faults(ROOT)) == []


def test_the_tables_list_only_what_exists():
    folders = [f"{top}/{entry.removesuffix('/*')}" for top, rows in LAYERS.items() for entry in numbered(rows)]
    assert [folder for folder in folders if not (ROOT / folder).is_dir()] == []
    assert numbered(PACKAGE_LAYERS).keys() - set(map(module_entry, import_graph(ROOT))) == set()


# The checker itself, on made-up trees.


def made_up(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


@pytest.mark.parametrize(
    ("path", "header", "fault"),
    [
        ("jit/ir/a.h", "jit/ir/b.h", None),
        ("jit/cpu/heavy/a.cpp", "jit/cpu/b.h", None),
        ("jit/a.cpp", "jit/cuda/b.h", None),
        ("bindings/ops/a.cpp", "jit/ir/b.h", "bindings/ may not include"),
        ("runtime/a.cpp", "runtime/cuda/b.h", None),
        ("jit/ir/a.h", "jit/plan/b.h", "points up to"),
        ("runtime/graph/a.h", "runtime/b.h", "points up to"),
        ("jit/cuda/heavy/a.cpp", "jit/cpu/b.h", "points sideways to"),
        ("bindings/var/a.cpp", "bindings/ops/b.h", "points sideways to"),
        ("jit/a.cpp", "runtime/process/b.h", "jit/ may not include"),
        ("ops/nn/a.cpp", "jit/plan/b.h", "ops/ may not include"),
        ("cache/a.cpp", "tools/b.h", "cache/ may not include"),
        ("runtime/graph/a.cpp", "runtime/cpu/b.h", "bypasses the Device interface with"),
        ("runtime/sync/a.cpp", "runtime/cuda/b.h", "bypasses the Device interface with"),
    ],
)
def test_an_include_is_judged_by_the_tables(tmp_path, path, header, fault):
    tree = made_up(tmp_path, {path: f'#include <vector>\n#include "{header}"\n', header: ""})
    assert list(cpp_faults(tree)) == ([f"{path}: {fault} {header}"] if fault else [])


@pytest.mark.parametrize("name", ['"../plan/b.h"', "<jit/plan/b.h>"])
def test_another_way_to_name_a_header_hides_nothing(tmp_path, name):
    tree = made_up(tmp_path, {"jit/ir/a.h": f"#include {name}", "jit/plan/b.h": ""})
    assert list(cpp_faults(tree)) == ["jit/ir/a.h: points up to jit/plan/b.h"]


@pytest.mark.parametrize("path", ["ops/misc/a.cpp", "ops/nn/inner/a.h", "jit/passes/a.cpp"])
def test_a_file_in_an_unlisted_folder_is_a_fault(tmp_path, path):
    assert list(cpp_faults(made_up(tmp_path, {path: ""}))) == [f"{path}: its folder is in no table"]


@pytest.mark.parametrize("word", ["cuda::", "for_gpu"])
def test_only_a_back_end_and_its_switch_may_name_it(tmp_path, word):
    shared = ["jit/planner.cpp", "jit/target.h", "runtime/sync/a.cpp"]
    allowed = ["jit/cuda/heavy/a.cpp", "jit/target.cpp", "runtime/cuda/a.cpp", "runtime/devices.cpp"]
    tree = made_up(tmp_path, dict.fromkeys(shared + allowed, word))
    assert list(cpp_faults(tree)) == [f"{path}: shared code says {word}" for path in shared]


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("import os\nfrom .. import _core\nfrom .._base.b import name", None),
        ("if TYPE_CHECKING:\n    from .. import nn", None),
        ("from .. import nn", "points up to jute.nn"),
        ("from ..nn import Linear", "points up to jute.nn"),
        ("import jute.nn", "points up to jute.nn"),
        ("from jute import Var", "points up to jute"),
        ("def later():\n    from .. import nn", "points up to jute.nn"),
        ("if TYPE_CHECKING:\n    pass\nelse:\n    from .. import nn", "points up to jute.nn"),
        ("from .._distributed import job", "points sideways to jute._distributed"),
    ],
)
def test_an_import_is_judged_by_the_table(tmp_path, source, fault):
    others = dict.fromkeys(["__init__.py", "_base/b.py", "_distributed/__init__.py", "nn/__init__.py"], "")
    made_up(tmp_path / PACKAGE, {"_files/a.py": source, **others})
    assert list(python_faults(tmp_path)) == ([f"jute._files.a: {fault}"] if fault else [])


def test_an_unlisted_module_is_a_fault(tmp_path):
    made_up(tmp_path / PACKAGE, {"_helpers.py": ""})
    assert list(python_faults(tmp_path)) == ["jute._helpers: it is in no table"]


def test_a_circle_inside_one_package_is_a_fault(tmp_path):
    files = {"__init__.py": "from . import a", "a.py": "from . import b", "b.py": "def f():\n    from . import name"}
    made_up(tmp_path / PACKAGE / "nn", files)
    assert list(python_faults(tmp_path)) == [
        "these modules import each other in a circle: jute.nn, jute.nn.a, jute.nn.b"
    ]
