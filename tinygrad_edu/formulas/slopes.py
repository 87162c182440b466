"""Backward passes whose graphs are fit to be read: true at any numbers, not only today's."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..engine.backward import ShareRule, backpropagate, contributions, rule_arguments, run_rules
from ..engine.gradients import filled
from ..engine.graph import backward_order, between
from ..engine.node import Call, Node
from ..engine.shares import Pieces
from ..engine.state import Trace, recording, setting, tracing
from ..engine.value import Value, as_value, new


@contextmanager
def symbolically() -> Iterator[None]:
    """As under jit, a user's rule may not look at the numbers, or a branch would be baked in."""
    with setting(recording, True), setting(tracing, Trace(symbolic=True, name="a formula")):
        yield


def as_nodes(rule: ShareRule) -> ShareRule:
    """The same step, with each share a node of its own."""
    return lambda node, g, wanted: [
        (parent, as_value(share.assemble() if type(share) is Pieces else share))
        for parent, share in rule(node, g, wanted)
    ]


def entry_shares(node: Node, g: Any, wanted: Container[Node]) -> list[tuple[Node, Any]]:
    """A step that leaves broadcasting as it is, and so keeps one slope for each output entry."""
    call: Any = node.call
    positions = [i for i in call.parents if call.inputs[i] in wanted]
    shares = run_rules(call.op, positions, g, *rule_arguments(node, call, g))
    return [(call.inputs[i], as_value(share)) for i, share in zip(positions, shares)]


def is_entrywise(node: Node) -> bool:
    """Whether each entry of the node depends on the matching entries of its inputs alone."""
    call: Call | Any = node.call
    if call.op.builtin:
        return bool(call.op.elementwise or call.op.composite)
    if any(np.ndim(x) > node._data.ndim for x in call.args if isinstance(x, np.ndarray)):
        return False
    # A user's operation is, if its rules treat the incoming gradient entry by entry.
    g = new(Value, node._data, None)
    return all(
        share.shape == g.shape
        and all(n in (1, m) for n, m in zip(parent._data.shape[::-1], g.shape[::-1]))
        and all(x is g or is_entrywise(x) for x in between(backward_order(share), [g]))
        for parent, share in entry_shares(node, g, {call.inputs[i] for i in call.parents})
    )


def slopes(order: dict[Node, None], by: Value, seed: Any, entrywise: bool) -> dict[Node, Any]:
    """The gradient of each node in a backward order that ends at `by`."""
    step = entry_shares if entrywise else as_nodes(contributions)
    return backpropagate(order, seed, step, stop={by}) or {by: filled(by, 0)}
