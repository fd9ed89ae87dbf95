"""Each test compiles afresh."""

import pytest


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch = pytest.importorskip("torch")
    torch.compiler.reset()
    torch.manual_seed(0)
