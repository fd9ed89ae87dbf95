"""What programs ask of Jittor's compiler: the hardware, and folders for their files."""

import os
from typing import TYPE_CHECKING, Any

import jute

from ._graph.operator_classes import compile_custom_op as compile_custom_op
from ._graph.operator_classes import compile_custom_ops as compile_custom_ops
from ._jittor import missing
from ._jittor.flags import files_folder
from ._jittor.log import LOG as LOG

has_acl = has_corex = has_rocm = False
jittor_path = jute.flags.jittor_path
# Programs load extension modules of their own with these, through `jittor_utils.import_scope`.
dlopen_flags = os.RTLD_NOW | os.RTLD_GLOBAL
import_flags = dlopen_flags | os.RTLD_DEEPBIND

# Asking for these starts the driver, makes a folder or reads a flag.
_LAZY = {
    "has_cuda": lambda: jute.has_cuda,
    "is_cuda": lambda: jute.has_cuda,
    "cache_path": lambda: jute.flags.cache_path,
    "ck_path": lambda: files_folder("checkpoints"),
    "cc_flags": lambda: jute.flags.cc_flags,
    "nvcc_flags": lambda: jute.flags.nvcc_flags,
}

if TYPE_CHECKING:
    has_cuda: bool
    is_cuda: bool
    cache_path: str
    ck_path: str
    cc_flags: str
    nvcc_flags: str
else:

    def __getattr__(name: str) -> Any:
        if name in _LAZY:
            return _LAZY[name]()
        raise missing.no_attribute(__name__, name)
