"""A step that fails leaves the weights and the optimizer's state as they were."""

import numpy as np
import pytest

import jute as jt
from jute import nn, optim


class Halving(optim.Optimizer):
    """An optimizer as users write them."""

    def step(self, loss=None):
        self.pre_step(loss)
        for group in self.param_groups:
            for parameter, gradient in zip(group["params"], group["grads"], strict=True):
                if not parameter.is_stop_grad():
                    parameter.update(parameter - self.lr * gradient / 2)
        self.post_step()


OPTIMIZERS = {
    "SGD": lambda parameters: optim.SGD(parameters, 0.1, momentum=0.9),
    "Adam": lambda parameters: optim.Adam(parameters, 0.1),
    "a user's": lambda parameters: Halving(parameters, 0.1),
}


def trained(make, batches, reads_early):
    jt.set_global_seed(1)
    model = nn.Sequential(nn.Embedding(10, 4), nn.BatchNorm(4), nn.Linear(4, 1))
    optimizer, failures = make(model.parameters()), 0
    for batch in batches:
        try:
            loss = (model(jt.array(batch)) - 1).sqr().sum()
            if reads_early:
                loss.item()
            optimizer.step(loss)
        except IndexError:
            failures += 1
    return failures, {name: value.tolist() for name, value in model.state_dict().items()}


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("place", [0, 1], ids=["first", "later"])
@pytest.mark.parametrize("reads_early", [False, True], ids=["in the step", "before it"])
def test_training_goes_on_as_if_a_bad_batch_had_never_come(name, place, reads_early):
    batches = [[1, 2, 3], [2, 5, 9], [0, 1, 9]]
    _, expected = trained(OPTIMIZERS[name], batches, reads_early)
    batches.insert(place, [1, 10, 2])
    failures, state = trained(OPTIMIZERS[name], batches, reads_early)
    assert failures == 1
    for key, values in expected.items():
        np.testing.assert_allclose(state[key], values, atol=1e-6, err_msg=key)


def test_a_users_operator_that_raises_changes_no_weight():
    def refuse(np, data):
        raise ArithmeticError("no")

    layer = nn.Linear(2, 2)
    optimizer, before = optim.Adam(layer.parameters(), 0.1), layer.weight.tolist()
    with pytest.raises(ArithmeticError):
        optimizer.step(layer(jt.numpy_code([1, 2], "float32", [jt.ones(1, 2)], refuse)).sum())
    assert layer.weight.tolist() == before


@pytest.mark.parametrize("name", ["SGD", "Adam"])
@pytest.mark.cpu_only("it limits the host's memory")
def test_a_batch_that_does_not_fit_can_be_followed_by_a_smaller_one(run_python, name):
    run_python(f"""
        import resource, numpy as np, pytest, jute as jt
        from jute import nn

        model = nn.Sequential(nn.Linear(8, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 1))
        optimizer = nn.{name}(model.parameters(), lr=0.01)
        def step(rows):
            optimizer.step(model(jt.array(np.ones((rows, 8), np.float32))).sqr().mean())
        for _ in range(3):
            step(16)
        before = model[0].weight.tolist()
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**30, size + 2**30))
        with pytest.raises(MemoryError):
            step(10**6)
        assert model[0].weight.tolist() == before
        step(16)
        assert model[0].weight.tolist() != before
    """)
