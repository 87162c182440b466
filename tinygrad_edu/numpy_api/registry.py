"""The list of supported NumPy functions, and what their implementations have in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from ..data import as_array, holds_tensors
from ..ops import Tensor, Verbatim, composite
from ..ops.shapes import stack

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}


def implements(*functions: Any, several: bool = False) -> Callable[[F], F]:
    """Answer these NumPy functions with the decorated one; `several` if it makes several nodes."""

    def register(ours: F) -> F:
        for function in functions:
            FUNCTIONS[function] = composed(function.__name__, ours) if several else ours
        return ours

    return register


def composed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark the function's result, so that pictures show one node and not the several inside."""
    marker = composite(name)

    @wraps(function)
    def marked(*args: Any, **kwargs: Any) -> Any:
        args = tuple(operand(x) if holds_tensors(x) else x for x in args)
        result = function(*args, **kwargs)
        given = [Verbatim(f"{x!r:.20}") if isinstance(x, list) else x for x in args]
        given += [
            x if hasattr(x, "shape") else Verbatim(f"{key}={x!r:.20}") for key, x in kwargs.items()
        ]
        return marker(result, *given)

    return marked


def operand(x: Any) -> Any:
    """x with a shape: a Tensor as it is, a list of them stacked, other data as an array."""
    if holds_tensors(x):
        return stack(0, *map(operand, x)) if np.iterable(x) else x.item()
    return x if isinstance(x, Tensor | np.matrix) else as_array(x)


def no_rule(function: str, argument: str | None = None) -> TypeError:
    """The refusal of a NumPy function, or of one of its arguments."""
    if argument in ("dim", "keepdim"):
        return TypeError(f"{function} takes NumPy's axis= and keepdims=, not PyTorch's {argument}=")
    what = f"np.{function} with {argument}=" if argument else f"np.{function}"
    return TypeError(
        f"{what} has no derivative rule: build it from other functions, give it a rule with "
        "tinygrad_edu.Op, or call it on x.data if you need no gradient"
    )


def refuse(function: str, **arguments: Any) -> None:
    """Refuse NumPy arguments that have no rule, unless they were left at None."""
    for name, given in arguments.items():
        if given is not None:
            raise no_rule(function, name)
