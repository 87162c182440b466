"""The backward loop: the chain rule, applied node by node from the output to the leaves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .graph import Order
from .node import TWO_SCALARS, Node
from .shares import add, fit, gathered

Gradients = dict[Node, Any]
Step = Callable[[Node, Any, Gradients], dict[int, Any]]  # another way to run a node's rules


@np.errstate(all="ignore")  # the caller looks for NaNs once, at the end
def backpropagate(order: Order, seed: Any, step: Step | None = None) -> Gradients:
    """The gradient of every node in the order, given that of the first. Sets no `.grad`."""
    grads: Gradients = order.copy()  # None, until a share arrives
    grads[next(iter(order))] = seed
    for node, g in grads.items():  # by a node's turn, all who used it have added their share
        op: Any = node.op
        if node.parents is TWO_SCALARS and not step:  # as in micrograd: a rule for each input
            a, b, x, y = node.operands
            if a in grads:
                share, total = op.rules[0](g, node.numbers, x, y), grads[a]
                grads[a] = share if total is None else share + total
            if b in grads:
                share, total = op.rules[1](g, node.numbers, x, y), grads[b]
                grads[b] = share if total is None else share + total
            continue
        g = grads[node] = gathered(g, node)
        if op:  # the same, for any number of arrays. A leaf has nobody to pass its gradient to.
            y, args = node.numbers, node.args
            shares = step(node, g, grads) if step else op.variadic and op.rules[0](g, y, *args)
            for i in node.parents:
                if (x := node.operands[i]) in grads:
                    share = shares[i] if shares else op.rules[i](g, y, *args)
                    share, total = fit(share, args[i], op), grads[x]  # `fit` undoes broadcasting
                    grads[x] = share if total is None else add(total, share)
    return grads
