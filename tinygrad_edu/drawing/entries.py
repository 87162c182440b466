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
from ..ops import Array, Shape
from ..transforms import jacobian
from .numbers import bracketed
from .view import Edge, View

MOST_PRODUCTS = 6000  # in all the sums of one step
MOST_WORK = 10_000_000  # the entries of the step's result, times those on the way to it


class Factor(NamedTuple):
    """One number in a product. It is on show as entry `place` of `source`, if that is given."""

    number: float
    symbol: str
    source: Node | str | None = None  # a card, or the name of an array such as g
    place: int = 0


def entry(name: str, x: Array, place: int, source: Node | None = None) -> Factor:
    """An entry of an array, counting along its rows.

    >>> entry("g", np.array([[5, 6], [7, 8]]), 2).symbol
    'g[1,0]'
    """
    key = name if source is None else source
    return Factor(x.flat[place], name + index(place, x.shape), key, place)


def index(place: int, shape: Shape) -> str:
    return f"[{','.join(map(str, np.unravel_index(place, shape)))}]" if shape else ""


class Sums(NamedTuple):
    """For each entry of a contribution, the products that add up to it."""

    products: list[list[list[Factor]]]
    inner: str  # the step without its entry-by-entry end, as X @ W is to tanh(X @ W)
    slope: Array  # of that end


def sums(view: View, edge: Edge, g: Array, contribution: Array, g_name: str = "g") -> Sums | None:
    """The sums of one step, or None if they are too long or cannot be found."""
    cards = set(view.nodes) - {edge.node}
    inner, slope = _entrywise_end(edge, cards)
    nodes = history(inner, stop=cards)
    given = {x: view.value(x) for x in nodes if x in cards}
    if g.size * sum(x.size for x in nodes if x not in given) > MOST_WORK:
        return None
    noise = np.random.default_rng(0).uniform
    nudged = {x: a + noise(1e-7, 2e-7, a.shape) * (1 + abs(1.0 * a)) for x, a in given.items()}
    table = probe = _jacobian(nodes, edge, given, {})
    with suppress(TypeError, ValueError, IndexError):  # some input must be a whole number
        probe = _jacobian(nodes, edge, given, nudged)

    # A zero in X still belongs in the sum, and the nudge shows where it stands.
    used = (table != 0) | (np.abs(probe) > 0)
    arriving = np.ravel(g * slope)
    error = np.abs(arriving @ table - np.ravel(contribution))  # an Op may draw random numbers
    if used.sum() > MOST_PRODUCTS or not np.all(error <= 1e-4 * np.abs(arriving) @ np.abs(table)):
        return None

    whose = {a: (x, i) for x in given if x.size <= 10_000 for i, a in enumerate(nudged[x].flat)}
    name = view.names.get(inner) or f"({view.definition(inner)})"
    common = [(g_name, g), ("slope", slope)] if np.any(slope != 1) else [(g_name, g)]

    def product(j: int, i: int) -> list[Factor]:
        factors, number = [entry(*array, j) for array in common], table[j, i]
        x, place = whose.get(probe[j, i], (None, 0))
        if x is not None and given[x].flat[place] == number:
            return [*factors, entry(view.names[x], given[x], place, x)]
        if probe[j, i] == number and probe is not table:  # the nudge left it alone: a constant
            return factors if number == 1 else [*factors, Factor(number, bracketed(number))]
        by = view.names[edge.parent] + index(i, contribution.shape)
        return [*factors, Factor(number, f"∂{name}{index(j, g.shape)}/∂{by}")]

    columns = (np.flatnonzero(column).tolist() for column in used.T)
    return Sums([[product(j, i) for j in rows] for i, rows in enumerate(columns)], name, slope)


def _entrywise_end(edge: Edge, cards: set[Node]) -> tuple[Node, Array]:
    """The node after which a step works entry by entry, and the slope from there on."""
    hidden = {x: None for x in stretch(edge.node, cards) if x is edge.parent or x not in cards}
    path = between(hidden, [edge.parent])
    inner, end = edge.node, {edge.node: None}
    while inner.op and inner.op.elementwise:
        x, *others = {inner.inputs[i] for i in inner.parents} & path.keys()
        if others or x is edge.parent or x.shape != inner.shape:
            break
        inner, end[x] = x, None
    with setting(complaints, []):
        return inner, differentiate(end, np.ones(inner.shape)[()], [inner])[inner]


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
                if not isinstance(x, Node):
                    continue
                ours = edge.position in (None, i) or node is not edge.node  # A @ A is two steps
                if x is edge.parent and i in node.parents and ours:
                    inputs[i] = start
                elif x in made:
                    inputs[i] = made[x]
                elif x in nudged and i in node.op.ruled:
                    inputs[i] = nudged[x]
            made[node] = node.op(*inputs)
        return made[nodes[-1]]

    start = np.array(nudged.get(edge.parent, given[edge.parent]), float)
    with setting(complaints, []):
        return np.reshape(jacobian(run)(start), (-1, start.size))
