"""The backward pass as steps between chosen nodes. `explain` and `draw` both show these."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import (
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
    written_inputs,
    youngest_first,
)
from ..engine import Step as ShareRule
from ..engine import stretch as stretch_of
from ..naming import Symbols
from .formula import ONE_LINE
from .printing import Text
from .reading import Reading
from .slopes import as_nodes, is_entrywise, symbolically
from .terms import size, terms_in

LONGEST_STRETCH = 100  # hidden nodes in one step, beyond which it gets no formula


@dataclass
class Step:
    """The gradient's move from `node` to `parent`: incoming × local = contribution."""

    node: Value
    parent: Value
    position: int | None  # among the node's written inputs; None if the step passes hidden nodes
    incoming: Any
    local: Any  # None where the rule is not a plain product: for `@`, or after broadcasting
    contribution: Any
    formula: str  # of `local`; or, where that is None, of the whole rule, with g for `incoming`


def _numbers(order: Order, seed: Any, rule: ShareRule, wanted: Any = None) -> dict[Node, Any]:
    if rule is not shares_of:
        return backpropagate(order, seed, rule)
    with setting(complaints, []):  # a NaN shows in the steps themselves
        return differentiate(order, seed, wanted or [next(reversed(order))])


def _one_input(position: int) -> ShareRule:
    """Follow just one of a node's inputs, so that the two edges of a + a are two steps."""

    def rule(node: Any, g: Any, wanted: Container[Node]) -> Any:
        return {i: x if i == position else 0 * x for i, x in shares_of(node, g, wanted).items()}

    return rule


class Steps:
    """The steps from `output` back through the `shown` nodes. Touches no `.grad`."""

    def __init__(self, output: Value, shown: Iterable[Node]) -> None:
        self.shown = dict.fromkeys(sorted({*shown, output}, key=by_age))
        self.symbols = Symbols(self.shown)
        self.symbols.name(output, "f")
        for node in self.shown:
            self.symbols.name(node)
        self.g = self.symbols.like("g")
        order = youngest_first(output)
        self.order = [node for node in order if node in self.shown]
        grads = _numbers(order, np.ones(output.shape)[()], shares_of, self.order)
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
        stretch = stretch_of(node, self.shown)
        inputs = written_inputs(call)
        if not call.op.composite and all(call.inputs[i] in self.shown for i in call.parents):
            edges = [(call.inputs[i], i) for i in call.parents]
        else:
            ends = [x for x in reversed(stretch) if x in self.shown and x is not node]
            edges = [
                (x, next((i for i, y in enumerate(inputs) if y is x and call.op.composite), None))
                for x in ends
            ]
        for parent, position in edges:
            # Paths through other shown nodes belong to other steps.
            open_ = {x: None for x in stretch if x is node or x is parent or x not in self.shown}
            yield self._step(node, parent, between(open_, [parent]), position)

    def _step(self, node: Any, parent: Value, path: Order, position: int | None) -> Step:
        incoming = self.gradients[node]
        twice = position is not None and sum(x is parent for x in node.call.inputs) > 1
        rule = _one_input(position or 0) if twice and not node.call.op.composite else shares_of
        contribution = _numbers(path, incoming, rule)[parent]
        local, formula = None, ""
        # A user's rule that looks at the numbers has no formula. The step still has its numbers.
        with suppress(TypeError), symbolically():
            entrywise = all(x is parent or is_entrywise(x) for x in path)
            product = not node.ndim or (entrywise and parent.shape == node.shape)
            g = filled(node, 1) if product else new(Value, np.asarray(incoming)[()])
            grads = backpropagate(path, g, as_nodes(rule))
            local = np.ones(node.shape)[()] if product else None
            formula = self._formula(node, parent, grads, g) if len(path) <= LONGEST_STRETCH else ""
        if local is not None:
            local = _numbers(path, local, rule)[parent]
        return Step(node, parent, position, incoming, local, contribution, formula)

    def _formula(self, node: Value, parent: Value, grads: Any, g: Value) -> str:
        ends = self.shown.keys() - {node}
        behind = history(node, stop=ends, limit=2 * LONGEST_STRETCH)
        if len(behind) > 2 * LONGEST_STRETCH:
            return ""
        # A constant that is shown but has no label reads better as its number.
        named = {
            x for x in (*behind, g) if x.label or (x in self.shown and (x.differentiable or x.call))
        }
        inside = [x for x in behind if x not in ends or not x.call]
        try:
            reading = Reading(inside, named | {parent}, self.symbols)
        except ValueError:  # a leaf changed between two of its uses, so no one formula fits
            return ""
        for x in behind:
            if x in ends:
                reading.expr(x)  # stop here, and do not read what is behind it
        reading.tidier.attempts_left = 20
        expr = reading.gradient(grads, parent)
        names: dict[Any, str] = {}
        for term in terms_in(expr):
            if term.head == "name":
                name = self.g if reading.nodes[term] is g else self.name(reading.nodes[term])
                names[term] = f"({name})" if set(name) & set("+-*/@ ") else name
            elif term.head in ("softmax", "one_hot", "sigmoid") and size(expr) <= 2 * ONE_LINE:
                names[term] = f"{term.head}({Text(names).write(term.parts[0])})"
            elif term.op is not None and term.head == "call":
                names[term.op] = term.op.name
        if size(expr) > 2 * ONE_LINE:
            return ""
        return Text(names, reading.algebra.decimals).write(expr)
