"""Putting a graph in order. No recursion, so depth is no obstacle."""

from collections.abc import Container, Iterable
from operator import attrgetter

from .node import Call, Node

by_age = attrgetter("_serial")


def backward_order(root: Node, stop: Container[Node] = ()) -> dict[Node, None]:
    """The nodes that root's gradient flows to, each before its inputs, ending at any in `stop`.

    A node is younger than its inputs, so "youngest first" is such an order. The result is a dict
    because the backward loop goes on to fill in a gradient for each key.
    """
    found, seen = [root], {root}
    for node in found:  # grows as we go
        made = node._made
        if made is None or (stop and node in stop and node is not root):
            continue
        parents = (
            [made.inputs[i] for i in made.parents] if type(made) is Call else (node._a, node._b)
        )
        for parent in parents:
            if parent not in seen:
                seen.add(parent)
                found.append(parent)
    del seen
    found.sort(key=by_age, reverse=True)
    return dict.fromkeys(found)


def between(order: dict[Node, None], sources: Iterable[Node]) -> dict[Node, None]:
    """The part of a backward order that depends on any of `sources`."""
    kept = set(sources)
    for node in reversed(order):
        call = node.call
        if call is not None and not kept.isdisjoint([call.inputs[i] for i in call.parents]):
            kept.add(node)
    return {node: None for node in order if node in kept}


def history(*roots: Node, stop: Container[Node] = (), limit: int | None = None) -> list[Node]:
    """Everything that went into the roots, masks and constants too, oldest first.

    The search ends at nodes in `stop`, and gives up once it has found more than `limit`.
    """
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        if limit is not None and len(found) > limit:
            break
        call = node.call
        if call is not None and node not in stop:
            for x in call.inputs:
                if isinstance(x, Node) and x not in seen:
                    seen.add(x)
                    found.append(x)
    return sorted(found, key=by_age)


def written_inputs(call: Call) -> tuple[object, ...]:
    """A call's inputs as the user wrote them: for a composite, without its insides."""
    return call.inputs[1:] if call.op.composite else call.inputs
