"""A whole backward pass: seed it, run it, run it again with care if need be, store the result."""

import math
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data import as_array, frozen
from ..ops import QUIET
from .backward import backpropagate
from .careful import CarefulStep
from .graph import Order, youngest_first
from .kinks import around_kinks
from .messages import warn, warn_not_finite
from .node import Node, raw
from .state import leaving, tracing

_storing = threading.Lock()  # several threads may add to one leaf


def seed_for(root: Node, seed: Any) -> Any:
    """The gradient that the pass starts from."""
    data = root.numbers
    if seed is None:
        if data.size != 1:
            raise ValueError(
                f"a gradient needs one number to differentiate, but this has shape {data.shape}: "
                "take its .sum() or .mean(), pass a seed of that shape, or use jacobian"
            )
        return np.ones(data.shape, data.dtype) if data.ndim else data.dtype.type(1)
    seed = as_array(raw(seed))
    if seed.shape != data.shape:
        raise ValueError(f"the seed must have the output's shape, {data.shape}, not {seed.shape}")
    return frozen(seed.astype(data.dtype))


def require_graph(root: Any) -> None:
    """Refuse a result from inside `no_grad`, whose gradients would all be zero."""
    if root.differentiable and not root.has_graph:
        raise RuntimeError(
            "this Value was computed inside no_grad(), so it has no graph to go back through: "
            "compute it outside the `with` block"
        )


def looks_finite(*arrays: Any) -> bool:
    """A quick test. It errs only towards False, for entries whose squares overflow."""
    quietly = QUIET.copy().run
    for x in arrays:
        if x.ndim > 1:
            x = x.ravel("K")  # in memory order, so that a transpose is not copied
        if x.ndim:
            x = quietly(x.dot, x)
        if not math.isfinite(x):
            return False
    return True


def differentiate(order: Order, seed: Any, targets: Iterable[Node]) -> dict[Node, Any]:
    """Backpropagate, making sure that the targets' gradients are finite wherever they exist."""
    if not order:
        return {}
    root, targets = next(iter(order)), [node for node in targets if node in order]
    step = around_kinks(order, targets) if isinstance(seed, Node) else None
    grads = backpropagate(order, seed, step)
    if not targets:
        return grads
    found = [grads[node] for node in targets]
    if (trace := tracing.get()) and trace.symbolic:
        trace.watched.append((grads, [root, *found]))
    elif not looks_finite(root.numbers, *(map(raw, found) if step else found)):
        careful = CarefulStep(order, seed)
        grads = backpropagate(order, seed, careful)
        for node in targets:
            if not np.isfinite(raw(grads[node])).all():
                warn_not_finite(node, careful.began.get(node, node), grads)
                break
    return grads


def fill_grads(root: Node, seed: Any) -> None:
    """Set `.grad` throughout root's graph. Leaves add to what they hold; other nodes replace it."""
    leaving(None, "backward()", "return gradients(E, [w]), or use value_and_grad")
    require_graph(root)
    seed = seed_for(root, seed)
    if not root.differentiable:
        return
    order = youngest_first(root)
    leaves = [node for node in order if not node.op]
    grads = differentiate(order, seed, leaves)
    with _storing:
        latest = 0
        for leaf in leaves:
            if leaf._writable is not None:
                leaf.current()
            if leaf.changed > latest:
                latest = leaf.changed
        moved = moved_since(order, latest) if latest else ()
        if again := moved and root.held_grad is not None:
            warn(
                "this graph has been differentiated before, and its leaves have changed since, so "
                "this is the old gradient again: compute the loss afresh inside the loop",
                UserWarning,
            )
        for leaf in leaves:
            if leaf._grad is not None and leaf.standing in ("fresh", "blank") and leaf not in moved:
                grads[leaf] = leaf._grad + grads[leaf]
            leaf.standing = "fresh"
        for node, grad in grads.items():
            node._grad = grad
        for leaf in moved:  # its gradient belongs to a point that it has left
            leaf.standing = "spent" if again else "stale"
            if leaf._grad.shape != leaf.shape:
                leaf._grad = None


def moved_since(order: Order, latest: int) -> set[Node]:
    """The leaves that were set after this graph used them. None was set after the tick `latest`."""
    moved = set()
    for node in reversed(order):
        if node.serial > latest:
            break
        for i in node.parents:
            if not (x := node.operands[i]).op and x.changed > node.serial:
                moved.add(x)
    return moved
