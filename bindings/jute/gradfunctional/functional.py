"""`vjp` and `jvp`. Inputs, outputs and vectors are each a Var or a ComplexNumber, or a tuple of them.

A complex tensor counts as its two parts, so the products are PyTorch's.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import _core
from .._base.flags import enable_grad, flag_scope
from .._complex import ComplexNumber, joined, view_as_complex, view_as_real
from .._core import Var

__all__ = ["jvp", "vjp"]

Tensor = Var | ComplexNumber
Vars = Tensor | Sequence[Tensor]


def _items(given: Any) -> list[Any]:
    return list(given) if isinstance(given, (tuple, list)) else [given]


def _is_complex(x: Tensor) -> bool:
    return isinstance(x, ComplexNumber) or x.dtype.is_complex()


def _as_list(op: str, what: str, given: Any) -> list[Var]:
    """Returns real Vars, in which complex numbers are a last axis of 2."""
    for item in _items(given):
        if not isinstance(item, (Var, ComplexNumber)):
            raise TypeError(f"{op}: {what} must be a Var or a tuple of Vars, but got a {type(item).__name__}")
    return [view_as_real(item) if _is_complex(item) else item for item in _items(given)]


def _restored(items: list[Var], like: Any) -> list[Tensor]:
    """The inverse of `_as_list`."""

    def restore(item: Var, model: Tensor) -> Tensor:
        if not _is_complex(model):
            return item
        return view_as_complex(item) if isinstance(model, ComplexNumber) else joined(view_as_complex(item))

    return list(map(restore, items, _items(like)))


def _packed(items: list[Var], like: Any, create_graph: bool) -> Any:
    results = _restored(items if create_graph else [item.detach() for item in items], like)
    return tuple(results) if isinstance(like, (tuple, list)) else results[0]


def _vectors(op: str, v: Vars | None, partners: list[Var], like: Any) -> list[Var]:
    if v is None:
        if len(partners) != 1 or _items(like)[0].shape.numel() != 1:
            raise RuntimeError(f"{op}: v may be left out only where it would have a single element")
        ones = _core.ones_like(partners[0])
        return [ones * [1, 0] if _is_complex(_items(like)[0]) else ones]
    vectors = _as_list(op, "v", v)
    found, expected = ([var.shape for var in side] for side in (vectors, partners))
    if found != expected:
        raise RuntimeError(f"{op}: v has shapes {found}; expected {expected}")
    return vectors


def _targets(op: str, inputs: Vars, create_graph: bool) -> list[Var]:
    """Handles of their own, so that a Var that is given twice, or that `func` also closes over, counts once each."""
    given = _as_list(op, "inputs", inputs)
    return [x.clone() if create_graph and x.requires_grad else x.detach().start_grad() for x in given]


def _pull_back(outputs: list[Var], vectors: list[Var], targets: list[Var]) -> list[Var]:
    """The vectors are taken as constants here, though a later gradient may reach them."""
    terms = [(output * vector).sum() for output, vector in zip(outputs, vectors, strict=True)]
    with flag_scope(log_silent=1):  # An input that is not reached has a zero product, and needs no warning.
        return _core.grad(sum(terms[1:], terms[0]), targets)


def _call(op: str, func: Callable[..., Any], targets: list[Var], inputs: Vars, strict: bool) -> tuple[Any, list[Var]]:
    """What `func` gives, and the same as a list. `strict` follows each output back, to see which inputs it meets."""
    reached: list[int] = []
    arguments = [x.clone() for x in targets]
    if strict:
        for position, argument in enumerate(arguments):
            argument.register_hook(partial(lambda position, _: reached.append(position), position))
    result = func(*_restored(arguments, inputs))
    outputs = _as_list(op, "the result of func", result)
    if strict:
        for position, output in enumerate(outputs):
            before = len(reached)
            _pull_back([output], [output.detach()], targets)
            if len(reached) == before:
                raise RuntimeError(f"{op}: output {position} depends on no input, which strict=True forbids")
        if missed := set(range(len(targets))) - set(reached):
            raise RuntimeError(f"{op}: no output depends on input {min(missed)}, which strict=True forbids")
    return result, outputs


def vjp(
    func: Callable[..., Any], inputs: Vars, v: Vars | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """(func(*inputs), v times its Jacobian). `v` is shaped like the outputs, and the product like the inputs.

    With `create_graph` both can be differentiated. With `strict`, an unused input or a constant output is an error.

    >>> x = jt.array([1.0, 2.0])
    >>> vjp(lambda x: x * x, x, jt.ones(2))[1].tolist()
    [2.0, 4.0]
    """
    with enable_grad():
        targets = _targets("vjp", inputs, create_graph)
        result, outputs = _call("vjp", func, targets, inputs, strict)
        products = _pull_back(outputs, _vectors("vjp", v, outputs, result), targets)
    return _packed(outputs, result, create_graph), _packed(products, inputs, create_graph)


def jvp(
    func: Callable[..., Any], inputs: Vars, v: Vars | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """(func(*inputs), its Jacobian times v). `v` is shaped like the inputs, and the product like the outputs.

    It takes two backward passes: `vjp` is linear in its vector, so its gradient there is this product.
    """
    with enable_grad():
        targets = _targets("jvp", inputs, create_graph)
        vectors = _vectors("jvp", v, targets, inputs)
        result, outputs = _call("jvp", func, targets, inputs, strict)
        probes = [_core.zeros_like(output).start_grad() for output in outputs]
        products = _pull_back(_pull_back(outputs, probes, targets), vectors, probes)
    return _packed(outputs, result, create_graph), _packed(products, result, create_graph)
