"""A replay changes state as plain code does."""

import copy
import gc
import threading
import time
import weakref

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import ROWS, close, make_model, recorded_by, replayed, rows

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
        with pytest.raises(IndexError, match=r"test_state.py:\d+: index 8"):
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


def test_a_captured_method_keeps_no_dropped_model_alive():
    class Model(jt.Module):
        def __init__(self, factor):
            self.layer = jt.nn.PReLU(init_=factor)

        @jt.capture
        def execute(self, x):
            return self.layer(x)

    for factor in 2, 3:
        model = Model(factor)
        assert [model(-jt.ones(1)).item() for _ in range(3)] == [-factor] * 3
        weight = weakref.ref(model.layer.weight)
        del model
        gc.collect()
        assert weight() is None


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
