"""The list of supported NumPy functions, and what their implementations have in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from ...ops.op import Verbatim, composite
from ...ops.shapes import stack
from ..arrays import holds_nodes
from ..data import as_array
from ..messages import no_rule
from ..node import Node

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
        args = tuple(
            operand(x) if isinstance(x, list | tuple) and holds_nodes(x) else x for x in args
        )
        result = function(*args, **kwargs)
        given = [Verbatim(f"{x!r:.20}") if isinstance(x, list) else x for x in args]
        given += [
            x if hasattr(x, "shape") else Verbatim(f"{key}={x!r:.20}") for key, x in kwargs.items()
        ]
        return marker(result, *given)

    return marked


def operand(x: Any, like: Any = None) -> Any:
    """x with a shape: a node as it is, a list of nodes stacked, other data as an array.

    A list or data frame that meets the node `like` becomes a node too, so that it can be labelled.
    """
    if type(x) is np.ndarray or isinstance(x, Node):
        return x
    if isinstance(x, list | tuple) and holds_nodes(x):
        return stack(0, *map(operand, x))
    return like._lift(x) if hasattr(like, "_lift") else as_array(x)


def refuse(function: str, **arguments: Any) -> None:
    """Refuse NumPy arguments that have no rule, unless they were left at None."""
    for name, given in arguments.items():
        if given is not None:
            raise no_rule(function, name)
