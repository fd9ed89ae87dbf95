"""The paths under which released versions defined public functions and classes.

A pickle names such an object by the module that defined it, so users' stored files hold these paths.
"""

import sys

MOVED = {
    "jute._code": "jute._graph.code",
    "jute._control": "jute._graph.control",
    "jute._drawing": "jute._graph.drawing",
    "jute._flags": "jute._base.flags",
    "jute._gradients": "jute._graph.gradients",
    "jute._memory": "jute._graph.memory",
    "jute._recording": "jute._graph.recording",
    "jute._running": "jute._graph.running",
}


def current_name(dotted: str) -> str:
    """Returns the full name of a module or of one of its members, with a released path replaced by today's."""
    module = ".".join(dotted.split(".")[:2])
    return MOVED.get(module, module) + dotted.removeprefix(module)


def register_released_paths() -> None:
    """Lets Python's own unpickler find the moved modules, which must have been imported."""
    sys.modules.update({old: sys.modules[new] for old, new in MOVED.items()})
