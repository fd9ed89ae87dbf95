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


def images_per_second(ranks: int, steps: int, connected: bool = True) -> float:
    """Processes that are not connected show what the machine allows: they count as going at the slowest one's pace."""
    launcher = ["mpirun", "--allow-run-as-root", "--use-hwthread-cpus", "-np", str(ranks)]
    command = [sys.executable, __file__, "--as-rank", "--steps", str(steps)]
    environment = os.environ | {"JUTE_NUM_THREADS": "1"}
    if connected:
        return float(subprocess.check_output([*launcher, *command], env=environment))
    processes = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(ranks)]
    return ranks * min(float(process.communicate()[0]) for process in processes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--steps", type=int, default=5, help="the timed steps, of which the median counts")
    parser.add_argument("--rounds", type=int, default=5, help="the cases take turns, since a machine's speed drifts")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        train(options.steps)
        return

    ratios, ceilings = [], []
    for _ in range(options.rounds):
        one = images_per_second(1, options.steps)
        ratios.append(images_per_second(options.ranks, options.steps) / one)
        ceilings.append(images_per_second(options.ranks, options.steps, connected=False) / one)
        print(f"1 rank: {one:.1f} images/s. Times that: {ratios[-1]:.2f} as a job, {ceilings[-1]:.2f} unconnected")
    print(f"medians: {statistics.median(ratios):.2f} as a job, {statistics.median(ceilings):.2f} unconnected")


if __name__ == "__main__":
    main()
