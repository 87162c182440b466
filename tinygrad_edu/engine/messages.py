"""What the engine says of a NaN, a missing rule, and a broadcast that looks like a slip."""

import sys
import warnings
from types import FrameType
from typing import Any

import numpy as np

from ..ops import Op, shapes
from .node import Call, Node
from .state import complaints

PACKAGE = __name__.partition(".")[0]


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the user's line and not at ours."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in (PACKAGE, "numpy"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _spoilt(x: Any) -> bool:
    return isinstance(x, float | np.floating | np.ndarray) and not np.isfinite(x).all()


def _entry(x: Any, bad: Any) -> str:
    """The number in x at the first bad place."""
    return f"{np.broadcast_to(x, bad.shape)[bad].flat[0]:g}"


def warn_not_finite(leaf: Node, grad: Any, node: Node, share: Any) -> None:
    """Say where the NaN or infinity in a leaf's gradient began.

    `node` is where the backward pass first met it, and `share` what its rule returned there.
    """
    while (call := node.call) is not None:  # perhaps the forward pass was spoilt earlier still
        earlier = [x for x, a in zip(call.inputs, call.args) if isinstance(x, Node) and _spoilt(a)]
        if not earlier:
            break
        node = earlier[0]
    named = f" {node.label!r}" if node.label else ""
    if call is None:
        where = f"the data of the input{named}, which holds NaN or infinity"
        advice = "Fill in or drop those entries; if it is a weight, lower the learning rate"
    else:
        bad = ~np.isfinite(call.output if _spoilt(call.output) else share)
        pointwise = call.op.elementwise or bad.size == 1
        described = []
        for x, arg in zip(call.inputs[: len(call.op.rules)], call.args):
            name = f"{x.label} = " if isinstance(x, Node) and x.label else ""
            if bad.any() and (np.shape(arg) in (bad.shape, ()) or (pointwise and bad.ndim)):
                described.append(name + _entry(arg, bad))
            else:
                described.append(f"{name}an array of shape {np.shape(arg)}")
        entry = f" (entry {np.argwhere(bad)[0].tolist()})" if bad.ndim and bad.any() else ""
        where = f"{call.op.name}{named}, with input {', '.join(described)}{entry}"
        advice = (
            "Keep inputs inside the domain, lower the learning rate if they have grown huge, or "
            "use a stable form such as .softplus() or .log_softmax()"
        )
    message = (
        f"the gradient of {repr(leaf.label) if leaf.label else 'a leaf'} is "
        f"{'NaN' if np.isnan(grad).any() else 'infinite'}. It began at {where}. {advice}"
    )
    if (waiting := complaints.get()) is None:
        warn(message, RuntimeWarning)
    else:
        waiting.append(message)


def no_rule(function: str, argument: str | None = None) -> TypeError:
    """The refusal of a NumPy function, or of one of its arguments."""
    if argument in ("dim", "keepdim"):
        return TypeError(f"{function} takes NumPy's axis= and keepdims=, not PyTorch's {argument}=")
    what = f"np.{function} with {argument}=" if argument else f"np.{function}"
    return TypeError(
        f"{what} has no derivative rule: build it from other functions, give it a rule with "
        "tinygrad_edu.Op, or call it on x.data if you need no gradient"
    )


def require_rules(op: Op, inputs: list[Any]) -> None:
    """A user who forgets a rule must not get a gradient of zero for it."""
    for i in range(len(op.rules), len(inputs)):
        if isinstance(inputs[i], Node) and inputs[i].differentiable:
            raise TypeError(
                f"input {i + 1} of {op.name!r} is a Value but has no rule: give Op one rule for "
                "each input, or None for an input that has no gradient"
            )


def warn_if_column_meets_row(call: Call) -> None:
    """(n, 1) against (n,) makes n×n. That is rarely meant, unless the column was made by hand."""
    n = len(call.output)
    found = {getattr(x, "shape", ()): x for x in call.inputs}
    if n > 1 and found.keys() == {(n, 1), (n,)} and not _made_on_purpose(found[n, 1]):
        warn(
            f"{call.op.name} of shapes ({n}, 1) and ({n},) pairs every entry with every other, "
            f"and makes a {n}x{n} array. To pair them one to one, .ravel() the column; if {n}x{n} "
            "is what you want, write the other as x[None, :]",
            UserWarning,
        )


def _made_on_purpose(column: Any) -> bool:
    while (call := column.call) is not None and call.op.elementwise:
        column = next(x for x in call.inputs if getattr(x, "shape", ()) == column.shape)
    if call is None:  # a plain array that was indexed or reshaped is a view of another
        source = getattr(column, "source", None)
        return isinstance(source, np.ndarray) and source.base is not None
    reshaped = call.op in (shapes.index, shapes.reshape, shapes.transpose, shapes.stack)
    return reshaped or call.op.composite or call.args[-1] is True  # the last is `keepdims`
