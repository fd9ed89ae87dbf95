"""A captured function gives what plain code gives, and replays with no recording."""

import copy
import dataclasses
import enum
import gc
import math
import random
import threading
import time
import weakref
from collections import namedtuple

import numpy as np
import pytest

import jute as jt
from jute import nn

ROWS = np.random.default_rng(0).normal(size=(8, 6)).astype(np.float32)
temperature = 1.0


def rows(shift=0):
    return jt.array(ROWS + shift)


def recorded_by(action):
    before = jt.stats()["ops_recorded"]
    result = action()
    return result, jt.stats()["ops_recorded"] - before


def replayed(function, *args, **kwargs):
    result, recorded = recorded_by(lambda: function(*args, **kwargs))
    assert recorded == 0
    return result


def close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), rtol=2e-5, atol=1e-6)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_the_second_call_runs_no_python(is_stopped, capsys):
    @jt.capture
    def function(x):
        print("traced")
        return jt.tanh(x * 2 + jt.array([1.0] * 6)).sum(1)

    for shift in range(4):
        x = rows(shift).stop_grad() if is_stopped else rows(shift)
        result = replayed(function, x) if shift else function(x)
        close(result, np.tanh((ROWS + shift) * 2 + 1).sum(1))
        assert result.requires_grad
    assert capsys.readouterr().out == "traced\n"


def test_nests_keep_their_form():
    pair = namedtuple("pair", "low high")

    @dataclasses.dataclass
    class Batch:
        x: jt.Var
        name: str

    @jt.capture
    def function(batch, extra, *, scale):
        y = batch.x * scale + extra["shift"][0]
        return {
            "range": pair(y.min(), y.max()),
            "all": [y, y, batch.x],
            "rest": (Batch(-y, batch.name), None, scale / 2),
        }

    for shift in range(3):
        x = rows(shift)
        result = function(Batch(x, "a"), {"shift": [0.5 * shift]}, scale=2.0 + shift)
        y = (ROWS + shift) * (2 + shift) + 0.5 * shift
        close(result["range"].high, y.max())
        assert result["all"][0] is result["all"][1] and result["all"][2] is x
        close(result["rest"][0].x, -y)
        assert result["rest"][1:] == (None, 1 + shift / 2) and type(result["rest"][2]) is float
    replayed(function, Batch(rows(), "a"), {"shift": [9.0]}, scale=7.0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
def test_a_new_float_records_nothing_and_promotes_like_a_number(dtype):
    def function(x, rate):
        return jt.maximum(x * (1 - rate) + rate * x, rate) + jt.array(rate) * jt.full([6], rate)

    captured, x = jt.capture(function), jt.array(ROWS * 4).cast(dtype).sync()
    captured(x, 0.25)
    for rate in 0.3, -0.0, 1e3 / 7:
        result, expected = replayed(captured, x, rate), function(x, rate)
        assert result.dtype == expected.dtype
        np.testing.assert_array_equal(result.numpy(), expected.numpy())


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: x * math.sin(a),
        lambda x, a: x + 1 if a > 1 else x - 1,
        lambda x, a: x.abs() ** a,
        lambda x, a: nn.leaky_relu(x, a),
        lambda x, a: x[: int(a) + 1],
        lambda x, a: x * float(np.exp(a)) * len(f"{a}"),
        lambda x, a: nn.softmax(x @ x.transpose() * a, -1) @ x,
        lambda x, a: x.int32() + jt.full([6], a * 4, "int32"),
    ],
)
def test_a_float_that_is_looked_at_is_never_frozen(function):
    captured = jt.capture(function)
    for a in 0.5, 0.5, 2.0, 0.75, 2.0, 0.5:
        close(captured(rows(), a), function(rows(), a))


def test_shapes_dtypes_and_settings_get_traces_of_their_own():
    mode = enum.Enum("mode", "ADD NEGATE")

    def function(x, axis, how):
        return x.sum(axis) + 1 if how is mode.ADD else -x.sum(axis)

    captured = jt.capture(function)
    inputs = rows(), rows()[:3].detach().sync(), rows().float64().detach().sync()
    cases = [(x, axis, how) for x in inputs for axis in (0, 1) for how in mode]
    for case in cases:
        captured(*case)
    for case in cases:
        close(replayed(captured, *case), function(*case))


def test_the_cache_is_bounded_and_a_function_that_never_replays_says_so():
    captured = jt.capture(lambda x, count: x + count)
    with pytest.warns(RuntimeWarning, match="each call has new shapes, integers"):
        for count in range(50):
            close(captured(rows(), count), ROWS + count)
    assert recorded_by(lambda: captured(rows(), 0))[1] > 0
    replayed(captured, rows(), 39)


def test_variables_that_change_between_calls_take_effect(monkeypatch):
    bias, table, options = jt.zeros(6), np.ones(6, np.float32), {"gain": 1}

    class Scaler:
        factor = 2

        def __call__(self, x):
            return x * self.factor * options["gain"]

    scaler = Scaler()

    def function(x):
        return scaler(x) / temperature + bias + jt.array(table)

    captured = jt.capture(function)

    def check():
        captured(rows())
        close(replayed(captured, rows(1)), function(rows(1)))

    check()
    bias.assign(jt.ones(6))
    check()
    bias = jt.full([6], 3.0)
    check()
    table[2] = 5
    check()
    options["gain"] = 3
    check()
    Scaler.factor = 4
    check()
    scaler.factor = 5
    check()
    monkeypatch.setitem(globals(), "temperature", 0.5)
    check()
    monkeypatch.setitem(globals(), "temperature", 0.25)
    close(replayed(captured, rows()), function(rows()))


def make_model():
    jt.set_global_seed(1)
    return nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, 3))


OPTIMIZERS = {
    "SGD": lambda params: jt.optim.SGD(params, 0.1, momentum=0.9, weight_decay=0.01),
    "Adam": lambda params: jt.optim.Adam(params, 0.01, eps=1e-3),
    "AdamW": lambda params: jt.optim.AdamW([{"params": params, "lr": 0.01}], 1.0, eps=1e-3, weight_decay=0.1),
    "Adan": lambda params: jt.optim.Adan(params, 0.01, eps=1e-3, max_grad_norm=0.5),
    "RMSprop": lambda params: jt.optim.RMSprop(params, 0.01, eps=1e-3),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_training_step_advances_as_plain_code_does(name):
    def train(wrap):
        model = make_model()
        optimizer = OPTIMIZERS[name](model.parameters())
        schedule = jt.lr_scheduler.ExponentialLR(optimizer, 0.9)
        schedule.step()  # Its first step changes nothing.
        first_weights = {key: value.numpy() for key, value in model.state_dict().items()}

        @wrap
        def step(x, labels):
            loss = nn.cross_entropy_loss(model(x), labels)
            if model.is_training():
                optimizer.step(loss)
            return loss

        losses, recorded = [], []
        for number in range(12):
            if number == 6:
                model.load_state_dict(first_weights)
            model.train(number not in (8, 9))
            x, labels = rows(number), jt.array(np.arange(8) % 3)
            loss, count = recorded_by(lambda x=x, labels=labels: step(x, labels))
            losses.append(loss.item())
            recorded.append(count)
            schedule.step()
        counts = optimizer.n_step, optimizer.param_groups[0]["update_counts"]
        assert type(optimizer.n_step) is int and type(optimizer.lr) is float
        return [losses, *model.state_dict().values(), jt.rand(4).numpy()], counts, recorded

    expected, expected_counts, _ = train(lambda function: function)
    actual, counts, recorded = train(jt.capture)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=1e-3, atol=1e-4)
    assert counts == expected_counts
    assert [number for number, count in enumerate(recorded) if count] == [0, 1, 8]


def test_a_replayed_step_with_a_bad_label_changes_nothing():
    model = nn.Embedding(5, 3)
    optimizer = jt.optim.Adam(model.parameters(), 0.1)
    step = jt.capture(lambda ids: optimizer.step(model(ids).sqr().sum()))
    for _ in range(3):
        step(jt.array([1, 2]))
    weight, mean = model.weight.numpy(), optimizer.param_groups[0]["m"][0].numpy()
    with pytest.raises(IndexError, match="index 7"):
        step(jt.array([1, 7]))
    np.testing.assert_array_equal(model.weight.numpy(), weight)
    np.testing.assert_array_equal(optimizer.param_groups[0]["m"][0].numpy(), mean)
    assert optimizer.n_step == 3
    replayed(step, jt.array([1, 2]))
    assert (model.weight.numpy()[1] != weight[1]).all()


def test_a_bad_index_names_its_line_and_spoils_only_its_dependants():
    function = jt.capture(lambda x, ids: (x[ids], x + 1))
    with jt.no_grad():
        function(rows(), jt.array([1]))
        picked, other = function(rows(), jt.array([8]))
        with pytest.raises(IndexError, match=r"test_capture.py:\d+: index 8"):
            picked.numpy()
    close(other, ROWS + 1)


def test_writes_assignments_and_counters_are_repeated():
    class Cell:
        def __init__(self):
            self.state, self.total, self.steps = (jt.zeros(6), jt.ones(6)), jt.zeros(6).stop_grad(), 0

        def step(self, x):
            self.steps += 1
            self.state = self.state[1], self.state[0] + x[0] * (2 if self.steps % 4 == 0 else 1)
            self.total += x[1]
            x[2] = 0
            return self.steps

    class CapturedCell(Cell):
        step = jt.capture(Cell.step)

    plain, captured, recorded = Cell(), CapturedCell(), []
    with jt.no_grad():
        for shift in range(12):
            x, y = rows(shift), rows(shift)
            steps, count = recorded_by(lambda y=y: captured.step(y))
            recorded.append(count)
            assert steps == plain.step(x) == captured.steps
            for ours, theirs in zip((y, captured.total, *captured.state), (x, plain.total, *plain.state), strict=True):
                close(ours, theirs)
    assert not any(recorded[5:])


def test_a_variable_that_the_function_makes_is_kept_current():
    class Store:
        pass

    def to_global(x):
        global latest
        latest = x * 2

    def to_cell(x):
        nonlocal enclosed
        enclosed = x * 2

    def to_class(x):
        Store.value = x * 2

    def to_itself(x):
        to_itself.value = x * 2

    functions = [jt.capture(function) for function in (to_global, to_cell, to_class, to_itself)]
    for shift in range(4):
        for function in functions:
            function(rows(shift))
        for value in latest, enclosed, Store.value, to_itself.value:  # noqa: F821
            close(value, (ROWS + shift) * 2)
    enclosed = None


def test_one_tensor_in_two_places_is_told_from_two():
    def function(a, b):
        a += 1
        return b * 2

    captured = jt.capture(function)
    for is_same in False, True, False, True:
        x = rows()
        close(captured(x, x if is_same else x.clone()), (ROWS + is_same) * 2)


def test_a_write_to_a_view_reaches_its_base():
    captured = jt.capture(lambda row: row.__setitem__(0, 9))
    captured(jt.ones(6))
    base = rows()
    captured(base[1])
    assert base[1, 0].item() == 9


def test_shared_memory_is_read_at_each_call():
    array = ROWS.copy()
    x, function = jt.from_numpy(array), jt.capture(lambda x: (x[1] * 2, x.reshape(-1)))
    for scope in jt.no_grad, jt.enable_grad:
        for _ in range(3):
            with scope():
                expected, (row, flat) = array.copy(), function(x)
            array += 1
            close(row, expected[1] * 2)
            close(flat, expected.ravel())


def test_random_values_go_on_as_in_plain_code():
    def draws(wrap):
        jt.set_global_seed(3)
        function = wrap(lambda x: (jt.rand(3), x + jt.randn(6))[1])
        with jt.no_grad():
            return [function(rows()).numpy() for _ in range(3)] + [jt.rand(3).numpy()]

    for ours, theirs in zip(draws(jt.capture), draws(lambda function: function), strict=True):
        np.testing.assert_array_equal(ours, theirs)


class Twice(jt.Function):
    def execute(self, x):
        return x + 0

    def grad(self, dout):
        return dout * 2


def squared_by_code(x):
    loop = "for (int i = 0; i < in0->num; i++) out0_p[i] = "
    return jt.code(
        x.shape, x.dtype, [x], cpu_src=loop + "in0_p[i] * in0_p[i];", cpu_grad_src=[loop + "2 * in0_p[i] * dout_p[i];"]
    )


@pytest.mark.filterwarnings("ignore:capture")
@pytest.mark.parametrize(
    "body",
    [
        lambda x, w: nn.softmax(x @ w, 1) * x[:, 1:4].exp(),
        lambda x, w: (x[:, :, None] * w[None]).sum(1).tanh(),
        lambda x, w: jt.linalg.inv(w.transpose() @ w + jt.init.eye(3)) * x.sum(),
        lambda x, w: squared_by_code(x) @ w,
        lambda x, w: Twice.apply(x).sqr() @ w,
        lambda x, w: jt.grad((x @ w).sin().sum(), x) * x.detach(),
    ],
)
def test_gradients_pass_through(body):
    w = jt.array(ROWS[:6, :3])
    captured = jt.capture(lambda x: body(x, w))
    for shift in range(3):
        source = rows(shift / 4)
        ours, theirs = (jt.grad(f(source * 0.5).sqr().sum(), [source, w]) for f in (captured, lambda x: body(x, w)))
        for actual, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-4, atol=1e-4)


def test_second_derivatives_pass_through_a_replay():
    cube = jt.capture(lambda x: x * x * x)
    cube(rows())
    x = rows(1)
    close(jt.grad(jt.grad(replayed(cube, x), x), x), 6 * (ROWS + 1))


def test_a_gradient_inside_follows_a_path_from_outside():
    w = jt.ones(6)
    slope = jt.capture(lambda x: jt.grad((x * w).sum(), w))
    for _ in range(2):
        close(slope(jt.array(ROWS[0])), ROWS[0])
    close(slope(w + 1), np.full(6, 3))


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x + 1 if x.sum() > 0 else x,
        lambda x: x * x.max().item(),
        lambda x: jt.array(x.numpy()),
        lambda x: x.data,
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x * jt.rand(1).item(),
        lambda x: print(x),
    ],
)
def test_reading_a_value_raises_with_the_line(read):
    with pytest.raises(RuntimeError, match=rf"test_capture.py:{read.__code__.co_firstlineno}: .* inside a captured"):
        jt.capture(read)(rows())
    close(rows().sum().item(), ROWS.sum())


def test_a_constant_may_be_read():
    function = jt.capture(lambda x: x * jt.arange(4).sum().item())
    function(rows())
    close(replayed(function, rows(1)), (ROWS + 1) * 6)


def unrepeatable_functions():
    numbers, generator = iter(range(100)), np.random.default_rng(0)
    return {
        "draws from `random`": lambda x: x + random.random(),
        "draws from `numpy.random`": lambda x: x + np.random.rand(),
        "draws from `.*generator": lambda x: x + generator.random(),
        "range_iterator": lambda x: x + next(numbers),
        "calls `time_ns`": lambda x: x + time.time_ns() % 997,
    }


@pytest.mark.parametrize("reason", unrepeatable_functions())
def test_what_cannot_be_replayed_runs_as_plain_code(reason):
    function = jt.capture(unrepeatable_functions()[reason])
    with pytest.warns(RuntimeWarning, match=reason):
        results = {function(jt.zeros(1)).item() for _ in range(8)}
    assert len(results) > 4


def test_a_list_of_results_loses_none():
    losses = []
    function = jt.capture(lambda x: losses.append(x.sum()))
    with pytest.warns(RuntimeWarning, match="losses"):
        for shift in range(5):
            function(rows(shift))
    close([loss.item() for loss in losses], [(ROWS + shift).sum() for shift in range(5)])


@pytest.mark.filterwarnings("ignore:capture")
def test_counts_and_logs_that_the_function_never_reads_lose_nothing():
    count, totals, log = 0, {"calls": 0}, []

    @jt.capture
    def counting(x):
        nonlocal count
        count += 1
        totals["calls"] += 2
        return x + 1

    logging = jt.capture(lambda x: log.append("step"))
    for _ in range(5):
        counting(rows())
        logging(rows())
    replayed(counting, rows())
    assert (count, totals, log) == (6, {"calls": 12}, ["step"] * 5)


@pytest.mark.filterwarnings("ignore:capture")
@pytest.mark.parametrize("make", [jt.array, lambda rows: jt.numpy.array(rows)])
def test_a_write_to_a_returned_view_reaches_its_base(make):
    row_of = jt.capture(lambda x: x[1])
    for _ in range(3):
        base = make(ROWS)
        row_of(base)[0] = 9
        assert base[1, 0].item() == 9


def test_a_count_that_other_code_reads_goes_on():
    count = 0

    def scale():
        return 1.0 if count < 5 else 2.0

    @jt.capture
    def function(x):
        nonlocal count
        count += 1
        return x * scale()

    assert [function(jt.ones(1)).item() for _ in range(8)] == [1] * 4 + [2] * 4
    assert count == 8


def test_a_function_that_calls_pytorch_or_reaches_a_masked_array_gives_its_results():
    import torch

    masked = np.ma.masked

    def function(x):
        return x + len(torch.nn.functional.relu(torch.ones(2, 3))) + (masked is None)

    captured = jt.capture(function)
    for shift in range(2):
        close(captured(rows(shift)), ROWS + shift + 2)


def test_an_exception_leaves_no_stand_in():
    settings = {"rate": 0.5}

    def function(x, settings):
        raise KeyError(settings["rate"])

    with pytest.raises(KeyError):
        jt.capture(function)(rows(), settings)
    assert type(settings["rate"]) is float


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="expected a function"):
        jt.capture(3)
    with pytest.raises(TypeError, match=r"args\[0\] is an ndarray"):
        jt.capture(jt.array)(ROWS)


def test_captured_functions_nest():
    inner = jt.capture(lambda x, a: x * a)
    outer = jt.capture(lambda x, a: inner(x, a + 1) + 1)
    outer(rows(), 1.0)
    inner(rows(), 5.0)
    close(replayed(outer, rows(), 2.0), ROWS * 3 + 1)


def test_a_module_that_holds_its_captured_method_is_copied_and_freed():
    model = nn.Linear(6, 2)
    model.fast = jt.capture(model.execute)
    for _ in range(2):
        model.fast(rows())
    twin = copy.deepcopy(model)
    twin.weight.assign(twin.weight * 0)
    close(twin.fast(rows()), twin(rows()))
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_threads_share_one_captured_function():
    model = make_model().eval()
    function, wrong = jt.capture(model), []
    with jt.no_grad():
        expected = [model(rows(shift)).numpy() for shift in range(4)]

    @jt.no_grad()
    def serve(shift):
        for _ in range(100):
            if not np.allclose(function(rows(shift)).numpy(), expected[shift], atol=1e-5):
                wrong.append(shift)

    threads = [threading.Thread(target=serve, args=(shift,)) for shift in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong


def test_a_training_step_replays_on_a_gpu(matches_cpu):
    def program():
        model = make_model()
        optimizer = jt.optim.SGD(model.parameters(), 0.1)
        step = jt.capture(lambda x: optimizer.step(model(x).sqr().mean()))
        for shift in range(3):
            step(rows(shift))
        replayed(step, rows())
        return model.parameters()

    matches_cpu(program, rtol=1e-3, atol=1e-4)


def test_a_finalizer_is_not_taken_for_a_part_of_the_call():
    class Garbage:
        def __del__(self):
            time.time()  # In the traced code, this would spoil the trace.

    @jt.capture
    def doubled(x):
        [[] for _ in range(5000)]  # enough to start a collection
        return x * 2

    x = jt.ones(2).sync()
    gc.collect()
    garbage = Garbage()
    garbage.cycle = garbage
    del garbage
    doubled(x)
    recorded = jt.stats()["ops_recorded"]
    doubled(x)
    assert jt.stats()["ops_recorded"] == recorded


@pytest.mark.cpu_only("it measures the host's memory")
def test_decoding_replays_one_trace_and_writes_its_cache_in_place(run_python):
    source = """
        import numpy as np
        import jute as jt

        cache = jt.zeros(1 << 15, 64).stop_grad().sync()

        @jt.capture
        def step(x, place):
            cache[place] = x
            return jt.attention.scaled_dot_product_attention(x * 0, cache, cache, jt.arange(len(cache)) <= place)

        for place in range(40):
            before = jt.stats()
            mean = step(jt.array(np.full((1, 64), place, np.float32)), jt.array(place)).numpy()
            np.testing.assert_allclose(mean, place / 2, rtol=1e-6)
            assert place < 2 or all(jt.stats()[name] == before[name] for name in ("ops_recorded", "plans_built"))
        assert jt.stats()["peak_bytes"] < 1.2 * cache.nbytes
    """
    run_python(source)
