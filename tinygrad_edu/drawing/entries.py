"""One entry of a gradient, written out as a sum: ∂E/∂W[0, 1] = g[0, 1]·X[0, 0] + g[1, 1]·X[1, 0].

Nothing here knows any operation. The step's Jacobian says which entries of g reach which entries
of the result, and by what factor. To name a factor, the step is run again with every input entry
nudged to a number of its own: a factor that comes out as X[1, 0]'s number is X[1, 0].
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..engine import Node, between, complaints, differentiate, history, setting, stretch
from ..ops import Array
from ..transforms import jacobian
from .view import Edge, View

MOST_PRODUCTS = 6000  # in all the sums of one step


class Factor(NamedTuple):
    """One number in a product, and where it is on show: entry `place` of the array `source`."""

    number: float
    source: Node | str | None  # a card, "g" or "slope"; None for a derivative that is not on show
    place: int  # for such a derivative, which entry is differentiated; -1 if it is a constant


class Sums(NamedTuple):
    """For each entry of a contribution, the products that add up to it."""

    products: list[list[list[Factor]]]
    inner: Node  # as Z is to tanh(Z): what is left of the step without its entry-by-entry end
    slope: Array  # of that end


def sums(view: View, edge: Edge, g: Array, contribution: Array) -> Sums | None:
    """The sums of one step, or None if they are too long or cannot be found."""
    node, parent = edge.node, edge.parent
    cards = set(view.nodes)
    inside = stretch(node, cards)
    path = between({x: None for x in inside if x in {node, parent} or x not in cards}, [parent])
    inner, end = node, {node: None}
    while inner.op and inner.op.elementwise:
        x, *others = {inner.inputs[i] for i in inner.parents} & path.keys()
        if others or x is parent or x.shape != node.shape:
            break
        inner, end[x] = x, None

    nodes = history(inner, stop=cards - {node})
    given = {x: view.value(x) for x in nodes if x in cards and x is not node}
    rng = np.random.default_rng(0)
    nudged = {
        x: a + 1e-7 * (1 + abs(1.0 * a)) * rng.uniform(1, 2, a.shape) for x, a in given.items()
    }
    with setting(complaints, []), np.errstate(all="ignore"):
        slope = differentiate(end, np.ones(node.shape)[()], [inner])[inner]
        table = probe = _jacobian(nodes, edge, given, {})
        with suppress(TypeError, ValueError, IndexError):  # some input must be a whole number
            probe = _jacobian(nodes, edge, given, nudged)
        total = np.ravel(g * slope) @ table
        scale = np.abs(np.ravel(g * slope)) @ np.abs(table)
        adds_up = np.abs(total - np.ravel(contribution)) <= 1e-4 * scale
    # A zero in X still belongs in the sum, and the nudge shows where it stands.
    used = (table != 0) | (np.abs(probe) > 0)
    if used.sum() > MOST_PRODUCTS or not adds_up.all():
        return None

    whose = {a: (x, i) for x in given if x.size <= 10_000 for i, a in enumerate(nudged[x].flat)}

    def product(j: int, i: int) -> list[Factor]:
        factors = [Factor(g.flat[j], "g", j)]
        if np.any(slope != 1):
            factors.append(Factor(slope.flat[j], "slope", j))
        x, place = whose.get(probe[j, i], (None, 0))
        if x is not None and given[x].flat[place] == table[j, i]:
            factors.append(Factor(table[j, i], x, place))
        elif probe[j, i] != table[j, i] or probe is table:
            factors.append(Factor(table[j, i], None, j))
        elif table[j, i] != 1:
            factors.append(Factor(table[j, i], None, -1))
        return factors

    products = [
        [product(j, i) for j in np.flatnonzero(rows).tolist()] for i, rows in enumerate(used.T)
    ]
    return Sums(products, inner, slope)


def _jacobian(
    nodes: list[Node], edge: Edge, given: Mapping[Node, Array], nudged: Mapping[Node, Array]
) -> Array:
    """The last of the nodes against the edge's parent: a row for each entry, a column for each."""

    def run(start: object) -> object:
        made: dict[Node, object] = {}
        for node in nodes:
            if node in given or not node.op:
                continue
            inputs = [*node.args]
            for i, x in enumerate(node.inputs):
                if isinstance(x, Node):
                    inputs[i] = made.get(
                        x, nudged.get(x, inputs[i]) if i in node.op.ruled else inputs[i]
                    )
                    # The two edges of A @ A are two steps.
                    if x is edge.parent and i in node.parents:
                        ours = edge.position in (None, i) or node is not edge.node
                        inputs[i] = start if ours else inputs[i]
            made[node] = node.op(*inputs)
        return made[nodes[-1]]

    start = np.array(nudged.get(edge.parent, given[edge.parent]), float)
    return np.reshape(jacobian(run)(start), (-1, start.size))
