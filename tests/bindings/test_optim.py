"""Optimizers."""

import numpy as np
import pytest
import torch

import jute as jt
from jute import nn, optim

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


@pytest.mark.parametrize("call", ["clip_grad_norm_(p, 1)", "clip_grad_norm_(p, 2, 'inf')", "clip_grad_value_(p, 2.5)"])
def test_utils_clip_the_gradients_that_any_optimizer_holds(call):
    slopes = [[3.0, -4.0], [2.0], [9.0]]
    params, tensors = [jt.zeros(len(s)) for s in slopes], [torch.zeros(len(s), requires_grad=True) for s in slopes]
    optimizers = optim.SGD(params[:1], 1), optim.SGD(params[1:], 1)
    for optimizer in optimizers:
        optimizer.backward(sum((param * slope).sum() for param, slope in zip(params, slopes, strict=True)), True)
    for tensor, slope in zip(tensors, slopes, strict=True):
        tensor.grad = torch.tensor(slope)
    norm, expected = (
        eval(f"utils.{call}", {"utils": lib.nn.utils, "p": p[:2]}) for lib, p in ((jt, params), (torch, tensors))
    )
    assert norm is expected is None or norm.item() == pytest.approx(expected.item())
    for optimizer in optimizers:
        optimizer.step()
    np.testing.assert_allclose(-jt.concat(params).numpy(), torch.cat([tensor.grad for tensor in tensors]), rtol=1e-6)
    with pytest.warns(UserWarning, match="no new gradients"):
        eval(f"utils.{call}", {"utils": nn.utils, "p": params})


def test_clipping_can_refuse_a_norm_that_is_not_finite():
    weight = jt.zeros(1)
    optimizer = optim.SGD([weight], 1)
    optimizer.backward(weight * float("inf"))
    with pytest.raises(RuntimeError, match="norm is inf"):
        nn.utils.clip_grad_norm_(weight, 1, error_if_nonfinite=True)
    with pytest.raises(TypeError, match="got a SGD"):
        nn.utils.clip_grad_norm_(optimizer, 1)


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


KINDS = {
    "Optimizer": optim.Optimizer,
    "SGD": lambda params, rate: optim.SGD(params, rate, momentum=0.9, weight_decay=0.01),
    "RMSprop": lambda params, rate: optim.RMSprop(params, rate, momentum=0.5, centered=True),
    **{kind.__name__: kind for kind in (optim.Adam, optim.AdamW, optim.Adan, optim.Adagrad, optim.Ftrl)},
}
each_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
each_half = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


@each_kind
@each_half
def test_16_bit_weights_follow_float32_ones(make, dtype):
    # Their squares underflow and overflow float16, and single updates are too small to change a weight.
    slopes = [0, 2**-14, 1, 512]
    half, wide = jt.ones(4, dtype=dtype), jt.ones(4)
    optimizer = make([wide, half], 2e-4)
    for _ in range(40):
        optimizer.step((half * jt.array(slopes, dtype)).sum().float32() + (wide * slopes).sum())
    assert half.dtype == dtype
    assert half.tolist() == wide.cast(dtype).tolist() != [1] * 4


def test_a_write_to_a_16_bit_weight_is_kept():
    weight = jt.ones(2, dtype="float16")
    optimizer = optim.SGD([weight], 2**-12)
    optimizer.step(weight)
    weight[0] = 0
    optimizer.step(weight)
    assert weight.tolist() == [-(2**-12), 1 - 2**-11]


@each_half
def test_16_bit_gradients_add_up_and_are_clipped_in_float32(dtype):
    weight = jt.zeros(2, dtype=dtype)
    optimizer = optim.SGD([weight], 1)
    for _ in range(300):
        optimizer.backward(weight * jt.array([384, 512], dtype))
    assert weight.opt_grad(optimizer).tolist() == [384 * 300, 512 * 300]
    optimizer.clip_grad_norm(5)
    optimizer.step()
    assert (weight.dtype, weight.tolist()) == (dtype, [-3, -4])


def test_a_users_optimizer_keeps_16_bit_weights_16_bit():
    weight = jt.zeros(2, dtype="float16")
    optimizer = optim.Optimizer([weight], 1)
    optimizer.backward(weight)
    optimizer.pre_step(weight)
    weight.update(weight - weight.opt_grad(optimizer))
    optimizer.post_step()
    assert (weight.dtype, weight.tolist()) == ("float16", [-2, -2])


def test_state_follows_a_model_that_is_cast():
    layer = nn.Linear(2, 2).float64()
    optimizer = optim.Adam(layer.parameters(), 0.1)
    for dtype in "float64", "float32", "float16", "float32":
        before = getattr(layer, dtype)().bias.numpy()
        optimizer.step(layer.bias.sum() + layer.weight.sum())
        assert layer.bias.dtype == dtype
        np.testing.assert_allclose(layer.bias.numpy(), before - 0.1, atol=1e-3)


def test_clipping_keeps_the_direction_of_a_huge_gradient():
    weight = jt.zeros(2)
    optimizer = optim.SGD([weight], 1)
    optimizer.backward(weight * [3e30, 4e30])
    optimizer.clip_grad_norm(5)
    optimizer.step()
    assert weight.tolist() == pytest.approx([-3, -4])


@each_kind
@pytest.mark.parametrize("way", ["unfrozen", "new group", "appended"])
def test_a_late_parameter_starts_as_in_a_new_optimizer(make, way):
    early, late, alone = jt.array(START), jt.array(START).stop_grad(), jt.array(START)
    optimizer, fresh = make([early, late] if way == "unfrozen" else [early], 0.01), make([alone], 0.01)
    for _ in range(20):
        optimizer.step(distance(early))
    late.start_grad()
    if way == "new group":
        optimizer.add_param_group({"params": [late]})
    elif way == "appended":
        optimizer.param_groups[0]["params"].append(late)
    for _ in range(2):
        optimizer.step(distance(early) + distance(late))
        fresh.step(distance(alone))
    assert late.tolist() == alone.tolist()


@each_kind
def test_accumulating_is_one_step_on_the_sum(make):
    parts, whole = jt.array(START), jt.array(START)
    accumulating, plain = make([parts], 0.1), make([whole], 0.1)
    for _ in range(3):
        accumulating.backward(distance(parts) / 2)
        accumulating.step(distance(parts) / 2)
        plain.step(distance(whole))
    assert parts.tolist() == whole.tolist()


@pytest.mark.parametrize("then_backward", [False, True])
def test_a_gradient_from_before_freezing_is_not_used_again(then_backward):
    first, second = jt.zeros(1), jt.zeros(1)
    optimizer = optim.SGD([first, second], 1)
    optimizer.step(first + second * 100)
    optimizer.backward(first + second.stop_grad())
    second.start_grad()
    optimizer.step(first + second if then_backward else None)
    assert second.item() == -100 - then_backward


def test_gradients_can_be_set_by_hand():
    weight = jt.zeros(1)
    optimizer = optim.Adam([weight], 1)
    optimizer.param_groups[0]["grads"] = [jt.ones(1)]
    optimizer.step()
    assert weight.item() == pytest.approx(-1)


def test_a_parameter_is_updated_once():
    weight = jt.zeros(1)
    optim.SGD([weight, weight], 1).step(weight * 1)
    assert weight.item() == -1
    with pytest.raises(ValueError, match="in two groups"):
        optim.SGD([{"params": [weight]}, {"params": [weight], "lr": 2}], 1)


def test_calls_that_do_nothing_say_so():
    layer = nn.Linear(1, 1).eval()
    optimizer = optim.SGD(layer.parameters(), 1)
    with pytest.warns(UserWarning, match="every parameter is frozen"):
        optimizer.step(layer(jt.ones(1, 1)))
    with pytest.warns(UserWarning, match="nothing is clipped"):
        optimizer.clip_grad_norm(1)


def converted(value, convert):
    if isinstance(value, dict):
        return {key: converted(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [converted(item, convert) for item in value]
    return convert(value.numpy()) if isinstance(value, jt.Var) else value


@pytest.mark.parametrize("form", ["ndarray", "list", "torch", "file"])
@pytest.mark.parametrize("dtypes", [["float64"], ["float32", "bfloat16"]])
def test_a_state_resumes_exactly_in_the_middle_of_a_sum(form, dtypes, tmp_path):
    def loss(weights):
        return sum((weight * weight).sum().float64() for weight in weights)

    weights = [jt.array([0.1, 0.7], dtype) for dtype in dtypes]
    optimizer = optim.Adam(weights, 0.001)
    optimizer.step(loss(weights))
    optimizer.backward(loss(weights))
    if form == "file":
        jt.save(optimizer.state_dict(), tmp_path / "adam.pth")
        state = jt.load(tmp_path / "adam.pth")
    else:
        convert = {"ndarray": np.array, "list": np.ndarray.tolist}.get(form) or torch.tensor
        state = converted(optimizer.state_dict(), convert)
    twins = [weight.detach() for weight in weights]
    resumed = optim.Adam(twins, 99)
    resumed.load_state_dict(state)
    for _ in range(5):
        optimizer.step(loss(weights))
        resumed.step(loss(twins))
        assert [(twin.dtype, twin.tolist()) for twin in twins] == [(own.dtype, own.tolist()) for own in weights]


def test_the_state_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="another kind of optimizer"):
        optim.Adam([jt.ones(1)], 1).load_state_dict(optim.SGD([jt.ones(1)], 1).state_dict())


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_unequal_counts_build_no_plan(counting, dtype):
    weights = [jt.ones(8, dtype=dtype) for _ in range(3)]
    optimizer = optim.Adam(weights, 0.01)

    def steps(count):
        for _ in range(count):
            optimizer.step(sum(weight.sqr().sum() for weight in weights))

    steps(3)
    weights[1].stop_grad()
    steps(3)
    weights[1].start_grad()
    steps(1)
    with counting() as counted:
        steps(5)
    assert [counted[name] for name in ("plans_built", "kernels_compiled", "live_bytes", "live_nodes")] == [0] * 4
