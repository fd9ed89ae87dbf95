"""Schedules for the learning rate."""

import math

import numpy as np
import pytest
import torch

import jute as jt
from jute import lr_scheduler, nn, optim


@pytest.mark.parametrize(
    ("make", "rates"),
    [
        (lambda optimizer: lr_scheduler.ExponentialLR(optimizer, 0.1), [1, 0.1, 0.01]),
        (lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [2]), [1, 1, 0.1]),
        (lambda optimizer: lr_scheduler.StepLR(optimizer, 2), [1, 0.1, 0.1]),
        (lambda optimizer: lr_scheduler.StepLR(optimizer, 1), [1, 0.1, 0.01]),
        (lambda optimizer: lr_scheduler.CosineAnnealingLR(optimizer, 2), [1, 0.5, 0]),
        (lambda optimizer: optim.LambdaLR(optimizer, lambda epoch: 1 / (1 + epoch)), [1 / 2, 1 / 3, 1 / 4]),
    ],
)
def test_schedules_reach_every_group(make, rates):
    groups = [{"params": [jt.array([0.0])]}, {"params": [jt.array([0.0])], "lr": 2}]
    optimizer = optim.SGD(groups, 1)
    schedule = make(optimizer)
    for rate in rates:
        schedule.step()
        assert [group.get("lr", optimizer.lr) for group in groups] == pytest.approx([rate, 2 * rate])


@pytest.mark.parametrize("mode", ["min", "max"])
def test_reducing_on_a_plateau_follows_pytorch(mode):
    ours, theirs = optim.SGD([jt.array([0.0])], 1), torch.optim.SGD([torch.zeros(1)], 1)
    options = {"mode": mode, "patience": 1, "cooldown": 1, "threshold": 0.1, "factor": 0.5, "min_lr": 0.1}
    schedules = (
        lr_scheduler.ReduceLROnPlateau(ours, **options),
        torch.optim.lr_scheduler.ReduceLROnPlateau(theirs, **options),
    )
    for metric in np.random.default_rng(0).random(30):
        for schedule in schedules:
            schedule.step(metric)
        assert ours.lr == theirs.param_groups[0]["lr"]


def test_a_schedule_of_the_users_reaches_an_added_group():
    class Halving(nn.LRScheduler):
        def get_lr(self):
            return [rate / 2**self.last_epoch for rate in self.base_lrs]

    first, added = jt.array([0.0]), jt.array([0.0])
    optimizer = optim.RMSprop([first], 1, alpha=0)
    optimizer.add_param_group({"params": [added], "lr": 4, "momentum": 0.5})
    schedule = Halving(optimizer)
    schedule.step()
    for _ in range(2):
        optimizer.step(first + added)
    assert (schedule.get_last_lr(), first.item(), added.item()) == ([0.5, 2], -1, -5)


def two_groups():
    return optim.SGD([{"params": [jt.ones(1)]}, {"params": [jt.ones(1)], "lr": 2.0}], 1.0)


def rates_of(optimizer):
    return [group.get("lr", optimizer.lr) for group in optimizer.param_groups]


def advance(*schedules):
    for schedule in schedules:
        schedule.step(*[1.0] * isinstance(schedule, lr_scheduler.ReduceLROnPlateau))


SCHEDULES = {
    "exponential": lambda optimizer, **more: lr_scheduler.ExponentialLR(optimizer, 0.9, **more),
    "step": lambda optimizer, **more: lr_scheduler.StepLR(optimizer, 3, 0.5, **more),
    "multistep": lambda optimizer, **more: lr_scheduler.MultiStepLR(optimizer, [2, 7], **more),
    "cosine": lambda optimizer, **more: lr_scheduler.CosineAnnealingLR(optimizer, 10, **more),
    "lambda": lambda optimizer, **more: optim.LambdaLR(optimizer, lambda epoch: epoch / 4, **more),
    "plateau": lambda optimizer: lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=2),
}


@pytest.mark.parametrize("eta_min", [0, 0.25])
@pytest.mark.parametrize("stop", [1, 7, 10, 11, 12, 21, 31])
def test_a_resumed_cosine_stays_on_its_curve(stop, eta_min):
    optimizer = two_groups()
    schedule = lr_scheduler.CosineAnnealingLR(optimizer, 10, eta_min)
    for epoch in range(35):
        if epoch == stop:
            state, optimizer = optimizer.state_dict(), two_groups()
            optimizer.load_state_dict(state)
            schedule = lr_scheduler.CosineAnnealingLR(optimizer, 10, eta_min, schedule.last_epoch)
        schedule.step()
        height = (1 + math.cos(math.pi * epoch / 10)) / 2
        assert rates_of(optimizer) == pytest.approx([eta_min + (first - eta_min) * height for first in (1, 2)])


@pytest.mark.parametrize("name", ["exponential", "step", "multistep", "cosine", "lambda"])
def test_a_schedule_resumes_from_last_epoch(name):
    first, second = two_groups(), two_groups()
    schedule = SCHEDULES[name](first)
    advance(*[schedule] * 5)
    second.load_state_dict(first.state_dict())
    # LambdaLR takes a step as it is built.
    resumed = SCHEDULES[name](second, last_epoch=schedule.last_epoch - (name == "lambda"))
    for _ in range(5):
        advance(schedule, resumed)
        assert rates_of(second) == rates_of(first)


@pytest.mark.parametrize("name", SCHEDULES)
@pytest.mark.parametrize("optimizer_loads", ["before", "after", "never"])
def test_schedules_resume_from_their_states(name, optimizer_loads, tmp_path):
    first, second, makers = two_groups(), two_groups(), (SCHEDULES[name], SCHEDULES["step"])
    schedules = [make(first) for make in makers]
    advance(*schedules * 5)
    jt.save([part.state_dict() for part in (first, *schedules)], tmp_path / "run.pkl")
    optimizer_state, *states = jt.load(tmp_path / "run.pkl")
    if optimizer_loads == "before":
        second.load_state_dict(optimizer_state)
    resumed = [make(second) for make in makers]
    for schedule, state in zip(resumed, states, strict=True):
        schedule.load_state_dict(state)
    if optimizer_loads == "after":
        second.load_state_dict(optimizer_state)
    for _ in range(8):
        assert rates_of(second) == rates_of(first)
        advance(*schedules, *resumed)


@pytest.mark.parametrize(("one", "other"), [(a, b) for a in SCHEDULES for b in SCHEDULES if not a == b == "lambda"])
def test_two_schedules_multiply(one, other):
    both, first, second = two_groups(), two_groups(), two_groups()
    schedules = SCHEDULES[one](both), SCHEDULES[other](both), SCHEDULES[one](first), SCHEDULES[other](second)
    for _ in range(9):
        advance(*schedules)
        factor = rates_of(first)[0] * rates_of(second)[0]
        assert rates_of(both) == pytest.approx([factor, 2 * factor])


@pytest.mark.parametrize("name", [name for name in SCHEDULES if name != "lambda"])
def test_a_rate_that_is_set_by_hand_is_kept(name):
    changed, plain = two_groups(), two_groups()
    schedules = SCHEDULES[name](changed), SCHEDULES[name](plain)
    advance(*schedules * 2)
    changed.lr *= 0.1
    advance(*schedules * 3)
    assert rates_of(changed) == pytest.approx([plain.lr * 0.1, rates_of(plain)[1]])


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_reaches_a_group_that_is_added_later(name):
    optimizer = two_groups()
    schedule = SCHEDULES[name](optimizer)
    optimizer.add_param_group({"params": [jt.ones(1)], "lr": 3.0})
    advance(*[schedule] * 5)
    rates = rates_of(optimizer)
    assert rates[2] == pytest.approx(3 * rates[0]) != 3


@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_negative_metric_has_plateaus_too(mode):
    optimizer = two_groups()
    schedule = lr_scheduler.ReduceLROnPlateau(optimizer, mode, patience=1)
    for _ in range(3):
        schedule.step(-5.0)
    assert optimizer.lr == pytest.approx(0.1)
