"""The layers and operators of jute that a file may name without the caller's permission."""

import contextlib
import importlib
from typing import Any

from .. import _core

#: The members of `jute.nn`, which fills this in. It cannot be imported here, since its layers save and load files.
nn_members: dict[str, Any] = {}

# A name in one of these modules is looked up in `nn`, so a layer is found wherever a release has kept it.
_NN_MODULES = ("jute.nn", "jute.attention", "jute._module", "jittor", "jittor.nn", "jittor.pool", "jittor.attention")
# The other packages that define layers. Importing them has no side effects.
_LAYER_PACKAGES = ("jute.models", "jute.loss3d", "jute.einops")


def own_layer(module: str, name: str) -> type | None:
    """Returns jute's subclass of Module with this name, if there is one."""
    package = ".".join(module.split(".")[:2])
    found = None
    if package in _NN_MODULES:
        found = nn_members.get(name)
    elif package in _LAYER_PACKAGES:
        with contextlib.suppress(ModuleNotFoundError):
            found = getattr(importlib.import_module(module), name, None)
    return found if isinstance(found, type) and issubclass(found, nn_members["Module"]) else None


def own_operator(module: str, name: str) -> Any:
    """Returns the operator with this name, or None. A layer may hold one, such as `nn.gelu`, and it only computes."""
    if module == "jute.nn.functional":
        functional = importlib.import_module(module)
        return getattr(functional, name) if name in functional.__all__ else None
    if module.startswith("jute.nn") and name in ("adaptive_avg_pool2d", "identity", "mish"):  # These are in Python.
        return nn_members[name]
    found = getattr(_core, name, None) if module == "jute._core" and not name.startswith(("_", "mpi_")) else None
    is_operator = isinstance(found, type(_core.relu)) and (hasattr(_core.Var, name) or name in nn_members)
    return found if is_operator else None
