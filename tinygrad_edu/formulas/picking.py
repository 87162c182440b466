"""Reading an index. Putting a gradient back by class number is a product with a one-hot row."""

from typing import Any

import numpy as np

from ..engine import Node
from ..exercises import pattern
from ..ops import shapes
from .glossary import Glossary
from .quantities import constant
from .search import Rule, rewritten, unfolding
from .sums import length, total
from .terms import (
    UNIT,
    Axes,
    Expr,
    Index,
    Whole,
    at,
    entry,
    is_a,
    number,
    slots,
)
from .wholes import Wholes, table


def one_hot(known: Glossary, labels: Any, places: Axes, k: Index) -> Expr:
    """1 where k is the label. `places` are the labels' indices, and then k."""
    x = known.whole(labels) if isinstance(labels, Node) else Whole(constant(labels), ())
    if k == UNIT:
        return number(1)
    axes = slots((*x.axes, k))
    made = table(
        "one_hot", "np.eye({1})[{0}]", axes, (x, Whole(length(k[0]), ())), None, None, "binary"
    )
    made.sums[len(axes) - 1] = number(1)
    return entry(made, (*places[: len(x.axes)], k))


def picked(
    known: Glossary,
    node: Any,
    xs: dict[int, Expr],
    places: dict[int, Axes],
    here: Axes,
    built_in: bool,
) -> Expr | None:
    scatter = node.op is shapes.scatter
    key, g = node.inputs[1 + scatter :], xs[0]
    whole, part = (here, places[0]) if scatter else (places[0], here)
    lists = {
        i: x
        for i, x in enumerate(key, 1 + scatter)
        if isinstance(x, Node)
        and not (pattern(x) == "arange" and {*places[i]} - {UNIT} <= {*whole} and x.size > 1)
    }
    flips = any(type(x) is slice and x.step not in (None, 1) for x in key)
    if not (built_in or lists or flips) or (not scatter and not g.free and g.number):
        return g  # it only adds axes of length 1, or takes or makes a diagonal
    ends = [i for i in whole if i not in part and i != UNIT]
    numbers = [x for x in key if type(x) is int]
    chosen = [*lists.values(), *numbers]
    sliced = any(type(x) is slice and x != slice(None) for x in key)
    if not scatter or sliced or len(chosen) != 1:
        return None
    for inner in sorted(g.tables, key=lambda t: -t.age):  # a label may hide what was picked
        if inner.definition and is_a(inner.definition.atom, "index") and inner.head == "name":
            g = rewritten(g, unfolding(inner))
    # Where the mask or the one-hot row is 1, the entry that was picked from p is just p.
    cut = (*Wholes(node, known.whole, known.quantities, False).key(2, node.ndim),)
    for source in sorted(g.tables, key=lambda t: t.age):
        same = source.head == "index" and source.setting.parts == cut and source.axes == slots(part)
        if same and slots(source.setting.array.axes) == slots(whole):
            (x,) = entry(source, part).powers
            g = rewritten(g, Rule(x, 1, at(source.setting.array, whole), exact=True))
    (key,) = chosen
    if getattr(key, "dtype", None) == np.dtype(bool):
        return xs[next(iter(lists))] * g if g.free <= {*whole} else None
    if len(ends) != 1:
        return None
    hot = one_hot(known, key, places[next(iter(lists))] if lists else (), ends[0])
    return total(hot * g, {*part} - {*whole})
