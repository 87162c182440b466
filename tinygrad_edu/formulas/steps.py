"""The backward pass as steps between chosen nodes. `explain` and `draw` both show these."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.backward import operands, run_rules
from ..engine.gradients import filled
from ..engine.graph import backward_order, between, history, written_inputs
from ..engine.node import Node
from ..engine.passes import differentiate
from ..engine.shares import Pieces, fit
from ..engine.state import complaints, setting
from ..engine.value import Value, as_value, new
from ..symbols import Symbols
from .formula import ONE_LINE
from .printing import Text
from .reading import Reading
from .slopes import is_entrywise, slopes, symbolically
from .terms import size, terms_in

LONGEST_STRETCH = 100  # hidden nodes in one step, beyond which it gets no formula


@dataclass
class Step:
    """The gradient's move from `node` to `parent`: incoming × local = contribution."""

    node: Value
    parent: Value
    position: int | None  # among the node's written inputs; None if the step passes hidden nodes
    incoming: Any
    local: Any  # None where the rule is not a plain product, as for `@`
    contribution: Any
    formula: str  # of `local`; or, where that is None, of the whole rule, with g for `incoming`


class Steps:
    """The steps from `output` back through the `shown` nodes. Touches no `.grad`."""

    def __init__(self, output: Value, shown: Iterable[Node]) -> None:
        self.shown = dict.fromkeys(sorted({*shown, output}, key=lambda node: node._serial))
        self.symbols = Symbols(self.shown)
        self.symbols.name(output, "f")
        for node in self.shown:
            self.symbols.name(node)
        self.g = self.symbols.like("g")
        order = backward_order(output)
        self.order = [node for node in order if node in self.shown]
        with setting(complaints, []):  # a NaN shows in the steps themselves
            grads = differentiate(order, np.ones(output.shape)[()], self.order)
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
        stretch = backward_order(node, stop=self.shown)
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
            one_edge = position if not call.op.composite else None
            yield self._step(node, parent, between(open_, [parent]), position, one_edge)

    def _step(self, node: Value, parent: Value, path: Any, position: Any, edge: Any) -> Step:
        incoming = self.gradients[node]
        with setting(complaints, []):
            contribution = self._pull(node, parent, path, edge, incoming, False)[parent]
        try:
            with symbolically():
                entrywise = bool(node.ndim) and all(x is parent or is_entrywise(x) for x in path)
                product = entrywise or not node.ndim
                g = filled(node, 1) if product else new(Value, np.asarray(incoming)[()], None)
                grads = self._pull(node, parent, path, edge, g, entrywise)
                formula = (
                    self._formula(node, parent, grads, g) if len(path) <= LONGEST_STRETCH else ""
                )
        except (TypeError, ValueError):  # where there is no formula there are still numbers
            return Step(node, parent, position, incoming, None, contribution, "")
        local = grads[parent]._data if product else None
        if (
            local is not None
            and not np.isfinite(local).all()
            and local.shape == parent.shape == (node.shape or parent.shape)
        ):
            with setting(complaints, []):
                local = self._pull(node, parent, path, edge, np.ones(node.shape)[()], False)[parent]
        return Step(node, parent, position, incoming, local, contribution, formula)

    @np.errstate(all="ignore")
    def _pull(self, node: Any, parent: Any, path: Any, edge: Any, g: Any, entrywise: bool) -> Any:
        """The gradients along one path from node to parent; `edge` picks one input of a + a."""
        call, symbolic = node.call, isinstance(g, Node)
        if edge is not None and sum(x is parent for x in call.inputs) > 1:
            (share,) = run_rules(call.op, [edge], g, *operands(node, call, g))
            share = share if entrywise else fit(share, call.args[edge], call.op)
            share = share.assemble() if type(share) is Pieces else share
            return {parent: as_value(share) if symbolic else share}
        return slopes(path, parent, g, entrywise) if symbolic else differentiate(path, g, [parent])

    def _formula(self, node: Value, parent: Value, grads: Any, g: Value) -> str:
        ends = self.shown.keys() - {node}
        behind = history(node, stop=ends, limit=2 * LONGEST_STRETCH)
        if len(behind) > 2 * LONGEST_STRETCH:
            return ""
        # A constant that is shown but has no label reads better as its number.
        named = {
            x for x in (*behind, g) if x.label or (x in self.shown and (x.differentiable or x.call))
        }
        reading = Reading(
            [x for x in behind if x not in ends or not x.call], named | {parent}, self.symbols
        )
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
