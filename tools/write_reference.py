"""Writes the API reference, docs/api/, from the package's signatures and docstrings."""

import ast
import enum
import importlib
import inspect
import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import jute as jt

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "api"
# They only repeat names of the other modules, for Jittor's programs.
REPEATING = {
    "compile_extern",
    "compiler",
    "core",
    "depthwise_conv",
    "einops",
    "jittor_core",
    "math_util",
    "misc",
    "ops",
    "pool",
}


def is_ours(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return (module or "").partition(".")[0] == "jute"


def public(module: ModuleType) -> dict[str, Any]:
    names = getattr(module, "__all__", None) or dir(module)
    # These depend on the machine.
    values = {
        name: getattr(module, name) for name in sorted(names) if name[0] != "_" and name not in ("has_cuda", "mpi")
    }
    return {name: value for name, value in values.items() if is_ours(value)}


def shown(default: Any) -> str:
    """A default as source, or `...` for one that is no plain value or that names a folder of this machine."""
    if isinstance(default, (tuple, list)):
        return repr(default) if all(shown(item) != "..." for item in default) else "..."
    if isinstance(default, jt.DType):
        return repr(str(default))
    if isinstance(default, enum.Enum):
        return default.name
    is_plain = default is None or isinstance(default, (int, float, str))
    return repr(default) if is_plain and not (isinstance(default, str) and os.path.isabs(default)) else "..."


def without_types(arguments: str) -> str:
    definition = ast.parse(f"def f{arguments}: ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return "(" + re.sub(r"^self(, /)?(, |$)", "", ast.unparse(definition.args)) + ")"


def overloads(function: Any) -> Iterator[tuple[str, str]]:
    """Each form's parameters and docstring."""
    if hasattr(function, "__nb_signature__"):
        for text, doc, defaults in function.__nb_signature__:
            for position, default in reversed(list(enumerate(defaults or ()))):
                text = re.sub(rf"\\=?{position}", shown(default), text)
            yield without_types(text[text.index("(") :]), doc or ""
    elif (inspect.isfunction(function) or inspect.ismethod(function)) and is_ours(function):
        parameters = [
            p.replace(annotation=p.empty, default=p.default if p.default is p.empty else Source(shown(p.default)))
            for p in inspect.signature(function).parameters.values()
        ]
        yield without_types(str(inspect.Signature(parameters))), function.__doc__ or ""
    else:
        yield "", getattr(function, "__doc__", None) or ""


class Source(str):
    __repr__ = str.__str__


def prose(doc: str) -> str:
    """A docstring as Markdown, with its examples fenced."""
    paragraphs = inspect.cleandoc(doc).split("\n\n") if doc else []
    return "".join(f"```pycon\n{text}\n```\n\n" if text.startswith(">>>") else f"{text}\n\n" for text in paragraphs)


def function_entry(level: str, name: str, function: Any) -> str:
    forms = list(overloads(function))
    if len(forms) == 1:
        return f"{level} `{name}{forms[0][0]}`\n\n{prose(forms[0][1])}"
    return f"{level} `{name}`\n\n" + "".join(f"`{name}{parameters}`\n\n{prose(doc)}" for parameters, doc in forms)


def grouped(members: dict[str, Any]) -> Iterator[tuple[str, Any, list[str]]]:
    """Each object once, under its own name if that is among its names, and with the others."""
    names: dict[int, list[str]] = {}
    for name, value in members.items():
        names.setdefault(id(value), []).append(name)
    entries = []
    for group in names.values():
        value = members[group[0]]
        own = getattr(value, "__name__", None)
        first = own if own in group else group[0]
        entries.append((first, value, [name for name in group if name != first]))
    yield from sorted(entries, key=lambda entry: (entry[0].lower(), entry[0]))


def listed(label: str, names: list[str]) -> str:
    return f"{label} {', '.join(f'`{name}`' for name in names)}.\n\n" if names else ""


def class_entry(name: str, kind: type) -> str:
    parameters = next(overloads(vars(kind).get("__init__") or kind.__init__))[0]  # type: ignore[misc]
    text = f"## `{name}{parameters}`\n\n{prose(vars(kind).get('__doc__') or '')}"
    members = {name: member for name, member in sorted(vars(kind).items()) if name[0] != "_"}
    if kind is jt.Var:
        # A function's entry says that it is a method too.
        functions = {name for name in members if callable(getattr(jt, name, None))} - {"dtype"}
        members = {name: member for name, member in members.items() if name not in functions}
    documented = {
        name: getattr(kind, name)
        for name, member in members.items()
        if isinstance(member, (property, classmethod, staticmethod)) or callable(member)
        if not inspect.isclass(member) and any(doc for _, doc in overloads(getattr(kind, name)))
    }
    for member_name, member, others in grouped(documented):
        entry = function_entry("###", f"{name}.{member_name}", member)
        if kind is jt.Var and inspect.isfunction(member):  # Its first parameter is the Var, under another name.
            entry = re.sub(r"^([^(]*\()\w+(, )?", r"\1", entry)
        text += entry + listed("Also named", others)
    return text


def has_in_place_form(owner: Any, name: str) -> bool:
    """`all_` is not one: it is a second name of another function."""
    return getattr(getattr(owner, f"{name}_", None), "__name__", None) == f"{name}_"


def page(module: ModuleType, described: dict[int, str]) -> str:
    """`described` has the full names of what earlier pages hold."""
    members = {name: value for name, value in public(module).items() if not isinstance(value, ModuleType)}
    text = f"# `{module.__name__}`\n\n{prose(module.__doc__ or '')}"
    text += listed("It also has", [described[id(value)] for value in members.values() if id(value) in described])
    new = {name: value for name, value in members.items() if id(value) not in described}
    for name, value, others in grouped(new):
        described[id(value)] = f"{module.__name__}.{name}"
        if module is jt and name.endswith("_") and name[:-1] in new and has_in_place_form(jt.Var, name[:-1]):
            continue
        if inspect.isclass(value) or not callable(value):
            text += class_entry(name, value if inspect.isclass(value) else type(value))
        else:
            text += function_entry("##", name, value)
        if module is jt and not inspect.isclass(value):
            others += [f"x.{name}"] if callable(getattr(jt.Var, name, None)) else []
            if has_in_place_form(jt.Var, name):
                others += [f"x.{name}_", f"{name}_"] if f"{name}_" in new else [f"x.{name}_"]
        text += listed("Also", others)
    return text.rstrip() + "\n"


def pages() -> dict[str, str]:
    """The reference's files by name."""
    # jute.numpy's reference is NumPy's own.
    names = [name for name in dir(jt) if name[0] != "_" and name not in REPEATING | {"has_cuda", "numpy"}]
    submodules = [f"jute.{name}" for name in names if isinstance(getattr(jt, name), ModuleType)]
    submodules += ["jute.nn.functional", "jute.nn.utils", "jute.nn.utils.rnn"]
    # The optimizers are described in their own module, although `nn` has them too.
    ordered = ["jute", *sorted(submodules, key=lambda name: (name != "jute.optim", name != "jute.nn", name))]
    described: dict[int, str] = {}
    files = {f"{name}.md": page(importlib.import_module(name), described) for name in ordered}
    summaries = {name: (importlib.import_module(name).__doc__ or "").partition("\n")[0] for name in sorted(ordered)}
    rows = "".join(f"| [`{name}`]({name}.md) | {summary} |\n" for name, summary in summaries.items())
    index = (
        "# API reference\n\n`python tools/write_reference.py` writes these pages from the docstrings. `x.name_()` is "
        "`x.name()` in place.\n\n| Module | Holds |\n|---|---|\n"
    )
    return {"README.md": index + rows, **files}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    files = pages()
    for stale in {path.name for path in FOLDER.iterdir()} - files.keys():
        (FOLDER / stale).unlink()
    for name, text in files.items():
        (FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
