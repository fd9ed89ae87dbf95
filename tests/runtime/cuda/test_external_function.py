"""Functions on another framework's memory and stream, as the back end of `torch.compile` runs them."""

import ctypes

import numpy as np
import pytest

import jute as jt

VALUES = np.arange(8, dtype=np.float32)


class Framework:
    """Has memory of its own, and a stream that is not ordered with the default one."""

    def __init__(self, driver):
        self.driver, self.stream = driver, driver.make("cuStreamCreate", 1)

    def upload(self, array):
        size = ctypes.c_size_t(array.nbytes)
        address = self.driver.make("cuMemAlloc_v2", size)
        self.driver.cuMemcpyHtoDAsync_v2(address, ctypes.c_void_p(array.ctypes.data), size, self.stream)
        return address.value

    def read(self, address, like):
        return self.driver.read(ctypes.c_void_p(address), like.dtype, like.size, self.stream).tolist()

    def run(self, function, inputs, outputs):
        function.run_on_gpu(inputs, outputs, self.stream.value, False, False)


@pytest.fixture
def framework(driver):
    with jt.flag_scope(use_cuda=0):
        yield Framework(driver)


def test_the_work_is_ordered_on_the_callers_stream(framework):
    inputs = [("float32", [8], 0), ("float32", [1], None)]
    function = jt._core._ExternalFunction(lambda x, factor: [x * factor, x], inputs, 0)
    for factor in np.float32([[2], [3]]):
        x, *outputs = (framework.upload(array) for array in (VALUES, -VALUES, -VALUES))
        framework.run(function, [x, factor.ctypes.data], outputs)
        framework.driver.cuMemsetD8Async(ctypes.c_void_p(x), 0, ctypes.c_size_t(VALUES.nbytes), framework.stream)
        assert [framework.read(output, VALUES) for output in outputs] == [(VALUES * factor).tolist(), VALUES.tolist()]


@pytest.mark.parametrize(("last", "is_in_range"), [(7, True), (-8, True), (8, False), (-9, False)])
def test_a_verdict_says_whether_all_indices_are_in_range(framework, last, is_in_range):
    inputs = [("float32", [8], 0), ("int64", [2], 0)]
    function = jt._core._ExternalFunction(lambda x, ids: [x[ids] + x[ids * 0]], inputs, 0)
    arrays = VALUES, np.int64([1, last]), VALUES[:2], np.array([not is_in_range])
    x, ids, result, verdict = map(framework.upload, arrays)
    assert function.gives_verdict
    framework.run(function, [x, ids], [result, verdict])
    assert framework.read(verdict, arrays[3]) == [is_in_range]
    assert framework.read(result, arrays[2])[0] == 1
