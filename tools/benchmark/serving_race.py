"""Races jute against ONNX Runtime, OpenVINO, PyTorch and llama.cpp at serving published models on the CPU.

    serving_race.py --json rows.json               # everything, in about five minutes
    serving_race.py --json rows.json --only jute   # jute again, beside the peers' figures in that file
    serving_race.py --json rows.json --show        # the table alone

`--only` takes a race such as `minilm`, a contestant such as `jute`, or both, as in `llm_f32:jute`. Each contestant
runs in a process of its own, from a file in its own format. jute's is an exported function, or with `--captured` the
published weights. Those that keep a cache on disk run twice: briefly from an empty one, and then in full from what that
left.

A first answer is timed from the start of the process, with the model's file in the page cache. Every figure is a cost,
and a ratio is the best peer's cost over jute's, so above 1 jute wins. On a shared machine a single figure can move by
70% between runs, so settle a close race with `--only NAME --rounds 3`. The exit status is 1 if a contestant fails or
gives another answer.

In an environment that has jute:

    pip install safetensors 'tokenizers<1' huggingface_hub       # enough for jute alone
    pip install torch torchvision transformers onnx onnxruntime gguf
    pip install --no-deps openvino                               # leaves out openvino-telemetry

llama.cpp needs `llama-server` on PATH, built for this processor:

    git clone --depth 1 --branch b9222 https://github.com/ggml-org/llama.cpp
    cmake -S llama.cpp -B llama -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON
    cmake --build llama --target llama-server llama-perplexity -j 2
    export PATH=$PATH:$PWD/llama/bin

`micromamba create -y -p ./llama -c conda-forge 'llama.cpp=9222=cpu*'` is quicker than the first three lines, but that
build uses only SSE3. The race says so, and keeps it out of the ratios.

A peer that is missing is left out. It has run with PyTorch 2.16, Transformers 5.27, ONNX Runtime 1.32, OpenVINO 2026.5,
gguf 0.19, and the llama.cpp in the source of llama-cpp-python 0.3.38. The first run downloads 600 MB from the Hugging
Face hub, and converts it into 3 GB more. Nothing else uses the network: the telemetry of ONNX Runtime and of OpenVINO,
which is on by default, is turned off.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

import serving_exports as exports
from serving_engines import ROOM, SERVERS, Array, Job, classifier, decoder, encoder

PROMPT_TOKENS, NEW_TOKENS = 128, 33
SENTENCES = 150
PATIENCE = 300
"""Seconds for one process."""
PROMPT = " ".join(f"Crate {n} of the shipment holds {n + 10} apples and goes to shelf {n + 20}." for n in range(1, 12))

NEEDS = {
    "jute": ("jute",),
    "torch": ("torch", "transformers", "torchvision"),
    "onnxruntime": ("onnx", "onnxruntime"),
    "openvino": ("onnx", "openvino"),
    "llama.cpp": ("gguf",),
}
DECODE = "decode (ms a token)"
# They are shown, but have no part in the mean of the speeds.
FOOTPRINTS = ("first answer, cold (s)", "first answer, warm (s)", "peak RSS (MB)")


@dataclass
class Result:
    figures: dict[str, float] = field(default_factory=dict)
    answer: list[float] = field(default_factory=list)
    problem: str = ""
    handicap: str = ""
    """Why these figures are not the peer's true ones. They then have no part in a ratio."""


Races = dict[str, dict[str, Result]]
"""By race, and then by contestant."""


# The workloads. Each yields once at its first answer, and fills in `result`.


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1e3


def sentences(count: int, seed: int = 0) -> list[tuple[Array, Array]]:
    """Ids and masks at batch 1. The lengths run from 3 to 128, and their median is about 20."""
    random = np.random.default_rng(seed)
    lengths = np.clip(random.lognormal(3.0, 0.75, count).astype(int), 3, 128)
    return [(np.array([[101, *random.integers(2000, 29000, n - 2), 102]]), np.ones((1, n), np.int64)) for n in lengths]


def embed(job: Job, result: Result) -> Iterator[None]:
    encode, stream = encoder(job), sentences(SENTENCES)
    encode(*stream[0])
    yield
    random = np.random.default_rng(1)
    ids, mask = random.integers(2000, 29000, (32, 64)), (np.arange(64) < random.integers(16, 65, (32, 1))).astype(int)
    fresh = [milliseconds(encode, *sentence) for sentence in stream]
    result.answer = np.vstack([encode(ids, mask)[:4], *(encode(*one) for one in stream[:8])]).ravel().tolist()
    if job.brief:
        return
    seen = [milliseconds(encode, *sentence) for sentence in stream]

    def serve_in_two_threads() -> None:
        threads = [threading.Thread(target=lambda k=k: [encode(*one) for one in stream[k::2]]) for k in (0, 1)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    result.figures |= {
        "stream p50, new lengths (ms)": statistics.median(fresh),
        "stream p99, new lengths (ms)": float(np.percentile(fresh, 99)),
        "stream p50, seen lengths (ms)": statistics.median(seen),
        "stream p99, seen lengths (ms)": float(np.percentile(seen, 99)),
        "two request threads (ms each)": milliseconds(serve_in_two_threads) / SENTENCES,
        "batch 32 x 64 (ms)": statistics.median(milliseconds(encode, ids, mask) for _ in range(3)),
    }


def complete(job: Job, result: Result) -> Iterator[None]:
    generate = decoder(job)
    generate(job.prompt, 1)
    yield
    generate(job.prompt, 3)
    if job.brief:
        generate(job.prompt[:-1], 1)
        return
    runs = [generate(job.prompt, NEW_TOKENS) for _ in range(3)]
    result.answer = [float(token) for token in runs[0][0]]
    result.figures |= {
        "prefill 128 (ms)": statistics.median(run[1] for run in runs) * 1e3,
        "prefill, new length (ms)": statistics.median(generate(job.prompt[:-n], 1)[1] for n in (1, 2, 3)) * 1e3,
        DECODE: statistics.median(run[2] for run in runs) * 1e3,
    }


def classify(job: Job, result: Result) -> Iterator[None]:
    run, image = classifier(job), np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    result.answer = run(image).ravel().tolist()
    yield
    if not job.brief:
        result.figures["batch 1 (ms)"] = statistics.median([milliseconds(run, image) for _ in range(33)][3:])


@dataclass(frozen=True)
class Race:
    repository: str
    workload: Callable[[Job, Result], Iterator[None]]
    contestants: tuple[str, ...]
    tolerance: float
    """Of any element of the answer. Greedy tokens must be equal."""


DEFAULT_STORE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "jute-serving-race")
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GENERAL = ("jute", "torch", "onnxruntime", "openvino")
RACES = {
    "minilm": Race("sentence-transformers/all-MiniLM-L6-v2", embed, GENERAL, 1e-4),
    "llm_f32": Race(SMOL, complete, (*GENERAL, "llama.cpp"), 0),
    "llm_bf16": Race(SMOL, complete, ("jute", "llama.cpp"), 0),
    "llm_int8": Race(SMOL, complete, ("jute", "onnxruntime", "llama.cpp"), 0),
    # Four bits change which token is likeliest, in each engine in another way.
    "llm_int4": Race(SMOL, complete, ("jute", "llama.cpp"), np.inf),
    "resnet18": Race("timm/resnet18.a1_in1k", classify, GENERAL, 2e-3),
    "resnet50": Race("timm/resnet50.a1_in1k", classify, GENERAL, 2e-3),
}


def work(job: Job) -> Result:
    """The whole of a contestant's process."""
    result = Result()
    for _ in RACES[job.race].workload(job, result):
        result.figures["first answer, warm (s)"] = time.monotonic() - job.started
        if job.rehearsal:
            break
    if SERVERS and "avx2" in Path("/proc/cpuinfo").read_text():
        log = Path(job.cache, "llama.log").read_text()
        if "system_info" in log and "AVX2 = 1" not in log:
            result.handicap = "it was built without AVX2, and is left out of the ratios"
    status = Path("/proc", str(SERVERS[0]) if SERVERS else "self", "status").read_text()
    result.figures["peak RSS (MB)"] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return result


# The referee


def downloaded(repository: str, *names: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in names:
        if not isinstance(path := try_to_load_from_cache(repository, name), str):
            path = hf_hub_download(repository, name)
    return Path(path).parent


def converted(race: str, contestant: str, folder: Path, store: Path) -> Path:
    """The model in the contestant's format. A peer's is written once, and jute's each time, since jute changes."""
    write: Callable[[Path], None]
    store.mkdir(parents=True, exist_ok=True)
    if contestant == "torch":
        return folder
    if contestant == "jute":
        script, target = Path(__file__).with_name("serving_models.py"), store / f"jute_{race}.jute"
        subprocess.run([sys.executable, script, race, folder, str(ROOM), target], check=True)
        return target
    if race == "minilm":
        return downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx") / "model.onnx"
    if contestant == "llama.cpp":
        # llama.cpp's users choose float16 over bfloat16.
        kind = {"llm_f32": "F32", "llm_bf16": "F16", "llm_int8": "Q8_0", "llm_int4": "Q4_0"}[race]
        name, write = f"llm_{kind}.gguf", partial(exports.decoder_gguf, folder, kind=kind)
    elif race.startswith("llm"):
        name, write = f"{race}.onnx", partial(exports.decoder_onnx, folder, room=ROOM, int8=race == "llm_int8")
    else:
        name, write = f"{race}.onnx", partial(exports.resnet_onnx, folder)
    if not (store / name).exists():
        write(store / f"{name}.part")
        (store / f"{name}.part").rename(store / name)
    return store / name


def launched(job: Job, store: Path) -> Result:
    threads = str(job.threads)
    environment = os.environ | {"JUTE_CACHE_DIR": job.cache, "JUTE_NUM_THREADS": threads, "OMP_NUM_THREADS": threads}
    # Without bytecode, which pip may have been told not to write, PyTorch takes several times as long to import.
    environment |= {
        "HF_HUB_OFFLINE": "1",
        "PYTHONPYCACHEPREFIX": str(store / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    job.started = time.monotonic()
    command = [sys.executable, __file__, "--job", json.dumps(asdict(job))]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True, start_new_session=True)
    with process:
        try:
            output, errors = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            return Result(problem=f"no answer in {PATIENCE} s")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Its server goes with it.
    if process.returncode != 0:
        return Result(problem=f"failed with status {process.returncode}: {errors.strip()[-400:]}")
    return Result(**json.loads(output.splitlines()[-1]))


def missing_for(contestant: str) -> list[str]:
    missing = [module for module in NEEDS[contestant] if importlib.util.find_spec(module) is None]
    if contestant == "llama.cpp" and shutil.which("llama-server") is None:
        missing.append("llama-server")
    return missing


def entered(name: str, contestant: str, threads: int, store: Path, captured: bool) -> Result:
    repository, prompt = RACES[name].repository, []
    folder = downloaded(repository, "config.json", "model.safetensors")
    if repository == SMOL:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(downloaded(repository, "tokenizer.json") / "tokenizer.json"))
        prompt = list(tokenizer.encode(PROMPT).ids[:PROMPT_TOKENS])
    is_captured = captured and contestant == "jute"
    model = folder if is_captured else converted(name, contestant, folder, store)
    for file in [folder / "model.safetensors"] if model == folder else model.parent.glob(f"{model.stem}.*"):
        file.read_bytes()  # Into the page cache.
    if not (rehearsed := store / "bytecode" / f"{contestant}-{RACES[name].workload.__name__}").exists():
        with tempfile.TemporaryDirectory() as cache:
            launched(Job(name, contestant, str(folder), str(model), cache, threads, prompt, rehearsal=True), store)
        rehearsed.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as cache:
        job = partial(Job, name, contestant, str(folder), str(model), cache, threads, prompt)
        keeps_a_cache = is_captured or (contestant == "openvino" and repository != SMOL)
        cold = launched(job(brief=True), store) if keeps_a_cache else None
        result = cold if cold and cold.problem else launched(job(), store)
    if not result.problem:
        result.figures["first answer, cold (s)"] = (cold or result).figures["first answer, warm (s)"]
    return result


def checked(races: Races) -> list[str]:
    """Notes how far each answer lies from PyTorch's in float32, or else from another peer's."""
    notes = []
    for race, results in races.items():
        same_model = [
            (f"{other}:{name}", result.answer)
            for other in races
            for name, result in races[other].items()
            if RACES[other].repository == RACES[race].repository and name != "jute" and result.answer
            if other == race or np.isfinite(RACES[other].tolerance)
        ]
        if not same_model:
            notes.append(f"{race}: no peer's answer to compare with")
            continue
        source, reference = min(same_model, key=lambda entry: not entry[0].endswith(":torch"))
        errors = []
        for name, result in results.items():
            if result.answer and f"{race}:{name}" != source:
                alike = len(result.answer) == len(reference)
                error = np.abs(np.subtract(result.answer, reference)).max() if alike else np.inf
                errors.append(f"{name} {error:.1g}")
                if not error <= RACES[race].tolerance:
                    result.problem = f"its answer differs from that of {source}"
        notes += [f"{race}: greatest difference from {source}: {', '.join(errors)}"] if errors else []
    return notes


def print_table(races: Races) -> None:
    def row(race: str, label: str, figures: dict[str, float], ratio: str = "") -> None:
        cells = [f"{figures[name]:.{2 if figures[name] < 100 else 0}f}" if name in figures else "-" for name in NEEDS]
        print(f"{race:10}{label:32}", *(f"{cell:>12}" for cell in [*cells, ratio]), sep="")

    print(f"{'':42}", *(f"{name:>12}" for name in NEEDS), f"{'peer / jute':>12}", sep="")
    speeds = []
    for race, results in races.items():
        labels = dict.fromkeys(label for result in results.values() for label in result.figures)
        for label in [*(label for label in labels if label not in FOOTPRINTS), *FOOTPRINTS] if labels else []:
            costs = {name: result.figures[label] for name, result in results.items() if label in result.figures}
            fair = [name for name, result in results.items() if not result.problem and not result.handicap]
            peers = [cost for name, cost in costs.items() if name != "jute" and name in fair]
            ratio = min(peers) / costs["jute"] if peers and "jute" in costs and "jute" in fair else None
            row(race, label, costs, f"{ratio:.2f}" if ratio else "")
            if label == DECODE:
                row(race, "  which is (tokens a second)", {name: 1e3 / cost for name, cost in costs.items()})
            if ratio and label not in FOOTPRINTS:
                speeds.append(ratio)
    if speeds:
        print(f"\nGeometric mean of {len(speeds)} speeds, without first answers and memory:", end=" ")
        print(f"{statistics.geometric_mean(speeds):.2f}")


def read_rows(path: Path | None) -> dict[str, Result]:
    rows = json.loads(path.read_bytes()) if path and path.exists() else {}
    return {entry: Result(**row) for entry, row in rows.items()}


def write_rows(path: Path, rows: dict[str, Result]) -> None:
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(json.dumps({entry: asdict(result) for entry, result in rows.items()}) + "\n")
    draft.replace(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", metavar="NAME", help=f"of {', '.join(RACES)}; may be repeated")
    parser.add_argument("--json", type=Path, metavar="FILE", help="keeps each contestant's latest figures and answer")
    parser.add_argument("--show", action="store_true", help="run nothing")
    parser.add_argument("--rounds", type=int, default=1, help="contestants take turns, and each figure is their least")
    parser.add_argument("--captured", action="store_true", help="jute captures its models, and exports none")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--store", type=Path, default=DEFAULT_STORE, help="for converted models, about 3 GB")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        print(json.dumps(asdict(work(Job(**json.loads(options.job))))))
        return 0

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the running contestant is ended too.
    entries = {f"{race}:{name}": (race, name) for race in RACES for name in RACES[race].contestants}
    wanted = set(options.only or RACES)
    if unknown := wanted - {*RACES, *NEEDS, *entries}:
        parser.error(f"no such race or contestant: {', '.join(sorted(unknown))}")
    rows = read_rows(options.json)
    fresh: dict[str, Result] = {}
    for entry, (race, name) in [*entries.items()] * options.rounds:
        if options.show or not wanted & {entry, race, name}:
            continue
        if missing := missing_for(name):
            print(f"{entry} is left out, for want of {', '.join(missing)}", file=sys.stderr)
            continue
        print(entry, file=sys.stderr)
        try:
            result = entered(race, name, options.threads, options.store, options.captured)
        except Exception as error:  # One failed download or conversion should not cost the other figures.
            result = Result(problem=f"could not be prepared: {error!r:.400}")
        if earlier := fresh.get(entry):
            result.problem = result.problem or earlier.problem
            result.figures |= {key: min(cost, result.figures.get(key, cost)) for key, cost in earlier.figures.items()}
        rows[entry] = fresh[entry] = result
        if options.json:
            write_rows(options.json, rows)

    races: Races = {}
    for entry, (race, name) in entries.items():
        if entry in rows:
            races.setdefault(race, {})[name] = rows[entry]
    notes = checked(races) + [f"{entry}: {result.handicap}" for entry, result in rows.items() if result.handicap]
    problems = [f"{entry}: {result.problem}" for entry, result in rows.items() if result.problem]
    print_table(races)
    print("", *notes, *problems, sep="\n")
    return int(bool(problems) or not rows)


if __name__ == "__main__":
    sys.exit(main())
