"""The examples that train, and whole training runs beside PyTorch's."""

import re

import numpy as np
import pytest
import torch

import jute as jt
from jute import nn


def accuracy(output):
    return float(re.search(r"held-out images: ([\d.]+)%", output)[1])


def test_digits(run_example):
    output = run_example("digits")
    assert accuracy(output) >= 95
    assert "exp" in output and "kernels_launched" in output


def test_train_convnet(run_example, example, tmp_path):
    assert accuracy(run_example("train_convnet", "--epochs", 4, "--save", tmp_path / "net.safetensors")) >= 95
    assert jt.load(tmp_path / "net.safetensors").keys() == example("train_convnet").ConvNet().state_dict().keys()


def test_graph_network(run_example):
    output = run_example("graph_network", "--nodes", 400, "--steps", 30)
    assert float(re.search(r"unlabelled nodes: ([\d.]+)%", output)[1]) >= 90


def test_the_graph_networks_sparse_product_is_right(example):
    random, graph = np.random.default_rng(0), example("graph_network")
    rows, columns, weights = *random.integers(7, size=(2, 12)), random.standard_normal(12)
    dense, (x, upstream) = np.zeros((7, 7)), random.standard_normal((2, 7, 40))
    np.add.at(dense, (rows, columns), weights)
    given = jt.array(x)
    y = graph.SparseProduct.apply(graph.SparseMatrix(7, rows, columns, weights), given)
    np.testing.assert_allclose(y.numpy(), dense @ x, atol=1e-5)
    np.testing.assert_allclose(jt.grad(y * jt.array(upstream), given).numpy(), dense.T @ upstream, atol=1e-5)


def test_the_graph_networks_cuda_code_agrees(example, matches_cpu):
    graph = example("graph_network")
    matches_cpu(lambda: graph.SparseProduct.apply(*graph.random_graph(20)[:2]))


def test_new_operator_is_right(example):
    x, filters = np.random.randn(2, 3, 5, 6), np.random.randn(4, 3, 3, 3)
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    differences = patches[:, None] - filters[None, :, :, None, None]
    filters = jt.array(filters)
    y = example("new_operator").distance_conv(jt.array(x), filters)
    np.testing.assert_allclose(y.numpy(), -abs(differences).sum((2, 5, 6)), rtol=1e-5)
    np.testing.assert_allclose(jt.grad(y, filters).numpy(), np.sign(differences).sum((0, 3, 4)))


def test_new_operator_never_stores_its_terms(example, run_python):
    output = run_python(f"import runpy; runpy.run_path({example('new_operator').__file__!r}, run_name='__main__')")
    peak, terms = map(float, re.findall(r"([\d.]+) MB", output.stdout))
    assert peak < terms / 10


def convnet(nn):
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 3 * 3, 10)),
    )


def transformer(nn):
    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Embedding(10, 32), nn.Linear(32, 10)
            self.norm1, self.attend = nn.LayerNorm(32), nn.MultiheadAttention(32, 4, batch_first=True, bias=False)
            self.norm2, self.mlp = nn.LayerNorm(32), nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))

        def forward(self, tokens, future):
            x = self.embed(tokens)
            normal = self.norm1(x)
            x = x + self.attend(normal, normal, normal, attn_mask=future, need_weights=False)[0]
            return self.head(x + self.mlp(self.norm2(x))).reshape(-1, 10)

        execute = forward

    return Transformer()


def images():
    pixels = np.random.randn(16, 3, 12, 12).astype(np.float32)
    return [pixels], (pixels[:, 0].mean((1, 2)) > 0).astype(np.int64)


def texts():
    tokens = np.random.randint(10, size=(6, 12))
    return [tokens, np.triu(np.ones((12, 12), bool), 1)], (tokens.ravel() + 1) % 10


@pytest.mark.parametrize(
    ("build", "batch", "optimize"),
    [
        (convnet, images, lambda optim, params: optim.SGD(params, 0.02, momentum=0.9)),
        (transformer, texts, lambda optim, params: optim.AdamW(params, 3e-3, weight_decay=0.01)),
    ],
    ids=["convnet", "transformer"],
)
def test_twenty_steps_follow_pytorchs_losses(build, batch, optimize):
    torch.manual_seed(0)
    ours, theirs = build(nn), build(torch.nn)
    ours.load_state_dict(theirs.state_dict())
    optimizer, reference = optimize(jt.optim, ours.parameters()), optimize(torch.optim, theirs.parameters())
    losses, expected = [], []
    for _ in range(20):
        inputs, labels = batch()
        loss = nn.cross_entropy_loss(ours(*map(jt.array, inputs)), jt.array(labels))
        optimizer.step(loss)
        losses.append(loss.item())

        reference.zero_grad()
        loss = torch.nn.functional.cross_entropy(theirs(*map(torch.tensor, inputs)), torch.tensor(labels))
        loss.backward()
        reference.step()
        expected.append(loss.item())
    np.testing.assert_allclose(losses, expected, rtol=1e-3)
    assert losses[-1] < 0.7 * losses[0]
