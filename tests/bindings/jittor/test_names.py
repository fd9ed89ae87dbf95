"""Every name that published Jittor programs use is there, and takes Jittor's arguments."""

import ast
import functools
import importlib
import inspect
import re
from pathlib import Path

import pytest

import jute as jt

ROWS = Path(__file__).with_name("used_names.tsv").read_text().splitlines()[1:]
SIGNATURES = {name: signatures for name, _, signatures in (row.partition("\t") for row in ROWS)}
# Instances have these, and their classes do not.
INSTANCES = {"nn.ComplexNumber": lambda: jt.nn.ComplexNumber(jt.ones(1), jt.ones(1))}


def member(owner, name):
    if inspect.ismodule(owner) and not hasattr(owner, name):
        return importlib.import_module(f"{owner.__name__}.{name}")
    return getattr(owner, name)


def parsed(arguments):
    """The positional names, the keyword names, the names with defaults, and whether `*args` and `**kw` are there."""
    spec = ast.parse(f"def f{arguments}: ...").body[0].args
    positional = [argument.arg for argument in spec.posonlyargs + spec.args]
    keywords = [argument.arg for argument in spec.kwonlyargs]
    optional = positional[len(positional) - len(spec.defaults) :]
    optional += [name for name, default in zip(keywords, spec.kw_defaults, strict=True) if default]
    return positional, keywords, set(optional), bool(spec.vararg), bool(spec.kwarg)


def overloads(function):
    if inspect.isclass(function):
        function = function.__init__
    elif not inspect.isroutine(function) and not hasattr(function, "__nb_signature__"):
        function = type(function).__call__
    if hasattr(function, "__nb_signature__"):
        texts = [re.sub(r"\\=?\d+", "0", text[text.index("(") :]) for text, *_ in function.__nb_signature__]
        return [parsed(text) for text in texts]
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else 0) for p in parameters]
    return [parsed(str(inspect.Signature(bare)))]


def takes(ours, theirs, is_method):
    """Whether each call that Jittor's signature allows is one that ours allows."""
    positional, keywords, optional, has_args, has_kw = ours
    wanted, wanted_keywords, wanted_optional, wants_args, _ = theirs
    positional = positional[1:] if is_method or positional[:1] == ["self"] else positional
    if "dims_mask" in wanted:  # Two integers are `dim` and `keepdims` in Jittor too.
        return set(wanted) <= {*positional, *keywords}
    # A keyword may be a second name for a positional parameter, as `dims` is for `dim`.
    in_order = all(a == b or a in keywords for a, b in zip(wanted, positional, strict=False))
    by_position = has_args or len(positional) >= len(set(wanted) - set(keywords))
    by_name = has_kw or {*wanted, *wanted_keywords} <= {*positional, *keywords}
    required = {*positional, *keywords} - optional
    no_more = wants_args or required <= {*wanted, *wanted_keywords} - wanted_optional
    return in_order and by_position and by_name and no_more


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_name_exists_with_its_parameters(name):
    owner_name, _, last = name.rpartition(".")
    owner = functools.reduce(member, owner_name.split(".") if owner_name else [], jt)
    found = member(INSTANCES[owner_name]() if owner_name in INSTANCES else owner, last)
    is_method = inspect.isclass(owner) and inspect.isfunction(found)
    for signature in filter(None, SIGNATURES[name].split(" | ")):
        ours = overloads(found)
        assert any(takes(overload, parsed(signature), is_method) for overload in ours), f"{signature}, but {ours}"
