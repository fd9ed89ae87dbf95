"""How each contestant of serving_race.py runs the models. Each imports its library only in its own process."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Encoder = Callable[[Array, Array], Array]
"""Token ids and their mask, to unit vectors."""
Decoder = Callable[[list[int], int], tuple[list[int], float, float]]
"""A prompt and a count, to that many greedy tokens, the seconds to the first, and the seconds for each later one."""
Classifier = Callable[[Array], Array]

ROOM = 256
"""The length of a key-value cache."""


@dataclass
class Job:
    """What a contestant's process is told."""

    race: str
    contestant: str
    folder: str
    """The published files."""
    model: str
    """The file in this contestant's own format, or the folder if it needs none."""
    cache: str
    threads: int
    prompt: list[int]
    brief: bool = False
    rehearsal: bool = False
    """It ends at the first answer, and only leaves bytecode."""
    started: float = 0.0


def jute_function(job: Job) -> Callable[..., Any]:
    import jute as jt

    if job.model != job.folder:
        return jt.load_function(job.model)
    import serving_models

    return jt.capture(serving_models.built(job.race, Path(job.folder), ROOM)[0])


def torch_module(job: Job) -> Any:
    import torch

    torch.set_num_threads(job.threads)
    return torch


def onnxruntime_session(job: Job) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read at the import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])


def openvino_runner(job: Job) -> Callable[[Any], Any]:
    """Runs the model on some inputs, with a request for each calling thread."""
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # Its import would send telemetry.
    import openvino

    options = {"INFERENCE_NUM_THREADS": job.threads, "INFERENCE_PRECISION_HINT": "f32"}
    if not job.race.startswith("llm"):  # OpenVINO 2026.5 gives wrong tokens once it loads the decoder from its cache.
        options["CACHE_DIR"] = job.cache
    model, mine = openvino.Core().compile_model(job.model, "CPU", options), threading.local()

    def run(inputs: Any) -> Any:
        if not hasattr(mine, "request"):
            mine.request = model.create_infer_request()
        return mine.request.infer(inputs, share_inputs=True).to_tuple()

    return run


def pooled(states: Array, mask: Array) -> Array:
    total = (mask[:, None].astype(np.float32) @ states)[:, 0]
    return np.asarray(total / np.linalg.norm(total, axis=1, keepdims=True))


def encoder(job: Job) -> Encoder:
    if job.contestant == "jute":
        import serving_models

        return partial(serving_models.encode, jute_function(job))
    if job.contestant == "torch":
        from transformers import BertModel

        torch = torch_module(job)
        model = BertModel.from_pretrained(job.folder, add_pooling_layer=False, use_kernels=False).eval()

        def encode(ids: Array, mask: Array) -> Array:
            with torch.inference_mode():
                return pooled(model(torch.from_numpy(ids), torch.from_numpy(mask))[0].numpy(), mask)

        return encode
    run = openvino_runner(job) if job.contestant == "openvino" else partial(onnxruntime_session(job).run, None)
    return lambda ids, mask: pooled(run({"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})[0], mask)


def classifier(job: Job) -> Classifier:
    weights = Path(job.folder, "model.safetensors")
    if job.contestant == "jute":
        import jute as jt

        network = jute_function(job)
        return lambda image: network(jt.array(image)).numpy()
    if job.contestant == "torch":
        import torchvision
        from safetensors.torch import load_file

        torch, model = torch_module(job), torchvision.models.get_model(job.race)
        model.load_state_dict(load_file(weights))
        model = model.eval().requires_grad_(False).to(memory_format=torch.channels_last)
        return lambda image: model(torch.from_numpy(image).contiguous(memory_format=torch.channels_last)).numpy()
    run = openvino_runner(job) if job.contestant == "openvino" else partial(onnxruntime_session(job).run, None)
    return lambda image: run({"image": image})[0]


Step = Callable[[list[int], int], Array]
"""Tokens and the place of the first, to the next token's scores. Place 0 begins a new text."""


def torch_step(job: Job) -> Step:
    from transformers import AutoModelForCausalLM

    torch = torch_module(job)
    model = AutoModelForCausalLM.from_pretrained(job.folder, dtype=torch.float32, use_kernels=False).eval()
    cache = None

    def step(tokens: list[int], start: int) -> Any:
        nonlocal cache
        with torch.inference_mode():
            output = model(torch.tensor([tokens]), past_key_values=cache if start else None, logits_to_keep=1)
        cache = output.past_key_values
        return output.logits.numpy()

    return step


def empty_caches(job: Job, length: int) -> dict[str, Array]:
    config = json.loads(Path(job.folder, "config.json").read_bytes())
    shape = 1, config["num_key_value_heads"], length, config["hidden_size"] // config["num_attention_heads"]
    return {f"{kind}{n}": np.zeros(shape, np.float32) for n in range(config["num_hidden_layers"]) for kind in "kv"}


def step_inputs(tokens: list[int], start: int) -> dict[str, Array]:
    end = start + len(tokens)
    return {"ids": np.array([tokens]), "last": np.array([end - 1], np.int32), "total": np.array(end, np.int32)}


def onnxruntime_step(job: Job) -> Step:
    """One buffer is bound as both the past and the next cache, so that it is updated in place."""
    from onnxruntime import OrtValue

    session = onnxruntime_session(job)
    binding = session.io_binding()
    caches = {name: OrtValue.ortvalue_from_numpy(array) for name, array in empty_caches(job, ROOM).items()}
    scores = OrtValue.ortvalue_from_numpy(np.zeros(session.get_outputs()[0].shape, np.float32))
    binding.bind_ortvalue_output("scores", scores)
    for name, cache in caches.items():
        binding.bind_ortvalue_input(f"past_{name}", cache)
        binding.bind_ortvalue_output(f"next_{name}", cache)

    def step(tokens: list[int], start: int, alive: object = caches) -> Any:
        inputs = step_inputs(tokens, start)
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        session.run_with_iobinding(binding)
        return scores.numpy()

    return step


def openvino_step(job: Job) -> Step:
    """The cache goes in and out at each step. A stateful model from optimum-intel would spare that."""
    run, empty = openvino_runner(job), empty_caches(job, 0)
    caches = list(empty.values())

    def step(tokens: list[int], start: int) -> Any:
        nonlocal caches
        past = {f"past_{name}": cache for name, cache in zip(empty, caches if start else empty.values(), strict=True)}
        scores, *caches = run(step_inputs(tokens, start) | past)
        return scores

    return step


SERVERS: list[int] = []
"""Processes whose memory counts in place of this one's."""


def llama_cpp_decoder(job: Job) -> Decoder:
    """Starts a server of its own on a private Unix socket, and takes the times that the server reports."""
    import http.client
    import socket

    address = str(Path(job.cache, "llama.sock"))
    options = [
        "--host",
        address,
        "-t",
        str(job.threads),
        "-c",
        str(ROOM),
        "-np",
        "1",
        "--no-warmup",
        "--cache-ram",
        "0",
    ]
    with (log := Path(job.cache, "llama.log")).open("w") as file:
        server = subprocess.Popen(["llama-server", "-m", job.model, "--offline", *options], stdout=file, stderr=file)
    atexit.register(server.wait)
    atexit.register(server.kill)
    SERVERS.append(server.pid)

    def post(body: dict[str, Any]) -> Any:
        while server.poll() is None:
            with socket.socket(socket.AF_UNIX) as channel:
                if channel.connect_ex(address) == 0:
                    connection = http.client.HTTPConnection("localhost")
                    connection.sock = channel
                    connection.request("POST", "/completion", json.dumps(body))
                    if (response := connection.getresponse()).status != 503:  # It is still loading.
                        return json.load(response)
            time.sleep(0.005)
        raise RuntimeError(f"llama-server ended with status {server.returncode}: {log.read_text()[-300:]}")

    def generate(prompt: list[int], count: int) -> tuple[list[int], float, float]:
        greedy = {"samplers": ["top_k"], "top_k": 1, "cache_prompt": False, "return_tokens": True}
        reply = post({"prompt": prompt, "n_predict": count, **greedy})
        times = reply["timings"]
        return reply["tokens"], times["prompt_ms"] / 1e3, times["predicted_ms"] / 1e3 / max(count - 1, 1)

    return generate


def greedy_tokens(step: Step, prompt: list[int]) -> Iterator[int]:
    yield (token := int(step(prompt, 0).argmax()))
    for place in range(len(prompt), ROOM):
        yield (token := int(step([token], place).argmax()))


def decoder(job: Job) -> Decoder:
    tokens_after: Callable[[list[int]], Iterator[int]]
    if job.contestant == "llama.cpp":
        return llama_cpp_decoder(job)
    if job.contestant == "jute":
        from serving_models import llama

        tokens_after = partial(llama.generate, jute_function(job), room=ROOM)
    else:
        steps = {"torch": torch_step, "onnxruntime": onnxruntime_step, "openvino": openvino_step}
        tokens_after = partial(greedy_tokens, steps[job.contestant](job))

    def generate(prompt: list[int], count: int) -> tuple[list[int], float, float]:
        began, stream = time.perf_counter(), tokens_after(prompt)
        tokens = [next(stream)]
        first = time.perf_counter()
        tokens += islice(stream, count - 1)
        return tokens, first - began, (time.perf_counter() - first) / max(count - 1, 1)

    return generate
