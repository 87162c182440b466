"""The list of supported NumPy functions, and what their implementations have in common."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from ..data import as_array, holds_tensors
from ..ops import Function, Operand, Tensor, Verbatim, composite
from ..ops.elementwise import identity
from ..ops.shapes import stack

F = TypeVar("F", bound=Function)
Ints = int | Sequence[int]  # a shape, or some axes: one number will do for a tuple of one

FUNCTIONS: dict[Function, Function] = {}


def implements(*functions: Function, several: bool = False) -> Callable[[F], F]:
    """Answer these NumPy functions with the decorated one; `several` if it makes several nodes."""

    def register(ours: F) -> F:
        for function in functions:
            FUNCTIONS[function] = composed(function.__name__, ours) if several else ours
        return ours

    return register


def composed(name: str, function: Function) -> Function:
    """Mark the function's result, so that pictures show one node and not the several inside."""
    marker = composite(name)

    @wraps(function)
    def marked(*args: object, **kwargs: object) -> Operand:
        args = tuple(operand(x) if holds_tensors(x) else x for x in args)
        given = [*map(_shown, args), *(_shown(x, f"{key}=") for key, x in kwargs.items())]
        return marker(function(*args, **kwargs), *given)

    return marked


def _shown(x: object, key: str = "") -> object:
    """An argument of a composite: as it is if it holds numbers, and otherwise as text."""
    if not isinstance(x, type | np.dtype) and hasattr(x, "shape"):
        return x
    if not key and isinstance(x, int | float | str | tuple | slice | None):
        return x
    return Verbatim(key + (x.__name__ if isinstance(x, type) else f"{x!r:.20}"))


def operand(x: Any) -> Operand:
    """x with a shape: a Tensor as it is, a list of them stacked, other data as an array."""
    if holds_tensors(x):
        return stack(0, *map(operand, x)) if np.iterable(x) else x.item()
    return cast(Operand, x) if isinstance(x, Tensor | np.matrix) else as_array(x)


def in_the_graph(*given: object) -> list[Operand]:
    """Operands that are about to be rearranged. Plain ones join the graph first, label and all."""
    arrays: list[Any] = [operand(x) if holds_tensors(x) else x for x in given]
    tensor = next((x for x in arrays if isinstance(x, Tensor)), None)
    return [
        tensor.apply(identity, (x,))
        if tensor is not None and not isinstance(x, Tensor) and np.ndim(x)
        else operand(x)
        for x in arrays
    ]
