"""A gradient is whole, or it is refused: after an earlier one has freed history, and where history is bounded."""

import gc

import numpy as np
import pytest

import jute as jt
from jute import nn

MIB = 2**20


@pytest.fixture(autouse=True)
def no_garbage():
    gc.collect()


def two_losses():
    weight = jt.array([1.0, 2.0])
    shared = (weight * 3).sqr()
    return weight, nn.SGD([weight], 0.1), shared.sum(), (shared * 2).sum() + weight.sum()


def test_a_second_backward_through_freed_history_is_refused():
    weight, optimizer, first, second = two_losses()
    optimizer.backward(first)
    for again in first, second:
        with pytest.raises(RuntimeError, match="retain_graph"):
            optimizer.backward(again)
    assert weight.opt_grad(optimizer).tolist() == [18, 36]


def test_a_second_backward_through_retained_history_is_whole():
    weight, optimizer, first, second = two_losses()
    optimizer.backward(first, retain_graph=True)
    optimizer.backward(second)
    assert weight.opt_grad(optimizer).tolist() == [55, 109]


def test_a_loss_from_before_the_last_update_is_refused():
    weight = jt.array([1.0, 2.0])
    optimizer, first, second = nn.SGD([weight], 0.5), weight.sum(), (weight * 2).sum()
    optimizer.step(first)
    with pytest.raises(RuntimeError, match="updated since"):
        optimizer.step(second)
    assert weight.tolist() == [0.5, 1.5]


def test_a_state_is_carried_from_step_to_step():
    """Its history leads to weights that are gone, so the gradient ends there, as in truncated backpropagation."""
    weight, state = jt.array([2.0]), jt.array([1.0])
    optimizer = nn.SGD([weight], 0.5)
    for _ in range(2):
        state = state * weight
        optimizer.step(state)
    assert weight.tolist() == [0.5]


def test_two_networks_take_turns():
    generator, critic = nn.Linear(2, 2), nn.Linear(2, 1)
    generating, criticizing = nn.SGD(generator.parameters(), 0.1), nn.SGD(critic.parameters(), 0.1)
    for _ in range(2):
        fake, before = generator(jt.ones(1, 2)), generator.bias.numpy()
        criticizing.step(critic(fake.detach()).sum())
        generating.step(-critic(fake).sum())
        np.testing.assert_allclose(generator.bias.numpy(), before + 0.1 * critic.weight.numpy()[0], atol=1e-6)


def test_a_loss_keeps_its_gradient_across_an_evaluation():
    layer, x = nn.Linear(2, 1), jt.array([[1.0, 2.0]])
    loss, before = layer(x).sum(), layer.weight.numpy()
    layer.eval()(x).sync()
    nn.SGD(layer.train().parameters(), 1).step(loss)
    np.testing.assert_allclose(layer.weight.numpy(), before - [1, 2], atol=1e-6)


def test_a_parameter_that_is_assigned_to_under_no_grad_still_learns():
    layer = nn.Linear(2, 1, bias=False)
    with jt.no_grad():
        layer.weight.assign(jt.zeros(1, 2))
        layer.weight[0, 0] = 3
    nn.SGD(layer.parameters(), 1).step(layer(jt.array([[1.0, 2.0]])).sum())
    assert layer.weight.tolist() == [[2, -2]]


@pytest.mark.too_large_for_shim
class TestBound:
    @staticmethod
    def advanced(state, factor, steps):
        """Each step pins a state."""
        for _ in range(steps):
            state = (state * factor).abs().sync()
        return state

    @pytest.fixture
    def start(self):
        return jt.array(np.ones(MIB // 4, np.float32))

    def test_a_loop_that_takes_no_gradient_holds_bounded_memory(self, start, counting):
        factor = jt.array([1.0])
        with counting() as counted:
            state = self.advanced(start, factor, 1500)
        assert counted["live_bytes"] < 300 * MIB
        for target in start, factor:
            with pytest.raises(RuntimeError, match="start_grad"):
                jt.grad(state, target)
        recent = self.advanced(state, factor, 50)
        assert jt.grad(recent.mean(), state).sum().item() == pytest.approx(1)

    def test_history_that_leads_to_a_marked_var_is_whole(self, start):
        factor = jt.array([1.0]).start_grad()
        assert jt.grad(self.advanced(start, factor, 400).mean(), factor).item() == pytest.approx(400)

    def test_the_input_of_a_large_network_in_eval_has_its_gradient(self, counting):
        network = nn.Sequential(*[nn.Linear(16, 16, bias=False) for _ in range(24)], nn.ReLU()).eval()
        for layer in list(network)[:-1]:
            layer.weight.assign(jt.init.eye(16))
        x = y = jt.array(np.ones((MIB // 4, 16), np.float32))
        with counting() as counted:
            for layer in network:
                y = layer(y).abs().sync()
        assert counted["live_bytes"] > 256 * MIB
        assert (jt.grad(y, x) == 1).all().item()
