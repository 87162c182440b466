"""A web page that steps through a graph. The frames are made here; page.html only plays them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from string import Template

import numpy as np

from ..engine import Node
from ..ops import Array
from .entries import Factor, entry, index, sums
from .numbers import as_rows, bracketed, heat_map, shades, summary
from .picture import caption, picture
from .render import svg
from .steps import EdgeSteps, too_large
from .view import Edge, View

MOST_ENTRIES = 256  # of an array that is written out in full


@dataclass
class Term:
    """An array in the panel below the graph, after a sign such as ×."""

    sign: str
    role: str
    formula: str
    numbers: Array
    cell: str = ""  # the id of the same array on a card

    def shown(self) -> dict[str, object]:
        x = np.asarray(self.numbers)
        shown = vars(self) | {"role": self.role + f", shape {x.shape}" * bool(x.ndim)}
        if not x.ndim or not x.size:
            return shown | {"numbers": summary(x)}
        if x.size > MOST_ENTRIES:
            about = f"{x.size:,} entries: {summary(x)}"
            return shown | {"numbers": about, "shades": shades(heat_map(x))}
        rows = [[summary(entry) for entry in row] for row in as_rows(x)]
        return shown | {"numbers": rows, "block": x.shape[-2] if x.ndim > 2 else 0}


@dataclass
class Working:
    """How one entry of a frame's last term came about."""

    symbols: str
    numbers: str
    lit: list[tuple[int, int]]  # the entries that made it: which term, and which place in that


@dataclass
class Frame:
    title: str
    node: str  # ids in the picture: the card that this frame is about, and its edges
    edges: list[str]
    terms: list[Term]
    reveals: list[str]  # the cells and formulas that are known from here on
    note: str = ""
    workings: list[Working] = field(default_factory=list)
    so_far: str = ""  # the card's gradient, while more paths are yet to be added


def page(view: View, direction: str) -> str:
    """One HTML file that needs nothing else.

    >>> from tinygrad_edu import Value
    >>> page(View(Value(3.0).exp()), "LR")[:15]
    '<!DOCTYPE html>'
    """
    if too_large(view):
        raise ValueError(
            f"this graph of {view.size:,} nodes is too large to step through: draw one layer or "
            "one case, or save it as .svg"
        )
    steps = EdgeSteps(view)
    with np.errstate(all="ignore"):  # a NaN is shown on its card
        frames = [*_forward(view), *_backward(steps)]
    graph = picture(view, view.gradients(np.ones(view.root.shape)[()]), steps.formulas)
    graph.graph_attr.update(rankdir=direction, label="")  # the first frame has the caption
    data = json.dumps(frames, default=lambda x: x.shown() if type(x) is Term else vars(x))
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    # With no "<" in the data, a label such as </script> cannot end the script.
    return template.substitute(picture=svg(graph.source), frames=data.replace("<", r"\u003c"))


def _forward(view: View) -> Iterator[Frame]:
    ids, names = view.ids, view.names
    given = [f"{ids[node]}-value" for node in view.nodes if not node.op]
    note = ["Only the inputs are known. Step forward to compute each value from them."]
    yield Frame("Start", ids[view.nodes[0]], [], [], given, " ".join(note + caption(view)))
    for node in view.nodes:
        if node.op:
            edges = [edge for edge in view.edges if edge.node is node]
            inputs = dict.fromkeys(edge.parent for edge in edges if node.ndim or edge.parent.ndim)
            terms = [_value(view, x, "", "input") for x in inputs] if len(inputs) < 5 else []
            terms.append(_value(view, node, "→" * bool(terms), "value"))
            terms[-1].formula += f" = {view.definition(node)}"
            title = f"Forward: compute {names[node]}"
            yield Frame(title, ids[node], [ids[edge] for edge in edges], terms, [terms[-1].cell])


def _value(view: View, node: Node, sign: str, role: str) -> Term:
    return Term(sign, role, view.names[node], view.value(node), f"{view.ids[node]}-value")


def _backward(steps: EdgeSteps) -> Iterator[Frame]:
    view, root, ids, names = steps.view, steps.view.root, steps.view.ids, steps.view.names
    if not root.differentiable:
        return
    seed = Term("", "seed", view.derivative(root, root), steps.gradients[root])
    note = "The output changes one for one with itself."
    if root.ndim:
        note = "An array starts with ones, which gives the gradient of its sum."
    yield Frame(
        f"Backward: start at {names[root]}", ids[root], [], [seed], [f"{ids[root]}-grad"], note
    )

    edges = [edge for edge in steps.steps if view.wrt is None or edge.parent in view.behind]
    for n, edge in enumerate(edges):
        parent, cell = edge.parent, f"{ids[edge.parent]}-grad"
        paths = [other for other in edges if other.parent is parent]
        shares = [steps.steps[other].contribution for other in edges[: n + 1] if other in paths]
        terms, workings = _chain_rule(steps, edge, len(paths) == 1)
        title = f"Backward: from {names[edge.node]} to {names[parent]}"
        frame = Frame(title, ids[parent], [ids[edge]], terms, [ids[edge]], workings=workings)
        if len(paths) == 1:
            frame.reveals.append(cell)
            terms[-1].cell = cell
        else:
            terms[-1].role += f" {len(shares)} of {len(paths)}"
            if not parent.ndim:
                frame.so_far = summary(sum(shares))
                frame.note = f"{view.derivative(root, parent)} so far = {frame.so_far}"
        yield frame
        if len(shares) == len(paths) > 1:
            yield _addition(steps, paths)


def _addition(steps: EdgeSteps, paths: list[Edge]) -> Frame:
    view, parent = steps.view, paths[0].parent
    shares = [steps.steps[edge].contribution for edge in paths]
    terms = [
        Term("+" * bool(i), f"path {i + 1}", f"from {view.names[edge.node]}", shares[i])
        for i, edge in enumerate(paths)
    ]
    total, name = steps.gradients[parent], view.derivative(view.root, parent)
    terms.append(Term("=", "gradient", name, total, f"{view.ids[parent]}-grad"))
    workings = [
        Working(
            f"{name}{index(i, total.shape)} =",
            _arithmetic([[share.flat[i]] for share in shares], total.flat[i]),
            [(n, i) for n in range(len(shares))],
        )
        for i in range(total.size if total.ndim and total.size <= MOST_ENTRIES else 0)
    ]
    title, edges = f"Add the paths into {view.names[parent]}", [view.ids[edge] for edge in paths]
    return Frame(title, view.ids[parent], edges, terms, [terms[-1].cell], workings=workings)


def _chain_rule(steps: EdgeSteps, edge: Edge, alone: bool) -> tuple[list[Term], list[Working]]:
    """incoming × local = contribution, or the whole rule where there is no such factor."""
    view, step, formula = steps.view, steps.steps[edge], steps.formulas[edge]
    g, share = np.asarray(step.incoming), np.asarray(step.contribution)
    incoming, target = (view.derivative(view.root, x) for x in (edge.node, edge.parent))
    target = target if alone else f"to {target}"
    result = Term("=", "gradient" if alone else "contribution", target, share)
    arrays = bool(g.ndim or share.ndim)
    pickable = arrays and all(0 < x.size <= MOST_ENTRIES for x in (g, share))
    incoming = f"{steps.g} = {incoming}" if arrays else incoming
    terms: dict[Node | str, Term] = {
        steps.g: Term("", "incoming", incoming, g, f"{view.ids[edge.node]}-grad")
    }
    products = []
    if step.local is not None:
        local = np.asarray(step.local)
        formula = view.derivative(edge.node, edge.parent) + f" = {formula}" * bool(formula)
        terms["local"] = Term("×", "local" + ", entry by entry" * bool(g.ndim), formula, local)
        for i in range(share.size if pickable else 0):
            products.append([[entry(steps.g, g, i if g.ndim else 0), entry("local", local, i)]])
    else:
        result.sign = "→"
        result.formula += f"{' =' if alone else ':'} {formula}" * bool(formula)
        if pickable and (found := sums(view, edge, g, share, steps.g)):
            products = found.products
            if np.any(found.slope != 1):
                slope = f"slope = ∂{view.names[edge.node]}/∂{found.inner}"
                terms["slope"] = Term("", "local, entry by entry", slope, found.slope)
            sources = dict.fromkeys(x.source for total in products for row in total for x in row)
            terms |= {x: _value(view, x, "", "input") for x in sources if isinstance(x, Node)}
    places = {source: n for n, source in enumerate(terms)}
    workings = [
        _working(target + index(i, share.shape), total, share.flat[i], places)
        for i, total in enumerate(products)
    ]
    return [*terms.values(), result], workings


def _working(
    name: str, products: list[list[Factor]], total: float, terms: Mapping[Node | str, int]
) -> Working:
    symbols = " + ".join("·".join(x.symbol for x in row) for row in products)
    return Working(
        f"{name} = {symbols} =" if products else f"Nothing reaches this entry: {name} =",
        _arithmetic([[x.number for x in row] for row in products], total),
        [(terms[x.source], x.place) for row in products for x in row if x.source is not None],
    )


def _arithmetic(products: Sequence[Sequence[float]], total: float) -> str:
    """A sum of products and its result.

    >>> _arithmetic([[2, -1], [0.5, 3]], -0.5)
    '2×(−1) + 0.5×3 = −0.5'
    """
    if sum(map(len, products)) < 2:
        return summary(total)
    return f"{' + '.join('×'.join(map(bracketed, row)) for row in products)} = {summary(total)}"
