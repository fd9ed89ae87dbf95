"""Clipping gradients, weight normalisation and padded sequences, with PyTorch's meanings."""

import math
from collections.abc import Iterable
from typing import TypeVar

from ... import _core, weightnorm
from ..._core import Var
from ..._module import Module
from ...optim._clipping import joint_norm, scale_down
from ...optim._optimizer import _bookkeeping, gradients_to_clip
from ...weightnorm import remove_weight_norm
from . import rnn

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "parameters_to_vector", "remove_weight_norm", "rnn", "vector_to_parameters",
    "weight_norm",
]  # fmt: skip

_Layer = TypeVar("_Layer", bound=Module)


def _listed(op: str, parameters: Var | Iterable[Var]) -> list[Var]:
    items = list(parameters) if isinstance(parameters, Iterable) and not isinstance(parameters, Var) else [parameters]
    if others := [item for item in items if not isinstance(item, Var)]:
        raise TypeError(f"{op}: expected Vars, as `parameters()` gives them, but got a {type(others[0]).__name__}")
    return items


def clip_grad_norm_(
    parameters: Var | Iterable[Var], max_norm: float, norm_type: float | str = 2.0, error_if_nonfinite: bool = False
) -> Var:
    """Scales the parameters' gradients to a joint norm of at most `max_norm`, and gives the norm that they had.

    Gradients live in optimizers, so call it between `optimizer.backward(loss)` and `optimizer.step()`.
    `error_if_nonfinite` makes it sync.
    """
    gradients = gradients_to_clip("clip_grad_norm_", _listed("clip_grad_norm_", parameters))
    with _bookkeeping():
        norm = joint_norm(gradients, float(norm_type))
        if error_if_nonfinite and not math.isfinite(norm.item()):
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {norm.item()}, so they cannot be clipped")
        scale_down(gradients, norm, max_norm)
        return norm if any(gradient.dtype == "float64" for gradient in gradients) else norm.float32()


def clip_grad_value_(parameters: Var | Iterable[Var], clip_value: float) -> None:
    """Limits each element of the parameters' gradients to within `clip_value` of 0. Call it as `clip_grad_norm_`."""
    if not clip_value >= 0:
        raise ValueError(f"clip_grad_value_: clip_value is {clip_value}; expected at least 0")
    gradients = gradients_to_clip("clip_grad_value_", _listed("clip_grad_value_", parameters))
    with _bookkeeping():
        for gradient in gradients:
            gradient._overwrite(gradient.clamp(-clip_value, clip_value))


def weight_norm(module: _Layer, name: str = "weight", dim: int | None = 0) -> _Layer:
    """Replaces the parameter `name` by its lengths `name_g` and its directions `name_v`, and returns the module.

    There is a length for each index along `dim`. As in PyTorch, both None and -1 give one for the whole weight.
    """
    rank = weightnorm._plain_weight(module, name).ndim
    if dim is None or dim == -1:
        return weightnorm._split_weight(module, name, None)
    if not -rank <= dim < rank:
        raise IndexError(f"weight_norm: dim {dim} is out of range for a weight of {rank} axes")
    return weightnorm._split_weight(module, name, tuple(axis for axis in range(rank) if axis != dim % rank))


def parameters_to_vector(parameters: Iterable[Var]) -> Var:
    """All their elements, one after another."""
    return _core.concat([param.flatten() for param in _listed("parameters_to_vector", parameters)])


def vector_to_parameters(vec: Var, parameters: Iterable[Var]) -> None:
    """Gives the parameters their values from a vector like that of `parameters_to_vector`."""
    params = _listed("vector_to_parameters", parameters)
    sizes = [param.numel() for param in params]
    if vec.shape != [sum(sizes)]:
        raise ValueError(f"vector_to_parameters: the vector has shape {vec.shape}; expected [{sum(sizes)}]")
    for param, part in zip(params, vec.split(sizes), strict=True):
        param._overwrite(part.reshape(param.shape).cast(param.dtype))
