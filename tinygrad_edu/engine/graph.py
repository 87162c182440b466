"""Putting a graph in order. No recursion, so depth is no obstacle."""

from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import Any

from .node import Call, Node

Order = list[Node] | dict[Node, None]
by_age = attrgetter("_serial")


class Those:
    """The nodes that pass a test, for use as a `stop`."""

    def __init__(self, test: Callable[[Any], bool]) -> None:
        self.test = test

    def __contains__(self, node: object) -> bool:
        return self.test(node)


def youngest_first(root: Node, stop: Container[Node] = ()) -> list[Node]:
    """The nodes that root's gradient flows to, ending at any in `stop`.

    A node is younger than its inputs, so in this order each comes before all of its inputs.
    """
    found, seen = [root], {root}
    for node in found:  # grows as we go
        made = node._made
        if made is None or (stop and node in stop and node is not root):
            continue
        if type(made) is Call:
            parents: Iterable[Node] = map(made.inputs.__getitem__, made.parents)
        else:
            parents = node._left, node._right
        for parent in parents:
            if parent not in seen:
                seen.add(parent)
                found.append(parent)
    found.sort(key=by_age, reverse=True)
    return found


def backward_order(root: Node, stop: Container[Node] = ()) -> dict[Node, None]:
    """The same as an ordered set, for those who also ask whether a node is in it."""
    return dict.fromkeys(youngest_first(root, stop))


def between(order: Order, sources: Iterable[Node]) -> dict[Node, None]:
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
            for x in call.nodes:
                if x not in seen:
                    seen.add(x)
                    found.append(x)
    return sorted(found, key=by_age)


def users(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """For each of the nodes and their inputs, those of the nodes that use it."""
    found: dict[Node, list[Node]] = {}
    for node in nodes:
        found.setdefault(node, [])
        for x in call.nodes if (call := node.call) else ():
            found.setdefault(x, []).append(node)
    return found


def written_inputs(call: Call) -> tuple[object, ...]:
    """A call's inputs as the user wrote them: for a composite, without its insides."""
    return tuple(call.inputs[1:] if call.op.composite else call.inputs)
