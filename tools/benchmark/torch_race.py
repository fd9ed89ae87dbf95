"""Races `torch.compile(backend="jute")` against eager PyTorch and Inductor, on models of timm and transformers.

Each contestant has a process of its own, which starts with empty caches, and they take turns. Weights are frozen for
inference. A training step is forward, backward and SGD. "Speed" is the faster peer's time over jute's. The contestant
aot_eager compiles nothing, so its first step is the floor that PyTorch's tracing sets.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import torch
import torch._inductor.config

from race import PEER_SETTINGS, ask
from torch_models import Example, first_output, image_model, relative_error, text_model

_bert = partial(text_model, "BertModel", width=384, layers=6, num_attention_heads=12, vocab_size=8000)
_llama = partial(
    text_model, "LlamaForCausalLM", width=576, layers=4, num_key_value_heads=3, intermediate_size=1536, vocab_size=8000
)
_t5 = partial(text_model, "T5ForConditionalGeneration", width=512, layers=3, vocab_size=8000)

#: Each has a group, a batch size, and a function of the batch size.
MODELS: dict[str, tuple[str, int, Callable[[int], Example]]] = {
    "resnet50": ("infer", 4, partial(image_model, "resnet50", size=224)),
    "efficientnet": ("infer", 4, partial(image_model, "efficientnet_b0", size=224)),
    "vit": ("infer", 2, partial(image_model, "vit_small_patch16_224")),
    "bert": ("infer", 8, partial(_bert, length=128)),
    "llama": ("infer", 1, partial(_llama, length=256)),
    "t5": ("infer", 2, partial(_t5, length=96)),
    "resnet18_train": ("train", 16, partial(image_model, "resnet18", size=96)),
    "convnext_train": ("train", 8, partial(image_model, "convnext_atto", size=128)),
    "llama_train": ("train", 2, partial(_llama, length=128)),
}
GPU_BATCH_FACTOR = 16


def make_step(name: str, contestant: str, device: str) -> Callable[[], list[Any]]:
    """Returns a function that takes one step to its end, and gives the output and perhaps a gradient."""
    group, batch, build = MODELS[name]
    is_training = group == "train"
    torch.manual_seed(0)
    model, arguments = build(batch * GPU_BATCH_FACTOR if device == "cuda" else batch)
    model.to(device).train(is_training)
    arguments = {key: x.to(device) for key, x in arguments.items()}
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    torch._inductor.config.freezing = not is_training
    if contestant == "jute":
        from jute._torch import backend

        model = torch.compile(model, backend=backend)
    elif contestant != "eager":
        model = torch.compile(model, backend=contestant)

    def step() -> list[Any]:
        with torch.set_grad_enabled(is_training):
            results = [first_output(model(**arguments))]
        if is_training:
            optimizer.zero_grad()
            results[0].square().mean().backward()
            optimizer.step()
            results.append(next(model.parameters()).grad)
        if device == "cuda":
            torch.cuda.synchronize()
        return results

    return step


def seconds_of(step: Callable[[], Any]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def serve(pipe: Connection, contestant: str, device: str) -> None:
    """Answers ("load", model) with the first step's time and the second's results, and ("time", seconds) with times."""
    for verb, what in iter(pipe.recv, None):
        try:
            if verb == "load":
                torch.compiler.reset()
                step = make_step(what, contestant, device)
                pipe.send((seconds_of(step), [x.detach().cpu().numpy() for x in step()]))
            else:
                times = [seconds_of(step), seconds_of(step)]
                while sum(times) < what:
                    times.append(seconds_of(step))
                pipe.send(times)
        except Exception as error:
            pipe.send(f"{type(error).__name__}: {error}"[:1000])


def race(name: str, pipes: dict[str, Connection], options: argparse.Namespace) -> tuple[dict[str, float], ...]:
    """Returns the seconds of each contestant's first step, and of a later one. One that fails is left out."""
    # A GPU's convolutions round to TF32.
    tolerance = (1e-3 if MODELS[name][0] == "infer" else 2e-2) * (5 if options.device == "cuda" else 1)
    replies = {contestant: ask(pipe, ("load", name)) for contestant, pipe in pipes.items()}
    if isinstance(replies["eager"], str):
        sys.exit(f"{name}: eager PyTorch failed: {replies['eager']}")
    first = {}
    for contestant, reply in replies.items():
        if isinstance(reply, str):
            print(f"{name}: {contestant} failed: {reply}")
            continue
        pairs = zip(reply[1], replies["eager"][1], strict=True)
        errors = [relative_error(*map(torch.from_numpy, pair)) for pair in pairs]
        if all(error < tolerance for error in errors):
            first[contestant] = reply[0]
        else:
            print(f"{name}: {contestant} differs from eager PyTorch by {errors}")
    times: dict[str, list[float]] = {contestant: [] for contestant in first}
    for contestant in list(first) * options.rounds:
        time.sleep(0.25)  # The last contestant's threads spin for a while.
        times[contestant] += ask(pipes[contestant], ("time", 0.4))
    return first, {contestant: statistics.median(seconds) for contestant, seconds in times.items()}


def report(names: list[str], pipes: dict[str, Connection], options: argparse.Namespace) -> bool:
    """Prints the table, and returns whether jute got every model right."""
    print(f"{'ms (first, s)':16}{''.join(f'{contestant:>18}' for contestant in pipes)}  speed")
    speeds = {}
    for name in names:
        first, later = race(name, pipes, options)
        best_peer = min(seconds for contestant, seconds in later.items() if contestant != "jute")
        speeds[name] = best_peer / later["jute"] if "jute" in later else 0.0
        cells = (f"{1e3 * later[each]:.2f} ({first[each]:5.1f})" if each in later else "failed" for each in pipes)
        print(f"{name:16}{''.join(f'{cell:>18}' for cell in cells)}{speeds[name]:7.2f}", flush=True)
    for group in "infer", "train":
        found = [speed for name, speed in speeds.items() if MODELS[name][0] == group]
        if found and all(found):
            print(f"{group}: geometric mean {statistics.geometric_mean(found):.2f}, worst {min(found):.2f}")
    return "jute" not in pipes or all(speeds.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help="models, `infer` or `train`; by default all")
    parser.add_argument("--backends", default="inductor,jute", help="who races eager PyTorch")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cpu", help=f"cuda takes {GPU_BATCH_FACTOR} times the batch"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--caches", metavar="FOLDER", help="keep the compilers' caches there, so a second race is warm")
    options = parser.parse_args()
    names = [name for name, (group, *_) in MODELS.items() if not options.only or {name, group} & set(options.only)]
    if not names:
        parser.error(f"no model or group is called {', '.join(options.only)}")

    context, pipes = multiprocessing.get_context("spawn"), {}
    with contextlib.ExitStack() as stack:
        caches = options.caches or stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        os.environ.update(PEER_SETTINGS, JUTE_CACHE_DIR=f"{caches}/jute", TORCHINDUCTOR_CACHE_DIR=f"{caches}/inductor")
        for contestant in dict.fromkeys(["eager", *options.backends.split(",")]):
            pipes[contestant], theirs = context.Pipe()
            process = context.Process(target=serve, args=(theirs, contestant, options.device))
            process.start()
            stack.callback(process.terminate)
            theirs.close()
        return int(not report(names, pipes, options))


if __name__ == "__main__":
    sys.exit(main())
