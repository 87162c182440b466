"""A view written out in DOT: a card for each node, an arrow for each edge, and a caption."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

import graphviz

from ..engine import Node
from ..ops import Array
from .cards import (
    CREAM,
    FAINT,
    GRADIENT,
    INK,
    LINE,
    PAPER,
    PATH,
    Worksheet,
    card,
    font,
    holds_another,
    room,
)
from .view import Edge, View

FONT = "Arial,Helvetica,Liberation Sans,DejaVu Sans,sans-serif"
LEAF = {"style": "filled", "fillcolor": "#dcedfa", "color": "#2a85c0"}
CONSTANT = {"style": "filled,dashed", "fillcolor": "#eceef0", "color": LINE}
RESULT = {"style": "filled,rounded", "fillcolor": PAPER, "color": LINE}


class Unchosen(str):
    """A setting of ours, which can be told from the same one made by the user."""


def picture(
    view: View,
    gradients: Mapping[Node, Array],
    formulas: Mapping[Edge, str],
    notes: Sequence[str] = (),
    worksheet: Worksheet = False,
    blank_formulas: bool = False,
    title: str = "",
) -> graphviz.Digraph:
    """The graph of a view, with these gradients on its cards and these formulas on its edges."""
    graph = _blank_graph(view)
    ids = view.ids
    # The first operand goes on top, unless one is used elsewhere too: then edges would cross.
    uses = Counter(edge.parent for edge in view.edges)
    unordered = {e.node for e in view.edges if e.position is None or uses[e.parent] > 1}
    for node in view.nodes:
        look = CONSTANT if not node.differentiable else RESULT if node.op else LEAF
        if node.op and node not in unordered:
            look = look | {"ordering": "in"}
        if node in view.path:
            look = look | {"color": PATH, "penwidth": "2.4"}
        graph.node(
            ids[node], card(view, node, gradients.get(node), worksheet), id=ids[node], **look
        )
    for edge in view.edges:
        look = {}
        if formula := formulas.get(edge):
            look["label"] = _formula(formula, blank_formulas)
        if view.folded and edge.position is None:
            look["style"] = "dashed"
        if not edge.carries_gradient:
            look |= {"arrowhead": "empty", "penwidth": "0.9"}
        if edge.thick:
            look |= {"color": PATH, "penwidth": "2.8"}
        graph.edge(ids[edge.parent], ids[edge.node], id=ids[edge], **look)

    notes = [*caption(view), *notes]
    if not worksheet and any(holds_another(view.originals[x], g) for x, g in gradients.items()):
        notes.append(
            "grad is this graph's own gradient. A .grad that differs was left, added to or "
            "cleared by other code: leaves add up every backward() until they are cleared."
        )
    # Graphviz measures a long line a little short, so each gets room to spare.
    lines = [font(f"{line}  ", FAINT) for note in notes for line in textwrap.wrap(note, 90)]
    if title:
        heading = "<BR/> <BR/>".join(font(line or " ", INK) for line in title.split("\n"))
        lines[:0] = [f'<FONT POINT-SIZE="15">{heading}</FONT>', " "]
        graph.graph_attr["labelloc"] = "t"
    if lines:
        graph.graph_attr.update(label=_chip(lines, f'BGCOLOR="{PAPER}"', 8), fontsize="12")
    return graph


def _blank_graph(view: View) -> graphviz.Digraph:
    fan_in = max(Counter(edge.node for edge in view.edges).values(), default=0)
    gap = 0.4 + 0.16 * min(max(fan_in - 2, 0), 5)  # many arrows into one card need room to spread
    shared = {"fontname": FONT, "tooltip": " "}  # or else a browser shows our ids as tooltips
    graph = graphviz.Digraph(graph_attr=shared, node_attr=shared, edge_attr=shared)
    graph.graph_attr.update(rankdir=Unchosen("LR"), ranksep=f"{gap:.2f}", nodesep="0.25", pad="0.1")
    graph.graph_attr.update(bgcolor="transparent", margin="0")
    graph.graph_attr.update(nslimit="10")  # unbounded, straightening long edges can take seconds
    graph.node_attr.update(shape="box", fontsize="13", fontcolor=INK, margin="0.11,0.06")
    graph.node_attr.update(penwidth="1.3")
    graph.edge_attr.update(color=LINE, fontsize="12", arrowsize="0.7", penwidth="1.3")
    return graph


def _formula(formula: str, blank: bool) -> str:
    """A formula on a patch of colour, or an empty box of the same size."""
    lines = textwrap.wrap(formula, 36, break_long_words=False) or [formula]
    size = f'WIDTH="{max(28, *map(room, lines))}" HEIGHT="{8 + 16 * len(lines)}"'
    if blank:
        return _chip([], f'{size} BGCOLOR="{PAPER}" BORDER="1" COLOR="{LINE}"', 2)
    return _chip([font(line, GRADIENT) for line in lines], f'{size} BGCOLOR="{CREAM}"', 2)


def _chip(lines: list[str], look: str, padding: int) -> str:
    return (
        f'<<TABLE BORDER="0" CELLSPACING="{padding - 1}" CELLPADDING="{padding}"><TR>'
        f"<TD {look}>{'<BR/>'.join(lines)}</TD></TR></TABLE>>"
    )


def caption(view: View) -> list[str]:
    """What a reader must know to take the picture rightly."""
    lines = [*view.notes]
    if view.wrt is not None:
        lines.append(
            f"The thick paths add up to {view.derivative(view.root, view.target or view.wrt)}."
        )
    if view.folded:
        labelled = sum(bool(node.label) for node in view.folded)
        lines.append(
            f"Showing {len(view.nodes):,} of {view.size:,} nodes. Folded for lack of room: "
            f"{labelled:,} labelled, {len(view.folded) - labelled:,} unlabelled."
        )
        lines.append("Dashed edges run through hidden nodes. Raise limit= to see more.")
    return lines
