"""Random values. PyTorch's generator gives each operator a key, from which jute's kernels compute the values.

So the values fuse, and yet PyTorch's seed decides them. Whatever restores its generator, as checkpointing does, gets
the same ones again.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from torch._decomp import get_decompositions

from .. import _core
from .._core import Var
from .table import translates
from .tensors import DTYPES, is_supported

aten = torch.ops.aten
_library = torch.library.Library("jute", "FRAGMENT")

# The tag keeps PyTorch from merging two draws, and makes it restore the generator where it repeats one.
_library.define("draw_key(*, Device device) -> Tensor", tags=torch.Tag.nondeterministic_seeded)
_library.impl("draw_key", lambda device: torch.randint(2**63 - 1, (), device=device), "CompositeExplicitAutograd")
torch.library.register_fake("jute::draw_key", lambda device: torch.empty((), dtype=torch.int64, device=device))


def _define(name: str, parameters: str, draw: Callable[..., Var]) -> None:
    """Defines a pure function of a key. Where PyTorch has to run it, it gives the same values."""

    def in_jute(out: Any, key: Var, size: Any, dtype: Any, *bounds: int) -> Var:
        return draw(key, *bounds, tuple(size) or (1,), DTYPES[dtype])

    def in_torch(key: Any, size: Any, *others: Any) -> Any:
        values = in_jute(None, _core.full((1,), key.item(), "int64"), size, *others)
        return torch.from_dlpack(values).reshape(size).to(key.device)

    _library.define(f"{name}(Tensor key, SymInt[] size, ScalarType dtype{parameters}) -> Tensor")
    _library.impl(name, in_torch, "CompositeExplicitAutograd")
    torch.library.register_fake(f"jute::{name}", lambda key, size, dtype, *bounds: key.new_empty(size, dtype=dtype))
    translates(f"jute::{name}")(in_jute)


_define("rand", "", _core._rand_by_key)
_define("randn", "", _core._randn_by_key)
_define("randint", ", SymInt low, SymInt high", _core._randint_by_key)


class _LeftToPyTorch(Exception):
    pass


def _leave_unless(condition: object) -> None:
    """Among other things, this lets PyTorch raise its own error for a bad parameter."""
    if not condition:
        raise _LeftToPyTorch


def _draw(name: str, like: Any, dtype: Any, *bounds: int) -> Any:
    _leave_unless(is_supported(like) and (bounds or dtype.is_floating_point))
    return getattr(torch.ops.jute, name)(torch.ops.jute.draw_key(device=like.device), like.shape, dtype, *bounds)


def _laid_out(like: Any, values: Any, dtype: Any = None) -> Any:
    return aten.copy(torch.empty_like(like, dtype=dtype), values)


def _working_dtype(x: Any) -> Any:
    _leave_unless(x.is_floating_point())
    return torch.promote_types(x.dtype, torch.float32)


def _uniform(x: Any, low: float = 0, high: float = 1) -> Any:
    _leave_unless(x.is_floating_point() and 0 <= high - low <= torch.finfo(x.dtype).max)
    if (low, high) == (0, 1):
        return _laid_out(x, _draw("rand", x, x.dtype))
    values = (_draw("rand", x, _working_dtype(x)) * (high - low) + low).to(x.dtype)
    return _laid_out(x, torch.where(values < high, values, low))  # Rounding must not reach the upper bound.


def _normal(x: Any, mean: Any = 0, std: Any = 1) -> Any:
    if isinstance(std, torch.Tensor):
        aten._assert_async.msg((std >= 0).all(), "normal expects all elements of std >= 0.0")
    else:
        _leave_unless(std >= 0)
    return _laid_out(x, _draw("randn", x, _working_dtype(x)) * std + mean)


def _normal_about(mean: Any, std: Any = 1) -> Any:
    tensors = [x for x in (mean, std) if isinstance(x, torch.Tensor)]
    return _normal(torch.broadcast_tensors(*tensors)[0], mean, std)


def _bernoulli(x: Any, p: Any) -> Any:
    dtype = torch.float32
    if isinstance(p, torch.Tensor):
        aten._assert_async.msg(((p >= 0) & (p <= 1)).all(), "bernoulli expects all elements of p from 0 to 1")
        dtype = _working_dtype(p)
    else:
        _leave_unless(0 <= p <= 1)
    return _laid_out(x, _draw("rand", x, dtype) < p)


def _integers(x: Any, low: int, high: int) -> Any:
    _leave_unless(low < high and not (x.is_floating_point() or x.is_complex() or x.dtype == torch.bool))
    _leave_unless(torch.iinfo(x.dtype).min <= low and high - 1 <= torch.iinfo(x.dtype).max)
    return _laid_out(x, _draw("randint", x, x.dtype, low, high))


def _dropout(x: Any, p: float, train: bool | None) -> Any:
    _leave_unless(train is not False and 0 <= p <= 1)
    mask = _laid_out(x, _draw("rand", x, torch.float32) >= p, torch.bool)
    return x * mask * (1 / (1 - p) if p < 1 else 0), mask


def _new_integers(low: int, high: int, size: Any, dtype: Any = None, **options: Any) -> Any:
    return _integers(torch.empty(size, dtype=dtype or torch.int64, **options), low, high)


def _optional(rule: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(rule)
    def decompose(*arguments: Any, generator: Any = None, **options: Any) -> Any:
        try:
            _leave_unless(generator is None and not torch._inductor.config.fallback_random)
            return rule(*arguments, **options)
        except _LeftToPyTorch:
            return NotImplemented

    return decompose


_RULES: dict[Any, Callable[..., Any]] = {
    aten.native_dropout.default: _dropout,
    aten.bernoulli.default: lambda p: _bernoulli(p, p),
    aten.bernoulli.p: _bernoulli,
    aten.bernoulli.Tensor: _bernoulli,
    aten.rand.default: lambda size, **options: _uniform(torch.empty(size, **options)),
    aten.rand_like.default: lambda x, **options: _uniform(torch.empty_like(x, **options)),
    aten.uniform.default: _uniform,
    aten.randn.default: lambda size, **options: _normal(torch.empty(size, **options)),
    aten.randn_like.default: lambda x, **options: _normal(torch.empty_like(x, **options)),
    aten.normal_functional.default: _normal,
    aten.normal.float_float: lambda mean, std, size, **options: _normal(torch.empty(size, **options), mean, std),
    aten.normal.Tensor_float: _normal_about,
    aten.normal.float_Tensor: _normal_about,
    aten.normal.Tensor_Tensor: _normal_about,
    aten.randint.default: lambda high, size, **options: _new_integers(0, high, size, **options),
    aten.randint.low: _new_integers,
    aten.randint_like.default: lambda x, high, **options: _integers(torch.empty_like(x, **options), 0, high),
    aten.randint_like.low_dtype: lambda x, low, high, **options: _integers(torch.empty_like(x, **options), low, high),
    # PyTorch writes these with the ones above.
    **get_decompositions([x.default for x in (aten.cauchy, aten.exponential, aten.geometric, aten.log_normal)]),
}
DECOMPOSITIONS = {operator: _optional(rule) for operator, rule in _RULES.items()}
