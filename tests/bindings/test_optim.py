"""Optimizers and schedules."""

import numpy as np
import pytest

import jute as jt
from jute import lr_scheduler, nn, optim

START, TARGET = np.float32([1, -2, 3]), np.float32([0.5, 0.5, -1])


def distance(weight, target=TARGET):
    return ((weight - target) ** 2).sum()


@pytest.mark.parametrize(
    "call",
    [
        "SGD(params, 0.1)",
        "SGD(params, 0.05, momentum=0.9, weight_decay=0.1)",
        "SGD(params, 0.05, momentum=0.9, nesterov=True)",
        "RMSprop(params, 0.01, alpha=0.9)",
        "RMSprop(params, 0.01, alpha=0.9, momentum=0.5, centered=True)",
        "Adagrad(params, 0.1, eps=0.1, initial_accumulator_value=0.5)",
        "Adam(params, 0.1, betas=(0.8, 0.9), weight_decay=0.1)",
        "AdamW(params, 0.1, eps=0.1, weight_decay=0.1)",
    ],
)
def test_steps_follow_pytorch(call):
    torch = pytest.importorskip("torch")
    ours, theirs = jt.array(START), torch.tensor(START, requires_grad=True)
    optimizer = eval(f"optim.{call}", {"optim": optim, "params": [ours]})
    reference = eval(f"optim.{call}", {"optim": torch.optim, "params": [theirs]})
    for _ in range(6):
        optimizer.step(distance(ours))
        reference.zero_grad()
        distance(theirs, torch.tensor(TARGET)).backward()
        reference.step()
    np.testing.assert_allclose(ours.numpy(), theirs.detach().numpy(), rtol=1e-5, atol=1e-6)


def test_where_jittor_differs_from_pytorch():
    weight = jt.array([1.0])
    optim.Adam([weight], 0.1).step(weight * 1e-8)
    assert weight.item() == pytest.approx(0.99693, abs=1e-5)
    weight = jt.array([1.0])
    optim.SGD([weight], 1, momentum=0.9, dampening=0.75).step(weight * 2)
    assert weight.item() == 0.5


def test_adan_gives_what_jittor_gives_and_clips():
    weight, values = jt.array([1.0]), []
    optimizer = nn.Adan([weight], 0.1, weight_decay=0.1)
    for _ in range(3):
        optimizer.step(weight * weight)
        values.append(weight.item())
    assert values == pytest.approx([0.89108908, 0.79217702, 0.69732469])
    clipping = optim.Adan([weight], max_grad_norm=0.5)
    clipping.step(weight * 3)
    assert clipping.find_grad(weight).item() == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        # Worked by hand from weights [1, 1], gradients [4, 0] and, where it is given, a first sum of 9.
        ("AdamW(params, 0.1, betas=(0.5, 0.75), bias_correction=False)", [1 - 0.1 * 2 / 2, 1]),
        ("RMSprop(params, 0.1, eps=5, alpha=0.75, eps_in_sqrt=True)", [1 - 0.1 * 4 / 3, 1]),
        ("Adagrad(params, 1, 0, 9, l1=0.5, l2=1)", [(1 - 4 / 5 - 0.5 / 5) / (1 + 1 / 5), (1 - 0.5 / 3) / (1 + 1 / 3)]),
        ("Adagrad(params, 1, 0, 9, l1=2, lazy=True)", [0, 1]),
        ("Ftrl(params, 1, l1=0.5, l2=1, initial_accumulator_value=9)", [(0.5 - (4 - 2)) / (5 + 2), 0]),
        ("Ftrl(params, 1, lr_power=-1, initial_accumulator_value=9, lazy=True)", [(16 - 4) / 25, 1]),
    ],
)
def test_one_step_of_what_pytorch_lacks(call, expected):
    weight = jt.ones(2, 1)
    eval(f"optim.{call}", {"optim": optim, "params": [weight]}).step(weight * [[4], [0]])
    assert weight.flatten().tolist() == pytest.approx(expected, abs=1e-6)


def test_named_inputs_get_a_gradient_but_no_update():
    weight, x, seen = jt.array([2.0]), jt.array([3.0]), []
    optimizer = nn.Optimizer([weight], 1, param_sync_iter=5)
    optimizer.set_input_into_param_group([x, "label"])
    optimizer.step(weight * x.clone().register_hook(lambda gradient: seen.append(gradient.item())))
    assert (seen, x.item(), weight.item(), optimizer.defaults["param_sync_iter"]) == ([2], 3, -1, 5)


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adam])
def test_mixed_precision_leaves_the_weights_wide(kind):
    weight = jt.array([1.0, 1.0])
    optimizer = kind([weight], 1e-5)
    with jt.flag_scope(auto_mixed_precision_level=5):
        optimizer.backward(weight * jt.array([1.0, 1.0]))
        optimizer.clip_grad_norm(10)
        optimizer.step()
    assert (weight.dtype, weight.tolist()) == ("float32", pytest.approx([0.99999] * 2))


def test_groups_fall_back_on_the_optimizer_and_stopped_parameters_stay():
    own, shared, stopped = jt.array([0.0]), jt.array([0.0]), jt.array([1.0]).stop_grad()
    optimizer = optim.SGD([{"params": [own], "lr": 2}, {"params": [shared, stopped]}], 5, weight_decay=1)
    optimizer.lr = 3
    optimizer.step(own + shared + stopped)
    assert (own.item(), shared.item(), stopped.item()) == (-2, -3, 1)


def test_gradients_add_up_and_can_be_read_after_the_step():
    weight = jt.array([0.0])
    optimizer = optim.SGD([weight], 1)
    with pytest.raises(RuntimeError, match="no gradients"):
        optimizer.step()
    optimizer.backward(weight * 2)
    optimizer.step(weight * 3)
    assert (weight.item(), weight.opt_grad(optimizer).item(), optimizer.n_step) == (-5, 5, 2)
    optimizer.step(weight * 1)
    optimizer.step()
    assert weight.item() == -7


@pytest.mark.parametrize(("norm_type", "expected"), [(2, [-0.6, -0.8]), (float("inf"), [-0.75, -1])])
def test_clipping_scales_by_the_joint_norm(norm_type, expected):
    first, second = jt.array([0.0]), jt.array([0.0])
    optimizer = optim.SGD([first, second], 1)
    optimizer.backward(first * 3 + second * 4)
    optimizer.clip_grad_norm(1, norm_type)
    optimizer.step()
    assert [first.item(), second.item()] == pytest.approx(expected, rel=1e-5)


def test_a_users_optimizer_keeps_no_history(counting):
    class Sign(optim.Optimizer):
        def step(self, loss):
            self.pre_step(loss)
            for group in self.param_groups:
                for param, gradient in zip(group["params"], group["grads"], strict=True):
                    param.update(param - self.lr * gradient.sign())
            self.post_step()

    weight = jt.array([5.0])
    optimizer = Sign([weight], 1)
    optimizer.step(weight * weight)
    with counting() as counted:
        for _ in range(3):
            optimizer.step(weight * weight)
    assert (weight.item(), counted["history_length"], counted["live_nodes"]) == (1, 0, 0)


def test_a_saved_state_resumes_and_a_misfit_changes_nothing(tmp_path):
    weight = jt.array(START)
    optimizer = optim.Adam([weight], 0.1)
    optimizer.step(distance(weight))
    jt.save(optimizer.state_dict(), tmp_path / "adam.pkl")
    twin = weight.detach()
    resumed = optim.Adam([twin], 99)
    resumed.load_state_dict(jt.load(tmp_path / "adam.pkl"))
    optimizer.step(distance(weight))
    resumed.step(distance(twin))
    assert twin.tolist() == weight.tolist()

    other = optim.Adam([jt.zeros(2)], 99)
    with pytest.raises(ValueError, match=r"\[3,\].*\[2,\]"):
        other.load_state_dict(optimizer.state_dict())
    assert (other.lr, other.n_step) == (99, 0)


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adam])
def test_from_its_third_step_a_loop_builds_no_plan_and_its_memory_is_flat(counting, kind):
    model = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm(32), nn.ReLU(), nn.Dropout(), nn.Linear(32, 4)).train()
    optimizer = kind(model.parameters(), 0.1)

    def step(number):
        optimizer.lr = 0.1 / (number + 1)
        scores = model(jt.array(np.random.randn(24, 16)))
        loss = nn.cross_entropy_loss(scores, jt.array(np.random.randint(4, size=24)))
        optimizer.step(loss)
        return scores, loss

    held = [step(number) for number in range(2)][-1]
    with counting() as counted:
        for number in range(2, 12):
            held = step(number)
    assert np.isfinite(held[1].item())
    for name in ("plans_built", "kernels_compiled", "live_bytes", "live_nodes", "history_length"):
        assert counted[name] == 0, name


def test_an_update_takes_a_few_launches_and_no_new_memory(run_python):
    source = """
        import numpy as np
        import jute as jt

        weights = [jt.array(np.ones(50_000 + size)) for size in range(40)]
        optimizer = jt.optim.Adam(weights, 0.1)
        optimizer.step(sum((weight * weight).sum() for weight in weights[:]))
        before = jt.stats()
        optimizer.step()
        after = jt.stats()
        assert after["kernels_launched"] - before["kernels_launched"] <= 3, (before, after)
        assert after["peak_bytes"] < 1.1 * 4 * sum(weight.nbytes for weight in weights), (before, after)
    """
    run_python(source)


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
    torch = pytest.importorskip("torch")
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
