"""Runs a recorded function as PyTorch would run an operator: on its threads, or in order on its current stream."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch

from .. import _core

#: Takes the function, its inputs and the addresses of its outputs.
Launcher = Callable[[_core._ExternalFunction, list[Any], list[int]], None]

# The loader searches the libraries that PyTorch's extension depends on, so this is PyTorch's own OpenMP runtime.
_OPENMP = ctypes.cast(getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p).value or 0


def launcher_for(device: Any) -> Launcher:
    if device.type == "cpu":
        return _run_on_cpu
    _core._open_gpu(device.index)
    return functools.partial(_run_on_gpu, device)


def _run_on_cpu(function: _core._ExternalFunction, inputs: list[Any], outputs: list[int]) -> None:
    function.run_on_cpu(inputs, outputs, _OPENMP, torch.get_num_threads())


def _run_on_gpu(device: Any, function: _core._ExternalFunction, inputs: list[Any], outputs: list[int]) -> None:
    stream = torch.cuda.current_stream(device).cuda_stream
    if stream and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("torch.cuda.graph cannot capture jute's kernels; jute replays them as CUDA graphs by itself")
    tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32", torch.backends.cudnn.conv.fp32_precision == "tf32"
    if not function.gives_verdict:
        return function.run_on_gpu(inputs, outputs, stream, *tf32)
    # As in PyTorch, an index out of range is an assertion on the device, which needs no wait.
    verdict = torch.empty((), dtype=torch.bool, device=device)
    function.run_on_gpu(inputs, [*outputs, verdict.data_ptr()], stream, *tf32)
    return torch._assert_async(verdict, "jute: an index is out of range")
