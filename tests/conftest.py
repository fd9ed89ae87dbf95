"""Fixtures for all the Python tests, and the switch that runs them all on a GPU or on its stand-in."""

import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest

import jute as jt

NVIDIA = Path(sysconfig.get_path("purelib"), "nvidia")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=("cpu", "shim", "cuda"),
        default="cpu",
        help="where every test runs: the shim runs CUDA kernels on the CPU, and needs no GPU",
    )


def shim_environment():
    folder = Path(jt._core.__file__).resolve().parent / "cuda-shim"
    if not (folder / "libcuda.so.1").exists():
        raise pytest.UsageError("the CUDA shim is not built: run `ninja -C build jute_cuda_shim`")
    if os.environ.get("JUTE_CUDA_PATH") == str(folder):
        return {}
    # Its binaries would have the names of real cubins.
    cache = Path(os.environ.get("JUTE_CACHE_DIR", folder.parent / "test-kernels")) / "shim"
    exact_memory = os.environ.get("JUTE_CUDA_EXACT_MEMORY", "1")
    return {"JUTE_CUDA_PATH": str(folder), "JUTE_CACHE_DIR": str(cache), "JUTE_CUDA_EXACT_MEMORY": exact_memory}


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_only(reason): it runs on the CPU whatever --device says")
    config.addinivalue_line("markers", "shim_only: it sets up or inspects the shim, so --device cuda skips it")
    config.addinivalue_line("markers", "too_large_for_shim: --device shim skips it")
    config.addinivalue_line("markers", "gpu: it uses the fixture of that name")
    # A checkout's jute-cache lies outside site-packages, so it would not find NVRTC's wheel.
    os.environ.setdefault("CUDA_PATH", str(NVIDIA / "cu13"))
    if config.option.device == "shim":
        os.environ.update(shim_environment())
    if config.option.device != "cpu":
        jt.flags.use_cuda = 1  # Without a GPU, this ends the run at once.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "gpu" in item.fixturenames:
            item.add_marker("gpu")
        if item.get_closest_marker("shim_only") and config.option.device == "cuda":
            item.add_marker(pytest.mark.skip("it needs the shim"))
        if item.get_closest_marker("too_large_for_shim") and config.option.device == "shim":
            item.add_marker(pytest.mark.skip("it is too large for the shim"))
    # A process that has loaded the shim keeps it as its GPU, so the other tests come first.
    items.sort(key=lambda item: "gpu" in item.fixturenames)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Sets the device before any fixture runs, for this process and for those that it starts."""
    if item.config.option.device == "cpu":
        return
    with contextlib.suppress(IndexError, MemoryError):  # The last test may have left one for the next wait.
        jt.sync_all(True)
    jt.flags.use_cuda = int(not item.get_closest_marker("cpu_only"))
    os.environ["JUTE_USE_CUDA"] = str(jt.flags.use_cuda)


@pytest.fixture
def gpu(request, monkeypatch):
    """Runs the test, and the processes that it starts, under `use_cuda`: on the shim, unless --device is cuda."""
    settings = {} if request.config.option.device == "cuda" else shim_environment()
    for name, value in (settings | {"JUTE_USE_CUDA": "1"}).items():
        monkeypatch.setenv(name, value)
    refusals = jt.stats()["library_refusals"]
    with jt.flag_scope(use_cuda=1):
        yield
        jt.sync_all(True)
    # The generated kernels give the same values, so no comparison would show that a library never ran.
    assert jt.stats()["library_refusals"] == refusals


@pytest.fixture
def nvidia():
    """The folder of NVIDIA's wheels, which hold the real libraries and their headers."""
    return NVIDIA


@pytest.fixture
def matches_cpu(gpu):
    """`matches_cpu(program)` calls it on each device, with one seed, and compares the Var or Vars that it returns."""

    def results_of(program, use_cuda):
        with jt.flag_scope(use_cuda=use_cuda):
            jt.set_global_seed(0)
            results = program()
            return jt.fetch_sync([results] if isinstance(results, jt.Var) else results)

    def compare(program, rtol=1e-5, atol=1e-6):
        for index, (expected, actual) in enumerate(zip(results_of(program, 0), results_of(program, 1), strict=True)):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"result {index}"
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=f"result {index}")
            else:
                np.testing.assert_array_equal(actual, expected, err_msg=f"result {index}")

    return compare


@pytest.fixture(autouse=True)
def seeded():
    jt.set_global_seed(0)


@pytest.fixture
def counting():
    """`with counting() as counted:` leaves in `counted` how far each of `jt.stats()` moved."""

    @contextlib.contextmanager
    def scope():
        jt.sync_all()
        before, moved = jt.stats(), {}
        yield moved
        moved.update({name: count - before[name] for name, count in jt.stats().items()})

    return scope


@pytest.fixture
def run_python(tmp_path):
    """Runs source in a new interpreter, inside `tmp_path` and with extra environment, and gives the ended process."""

    def run(source, check=True, **environment):
        command = [sys.executable, "-c", textwrap.dedent(source)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    return run


@pytest.fixture
def shared_library():
    """`shared_library(path, source)` compiles C into a library whose soname is the file's name."""

    def build(path, source=""):
        path.parent.mkdir(parents=True, exist_ok=True)
        compiler = shutil.which("c++") or shutil.which("clang++-19")
        command = [compiler, "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-x", "c", "-", "-o", path]
        subprocess.run(command, input=source, text=True, check=True)
        return path

    return build


@pytest.fixture
def link_shim(gpu):
    """`link_shim(folder, *names)` makes the shim the driver in `folder`, and each library of `names` too."""

    def link(folder, *names):
        shim = Path(os.environ["JUTE_CUDA_PATH"], "libcuda.so.1").resolve()
        for name in ("libcuda.so.1", *names):
            (folder / name).symlink_to(shim)

    return link
