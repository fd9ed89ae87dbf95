"""When a weight's packed copy is kept, and that it is never stale."""

import copy

import pytest

import jute as jt

from .support import compiled, counted

torch = pytest.importorskip("torch")
nn = torch.nn


def model_and_input():
    """Its layers take Winograd's method, patches and matmul."""
    layers = nn.Conv2d(16, 80, 3, padding=1), nn.Conv2d(80, 70, 3, 2), nn.Flatten(2), nn.Linear(25, 330)
    return nn.Sequential(*layers, nn.Flatten(0, 1), nn.Linear(330, 75)), torch.randn(1, 16, 12, 12)


def step(model, **options):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.SGD(model.parameters(), 0.01, **options).step()


def each(change):
    return lambda model: [change(parameter) for parameter in model.parameters()]


def replace_twice(parameter):
    """The second may get the address that the parameter had at first."""
    for _ in range(2):
        parameter.data = parameter.data * 1.1


COUNTED = [
    each(lambda p: p.mul_(1.1)),
    each(replace_twice),
    lambda model: model.load_state_dict(model_and_input()[0].state_dict()),
    lambda model: model.load_state_dict(model_and_input()[0].state_dict(), assign=True),
    step,
]
UNCOUNTED = [
    each(lambda p: p.data.mul_(1.1)),
    each(lambda p: p.detach().numpy().__imul__(1.1)),
    lambda model: step(model, fused=True),
]


@torch.no_grad()
@pytest.mark.parametrize("freezing", [False, True])
def test_a_changed_weight_is_seen(freezing):
    model, x = model_and_input()
    call = compiled(model, options={"freezing": freezing})
    for change in COUNTED + UNCOUNTED:
        change(model)
        if freezing and change in UNCOUNTED:
            jt.gc()
        for _ in range(3):
            torch.testing.assert_close(call(x), model(x), rtol=1e-4, atol=1e-4)
        assert (counted("weights_packed", call, x)[1] == 0) == freezing


@torch.no_grad()
def test_frozen_weights_serve_every_size_and_give_the_same_bits(monkeypatch):
    model, _ = model_and_input()
    images = [torch.randn(count, 16, 12, 12) for count in (5, 9, 30)]
    expected = list(map(compiled(copy.deepcopy(model), dynamic=True), images))
    torch.compiler.reset()
    monkeypatch.setattr("torch._inductor.config.freezing", True)
    call = compiled(model, dynamic=True)
    for x in images * 3:
        call(x)
    torch.testing.assert_close(list(map(call, images)), expected, rtol=0, atol=0)
    assert counted("weights_packed", call, torch.randn(7, 16, 12, 12))[1] == 0
