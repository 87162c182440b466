"""Other ways through a graph than the backward pass's own."""

from collections.abc import Callable, Container, Iterable
from itertools import count

from .graph import Order, by_age, youngest_first
from .node import Call, Node


class Those:
    """The nodes that pass a test, for use as a `stop`."""

    def __init__(self, test: Callable[[Node], bool]) -> None:
        self.test = test

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and self.test(node)


def reachable(
    roots: Iterable[Node],
    follow: Callable[[Node], Iterable[int]] | None = None,
    stop: Container[Node] = (),
) -> list[Node]:
    """The roots and all that their gradients flow to, nearest first, ending at nodes in `stop`.

    `follow` gives the positions of a node's inputs to go back to, if not those with a gradient.
    """
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:  # grows as we go
        if not (stop and node in stop):
            for i in follow(node) if follow else node.parents:
                if (x := node.operands[i]) not in seen:
                    seen.add(x)
                    found.append(x)
    return found


def _every_node(node: Node) -> list[int]:
    return [i for i, x in enumerate(node.operands) if isinstance(x, Node)]  # no arg is a node


def history(*roots: Node, stop: Container[Node] = (), limit: int | None = None) -> list[Node]:
    """Everything that went into the roots, masks and constants too, oldest first.

    The search ends at nodes in `stop`, and goes behind no more than `limit` nodes.
    """
    visits = count()
    follow = _every_node if limit is None else lambda x: _every_node(x) * (next(visits) < limit)
    return sorted(reachable(roots, follow, stop), key=by_age)


def written_inputs(call: Call) -> list[object]:
    """A call's inputs as the user wrote them: for a composite, without its insides."""
    return call.inputs[1:] if call.op.composite else call.inputs


def as_written(root: Node) -> list[Node]:
    """The nodes that the user made, nearest first, without the insides of functions like `var`."""
    return reachable([root], lambda x: _every_node(x)[bool(x.op and x.op.composite) :])


def between(order: Order, sources: Iterable[Node]) -> Order:
    """The part of a backward order that depends on any of `sources`."""
    kept = set(sources)
    for node in reversed(order):
        for i in node.parents:
            if node.operands[i] in kept:
                kept.add(node)
    return {node: None for node in order if node in kept}


def stretch(root: Node, ends: Container[Node]) -> Order:
    """The backward order from root as far as any of `ends`, of which root may be one."""
    return youngest_first(root, Those(lambda node: node is not root and node in ends))


def downstream(nodes: Iterable[Node], sources: Iterable[Node]) -> set[Node]:
    """The sources, and those of the nodes (oldest first) whose numbers depend on theirs."""
    found = set(sources)
    for node in nodes:
        if (call := node.call) and not call.op.about_shape and not found.isdisjoint(call.nodes):
            found.add(node)
    return found


def users(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """For each of the nodes and their inputs, those of the nodes that use it."""
    found: dict[Node, list[Node]] = {}
    for node in nodes:
        found.setdefault(node, [])
        for x in node.call.nodes if node.call else ():
            found.setdefault(x, []).append(node)
    return found
