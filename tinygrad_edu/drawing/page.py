"""A web page that steps through a graph. The frames are made here; page.html only plays them."""

import json
from collections.abc import Iterator
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from ..engine import Node
from .numbers import summary
from .picture import PAPER, Cell, definition, derivative, gradient_cell, picture
from .render import svg
from .steps import EdgeSteps, too_large
from .view import Edge, View

Frame = dict[str, Any]


def page(view: View, direction: str) -> str:
    """One HTML file that needs nothing else.

    >>> from tinygrad_edu import Value
    >>> page(View(Value(3.0).exp(), False, None, 100), "LR")[:15]
    '<!DOCTYPE html>'
    """
    if too_large(view):
        raise ValueError(
            f"this graph of {view.size:,} nodes is too large to step through: draw one layer or "
            "one case, or save it as .svg"
        )
    steps = EdgeSteps(view)
    frames = [*_forward(view), *_backward(steps)]

    # Each card is laid out for the longest text that it will hold, on a fill that can be changed.
    texts: dict[str, list[str]] = {node_id: ["?"] for node_id in view.ids.values()}
    for frame in frames:
        if "gradient" in frame:
            node_id, text, *_ = frame["gradient"]
            texts[node_id].append(text)
    room = {
        node: Cell(max(texts[view.ids[node]], key=len), fill=PAPER)
        for node in view.nodes
        if node.differentiable
    }
    graph = picture(view, room, steps.formulas, [])
    graph.graph_attr["rankdir"] = direction

    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    data = json.dumps({"unknown": gradient_cell(None), "frames": frames})
    # With no "<" in the data, a label such as </script> cannot end the script.
    return template.substitute(picture=svg(graph.source), data=data.replace("<", r"\u003c"))


def _forward(view: View) -> Iterator[Frame]:
    given = [view.ids[node] for node in view.nodes if node.call is None]
    yield {
        "title": "Start",
        "terms": [],
        "note": "Only the inputs are known. Step forward to compute each value from them.",
        "nodes": given,
        "edges": [],
        "values": given,
    }
    for node in view.nodes:
        if node.call is not None:
            formula = f"{view.names[node]} = {definition(view, node)}"
            yield {
                "title": f"Forward: compute {view.names[node]}",
                "terms": [_term("value", formula, view.value(node))],
                "note": "",
                "nodes": [view.ids[node]],
                "edges": [view.ids[edge] for edge in view.edges if edge.node is node],
                "values": [view.ids[node]],
            }


def _backward(steps: EdgeSteps) -> Iterator[Frame]:
    view, root = steps.view, steps.view.root
    if not root.differentiable:
        return
    seed = steps.gradients[root]
    yield {
        "title": f"Backward: start at {view.names[root]}",
        "terms": [_term("seed", derivative(view, root, root), seed)],
        "note": "An array starts with ones, which gives the gradient of its sum."
        if np.ndim(seed)
        else "The output changes one for one with itself.",
        "nodes": [view.ids[root]],
        "edges": [],
        "gradient": [view.ids[root], *gradient_cell(seed)],
    }
    edges = [edge for edge in steps.steps if view.wrt is None or view.on_path(edge)]
    last = {edge.parent: edge for edge in edges}
    totals: dict[Node, Any] = {}
    for edge in edges:
        parent, share = edge.parent, steps.steps[edge].contribution
        note = derivative(view, root, parent) + (" = " if edge is last[parent] else " so far = ")
        if parent in totals and not np.ndim(share):
            added = summary(share)
            note += f"{summary(totals[parent])} + {f'({added})' if share < 0 else added} = "
        with np.errstate(all="ignore"):  # a NaN is shown on its card
            totals[parent] = totals.get(parent, 0) + share
        total = steps.gradients[parent] if edge is last[parent] else totals[parent]
        yield {
            "title": f"Backward: from {view.names[edge.node]} to {view.names[parent]}",
            "terms": _chain_rule(steps, edge),
            "note": note + summary(total),
            "nodes": [view.ids[edge.node], view.ids[parent]],
            "edges": [view.ids[edge]],
            "gradient": [view.ids[parent], *gradient_cell(total)],
        }


def _chain_rule(steps: EdgeSteps, edge: Edge) -> list[Any]:
    """incoming × local = contribution, or the whole rule where there is no such factor."""
    view, step, formula = steps.view, steps.steps[edge], steps.formulas[edge]
    incoming = derivative(view, view.root, edge.node)
    target = f"to {derivative(view, view.root, edge.parent)}"
    if step.local is None:
        rule = f"{formula} goes {target}" if formula else target
        return [
            _term("incoming", f"{steps.g} = {incoming}", step.incoming),
            "→",
            _term("contribution", rule, step.contribution),
        ]
    local = derivative(view, edge.node, edge.parent) + (f" = {formula}" if formula else "")
    return [
        _term("incoming", incoming, step.incoming),
        "×",
        _term("local", local, step.local),
        "=",
        _term("contribution", target, step.contribution),
    ]


def _term(role: str, formula: str, x: Any) -> dict[str, str]:
    shape = f", shape {np.shape(x)}" if np.ndim(x) else ""
    return {"role": role + shape, "formula": formula, "numbers": summary(x)}
