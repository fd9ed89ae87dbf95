"""`vjp` and `jvp`. Inputs, outputs and vectors are each a Var or a tuple of Vars."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import _core
from .._base.flags import enable_grad, flag_scope
from .._core import Var

__all__ = ["jvp", "vjp"]

Vars = Var | Sequence[Var]


def _as_list(op: str, what: str, given: Any) -> list[Var]:
    items = list(given) if isinstance(given, (tuple, list)) else [given]
    for item in items:
        if not isinstance(item, Var):
            raise TypeError(f"{op}: {what} must be a Var or a tuple of Vars, but got a {type(item).__name__}")
    return items


def _packed(items: list[Var], like: Any, create_graph: bool) -> Any:
    results = items if create_graph else [item.detach() for item in items]
    return results[0] if isinstance(like, Var) else tuple(results)


def _vectors(op: str, v: Vars | None, partners: list[Var]) -> list[Var]:
    if v is None:
        if len(partners) != 1 or partners[0].numel() != 1:
            raise RuntimeError(f"{op}: v may be left out only where it would have a single element")
        return [_core.ones_like(partners[0])]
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


def _call(op: str, func: Callable[..., Any], targets: list[Var], strict: bool) -> tuple[Any, list[Var]]:
    """What `func` gives, and the same as a list. `strict` follows each output back, to see which inputs it meets."""
    reached: list[int] = []
    arguments = [x.clone() for x in targets]
    if strict:
        for position, argument in enumerate(arguments):
            argument.register_hook(partial(lambda position, _: reached.append(position), position))
    result = func(*arguments)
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
        result, outputs = _call("vjp", func, targets, strict)
        products = _pull_back(outputs, _vectors("vjp", v, outputs), targets)
    return _packed(outputs, result, create_graph), _packed(products, inputs, create_graph)


def jvp(
    func: Callable[..., Any], inputs: Vars, v: Vars | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """(func(*inputs), its Jacobian times v). `v` is shaped like the inputs, and the product like the outputs.

    It takes two backward passes: `vjp` is linear in its vector, so its gradient there is this product.
    """
    with enable_grad():
        targets = _targets("jvp", inputs, create_graph)
        vectors = _vectors("jvp", v, targets)
        result, outputs = _call("jvp", func, targets, strict)
        probes = [_core.zeros_like(output).start_grad() for output in outputs]
        products = _pull_back(_pull_back(outputs, probes, targets), vectors, probes)
    return _packed(outputs, result, create_graph), _packed(products, result, create_graph)
