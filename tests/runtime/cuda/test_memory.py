"""The device's memory, and the ways in and out of it."""

import ctypes
import gc

import numpy as np
import pytest
import torch

import jute as jt

pytestmark = pytest.mark.usefixtures("gpu")

VALUES = np.arange(6, dtype=np.float32)
CPU, CUDA = 1, 2


def on_device(array):
    return (jt.array(array) * 1).sync()


def address_in(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.c_void_p.from_address(get(capsule, b"dltensor"))


@pytest.mark.shim_only
def test_out_of_memory_empties_the_cache_then_raises_and_loses_nothing(run_python):
    program = """
        import jute as jt
        def megabytes(count, value):
            return jt.full([count << 17], value, "float64").sync()
        kept = megabytes(1, 7)
        for count in (20, 24, 30):  # Each fits only once the last is returned.
            megabytes(count, 1)
        try:
            megabytes(48, 1)
        except MemoryError as error:
            print(error)
        print(kept[-1].item(), megabytes(30, 2)[-1].item())
    """
    error, values = run_python(program, JUTE_SHIM_MEMORY=str(40 << 20), JUTE_CUDA_EXACT_MEMORY="0").stdout.splitlines()
    assert "out of memory on GPU 0" in error and f"{48 << 20} bytes" in error
    assert values == "7.0 2.0"


def test_cached_blocks_never_overlap_and_are_all_returned(run_python):
    program = """
        import ctypes, os, random
        import jute as jt, numpy as np
        driver = ctypes.CDLL(os.path.join(os.environ.get("JUTE_CUDA_PATH", ""), "libcuda.so.1"))
        context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxPushCurrent_v2(context)
        def free_bytes():
            jt.gc()
            driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
            return free.value

        def moved(size, value):
            x = jt.array(np.full(size, value, np.int32))
            x.__dlpack__()
            return x

        moved(1, 0).numpy()
        before, live = free_bytes(), {}
        random.seed(0)
        for value in range(300):
            live[value] = moved(int(2 ** random.uniform(0, 20)), value)
            if len(live) > 20:
                assert (live.pop(old := random.choice(list(live))).numpy() == old).all()
        during = free_bytes()
        live.clear()
        assert jt.stats()["live_bytes"] == 0
        if "JUTE_CUDA_PATH" in os.environ:  # On a real GPU, the free memory also moves with other processes.
            assert during < before == free_bytes()
    """
    run_python(program, JUTE_CUDA_EXACT_MEMORY="0")


def test_copies_larger_than_the_staging_ring_arrive_whole():
    array = np.arange(9_000_001, dtype=np.int64)
    x = jt.array64(array)
    x.__dlpack__()  # It moves without a kernel.
    np.testing.assert_array_equal(x.numpy(), array)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "uint32", "float64"])
def test_values_come_back_by_every_door(dtype):
    array = VALUES[1:].astype(dtype)
    for door in (jt.Var.numpy, lambda x: x.data, lambda x: jt.from_dlpack(x.__dlpack__(dl_device=(CPU, 0))).numpy()):
        x = jt.array(array, dtype)
        x.__dlpack__()
        np.testing.assert_array_equal(door(x), array, strict=True)


def test_data_lends_host_memory_whose_writes_reach_later_kernels():
    x = on_device(VALUES)
    earlier, data = x * 1, x.data
    for value in (10, 20):
        data[0] = value
        assert (x * 1)[0].item() == value
    del data
    x.data[1] = 30
    assert ((x * 1).tolist(), earlier.tolist()) == ([20, 30, 2, 3, 4, 5], VALUES.tolist())


def test_a_borrowed_array_is_read_at_each_sync_and_never_written():
    array = VALUES.copy()
    x = jt.from_numpy(array)
    first = (x * 2).sync()
    array[0] = 5
    second = (x * 2).sync()
    array[0] = 9
    x[1] = 7
    assert (first[0].item(), second[0].item(), x[1].item(), array[1]) == (0, 10, 7, 1)


def test_a_dlpack_consumer_sees_finished_values_on_its_own_stream(driver):
    stream = driver.make("cuStreamCreate", 1)  # Not ordered with the default stream.
    x = jt.array(VALUES) * 2
    assert x.__dlpack_device__() == (CUDA, 0)
    capsule = x.__dlpack__(stream=stream.value)
    np.testing.assert_array_equal(driver.read(address_in(capsule), np.float32, 6, stream), VALUES * 2)

    driver.cuMemsetD8Async(address_in(capsule), 0, ctypes.c_size_t(8), None)
    assert (x * 1).tolist() == [0, 0, 4, 6, 8, 10]
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream="default")


def test_from_dlpack_shares_a_tensor_on_the_device():
    source, streams = on_device(VALUES), []

    class Producer:
        __dlpack_device__ = source.__dlpack_device__

        def __dlpack__(self, stream):
            streams.append(stream)
            return source.__dlpack__(stream=stream)

    x = jt.from_dlpack(Producer())
    source.data = VALUES[::-1]
    assert streams[0] > 2, "the producer is given jute's stream"
    for use_cuda in (1, 0):
        with jt.flag_scope(use_cuda=use_cuda):
            assert (x * 1).tolist() == [5, 4, 3, 2, 1, 0]
    assert x.data.tolist() == x.tolist() and not x.data.flags.writeable
    with pytest.raises(BufferError, match="only a copy"):
        x.__dlpack__(dl_device=(CPU, 0), copy=False)
    assert jt.from_dlpack(x.__dlpack__(dl_device=(CPU, 0))).__dlpack_device__() == (CPU, 0)


def has_not_waited(driver, action):
    """Whether work that was queued before `action` is still queued after it. The shim runs nothing until a wait."""
    held = [on_device(VALUES)]
    jt.gc()  # With exact memory, an allocation waits if there are freed blocks to return.
    held.append((held[0] * 3).sync())
    event = driver.make("cuEventCreate", 0)
    driver.cuEventRecord(event, None)
    action()
    try:
        driver.cuEventQuery(event)
    except RuntimeError as error:
        return "not ready" in str(error)
    return False


@pytest.mark.shim_only
def test_dlpack_makes_its_copy_on_the_device(driver):
    x, copies = on_device(VALUES), []
    assert has_not_waited(driver, lambda: copies.append(x.__dlpack__(copy=True)))
    driver.cuMemsetD8Async(address_in(copies[0]), 0, ctypes.c_size_t(8), None)
    assert driver.read(address_in(copies[0]), np.float32, 6).tolist() == [0, 0, 2, 3, 4, 5]
    assert x.tolist() == VALUES.tolist()


@pytest.mark.shim_only
def test_a_borrowed_tensor_is_let_go_without_a_wait_once_its_readers_have_run(driver):
    gc.collect()  # What earlier tests left in cycles must not be freed between the counts.
    jt.sync_all(True)
    before = jt.stats()["live_bytes"]
    borrowed = [jt.from_dlpack(on_device(np.ones(1000, np.float32)).__dlpack__(), copy=False)]
    total = borrowed[0].sum().stop_grad().sync()
    assert has_not_waited(driver, borrowed.clear)
    assert jt.stats()["live_bytes"] - before >= 4000
    assert total.item() == 1000
    assert jt.stats()["live_bytes"] - before < 4000


def test_from_dlpack_shares_pinned_host_memory():
    array, cuda_host = VALUES.copy(), 3
    capsule = array.__dlpack__()
    ctypes.c_int32.from_address(ctypes.addressof(address_in(capsule)) + 8).value = cuda_host
    x = jt.from_dlpack(capsule)
    array[0] = 7
    assert (x * 1).tolist() == [7, 1, 2, 3, 4, 5]


def test_from_dlpack_copies_a_strided_tensor():
    capsule = on_device(VALUES.reshape(2, 3)).__dlpack__()
    shape, strides = (ctypes.POINTER(ctypes.c_int64) * 2).from_address(ctypes.addressof(address_in(capsule)) + 24)
    shape[0], shape[1], strides[0], strides[1] = 3, 2, 1, 3
    assert jt.from_dlpack(capsule).tolist() == VALUES.reshape(2, 3).T.tolist()


def test_dlpack_shares_device_memory_with_pytorch(request):
    if request.config.option.device != "cuda":
        pytest.skip("PyTorch needs a real GPU")
    x = on_device(VALUES)
    tensor = torch.from_dlpack(x)
    tensor[0] = 7
    with torch.cuda.stream(torch.cuda.Stream()):
        borrowed = jt.from_dlpack(torch.from_dlpack(x * 2) + 1)
    assert (tensor.is_cuda, (borrowed * 1).tolist()) == (True, [15, 3, 5, 7, 9, 11])
