"""`jt.load_function`: runs a file from `jt.export`."""

import json
import os
from typing import Any

from .. import _core
from .signatures import filled, signature_of, tensors_in, with_tensors


def load_function(path: str | os.PathLike[str]) -> "LoadedFunction":
    """Maps a file from `jt.export`. It holds machine code, so it must come from someone you trust.

    Raises ValueError if the file is damaged, or has no kernels for this machine.
    """
    return LoadedFunction(path)


class LoadedFunction:
    """Takes arguments like those of an example, with tensors or ndarrays. Its results have no gradient.

    Any number of threads may call it at once. Calls of a function with state take turns.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self._native = _core._Function(path)
        notes = [json.loads(note) for note in self._native.notes]
        self._variants = {note["arguments"]: (position, note["results"]) for position, note in enumerate(notes)}

    @property
    def signatures(self) -> list[str]:
        """Describes the arguments of each example."""
        return list(self._variants)

    def __call__(self, *args: Any) -> Any:
        # An ndarray of 64 bits narrows, as in `jt.array`, unless an example has its own dtype.
        arguments = with_tensors(args, narrow=signature_of(args) not in self._variants)
        signature = signature_of(arguments)
        if signature not in self._variants:
            raise ValueError(f"{self._path} takes {' or '.join(self._variants)}, but the arguments are {signature}")
        position, layout = self._variants[signature]
        return filled(layout, iter(self._native.call(position, tensors_in(arguments))))

    def reset(self) -> None:
        """Gives the state the values that it was exported with."""
        self._native.reset()
