"""A view written out in DOT: a card for each node, an arrow for each edge, and a caption."""

import html
import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import graphviz
import numpy as np

from ..data import same
from ..engine import Node, raw
from .expressions import expression, typeset
from .numbers import summary
from .view import Edge, View, shortened

FONT = "Arial,Helvetica,Liberation Sans,DejaVu Sans,sans-serif"
VANISHING = 1e-6  # a gradient with no entry this large is marked

# Blue against orange survives colour blindness, and nothing is told by colour alone. All text sits
# on a fill of its own and lines are mid-grey, so the page behind may be light or dark.
INK, FAINT, LINE, PAPER = "#1b1f24", "#5c6570", "#7d8691", "#ffffff"
GRADIENT, CREAM, PATH, YELLOW, ALARM = "#a84300", "#fff4e5", "#d55e00", "#f7ec7e", "#8f1d5c"
LEAF = {"style": "filled", "fillcolor": "#dcedfa", "color": "#2a85c0"}
CONSTANT = {"style": "filled,dashed", "fillcolor": "#eceef0", "color": LINE}
RESULT = {"style": "filled,rounded", "fillcolor": PAPER, "color": LINE}


class Cell(NamedTuple):
    """A piece of text on a card, with its colours."""

    text: str
    ink: str = INK
    fill: str = ""


BLANK = Cell("_" * 9, FAINT)


def value_cell(x: Any) -> Cell:
    """Numbers, marked if any is NaN or infinite."""
    return Cell(summary(x)) if np.isfinite(x).all() else Cell(summary(x), PAPER, ALARM)


def gradient_cell(grad: Any, stale: bool = False) -> Cell:
    """A gradient as a node stores it, marked if it is missing, stale, not finite or vanishing.

    >>> [gradient_cell(grad).text for grad in (None, 0.0, 0.25, 3e-9)]
    ['?', '0', '0.25', '3e−9 (vanishing)']
    """
    if grad is None:
        return Cell("?", FAINT)
    if stale:
        return Cell(f"{summary(grad)} (stale)", FAINT)
    if not np.isfinite(grad).all():
        return value_cell(grad)
    if np.size(grad) and np.abs(grad).max() < VANISHING:
        text = f"{summary(grad)} (vanishing)" if np.any(grad) else summary(grad)
        return Cell(text, INK, YELLOW)
    return Cell(summary(grad), GRADIENT)


def picture(
    view: View, gradients: Mapping[Node, Cell], formulas: Mapping[Edge, str], notes: list[str]
) -> graphviz.Digraph:
    """The graph of a view, with these gradients on its cards and these formulas on its edges."""
    graph = _blank_graph(view)
    ids = view.ids
    # The first operand goes on top, unless one is used elsewhere too: then edges would cross.
    uses = Counter(edge.parent for edge in view.edges)
    unordered = {e.node for e in view.edges if e.position is None or uses[e.parent] > 1}
    for node in view.nodes:
        look = CONSTANT if not node.differentiable else RESULT if node.call else LEAF
        if node.call and node not in unordered:
            look = look | {"ordering": "in"}
        if node in view.path:
            look = look | {"color": PATH, "penwidth": "2.4"}
        graph.node(ids[node], _card(view, node, gradients.get(node)), id=ids[node], **look)
    for edge in view.edges:
        look = {}
        if formula := formulas.get(edge):
            look["label"] = _chip(
                textwrap.wrap(formula, 36, break_long_words=False), GRADIENT, CREAM
            )
        if view.folded and edge.position is None:
            look["style"] = "dashed"
        if not edge.carries_gradient:
            look |= {"arrowhead": "empty", "penwidth": "0.9"}
        if view.on_path(edge):
            look |= {"color": PATH, "penwidth": "2.8"}
        graph.edge(ids[edge.parent], ids[edge.node], id=ids[edge], **look)
    if lines := [*_caption(view), *notes]:
        graph.graph_attr.update(label=_chip(lines, FAINT, PAPER, padding=8), fontsize="12")
    return graph


def _blank_graph(view: View) -> graphviz.Digraph:
    fan_in = max(Counter(edge.node for edge in view.edges).values(), default=0)
    gap = 0.4 + 0.16 * min(max(fan_in - 2, 0), 5)  # many arrows into one card need room to spread
    shared = {"fontname": FONT, "tooltip": " "}  # or else a browser shows our ids as tooltips
    graph = graphviz.Digraph(graph_attr=shared, node_attr=shared, edge_attr=shared)
    graph.graph_attr.update(rankdir="LR", ranksep=f"{gap:.2f}", nodesep="0.25", pad="0.1")
    graph.graph_attr.update(bgcolor="transparent", margin="0")
    graph.graph_attr.update(nslimit="10")  # unbounded, straightening long edges can take seconds
    graph.node_attr.update(shape="box", fontsize="13", fontcolor=INK, margin="0.11,0.04")
    graph.node_attr.update(penwidth="1.3")
    graph.edge_attr.update(color=LINE, fontsize="12", arrowsize="0.7", penwidth="1.3")
    return graph


def definition(view: View, node: Node) -> str:
    """What stands after a node's name and an equals sign; nothing for a leaf."""
    call = node.call
    return typeset(expression(call, view.names), view.names.values()) if call else ""


def derivative(view: View, of: Node, by: Node) -> str:
    """∂of/∂by, by name."""
    names = [view.names[node] for node in (of, by)]
    return "/".join(f"∂({name})" if " " in name else f"∂{name}" for name in names)


def _card(view: View, node: Node, gradient: Cell | None) -> str:
    name, label, value = view.names[node], shortened(node.label), view.value(node)
    title = f"<B>{_text(name)}</B>" if label else _text(name)
    if label and name != label:  # formulas tell two nodes with one label apart
        title = f"<B>{_text(label)}</B> ({_text(name)})"
    if node.call:
        title += _text(f" = {definition(view, node)}")

    rows = {"shape": Cell(str(value.shape))} if value.ndim else {}
    rows["value"] = value_cell(value)
    if not same(value, raw(node)):
        rows["now"] = value_cell(raw(node))
    if gradient:
        rows["grad"] = gradient
    table = f'<TR><TD COLSPAN="2"><FONT POINT-SIZE="14">{title}</FONT></TD></TR>'
    for key, cell in rows.items():
        fill = f' BGCOLOR="{cell.fill}"' if cell.fill else ""
        room = ' HEIGHT="28" VALIGN="BOTTOM"' if cell is BLANK else ""  # for handwriting
        table += (
            f'<TR><TD ALIGN="RIGHT"{room}>'
            f'<FONT COLOR="{FAINT}" POINT-SIZE="11">{key} </FONT></TD>'
            f'<TD ALIGN="LEFT" ID="{view.ids[node]}-{key}" TOOLTIP=" "{fill}{room}>'
            f'<FONT COLOR="{cell.ink}">{_text(cell.text)}</FONT></TD></TR>'
        )
    return f'<<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="2">{table}</TABLE>>'


def _chip(lines: list[str], ink: str, fill: str, padding: int = 3) -> str:
    text = "<BR/>".join(map(_text, lines))
    return (
        f'<<TABLE BORDER="0" CELLSPACING="{padding - 1}" CELLPADDING="{padding}"><TR>'
        f'<TD BGCOLOR="{fill}"><FONT COLOR="{ink}">{text}</FONT></TD></TR></TABLE>>'
    )


def _caption(view: View) -> list[str]:
    lines = []
    if view.wrt is not None:
        lines.append(f"The thick paths add up to {derivative(view, view.root, view.wrt)}.")
    if view.folded:
        labelled = sum(bool(node.label) for node in view.folded)
        lines.append(
            f"Showing {len(view.nodes):,} of {view.size:,} nodes. Folded for lack of room: "
            f"{labelled:,} labelled, {len(view.folded) - labelled:,} unlabelled."
        )
        lines.append("Dashed edges run through hidden nodes. Raise limit= to see more.")
    return lines


def _text(text: str) -> str:
    r"""Text that Graphviz will show as typed. It reads entities, and escapes such as \N too."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return html.escape(visible, quote=False).replace("\\", "\\\\")
