"""A whole derivation in LaTeX: the forward pass, and then the chain rule from label to label."""

from ..engine import Node
from .answer import answer
from .derivation import Derivation
from .formula import aligned
from .script import Script, Slope, typeset
from .search import rewritten, unfolding
from .terms import Table, Whole
from .working import Working

WORTH_SHOWING = 14  # the most ink in a gradient that is written out as well


def handout(question: Derivation) -> str:
    working = question.read(question.best.facts, "named")
    reader, symbols, root = working.reader, question.symbols(), question.study.root
    top = question.top(symbols)[1]

    def slope(x: Node) -> Slope:
        return Slope(top, typeset(x, symbols), (0, x.ndim))

    with working.open():
        named = sorted(reader.tables.items(), key=lambda pair: pair[0].serial)
        forward = {x: t.meaning for x, t in named if x.op and t.definition}
        forward |= {} if root in reader.tables else {root: reader.whole(root)}
        closed = _written_out(working)
        steps = {x: [t.meaning, closed.get(t, t.meaning)] for t, x in working.errors.items()}
        for x, grad in zip(question.by, question.backward.results):
            steps |= {} if x in steps or grad is None else {x: [working.result(grad, 2)]}
        every = [*forward.values(), *(whole for wholes in steps.values() for whole in wholes)]
        errors = [Whole(t.entry, t.axes) for t in working.errors]
        script = Script(working, symbols, every + errors, top)

        rows = [script.equation(typeset(x, symbols), whole) for x, whole in forward.items()]
        remarks = script.where(every, working.errors)
        formulas = dict(zip(question.by, answer(question, symbols)))
        for x in dict.fromkeys([*steps, *formulas]):
            if x in steps and (x is not root or question.upstream):
                rows.append(script.equation(slope(x), *steps[x]))
            if x in formulas:  # its closed form, unless that too goes by steps
                (left, right), *rest = formulas[x].latex_rows()
                stepwise = x.op or any(name.startswith("delta") for name in formulas[x].lines)
                if x not in steps or not (stepwise or rows[-1][1].endswith(right)):
                    rows.append(("" if left == rows[-1][0] else left, right))
                remarks += [row for row in rest if not stepwise or not row[1].startswith("=")]
    return aligned([*rows, *dict.fromkeys(remarks)], gap=len(forward))


def _written_out(working: Working) -> dict[Table, Whole]:
    """The error terms that are short even with no other in them."""
    found: dict[Table, Whole] = {}
    for table in working.errors:
        expr, working.axes = table.meaning
        for earlier in [t for t in found if t in expr.tables]:
            expr = rewritten(expr, unfolding(earlier)._replace(value=found[earlier].entry))
        if expr.tables.isdisjoint(working.errors):
            expr = working.search.shortest(expr, 3, 2500)
            if working.cost(expr) <= 2 * WORTH_SHOWING:
                found[table] = Whole(expr, table.axes)
    return {t: x for t, x in found.items() if working.cost(x.entry) <= WORTH_SHOWING}
