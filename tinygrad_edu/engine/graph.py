"""Putting a graph in order. No recursion, so depth is no obstacle."""

from collections.abc import Container
from operator import attrgetter

from .node import Node

Order = dict[Node, None]  # a list of nodes that can also say quickly whether it holds one
by_age = attrgetter("serial")


def youngest_first(root: Node, stop: Container[Node] = ()) -> Order:
    """All that root's gradient flows to, ending at nodes in `stop`, in a backward pass's order.

    A node is younger than its inputs, so it comes before them.
    """
    found, seen, waiting = [], {root}, [root]
    while waiting:
        found.append(node := waiting.pop())
        for i in () if stop and node in stop else node.parents:
            if (x := node.operands[i]) not in seen:
                seen.add(x)
                waiting.append(x)
    found.sort(key=by_age, reverse=True)
    return dict.fromkeys(found)
