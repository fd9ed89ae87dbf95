"""`jt.export`: a function, its weights and its kernels in one file."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _core
from .._base.flags import flag_scope
from . import tracing
from .signatures import layout_of, signature_of, tensors_in, with_tensors
from .state import Experience


def export(
    function: Callable[..., Any],
    path: str | os.PathLike[str],
    examples: Sequence[tuple[Any, ...]],
    targets: Iterable[str] | str | None = None,
) -> None:
    """Writes a file from which `load_function` runs `function`, in Python or C++, with no compiler.

    `examples` has a tuple of arguments for each set of shapes. The tensors that the function reads become weights, and
    those that it changes become state, which stays inside the loaded function between calls. Exporting leaves them as
    they are. `targets` are names such as "x86-64-v3", "aarch64" or "sm_90"; by default, every level of this machine's
    architecture.
    """
    if not isinstance(examples, list | tuple) or not all(isinstance(example, tuple) for example in examples):
        raise TypeError("export: examples must be a list of tuples of arguments, such as [(x,)]")
    names = [targets] if isinstance(targets, str) else list(targets or ())
    if not examples or (targets is not None and not names):
        raise ValueError(f"export: {'targets' if examples else 'examples'} is empty")
    if _core._is_tracing():
        raise RuntimeError("export: it cannot be called inside a captured or exported function")
    if (torch_export := sys.modules.get("torch.export")) and isinstance(function, torch_export.ExportedProgram):
        from .._aten.programs import ProgramFunction, as_var

        function, examples = ProgramFunction(function), [tuple(map(as_var, example)) for example in examples]
    # By cell, each tensor that some example reaches.
    stored: dict[int, Any] = {}
    with tracing.turn, flag_scope(lazy_execution=1, check_nan=0):
        distinct = {signature_of(arguments): arguments for arguments in map(with_tensors, examples)}
        calls = [_traced_example(function, arguments, stored) for arguments in distinct.values()]
    _core._write_function(path, calls, list(stored.values()), names)


def _traced_example(function: Callable[..., Any], arguments: tuple[Any, ...], stored: dict[int, Any]) -> Any:
    signature, given = signature_of(arguments), tensors_in(arguments)
    with tracing.Trace(Experience(), has_stand_ins=False, keeps_inputs=True) as trace:
        try:
            result = with_tensors(trace.run(function, arguments, {}))
            replaced, replacements = _replacements(trace)
            written = trace.native.written()
            if written and written[0] < len(given):
                _core._spoil_trace("writes to an argument; return the new value")
            call = trace.native.finish([*tensors_in(result), *replacements], written, keeps_history=False)
            if call is None:
                raise ValueError(f"export: the function {trace.native.obstacle}")
        finally:
            trace.native.restore_inputs()
            for place, _ in trace.assignments:
                place.put(place.found)

    inputs = [tensor for tensor, _ in trace.state.inputs]
    for tensor in inputs[len(given) :]:
        stored.setdefault(_core._cell_of(tensor), tensor)
    positions = {cell: position for position, cell in enumerate(stored)}
    reads = [positions[_core._cell_of(tensor)] for tensor in inputs[len(given) :]]
    writes = [positions[_core._cell_of(tensor)] for tensor in (*replaced, *(inputs[k] for k in written))]
    return call, given, reads, writes, json.dumps({"arguments": signature, "results": layout_of(result)})


def _replacements(trace: tracing.Trace) -> tuple[list[Any], list[Any]]:
    """Returns the tensors that the call's assignments have replaced, and those that took their places."""
    replaced, replacements = [], []
    for place, value in trace.assignments:
        try:
            is_alike = signature_of(value) == signature_of(place.found)
        except TypeError:
            is_alike = False
        if not is_alike or place.path.startswith("args"):
            _core._spoil_trace(f"changes `{place.path}`; its state must be tensors whose shapes and dtypes stay")
        replaced += tensors_in(place.found)
        replacements += tensors_in(with_tensors(value))
    return replaced, replacements
