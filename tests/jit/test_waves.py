"""What the planner stores between opaque nodes, and in which layout."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import jute as jt

RNG = np.random.default_rng(0)


def noise(*shape):
    return RNG.standard_normal(shape, np.float32)


def halved(x, watch=lambda: None):
    """x / 2 as an opaque node, which calls `watch` when it runs."""

    def forward(np, data):
        watch()
        data["outputs"][0][...] = data["inputs"][0] / 2

    def backward(np, data):
        data["outputs"][0][...] = data["dout"] / 2

    return jt.numpy_code(x.shape, x.dtype, [x], forward, [backward])


def network(library, half, x, weights):
    """Residual convolutions, each centred by a mean that passes through `half`, as in a synchronised batch norm."""
    for weight in weights:
        y = library.conv2d(x, weight, padding=1)
        x = library.relu(x + y - half(y.mean([0, 2, 3])).reshape(1, -1, 1, 1))
    return x


def test_activations_stay_channels_last_across_opaque_nodes(counting):
    image, kernels = noise(2, 16, 6, 7), [noise(16, 16, 3, 3) / 12 for _ in range(4)]
    weights = [jt.array(kernel) for kernel in kernels]
    with counting() as counts:
        result = network(jt.nn, halved, jt.array(image), weights).sqr().sum()
        gradients = jt.grad(result, weights)
        explanation = jt.explain(result, *gradients)
        jt.sync([result, *gradients])

    references = [torch.tensor(kernel, dtype=torch.float64, requires_grad=True) for kernel in kernels]
    network(F, lambda mean: mean / 2, torch.tensor(image).double(), references).square().sum().backward()
    for gradient, reference in zip(gradients, references, strict=True):
        np.testing.assert_allclose(gradient.numpy(), reference.grad, atol=1e-4 * reference.grad.abs().max().item())
    kept = [line for line in explanation.splitlines() if line.startswith("//   %") and line.endswith("kept")]
    assert any("[2, 6, 7, 16]" in line and "reindex" in line for line in kept)
    assert not any("[2, 16, 6, 7]" in line for line in kept)
    assert explanation.count("// Kernel ") == counts["kernels_launched"]


def test_cheap_work_waits_for_the_wave_that_reads_it(counting):
    a, b = noise(50, 40), noise(50, 40)
    with counting() as counts:
        result = jt.exp(jt.array(a)) * 3 + halved(jt.array(b))
        np.testing.assert_allclose(result.numpy(), np.exp(a) * 3 + b / 2, atol=1e-5)
    assert counts["kernels_launched"] == 1


def test_a_matmul_that_two_waves_read_runs_once():
    a = noise(30, 30)
    product = jt.array(a) @ jt.array(a)
    result = halved(halved(product.tanh()) + product) * product
    del product
    assert jt.explain(result).count("= matmul") == 1
    np.testing.assert_allclose(result.numpy(), (np.tanh(a @ a) / 2 + a @ a) / 2 * (a @ a), atol=1e-4)


STEPS = {
    "sum": lambda xp, total, state: total + state,
    "running maximum": lambda xp, total, state: xp.maximum(total * 0.9, state),
    "shared": lambda xp, total, state: xp.tanh(total) * xp.sin(total) + state,
}


@pytest.mark.cpu_only("a GPU keeps copies on the host too")
@pytest.mark.parametrize("name", STEPS)
def test_a_loop_of_opaque_nodes_takes_constant_memory(name):
    def loop(xp, half, x):
        state = total = x
        for t in range(60):
            gate = xp.tanh(x + t)  # It needs no opaque node, so every gate could be computed at the start.
            state = half(state * gate + (1 - gate))
            total = STEPS[name](xp, total, state)
        return total

    data, live = noise(100, 100), []
    x = jt.array(data)
    before = jt.stats()["live_bytes"]
    with jt.no_grad():
        total = loop(jt, lambda state: halved(state, lambda: live.append(jt.stats()["live_bytes"])), x)
    np.testing.assert_allclose(total.numpy(), loop(np, lambda state: state / 2, data), rtol=1e-3, atol=1e-3)
    assert len(live) == 60
    assert max(live) - before <= 6 * data.nbytes


def test_an_opaque_node_may_have_empty_operands_and_results():
    def count(np, data):
        data["outputs"][1][...] = data["inputs"][1].sum()

    nothing, total = jt.numpy_code([[0, 3], [1]], ["float32"] * 2, [jt.zeros(0, 3), jt.arange(4.0) * 2], count)
    assert (nothing.sum() + total).item() == 12


def test_an_opaque_node_whose_empty_result_nothing_reads_gets_its_operand_row_major():
    image, kernel, seen = noise(2, 8, 6, 6), noise(8, 8, 3, 3) / 8, []

    def build():
        hidden = jt.nn.relu(jt.nn.conv2d(jt.array(image), jt.array(kernel), padding=1))
        nothing = jt.numpy_code([0], "float32", [hidden], lambda np, data: seen.append(data["inputs"][0].copy()))
        return sum(jt.nn.conv2d(x, jt.array(kernel)).sum() for x in (hidden + nothing.sum(), hidden))

    with jt.no_grad():
        build().sync()
    np.testing.assert_allclose(
        seen[0], F.conv2d(torch.tensor(image), torch.tensor(kernel), padding=1).relu(), atol=1e-5
    )
