"""Reading a graph's constants, and noting those that may not be constant at all."""

import math
from typing import Any

import numpy as np

from ..engine import Node
from ..exercises import pattern
from ..notation import literal, summary
from ..ops import elementwise
from .glossary import Glossary
from .quantities import constant
from .sums import delta, length
from .terms import (
    UNIT,
    Expr,
    Whole,
    entry,
    number,
    slots,
)
from .wholes import table

FIXED = "{} is fixed, whatever it was computed from"


def written_out(known: Glossary, node: Node) -> Expr | None:
    """A constant that reads better written out than named, if this is one."""
    if node.differentiable or node in known.named or hasattr(node, "origin"):
        return None
    kind, axes, x = pattern(node), known.axes(node), node.numbers
    if not x.ndim or (kind == "full" and x.dtype.kind == "f"):
        return _number(known, node, lambda x: x.numbers.flat[0], False)
    if kind == "eye" and x.dtype.kind == "f":
        return delta(*axes)
    if kind == "arange" and x.size > 1:
        (i,) = (i for i in axes if i != UNIT)
        counting = table(
            "arange", "np.arange({0})", slots([i]), (Whole(length(i[0]), ()),), None, None
        )
        return entry(counting, (i,))
    for k in (0, -1) if x.ndim == 2 and min(x.shape) > 2 else ():  # as in causal attention
        for upper in (False, True):
            if np.array_equal(x, np.tri(len(x), x.shape[1], k) != upper):
                sizes = tuple(Whole(length(i[0]), ()) for i in axes)
                text = "np.tri({0}" + ", {1}" * (sizes[0] != sizes[1]) + ", k=-1" * -k + ")"
                lower = table("tri", text, axes, sizes, k, None, "binary").entry
                return number(1) - lower if upper else lower
    source = getattr(node, "source", None)
    if x.size <= 6 and (type(source) in (list, tuple) or x.dtype.kind != "f"):
        facts = ["mask"] * (x.dtype == bool) + ["risky"] * (not np.isfinite(x).all())
        made = table("array", literal(x), axes, (), summary(x, most=6), None, *facts)
        if known.by_user and isinstance(source, np.ndarray):
            known.conditions[made.entry.first.outline] = FIXED.format(made.setting)
        return made.entry
    return None


def _number(known: Glossary, node: Node, read: Any, computed: bool) -> Expr:
    x = read(node)
    found = known.quantities.number(node, read)
    if found is None or (computed and not known.quantities.family):
        known.fixed.setdefault(node, []).append(x)
    found = constant(x) if found is None else found
    known.decimals |= found.number.denominator % 5 == 0 and known.by_user
    return found


def plain_number(known: Glossary, node: Node, i: int) -> Expr:
    x = node.inputs[i]
    # NumPy's scalars were computed from something. Python's may have been, by `len`.
    sizes = {n for leaf in known.tables for n in (*leaf.shape, leaf.size) if n > 2}
    scales = node.op in (elementwise.multiply, elementwise.divide) and abs(x) not in (0, 0.5, 2)
    guesses = (abs(x), 1 / abs(x), *[x * x, 1 / x / x] * (type(x) is float)) if scales else ()
    sized = any(math.isclose(y, k * n) for y in guesses for n in sizes for k in (1, 2, 4))
    computed = known.by_user and bool(isinstance(x, np.number) or sized)
    return _number(known, node, lambda x: x.inputs[i], computed)
