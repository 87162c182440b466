"""Backward passes whose graphs are fit to be read: true at any numbers, not only today's."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..engine import (
    Call,
    Node,
    Pieces,
    Trace,
    Value,
    as_value,
    backpropagate,
    between,
    filled,
    fit,
    new,
    recording,
    setting,
    shares_of,
    tracing,
    youngest_first,
)
from ..engine import Step as ShareRule


@contextmanager
def symbolically() -> Iterator[None]:
    """As under jit, a user's rule may not look at the numbers, or a branch would be baked in."""
    with setting(recording, True), setting(tracing, Trace(symbolic=True, name="a formula")):
        yield


def as_nodes(rule: ShareRule) -> ShareRule:
    """The same step, with each share a node of its own."""

    def step(node: Any, g: Any, wanted: Any) -> Any:
        found = {i: fit(x, node.args[i], node.op) for i, x in rule(node, g, wanted).items()}
        return {i: as_value(x.assemble() if type(x) is Pieces else x) for i, x in found.items()}

    return step


def entry_shares(node: Any, g: Any, wanted: Container[Node]) -> list[tuple[Node, Any]]:
    """A step that leaves broadcasting as it is, and so keeps one slope for each output entry."""
    return [(node.inputs[i], as_value(x)) for i, x in shares_of(node, g, wanted).items()]


def is_entrywise(node: Node) -> bool:
    """Whether each entry of the node depends on the matching entries of its inputs alone."""
    call: Call | Any = node.call
    if call.op.builtin:
        return bool(call.op.elementwise or call.op.composite)
    if any(np.ndim(x) > node.numbers.ndim for x in call.args if isinstance(x, np.ndarray)):
        return False
    # A user's operation is, if its rules treat the incoming gradient entry by entry.
    g = new(Value, node.numbers)
    return all(
        share.shape == g.shape
        and all(n in (1, m) for n, m in zip(parent.numbers.shape[::-1], g.shape[::-1]))
        and all(x is g or is_entrywise(x) for x in between(youngest_first(share), [g]))
        for parent, share in entry_shares(node, g, {call.inputs[i] for i in call.parents})
    )


def slopes(order: dict[Node, None], by: Value, seed: Any, entrywise: bool) -> dict[Node, Any]:
    """The gradient of each node in a backward order that ends at `by`."""
    if not order or not entrywise:
        return backpropagate(order, seed, as_nodes(shares_of)) if order else {by: filled(by, 0)}
    grads = {next(iter(order)): seed}
    for node in order:
        for x, share in entry_shares(node, grads[node], order):
            grads[x] = share + grads[x] if x in grads else share
    return grads
