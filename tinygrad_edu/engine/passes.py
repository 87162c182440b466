"""A whole backward pass: seed it, run it, run it again with care if need be, store the result."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .backward import backpropagate, run_rules
from .careful import CarefulStep
from .data import as_array, frozen
from .graph import Order, youngest_first
from .messages import warn, warn_not_finite
from .node import Node, Stale, raw
from .state import tracing


def seed_for(root: Node, seed: Any) -> Any:
    """The gradient that the pass starts from."""
    data = root._data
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


def looks_finite(x: Any) -> bool:
    """A quick test. It errs only towards False, for entries whose squares overflow."""
    if x.ndim > 1:
        x = x.ravel("K")  # in memory order, so that a transpose is not copied
    return math.isfinite(np.vdot(x, x) if x.ndim else x)


def differentiate(order: Order, seed: Any, targets: Iterable[Node]) -> dict[Node, Any]:
    """Backpropagate, making sure that the targets' gradients are finite wherever they exist."""
    grads = backpropagate(order, seed)
    targets = [node for node in targets if node in grads]
    if not targets:
        return grads
    root = next(iter(order))
    if (trace := tracing.get()) and trace.symbolic:
        trace.watched.append((grads, [root, *(grads[node] for node in targets)]))
    elif not (looks_finite(root._data) and all([looks_finite(raw(grads[x])) for x in targets])):  # noqa: C419
        step = CarefulStep(order, seed)
        grads = backpropagate(order, seed, step)
        for node in targets:
            if not np.isfinite(raw(grads[node])).all():
                began = step.began.get(node, node)
                warn_not_finite(node, raw(grads[node]), began, _worst_share(began, grads))
                break
    return grads


@np.errstate(all="ignore")
def _worst_share(node: Node, grads: dict[Node, Any]) -> Any:
    call = node.call
    if call is None or call.op.variadic:
        return raw(grads[node])
    shares = run_rules(call.op, call.parents, raw(grads[node]), call.output, call.args)
    arrays = [share for share in shares if isinstance(share, np.ndarray | np.generic)]
    return next((share for share in arrays if not np.isfinite(share).all()), call.output)


def fill_grads(root: Node, seed: Any) -> None:
    """Set `.grad` throughout root's graph. Leaves add to what they hold; other nodes replace it."""
    seed = seed_for(root, seed)
    if not root.differentiable:
        return
    order = youngest_first(root)
    leaves = [node for node in order if node._made is None]
    grads = differentiate(order, seed, leaves)
    moved = _moved_since(order, leaves)
    if root._made is not None and root._grad is not None and not moved.isdisjoint(leaves):
        warn(
            "this graph has been differentiated before, and its leaves have changed since, so "
            "this is the old gradient again: compute the loss afresh inside the loop",
            UserWarning,
        )
    for leaf in leaves:
        grad, held = grads[leaf], leaf._held()
        if leaf in moved:  # this gradient belongs to a point that the leaf has left
            grads[leaf] = Stale(grad) if grad.shape == leaf._data.shape else None
        elif held is not None and type(held) is not Stale:
            grads[leaf] = held + grad
    for node, grad in grads.items():
        node._grad = grad


def _moved_since(order: Order, leaves: list[Node]) -> set[Node]:
    """The nodes whose data has changed since this graph used it."""
    for leaf in leaves:
        leaf._current()
    for node in reversed(order):
        if node._made is not None:  # the oldest result: as a rule, nothing has changed since
            if node._serial > Node.last_change[0]:
                return set()
            break
    calls = [call for node in order if (call := node.call)]
    return {c.inputs[i] for c in calls for i in c.parents if c.inputs[i]._data is not c.args[i]}
