"""`pickle` and `copy`, for graphs of any depth."""

import threading
from collections.abc import Iterable
from copy import copy
from typing import Any
from weakref import WeakValueDictionary

from ..data import frozen, same
from ..ops import Array, Function
from .node import Call, Node, Standing
from .state import tick
from .walks import Those, history


class Ancestors(list[Node]):
    """Nodes to store first, oldest first, so that each finds its inputs stored already."""

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


# The nodes that an `Ancestors` lists. pickle keeps that alive for just as long as it is working.
_listed: WeakValueDictionary[tuple[int, int], Ancestors] = WeakValueDictionary()


def reduce(node: Node) -> tuple[Function, tuple[object, ...]]:
    """`Value.__reduce__`. Left to itself, pickle would recurse once for each node in a chain."""
    thread, ancestors = threading.get_ident(), Ancestors()
    listed = Those(lambda x: (thread, x.serial) in _listed)
    if node.op and node not in listed:
        ancestors += [x for x in history(node, stop=listed) if x not in listed]
        _listed.update({(thread, x.serial): ancestors for x in ancestors})
        ancestors.pop()  # that was the node itself
    parts = (
        node.current(),
        node.call,
        node.held_grad,
        getattr(node, "standing", "fresh"),
        node.label,
    )
    return restore, (ancestors, type(node), *parts)


def restore(
    ancestors: Iterable[Node],
    kind: type[Node],
    numbers: Array,
    call: Call | None,
    grad: Array | None,
    standing: Standing,
    label: str,
) -> Node:
    """Rebuild a node. Stored files call this: keep its name and its parameters."""
    node = object.__new__(kind)
    node.holding(frozen(numbers))
    node._grad, node.standing, node.label = copy(grad), standing, label
    if call:
        args = list(call.args)
        for i, x in enumerate(call.inputs):
            if isinstance(x, Node) and same(x.numbers, args[i]):
                args[i] = x.numbers  # pickle makes separate copies of a scalar that was shared
            elif isinstance(x, Node):
                x.changed = tick()  # it had moved since this call used it
        node.op, node.operands, node.parents = call.op, (*call.inputs, *args), call.parents
    return node
