"""A finished formula: which parts get a line of their own, and the ways to show it."""

from collections import Counter
from typing import Any

import numpy as np

from ..engine import Node
from .printing import Indexed, Latex, Text
from .printing.latex import escape, symbol
from .reading import Reading
from .terms import Expr, Shape, Term, children, is_expr, size, split, terms_in

ONE_LINE, WORTH_A_NAME = 60, 9  # in units of `terms.size`
# NumPy has no word for these, so a line says what they are. LaTeX and indices just write them.
GLOSSES = {"softmax": "softmax", "one_hot": "onehot"}


class Formula:
    """A derivative, written in the labels of its graph.

    `text` is the right-hand side: a NumPy expression over `np`, the names in `values`, and the
    names that `lines` defines, in order. `latex` is the whole equation, and `indexed` is the
    right-hand side entry by entry. `legend` explains any name that is not a label as typed.

    >>> import tinygrad_edu as tg
    >>> X, t, w = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1.0, 0.0]), tg.Value([0.0, 0.0])
    >>> y = X @ w
    >>> E = ((t - y) ** 2).sum() / 2
    >>> tg.label(X=X, t=t, w=w, y=y, E=E)
    >>> formula = tg.derive(E, w)
    >>> formula.text, formula.indexed
    ('-X.T @ (t - y)', '-Σ_n X_ni (t_n - y_n)')
    >>> formula.evaluate()
    array([-1., -2.])
    """

    def __init__(
        self, reading: Reading, expr: Expr, shape: Shape, of: Node, by: Node, order: int
    ) -> None:
        symbols = reading.symbols
        self._expr, self._shape, self._order, self._dtype = expr, shape, order, by.numbers.dtype
        self._decimals = reading.algebra.decimals
        self._of, self._by = symbols.name(of, "f"), symbols.name(by, "x")
        self._names: dict[Any, str] = {}
        self.values: dict[str, Any] = {}
        self.legend = {symbols.name(node): symbols.legend(node) for node in (of, by)}

        terms = terms_in(expr)
        indices = set(terms_in(*(x for term in terms for x in _must_be_integers(term))))
        for term in terms:
            if term.head == "name":
                node = reading.nodes[term]
                name = self._names[term] = symbols.name(node)
                x = reading.numbers.get(node, node.numbers)
                # Integers could overflow in arithmetic that the graph did in floats.
                self.values[name] = (
                    x.astype(float) if x.dtype.kind in "iu" and term not in indices else x
                )
                self.legend[name] = symbols.legend(node)
            elif term.head == "call" and term.op is not None:
                self._name_operation(term, reading)
        self.legend = {name: meaning for name, meaning in self.legend.items() if meaning}

        for term, node in sorted(reading.errors, key=lambda error: error[1].serial):
            if term in terms:
                hint = f"delta_{symbols.name(node)}" if node.label else ""
                self._names[term] = symbols.like(hint) if hint else symbols.numbered("delta")
        self._defined = _worth_a_line(expr, terms)
        for term in self._defined:
            if term.head in GLOSSES and term.parts[0] in self._names:
                self._names[term] = symbols.like(
                    f"{GLOSSES[term.head]}_{self._names[term.parts[0]]}"
                )
            elif term.head != "error":
                stem = {**GLOSSES, "sigmoid": "s"}.get(term.head)
                self._names[term] = symbols.like(stem) if stem else symbols.numbered("u")

        printer = Text(self._names, self._decimals)
        self.text = printer.write(expr)
        self.lines = {self._names[term]: printer.spell(term).text for term in self._defined}

    def _name_operation(self, term: Term, reading: Reading) -> None:
        """A user's operation that NumPy has no words for is called by its name."""
        op: Any = term.op
        if op not in self._names:
            name = self._names[op] = reading.symbols.like(op.name)
            self.values[name], self.legend[name] = op.forward, f"the operation {op.name!a}"
        for i, part in enumerate(term.parts):
            if not is_expr(part) and not isinstance(part, int | float | None):
                name = self._names[term, i] = reading.symbols.numbered("c")
                self.values[name], self.legend[name] = part, f"a setting of {op.name!a}"

    def evaluate(self) -> Any:
        """Run the printed text on the numbers that the graph held."""
        scope = {"np": np, "__builtins__": {}, **self.values}
        with np.errstate(all="ignore"):  # np.where computes both of its branches
            for name, text in self.lines.items():
                scope[name] = eval(text, scope)
            return np.full(self._shape, eval(self.text, scope), self._dtype)[()]

    def __str__(self) -> str:
        top, bottom = ("", "") if self._order == 1 else (self._order, f"^{self._order}")
        rows = [f"{name} = {text}" for name, text in self.lines.items()]
        rows += [f"# {name}: {meaning}" for name, meaning in self.legend.items()]
        return _with_rows(f"d{top}{self._of}/d{self._by}{bottom} = {self.text}", rows)

    __repr__ = __str__

    def _plain_names(self) -> tuple[dict[Any, str], list[Term]]:
        """The names and lines for notations that can write softmax(z) as it is."""
        glosses = {x for x in self._defined if x.head in (*GLOSSES, "sigmoid") and x.size < 20}
        names = {key: name for key, name in self._names.items() if key not in glosses}
        return names, [term for term in self._defined if term not in glosses]

    @property
    def indexed(self) -> str:
        """The right-hand side for one entry: i is its first index, j its second."""
        names, defined = self._plain_names()
        printer = Indexed(names, self._decimals)
        main, rows = printer.entry(self._expr, self._shape)[1], []
        for term in defined:
            printer.names = {key: name for key, name in names.items() if key is not term}
            letters, text = printer.entry(term, term.shape)
            rows.append(f"{names[term]}{'_' * bool(letters)}{letters} = {text}")
        return _with_rows(main, rows)

    @property
    def latex(self) -> str:
        """The equation in LaTeX, without dollar signs."""
        names, defined = self._plain_names()
        every = {*names.values(), self._of, self._by, *self.legend}
        looks = Counter(map(symbol, every))  # w1 and w_1 would look alike
        typeset = {x: symbol(x) if looks[symbol(x)] == 1 else escape(x) for x in every}
        printer = Latex({key: typeset[name] for key, name in names.items()}, self._decimals)
        n = "" if self._order == 1 else f"^{{{self._order}}}"
        left = rf"\frac{{\partial{n} {typeset[self._of]}}}{{\partial {typeset[self._by]}{n}}}"
        rows = [(left, f"= {printer.write(self._expr)}")]
        rows += [(typeset[names[term]], f"= {printer.spell(term).text}") for term in defined]
        rows += [(typeset[name], rf":\ {escape(text)}") for name, text in self.legend.items()]
        if len(rows) == 1:
            return " ".join(rows[0])
        return r"\begin{aligned}" + r" \\ ".join(f"{a} &{b}" for a, b in rows) + r"\end{aligned}"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex}$"


def _must_be_integers(term: Term) -> list[Expr]:
    if term.head in ("index", "scatter"):
        return [x for x in term.parts[1:] if is_expr(x)]
    whole = term.head in ("one_hot", "call", "invert") or term.head.startswith("bitwise")
    return [x for x in term.parts if whole and is_expr(x)]


def _with_rows(main: str, rows: list[str]) -> str:
    return "\n    ".join([f"{main}\n  where", *rows]) if rows else main


def _worth_a_line(expr: Expr, terms: list[Term]) -> list[Term]:
    """Error terms, and in a long formula whatever is repeated or would overflow a line."""
    uses = Counter([*split(expr)[1], *(child for term in terms for child in children(term))])
    long = size(expr) > ONE_LINE or any(term.head == "error" for term in terms)
    chosen: list[Term] = []
    ink: dict[Term, int] = {}  # sizes, once the chosen Terms have shrunk to their names
    for term in terms:
        ink[term] = sum(ink[child] + 1 for child in children(term)) + 2 * bool(term.parts) or 1
        repeated = uses[term] > 1 and (
            term.head == "sigmoid" or (long and ink[term] > WORTH_A_NAME)
        )
        if (
            term.head in ("error", *GLOSSES)
            or repeated
            or (ink[term] > ONE_LINE and term is not expr)
        ):
            chosen.append(term)
            ink[term] = 1
    return chosen
