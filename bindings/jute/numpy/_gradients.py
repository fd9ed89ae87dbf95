"""Gradients as functions. Arrays keep history only while one of these runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .._base.flags import flag_scope
from ._creation import asarray
from ._native import ArrayLike, native

if TYPE_CHECKING:
    from ._ndarray import ndarray


def _mapped(change: Callable[[Any], Any], nest: Any) -> Any:
    """Returns dicts, lists and tuples like `nest`, with `change` applied to each leaf."""
    if isinstance(nest, dict):
        return {key: _mapped(change, item) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        items = [_mapped(change, item) for item in nest]
        return getattr(nest, "_make", type(nest))(items)
    return change(nest)


def stop_gradient(x: ArrayLike) -> ndarray:
    """The same values, through which no gradient passes."""
    return native.stop_gradient(x if isinstance(x, native.Array) else asarray(x))


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Returns a function that gives the value of `function`, which is one real number, and its gradient.

    The gradient is for the argument at `argnums`, or a tuple of those for several. An argument may be dicts, lists and
    tuples of float arrays, and its gradient then has the same form. With `has_aux`, `function` returns the number and
    something else, and the value is that pair.
    """
    positions = (argnums,) if isinstance(argnums, int) else tuple(argnums)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        given, targets, depth = list(args), [], native.gradient_depth()

        def as_target(leaf: ArrayLike) -> ndarray:
            x = leaf if isinstance(leaf, native.Array) else asarray(leaf)
            if not isinstance(x, native.Array) or x.dtype.kind not in "fc":
                raise TypeError(f"grad: an argument holds {x.dtype}; expected floats or complex numbers")
            targets.append(native.as_target(x))
            return native.astype(targets[-1], x.dtype)  # The function may write to its argument.

        native.set_gradient_depth(depth + 1)
        try:
            with flag_scope(no_grad=0):
                for position in positions:
                    given[position] = _mapped(as_target, args[position])
                value = function(*given, **kwargs)
                loss = asarray(value[0] if has_aux else value)
                if loss.size != 1 or loss.dtype.kind != "f":
                    raise TypeError(f"grad: the function gave {loss.dtype} of shape {loss.shape}; expected one float")
                found: Iterator[Any] = iter(native.grad(loss, targets))
        finally:
            native.set_gradient_depth(depth)
        gradients = tuple(_mapped(lambda _: next(found), args[position]) for position in positions)
        results = value, gradients[0] if isinstance(argnums, int) else gradients
        # The history ends with the outermost call.
        return results if depth else _mapped(lambda x: stop_gradient(x) if isinstance(x, native.Array) else x, results)

    return call


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `value_and_grad`, but the function gives the gradient alone, or with `has_aux` the gradient and the rest."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return call
