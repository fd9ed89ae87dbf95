"""A script for Jittor, with no word of jute in its code. Run it as `python -m jute examples/jittor_script.py`.

It trains ResNet-18 to tell drawn shapes apart, saves a checkpoint after each epoch, and resumes from it.
"""

import argparse
import os
from typing import Any

import jittor as jt
import numpy as np
from jittor import lr_scheduler, models, nn, transform
from jittor.dataset import Dataset
from PIL import Image, ImageDraw

SHAPES = ["disc", "frame", "cross"]


class Drawings(Dataset):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.set_attrs(total_len=count)
        self.transform = transform.Compose(
            [
                transform.RandomCrop(32),
                transform.RandomHorizontalFlip(),
                transform.ImageNormalize(mean=[0.5] * 3, std=[0.5] * 3),
            ]
        )

    def __getitem__(self, index: int) -> tuple[Any, int]:
        random, label = np.random.default_rng(index), index % len(SHAPES)
        image = Image.fromarray(random.integers(0, 80, (36, 36, 3), np.uint8))
        draw, colour = ImageDraw.Draw(image), tuple(random.integers(150, 256, 3).tolist())
        if SHAPES[label] == "disc":
            draw.ellipse((8, 8, 28, 28), fill=colour)
        elif SHAPES[label] == "frame":
            draw.rectangle((8, 8, 28, 28), outline=colour, width=3)
        else:
            draw.line((8, 8, 28, 28), fill=colour, width=3)
            draw.line((8, 28, 28, 8), fill=colour, width=3)
        return self.transform(image), label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--samples", type=int, default=256)
    parser.add_argument("--checkpoint", default="shapes.pkl")
    options = parser.parse_args()

    jt.flags.use_cuda = jt.has_cuda
    jt.set_global_seed(0)
    loader = Drawings(options.samples).set_attrs(batch_size=16, shuffle=True, drop_last=True, num_workers=2)
    model = models.resnet18(num_classes=len(SHAPES))
    optimizer = nn.SGD(model.parameters(), lr=0.004, momentum=0.9, weight_decay=1e-4)
    scheduler = lr_scheduler.ExponentialLR(optimizer, gamma=0.7)

    done = 0
    if os.path.exists(options.checkpoint):
        checkpoint = jt.load(options.checkpoint)
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        done, scheduler.last_epoch = checkpoint["epoch"], checkpoint["scheduler"]
        print(f"resumed after epoch {done}")

    model.train()
    for epoch in range(done + 1, options.epochs + 1):
        scheduler.step()
        losses = []
        for images, labels in loader:
            loss = nn.cross_entropy_loss(model(images), labels)
            optimizer.step(loss)
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.4f}, lr {optimizer.lr:.5f}")
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "scheduler": scheduler.last_epoch}
        jt.save({**state, "epoch": epoch}, options.checkpoint)


if __name__ == "__main__":
    main()
