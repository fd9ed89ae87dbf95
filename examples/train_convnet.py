"""Trains a small convolutional network on scikit-learn's handwritten digits, and saves its weights if asked."""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import jute as jt
from jute import nn

BATCH = 32


class ConvNet(nn.Module):
    def __init__(self) -> None:
        self.features = nn.Sequential(
            [nn.Conv2d(1, 16, 3, padding=1, bias=False), nn.BatchNorm(16), nn.ReLU()],
            [nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.BatchNorm(32), nn.ReLU(), nn.MaxPool2d(2)],
        )
        self.classifier = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(32 * 4 * 4, 10))

    def execute(self, images: jt.Var) -> jt.Var:
        return self.classifier(self.features(images))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--save", metavar="FILE", help="a .pkl, .pth or .safetensors file for the weights")
    options = parser.parse_args()

    jt.set_global_seed(0)
    pixels, classes = load_digits(return_X_y=True)
    images, held_out, labels, answers = train_test_split(pixels.reshape(-1, 1, 8, 8) / 16, classes, random_state=0)

    model = ConvNet().train()
    optimizer = nn.SGD(model.parameters(), lr=0.02, momentum=0.9, weight_decay=1e-4)
    schedule = jt.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
    for _ in (progress := trange(options.epochs, unit="epoch")):
        order = np.random.permutation(len(images))
        for batch in order[: len(order) // BATCH * BATCH].reshape(-1, BATCH):
            loss = nn.cross_entropy_loss(model(jt.array(images[batch])), jt.array(labels[batch]))
            optimizer.step(loss)
        schedule.step()
        progress.set_postfix(loss=loss.item())

    guesses, _ = model.eval()(jt.array(held_out)).argmax(1)
    print(f"accuracy on {len(answers)} held-out images: {(guesses == answers).mean():.1%}")
    if options.save:
        model.save(options.save)


if __name__ == "__main__":
    main()
