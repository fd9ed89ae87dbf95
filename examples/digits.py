"""Trains a small network on scikit-learn's handwritten digits, then shows a fused kernel and the counters."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import jute as jt
from jute import nn

EPOCHS = 30
BATCH = 64


def train(model: nn.Module, images: np.ndarray, labels: np.ndarray) -> None:
    optimizer = nn.Adam(model.parameters(), lr=3e-3)
    for epoch in range(1, EPOCHS + 1):
        order = np.random.permutation(len(images))
        for batch in order[: len(order) // BATCH * BATCH].reshape(-1, BATCH):
            loss = nn.cross_entropy_loss(model(jt.array(images[batch])), jt.array(labels[batch]))
            optimizer.step(loss)
        if epoch % 5 == 0:
            print(f"epoch {epoch:2}  loss {loss:.4f}")


def main() -> None:
    jt.set_global_seed(0)
    pixels, classes = load_digits(return_X_y=True)
    images, held_out, labels, answers = train_test_split(pixels / 16, classes, stratify=classes, random_state=0)

    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    train(model, images, labels)
    scores = model.eval()(jt.array(held_out))
    accuracy = (scores.numpy().argmax(1) == answers).mean()
    print(f"accuracy on {len(answers)} held-out images: {accuracy:.1%}")

    print("\nSoftmax, written as five plain operators, runs as one kernel:\n")
    with jt.no_grad():
        weights = (scores - scores.max(1, keepdims=True)).exp()
        print(jt.explain(weights / weights.sum(1, keepdims=True)))
    for name, count in jt.stats().items():
        print(f"{name:>16}  {count}")


if __name__ == "__main__":
    main()
