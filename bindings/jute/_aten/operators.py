"""Translations of elementwise operators, reductions, shapes and indexing. `out` is always the result's Layout."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _core
from .._core import Var
from .table import cast, require, translates, widened
from .tensors import DTYPES, Layout, permuted, unpermuted

# Elementwise. PyTorch's result dtype says what to compute in, so Jittor's promotion never applies.

_SAME_NAME = """
    abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor cos cosh digamma erf erfc
    erfinv exp expm1 hypot lgamma log log10 log1p log2 maximum minimum reciprocal relu rsqrt sigmoid sin sinh sqrt tan
    tanh
"""
_ARITHMETIC: dict[str, Callable[..., Var]] = {name: getattr(_core, name) for name in _SAME_NAME.split()} | {
    "neg": _core.negative,
    "mul": _core.multiply,
    "silu": _core.silu,
    "sign": lambda x: cast(x > 0, str(x.dtype)) - cast(x < 0, str(x.dtype)),  # PyTorch's sign of NaN is 0.
    "exp2": lambda x: _core.pow(cast(2, str(x.dtype)), x),
    "fmax": lambda x, y: _core.ternary((x > y) | (y != y), x, y),
    "fmin": lambda x, y: _core.ternary((x < y) | (y != y), x, y),
    "prims::fma": lambda a, b, c: a * b + c,
}
_ROUNDING = {"floor": _core.floor, "ceil": _core.ceil, "trunc": _core.trunc, "round.default": _core.rint}
_COMPARISONS = {
    "eq": _core.equal,
    "ne": _core.not_equal,
    "lt": _core.less,
    "le": _core.less_equal,
    "gt": _core.greater,
    "ge": _core.greater_equal,
}


def _arithmetic(function: Callable[..., Var]) -> Callable[..., Var]:
    return lambda out, *operands: function(*(widened(x, out) for x in operands))


def _rounding(function: Callable[..., Var]) -> Callable[..., Var]:
    return lambda out, x: function(x) if out.dtype.is_floating_point else x


def _predicate(function: Callable[..., Var], dtype: str | None = None) -> Callable[..., Var]:
    return lambda out, *operands: function(*(cast(x, dtype) if dtype else x for x in operands))


def _common_dtype(x: Var, y: Any) -> str:
    """Returns the dtype in which PyTorch compares `x` with a Var or a number, or one that gives the same answer."""
    if not isinstance(y, Var):
        if isinstance(y, float) and not x.dtype.is_float():
            return DTYPES[torch.get_default_dtype()]
        return "int64" if x.dtype == "bool" else str(x.dtype)
    if x.dtype == y.dtype:
        return str(x.dtype)
    floats = [str(operand.dtype) for operand in (x, y) if operand.dtype.is_float()]
    if len(floats) < 2:
        return floats[0] if floats else "int64"
    # A tensor without axes counts for less, and a Var does not tell whether it was one.
    require((1,) not in (x.shape, y.shape), "a single float of the other operand's dtype")
    return "float64" if "float64" in floats else "float32"


def _comparison(function: Callable[..., Var]) -> Callable[..., Var]:
    def compare(out: Layout, x: Var, y: Any) -> Var:
        dtype = _common_dtype(x, y)
        return function(cast(x, dtype), cast(y, dtype))

    return compare


for _name, _function in _ARITHMETIC.items():
    translates(_name)(_arithmetic(_function))
for _name, _function in _ROUNDING.items():
    translates(_name)(_rounding(_function))
for _name, _function in _COMPARISONS.items():
    translates(_name)(_comparison(_function))
for _name in ("isnan", "isinf"):
    translates(_name)(_predicate(getattr(_core, _name)))
for _name in ("logical_and", "logical_not", "logical_or", "logical_xor"):
    translates(_name)(_predicate(getattr(_core, _name), "bool"))


@translates("add")
def add(out: Layout, x: Any, y: Any, alpha: float = 1) -> Var:
    x, y = widened(x, out), widened(y, out)
    if alpha != 1:
        y = y * widened(alpha, out)
    return x | y if out.dtype == torch.bool else x + y


@translates("sub")
def sub(out: Layout, x: Any, y: Any, alpha: float = 1) -> Var:
    y = widened(y, out)
    return widened(x, out) - (y if alpha == 1 else y * widened(alpha, out))


@translates("div")
def div(out: Layout, x: Any, y: Any, rounding_mode: str | None = None) -> Var:
    _require_no_integer_zero(out, y)
    require(rounding_mode != "floor" or not out.dtype.is_floating_point, "integers in a floor division")
    return _core.divide(widened(x, out), widened(y, out), rounding_mode=rounding_mode)


@translates("remainder")
def remainder(out: Layout, x: Any, y: Any) -> Var:
    _require_no_integer_zero(out, y)
    return _core.mod(widened(x, out), widened(y, out))


@translates("fmod")
def fmod(out: Layout, x: Any, y: Any) -> Var:
    _require_no_integer_zero(out, y)
    return _core.fmod(widened(x, out), widened(y, out))


def _require_no_integer_zero(out: Layout, divisor: Any) -> None:
    """PyTorch raises for a division of integers by 0, which a kernel cannot."""
    require(out.dtype.is_floating_point or (not isinstance(divisor, Var) and divisor), "a known integer divisor")


@translates("pow")
def power(out: Layout, x: Any, y: Any) -> Var:
    x = widened(x, out)
    if not isinstance(y, Var) and y in (1, 2, 3):
        return math.prod([x] * (int(y) - 1), start=x)
    require(out.dtype.is_floating_point, "small powers of integers")
    if not isinstance(y, Var) and abs(y) == 0.5:
        return _core.sqrt(x) if y > 0 else _core.rsqrt(x)
    return _core.pow(x, widened(y, out))


@translates("where.self")
def where(out: Layout, condition: Var, x: Var, y: Var) -> Var:
    return _core.ternary(condition, cast(x, out.var_dtype), cast(y, out.var_dtype))


@translates("clamp")
def clamp(out: Layout, x: Var, min: Any = None, max: Any = None) -> Var:
    x = widened(x, out)
    x = x if min is None else _core.maximum(x, widened(min, out))
    return x if max is None else _core.minimum(x, widened(max, out))


@translates("gelu")
def gelu(out: Layout, x: Var, approximate: str = "none") -> Var:
    return _core.gelu(widened(x, out), approximate)


# Creation. The options, such as dtype and memory format, all show in `out`.


@translates("full full_like new_full")
def full(out: Layout, *arguments: Any, **options: Any) -> Var:
    return _core.full(out.var_shape, arguments[-1], out.var_dtype)


@translates("scalar_tensor")
def scalar_tensor(out: Layout, value: Any, **options: Any) -> Var:
    return cast(value, out.var_dtype)


@translates("empty empty_like empty_permuted empty_strided new_empty new_empty_strided")
def empty(out: Layout, *arguments: Any, **options: Any) -> Var:
    return _core.zeros(out.var_shape, dtype=out.var_dtype)


@translates("arange.start_step")
def arange(out: Layout, start: Any, end: Any, step: Any = 1, **options: Any) -> Var:
    dtype = "float64" if out.dtype.is_floating_point else "int64"
    return cast(_core.index(out.shape, 0, "int64"), dtype) * cast(step, dtype) + cast(start, dtype)


@translates("arange.default")
def arange_from_zero(out: Layout, end: Any, **options: Any) -> Var:
    return _core.index(out.shape, 0, "int64")


@translates("prims::iota")
def iota(out: Layout, length: int, start: int, step: int, **options: Any) -> Var:
    return arange(out, start, None, step)


# Reductions.


def _axes(x: Var, dim: int | Sequence[int] | None) -> tuple[int, ...]:
    """No axes means all."""
    return tuple(sorted(axis % x.ndim for axis in ([dim] if isinstance(dim, int) else dim or range(x.ndim))))


def _reduction(function: Callable[..., Var]) -> Callable[..., Var]:
    def reduce(out: Layout, x: Var, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Var:
        return function(widened(cast(x, out.var_dtype), out), _axes(x, dim), True)

    return reduce


translates("sum")(_reduction(_core.sum))
translates("mean")(_reduction(_core.mean))
translates("prod")(_reduction(_core.prod))
translates("amax max.default")(_reduction(_core.max))
translates("amin min.default")(_reduction(_core.min))


@translates("any")
def any_true(out: Layout, x: Var, dim: Any = None, keepdim: bool = False) -> Var:
    x = cast(x, "bool")
    return x if dim == [] else _core.any(x, _axes(x, dim), True)


@translates("var_mean.correction")
def var_mean(outs: Sequence[Layout], x: Var, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    x, axes = widened(x, outs[0]), _axes(x, dim)
    count = math.prod(x.shape[axis] for axis in axes)
    mean = _core.mean(x, axes, True)
    squares = _core.sum(_core.sqr(x - mean), axes, True)
    return squares / max(count - (1 if correction is None else correction), 0), mean


@translates("var.correction")
def var(out: Layout, *arguments: Any, **options: Any) -> Var:
    return var_mean([out], *arguments, **options)[0]


def _enter_extreme(name: str, find: Callable[..., Any]) -> None:
    @translates(f"arg{name}")
    def position(out: Layout, x: Var, dim: int | None = None, keepdim: bool = False) -> Var:
        return (find(_core.reshape(x, -1), 0) if dim is None else find(x, dim))[0]

    translates(f"{name}.dim")(lambda outs, x, dim, keepdim=False: tuple(find(x, dim))[::-1])


_enter_extreme("max", _core.argmax)
_enter_extreme("min", _core.argmin)
translates("cumsum")(lambda out, x, dim, dtype=None: _core.cumsum(widened(x, out), dim))
translates("cumprod")(lambda out, x, dim, dtype=None: _core.cumprod(widened(x, out), dim))
translates("_softmax")(lambda out, x, dim, half_to_float: _core.softmax(widened(x, out), dim))
translates("_log_softmax")(lambda out, x, dim, half_to_float: _core.log_softmax(widened(x, out), dim))


@translates("sort")
def sort(outs: Any, x: Var, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    return tuple(_core.sort(x, dim, descending, True))


# Shapes.


@translates("alias clone detach lift_fresh_copy _to_copy prims::convert_element_type")
@translates("view.default _unsafe_view squeeze unsqueeze")
def same_elements(out: Layout, x: Var, *arguments: Any, **options: Any) -> Var:
    return _core.reshape(x, out.var_shape)


@translates("expand")
def expand(out: Layout, x: Var, size: Any = None, implicit: bool = False) -> Var:
    return _core.broadcast(x, out.var_shape)


translates("copy")(lambda out, target, source, non_blocking=False: expand(out, source))
translates("permute")(lambda out, x, dims: permuted(x, [axis % x.ndim for axis in dims]))
translates("flip")(lambda out, x, dims: _core.flip(x, dims) if dims else x)
translates("repeat")(lambda out, x, repeats: _core.repeat(x, repeats or [1]))
translates("diagonal")(lambda out, x, offset=0, dim1=0, dim2=1: _core.diagonal(x, offset, dim1, dim2))
translates("constant_pad_nd")(lambda out, x, pad, value=0: _core.pad(x, pad, "constant", value))
translates("split_with_sizes")(lambda outs, x, sizes, dim=0: _core.split(x, list(sizes), dim))


@translates("cat")
def cat(out: Layout, tensors: Sequence[Var], dim: int = 0) -> Var:
    # An empty tensor of one axis goes with any shape.
    parts = [cast(x, out.var_dtype) for x in tensors if x.numel()]
    return _core.concat(parts, dim) if parts else empty(out)


# Indexing.


def _along(x: Var, dim: int, subscript: Any) -> tuple[Any, ...]:
    return (slice(None),) * (dim % x.ndim) + (subscript,)


def _from_start(index: Var, size: int) -> Var:
    """Moves a negative index out of range, where PyTorch refuses one and jute would count from the end."""
    return _core.ternary(index < 0, index - size, index)


@translates("slice")
def take_slice(out: Layout, x: Var, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Var:
    return _core.getitem(x, _along(x, dim, slice(*slice(start, end, step).indices(x.shape[dim]))))


@translates("slice_scatter")
def put_slice(out: Layout, x: Var, src: Var, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Var:
    return _put(x, _along(x, dim, slice(*slice(start, end, step).indices(x.shape[dim]))), src)


translates("select")(lambda out, x, dim, index: _core.getitem(x, _along(x, dim, index)))
translates("select_scatter")(lambda out, x, src, dim, index: _put(x, _along(x, dim, index), src))
translates("index_select")(
    lambda out, x, dim, index: _core.getitem(x, _along(x, dim, _from_start(index, x.shape[dim])))
)


@translates("embedding")
def embedding(out: Layout, weight: Var, indices: Var, *gradient_options: Any) -> Var:
    return _core.embedding(_from_start(indices, weight.shape[0]), weight)


@translates("gather")
def gather(out: Layout, x: Var, dim: int, index: Var, sparse_grad: bool = False) -> Var:
    return _core.gather(x, dim, _from_start(index, x.shape[dim]))


def _subscripts(x: Var, indices: Sequence[Var | None]) -> tuple[list[int], tuple[Any, ...]]:
    """Returns an order for the axes of x, and subscripts for that order.

    PyTorch moves indexed axes to the front if a slice lies between them, and jute leaves them in place.
    """
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    require(all(index.dtype in ("int32", "int64") for index in given.values()), "integer indices")
    first = min(given) if max(given) - min(given) < len(given) else 0
    others = [axis for axis in range(x.ndim) if axis not in given]
    return [*others[:first], *given, *others[first:]], (slice(None),) * first + tuple(given.values())


@translates("index _unsafe_index")
def index(out: Layout, x: Var, indices: Sequence[Var | None]) -> Var:
    order, subscripts = _subscripts(x, indices)
    return _core.getitem(permuted(x, order), subscripts)


def _put(x: Var, subscripts: tuple[Any, ...], values: Var, op: str = "void") -> Var:
    return _core.setitem(_core.clone(x), subscripts, cast(values, str(x.dtype)), op)


@translates("index_put _unsafe_index_put")
def index_put(out: Layout, x: Var, indices: Sequence[Var | None], values: Var, accumulate: bool = False) -> Var:
    has_axes = any(index is not None and index.shape != (1,) for index in indices)
    require(has_axes or indices[0] is not None or values.numel() == 1, "indices with axes after a slice")
    order, subscripts = _subscripts(x, indices)
    return unpermuted(_put(permuted(x, order), subscripts, values, "add" if accumulate else "void"), order)


def _scatter(op: str) -> Callable[..., Var]:
    def scatter(out: Layout, x: Var, dim: int, index: Var, src: Any) -> Var:
        if isinstance(src, Var):
            src = _core.getitem(src, tuple(slice(size) for size in index.shape))
        else:
            src = _core.full(index.shape, src, out.var_dtype)
        return _core.scatter(_core.clone(x), dim, _from_start(index, x.shape[dim]), src, op)

    return scatter


translates("scatter.src scatter.value")(_scatter("void"))
translates("scatter_add")(_scatter("add"))
