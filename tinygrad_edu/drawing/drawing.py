"""`draw`, and the `Drawing` that it returns."""

import os
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Literal

import graphviz
import numpy as np

from ..engine import Value, require_values
from ..exercises import Exercise
from .cards import Worksheet
from .page import page
from .picture import Unchosen, picture
from .render import can_render, render, size, svg
from .steps import EdgeSteps, too_large
from .view import View

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")
PAPERS = {"a4": (595, 842), "letter": (612, 792)}  # in points
MARGIN = 36
CELL = 760  # the widest picture, in points, that shrinks into a notebook's cell and stays legible


def draw(
    output: Value | Exercise,
    *,
    formulas: bool | Literal["blank"] = False,
    labelled_only: bool = False,
    wrt: Value | str | None = None,
    worksheet: Worksheet = False,
    title: str = "",
    limit: int = 100,
) -> "Drawing":
    """A picture of the graph behind `output`, or of an exercise's `.example(rng=0)`.

    `formulas` writes each edge's local derivative on it, or with "blank" leaves a box for it.
    `labelled_only` hides the nodes that have no label. `wrt` highlights the paths to a Value, a
    label or an entry. `worksheet` leaves the gradients blank; "all" blanks the results too, and
    "key" fills the same boxes in. A graph of more than `limit` nodes is folded.

    >>> from tinygrad_edu import Value, draw
    >>> w = Value(3.0, label="w")
    >>> draw(w * w + 1)
    <Drawing of 3 nodes and 3 edges>
    """
    if isinstance(output, Exercise):
        if not isinstance(wrt, str | None):
            raise TypeError('an exercise makes its own Values: name one, as in wrt="w"')
        output = output.example(rng=0)
    require_values(output)
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit is the most nodes to show, such as 100, not {limit!r}")
    if isinstance(worksheet, str) and worksheet not in ("all", "key"):
        raise ValueError(f'worksheet is True, "all" or "key", not {worksheet!r}')
    if isinstance(formulas, str) and formulas != "blank":
        raise ValueError(f'formulas is True or "blank", not {formulas!r}')
    view = View(output, labelled_only, wrt, limit)

    gradients, written, notes = {}, {}, []
    if (
        worksheet
        or view.is_example
        or any(x.held_grad is not None for x in view.originals.values())
    ):
        seed = np.ones(output.shape, view.root.dtype)[()]
        if output.size > 1 and output.differentiable:  # it has no gradient without a seed
            if output.held_grad is not None:
                seed = output.held_grad.copy()
            start = "ones, as for its sum" if (seed == 1).all() else "the grad on its card"
            notes.append(
                f"{view.names[view.root]} is an array, so the gradients start from {start}."
            )
        gradients = view.gradients(seed)
    if formulas and too_large(view):
        notes.append("No formulas: too much of the graph is hidden. Draw a smaller part.")
    elif formulas:
        steps = EdgeSteps(view)
        written, notes = steps.formulas, notes + steps.notes
    graph = picture(view, gradients, written, notes, worksheet, formulas == "blank", str(title))
    return Drawing(view, graph)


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

    def save(self, path: str | os.PathLike[str], *, paper: str | None = None) -> None:
        """Write a .svg, .png, .pdf or .dot file, or a .html page that steps through the graph.

        With `paper`, "A4" or "letter", the picture is turned and scaled to fill one such page.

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
        if paper is not None and (suffix != ".pdf" or str(paper).lower() not in PAPERS):
            raise ValueError(f'paper is "A4" or "letter", for a .pdf: not {paper!r} for a {suffix}')
        if not path.parent.is_dir():
            raise FileNotFoundError(
                f"there is no folder {str(path.parent)!r} to save {path.name!r} in: make it first"
            )
        source = self._on_paper(*PAPERS[paper.lower()]) if paper else self.graph.source
        if suffix == ".html":
            source = self.steps().html
        elif suffix == ".svg":
            source = svg(source)
        binary = suffix in (".png", ".pdf")
        # The contents are made in full before the file is opened.
        path.write_bytes(render(source, suffix[1:]) if binary else source.encode())

    def steps(self, height: int = 680) -> "Page":
        """The step-through page, to show in a notebook's cell, `height` pixels high."""
        return Page(page(self._view, self.graph.graph_attr.get("rankdir", "TB")), self, int(height))

    def _turns(self) -> list[graphviz.Digraph]:
        """The graph, and unless the user has chosen its direction, the same from top to bottom."""
        turned = self.graph.copy()
        turned.graph_attr["rankdir"] = "TB"
        free = isinstance(self.graph.graph_attr.get("rankdir"), Unchosen)
        return [self.graph.copy(), *[turned] * free]

    def _on_paper(self, short: int, long: int) -> str:
        layouts = [
            (min((page[0] - 2 * MARGIN) / width, (page[1] - 2 * MARGIN) / height, 1.5), page, graph)
            for graph in self._turns()
            for width, height in [size(graph.source)]
            for page in ((short, long), (long, short))
        ]
        zoom, (width, height), graph = max(layouts, key=lambda layout: layout[0])
        graph.graph_attr.update(viewport=f"{width},{height},{zoom:.4f}")
        return graph.source

    def _for_a_cell(self) -> str:
        if size(self.graph.source)[0] <= CELL:
            return self.graph.source
        return min((graph.source for graph in self._turns()), key=size)

    def _repr_svg_(self) -> str:
        return svg(self._for_a_cell())

    def _repr_html_(self) -> str | None:
        # JupyterLab crops an SVG output, and hides it if the notebook is not trusted. It does
        # neither to an image inside HTML.
        if not can_render():
            return None  # `_repr_svg_` says why, and once is enough
        source = self._for_a_cell()
        data = b64encode(svg(source).encode()).decode()
        image = f'<img alt="{escape(repr(self)[1:-1])}" src="data:image/svg+xml;base64,{data}"'
        html = f'{image} style="max-width: 100%; height: auto">'
        if size(source)[0] > 1.2 * CELL:
            html += (
                "<details><summary>Too wide to read? Open it at full size, and scroll.</summary>"
                f'<div style="overflow: auto; max-height: 600px">{image} style="max-width: none">'
                "</div></details>"
            )
        return f"<div>{html}</div>"

    def __repr__(self) -> str:
        return f"<Drawing of {len(self._view.nodes)} nodes and {len(self._view.edges)} edges>"


class Page:
    """What `Drawing.steps` returns. It shows itself in a notebook; `.html` is its text."""

    def __init__(self, html: str, drawing: Drawing, height: int) -> None:
        self.html, self._drawing, self._height = html, drawing, height

    def _repr_html_(self) -> str:
        # An untrusted notebook drops the frame and the style, which uncovers the still picture.
        return (
            f'<iframe class="tinygrad-edu" title="Backpropagation, step by step" allowfullscreen '
            f'sandbox="allow-scripts" style="width: 100%; height: {self._height}px; border: 0" '
            f'srcdoc="{escape(self.html)}"></iframe>'
            "<div><p>Scripts are blocked here. To step through this graph, trust the notebook or "
            f"run this cell again.</p>{self._drawing._repr_html_()}</div>"
            "<style>iframe.tinygrad-edu + div { display: none }</style>"
        )

    def __repr__(self) -> str:
        return (
            f"<Steps through a {repr(self._drawing)[1:-1]}: save the drawing as .html to see them>"
        )
