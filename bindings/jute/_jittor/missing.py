"""Jittor's names that jute lacks, each with what to use instead."""

from typing import Any, NoReturn

_CODE = "write the operator with jt.code"
_EXPLAIN = "jt.explain(*vars) shows the graph and its kernels"
_MEMORY = "use jt.stats() or jt.display_memory_info()"
_FUNCTION = "use jt.Function"
_LIBRARIES = "jt.matmul, jt.nn.conv2d, jt.rand and jt.fft call the libraries themselves"
_DEVICES = "jute runs on CPUs and NVIDIA's GPUs"
_OWN_TOOL = "it serves Jittor's own development"
BUILDING = "jute compiles in process, and installs nothing"

FUNCTIONS = {
    "auto_parallel": _CODE,
    **dict.fromkeys(["dump_all_graphs", "dump_trace_data", "clear_trace_data", "print_trace"], _EXPLAIN),
    **dict.fromkeys(["get_mem_info", "get_max_memory_info", "display_max_memory_info", "print_tree"], _MEMORY),
    **dict.fromkeys(["cublas", "curand", "cufft", "mkl_ops"], _LIBRARIES),
    **dict.fromkeys(["cusparse", "cusparse_ops"], "use jt.sparse"),
    "gamma": "use jt.lgamma",
    "polygamma": "use jt.digamma and its gradient",
    **dict.fromkeys(["sample_gamma", "gamma_grad"], "use jt.standard_gamma, which has a gradient"),
    "tape_together": _FUNCTION,
    "GradHooker": "use x.register_hook or Module.register_backward_hook",
    "grad_hooker": "use x.register_hook or Module.register_backward_hook",
    "numpy2cupy": "use cupy.from_dlpack(x)",
    "migrate_all_to_cpu": "set jt.flags.use_cuda = 0",
    "binary_dtype_infer": "read the dtype of the result, which computes nothing",
    "RingBuffer": "use a Dataset with num_workers, or multiprocessing.Queue",
    "fp32_guard": "call the function under jt.flag_scope(amp_reg=0)",
    "get_init_var_rand": "use jt.init",
    "EinMix": "use jt.einsum and a weight of your own",
    "WeightNorm": "use jt.weightnorm.weight_norm",
    "slice_var_index": "use subscripts",
    **dict.fromkeys(
        [
            *("affine_grid_generator_4D", "affine_grid_generator_5D", "make_base_grid_4D", "make_base_grid_5D"),
            *("clip_coordinates", "reflect_coordinates", "linspace_from_neg_one", "grid_sample_v0"),
            *("grid_sampler_compute_source_index", "grid_sampler_unnormalize"),
        ],
        "use jt.nn.affine_grid and jt.nn.grid_sample",
    ),
}

VAR_MEMBERS = {
    "grad": "use jt.grad(loss, x), or x.opt_grad(optimizer) after optimizer.backward(loss)",
    **dict.fromkeys(["raw_ptr", "var_ptr"], "x.data and DLPack lend the memory"),
    **dict.fromkeys(["share_with", "release_from_holders"], "the planner reuses memory by itself"),
    "npu": _DEVICES,
}

FLAGS = {
    **dict.fromkeys(["cc_path", "nvcc_path"], "kernels are compiled in process, for the device in use"),
    **{f"stat_allocator_total_{kind}_{unit}": _MEMORY for kind in ("alloc", "free") for unit in ("byte", "call")},
    **dict.fromkeys(["cpu_mem_limit", "device_mem_limit"], "nothing is swapped out, and jt.gc() frees cached memory"),
}

# By the names that they would have in jute, where `utils` is both `jittor.utils` and `jittor_utils`. Each row has the
# remedy, and then the names that `import *` gives. The modules inside a package that is listed are missing too.
MODULES: dict[str, tuple[str, ...]] = {
    "ccl": ("label connected components with scipy.ndimage.label", "ccl_2d", "ccl_3d", "ccl_link"),
    "extern": (_DEVICES,),
    "init_cupy": (FUNCTIONS["numpy2cupy"], "numpy2cupy"),
    "other": ("use jt.nn.softmax",),
    "pyjt_compiler": (BUILDING,),
    "vcompiler": (_CODE,),
    **dict.fromkeys(["demo", "notebook", "script", "test"], (_OWN_TOOL,)),
    **dict.fromkeys(
        ["einops._backends", "einops.experimental", "einops.layers._einmix", "einops.parsing"],
        ("import it from the einops package",),
    ),
    "utils.auto_diff": ("compare the outputs that register_forward_hook gives", "Hook", "hook_rand"),
    "utils.clean_cache": ("use the command jute-cache",),
    "utils.lock": ("jute's cache needs no lock; guard your own files with fcntl.flock", "lock_scope", "unlock_scope"),
    "utils.nvtx": ("use jt.profile_scope and jt.profile_mark", "nvtx_scope"),
    "utils.query_cuda_cc": ("python -m jute lists the GPUs",),
    "utils.ring_buffer": (FUNCTIONS["RingBuffer"], "RingBuffer"),
    "utils.save_pytorch": ("jt.save writes PyTorch's files", "save_pytorch"),
    "utils.tracer": (_EXPLAIN,),
    **dict.fromkeys(
        ["utils.load_pytorch", "utils.load_pytorch_old"], ("jt.load reads PyTorch's files", "load_pytorch")
    ),
    **dict.fromkeys(
        ["utils.converter_server", "utils.pytorch_converter"],
        ("port the model by hand; jt.load reads PyTorch's weights", "convert"),
    ),
    **{
        f"utils.{name}": (BUILDING,)
        for name in ("asm_tuner", "config", "dlink_compiler", "dumpdef", "install_cuda", "install_msvc", "jtune")
    },
    **{
        f"utils.{name}": (_OWN_TOOL,)
        for name in (
            *("auto_git_tag", "bench_klo", "class", "gen_pyi", "local_doc_builder", "pack_offline", "pip_publish"),
            *("polish", "polish_centos", "publish", "student_queue", "translator"),
        )
    },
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
