"""What the engine says when a gradient is not finite, and how it warns."""

import sys
import warnings
from types import FrameType
from typing import Any

import numpy as np

from ..ops import Array
from ..ops.elementwise import off_zero, side, spike
from .node import Node, raw
from .shares import run_rules
from .state import complaints

PACKAGE = __name__.partition(".")[0]
KINKS = dict.fromkeys([side, off_zero, spike], "the kink of abs, norm, hypot or std")


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the user's line and not at ours."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in (PACKAGE, "numpy"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _spoilt(x: object) -> bool:
    return isinstance(x, float | np.floating | np.ndarray) and not np.isfinite(x).all()


def _entry(x: Array, bad: Array) -> str:
    """The number in x at the first bad place."""
    return f"{np.broadcast_to(x, bad.shape)[bad].flat[0]:g}"


@np.errstate(all="ignore")
def _worst_share(node: Node, g: Array) -> Array:
    if (call := node.call) is None or call.op.variadic:
        return g
    shares = run_rules(call.op, call.parents, g, call.output, *call.args)
    return next(filter(_spoilt, shares), call.output)


def warn_not_finite(leaf: Node, node: Node, grads: dict[Node, Any]) -> None:
    """Say where the NaN or infinity in a leaf's gradient began. The pass first met it at `node`."""
    grad, share = raw(grads[leaf]), _worst_share(node, raw(grads[node]))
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
        where = (
            f"{KINKS.get(call.op, call.op.name)}{named}, with input {', '.join(described)}{entry}"
        )
        advice = (
            "Keep inputs inside the domain, lower the learning rate if they have grown huge, or "
            "use a stable form such as .softplus() or .log_softmax()"
        )
        if call.op in KINKS:
            advice = "Move off the kink, or write a smooth form such as (x**2).sum()"
    message = (
        f"the gradient of {repr(leaf.label) if leaf.label else 'a leaf'} is "
        f"{'NaN' if np.isnan(grad).any() else 'infinite'}. It began at {where}. {advice}"
    )
    if (waiting := complaints.get()) is None:
        warn(message, RuntimeWarning)
    else:
        waiting.append(message)
