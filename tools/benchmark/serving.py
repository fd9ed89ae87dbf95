"""Measures jute as a server.

    tools/benchmark/serving.py threads
    tools/benchmark/serving.py first-answer build-example/classify_photo

`threads` gives the requests a second of one and of two threads, each with one core. `first-answer` races the C++
example against ONNX Runtime on ResNet-18, and needs `pip install onnx onnxruntime`. serving_race.py races published
models once they are loaded.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import jute as jt
from jute import nn
from serving_exports import resnet_onnx

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 9

# It prints the time from creating the session to the first answer. Python's start and the imports do not count.
ONNX_RUNTIME = """
import sys, time, numpy, onnxruntime
image, start = numpy.zeros((1, 3, 224, 224), "float32"), time.perf_counter()
onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"]).run(None, {"image": image})
print(time.perf_counter() - start)
"""


def requests_per_second(function: Callable[[jt.Var], jt.Var], batch: np.ndarray, threads: int) -> float:
    seconds = 0.3

    @jt.no_grad()
    def serve(_: int) -> int:
        count, end = 0, time.perf_counter() + seconds
        while time.perf_counter() < end:
            function(jt.array(batch)).numpy()
            count += 1
        return count

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(serve, range(threads))) / seconds


def race_threads(folder: Path) -> None:
    os.environ["JUTE_NUM_THREADS"] = "1"
    hidden = [layer for _ in range(3) for layer in (nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU())]
    model, batch = nn.Sequential(*hidden, nn.Linear(256, 10)).eval(), np.ones((64, 256), np.float32)
    jt.export(model, folder / "model.jute", [(batch,)], "native")
    forms: dict[str, Any] = {
        "plain": model,
        "captured": jt.capture(model),
        "exported": jt.load_function(folder / "model.jute"),
    }
    for name, function in forms.items():
        requests_per_second(function, batch, 1)
        rates = [[requests_per_second(function, batch, threads) for threads in (1, 2)] for _ in range(ROUNDS)]
        one, gain = statistics.median(one for one, _ in rates), statistics.median(two / one for one, two in rates)
        print(f"{name:10}{one:8.0f} requests a second on one thread, {gain:.2f} times that on two")


def race_first_answer(example: Path, folder: Path) -> None:
    jt.models.resnet18().save(weights := folder / "model.safetensors")
    resnet_onnx(folder, folder / "resnet.onnx")
    exporter = ROOT / "examples/cpp/export_resnet.py"
    subprocess.run([sys.executable, exporter, "resnet.jute", "--weights", weights], cwd=folder, check=True)
    Image.effect_mandelbrot((500, 375), (-2, -1, 1, 1), 100).convert("RGB").save(folder / "photo.jpg")
    ours, theirs = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        subprocess.run([example.resolve(), "resnet.jute", "photo.jpg"], cwd=folder, check=True, capture_output=True)
        ours.append(time.perf_counter() - start)
        theirs.append(float(subprocess.check_output([sys.executable, "-c", ONNX_RUNTIME, "resnet.onnx"], cwd=folder)))
    print(f"jute, from the start of the process to its end: {1000 * statistics.median(ours):.0f} ms")
    print(f"ONNX Runtime, from creating the session to the first answer: {1000 * statistics.median(theirs):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    races = parser.add_subparsers(dest="race", required=True)
    races.add_parser("threads")
    races.add_parser("first-answer").add_argument("example", type=Path, help="the built classify_photo")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.race == "threads":
            race_threads(Path(folder))
        else:
            race_first_answer(options.example, Path(folder))


if __name__ == "__main__":
    main()
