"""Reading a graph aloud: each node becomes an expression, stopping at the nodes that have names.

Most operations on arrays are a sum of products of their inputs' entries, and their wiring says
which. The rest pass through whole. These are forward meanings only: no derivative is known here.
"""

import math
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np

from ..engine import Node, history
from ..exercises import pattern
from ..notation import literal, summary
from ..ops import TABLE, Function, elementwise, linalg, reductions, shapes
from .forms import listed
from .quantities import Quantities, constant
from .regrouping import expanded
from .search import Rule, Search, rewritten, unfolding
from .sums import delta, inverse, length, total
from .terms import (
    HALF,
    UNIT,
    Axes,
    Expr,
    Index,
    Table,
    Whole,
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
    slots,
)
from .wholes import Cut, Wholes, table

LONGEST = 70  # the size of an expression that gets a line of its own, so that none grows for ever
REPEATABLE = 8  # the same, for a node of a long graph that is used more than once
NUMBERS = int, float, np.generic
FIXED = "{} is fixed, whatever it was computed from"
WHOLE = reductions.cumsum, reductions.product, reductions.others, shapes.argsort
# NumPy's arithmetic on masks is logic.
ON_MASKS = {"add": "logical_or", "bitwise_or": "logical_or", "bitwise_xor": "logical_xor"}
ON_MASKS |= {"invert": "logical_not", "bitwise_and": "multiply", "logical_and": "multiply"}


class Reader:
    """The expressions for a forward graph, and then for gradients that were built on it."""

    def __init__(
        self,
        named: Container[Node],
        facts: Mapping[Node, Any],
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

    def names(self) -> Iterator[tuple[Node, Table]]:
        return iter(
            sorted(self.tables.items(), key=lambda pair: (not pair[0].label, bool(pair[0].op)))
        )

    def whole(self, node: Node) -> Whole:
        return Whole(self.exprs[node], self.axes(node))

    def name(self, node: Node) -> Table:
        """The table for a node that is to be called by its name."""
        if node not in self.tables:
            made = self.tables[node] = Table("name", self.axes(node), age=node.serial - 2**62)
            for fact in self.facts.get(node, ()):
                if isinstance(fact, int):  # the axis along which it sums to 1
                    made.sums[fact] = number(1)
                else:
                    made.facts.add(fact)
            made.facts |= (
                {"mask"} if node.dtype == bool else {"data"} if not node.differentiable else set()
            )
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
        self.exprs[node] = entry(
            made, (*(i for i in self.axes(node) if i in expr.free or i == UNIT),)
        )
        return made

    def read(self, node: Node, behind: bool = True, tidy: Function | None = None) -> None:
        """Read a node whose inputs have been read. Without `behind`, just take its name."""
        if node in self.exprs:
            return
        expr = None if not behind else self._result(node) if node.op else self._constant(node)
        if expr is None or node in self.named:
            made = self.name(node)
            self.exprs[node] = made.entry
            if expr is not None and node.op:
                self._define(made, expr)
            return
        self.exprs[node] = expr = tidy(expr) if tidy else expr
        if expr.size > (REPEATABLE if node in self.repeated else LONGEST):
            self.call_it(node)

    def _define(self, made: Table, definition: Expr) -> None:
        x = definition.atom
        unnamed = x.table if x and is_a(x, "line") and definition is x.table.entry else None
        unnamed = unnamed or self.implicit.get(("sigmoid", definition))
        if unnamed and unnamed.shown and unnamed.definition and made.head == "name":
            definition = unnamed.definition  # the user has a name for it, so we need none
            self.search.rename(unnamed, made)
        made.define(definition)
        real = [i for i in made.axes if i != UNIT]
        square = len(real) == 2 == len(made.axes) and real[0][0] == real[1][0]
        if square and rename(definition, dict(zip(real, real[::-1]))) is definition:
            made.facts.add("symmetric")
        for k, i in enumerate(made.axes if definition.size < 40 else ()):
            if i != UNIT and k not in made.sums:  # probabilities sum to 1, and deviations to 0
                found = total(definition, [i])
                for _ in range(2 if found.powers else 0):
                    found = expanded(found, True)
                    for inner in sorted(found.tables, key=lambda t: -t.age):
                        if inner.definition and len(inner.axes) - inner.axes.count(UNIT) < len(
                            real
                        ):
                            found = rewritten(found, unfolding(inner))
                if not found.powers:
                    made.sums[k] = found
        varying = sum(bool(term.powers) for term in definition.terms)
        self.search.learn(made, inside_sums="output" not in made.facts or varying < 2)

    def _constant(self, node: Node) -> Expr | None:
        """A constant that reads better written out than named, if this is one."""
        if node.differentiable or node in self.named or hasattr(node, "origin"):
            return None
        kind, axes, x = pattern(node), self.axes(node), node.numbers
        if not x.ndim or (kind == "full" and x.dtype.kind == "f"):
            return self._number(node, lambda x: x.numbers.flat[0], False)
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
                if np.array_equal(x, np.tri(*x.shape, k) != upper):
                    sizes = tuple(Whole(length(i[0]), ()) for i in axes)
                    text = "np.tri({0}" + ", {1}" * (sizes[0] != sizes[1]) + ", k=-1" * -k + ")"
                    lower = table("tri", text, axes, sizes, k, None, "binary").entry
                    return number(1) - lower if upper else lower
        source = getattr(node, "source", None)
        if x.size <= 6 and (type(source) in (list, tuple) or x.dtype.kind != "f"):
            facts = ["mask"] * (x.dtype == bool) + ["risky"] * (not np.isfinite(x).all())
            made = table("array", literal(x), axes, (), summary(x, most=6), None, *facts)
            if self.by_user and isinstance(source, np.ndarray):
                self.conditions[made.entry.first.outline] = FIXED.format(made.setting)
            return made.entry
        return None

    def _number(self, node: Node, read: Any, computed: bool) -> Expr:
        x = read(node)
        found = self.quantities.number(node, read)
        if found is None or (computed and not self.quantities.family):
            self.fixed.setdefault(node, []).append(x)
        found = constant(x) if found is None else found
        self.decimals |= found.number.denominator % 5 == 0 and self.by_user
        return found

    def _plain_number(self, node: Node, i: int) -> Expr:
        x = node.inputs[i]
        # NumPy's scalars were computed from something. Python's may have been, by `len`.
        sizes = {n for leaf in self.tables for n in (*leaf.shape, leaf.size) if n > 2}
        scales = node.op in (elementwise.multiply, elementwise.divide) and abs(x) not in (0, 0.5, 2)
        guesses = (abs(x), 1 / abs(x), *[x * x, 1 / x / x] * (type(x) is float)) if scales else ()
        sized = any(math.isclose(y, k * n) for y in guesses for n in sizes for k in (1, 2, 4))
        computed = self.by_user and bool(isinstance(x, np.number) or sized)
        return self._number(node, lambda x: x.inputs[i], computed)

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
                xs[i] = self._plain_number(node, i)
        built_in = bool(self.quantities.sizes.wirings[node].built_in)
        expr: Expr | None = None
        if op.passes or op is elementwise.astype:
            expr = xs[0]
        elif op.elementwise:
            expr = self._entrywise(node, list(xs.values()))
        elif op in (shapes.index, shapes.scatter):
            expr = self._picked(node, xs, places, here, built_in)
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

    def _divided_by(self, x: Expr) -> Expr:
        self.search.divisors |= {y.outline for y in x.powers}
        for y in x.powers:  # 1/(1 + exp(z)) is a sigmoid, whether or not it was called one
            if y.head == "add" and len(y.args) == 2 and y.args[0].number == y.args[1].number:
                one, k = sorted(y.args, key=lambda term: term.size)
                if not one.powers and [z.head for z in k.powers] == ["exp"]:
                    ((z, _),) = k.powers.items()
                    self._sigmoid(z.args[0] * -k.powers[z])
                    self._sigmoid(z.args[0] * k.powers[z]) if not self.by_user else None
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
            self._define(made, rename(definition, to))
        return entry(self.implicit[key], axes)

    def _sigmoid(self, x: Expr) -> Expr:
        return self._unnamed("sigmoid", x, (number(1) + call("exp", -x)) ** -1)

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
                return a / self._divided_by(b)
            case "power" if not b.powers and b.number.denominator < 100:
                return (self._divided_by(a) if b.number < 0 else a) ** b.number
            case "sqrt":
                return a**HALF
            case "log1p" | "expm1":
                return call("log", number(1) + a) if name == "log1p" else call("exp", a) - number(1)
            case "sigmoid":
                return self._sigmoid(a)
            case "side" | "spike":
                return call("sign", a) if name == "side" else number(0)
            case "nonzero" | "off_zero":  # textbooks leave out the care that only 0 needs
                at_zero = call("equal", a, number(0)) * (b if name == "nonzero" else number(1))
                return a if np.all(node.numbers == node.args[0]) else a + at_zero
            case "heaviside" if not self.by_user:
                return self._above(a, tied=not np.all(node.args[0]))
            case "where":
                c = (
                    a
                    if all(map(is_mask, a.powers)) and a.number in (0, 1)
                    else call("not_equal", a, number(0))
                )
                if xs[1].number and b.number:
                    return call(name, c, xs[1], b)
                return c * xs[1] if xs[1].number else call("logical_not", c) * b
            case "truncate":
                return None
        return call(name, *xs)

    def _above(self, x: Expr, tied: bool) -> Expr:
        """x > 0 as a book has it, such as t*z < 1. A tie is written only if there is one."""
        left = add(*(term for term in x.terms if term.number > 0 and term.powers))
        right = left - x
        if not left.powers:
            left = add(*(term for term in x.terms if not term.powers))
            right = left - x
        mask = call("greater", left, right) if left.powers else call("less", right, left)
        return mask + call("equal", left, right) * HALF if tied else mask

    def _summed(
        self, node: Any, xs: dict[int, Expr], first: Axes, here: Axes, bound: set[Index]
    ) -> Expr | None:
        op, a = node.op, xs.get(0, number(1))
        if op.along and not op.selects and op not in WHOLE:
            axis = range(len(first)) if node.args[1] is None else node.args[1]
            over = tuple(first[k] for k in axis if first[k] != UNIT)
            count = multiply(
                length(self.quantities.sizes.of(node.inputs[0])[k])
                for k in axis
                if first[k] != UNIT
            )
            if op is reductions.total and not self.by_user and _counts_one_winner(node):
                tests = (x.outline for x in a.powers)
                self.conditions |= dict.fromkeys(
                    tests, "no two entries tie for a maximum or minimum"
                )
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
            p = self._softmax(a, over)
            return p if op is reductions.softmax else call("log", p)
        if op is reductions.cross_entropy:
            hot = self._one_hot(node.inputs[1], first, first[-1])
            return -total(hot * call("log", self._softmax(a, first[-1:])), first[-1:])
        if op is reductions.one_hot:
            return self._one_hot(node.inputs[0], here, here[-1])
        if op in (linalg.inv, linalg.cofactor, linalg.solve):
            return self._inverted(node, xs, first)
        if op in (linalg.matmul, linalg.einsum, linalg.outer) or (
            op.rearranges and not op.variadic
        ):
            found = total(multiply(xs.values()), bound)
            return call("greater", found, number(0)) if node.dtype == bool and bound else found
        return None

    def _softmax(self, x: Expr, over: Axes) -> Expr:
        definition = call("exp", x) / self._divided_by(total(call("exp", x), over))
        return (
            self._unnamed("softmax", x, definition, over)
            if over and x.free >= {*over}
            else definition
        )

    def _one_hot(self, labels: Any, places: Axes, k: Index) -> Expr:
        """1 where k is the label. `places` are the labels' indices, and then k."""
        x = self.whole(labels) if isinstance(labels, Node) else Whole(constant(labels), ())
        if k == UNIT:
            return number(1)
        axes = slots((*x.axes, k))
        made = table(
            "one_hot", "np.eye({1})[{0}]", axes, (x, Whole(length(k[0]), ())), None, None, "binary"
        )
        made.sums[len(axes) - 1] = number(1)
        return entry(made, (*places[: len(x.axes)], k))

    def _inverted(self, node: Any, xs: dict[int, Expr], first: Axes) -> Expr:
        inverted, (*stack, i, j) = inverse(xs[0], first), first
        if node.op is linalg.cofactor:  # as books have it, though it needs an inverse
            matrix = self.whole(node.inputs[0])
            det = table("det", "np.linalg.det({0})", matrix.axes[:-2], (matrix,), None, linalg.det)
            return entry(det, (*stack,)) * rename(inverted, {i: j, j: i})
        return total(inverted * xs[1], [j]) if node.op is linalg.solve else inverted

    def _picked(
        self, node: Any, xs: dict[int, Expr], places: dict[int, Axes], here: Axes, built_in: bool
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
        cut = (*Wholes(node, self.whole, self.quantities, False).key(2, node.ndim),)
        for source in sorted(g.tables, key=lambda t: t.age):
            if (
                (
                    type(source.setting) is Cut
                    and source.head == "index"
                    and source.setting.parts == cut
                )
                and slots(source.setting.array.axes) == slots(whole)
                and source.axes == slots(part)
            ):
                (picked,) = entry(source, part).powers
                g = rewritten(g, Rule(picked, 1, at(source.setting.array, whole), exact=True))
        (x,) = chosen
        if getattr(x, "dtype", None) == np.dtype(bool):
            return xs[next(iter(lists))] * g if g.free <= {*whole} else None
        if len(ends) != 1:
            return None
        hot = self._one_hot(x, places[next(iter(lists))] if lists else (), ends[0])
        return total(hot * g, {*part} - {*whole})

    def _users(self, node: Any) -> Expr:
        """A user's operation in NumPy's words if it can be read so, or else a call of it."""
        op = node.op
        if inside := self.spelt_out.get(node):
            for x in inside:
                self.read(x)
            return at(self.whole(inside[-1]), self.axes(node))
        wholes = Wholes(node, self.whole, self.quantities, self.by_user)
        codes = [
            wholes.hold(x)
            if isinstance(x, Node)
            else literal(x)
            if op.template or isinstance(x, int | float | None)
            else self._setting(x)
            for x in node.inputs
        ]
        text = (
            op.template.format(*codes)
            if op.template
            else f"{self._setting(op)}({', '.join(codes)})"
        )
        facts = "mask" if node.dtype == bool else "risky"
        return table(
            op.name if op.template else "call",
            text,
            wholes.axes,
            (*wholes.parts,),
            op.name,
            op,
            facts,
        ).entry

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
    return (
        isinstance(best, Node)
        and best.op in (reductions.largest, reductions.smallest)
        and not level
    )
