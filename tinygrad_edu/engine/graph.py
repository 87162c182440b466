"""Putting a graph in order. No recursion, so depth is no obstacle."""

from collections.abc import Callable, Container, Iterable
from operator import attrgetter

from .node import Node

Order = dict[Node, None]  # a list of nodes that can also say quickly whether it holds one
by_age = attrgetter("serial")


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


def youngest_first(root: Node, stop: Container[Node] = ()) -> Order:
    """The order of a backward pass. A node is younger than its inputs, so it comes before them."""
    return dict.fromkeys(sorted(reachable([root], stop=stop), key=by_age, reverse=True))
