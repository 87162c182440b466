"""Which nodes and edges a picture holds, and what is folded away to keep it small."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

from ..engine import (
    Node,
    Value,
    between,
    by_age,
    complaints,
    differentiate,
    history,
    reachable,
    setting,
    stretch,
    youngest_first,
)
from ..exercises import Study
from ..naming import Symbols, outdated
from ..ops import Array
from ..ops.elementwise import recall
from .expressions import expression, is_silent, shortened, typeset
from .paths import places, resolve, to_entries

EDGES_PER_NODE = 3  # layout time grows with the edges too, so `limit` bounds them as well
LARGEST_STUDY = 2000  # nodes. A larger graph is drawn as it stands, since most of it is folded.

Inputs = dict[Node, dict[int, Node]]  # for each node, its input nodes by position
Links = dict[tuple[Node, Node, int | None], None]  # an ordered set of (parent, node, position)


@dataclass(eq=False)
class Edge:
    """An arrow from `parent` to the `node` that was computed from it."""

    parent: Node
    node: Node
    position: int | None  # which input it is; None if it runs through hidden nodes
    carries_gradient: bool
    thick: bool  # whether the gradient of `wrt` comes through it


class View:
    """The visible part of an output's graph.

    Its nodes are those of a `Study`, in which a detached Value still shows where it came from.
    `originals` leads back to the user's own.

    >>> from tinygrad_edu import Value
    >>> a = Value(1.0, label="a")
    >>> view = View(a + a)
    >>> [(view.names[edge.parent], view.names[edge.node]) for edge in view.edges]
    [('a', 'f'), ('a', 'f')]
    """

    def __init__(
        self,
        output: Value,
        labelled_only: bool = False,
        wrt: Value | str | None = None,
        limit: int = 100,
    ) -> None:
        everything, study = history(output), None
        with suppress(ValueError):  # a leaf changed between two uses, so no one copy will do
            study = Study(output) if len(everything) <= LARGEST_STUDY else None
        copies = study.copies if study else {}
        self.root = root = copies.get(output, output)
        self.notes = study.notes if study else outdated(everything)
        self.is_example = bool(study and study.facts)
        self.order = youngest_first(root)
        self._readings = study.readings if study else {}
        self._used: dict[Node, Array] = {}
        inputs, flows = self._walk()

        self.wrt: Node | None = None
        self.target = ""  # such as W[0, 1]
        self.picked: Array | None = None  # the places of some entries of `wrt`, if not of all
        self.behind: Container[Node] = ()  # the nodes between the output and `wrt`
        self.path: Container[Node] = ()  # those of them that lead to the picked entries
        if wrt is not None:
            whole, part = resolve(output, wrt)
            self._aim(copies.get(whole, whole), whole, part)

        kept = {root, self.wrt}
        wanted = [node for node in inputs if node in kept or node.label or not is_silent(node)]
        self.size = len(wanted)  # before anything is hidden
        if labelled_only:
            if not any(node.label for node in wanted):
                raise ValueError("nothing in this graph has a label: call label(locals()) first")
            wanted = [node for node in wanted if node in kept or node.label]
        # The sort is stable, so among equals those nearest the output come first.
        wanted.sort(key=lambda n: (n not in kept, not n.label, n not in self.path))
        oldest_first = sorted(inputs, key=by_age)
        inputs, flows = ({node: table[node] for node in oldest_first} for table in (inputs, flows))
        count = min(limit, len(wanted))
        while len(links := _links(wanted[:count], inputs)) > EDGES_PER_NODE * limit:
            count = count * 3 // 4

        self.nodes = sorted(wanted[:count], key=by_age)
        self.edges = _edges(self.nodes, links, flows, self.path)
        self.folded = wanted[count:]  # asked for, but there was no room
        own: dict[Node, Node] = {new: old for old, new in copies.items() if old.op is not recall}
        self.originals = {node: own.get(node, node) for node in self.nodes}
        symbols = Symbols(self.nodes)  # as formulas do, so that edges and cards agree
        symbols.name(root, "f")
        self.names = {node: shortened(symbols.as_typed(node)) for node in self.nodes}
        # Numbered by place and not by address, so that the DOT is the same on every run.
        self.ids: dict[Node | Edge, str] = {node: f"n{i}" for i, node in enumerate(self.nodes)}
        self.ids |= {edge: f"e{i}" for i, edge in enumerate(self.edges)}
        if read := dict.fromkeys(text for x, text in self._readings.items() if x in inputs):
            self.notes = [*self.notes, f"Recognised by its numbers alone: {', '.join(read)}."]

    def _walk(self) -> tuple[Inputs, Inputs]:
        """Every node that the user wrote, nearest first: its inputs, and those with a gradient."""
        inputs: Inputs = {}
        opened: set[Node] = set()  # a gradient's graph reaches inside functions such as `std`

        def follow(node: Node) -> dict[int, Node]:
            operands = [*enumerate(zip(node.inputs, node.args))]
            if node.op is recall:  # it stands for its input as that was then
                operands = [(0, (node.inputs[0], node.numbers))]
            elif node.op and node.op.composite:
                operands = operands[:1] if node in opened else operands[1:]
            found = inputs[node] = {}
            for i, (x, numbers) in operands:
                if isinstance(x, Node) and not (x.op and x.op.about_shape):
                    found[i], self._used[x] = x, numbers
            return found

        while True:
            nodes = reachable([self.root], follow)
            closed = {x for x in nodes if x.op and x.op.composite and x not in opened}
            if not (entered := {x for x in closed if inputs.keys() & _insides(x)}):
                break
            opened |= entered
            inputs.clear()
        flows: Inputs = {}
        for node, found in inputs.items():
            ruled = () if node not in self.order else found if node in closed else node.parents
            flows[node] = {i: found[i] for i in ruled if found.get(i) in self.order}
        return inputs, flows

    def _aim(self, wrt: Node, whole: Node, part: Node) -> None:
        self.wrt = wrt
        self.path = self.behind = between(self.order, [wrt])
        if part is not whole and wrt in self.order:
            self.target = expression(part, {whole: shortened(whole.label) or "wrt"})
            self.picked = places(whole, part, self.value(wrt).shape)
            self.path = to_entries(self.order, wrt, self.value(wrt), self.picked)
        if wrt not in self.path:
            raise ValueError(
                f"no gradient flows from this Value to {self.target or whole.label or 'wrt'}: give "
                "as wrt a Value that it was computed from, with no detach() or no_grad() in between"
            )

    def value(self, node: Node) -> Array:
        """The numbers that the graph was computed from. A leaf may have moved on since."""
        return self._used.get(node, node.current())

    def gradients(self, seed: Array) -> dict[Node, Array]:
        """This graph's own gradient for each card, whatever `.grad` may hold."""
        shown = [node for node in self.nodes if node.differentiable and node in self.order]
        with setting(complaints, []):  # a NaN is marked on its card
            grads = differentiate(self.order, seed, shown) if shown else {}
        return {node: grads[node] for node in shown}

    def definition(self, node: Node) -> str:
        """What stands after a result's name and an equals sign."""
        return typeset(expression(node, self.names, self._readings), self.names.values())

    def derivative(self, of: Node, by: Node | str) -> str:
        """∂of/∂by, by name."""
        names = self.names[of], by if isinstance(by, str) else self.names[by]
        return "/".join(f"∂({x})" if " " in x.replace(", ", "") else f"∂{x}" for x in names)


def _insides(node: Node) -> set[Node]:
    """The nodes that a function such as `std` made on its way to this result."""
    given = {x for x in node.inputs[1:] if isinstance(x, Node)}
    return stretch(node, given).keys() - given - {node}


def _links(shown: list[Node], inputs: Inputs) -> Links:
    """The links between shown nodes, direct or through hidden ones, in operand order."""
    # A set of shown nodes is held as the bits of an integer, so that a union is a single `|`.
    shown = sorted(shown, key=by_age)
    bit = {node: 1 << i for i, node in enumerate(shown)}
    behind = dict(bit)  # the shown nodes that one meets first, going back from each node
    for node, its_inputs in inputs.items():
        if node not in bit:
            bits = 0
            for x in its_inputs.values():
                bits |= behind.get(x, 0)
            behind[node] = bits

    links: Links = {}
    for node in shown:
        met = 0
        for position, x in inputs.get(node, {}).items():
            if x in bit:
                links[x, node, position] = None
            elif new := behind.get(x, 0) & ~met:
                met |= new
                links.update({(parent, node, None): None for parent in shown if bit[parent] & new})
    return links


def _edges(shown: list[Node], links: Links, flows: Inputs, path: Container[Node]) -> list[Edge]:
    """One edge for each step of the chain rule, and one for each other input that is shown."""
    flowing, visible = _links(shown, flows), set(shown)
    on_path = _links(shown, {node: flows[node] for node in flows if node in path})
    pairs: dict[tuple[Node, Node], list[Edge]] = {}
    for link in links:
        thick = link in on_path and link[0] in path
        pairs.setdefault(link[:2], []).append(Edge(*link, link in flowing, thick))
    edges = []
    for (parent, node), group in pairs.items():
        direct = [edge for edge in group if edge.position is not None]
        if direct and node.op and not node.op.composite and visible >= {*flows[node].values()}:
            edges += direct  # so a + a has two
        else:  # the card stands for several operations, and has one derivative for each input
            position = group[0].position if len(direct) == len(group) else None
            flow, thick = any(e.carries_gradient for e in group), any(e.thick for e in group)
            edges.append(Edge(parent, node, position, flow, thick))
    return edges
