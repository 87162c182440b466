"""`draw`, and the `Drawing` that it returns."""

import os
from pathlib import Path

import graphviz

from ..engine import Value, require_values
from .picture import BLANK, gradient_cell, picture
from .render import render, svg
from .view import View

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")


def draw(
    output: Value,
    *,
    formulas: bool = False,
    labelled_only: bool = False,
    wrt: Value | None = None,
    worksheet: bool = False,
    limit: int = 100,
) -> "Drawing":
    """A picture of the graph behind `output`, with each node's value and `.grad` as they are now.

    `formulas` writes each edge's local derivative on it. `labelled_only` hides the nodes that have
    no label. `wrt` highlights the paths that make up that Value's gradient. `worksheet` leaves the
    gradients blank. A graph of more than `limit` nodes is folded, keeping labelled nodes first.

    >>> from tinygrad_edu import Value, draw
    >>> w = Value(3.0, label="w")
    >>> draw(w * w + 1)
    <Drawing of 3 nodes and 3 edges>
    """
    require_values(output, *([] if wrt is None else [wrt]))
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit is the most nodes to show, such as 100, not {limit!r}")
    view = View(output, labelled_only, wrt, limit)
    gradients = {
        node: BLANK
        if worksheet
        else gradient_cell(node.held_grad, node.is_leaf and node.standing in ("stale", "spent"))
        for node in view.nodes
        if node.differentiable
    }
    if not formulas:
        return Drawing(view, picture(view, gradients, {}, []))
    from .steps import EdgeSteps, too_large  # only now, since SymPy is slow to import

    if too_large(view):
        note = "No formulas: too much of the graph is hidden. Draw a smaller part."
        return Drawing(view, picture(view, gradients, {}, [note]))
    steps = EdgeSteps(view)
    return Drawing(view, picture(view, gradients, steps.formulas, steps.notes))


class Drawing:
    """What `draw` returns. It shows itself in a notebook, and `save` writes it to a file.

    `.graph` is a `graphviz.Digraph`, which you may restyle first.

    >>> from tinygrad_edu import Value, draw
    >>> drawing = draw(Value(3.0).exp())
    >>> drawing.graph.graph_attr["rankdir"] = "TB"  # from top to bottom
    >>> "rankdir=TB" in drawing.graph.source
    True
    """

    def __init__(self, view: View, graph: graphviz.Digraph) -> None:
        self._view = view
        self.graph = graph

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg, .png, .pdf or .dot file, or a .html page that steps through the graph.

        >>> from tempfile import TemporaryDirectory
        >>> from tinygrad_edu import Value, draw
        >>> with TemporaryDirectory() as folder:
        ...     draw(Value(3.0).exp()).save(f"{folder}/exp.svg")
        ...     os.listdir(folder)
        ['exp.svg']
        """
        path = Path(path).expanduser()
        suffix = path.suffix.lower()
        if suffix not in SUFFIXES:
            raise ValueError(
                f"cannot tell which format {path.name!r} should have: end the name in one of "
                + ", ".join(SUFFIXES)
            )
        if not path.parent.is_dir():
            raise FileNotFoundError(
                f"there is no folder {str(path.parent)!r} to save {path.name!r} in: make it first"
            )
        path.write_bytes(self._contents(suffix))  # made in full before the file is opened

    def _contents(self, suffix: str) -> bytes:
        source: str = self.graph.source
        if suffix == ".html":
            from .page import page  # only now, since SymPy is slow to import

            return page(self._view, self.graph.graph_attr["rankdir"]).encode()
        if suffix == ".svg":
            return svg(source).encode()
        return source.encode() if suffix == ".dot" else render(source, suffix[1:])

    def _repr_svg_(self) -> str:
        return svg(self.graph.source)

    def __repr__(self) -> str:
        return f"<Drawing of {len(self._view.nodes)} nodes and {len(self._view.edges)} edges>"
