"""What goes into an operation: which inputs are data, and the slips worth catching there."""

from typing import Any

import numpy as np

from ..data import as_array, as_floats
from ..ops import Array, Op, Tensor, elementwise
from .arrays import Answer
from .messages import warn
from .node import Node
from .state import keeps_every_call

NUMBERS = (int, float, np.integer, np.floating, np.bool_)
DATA = (np.ndarray, Tensor, list)
PLAIN = {int, float, bool}  # the commonest inputs that need no node
ARITHMETIC = {elementwise.add, elementwise.subtract, elementwise.multiply, elementwise.divide}


def is_data(x: object, op: Op, position: int) -> bool:
    """Whether an input needs a node. Plain numbers and settings cannot change, and need none."""
    if isinstance(x, DATA):
        return True
    if x is None or type(x) is tuple:
        return position in op.ruled
    if isinstance(x, NUMBERS):
        return type(x) is Answer and (position in op.ruled or op.rearranges)
    return position in op.ruled or hasattr(x, "__array__")


def starting_point(data: Any) -> tuple[Any, ...]:
    """The fields of `Value(data)`.

    In a run that will be repeated, what the user takes for an array is a node. The new Value
    must then follow that node, though no gradient passes between them.
    """
    if isinstance(data, Node) and keeps_every_call():
        given = elementwise.astype(data, as_floats(data.numbers).dtype)
        return given.numbers, elementwise.identity, (given, given.numbers)
    return (as_floats(data),)


def run(op: Op, inputs: list[Any], args: list[Any]) -> Array:
    """The output of a user's operation, which may be a list, or an array that it goes on using."""
    varied = [i for i, x in enumerate(inputs) if isinstance(x, Node) and x.differentiable]
    if varied and varied[-1] >= len(op.rules):  # a forgotten rule must not give a gradient of zero
        raise TypeError(
            f"input {varied[-1] + 1} of {op.name!r} is a Value but has no rule: give Op one rule "
            "for each input, or None for an input that has no gradient"
        )
    with np.errstate(all="ignore"):
        y = op.forward(*args)
    return as_floats(y) if any(i in op.ruled for i in varied) else as_array(y).copy()


def warn_if_column_meets_row(op: Op, inputs: list[Any], args: list[Any]) -> None:
    """(n, 1) against (n,) makes n×n. That is rarely meant, unless the column was made by hand."""
    a: Any = getattr(args[0], "shape", ())
    b: Any = getattr(args[1], "shape", ())
    if len(a) + len(b) != 3:
        return
    (n,), column, i = (a, b, 1) if len(a) == 1 else (b, a, 0)
    if n > 1 and column == (n, 1) and not _made_on_purpose(inputs[i]):
        warn(
            f"{op.name} of shapes ({n}, 1) and ({n},) pairs every entry with every other, "
            f"and makes a {n}x{n} array. To pair them one to one, .ravel() the column; if {n}x{n} "
            "is what you want, write the other as x[None, :]",
            UserWarning,
        )


def _made_on_purpose(column: Node) -> bool:
    """Whether a column is a Value that was reshaped, or a plain array indexed with None."""
    shape, reshaped = column.shape, False
    while call := column.call:
        if call.op.composite or (call.op.along and call.args[-1] is True):  # that is `keepdims`
            return True
        if not call.op.elementwise:
            # The graph records a plain array's `.T`, but that is only how the data arrived.
            reshaped = call.op.rearranges and not hasattr(call.inputs[0], "source")
            break
        column = next(x for x in call.nodes if x.shape == shape)
    return reshaped or getattr(getattr(column, "source", None), "strides", (1,))[-1] == 0
