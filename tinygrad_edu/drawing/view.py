"""Which nodes and edges a picture holds, and what is folded away to keep it small."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..engine import Call, Node, Value, between, by_age, raw, written_inputs, youngest_first
from ..naming import Symbols
from ..ops.elementwise import identity, recall

EDGES_PER_NODE = 3  # layout time grows with the edges too, so `limit` bounds them as well
LONGEST_NAME = 40

Inputs = dict[Node, dict[int, Node]]  # for each node, its input nodes by position
Links = dict[tuple[Node, Node, int | None], None]  # an ordered set of (parent, node, position)


@dataclass(eq=False)
class Edge:
    """An arrow from `parent` to the `node` that was computed from it."""

    parent: Node
    node: Node
    position: int | None  # which operand it is; None if it runs through hidden nodes
    carries_gradient: bool


class View:
    """The visible part of root's graph.

    >>> from tinygrad_edu import Value
    >>> a = Value(1.0, label="a")
    >>> view = View(a + a, labelled_only=False, wrt=None, limit=100)
    >>> [(view.names[edge.parent], view.names[edge.node]) for edge in view.edges]
    [('a', 'f'), ('a', 'f')]
    """

    def __init__(self, root: Value, labelled_only: bool, wrt: Node | None, limit: int) -> None:
        self.root, self.wrt = root, wrt
        order = youngest_first(root)
        self.path = {} if wrt is None else between(order, [wrt])
        if wrt is not None and wrt not in order:
            raise ValueError(
                f"no gradient flows from this Value to {wrt.label or 'wrt'}: give as wrt a Value "
                "that it was computed from, with no detach() or no_grad() in between"
            )

        self._used: dict[Node, Any] = {}
        # A gradient's graph reaches inside functions such as `std`, which must then be drawn open.
        opened: set[Node] = set()
        while True:
            inputs, flows = self._walk(order, opened)
            entered = {node for node in inputs if any(x in inputs for x in _insides(node))}
            if entered <= opened:
                break
            opened |= entered
        wanted = [n for n in inputs if n is root or n is wrt or n.label or not _passes_through(n)]
        self.size = len(wanted)  # before anything is hidden
        if labelled_only:
            if not any(node.label for node in wanted):
                raise ValueError("nothing in this graph has a label: call label(locals()) first")
            wanted = [node for node in wanted if node is root or node is wrt or node.label]
        # The sort is stable, so among equals those nearest the output come first.
        wanted.sort(key=lambda n: (n is not root, n is not wrt, not n.label, n not in self.path))

        oldest_first = sorted(inputs, key=by_age)
        inputs, flows = ({node: table[node] for node in oldest_first} for table in (inputs, flows))
        kept = min(limit, len(wanted))
        while len(links := _links(wanted[:kept], inputs)) > EDGES_PER_NODE * limit:
            kept = kept * 3 // 4

        self.nodes = sorted(wanted[:kept], key=by_age)
        self.edges = _edges(self.nodes, links, flows)
        self.folded = wanted[kept:]  # asked for, but there was no room
        symbols = Symbols(self.nodes)  # as formulas do, so that edges and cards agree
        symbols.name(root, "f")
        self.names = {node: shortened(symbols.as_typed(node)) for node in self.nodes}
        # Numbered by place and not by address, so that the DOT is the same on every run.
        self.ids: dict[Node | Edge, str] = {node: f"n{i}" for i, node in enumerate(self.nodes)}
        self.ids |= {edge: f"e{i}" for i, edge in enumerate(self.edges)}

    def _walk(self, order: Mapping[Node, None], opened: set[Node]) -> tuple[Inputs, Inputs]:
        """Every node that the user wrote, nearest first: its inputs, and those with a gradient."""
        inputs: Inputs = {self.root: {}}
        flows: Inputs = {}
        found: list[Node] = [self.root]
        for node in found:  # grows as we go
            flows[node] = {}
            if (call := node.call) is None:
                continue
            self._used[node] = call.output
            closed = call.op.composite and node not in opened
            for i, x in enumerate(call.inputs[:1] if node in opened else operands(call)):
                if not isinstance(x, Node):
                    continue
                inputs[node][i] = x
                if node in order and x in order and (closed or i in call.parents):
                    flows[node][i] = x
                if x not in inputs:
                    inputs[x] = {}
                    found.append(x)
                    self._used[x] = call.args[i + 1 if closed or call.op is recall else i]
        return inputs, flows

    def value(self, node: Node) -> Any:
        """The numbers that the graph was computed from. A leaf may have moved on since."""
        return self._used.get(node, raw(node))

    def on_path(self, edge: Edge) -> bool:
        """Whether the gradient of `wrt` comes through this edge."""
        return edge.carries_gradient and edge.parent in self.path


def shortened(name: str) -> str:
    """A name that fits on a card. Its end is kept too, since that may be all that sets it apart."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 11]}…{name[-10:]}"


def operands(call: Call) -> Sequence[object]:
    """What the user handed to a call. The old numbers that `recall` holds are bookkeeping."""
    return call.inputs[:1] if call.op is recall else written_inputs(call)


def _insides(node: Node) -> set[Node]:
    """The nodes that a function such as `std` made on its way to this result."""
    if (call := node.call) is None or not call.op.composite:
        return set()
    given = {x for x in operands(call) if isinstance(x, Node)}
    return youngest_first(node, given).keys() - given - {node}


def _passes_through(node: Node) -> bool:
    return (call := node.call) is not None and call.op in (identity, recall)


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
                bits |= behind[x]
            behind[node] = bits

    links: Links = {}
    for node in shown:
        met = 0
        for position, x in inputs[node].items():
            if x in bit:
                links[x, node, position] = None
            elif new := behind[x] & ~met:
                met |= new
                links.update({(parent, node, None): None for parent in shown if bit[parent] & new})
    return links


def _edges(shown: list[Node], links: Links, flows: Inputs) -> list[Edge]:
    """One edge for each step of the chain rule, and one for each other input that is shown."""
    flowing, visible = _links(shown, flows), set(shown)
    pairs: dict[tuple[Node, Node], list[Edge]] = {}
    for link in links:
        pairs.setdefault(link[:2], []).append(Edge(*link, carries_gradient=link in flowing))
    edges = []
    for (parent, node), group in pairs.items():
        direct = [edge for edge in group if edge.position is not None]
        call: Any = node.call
        if direct and not call.op.composite and visible.issuperset(flows[node].values()):
            edges += direct  # so a + a has two
        else:  # the card stands for several operations, and has one derivative for each input
            position = group[0].position if len(direct) == len(group) else None
            edges.append(Edge(parent, node, position, any(e.carries_gradient for e in group)))
    return edges
