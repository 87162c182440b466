"""What the names in a claim stand for, and what to say when one stands for nothing."""

import dis
import inspect
from collections.abc import Callable
from numbers import Number
from types import CodeType
from typing import Any

import numpy as np

from ..engine import Node, raw
from .replay import Graph, arrays_labelled
from .report import listing

AS_DEFAULT = "name a Value by making it a default, as in `lambda a=my_value: ...`"


def labelled(graph: Graph, name: str, formula: Any = None) -> Node:
    """The one node with this label."""
    found = [x for x in graph.nodes if x.label == name]
    if len(found) > 1:
        raise ValueError(
            f"{len(found)} Values in the graph are labelled {name!r}: relabel one, or {AS_DEFAULT}"
        )
    if not found:
        raise ValueError(_why_missing(graph, name, formula))
    return found[0]


def _why_missing(graph: Graph, name: str, formula: Any) -> str:
    labels = list(dict.fromkeys(x.label for x in graph.nodes if x.label))
    known = f"Its labels are {listing(labels, 40)}." if labels else "It has no labels."
    x = getattr(formula, "__globals__", {}).get(name)  # what the user may have had in mind
    if isinstance(x, Number):
        return f"{name} is a plain number: leave it out of the parameters, and use it as it is."
    x = x if has_numbers(x) else next(iter(arrays_labelled(name)), None)
    if x is not None and node_for(graph, x) is None:
        return f"{not_in_graph(graph, name, x)}. {known}"
    text = (
        f"nothing in the graph is labelled {name!r}. {known} If it went into {graph.name}, call "
        f"label(locals()) once {graph.name} is computed. If it is a plain number, leave it out of "
        "the parameters."
    )
    if not all(label.isidentifier() for label in labels):
        text += f" Where a label is no Python name, {AS_DEFAULT}."
    return text


def not_in_graph(graph: Graph, name: str, x: Any) -> str:
    """What to do about an array or Value that the graph never saw, and so cannot redraw."""
    cause, data = f"{name} is not part of {graph.name}'s graph", np.asarray(raw(x))
    for node, classes in graph.today.items():
        if node.label and classes.dtype.kind in "iu" and data.shape[:-1] == classes.shape != ():
            n = data.shape[-1]
            if np.array_equal(data, classes[..., None] == np.arange(n)):
                y = node.label
                return f"{cause}: take {y} as a parameter, and write np.eye({n})[{y}] for {name}"
    if isinstance(x, Node):
        return f"{cause}: compute it inside the claim, or compute {graph.name} again from it"
    return (
        f"{cause}: compute it inside the claim. If NumPy worked on it on its way into "
        f"{graph.name}, wrap it in Value(...) first"
    )


def gradient_named(graph: Graph, name: str) -> Node | None:
    """The node z, if the name is dz, d_z or delta_z."""
    labels = {x.label for x in graph.nodes if x.label and x.differentiable}
    for prefix in ("delta_", "d_", "d"):
        if name.startswith(prefix) and name.removeprefix(prefix) in labels:
            return labelled(graph, name.removeprefix(prefix))
    return None


def node_for(graph: Graph, x: Any) -> Node | None:
    """The node that is this Value, or that copies this array."""
    return next((n for n in graph.nodes if n is x or getattr(n, "source", n) is x), None)


def has_numbers(x: Any) -> bool:
    """Whether x is a Value, an array or a data frame."""
    return isinstance(x, Node) or (hasattr(type(x), "__array__") and not isinstance(x, np.generic))


def outer_variables(formula: Callable[..., Any]) -> dict[str, Any]:
    """The variables that a function reads from outside itself."""
    if not inspect.isfunction(formula):
        return {}
    codes = [formula.__code__]
    for code in codes:  # grows as we go: a comprehension has code of its own
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    # Not co_names, which holds attributes too: W.T does not read a variable T.
    steps = [step for code in codes for step in dis.get_instructions(code)]
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    found = {name: formula.__globals__.get(name) for name in names}
    return found | dict(inspect.getclosurevars(formula).nonlocals)
