"""A group of parameters: its settings, and lists with an entry for each parameter.

Beside "params", "grads" and an optimizer's own state, the lists are:

- "update_counts": how many updates the parameter has had. Bias corrections follow this count.
- "has_grad": false if `backward` has skipped it ever since the gradients were last overwritten.
- "master_weights": the float32 value of a 16-bit parameter, and None for any other. Most groups lack this list.

Lists are replaced and never changed in place, so a shallow copy of a group keeps its counts.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .. import _core
from .._core import DType, Var
from .._files import state_values

Group = dict[str, Any]
#: One parameter's update: its number counted from 1, the weight to overwrite, the gradient, then the state.
Row = tuple[Any, ...]


def _wide_dtype(dtype: DType) -> DType:
    return _core.float32 if dtype.dsize() == 2 else dtype


def widened(x: Var) -> Var:
    """Returns x, cast to float32 if it has 16 bits."""
    return x.float32() if x.dtype.dsize() == 2 else x


def fit_lists(group: Group, first_state: Mapping[str, float], n_step: int) -> None:
    """Fills in what the lists lack: for parameters that were appended, or a setting that was switched on late."""
    params = group["params"]
    if "update_counts" not in group:
        # Jittor and jute 0.1 stored one count for all. A parameter whose state is untouched has had no update.
        rows = zip(*(group[name] for name in first_state if name in group), strict=False)
        group["update_counts"] = [n_step if any((state != 0).any() for state in row) else 0 for row in rows]
    for name in (*first_state, "update_counts", "has_grad", *group.keys() & {"grads", "master_weights"}):
        entries = group.get(name, [])
        if len(entries) != len(params):
            added = [_first_entry(name, param, first_state) for param in params[len(entries) :]]
            group[name] = [*entries[: len(params)], *added]


def _first_entry(name: str, param: Var, first_state: Mapping[str, float]) -> Any:
    if name in first_state:
        return _core.full(param.shape, first_state[name], _wide_dtype(param.dtype)).stop_grad()
    if name == "grads":
        return _core.zeros_like(param).stop_grad()
    return {"update_counts": 0, "has_grad": True, "master_weights": None}[name]


@contextlib.contextmanager
def rows_to_update(group: Group, state_names: Iterable[str]) -> Iterator[list[Row]]:
    """Yields a row for each parameter that requires a gradient and has one, all in float32 or wider.

    The weight of a 16-bit parameter is its master, which is rounded into the parameter afterwards. So updates that are
    too small to change the parameter still add up.
    """
    params, steps, rows, mastered = group["params"], list(group["update_counts"]), [], []
    masters = list(group.get("master_weights") or [None] * len(params))
    lists = zip(params, group["has_grad"], group.get("grads", ()), *(group[name] for name in state_names), strict=False)
    for position, (param, has_grad, gradient, *state) in enumerate(lists):
        if not (has_grad and param.requires_grad):
            continue
        weight, dtype = param, param.dtype
        if dtype.dsize() == 2:
            weight = masters[position] = _current_master(param, masters[position])
            dtype = weight.dtype
            mastered.append((param, weight))
        else:
            masters[position] = None
        for entry in state:
            if entry.dtype is not dtype:  # The parameter was cast or loaded since the state was made.
                entry._overwrite(entry.cast(dtype))
        steps[position] += 1
        rows.append((steps[position], weight, gradient if gradient.dtype is dtype else gradient.cast(dtype), *state))
    yield rows
    for param, master in mastered:
        param._overwrite(master.cast(param.dtype))
    group["update_counts"] = steps
    if mastered or "master_weights" in group:
        group["master_weights"] = masters


def _current_master(param: Var, master: Var | None) -> Var:
    """Returns the master weight, updated in each element where the user has since loaded or written the parameter."""
    if master is None or master.shape != param.shape:
        return param.float32().stop_grad()
    return master._overwrite((master.cast(param.dtype) == param).ternary(master, param.float32()))


def restored_entries(op: str, saved: Group, group: Group, state_names: Iterable[str]) -> Group:
    """Returns what `group` holds once it has loaded `saved`. A list of tensors becomes stopped Vars of its own."""
    tensor_lists = {*state_names, "grads", "master_weights"}
    # These describe the run that is being replaced.
    outdated = {"grads", "has_grad", "master_weights", "update_counts", "lr_scale", "peak_lr"}
    entries = {key: value for key, value in group.items() if key not in outdated}
    for key, value in saved.items():
        if key == "params":
            continue
        first = value[0] if isinstance(value, list) and value else None
        holds_tensors = key in tensor_lists or getattr(first, "ndim", 0) > 0
        entries[key] = _restored_tensors(op, key, value, group["params"]) if holds_tensors else value
    return entries


def _restored_tensors(op: str, key: str, values: list[Any], params: list[Var]) -> list[Var | None]:
    if len(values) != len(params):
        raise ValueError(f"{op}: {key!r} has {len(values)} entries; the group has {len(params)} parameters")
    restored = []
    for value, param in zip(values, params, strict=True):
        var = None if value is None else state_values.loaded(value, _wide_dtype(param.dtype)).stop_grad()
        if var is not None and var.shape != param.shape:
            raise ValueError(f"{op}: an entry of {key!r} has shape {var.shape}; its parameter has {param.shape}")
        restored.append(var)
    return restored
