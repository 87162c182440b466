"""Higher derivatives through `abs`, `norm` and `hypot` at 0.

A magnitude r has a kink at 0, so a second derivative through it is NaN there. But r**2 is only a
sum of squares, and as smooth as can be. So when a gradient is recorded at such a point, a power's
share goes round r, straight to what r was made from.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..ops import Tensor, elementwise
from ..ops.reductions import line_up, norm
from .backward import Gradients, Step
from .graph import Order
from .node import Node, raw
from .shares import add, as_nodes, fit, shares_of


def around_kinks(order: Order, targets: Iterable[Node]) -> Step:
    """The step for a recorded pass: the rules themselves, unless some magnitude is 0."""
    scaled: dict[Node, tuple[Node, Any]] = {}  # node -> (r, c), where the node is c*r
    asked = set(targets)
    for node in reversed(order):
        if not (op := node.op) or node in asked:
            continue
        if op.magnitude and not np.all(node.numbers):
            scaled[node] = node, 1
        elif scaled and len(node.parents) == 1 and node.operands[i := node.parents[0]] in scaled:
            r, c = scaled[node.inputs[i]]
            if op.passes:
                scaled[node] = r, c
            elif node.shape == r.shape and op is elementwise.multiply:
                scaled[node] = r, c * node.inputs[1 - i]
            elif node.shape == r.shape and op is elementwise.divide and i == 0:
                scaled[node] = r, c / node.inputs[1]

    def nothing(node: Node) -> dict[int, Any]:
        """Plain zeros, which add nothing to the graph of the gradient."""
        return {i: np.zeros_like(node.args[i])[()] for i in node.parents}

    def step(node: Node, g: Any, grads: Gradients) -> dict[int, Any]:
        base, *others = node.inputs
        if not isinstance(g, Tensor):  # all of its gradient went round it
            return nothing(node)
        p = 0
        if node.op is elementwise.multiply and others[0] is base:
            p = 2
        elif node.op is elementwise.power and not np.ndim(others[0]) and node.parents[-1] == 0:
            p = raw(others[0])
        if p < 2 or base not in scaled:
            return shares_of(node, g, grads)
        r, c = scaled[base]
        _, *inputs = as_nodes(r)
        g = p * c * c * (g if p == 2 else g * base ** (p - 2))  # d(c*r)**p is this times x·dx
        g = line_up(g, *inputs[:2]) if r.op is norm else g
        for i in r.parents:
            if (x := r.inputs[i]) in grads:
                share = fit(g * inputs[i], r.args[i], elementwise.multiply)
                grads[x] = add(grads[x], share)
        return nothing(node)

    return step if scaled else shares_of
