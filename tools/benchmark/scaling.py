"""How training ResNet-18 scales from one rank to several, each with one thread and the same batch."""

import argparse
import os
import statistics
import subprocess
import sys
import time

BATCH, SIDE = 32, 128


def train(steps: int) -> None:
    """One rank's part. Rank 0 prints the images that the whole job takes in a second."""
    import jute as jt

    model = jt.models.resnet18()
    optimizer = jt.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images, labels = jt.randn(BATCH, 3, SIDE, SIDE).stop_grad().sync(), jt.randint(0, 1000, (BATCH,)).sync()
    seconds = []
    for _ in range(2 + steps):
        start = time.perf_counter()
        optimizer.step(jt.nn.cross_entropy_loss(model(images), labels))
        jt.sync_all(True)
        seconds.append(time.perf_counter() - start)
    if jt.rank == 0:
        print(jt.world_size * BATCH / statistics.median(seconds[2:]))


def images_per_second(ranks: int, steps: int) -> float:
    launcher = ["mpirun", "--allow-run-as-root", "--use-hwthread-cpus", "-np", str(ranks)]
    command = [*launcher, sys.executable, __file__, "--as-rank", "--steps", str(steps)]
    return float(subprocess.check_output(command, env=os.environ | {"JUTE_NUM_THREADS": "1"}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--steps", type=int, default=5, help="the timed steps, of which the median counts")
    parser.add_argument("--rounds", type=int, default=5, help="the two jobs take turns, since a machine's speed drifts")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        train(options.steps)
        return

    ratios = []
    for _ in range(options.rounds):
        one, many = (images_per_second(ranks, options.steps) for ranks in (1, options.ranks))
        ratios.append(many / one)
        print(f"images/s: {one:.1f} on 1 rank, {many:.1f} on {options.ranks}, or {ratios[-1]:.2f} times as many")
    print(f"median: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
