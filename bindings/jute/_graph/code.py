"""Operators that the user writes: in C++ or CUDA, or in Python over ndarrays."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._core import DType, Var
from . import compiler_flags
from .argument_clones import writing_through
from .gradients import with_gradient

_Callback = Callable[[ModuleType, dict[str, Any]], object]

# The definition behind each live result of `code`, by the result's id. A program sets `compile_options` on the result,
# after the call, and the options must still reach the definition.
_definitions: dict[int, _core._CodeDefinition] = {}


def _leading(op: str, args: list[Any], keywords: dict[str, Any], *names: str, default: Any = None) -> Any:
    """Removes and returns the next positional argument, or else the keyword argument with one of `names`."""
    value = args.pop(0) if args else next((keywords.pop(name) for name in names if name in keywords), default)
    if value is None:
        raise TypeError(f"{op}: the argument `{names[0]}` is missing")
    return value


def _output_types(op: str, args: list[Any], keywords: dict[str, Any]) -> tuple[bool, list[Any], list[DType]]:
    """Removes the shape and dtype arguments. Returns whether they are lists, and each output's shape and dtype."""
    shape, dtype = _leading(op, args, keywords, "shape", "shapes"), _leading(op, args, keywords, "dtype", "dtypes")
    several = isinstance(dtype, (list, tuple))
    try:
        dtypes = [DType(each) for each in (dtype if several else [dtype])]
    except TypeError:
        raise TypeError(f"{op}: {dtype!r} is neither a dtype nor a list of them") from None
    return several, list(shape) if several else [shape], dtypes


def _as_vars(items: Sequence[Any]) -> list[Var]:
    return [item if isinstance(item, Var) else _core.array(item) for item in items]


def _get_compile_options(x: Var) -> dict[str, Any]:
    """A dict. On a result of `code`, a key such as "FLAGS: -Iinclude -DN=4" gives its compiler -I, -D and -U."""
    return dict(vars(x).get("_compile_options", {}))


def _set_compile_options(x: Var, options: Mapping[str, Any]) -> None:
    arguments = compiler_flags.arguments_in(options)
    vars(x)["_compile_options"] = dict(options)
    if definition := _definitions.get(id(x)):
        definition.options = [*definition.options, *arguments]


setattr(Var, "compile_options", property(_get_compile_options, _set_compile_options))  # noqa: B010


def _definition(
    cpu_src: str = "",
    cpu_grad_src: Sequence[str] = (),
    cpu_header: str = "",
    cuda_src: str = "",
    cuda_grad_src: Sequence[str] = (),
    cuda_header: str = "",
    data: Mapping[str, float] | None = None,
    **unknown: Any,
) -> _core._CodeDefinition:
    if unknown:
        raise TypeError(f"code: there is no argument `{next(iter(unknown))}`")
    if not all(isinstance(text, str) for text in (cpu_src, cpu_header, cuda_src, cuda_header)):
        raise TypeError("code: each source and header must be a str")
    for texts in (cpu_grad_src, cuda_grad_src):
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError("code: cpu_grad_src and cuda_grad_src must be lists, with a str for each input")
    cpu = _core._CodeSource(cpu_src, list(cpu_grad_src), cpu_header, [])
    cuda = _core._CodeSource(cuda_src, list(cuda_grad_src), cuda_header, compiler_flags.cuda_arguments())
    definition = _core._CodeDefinition(cpu, cuda, {key: float(value) for key, value in (data or {}).items()})
    definition.options = compiler_flags.common_arguments()
    return definition


def _holds_vars(items: Any) -> bool:
    return isinstance(items, (list, tuple)) and bool(items) and all(isinstance(item, Var) for item in items)


def code(*args: Any, **keywords: Any) -> Any:
    """An operator written in C++ or CUDA, in the macro language that docs/custom-operators.md describes.

    `code(shape, dtype, inputs=[], ...)` gives a Var, and `code(shapes, dtypes, inputs=[], ...)` a tuple of them.
    `code(inputs, outputs, ...)` starts from the values of the given outputs, and repoints them. The other arguments are
    `cpu_src`, `cpu_grad_src`, `cpu_header`, `cuda_src`, `cuda_grad_src`, `cuda_header` and `data`.

    >>> x = jt.array([1.0, 2.0])
    >>> jt.code(x.shape, x.dtype, [x], "for (int i = 0; i < in0_shape0; i++) @out(i) = @in0(i) * (i + 1);")
    jt.Var([1. 4.], dtype=float32)
    """
    rest = list(args)
    if "outputs" in keywords or (len(args) > 1 and _holds_vars(args[1])):
        inputs = _as_vars(_leading("code", rest, keywords, "inputs", default=()))
        several, given = True, _leading("code", rest, keywords, "outputs")
        if not _holds_vars(given):
            raise TypeError("code: `outputs` must be a list of Vars")
        definition = _definition(*rest, **keywords)
        with writing_through(inputs):
            values = _core._code_over(definition, inputs, given)
        results = [old.assign(new) for old, new in zip(given, values, strict=True)]
    else:
        several, shapes, dtypes = _output_types("code", rest, keywords)
        inputs = _as_vars(_leading("code", rest, keywords, "inputs", default=()))
        definition = _definition(*rest, **keywords)
        with writing_through(inputs):
            results = _core._code(definition, inputs, shapes, dtypes)
    for result in results:
        if id(result) not in _definitions:
            weakref.finalize(result, _definitions.pop, id(result))
        _definitions[id(result)] = definition
    return tuple(results) if several else results[0]


def _in_numpy(
    callback: _Callback, inputs: list[Var], shapes: list[Any], dtypes: list[DType], extras: Callable[..., Any]
) -> list[Var]:
    """Records a call of `callback`, whose data also has `extras(input arrays)`. bfloat16 passes as float32."""

    def run(given: list[np.ndarray], wanted: list[np.ndarray]) -> None:
        callback(np, {"inputs": given, "outputs": wanted, **extras(given)})

    def widened(dtype: DType) -> DType:
        return _core.float32 if dtype == _core.bfloat16 else dtype

    outputs = _core._numpy_code([x.cast(widened(x.dtype)) for x in inputs], shapes, list(map(widened, dtypes)), run)
    return [output.cast(dtype) for output, dtype in zip(outputs, dtypes, strict=True)]


def _refuse_second_derivative(_: Var) -> None:
    raise RuntimeError(
        "numpy_code: its gradient has no gradient. Detach the first gradient, or wrap both in a Function"
    )


def numpy_code(*args: Any, **keywords: Any) -> Any:
    """`numpy_code(shape, dtype, inputs, forward, backward=[])` is an operator written with NumPy. Lists of shapes and
    dtypes give a tuple of Vars.

    At a sync, `forward(np, data)` must write into `data["outputs"]` from `data["inputs"]`. `backward[k]` writes the
    gradient of input k into `data["outputs"][0]`, once for each output. It also gets `dout`, `out_index` and
    `f_outputs`.

    >>> x = jt.array([1.0, 4.0])
    >>> jt.numpy_code(x.shape, x.dtype, [x], lambda np, data: np.sqrt(data["inputs"][0], data["outputs"][0]))
    jt.Var([1. 2.], dtype=float32)
    """
    rest = list(args)
    several, shapes, dtypes = _output_types("numpy_code", rest, keywords)
    given = _as_vars(_leading("numpy_code", rest, keywords, "inputs"))
    forward = _leading("numpy_code", rest, keywords, "forward")
    rules = list(_leading("numpy_code", rest, keywords, "backward", default=()))
    if rest or keywords:
        raise TypeError("numpy_code: the arguments are shape, dtype, inputs, forward and backward, each once")
    if not all(map(callable, [forward, *rules])):
        raise TypeError("numpy_code: `forward` and each of `backward` must be a function of (np, data)")
    kept = [x.detach().stop_grad() for x in given]
    sources = [x.clone() for x in given] if rules else []
    outputs = _in_numpy(forward, kept, shapes, dtypes, lambda arrays: {})

    def gradient_through(rule: _Callback, x: Var, number: int, dout: Var) -> Var:
        def extras(arrays: list[np.ndarray]) -> dict[str, Any]:
            return {"dout": arrays[len(kept)], "out_index": number, "f_outputs": arrays[len(kept) + 1 :]}

        value = _in_numpy(rule, [*kept, dout, *outputs], [x.shape], [x.dtype], extras)
        return with_gradient("numpy_code", [*sources, dout], value, _refuse_second_derivative)[0]

    def gradient(rule: _Callback, x: Var, douts: Sequence[Var | None]) -> Var | None:
        parts = [gradient_through(rule, x, number, dout) for number, dout in enumerate(douts) if dout is not None]
        return reduce(_core.add, parts) if parts and not x.dtype.is_int() else None

    def gradients(*douts: Var | None) -> list[Var | None]:
        return [gradient(rule, x, douts) for rule, x in zip(rules, kept, strict=False)]

    results = with_gradient("numpy_code", given, outputs, gradients)
    return tuple(results) if several else results[0]
