"""The backward loop: the chain rule, applied node by node from the output to the leaves."""

from collections.abc import Callable, Container, Iterable
from typing import Any

import numpy as np

from ..ops import Op
from ..ops.elementwise import recall
from .data import frozen
from .graph import Order
from .node import Call, Node
from .shares import Pieces, add, fit

ShareRule = Callable[[Node, Any, Container[Node]], Iterable[tuple[Node, Any]]]


def run_rules(op: Op, positions: list[int], g: Any, y: Any, args: Iterable[Any]) -> list[Any]:
    """What the rules say for the inputs at `positions`, with broadcasting not yet undone."""
    rules: Any = op.rules
    if op.variadic:
        shares = rules[0](g, y, *args)
        return [shares[i] for i in positions]
    return [rules[i](g, y, *args) for i in positions]


def rule_arguments(node: Node, call: Call, g: Any) -> tuple[Any, Iterable[Any]]:
    """The output and inputs to hand to the rules.

    Given arrays, the rules compute numbers. Given nodes, the same rules record a graph of the
    gradient. The incoming gradient says which is wanted.
    """
    if not isinstance(g, Node):
        return call.output, call.args
    y, *inputs = [
        recall(x, then) if isinstance(x, Node) and x._current() is not then else x
        for x, then in zip((node, *call.inputs), (call.output, *call.args))
    ]
    return y, inputs


def contributions(node: Node, g: Any, wanted: Container[Node]) -> list[tuple[Node, Any]]:
    """Each wanted input of the node, with its share of the node's gradient g."""
    call: Any = node.call
    op, found = call.op, []
    y, args = rule_arguments(node, call, g)
    at_once = op.rules[0](g, y, *args) if op.variadic else None  # one rule for all the inputs
    for i in call.parents:
        if call.inputs[i] in wanted:
            share = op.rules[i](g, y, *args) if at_once is None else at_once[i]
            found.append((call.inputs[i], fit(share, call.args[i], op)))
    return found


@np.errstate(all="ignore")  # the caller looks for NaNs once, at the end
def backpropagate(
    order: Order, seed: Any, step: ShareRule = contributions, stop: Container[Node] = ()
) -> dict[Node, Any]:
    """The gradient of every node in a backward order, given that of the first. Sets no `.grad`."""
    grads: dict[Node, Any] = dict.fromkeys(order)
    if grads:
        grads[next(iter(order))] = seed
    shortcut = step is contributions and not stop and not isinstance(seed, Node)
    for node, g in grads.items():  # by a node's turn, all who used it have added their share
        made = node._made
        if shortcut and type(made) is Op:
            # A sum or product of two scalars: the general step, with nothing to broadcast.
            left, right, a, b = node._left, node._right, node._left_data, node._right_data
            left_rule, right_rule = made.rules
            if left in grads:
                share, total = left_rule(g, node._data, a, b), grads[left]  # type: ignore[misc]
                grads[left] = share if total is None else add(total, share)
            if right in grads:
                share, total = right_rule(g, node._data, a, b), grads[right]  # type: ignore[misc]
                grads[right] = share if total is None else add(total, share)
            continue
        if type(g) is Pieces:
            g = grads[node] = g.assemble()
        if made is not None and node not in stop:
            if type(g) is np.ndarray:
                frozen(g)  # rules may hand g on as it is, so nobody may write to it
            for parent, share in step(node, g, grads):
                total = grads[parent]
                grads[parent] = share if total is None else add(total, share)
    return grads
