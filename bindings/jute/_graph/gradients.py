"""Gradient rules and hooks that are written in Python."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import _core
from .._core import Var


def with_gradient(name: str, inputs: Sequence[Any], outputs: Sequence[Any], rule: Callable[..., Any]) -> list[Any]:
    """Returns `outputs`, whose gradients reach `inputs` only through `rule`. Both may hold other values than Vars."""
    layouts = [(item.shape, item.dtype, item.requires_grad) if isinstance(item, Var) else None for item in inputs]
    adapter = partial(_call_rule, name, rule, layouts, [isinstance(item, Var) for item in outputs])
    tied = iter(_core._with_custom_gradient(_vars_of(inputs), _vars_of(outputs), adapter))
    return [next(tied) if isinstance(item, Var) else item for item in outputs]


def _vars_of(items: Sequence[Any]) -> list[Var]:
    return [item for item in items if isinstance(item, Var)]


def _call_rule(
    name: str, rule: Callable[..., Any], layouts: list[Any], output_is_var: list[bool], upstream: list[Var | None]
) -> list[Var | None]:
    douts = iter(upstream)
    result = rule(*[next(douts) if is_var else None for is_var in output_is_var])
    given = list(result) if isinstance(result, (tuple, list)) else [result]
    # Trailing arguments that take no gradient may be left out.
    if len(given) > len(layouts) or any(layout and layout[2] for layout in layouts[len(given) :]):
        raise ValueError(f"{name}.grad: gave {len(given)} gradients for {len(layouts)} arguments; None is zero")
    given += [None] * (len(layouts) - len(given))

    gradients: list[Var | None] = []
    for position, (gradient, layout) in enumerate(zip(given, layouts, strict=True)):
        if gradient is not None and (layout is None or not isinstance(gradient, Var)):
            expected = "None, as that argument is not a Var" if layout is None else "a Var or None"
            raise TypeError(f"{name}.grad: gradient {position} is a {type(gradient).__name__}; expected {expected}")
        if gradient is not None and gradient.shape != layout[0]:
            raise ValueError(f"{name}.grad: gradient {position} has shape {gradient.shape}; expected {layout[0]}")
        if layout is not None:
            gradients.append(None if gradient is None else gradient.cast(layout[1]))
    return gradients


def register_hook(v: Var, hook: Callable[[Var], Var | None]) -> Var:
    """Calls `hook(gradient)` whenever a gradient flows into `v` from its later uses. It may return a replacement."""

    def rule(gradient: Var) -> Var:
        replacement = hook(gradient)
        return gradient if replacement is None else replacement

    return v.assign(with_gradient("register_hook", [v], [v], rule)[0])
