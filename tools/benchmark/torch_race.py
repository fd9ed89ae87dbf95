"""Races `torch.compile(backend="jute")` against eager PyTorch and Inductor, on models of timm and transformers.

Each contestant runs each model in a new process with empty caches. Inductor freezes its weights for inference.
"Speed" is the faster peer's time over jute's. A training step is forward, backward and SGD.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import torch

from race import PEER_SETTINGS
from torch_models import first_output, image_model, relative_error, text_model

MODELS: dict[str, tuple[str, Any]] = {
    "resnet50": ("infer", partial(image_model, "resnet50", 4)),
    "efficientnet": ("infer", partial(image_model, "efficientnet_b0", 4)),
    "vit": ("infer", partial(image_model, "vit_small_patch16_224", 2)),
    "bert": ("infer", partial(text_model, "BertModel", 8, 128, 384, 6)),
    "llama": ("infer", partial(text_model, "LlamaForCausalLM", 1, 256, 576, 4)),
    "t5": ("infer", partial(text_model, "T5ForConditionalGeneration", 2, 96, 512, 3)),
    "resnet18_train": ("train", partial(image_model, "resnet18", 16, 96)),
    "convnext_train": ("train", partial(image_model, "convnext_atto", 8, 128)),
    "llama_train": ("train", partial(text_model, "LlamaForCausalLM", 2, 128, 576, 4)),
}


def measure(name: str, contestant: str, rounds: int, cache: str) -> tuple[float, float, Any]:
    """Returns the seconds of the first step and of a later one, and the second step's output."""
    group, build = MODELS[name]
    is_training = group == "train"
    os.environ.update(JUTE_CACHE_DIR=f"{cache}/jute", TORCHINDUCTOR_CACHE_DIR=f"{cache}/inductor")
    torch.manual_seed(0)
    model, arguments = build()
    model.train(is_training)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    if contestant == "jute":
        from jute._torch import backend

        model = torch.compile(model, backend=backend)
    elif contestant == "inductor":
        model = torch.compile(model, options={"freezing": not is_training})

    def step() -> tuple[float, Any]:
        start = time.perf_counter()
        with torch.set_grad_enabled(is_training):
            output = first_output(model(**arguments))
        if is_training:
            optimizer.zero_grad()
            output.square().mean().backward()
            optimizer.step()
        return time.perf_counter() - start, output.detach()

    first, output = step()[0], step()[1]
    return first, statistics.median(step()[0] for _ in range(rounds)), output.numpy()


def race(name: str, contestants: list[str], rounds: int) -> float:
    """Prints a row, and returns jute's speed."""
    first, seconds, outputs = {}, {}, {}
    for contestant in contestants:
        process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as cache, process:
            measured = process.submit(measure, name, contestant, rounds, cache).result()
        first[contestant], seconds[contestant], outputs[contestant] = measured
    error = relative_error(torch.from_numpy(outputs["jute"]), torch.from_numpy(outputs["eager"]))
    if not error < 1e-3:
        sys.exit(f"{name}: jute differs from eager PyTorch by {error:.1e}")
    speed = min(value for contestant, value in seconds.items() if contestant != "jute") / seconds["jute"]
    cells = "".join(f"{1e3 * seconds[contestant]:10.1f} ({first[contestant]:5.1f})" for contestant in contestants)
    print(f"{name:16}{cells}{speed:7.2f}", flush=True)
    return speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help="models, `infer` or `train`; by default all")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--no-inductor", action="store_true")
    options = parser.parse_args()
    chosen = [name for name, (group, _) in MODELS.items() if not options.only or {name, group} & set(options.only)]
    if not chosen:
        parser.error(f"no model or group is called {', '.join(options.only)}")
    os.environ.update(PEER_SETTINGS)
    contestants = ["eager", "jute"] if options.no_inductor else ["eager", "inductor", "jute"]
    print(f"{'ms (first, s)':16}{''.join(f'{contestant:>18}' for contestant in contestants)}  speed")
    speeds = {name: race(name, contestants, options.rounds) for name in chosen}
    for group in ("infer", "train"):
        if found := [speed for name, speed in speeds.items() if MODELS[name][0] == group]:
            print(f"{group}: geometric mean {statistics.geometric_mean(found):.2f}, worst {min(found):.2f}")


if __name__ == "__main__":
    main()
