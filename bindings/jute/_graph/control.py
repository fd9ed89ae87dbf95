"""Control flow as functions. It runs in Python, so gradients follow the steps that were really taken."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .. import _core
from .._core import Var
from .._typing import Data

Result = TypeVar("Result")


def _holds(op: str, condition: Any) -> bool:
    if isinstance(condition, Var) and condition.numel() != 1:
        raise ValueError(f"{op}: the condition has shape {list(condition.shape)}; expected one element")
    return bool(condition)


def cond(
    pred: Data, true_fn: Callable[..., Result], false_fn: Callable[..., Result], operands: "Sequence[Any] | Var" = ()
) -> Result:
    """Reads `pred`, which syncs, and calls only the branch that it picks with the `operands`.

    >>> jt.cond(jt.array(2) > 1, jt.sqr, jt.negative, [jt.array([3, 4])])
    jt.Var([ 9 16], dtype=int32)
    """
    branch = true_fn if _holds("cond", pred) else false_fn
    return branch(operands) if isinstance(operands, Var) else branch(*operands)


def while_loop(cond_fn: Callable[..., Any], body_fn: Callable[..., Any], carried: "Sequence[Any] | Var") -> Any:
    """Replaces `carried`, a Var or several, by `body_fn(*carried)` while `cond_fn(*carried)` holds. Each test syncs.

    >>> jt.while_loop(lambda n, total: n > 0, lambda n, total: (n - 1, total + n), (jt.array(4), 0))
    (jt.Var([0], dtype=int32), jt.Var([10], dtype=int32))
    """
    values = (carried,) if isinstance(carried, Var) else tuple(carried)
    while _holds("while_loop", cond_fn(*values)):
        result = body_fn(*values)
        updated = tuple(result) if isinstance(result, tuple | list) else (result,)
        if len(updated) != len(values):
            raise ValueError(f"while_loop: the body gave {len(updated)} values for the {len(values)} that are carried")
        values = updated
    return values[0] if isinstance(carried, Var) else values


def vectorize(fn: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, a function of scalars, as one of whole Vars that are broadcast together. It is called once, and fuses.

    So it must choose with `jt.where`, and not with `if`.

    >>> jt.vectorize(lambda a, b: jt.where(a > b, a - b, 0))([1, 5, 9], 4)
    jt.Var([0 1 5], dtype=int32)
    """

    @functools.wraps(fn)
    def on_vars(*arguments: Data) -> Any:
        operands = _core._as_operands(arguments)
        whole = functools.reduce(_core.broadcast, operands)
        result = fn(*(_core.broadcast(x, whole) for x in operands))
        if isinstance(result, tuple):
            return tuple(_core.broadcast(x, whole) for x in result)
        return _core.broadcast(result, whole)

    return on_vars
