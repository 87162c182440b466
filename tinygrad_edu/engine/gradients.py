"""Gradients as Values: the backward pass, recorded as a graph of its own."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..ops.shapes import broadcast
from .graph import youngest_first
from .passes import differentiate, require_graph, seed_for
from .state import recording, setting
from .value import Constant, Value, as_value, new
from .walks import between


def gradients(output: Value, inputs: Iterable[Value], seed: Any = None) -> list[Value]:
    """The gradient of `output` for each input, as Values that can be differentiated again.

    No `.grad` is touched. `seed` is the gradient to start from; an array output needs one.

    >>> from tinygrad_edu import Value, gradients
    >>> x = Value(2.0)
    >>> (slope,) = gradients(x**3, [x])
    >>> (curve,) = gradients(slope, [x])
    >>> slope.item(), curve.item()
    (12.0, 12.0)
    """
    if isinstance(inputs, Value):
        raise TypeError("gradients takes a list of inputs: write gradients(E, [w])")
    inputs = list(inputs)
    require_values(output, *inputs)
    with setting(recording, True):
        order = between(youngest_first(output), inputs)
        grads = differentiate(order, seed_node(output, seed), inputs)
        return [as_value(grads[x]) if x in grads else filled(x, 0) for x in inputs]


def require_values(output: Any, *inputs: Any) -> None:
    """Refuse to differentiate what has no graph, or with respect to what has no gradient."""
    for x in (output, *inputs):
        if isinstance(x, str | list | tuple) or callable(x):
            raise TypeError(f"expected one Value, such as E or w, not a {type(x).__name__}")
        if not isinstance(x, Value):
            raise TypeError(
                f"expected a Value, not {type(x).__name__}: plain numbers and arrays are "
                "constants, so wrap them in Value(...) before computing with them"
            )
    if not any(x is output for x in inputs):
        require_graph(output)
    if not all(x.differentiable for x in inputs):
        raise TypeError(
            "a mask, an integer array or a detached Value is a constant, and has no gradient: "
            "make it a leaf with Value(x.data) before computing with it"
        )


def filled(like: Value, number: float) -> Value:
    """A constant with the shape and type of `like`, which formulas and jit can see is uniform."""
    dtype = like.dtype if like.dtype.kind == "f" else np.dtype(float)
    scalar = new(Constant, dtype.type(number))
    return broadcast(scalar, like.shape) if like.ndim else scalar


def seed_node(output: Value, seed: Any) -> Value:
    """The gradient that a recorded pass starts from."""
    seed_for(output, seed)  # checks the shape
    return filled(output, 1) if seed is None else as_value(seed).astype(output.dtype)
