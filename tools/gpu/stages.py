"""The stages of tools/gpu-check: what each runs, what it needs, and how long it may take."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from commands import Command

ROOT = Path(__file__).resolve().parents[2]
SANITIZER = "compute-sanitizer"
GENERATED_ONLY = {"JUTE_CUDA_GENERATED_ONLY": "1"}
# A race fails if a group's speed is lower.
LEAST_SPEEDS = "fusion=1.3", "model=1.15"
# A rehearsal collects the same tests, and runs only these.
REHEARSED_TESTS = "test_an_index_out_of_range_is_reported_and_reads_nothing or test_compaction"


@dataclass(frozen=True)
class Setting:
    """Where and how the stages run."""

    python: str
    logs: Path
    is_rehearsal: bool

    def log_of(self, stage: str) -> Path:
        return self.logs / f"{stage}.log"

    def has(self, need: str) -> bool:
        """Returns whether the sanitizer, or the Python module of that name, is installed."""
        if need == SANITIZER:
            return self.is_rehearsal or shutil.which(SANITIZER) is not None
        probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"
        return subprocess.run([self.python, "-c", probe, need], cwd=ROOT).returncode == 0


@dataclass(frozen=True)
class Stage:
    name: str
    purpose: str
    seconds: int
    commands: Callable[[Setting], list[Command]]
    # A regular expression for the lines of the log that go into the summary.
    quotes: str
    needs: tuple[str, ...] = ()
    stops_the_run: bool = False


def script(setting: Setting, name: str, *arguments: str) -> list[str]:
    return [setting.python, f"tools/gpu/{name}.py", *arguments]


def pytest(setting: Setting, *arguments: str) -> list[str]:
    options = ["--quiet", "--tb=short", "--device=cuda", "--numprocesses=logical", "--maxprocesses=12"]
    sample = ["-k", REHEARSED_TESTS] if setting.is_rehearsal else []
    return [setting.python, "-m", "pytest", *options, *sample, *arguments]


def sanitized(setting: Setting, tool: str, words: list[str]) -> Command:
    """Runs jute's own kernels under a tool of the sanitizer. In a rehearsal, the shim's checks stand in for it."""
    sanitizer = [SANITIZER, "--tool", tool, "--error-exitcode", "1", "--target-processes", "all"]
    sanitizer += ["--report-api-errors", "no"]
    return Command(
        words if setting.is_rehearsal else sanitizer + words, GENERATED_ONLY | {"JUTE_CUDA_EXACT_MEMORY": "1"}
    )


def race(setting: Setting, frontends: str, *arguments: str) -> list[Command]:
    words = [setting.python, "tools/benchmark/race.py", "--device=cuda", f"--frontends={frontends}", *arguments]
    if setting.is_rehearsal:
        return [Command([*words, "--extra=tools/gpu/rehearsed_race.py", "--rounds=1", "--seconds=0"])]
    return [Command([*words, *(f"--at-least={least}" for least in LEAST_SPEEDS)])]


def beside_torch(setting: Setting) -> list[Command]:
    return [Command(script(setting, "beside_torch", "cpu" if setting.is_rehearsal else "cuda"))]


def kernel_tests(setting: Setting) -> list[Command]:
    paths = "tests/jit/cuda", "tests/runtime/cuda", "tests/ops/test_code_cuda.py"
    return [Command(pytest(setting, "-m", "gpu", "--maxfail=30", "-o", "faulthandler_timeout=60", *paths))]


def sanitized_smoke_test(setting: Setting) -> list[Command]:
    everything = script(setting, "smoke", "--in-process")
    sharing_memory = [*everything, "transpose", "reduction", "rows", "scatter", "attention", "attention_tf32"]
    return [sanitized(setting, "memcheck", everything), sanitized(setting, "racecheck", sharing_memory)]


def whole_suite(setting: Setting) -> list[Command]:
    return [
        # The C++ package's test uses no GPU, and needs a build that a wheel lacks.
        Command(pytest(setting, "--ignore=tests/examples/test_cpp_package.py")),
        # This reaches the generated kernels that cuBLASLt and cuDNN otherwise replace.
        Command(pytest(setting, "tests/jit/cuda/test_heavy.py"), GENERATED_ONLY),
    ]


def sanitized_tests(setting: Setting) -> list[Command]:
    tests = pytest(setting, "-m", "gpu", "--ignore=tests/runtime/cuda")
    return [sanitized(setting, tool, tests) for tool in ("memcheck", "racecheck", "synccheck")]


def whole_race(setting: Setting) -> list[Command]:
    # JAX reaches a GPU only through a plugin.
    jax = ",jax" if setting.has("jax" if setting.is_rehearsal else "jax_plugins") else ""
    return race(setting, f"jute,torch,inductor,cudagraphs{jax}", f"--json={setting.logs / 'race.json'}")


PYTEST = "pytest", "xdist", "torch"
# The other modules of the `test` extra in pyproject.toml that the tests import.
SUITE = (
    *PYTEST,
    "hypothesis",
    "scipy",
    "jax",
    "numba",
    "matplotlib",
    "cv2",
    "einops",
    "mpi4py",
    "PIL",
    "safetensors",
    "sklearn",
    "tokenizers",
    "huggingface_hub",
)

PYTEST_LINES = r"^(FAILED|ERROR) |^\d+ (passed|failed|skipped|deselected|error)"
SANITIZER_LINES = r"^=+ \w+ SUMMARY|^=+ Error: "
RACE_LINES = "|".join(
    [
        r"^ms \(first|^\w+ +(failed|[\d.]+ \()",  # The table.
        r"^  (jute|torch|inductor|cudagraphs|jax): ",  # Why a frontend failed.
        r"jute's own kernels do that work",  # The warning that a library failed.
        r"^\w+: speed|^  that is under",
    ]
)

MACHINE = Stage(
    "machine",
    "The card, the driver, and the libraries that jute loads",
    30,
    lambda setting: [Command(script(setting, "machine"))],
    quotes=r"^(jute|Python|GPU \d+|Driver|NVRTC|cuBLASLt|cuDNN): ",
)
SHORT_STAGES = (
    Stage(
        "smoke",
        "Each mechanism against the CPU, in a process of its own. A failure stops the run",
        70,
        lambda setting: [Command(script(setting, "smoke"))],
        quotes=r"^(FAILED|skipped) |^\d+ passed",
        stops_the_run=True,
    ),
    Stage("torch", "PyTorch works when it is imported after jute has run", 30, beside_torch, "^PyTorch: ", ("torch",)),
    Stage("kernels", "The tests of the CUDA kernels and runtime", 120, kernel_tests, PYTEST_LINES, PYTEST),
    Stage(
        "hazards",
        "The smoke test under compute-sanitizer's memcheck and racecheck",
        60,
        sanitized_smoke_test,
        SANITIZER_LINES,
        (SANITIZER,),
    ),
    Stage(
        "fusion",
        "The race of fused kernels, against PyTorch eager and with CUDA graphs",
        140,
        lambda setting: race(setting, "jute,torch,cudagraphs", "--only=fusion,overhead", "--rounds=1"),
        RACE_LINES,
        ("torch", "triton"),
    ),
    Stage(
        "models",
        "The race of models against eager PyTorch, with a profile of each",
        110,
        lambda setting: race(setting, "jute,torch", "--only=model,bfloat16", "--rounds=1", "--profile"),
        RACE_LINES,
        ("torch",),
    ),
)
LONG_STAGES = (
    Stage(
        "compiled-models",
        "The race of models against PyTorch eager, compiled, and with CUDA graphs",
        900,
        lambda setting: race(setting, "jute,torch,inductor,cudagraphs", "--only=model,bfloat16"),
        RACE_LINES,
        ("torch", "triton"),
    ),
    Stage("tests", "The whole Python suite under use_cuda", 3600, whole_suite, PYTEST_LINES, SUITE),
    Stage(
        "sanitize",
        "The kernels' tests under memcheck, racecheck and synccheck",
        7200,
        sanitized_tests,
        f"{PYTEST_LINES}|{SANITIZER_LINES}",
        (*SUITE, SANITIZER),
    ),
    Stage("race", "The whole race, with JAX too if it has a GPU", 7200, whole_race, RACE_LINES, ("torch", "triton")),
)
