"""A whole derivation in LaTeX: the forward pass, and then the chain rule from label to label."""

from .answer import answer
from .derivation import Derivation
from .formula import Row, aligned
from .script import Script, Slope, typeset
from .search import rewritten, unfolding
from .terms import Table, Whole

WORTH_SHOWING = 14  # the most ink in a gradient that is written out as well


def handout(question: Derivation) -> str:
    formulas = answer(question)
    working = question.read(question.simplest()[0], "named")
    reader, symbols = working.reader, question.symbols()
    with working.open():
        forward = [t for x, t in reader.tables.items() if x.op and t.definition]
        root = question.study.root
        unnamed = [] if root in reader.tables else [reader.whole(root)]
        closed: dict[Table, Whole] = {}
        for table in working.errors:  # each in terms of those before it, and then written out
            expr = table.meaning.entry
            for earlier in [t for t in closed if t in expr.tables]:
                expr = rewritten(expr, unfolding(earlier)._replace(value=closed[earlier].entry))
            expr = working.search.shortest(expr, 3, 300)
            if working.cost(expr) <= WORTH_SHOWING and expr.tables.isdisjoint(working.errors):
                closed[table] = Whole(expr, table.axes)
        pairs = zip(question.by, question.backward.results)
        last = {x: working.result(grad, 2) for x, grad in pairs if grad is not None and not x.op}
        every = [
            *(t.meaning for t in [*forward, *working.errors]),
            *unnamed,
            *closed.values(),
            *last.values(),
        ]
        top = question.top(symbols)[1]
        script = Script(
            working, symbols, [*every, *(Whole(t.entry, t.axes) for t in working.errors)], top
        )

        rows = [
            script.equation(script.math.names[t][1], t.meaning)
            for t in sorted(forward, key=lambda t: t.age)
        ]
        rows += [script.equation(typeset(root, symbols), x) for x in unnamed]
        backward: list[Row] = []
        for table, x in working.errors.items():
            if x is not root or question.upstream:
                slope = Slope(top, typeset(x, symbols), (0, x.ndim))
                backward.append(
                    script.equation(slope, table.meaning, closed.get(table, table.meaning))
                )
        remarks = script.where(every, working.errors)
        for x, formula in zip(question.by, formulas):
            (left, right), *rest = formula.latex_rows()
            if x in last:
                backward.append(
                    script.equation(Slope(top, typeset(x, symbols), (0, x.ndim)), last[x])
                )
            stepwise = any(name.startswith("delta") for name in formula.lines)
            if not stepwise and not any(
                row[1].endswith(right) and row[0] == left for row in backward
            ):
                backward.append(("" if backward and backward[-1][0] == left else left, right))
            remarks += [row for row in rest if not stepwise or not row[1].startswith("=")]
    return aligned([*rows, *backward, *dict.fromkeys(remarks)], gap=len(rows))
