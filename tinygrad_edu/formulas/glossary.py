"""What the nodes of a graph have been read as so far, and the names that stand for them."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from ..engine import Node
from .forms import listed, real
from .quantities import Quantities
from .regrouping import expanded
from .search import Rule, Search, rewritten, unfolding
from .sums import total
from .terms import (
    UNIT,
    Axes,
    Expr,
    Index,
    Table,
    Whole,
    above,
    call,
    entry,
    is_a,
    is_mask,
    number,
    rectified,
    rename,
    slots,
)
from .wholes import table

Facts = list[tuple[Node, str | int]]  # a word; or the axis along which the node sums to 1


class Glossary:
    """An expression for each node. One with a name is an entry of a table that defines it."""

    def __init__(
        self,
        named: Container[Node],
        facts: Facts,
        quantities: Quantities,
        search: Search,
        spelt_out: Mapping[Node, list[Node]],
    ) -> None:
        self.named, self.facts, self.quantities, self.search = named, facts, quantities, search
        self.axes = quantities.axes
        self.exprs: dict[Node, Expr] = {}
        self.tables: dict[Node, Table] = {}  # of the nodes that have names
        self.implicit: dict[tuple[Any, ...], Table] = {}  # sigmoids and softmaxes that have none
        self.written: dict[int, list[Expr]] = {}  # the terms of each sum, as the user had them
        self.conditions: dict[object, str] = {}  # by the table or atom that brings each in
        self.fixed: dict[Node, list[float]] = {}  # the numbers in a call that may not be constants
        self.settings: dict[str, object] = {}  # what a user's operation is called with
        self.spelt_out = spelt_out
        self.repeated: set[Node] = set()
        self.forward: set[Node] = set()  # once it has all been read
        self.decimals = False  # whether the user writes 0.3, and so should not be shown 3/10

    @property
    def by_user(self) -> bool:
        return not self.forward

    def names(self) -> list[tuple[Node, Table]]:
        """Those with labels come first, and leaves before results."""
        return sorted(self.tables.items(), key=lambda pair: (not pair[0].label, bool(pair[0].op)))

    def whole(self, node: Node) -> Whole:
        return Whole(self.exprs[node], self.axes(node))

    def name(self, node: Node) -> Table:
        """The table for a node that is to be called by its name."""
        if node not in self.tables:
            made = self.tables[node] = Table("name", self.axes(node), age=node.serial - 2**62)
            for fact in (fact for x, fact in self.facts if x is node):
                if isinstance(fact, int):  # the axis along which it sums to 1
                    made.sums[fact] = number(1)
                else:
                    made.facts.add(fact)
            made.facts |= {"mask"} if node.dtype == bool else set()
            made.facts |= set() if np.isfinite(node.numbers).all() else {"risky"}
        return self.tables[node]

    def line(self, whole: Whole, *facts: str) -> Table:
        """A name of our own for an expression."""
        axes = tuple(i for i in whole.axes if i in whole.entry.free or i == UNIT)
        definition = rename(whole.entry, dict(zip(axes, slots(axes))))
        key = "line", definition, slots(axes), *facts
        if all(map(is_mask, definition.powers)) and definition.number == 1:
            facts += ("mask",)
        return self.implicit.setdefault(
            key, Table("line", slots(axes), facts={*facts}).define(definition)
        )

    def call_it(self, node: Node, *facts: str) -> Table:
        """Give a node that has been read a line of its own."""
        made, expr = self.line(self.whole(node), *facts), self.exprs[node]
        places = [i for i in self.axes(node) if i in expr.free or i == UNIT]
        self.exprs[node] = entry(made, tuple(places))
        return made

    def define(self, made: Table, definition: Expr) -> None:
        """Learn what a name stands for, and what follows from that."""
        x = definition.atom
        unnamed = x.table if x and is_a(x, "line") and definition is x.table.entry else None
        unnamed = unnamed or self.implicit.get(("sigmoid", definition))
        if unnamed and unnamed.shown and unnamed.definition and made.head == "name":
            definition = unnamed.definition  # the user has a name for it, so we need none
            self.search.rename(unnamed, made)
        made.define(definition)
        own = real(made.axes)
        square = len(own) == 2 == len(made.axes) and own[0][0] == own[1][0]
        if square and rename(definition, dict(zip(own, own[::-1]))) is definition:
            made.facts.add("symmetric")
        for k, i in enumerate(made.axes if definition.size < 40 else ()):
            if i != UNIT and k not in made.sums and not (found := _summed_along(made, i)).powers:
                made.sums[k] = found
        if definition.number == 1 and (z := rectified(made.entry.first)):
            for mask in {above(z): None, call("greater", z, number(0)): None}:  # z > 0 is h > 0
                self.search.rules.append(Rule(mask.first, 1, above(made.entry)))
        varying = sum(bool(term.powers) for term in definition.terms)
        self.search.learn(made, inside_sums="output" not in made.facts or varying < 2)

    def divided_by(self, x: Expr) -> Expr:
        """Note that the graph itself divides by x, so that a formula may too."""
        self.search.divisors |= {y.outline for y in x.powers}
        for y in x.powers:  # 1/(1 + exp(z)) is a sigmoid, whether or not it was called one
            if y.head == "add" and len(y.args) == 2 and y.args[0].number == y.args[1].number:
                one, k = sorted(y.args, key=lambda term: term.size)
                if not one.powers and [z.head for z in k.powers] == ["exp"]:
                    ((z, _),) = k.powers.items()
                    self.sigmoid(z.args[0] * -k.powers[z])
                    if not self.by_user:
                        self.sigmoid(z.args[0] * k.powers[z])
        return x

    def _unnamed(self, kind: str, x: Expr, definition: Expr, over: Axes = ()) -> Expr:
        """A sigmoid or softmax of x, as if it had a label: its slope is best written with one."""
        axes = (*sorted(definition.free, key=lambda i: i[1]),)
        to = dict(zip(axes, slots(axes)))
        key = kind, rename(definition, to)
        if key not in self.implicit:
            parts, where = (Whole(rename(x, to), slots(axes)),), (*map(axes.index, over),)
            made = self.implicit[key] = Table(
                "line", slots(axes), parts, setting=where, facts={kind, "positive"}
            )
            made.shown = rename(definition, to)
            if over:  # written so that it cannot overflow
                along = f", axis={listed(where)}, keepdims=True" * (len(axes) > 1)
                text = f"np.exp({{0}} - np.logaddexp.reduce({{0}}{along}))"
                made.shown = table(kind, text, made.axes, parts, where, None).entry
            self.define(made, rename(definition, to))
        return entry(self.implicit[key], axes)

    def sigmoid(self, x: Expr) -> Expr:
        return self._unnamed("sigmoid", x, (number(1) + call("exp", -x)) ** -1)

    def softmax(self, x: Expr, over: Axes) -> Expr:
        definition = call("exp", x) / self.divided_by(total(call("exp", x), over))
        varies = over and x.free >= {*over}
        return self._unnamed("softmax", x, definition, over) if varies else definition


def _summed_along(made: Table, i: Index) -> Expr:
    """The sum along one axis, simplified: 1 for probabilities, and 0 for deviations."""
    found = total(made.meaning.entry, [i])
    for _ in range(2 if found.powers else 0):
        found = expanded(found, True)
        for inner in sorted(found.tables, key=lambda t: -t.age):
            if inner.definition and len(real(inner.axes)) < len(real(made.axes)):
                found = rewritten(found, unfolding(inner))
    return found
