"""Trains a graph convolutional network, whose sparse product is an operator class in C++ and CUDA.

The graph has communities, and most edges stay inside one. A node's own features say little about its community, and few
nodes have a label, so the network must learn from the neighbours. The operator is in the folder sparse_product.
"""

import argparse
from pathlib import Path

import numpy as np

import jute as jt
from jute import nn

FOLDER = Path(__file__).with_name("sparse_product")
library = jt.compile_custom_ops([FOLDER / "sparse_product_op.h", FOLDER / "sparse_product_op.cc"])

COMMUNITIES, FEATURES = 4, 16


class SparseMatrix:
    """A square matrix in compressed rows, and its transpose, which the gradient multiplies by."""

    def __init__(self, size: int, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
        def compressed(outer: np.ndarray, inner: np.ndarray) -> list[jt.Var]:
            order = np.argsort(outer, kind="stable")
            starts = np.searchsorted(outer[order], np.arange(size + 1))
            return [jt.array(part) for part in (starts, inner[order], weights[order])]

        self.plain, self.transposed = compressed(rows, columns), compressed(columns, rows)


class SparseProduct(jt.Function):
    def execute(self, matrix: SparseMatrix, dense: jt.Var) -> jt.Var:
        self.matrix = matrix
        return library.sparse_product(*matrix.plain, dense)

    def grad(self, upstream: jt.Var) -> tuple[None, jt.Var]:
        return None, library.sparse_product(*self.matrix.transposed, upstream)


class GraphNetwork(nn.Module):
    def __init__(self, hidden: int = 32) -> None:
        self.first, self.second = nn.Linear(FEATURES, hidden), nn.Linear(hidden, COMMUNITIES)

    def execute(self, neighbours: SparseMatrix, x: jt.Var) -> jt.Var:
        x = nn.relu(SparseProduct.apply(neighbours, self.first(x)))
        return SparseProduct.apply(neighbours, self.second(x))


def random_graph(nodes: int, degree: int = 10) -> tuple[SparseMatrix, jt.Var, jt.Var]:
    """Returns the matrix that averages each node with its neighbours, the nodes' features, and their communities."""
    random = np.random.default_rng(0)
    community = np.arange(nodes) % COMMUNITIES
    rows = np.repeat(np.arange(nodes), degree)
    anywhere = random.integers(nodes, size=rows.size)
    nearby = anywhere - community[anywhere] + community[rows]
    columns = np.where(random.random(rows.size) < 0.8, nearby, anywhere) % nodes
    columns[::degree] = np.arange(nodes)
    features = 0.3 * random.standard_normal((COMMUNITIES, FEATURES))[community]
    features += random.standard_normal((nodes, FEATURES))
    return SparseMatrix(nodes, rows, columns, np.full(rows.size, 1 / degree)), jt.array(features), jt.array(community)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()

    jt.set_global_seed(0)
    neighbours, features, community = random_graph(arguments.nodes)
    labelled = arguments.nodes // 10
    model = GraphNetwork()
    optimizer = jt.optim.Adam(model.parameters(), lr=0.02)
    for step in range(arguments.steps):
        loss = nn.cross_entropy_loss(model(neighbours, features)[:labelled], community[:labelled])
        optimizer.step(loss)
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}")

    with jt.no_grad():
        is_right = model(neighbours, features).argmax(1)[0] == community
    print(f"accuracy on unlabelled nodes: {is_right[labelled:].float32().mean().item():.1%}")


if __name__ == "__main__":
    main()
