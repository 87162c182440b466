"""Reading a graph aloud: each node becomes an expression, stopping at the nodes that have names.

Most operations on arrays are a sum of products of their inputs' entries, and their wiring says
which. The rest pass through whole. These are forward meanings only: no derivative is known here.
"""

from typing import Any

import numpy as np

from ..engine import Node, history
from ..notation import literal
from ..ops import TABLE, Function, elementwise, linalg, reductions, shapes
from .constants import plain_number, written_out
from .glossary import Glossary
from .picking import one_hot, picked
from .sums import delta, inverse, length, total
from .terms import (
    HALF,
    UNIT,
    Axes,
    Expr,
    Index,
    above,
    add,
    at,
    atoms_in,
    call,
    entry,
    is_a,
    is_mask,
    multiply,
    number,
    rename,
)
from .wholes import Wholes, table

LONGEST = 70  # the size of an expression that gets a line of its own, so that none grows for ever
REPEATABLE = 8  # the same, for a node of a long graph that is used more than once
NUMBERS = int, float, np.generic
NO_TIES = "no two entries tie for a maximum or minimum"
PRODUCTS = linalg.matmul, linalg.einsum, linalg.outer
WHOLE = reductions.cumsum, reductions.product, reductions.others, shapes.argsort
# NumPy's arithmetic on masks is logic.
ON_MASKS = {"add": "logical_or", "bitwise_or": "logical_or", "bitwise_xor": "logical_xor"}
ON_MASKS |= {"invert": "logical_not", "bitwise_and": "multiply", "logical_and": "multiply"}


class Reader(Glossary):
    """The expressions for a forward graph, and then for gradients that were built on it."""

    def read(self, node: Node, behind: bool = True, tidy: Function | None = None) -> None:
        """Read a node whose inputs have been read. Without `behind`, just take its name."""
        if node in self.exprs:
            return
        expr = None if not behind else self._result(node) if node.op else written_out(self, node)
        if expr is None or node in self.named:
            made = self.name(node)
            self.exprs[node] = made.entry
            if expr is not None and node.op:
                self.define(made, expr)
            return
        self.exprs[node] = expr = tidy(expr) if tidy else expr
        if expr.size > (REPEATABLE if node in self.repeated else LONGEST):
            self.call_it(node)

    def _result(self, node: Any) -> Expr:
        op = node.op
        if not op.builtin:
            return self._users(node)
        if op.along and op.selects and not self._is_plain(node.inputs[0]):
            self.call_it(node.inputs[0])  # x == max(x) fails if x is rounded in two ways
        places, here = self._lettered(node)
        xs = {}
        for i, x in enumerate(node.inputs):
            if isinstance(x, Node):
                xs[i] = at(self.whole(x), places.get(i, ()))
            elif isinstance(x, NUMBERS) and not op.variadic and (op.elementwise or i in op.ruled):
                xs[i] = plain_number(self, node, i)
        built_in = bool(self.quantities.sizes.wirings[node].built_in)
        expr: Expr | None = None
        if op.passes or op is elementwise.astype:
            expr = xs[0]
        elif op.elementwise:
            expr = self._entrywise(node, list(xs.values()))
        elif op in (shapes.index, shapes.scatter):
            expr = picked(self, node, xs, places, here, built_in)
        elif not built_in:
            bound = {i for word in places.values() for i in word} - {*here, UNIT}
            expr = self._summed(node, xs, places.get(0, ()), here, bound)
        if expr is None:
            for x in () if self.by_user else node.call.nodes:
                if x not in self.forward:  # this is the last chance to tidy it
                    self.exprs[x] = self.search.shortest(self.exprs[x], 2, 1000)
            return Wholes(node, self.whole, self.quantities, self.by_user).expr()
        # A letter that occurs twice, as in np.diag, marks a diagonal.
        pairs = list(zip(here, self.axes(node)))
        to = dict(reversed(pairs))
        return rename(expr, to) * multiply(delta(to[i], j) for i, j in pairs)

    def _is_plain(self, node: Node) -> bool:
        """Whether a node is just entries of named arrays, with no arithmetic done on them."""
        expr = self.exprs[node]
        moved = "name", "line", "size", "index", "windows", "reshape"
        return bool(expr.atom) and expr.number == 1 and all(is_a(x, *moved) for x in atoms_in(expr))

    def _lettered(self, node: Node) -> tuple[dict[int, Axes], Axes]:
        """The indices of each of a call's inputs and of its result, as in an einsum."""
        words, out, _ = self.quantities.sizes.wirings[node]
        if node.op in (linalg.inv, linalg.cofactor):  # square, but not a diagonal
            words = {0: (out := (*out[:-1], "m"))}
        elif node.op is linalg.solve:
            words = {0: (*words[0][:-1], "m"), 1: tuple("m" if c == "k" else c for c in words[1])}
        letters: dict[object, Index] = {}

        def indices(x: object, word: tuple[object, ...]) -> Axes:
            for c, own in zip(word, self.axes(x) if isinstance(x, Node) else ()):
                letters.setdefault(c, own if own == UNIT else (own[0], 10 + len(letters)))
            return tuple(letters.get(c, UNIT) for c in word)

        return {i: indices(node.inputs[i], word) for i, word in words.items()}, indices(node, out)

    def _entrywise(self, node: Any, xs: list[Expr]) -> Expr | None:
        name, a, b = node.op.name, xs[0], xs[-1]
        if node.dtype == bool and all(np.asarray(x).dtype == bool for x in node.args):
            name = ON_MASKS.get(name, name)
        match name:
            case "add" | "subtract":
                terms = [*a.terms, *(b if name == "add" else -b).terms]
                if self.by_user and (x := add(*terms).atom) and x.head == "add":
                    self.written.setdefault(x.outline, terms)
                return add(*terms)
            case "negative":
                return -a
            case "multiply" | "weigh":
                return a * b
            case "divide":
                return a / self.divided_by(b)
            case "power" if not b.powers and b.number.denominator < 100:
                return (self.divided_by(a) if b.number < 0 else a) ** b.number
            case "sqrt":
                return a**HALF
            case "log1p" | "expm1":
                return call("log", number(1) + a) if name == "log1p" else call("exp", a) - number(1)
            case "sigmoid":
                return self.sigmoid(a)
            case "side" | "spike":
                return call("sign", a) if name == "side" else number(0)
            case "nonzero" | "off_zero":  # textbooks leave out the care that only 0 needs
                at_zero = call("equal", a, number(0)) * (b if name == "nonzero" else number(1))
                return a if np.all(node.numbers == node.args[0]) else a + at_zero
            case "heaviside" if not self.by_user:
                mask = above(a)  # a tie is written only if there is one
                return (
                    mask if np.all(node.args[0]) else mask + call("equal", *mask.first.args) * HALF
                )
            case "where":
                sure = a.number in (0, 1) and all(is_mask(x) or is_a(x, "tri") for x in a.powers)
                c = a if sure else call("not_equal", a, number(0))
                if xs[1].number and b.number:
                    return call(name, c, xs[1], b)
                return c * xs[1] if xs[1].number else call("logical_not", c) * b
            case "truncate":
                return None
        return call(name, *xs)

    def _summed(
        self, node: Any, xs: dict[int, Expr], first: Axes, here: Axes, bound: set[Index]
    ) -> Expr | None:
        op, a = node.op, xs.get(0, number(1))
        if op.along and not op.selects and op not in WHOLE:
            axis = range(len(first)) if node.args[1] is None else node.args[1]
            over = tuple(first[k] for k in axis if first[k] != UNIT)
            count = multiply(length(size) for size, _ in over)
            if op is reductions.total and not self.by_user and _counts_one_winner(node):
                self.conditions |= dict.fromkeys((x.outline for x in a.powers), NO_TIES)
                return number(1)
            match op.name:
                case "count":
                    return count
                case "sum" | "mean":
                    return total(a, over) / (count if op.name == "mean" else number(1))
                case "norm":
                    return total(a**2, over) ** HALF
                case "logsumexp":
                    return call("log", total(call("exp", a), over))
            p = self.softmax(a, over)
            return p if op is reductions.softmax else call("log", p)
        if op is reductions.cross_entropy:
            hot = one_hot(self, node.inputs[1], first, first[-1])
            return -total(hot * call("log", self.softmax(a, first[-1:])), first[-1:])
        if op is reductions.one_hot:
            return one_hot(self, node.inputs[0], here, here[-1])
        if op in (linalg.inv, linalg.cofactor, linalg.solve):
            return self._inverted(node, xs, first)
        if op in PRODUCTS or (op.rearranges and not op.variadic):
            found = total(multiply(xs.values()), bound)
            return call("greater", found, number(0)) if node.dtype == bool and bound else found
        return None

    def _inverted(self, node: Any, xs: dict[int, Expr], first: Axes) -> Expr:
        inverted, (*stack, i, j) = inverse(xs[0], first), first
        if node.op is linalg.cofactor:  # as books have it, though it needs an inverse
            matrix = self.whole(node.inputs[0])
            det = table("det", "np.linalg.det({0})", matrix.axes[:-2], (matrix,), None, linalg.det)
            return entry(det, (*stack,)) * rename(inverted, {i: j, j: i})
        return total(inverted * xs[1], [j]) if node.op is linalg.solve else inverted

    def _users(self, node: Any) -> Expr:
        """A user's operation in NumPy's words if it can be read so, or else a call of it."""
        op = node.op
        if inside := self.spelt_out.get(node):
            for x in inside:
                self.read(x)
            return at(self.whole(inside[-1]), self.axes(node))
        wholes = Wholes(node, self.whole, self.quantities, self.by_user)

        def code(x: object) -> str:
            if isinstance(x, Node):
                return wholes.hold(x)
            return (
                literal(x) if op.template or isinstance(x, int | float | None) else self._setting(x)
            )

        codes = [code(x) for x in node.inputs]
        if op.template:
            head, text = op.name, op.template.format(*codes)
        else:
            head, text = "call", f"{self._setting(op)}({', '.join(codes)})"
        fact = "mask" if node.dtype == bool else "risky"
        return table(head, text, wholes.axes, (*wholes.parts,), op.name, op, fact).entry

    def _setting(self, x: object) -> str:
        """A stand-in for something that has no spelling, to be named at the end."""
        name = next((k for k, y in self.settings.items() if y is x), f"__{len(self.settings)}__")
        self.settings[name] = x
        return name


def _counts_one_winner(node: Any) -> bool:
    """Whether this sum counts the entries that equal a maximum, where ties would be a fluke."""
    mask = node.inputs[0]
    if mask.op is not TABLE["equal"] or not np.all(node.numbers == 1):
        return False
    x, best = mask.inputs
    behind = [y.op for y in history(x, limit=50) if y.op] if isinstance(x, Node) else []
    level = any(op.elementwise and (op.selects or op.kinked) for op in behind)  # as a ReLU is
    return not level and getattr(best, "op", None) in (reductions.largest, reductions.smallest)
