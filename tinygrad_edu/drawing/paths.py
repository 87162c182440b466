"""The paths from the output back to `wrt`, which may be a whole Value or some of its entries."""

import re

import numpy as np

from ..engine import Node, Order, Value, between, history, reachable, require_values
from ..naming import find
from ..ops import QUIET, Array, shapes


def resolve(output: Value, wrt: Value | str) -> tuple[Node, Node]:
    """The node of output's graph that `wrt` stands for, and `wrt` itself as a node.

    The two differ for W[0, 0], which is a new node that the output never used.
    """
    nodes = history(output)
    if isinstance(wrt, str):
        entry = re.fullmatch(r"(.+)\[(-?\d+(?: *, *-?\d+)*)\]", wrt)
        if (
            entry
            and any(x.label == entry[1] for x in nodes)
            and wrt not in (x.label for x in nodes)
        ):
            wrt = find(nodes, entry[1])[tuple(map(int, entry[2].split(",")))]  # type: ignore[index]
    whole = part = find(nodes, wrt)
    require_values(output, part)
    inside = set(nodes)
    while whole not in inside and whole.op in (shapes.index, shapes.transpose, shapes.reshape):
        whole = find(nodes, whole.inputs[0])
    return whole, part


def places(whole: Node, part: Node, shape: tuple[int, ...]) -> Array:
    """Where each entry of the part lies in the whole, counting along its rows."""
    if part is whole:
        return np.arange(np.prod(shape, dtype=int)).reshape(shape)
    assert part.op
    return part.op.forward(places(whole, part.inputs[0], shape), *part.args[1:])


def to_entries(order: Order, whole: Node, numbers: Array, picked: Array) -> set[Node]:
    """The nodes that lie between the output and some entries of `whole`.

    The entries are dyed with NaN, which spreads to everything that is computed from them.
    """
    dyed = {whole: np.array(numbers)}
    dyed[whole].flat[picked] = np.nan
    for node in reversed(between(order, [whole])):
        args = [*node.args]
        sources = [i for i in node.parents if node.inputs[i] in dyed]
        if not (sources and (op := node.op)):
            continue
        for i in sources:
            args[i] = dyed[node.inputs[i]]
        trusted = op.polynomial or op.elementwise or op.along  # the others might lose a NaN
        y = QUIET.copy().run(op.forward, *args) if trusted else np.full(node.shape, np.nan)
        if np.isnan(y).any():
            dyed[node] = y
    roots = [*order][:1] if next(iter(order)) in dyed else []
    return set(reachable(roots, lambda x: [i for i in x.parents if x.inputs[i] in dyed]))
