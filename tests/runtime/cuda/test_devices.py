"""Choosing a device, and what is said when that fails. Most of it needs a process of its own."""

import numpy as np
import pytest

import jute as jt

ASK_FOR_CUDA = """
    import jute as jt
    try:
        jt.flags.use_cuda = 1
    except RuntimeError as error:
        print(error)
    assert (jt.flags.use_cuda, (jt.array([1, 2]) * 3).tolist()) == (0, [3, 6])
"""


def test_without_a_driver_the_flag_raises_and_the_cpu_still_works(run_python, tmp_path):
    program = ASK_FOR_CUDA + "    assert (jt.has_cuda, jt.get_device_count()) == (False, 0)"
    assert "driver is missing" in run_python(program, JUTE_CUDA_PATH=str(tmp_path), JUTE_USE_CUDA="").stdout


@pytest.mark.shim_only
@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "offers no GPU: no CUDA-capable device"),
        ({"JUTE_SHIM_VERSION": "11080"}, "supports CUDA 11.8, and jute needs 12 or newer"),
        ({"JUTE_SHIM_SM": "61"}, "is an sm_61, and jute needs sm_70"),
        ({"JUTE_SHIM_VERSION": "12040"}, "NVRTC is missing"),  # The shim has only CUDA 13's.
    ],
)
def test_the_flag_says_what_is_missing(gpu, run_python, setting, complaint):
    assert complaint in run_python(ASK_FOR_CUDA, JUTE_USE_CUDA="", **setting).stdout


def test_the_fallback_warns_once_and_runs_on_the_cpu(run_python, tmp_path):
    program = 'import warnings; warnings.simplefilter("always")\n' + ASK_FOR_CUDA.replace("\n    ", "\n") * 2
    done = run_python(program, JUTE_CUDA_PATH=str(tmp_path), JUTE_CUDA_FALLBACK="1", JUTE_USE_CUDA="")
    assert (done.stdout, done.stderr.count("runs on the CPU")) == ("", 1)


def test_import_does_not_start_the_driver(gpu, run_python):
    program = """
        import jute as jt
        (jt.array([1, 2]) * 3).sync(True)
        jt.gc()
        assert "libcuda.so" not in (maps := open("/proc/self/maps").read()) and "cuda_shim" not in maps
        assert jt.has_cuda and jt.get_device_count() > 0
    """
    run_python(program, JUTE_USE_CUDA="")


def test_a_forked_child_gets_a_clear_error_and_can_use_the_cpu(gpu, run_python):
    program = """
        import os
        import jute as jt
        x = (jt.array([1, 2]) * 3).sync()
        if os.fork() == 0:
            for attempt in (x.numpy, lambda: (jt.array([1, 2]) * 3).numpy()):
                try:
                    attempt()
                except RuntimeError as error:
                    print(error, flush=True)
            del x, attempt
            jt.flags.use_cuda = 0
            print((jt.array([1, 2]) * 3).sync(True).tolist(), jt.gc(), flush=True)
            os._exit(0)
        assert os.wait()[1] == 0 and x.tolist() == [3, 6]
    """
    printed = run_python(program).stdout
    assert (printed.count("forked after its parent had started CUDA"), printed.splitlines()[-1]) == (2, "[3, 6] None")


def test_a_device_that_is_not_there_is_refused(gpu):
    for device_id in (-1, jt.get_device_count()):
        with pytest.raises(ValueError, match=f"device_id is {device_id}"):
            jt.flags.device_id = device_id
    assert jt.flags.device_id == 0


def test_values_follow_the_flags(gpu):
    x = jt.array(np.arange(6, dtype=np.float32))
    places = [{"use_cuda": 0}, {}, {"device_id": jt.get_device_count() - 1}, {}, {"use_cuda": 0}]
    for place in places:
        with jt.flag_scope(**place):
            x = x * 2
        has_left = place not in ({}, {"device_id": 0})  # A machine may have only one GPU.
        assert jt._core._is_computed(x) or not has_left, "leaving a place runs what was recorded for it"
        x.sync()
    assert x.tolist() == [32 * i for i in range(6)]


def test_kernels_come_from_the_disk_cache_and_forbid_compile_holds(gpu, run_python, tmp_path):
    program = "import jute as jt; (jt.array([1, 2]) * 3).numpy(); print(*map(jt.stats().get, {}))"
    program = program.format(("kernels_compiled", "cache_hits"))
    cache = str(tmp_path / "cache")
    refused = run_python(program, check=False, JUTE_CACHE_DIR=cache, JUTE_FORBID_COMPILE="1")
    assert "forbid_compile" in refused.stderr and "sm_" in refused.stderr
    assert run_python(program, JUTE_CACHE_DIR=cache).stdout.split() == ["1", "0"]
    assert run_python(program, JUTE_CACHE_DIR=cache, JUTE_FORBID_COMPILE="1").stdout.split() == ["0", "1"]
