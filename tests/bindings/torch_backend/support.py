"""What the tests of the back end share."""

import copy
import importlib.metadata
import re
from pathlib import Path

import pytest

import jute as jt

torch = pytest.importorskip("torch")


def compiled(function, **options):
    """Loads the back end as PyTorch does, but from pyproject.toml, so that jute need not be installed."""
    project = (Path(__file__).parents[3] / "pyproject.toml").read_text()
    target = re.search(r'entry-points\.torch_dynamo_backends\]\njute = "(.*)"', project)[1]
    return torch.compile(function, backend=importlib.metadata.EntryPoint("jute", target, "").load(), **options)


def counted(name, function, *arguments):
    before = jt.stats()[name]
    result = function(*arguments)
    return result, jt.stats()[name] - before


def assert_trains_alike(model, x):
    twin = copy.deepcopy(model)
    fallbacks = jt.stats()["torch_fallbacks"]
    for module, call in (model, model), (twin, compiled(twin)):
        optimizer = torch.optim.SGD(module.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            call(x).sin().mean().backward()
            optimizer.step()
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), rtol=1e-4, atol=1e-5)
    assert jt.stats()["torch_fallbacks"] == fallbacks
