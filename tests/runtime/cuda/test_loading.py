"""Which copy of each of NVIDIA's libraries jute loads."""

import os

import pytest

FIND_NCCL = """
    import jute as jt
    jt._core._inspect_installation()
    print(*{line.split()[-1] for line in open("/proc/self/maps") if "libnccl" in line})
"""


@pytest.fixture
def two_copies(shared_library, tmp_path):
    """NCCL in a wheel's folder and on the loader's path, and the environment in which a process sees both."""
    wheel = shared_library(tmp_path / "packages/nvidia/nccl/lib/libnccl.so.2")
    system = shared_library(tmp_path / "system/libnccl.so.2")
    packages = os.pathsep.join(filter(None, [str(tmp_path / "packages"), os.environ.get("PYTHONPATH")]))
    return (
        wheel,
        system,
        {"PYTHONPATH": packages, "LD_LIBRARY_PATH": str(system.parent), "JUTE_CUDA_PATH": "", "JUTE_USE_CUDA": ""},
    )


def test_a_wheel_comes_before_the_system_because_pytorch_will_want_it(two_copies, run_python):
    wheel, _, environment = two_copies
    assert run_python(FIND_NCCL, **environment).stdout.strip() == str(wheel)


def test_a_copy_that_is_loaded_already_comes_first(two_copies, run_python):
    _, system, environment = two_copies
    source = f"\n    import ctypes; ctypes.CDLL({str(system)!r})" + FIND_NCCL
    assert run_python(source, **environment).stdout.strip() == str(system)


@pytest.mark.shim_only
def test_an_old_gpu_gets_the_nvrtc_that_knows_it(link_shim, shared_library, run_python, tmp_path):
    link_shim(tmp_path, "libnvrtc.so.12")
    only_sm_90 = """
        int nvrtcGetNumSupportedArchs(int* count) { *count = 1; return 0; }
        int nvrtcGetSupportedArchs(int* architectures) { *architectures = 90; return 0; }
    """
    shared_library(tmp_path / "libnvrtc.so.13", only_sm_90)
    source = "import jute as jt; print((jt.array([1, 2]) * 3).tolist(), jt.stats()['kernels_compiled'])"
    done = run_python(source, JUTE_CUDA_PATH=str(tmp_path), JUTE_SHIM_SM="70", JUTE_CACHE_DIR=str(tmp_path / "cache"))
    assert done.stdout == "[3, 6] 1\n"


@pytest.mark.shim_only
@pytest.mark.parametrize(
    ("fault", "outcome", "compiled"),
    [
        ("cuModuleLoadData:209:1", "[3, 6]", 1),  # The cached cubin is for another GPU, which is a miss.
        ("cuModuleLoadData:700", "An earlier kernel has failed", 0),
        ("cuModuleLoadData:2:1", "[3, 6]", 0),  # The GPU is full until the cache is emptied.
        ("cuModuleGetFunction:2:1", "[3, 6]", 0),
        ("cuModuleLoadData:2", "MemoryError", 0),
    ],
)
def test_only_a_bad_cubin_is_compiled_again(gpu, run_python, tmp_path, fault, outcome, compiled):
    source = """
        import jute as jt
        try:
            print((jt.array([1, 2]) * 3).tolist())
        except (RuntimeError, MemoryError) as error:
            print(repr(error))
        print(jt.stats()["kernels_compiled"])
    """
    run_python(source, JUTE_CACHE_DIR=str(tmp_path))
    result, count = run_python(source, JUTE_CACHE_DIR=str(tmp_path), JUTE_SHIM_FAIL=fault).stdout.splitlines()
    assert outcome in result
    assert int(count) == compiled
