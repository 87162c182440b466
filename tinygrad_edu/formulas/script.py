"""Giving names to what a derivation mentions, and writing its equations out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..engine import Node
from ..naming import Symbols
from ..notation import Binds, Code, escape, is_typeset, symbol
from ..ops import Op
from .forms import Form, real
from .formula import Row, remarks
from .indexed import Indexed
from .quantities import TODAY
from .search import rewritten, unfolding
from .terms import Axes, Table, Whole, at, atoms_in
from .working import Working, lines_of


class Slope(NamedTuple):
    """The left-hand side of a derivative, in LaTeX, and how many axes each of its names has."""

    top: str
    bottom: str
    ranks: tuple[int, int]
    order: int = 1
    entrywise: bool = False

    def __str__(self) -> str:
        n = f"^{{{self.order}}}" * (self.order > 1)
        bottom = f"{{{self.bottom}}}" if n and "^" in self.bottom else self.bottom
        return rf"\frac{{\partial{n} {self.top}}}{{\partial {bottom}{n}}}"

    def at(self, writer: Indexed, letters: Axes) -> str:
        """The same for one entry."""
        top, count = writer.under(self.top, letters[: self.ranks[0]]), self.ranks[1]
        if self.order == 2 and count and not self.entrywise:
            each = r" \, \partial ".join(writer.under(self.bottom, [i]) for i in letters)
            return rf"\frac{{\partial^{{2}} {top}}}{{\partial {each}}}"
        bottom = writer.under(self.bottom, letters[max(len(letters) - count, 0) :])
        return str(self._replace(top=top, bottom=bottom))


class Script:
    """The names in some results. `text` writes NumPy, and `math` has no need to name a sigmoid.

    Given `top`, the name of what is differentiated, error terms are set as its derivatives.
    """

    def __init__(
        self, working: Working, symbols: Symbols, results: Sequence[Whole], top: str = ""
    ) -> None:
        self.working, self.symbols, reader = working, symbols, working.reader
        symbols.taken |= {"len", "math", *working.quantities.letters}
        lines = lines_of(x.entry for x in results)
        every = [x.entry for x in results] + [t.shown or t.definition for t in lines]
        uses = Counter(x.table for expr in every if expr for x in atoms_in(expr))
        self._inlined = [t for t in lines if "sigmoid" in t.facts and uses[t] == 1]
        nodes = {t: x for x, t in reader.tables.items() if x.label or t in uses}
        names = {t: symbols.name(x) for t, x in nodes.items()}
        errors = {t: working.errors[t] for t in lines if t in working.errors}
        for table, x in sorted(errors.items(), key=lambda pair: pair[1].serial):
            names[table] = (
                symbols.like(f"delta_{symbols.name(x)}") if x.label else symbols.numbered("delta")
            )
        for table in (t for t in lines if t not in errors):
            if "softmax" in table.facts:
                of = [f"_{x}" for t, x in names.items() if table.parts[0].entry is t.entry]
                names[table] = symbols.like("softmax" + "".join(of))
            else:
                names[table] = symbols.like("s") if table.shown else symbols.numbered("u")

        looks = Counter(map(symbol, names.values()))  # w1 and w_1 would look alike
        tex = {t: Code(symbol(x) if looks[symbol(x)] == 1 else escape(x)) for t, x in names.items()}
        tex |= {t: Code(typeset(x, symbols)) for t, x in nodes.items() if is_typeset(x.label)}
        for table, x in errors.items():
            if top:
                tex[table] = Code(str(Slope(top, typeset(x, symbols), (0, 0))), Binds.POWER)
            elif is_typeset(x.label):
                tex[table] = Code(rf"\delta_{{{typeset(x, symbols)}}}")
        both = {t: (Code(x), tex[t]) for t, x in names.items()}
        self.text = working.layout.with_names(both)
        self.math = working.layout.with_names({t: x for t, x in both.items() if not t.shown})
        self.settings = {
            mark: symbols.like(x.name) if isinstance(x, Op) else symbols.numbered("c")
            for mark, x in reader.settings.items()
        }

        self._letters = {
            x for t in uses if t and t.head == "size" for x in re.findall(r"\w+", t.name)
        }
        # A graph's sizes have no letters of their own.
        self.cases = working.quantities.cases(reader.tables)
        self.sizes: dict[Table, str] = {}
        spare = (
            x for x in [*"DKMHPQ", *(f"N{k}" for k in range(1, 999))] if x not in symbols.taken
        )
        for size, expr in working.quantities.lengths.items():
            if (n := expr.atom) and n.table in uses and n.table.parts:
                letter = "N" if size == self.cases and "N" not in symbols.taken else next(spare)
                self.sizes[n.table], n.table.math = letter, symbol(letter)

    def numpy(self, whole: Whole, exact: bool = True) -> str:
        """An expression as NumPy. It may hold `TODAY`."""
        expr = whole.entry
        for table in self._inlined:
            expr = rewritten(expr, unfolding(table))
        text = str((self.text.exact if exact else self.text.form)(expr, whole.axes).text)
        for mark, name in self.settings.items():
            text = text.replace(mark, name)
        return text

    def lines(self, whole: Whole) -> dict[str, str]:
        """The named lines that an expression needs, as NumPy."""
        needed, found = set(re.findall(r"\w+", self.numpy(whole))), {}
        for table in reversed(lines_of([whole.entry])):
            if (name := str(self.text.names[table][0])) in needed:
                found[name] = self.numpy(Whole(table.shown or table.meaning.entry, table.axes))
                needed |= set(re.findall(r"\w+", found[name]))
        return dict(reversed(found.items()))

    def _by_entry(self, wholes: Sequence[Whole]) -> tuple[Indexed, Axes, list[Form]]:
        tables = {t for x in wholes for t in x.entry.tables}
        taken: set[str] = {self.math.names[t][0] for t in tables if t in self.math.names}
        taken |= self._letters
        writer = Indexed(self.math, self.cases, taken)
        letters = writer.fresh(wholes[0].axes)
        return writer, letters, [writer.form(at(x, letters), ()) for x in wholes]

    def equation(self, left: Slope | str, *wholes: Whole) -> Row:
        """Equal things, in LaTeX: by matrices if they can say it, and otherwise entry by entry."""
        write = self.math.form if isinstance(left, Slope) and left.entrywise else self.math.exact
        forms = [write(*x) for x in wholes]
        if not all(form.math for form in forms) or len(real(wholes[0].axes)) > 2:
            writer, letters, forms = self._by_entry(wholes)
            left = (
                left.at(writer, letters) if isinstance(left, Slope) else writer.under(left, letters)
            )
        sides = dict.fromkeys(str(form.math).replace(TODAY, "") for form in forms)
        return str(left), "= " + " = ".join(sides)

    def _sizes(self, wholes: Iterable[Whole]) -> Iterable[tuple[Table, str, tuple[Code, Code]]]:
        """Each size with no letter of its own: what it counts, and of which array."""
        tables = {t for x in wholes for t in x.entry.tables}
        for table in (t for t in self.sizes if t in tables):
            (of,), k = table.parts[0].entry.tables, table.setting
            words = {1: ["entries"], 2: ["rows", "columns"]}.get(len(of.axes))
            what = words[k] if words else f"places along dimension {k + 1}"
            yield table, f"the number of {what} of ", self.math.names[of]

    def where(self, wholes: Sequence[Whole], known: Iterable[Table] = ()) -> list[Row]:
        """In LaTeX, the lines and sizes that some expressions need."""
        lines = [t for t in lines_of(x.entry for x in wholes) if not t.shown and t not in known]
        rows = [self.equation(self.math.names[t][1], t.meaning) for t in lines]
        sizes = self._sizes([*wholes, *(t.meaning for t in lines)])
        rows += [(t.math, rf"= \text{{{words}}} {of[1]}") for t, words, of in sizes]
        return rows + remarks(_edges([*wholes, *(t.meaning for t in lines)]))

    def indexed(self, whole: Whole) -> list[Row]:
        """One entry of an expression, and then of each line that it needs."""
        with self.working.open():
            lines = [t for t in lines_of([whole.entry]) if not t.shown]
            rows: list[Row] = [("", self._by_entry([whole])[2][0].text)]
            for table in lines:
                writer, letters, (form,) = self._by_entry([table.meaning])
                name = writer.subscripted(Form(*self.math.names[table], 0), letters)
                rows.append((name.text, form.text))
            sizes = self._sizes([whole, *(t.meaning for t in lines)])
            printed = set(re.findall(r"\w+", " ".join(text for _, text in rows)))
            rows += [(self.sizes[t], x + of[0]) for t, x, of in sizes if t.math in printed]
            rows += [("", x) for x in _edges([whole, *(t.meaning for t in lines)])]
        return [(a, b.replace(TODAY, "")) for a, b in rows]

    def latex(self, left: Slope, whole: Whole) -> list[Row]:
        with self.working.open():
            return [self.equation(left, whole), *self.where([whole])]


def _edges(wholes: Iterable[Whole]) -> list[str]:
    tables = {t for x in wholes for t in x.entry.tables}
    padded = any(t.head == "scatter" and t.name.startswith(("np.pad", "np.bin")) for t in tables)
    spread = any(t.head == "overlap_add" and not t.setting.tiled for t in tables)
    return ["a term with an index that is out of range, or not whole, is 0"] * (padded or spread)


def typeset(node: Node, symbols: Symbols) -> str:
    """A node's name in LaTeX."""
    as_typed = is_typeset(node.label) and symbols.as_typed(node) == node.label
    return node.label if as_typed else symbol(symbols.name(node))
