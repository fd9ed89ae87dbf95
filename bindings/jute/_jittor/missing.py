"""Jittor's names that jute lacks, each with what to use instead."""

from typing import Any, NoReturn

_CODE = "write the operator with jt.code"
_EXPLAIN = "jt.explain(*vars) shows the graph and its kernels"
_MEMORY = "use jt.stats() or jt.display_memory_info()"
_FUNCTION = "use jt.Function"
_LIBRARIES = "jt.matmul, jt.nn.conv2d, jt.rand and jt.fft call the libraries themselves"

FUNCTIONS = {
    **dict.fromkeys(["compile_custom_op", "compile_custom_ops", "auto_parallel"], _CODE),
    **dict.fromkeys(["dump_all_graphs", "dump_trace_data", "clear_trace_data", "print_trace"], _EXPLAIN),
    **dict.fromkeys(["get_mem_info", "get_max_memory_info", "display_max_memory_info", "print_tree"], _MEMORY),
    **dict.fromkeys(["cublas", "curand", "cufft", "mkl_ops"], _LIBRARIES),
    **dict.fromkeys(["cusparse", "cusparse_ops"], "use jt.sparse"),
    "gamma": "use jt.lgamma",
    "tape_together": _FUNCTION,
    "GradHooker": "use x.register_hook or Module.register_backward_hook",
    "grad_hooker": "use x.register_hook or Module.register_backward_hook",
    "numpy2cupy": "use cupy.from_dlpack(x)",
    "migrate_all_to_cpu": "set jt.flags.use_cuda = 0",
    "binary_dtype_infer": "read the dtype of the result, which computes nothing",
    "RingBuffer": "use a Dataset with num_workers, or multiprocessing.Queue",
}

VAR_MEMBERS = {
    "grad": "use jt.grad(loss, x), or x.opt_grad(optimizer) after optimizer.backward(loss)",
    **dict.fromkeys(["raw_ptr", "var_ptr"], "x.data and DLPack lend the memory"),
    **dict.fromkeys(["share_with", "release_from_holders"], "the planner reuses memory by itself"),
    "npu": "jute runs on CPUs and NVIDIA's GPUs",
}

FLAGS = {
    **dict.fromkeys(["cc_flags", "nvcc_flags"], "put #define and #include lines in the headers of jt.code"),
    **dict.fromkeys(["cc_path", "nvcc_path", "cuda_archs"], "kernels are compiled in process, for the device in use"),
    **{f"stat_allocator_total_{kind}_{unit}": _MEMORY for kind in ("alloc", "free") for unit in ("byte", "call")},
    **dict.fromkeys(["cpu_mem_limit", "device_mem_limit"], "nothing is swapped out, and jt.gc() frees cached memory"),
}

MODULES = {
    "jittor.utils.pytorch_converter": "port the model by hand; jt.load reads PyTorch's weights",
    "jittor.utils.nvtx": "use jt.profile_scope and jt.profile_mark",
    "jittor.math_util": "use jt.lgamma, jt.digamma and jt.igamma",
    "jittor.vcompiler": _CODE,
    "jittor_utils.auto_diff": "compare the outputs that register_forward_hook gives",
    "jittor_utils.load_pytorch": "jt.load reads PyTorch's files",
    "jittor_utils.save_pytorch": "jt.save writes PyTorch's files",
}


def no_attribute(module: str, name: str) -> AttributeError:
    """Returns the error for a name that `module` lacks."""
    remedy = f": {FUNCTIONS[name]}" if name in FUNCTIONS else ""
    return AttributeError(f"module {module!r} has no attribute {name!r}{remedy}")


class MissingMember:
    """An attribute that raises when it is read. A program may still keep a value of its own under the name."""

    def __init__(self, name: str, remedy: str) -> None:
        self._message = f"jute has no {name}: {remedy}"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        raise AttributeError(self._message)


class MissingFlag(MissingMember):
    """A missing attribute that cannot be set either."""

    def __set__(self, instance: object, value: object) -> NoReturn:
        raise AttributeError(self._message)
