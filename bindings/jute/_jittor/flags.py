"""Jittor's flags that jute has no switch of its own for."""

import os
from pathlib import Path
from typing import Any

from .._core import Flags, _device_architectures
from . import missing

# They steer Jittor's compiler, allocators, profiler and debugging, and change no result. Each has Jittor's default.
IGNORED: dict[str, Any] = {
    **dict.fromkeys(["addr2line_path", "exclude_pass", "extra_gdb_cmd", "gdb_path"], ""),
    **dict.fromkeys(["log_file", "log_op_hash", "log_vprefix"], ""),
    **dict.fromkeys(["check_graph", "disable_lock", "gdb_attach", "gopt_disable"], 0),
    **dict.fromkeys(["jit_search_kernel", "node_order", "reuse_array", "try_use_32bit_index", "use_threading"], 0),
    **dict.fromkeys(["profiler_enable", "profiler_hide_relay", "profiler_record_peek", "profiler_record_shape"], 0),
    **dict.fromkeys(["profiler_rerun", "profiler_warmup", "trace_py_var", "trace_var_data"], 0),
    **dict.fromkeys(["use_cuda_managed_allocator", "use_nfef_allocator", "use_stat_allocator"], 0),
    **dict.fromkeys(["enable_tuner", "log_sync", "rewrite_op", "sync_run"], 1),
    **dict.fromkeys(["use_cuda_host_allocator", "use_sfrl_allocator", "use_temp_allocator"], 1),
    "cc_type": "clang",
    "compile_options": {},  # Ignored, except for the keys that `code` reads.
    "jit_search_rerun": 10,
    "jit_search_warmup": 2,
    "l1_cache_size": 32768,
    "para_opt_level": 3,
    "sfrl_large_block_size_device": 5242880,
    "trace_depth": 10,
    "use_parallel_op_compiler": 16,
}

# They would change results or need other hardware, so they can only be off.
ALWAYS_OFF = {
    **dict.fromkeys(["use_acl", "use_corex", "use_rocm"], "jute runs on CPUs and NVIDIA's GPUs; set use_cuda"),
    "th_mode": "every float Var requires a gradient; call stop_grad() on those that should not",
}

_AMP_BITS = (0, 0, 0, 12, 2, 18, 30)
_numbers = {"amp_level": 0, "log_v": 0}


def files_folder(*parts: str) -> str:
    """Makes and returns a folder for a program's own files. It lies outside the kernel cache, which evicts files."""
    from .._files.download import DATA_ROOT

    folder = DATA_ROOT.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return os.fspath(folder)


class Ignored:
    """A flag that only remembers its value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self.value

    def __set__(self, instance: object, value: Any) -> None:
        self.value = value


class Off(Ignored):
    """A flag that can only be 0."""

    def __init__(self, name: str, remedy: str) -> None:
        super().__init__(0)
        self._message = f"flags.{name} can only be 0: {remedy}"

    def __set__(self, instance: object, value: Any) -> None:
        if value:
            raise RuntimeError(self._message)


class Architectures(Ignored):
    """The GPUs' architectures, as 90 for sm_90. Setting it changes only what is read back."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is not None and not self.value:
            return list(dict.fromkeys(_device_architectures()))  # Asking starts the driver, which an import must not.
        return super().__get__(instance, owner)


def _amp_level(flags: Flags) -> int:
    """Mixed precision by level. 3 widens no 16-bit float, 4 narrows arithmetic, 5 also new Vars, and 6 everything."""
    return _numbers["amp_level"]


def _set_amp_level(flags: Flags, level: int) -> None:
    if level not in range(len(_AMP_BITS)):
        raise ValueError(f"auto_mixed_precision_level is {level!r}; expected 0 to {len(_AMP_BITS) - 1}")
    flags.amp_reg, _numbers["amp_level"] = _AMP_BITS[level], int(level)


def _log_v(flags: Flags) -> int:
    """How much of `LOG`'s detail is shown."""
    return _numbers["log_v"]


def _set_log_v(flags: Flags, level: int) -> None:
    _numbers["log_v"] = int(level)


def _cache_path(flags: Flags) -> str:
    """A folder where a program may keep files of its own."""
    return files_folder("scratch")


def _jittor_path(flags: Flags) -> str:
    """The package's folder."""
    return os.fspath(Path(__file__).parents[1])


_FLAGS = {
    **{name: Ignored(value) for name, value in IGNORED.items()},
    **{name: Off(name, remedy) for name, remedy in ALWAYS_OFF.items()},
    **{name: missing.MissingFlag(f"flags.{name}", remedy) for name, remedy in missing.FLAGS.items()},
    **dict.fromkeys(["amp_level", "auto_mixed_precision_level"], property(_amp_level, _set_amp_level)),
    # `code` and `compile_custom_ops` read these two.
    **{name: Ignored(os.environ.get(name, "")) for name in ("cc_flags", "nvcc_flags")},
    "cuda_archs": Architectures([]),
    "use_device": vars(Flags)["use_cuda"],
    "log_v": property(_log_v, _set_log_v),
    "cache_path": property(_cache_path),
    "jittor_path": property(_jittor_path),
}

for _name, _flag in _FLAGS.items():
    setattr(Flags, _name, _flag)
