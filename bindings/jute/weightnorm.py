"""Salimans and Kingma, "Weight normalization" (2016): a weight as a length and a direction."""

import functools
from typing import Any, TypeVar

from ._base.marks import leaf_like
from ._core import Var
from ._module import Module

__all__ = ["remove_weight_norm", "weight_norm"]

_Layer = TypeVar("_Layer", bound=Module)
# The axes along which lengths are taken. None gives one length for the whole weight.
_Axes = int | tuple[int, ...] | None
_Norms = tuple[tuple[str, _Axes], ...]


def _length(direction: Var, dim: _Axes) -> Var:
    return direction.abs() if dim == () else direction.norm(2, dim, dim is not None)


@functools.cache
def _normalised_class(plain: type, dims: _Norms) -> type:
    """`plain`, with each named weight as a property: it is never stale, is no parameter, and takes up no hook."""

    def weight(name: str, dim: _Axes) -> property:
        def compute(module: Module) -> Var:
            direction = getattr(module, f"{name}_v")
            return direction * getattr(module, f"{name}_g").div_no_nan(_length(direction, dim))

        return property(compute)

    def reduce(module: Module) -> tuple[Any, ...]:
        return _new_module, (plain, dims), module.__getstate__()

    members = {"_weight_norms": (plain, dims), "__reduce__": reduce, **{name: weight(name, dim) for name, dim in dims}}
    return type(plain.__name__, (plain,), members) if dims else plain


def _new_module(plain: type, dims: _Norms) -> Any:
    return object.__new__(_normalised_class(plain, dims))


def _norms_of(module: Module) -> tuple[type, _Norms]:
    return getattr(type(module), "_weight_norms", (type(module), ()))


def weight_norm(module: _Layer, name: str = "weight", dim: int | None = -1) -> _Layer:
    """Replaces the parameter `name` by its lengths `name_g` and its directions `name_v`, and returns the module.

    As in Jittor, lengths are taken along `dim`; `nn.utils.weight_norm` takes them along all other axes.
    """
    return _split_weight(module, name, -1 if dim is None else dim)


def _plain_weight(module: Module, name: str) -> Var:
    if not isinstance(weight := vars(module).get(name), Var):
        raise ValueError(f"weight_norm: {type(module).__name__} has no parameter {name!r}, or it is normalised already")
    return weight


def _split_weight(module: _Layer, name: str, axis: _Axes) -> _Layer:
    weight = _plain_weight(module, name)
    for part, value in (("g", _length(weight, axis)), ("v", weight)):
        setattr(module, f"{name}_{part}", leaf_like(value, weight))
    delattr(module, name)
    plain, dims = _norms_of(module)
    module.__class__ = _normalised_class(plain, (*dims, (name, axis)))
    return module


def remove_weight_norm(module: _Layer, name: str = "weight") -> _Layer:
    """Makes `name` a plain parameter again, with its present value."""
    plain, dims = _norms_of(module)
    if name not in dict(dims):
        raise ValueError(f"remove_weight_norm: {name!r} of {type(module).__name__} is not normalised")
    weight = leaf_like(getattr(module, name), getattr(module, f"{name}_v"))
    module.__class__ = _normalised_class(plain, tuple(entry for entry in dims if entry[0] != name))
    delattr(module, f"{name}_g")
    delattr(module, f"{name}_v")
    setattr(module, name, weight)
    return module
