"""One reading of a gradient's graph: what to tidy on the way, and what gets a line of its own."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial

from ..engine import Node, setting, users
from ..ops import elementwise, linalg, reductions
from .forms import real
from .glossary import Facts
from .layout import Layout, home
from .quantities import Quantities
from .reading import Reader
from .search import Rule, Search, rewritten, unfolding
from .terms import Axes, Expr, Table, Whole, atoms_in, is_a, memory, of, remembered, rename, slots

FUEL = 20_000  # for the search, shared among the gradients on the way
LONG_GRAPH = 150  # nodes
ONE_LINE = 30  # in units of ink


class Working:
    """Its expressions can be worked on only inside `with working.open():`."""

    def __init__(
        self,
        quantities: Quantities,
        named: Container[Node],
        facts: Facts,
        spelt_out: Mapping[Node, list[Node]],
    ) -> None:
        self.quantities, self.memory = quantities, {"length": quantities.length}
        self.search = Search(self.cost)
        self.reader = Reader(named, facts, quantities, self.search, spelt_out)
        quantities.named = self.reader.names
        self.layout = Layout(self.reader.written)
        self.axes: Axes = ()  # of what is being shortened
        self.errors: dict[Table, Node] = {}  # each error term, and the node whose gradient it is

    def open(self) -> setting:
        return setting(memory, self.memory)

    def cost(self, expr: Expr) -> float:
        """How long an expression is, and a little more for each symbol that it needs."""
        ink = self.layout.form(
            expr, self.axes if expr.free == {*real(self.axes)} else home(expr)
        ).ink
        exps = _exps(expr)
        for table in expr.tables:
            ink += 0.25 * (table.head in ("name", "line"))
            if table.head == "name" and table.definition and exps & _exps(table.definition):
                ink += 1.5  # the name is there to stand for that
            if table.shown:  # it has yet to be defined
                ink += self.layout.form(table.shown, table.axes).ink - 1.9
            elif "output" in table.facts and not _is_one_function(table.definition):
                ink += 2.5  # books do not lean on the loss's own value just to save a symbol
        return ink

    def forward(self, nodes: Sequence[Node], output: Node, ends: Container[Node] = ()) -> None:
        if output in self.reader.named:
            self.reader.name(output).facts.add("output")
        self._note_repeats(nodes)
        for node in nodes:
            self.reader.read(node, behind=node not in ends or not node.op)
        self.reader.forward = set(self.reader.exprs)
        self.layout.decimals = self.reader.decimals
        self.layout.solves = any(node.op is linalg.solve for node in nodes)

    def _note_repeats(self, nodes: Sequence[Node]) -> None:
        if len(nodes) > LONG_GRAPH:
            self.reader.repeated |= {x for x, its in users(nodes).items() if its[1:]}

    def backward(
        self, nodes: Sequence[Node], passes: Sequence[Mapping[Node, Node]], lines: str = ""
    ) -> None:
        """Read the gradients. `lines` says which get one: "errors", "named" or none."""
        owners: dict[Node, list[Node]] = {}
        for node, grad in (pair for grads in passes for pair in grads.items()):
            owners.setdefault(grad, []).append(node)
        used, reader = users(x for grads in passes for x in grads), self.reader
        stops = {
            grad
            for grad, its in owners.items()
            if any(x.label or not x.op or not x.op.elementwise or used[x][1:] for x in its)
        }
        self._note_repeats(nodes if reader.repeated else ())
        fuel = min(FUEL // max(len(stops), 1) // (3 if reader.repeated else 1), 4000)
        tidy = partial(self.search.shortest, patience=2, fuel=fuel)
        for node in nodes:
            if node in reader.exprs:
                continue
            self.axes = reader.axes(node)
            reader.read(node, tidy=tidy if node in stops and fuel > 300 else None)
            if node not in stops:
                continue
            expr = reader.exprs[node]
            named = [x for x in owners[node] if x in reader.named and x.op]
            if lines == "named" and named and (expr.powers or node.ndim):
                axes = reader.axes(node)
                made = Table("line", axes, facts={"error"}).define(expr)
                self.errors[made], reader.exprs[node] = named[0], made.entry
            elif lines == "errors" and (sums := [*filter(_is_weighted_sum, owners[node])]):
                factors = [x for x in expr.powers if x.free or not expr.free]
                worth = (
                    len(factors) > 1 or len(expr.terms) > 2 or (expr.terms[1:] and expr.size > 9)
                )
                if worth and expr.free == set(real(reader.axes(node))):
                    owner = next((x for x in sums if x.label), sums[0])
                    self.errors.setdefault(reader.call_it(node, "error"), owner)

    def result(self, node: Node, effort: int = 6) -> Whole:
        entry, self.axes = self.reader.whole(node)
        return Whole(self.search.shortest(entry, effort, 300 * effort), self.axes)

    def settle(self, results: list[Whole]) -> list[Whole]:
        """Write out the error terms that are not worth a line, and name what is repeated."""
        errors = [t for t in lines_of(x.entry for x in results) if t in self.errors]
        shared = any(sum(t in lines_of([x.entry]) for x in results) > 1 for t in errors)
        layers = len(errors) > 1 and bool(errors[0].axes)  # books go layer by layer
        if 0 < len(errors) <= 4:
            inlined = [x.entry for x in results]
            for table in reversed(errors):
                inlined = [rewritten(x, unfolding(table)) for x in inlined]
            inlined = [
                self.search.shortest(x, 4, 600 if shared or layers else 2500) for x in inlined
            ]
            before, after = (self.ink(xs) for xs in ([x.entry for x in results], inlined))
            short = after <= (ONE_LINE if len(errors) == 1 else ONE_LINE // 2)
            whole = not any(_is_split(old.entry, x) for old, x in zip(results, inlined))
            fits = short and not shared and not layers and after <= before + 3
            if (fits and whole) or after <= before - 3:
                results = [Whole(x, old.axes) for x, old in zip(inlined, results)]
        for k, (expr, axes) in enumerate(results):  # dE/dz = delta_z would say nothing
            if (x := expr.atom) and is_a(x, "line") and not x.table.shown:
                elsewhere = x.table in lines_of(y.entry for y in results[:k] + results[k + 1 :])
                if not elsewhere:
                    results[k] = Whole(rewritten(expr, unfolding(x.table)), axes)
        for _ in range(6):
            lines = [t for t in lines_of(x.entry for x in results) if not t.shown]
            every = [x.entry for x in results] + [t.definition for t in lines if t.definition]
            if len(lines) > 40 or not (rule := self._repeated(every)):
                break
            results = [Whole(rewritten(x.entry, rule), x.axes) for x in results]
            for table in lines:
                table.definition = table.definition and rewritten(table.definition, rule)
        return results

    def ink(self, exprs: list[Expr]) -> float:
        lines = [t.definition for t in lines_of(exprs) if t.definition and not t.shown]
        return sum(map(self.cost, exprs + lines)) - 1.25 * len(lines)

    def _repeated(self, exprs: list[Expr]) -> Rule | None:
        before, atoms = self.ink(exprs), [x for expr in exprs for x in atoms_in(expr)]
        counts = Counter(x.outline for x in atoms)
        again = {x.outline: x for x in atoms if counts[x.outline] > 1 and x.size > 4}
        for x in sorted(again.values(), key=lambda x: -x.size)[:4] if before > 24 else ():
            axes = x.at or home(of(x))
            if self.cost(of(x)) > 6 and len(set(real(axes))) == len(real(axes)):
                line = self.reader.line(Whole(of(x), axes))
                rule = Rule(x, 1, rename(line.entry, dict(zip(slots(axes), axes))))
                if any(table in line.entry.tables for table in lines_of(exprs)):
                    continue  # it has a line already, which would then be defined as itself
                if self.ink([rewritten(expr, rule) for expr in exprs]) < before - 3:
                    return rule
        return None


@remembered
def _exps(expr: Expr) -> set[int]:
    return {x.outline for x in atoms_in(expr) if x.head == "exp"}


def _is_split(before: Expr, after: Expr) -> bool:
    """Whether a factor has slipped out of a matrix product, where no book has it."""
    outside = [x for x in after.powers if x.free and not is_a(x, "sum")]
    return (
        is_a(before.atom, "sum")
        and any(is_a(x, "sum") and x.free for x in after.powers)
        and bool(outside)
    )


def _is_one_function(definition: Expr | None) -> bool:
    """As exp, tanh, det and a norm are. Their rules use their outputs, and so do books."""
    powers = definition.powers if definition else {}
    return len(powers) < 2 and not any(
        e == 1 and (is_a(x, "sum") or x.head == "add") for x, e in powers.items()
    )


def lines_of(exprs: Iterable[Expr]) -> list[Table]:
    """The lines that some expressions need, each after those that it needs itself."""
    found: dict[Table, None] = {}
    waiting = [(t, False) for x in exprs for t in sorted(x.tables, key=lambda t: t.age)][::-1]
    while waiting:
        table, ready = waiting.pop()
        if ready:
            found[table] = None
        elif table.head == "line" and table.definition and table not in found:
            inside = sorted((table.shown or table.definition).tables, key=lambda t: -t.age)
            waiting += [(table, True), *((t, False) for t in inside)]
    return list(found)


def _is_weighted_sum(node: Node) -> bool:
    """Whether the node is a matrix product, or a sum with a product of two nodes in it."""
    added = False
    for _ in range(50):
        nodes = [x for x in node.inputs if isinstance(x, Node)]
        if node.op in (linalg.matmul, linalg.einsum):
            return bool(node.ndim) or added
        if node.op is elementwise.multiply and added and len(nodes) == 2:
            return True
        computed = [x for x in nodes if x.op and not x.op.rearranges]
        arrays = [x for x in nodes if x.ndim]
        if (
            node.label
            and node.op in (elementwise.multiply, elementwise.divide)
            and len(arrays) == 1
        ):
            node = arrays[0]  # scaled, as attention's scores are
            continue
        if (
            not computed
            or not node.op
            or not (node.op.composite or node.op in (elementwise.add, reductions.total))
        ):
            return False
        node, added = computed[-(not node.op.composite)], True
    return False
