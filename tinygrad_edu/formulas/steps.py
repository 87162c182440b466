"""The backward pass as steps between chosen nodes. `explain` and `draw` both show these."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import (
    Gradients,
    Node,
    Order,
    Value,
    backpropagate,
    between,
    by_age,
    complaints,
    differentiate,
    filled,
    history,
    new,
    setting,
    shares_of,
    stretch,
    written_inputs,
    youngest_first,
)
from ..naming import Symbols
from ..notation import Code
from ..ops import Array, Op
from .passes import is_entrywise, measured, slopes, spelt_out, symbolically
from .quantities import TODAY, Quantities
from .working import Working, lines_of

LONGEST_STRETCH = 100  # hidden nodes in one step, beyond which it gets no formula
LONGEST_FORMULA = 70  # in units of ink


@dataclass
class Step:
    """The gradient's move from `node` to `parent`: incoming × local = contribution."""

    node: Value
    parent: Value
    position: int | None  # among the node's written inputs; None if the step passes hidden nodes
    incoming: Array
    local: (
        Array | None
    )  # None where the rule is not a plain product: for `@`, or after broadcasting
    contribution: Array
    formula: str  # of `local`; or, where that is None, of the whole rule, with g for `incoming`


def _numbers(order: Order, seed: Array, only: int | None = None) -> Gradients:
    """With `only`, just one input of the first node is followed: a + a has two steps."""

    def step(node: Node, g: Array, grads: Gradients) -> dict[int, Array]:
        return {i: x if i == only else 0 * g for i, x in shares_of(node, g, grads).items()}

    if only is not None:
        return backpropagate(order, seed, step)
    with setting(complaints, []):  # a NaN shows in the steps themselves
        return differentiate(order, seed, order)


class Steps:
    """The steps from `output` back through the `shown` nodes. Touches no `.grad`."""

    def __init__(self, output: Value, shown: Iterable[Node], seed: Array | float = 1.0) -> None:
        self.shown = dict.fromkeys(sorted({*shown, output}, key=by_age))
        self.symbols = Symbols(self.shown)
        self.symbols.name(output, "f")
        for node in self.shown:
            self.symbols.name(node)
        self.g = self.symbols.like("g")
        order = youngest_first(output)
        self.order = [node for node in order if node in self.shown]
        grads = _numbers(order, np.full(output.shape, seed)[()])
        self.gradients = {node: grads[node] for node in self.order}

    def name(self, node: Node) -> str:
        return self.symbols.as_typed(node)

    def __iter__(self) -> Iterator[Step]:
        for node in self.order:
            yield from self.leaving(node)

    def leaving(self, node: Any) -> Iterator[Step]:
        """The steps that start at one node."""
        if (call := node.call) is None:
            return
        behind, inputs = stretch(node, self.shown), written_inputs(call)
        if not call.op.composite and all(call.inputs[i] in self.shown for i in call.parents):
            edges = [(call.inputs[i], i) for i in call.parents]
        else:
            ends = [x for x in reversed(behind) if x in self.shown and x is not node]
            edges = [
                (x, next((i for i, y in enumerate(inputs) if y is x and call.op.composite), None))
                for x in ends
            ]
        for parent, position in edges:
            # Paths through other shown nodes belong to other steps.
            open_ = {x: None for x in behind if x is node or x is parent or x not in self.shown}
            yield self._step(node, parent, between(open_, [parent]), position)

    def _step(self, node: Any, parent: Value, path: Order, position: int | None) -> Step:
        incoming = self.gradients[node]
        twice = not node.op.composite and sum(x is parent for x in node.inputs) > 1
        only = position if twice else None
        local, formula = None, ""
        # A user's rule that looks at the numbers has no formula. The step still has its numbers.
        with suppress(TypeError), symbolically():
            entrywise = all(x is parent or is_entrywise(x) for x in path)
            product = not node.ndim or (entrywise and parent.shape == node.shape)
            g = filled(node, 1) if product else new(Value, np.asarray(incoming)[()])
            grads = slopes(path, g, only=only)
            local = np.ones(node.shape)[()] if product else None
            formula = self._formula(node, parent, grads, g) if len(path) <= LONGEST_STRETCH else ""
        if local is not None:
            local = _numbers(path, local, only)[parent]
        contribution = _numbers(path, incoming, only)[parent]
        return Step(node, parent, position, incoming, local, contribution, formula)

    def _formula(self, node: Value, parent: Value, grads: dict[Node, Node], g: Value) -> str:
        ends = self.shown.keys() - {node}
        behind = history(node, stop=ends, limit=2 * LONGEST_STRETCH)
        if len(behind) > 2 * LONGEST_STRETCH:
            return ""
        # A constant that is shown but has no label reads better as its number.
        named = {x for x in behind if x.label or (x in self.shown and (x.differentiable or x.op))}
        later = history(grads[parent], stop=set(behind))
        spelt = spelt_out(x for x in behind + later if x not in ends)
        sizes = measured([x for x in behind + later if x not in ends], grads.items(), spelt)
        working = Working(Quantities(behind + later, sizes), named | {parent}, [], spelt)
        with working.open():
            working.forward(behind, node, ends)
            working.backward(later, [grads])
            expr, axes = working.result(grads[parent], effort=2)
            reader, lines = working.reader, lines_of([expr])
            names = {
                t: self.g if x is g else self.name(x)
                for x, t in reader.tables.items()
                if t in expr.tables or lines
            }
            written = {
                t: (Code(f"({x})" if set(x) & set("+-*/@ ") else x), Code("_"))
                for t, x in names.items()
            }
            layout = working.layout.with_names(written)
            for line in lines:  # an edge has no room for lines of its own
                inner = layout.exact(*(line.parts[0] if line.shown else line.meaning))
                word = "softmax" if "softmax" in line.facts else "sigmoid" if line.shown else ""
                written[line] = Code(f"{word}({inner.text})"), Code("_")
                if len(written[line][0]) > 4 * LONGEST_FORMULA:
                    return ""
            form = layout.form(expr, axes)
        text = form.text.replace(TODAY, "")
        for mark, x in reader.settings.items():
            text = text.replace(mark, x.name if isinstance(x, Op) else "...")
        return (
            text if form.ink <= LONGEST_FORMULA and not re.search("picked|bincount", text) else ""
        )
