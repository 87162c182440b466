"""A finished formula, and the ways to show it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import wrap
from typing import Any

import numpy as np

from ..engine import Node
from ..notation import ascii_only, escape, symbol
from ..ops import Array, Shape

Row = tuple[str, str]  # the two sides of an equation


def with_rows(main: str, rows: Sequence[str]) -> str:
    where = "\n  where" * any(not row.lstrip("# ").startswith("assumes") for row in rows)
    return "\n    ".join([main + where, *rows])


def aligned(rows: Sequence[Row], gap: int = 0) -> str:
    """Equations under one another, with some space after the first `gap` of them."""
    if len(rows) == 1:
        return " ".join(rows[0])
    ends = [r" \\[2ex]" if k == gap else r" \\[1ex]" for k in range(1, len(rows))]
    lines = [f"{a} &{b}{end}" for (a, b), end in zip(rows, [*ends, ""])]
    return "\n".join([r"\begin{aligned}", *lines, r"\end{aligned}"])


@dataclass(repr=False, eq=False)
class Formula:
    """A derivative, written in the labels of its graph.

    `text` is the right-hand side: a NumPy expression over `np`, the names in `values`, and the
    names that `lines` defines, in order. `latex` is the whole equation, and `indexed` is the
    right-hand side entry by entry. `assumes` lists the conditions that it rests on, and `legend`
    explains any name that is not a label as typed.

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

    title: str  # such as "dE/dw"
    wrt: str
    order: int
    upstream: str | None
    text: str
    lines: dict[str, str]
    values: dict[str, Any]
    nodes: dict[str, Node]  # the Value behind each name that stands for one
    legend: dict[str, str]
    shape: Shape
    dtype: np.dtype[Any]
    _indexed: Callable[[], list[Row]]  # these two are written only when asked for
    _latex: Callable[[], list[Row]]
    _typeset: set[str]  # the names whose labels are LaTeX already
    assumes: list[str]
    notes: list[str]  # where the graph is out of date

    def __getstate__(self) -> dict[str, Any]:
        rows = {"_indexed": self._indexed(), "_latex": self._latex()}  # and not all the working
        return vars(self) | {name: partial(list, x) for name, x in rows.items()}

    def evaluate(self) -> Array:
        """Run the printed text on the numbers that the graph held."""
        scope = {"np": np, "math": math, "__builtins__": {"len": len}, **self.values}
        with np.errstate(all="ignore"):  # np.where computes both of its branches
            for name, text in self.lines.items():
                scope[name] = eval(text, scope)
            return np.full(self.shape, eval(self.text, scope), self.dtype)[()]

    def _rows(self) -> list[str]:
        rows = [f"{name} = {text}" for name, text in self.lines.items()]
        rows += [f"# {name}: {meaning}" for name, meaning in self.legend.items()]
        return rows + [
            ascii_only(f"# {x}") for x in (*(f"assumes {x}" for x in self.assumes), *self.notes)
        ]

    def __repr__(self) -> str:
        return with_rows(f"{self.title} = {self.text}", self._rows())

    @property
    def indexed(self) -> str:
        """The right-hand side for one entry: i is its first index, j its second."""
        (_, main), *rows = self._indexed()
        return with_rows(main, [f"{a} = {b}" if a else b for a, b in rows])

    def latex_rows(self) -> list[Row]:
        """The two sides of each line of `latex`."""
        odd = {name: text for name, text in self.legend.items() if name not in self._typeset}
        legend = [(symbol(name), rf":\ {escape(text)}") for name, text in odd.items()]
        return self._latex() + legend + remarks([f"assumes {x}" for x in self.assumes] + self.notes)

    @property
    def latex(self) -> str:
        """The equation in LaTeX, without dollar signs."""
        return aligned(self.latex_rows())

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex}$"


def remarks(sentences: Sequence[str]) -> list[Row]:
    words = (ascii_only(x).replace("np.", "") for x in sentences)
    return [("", rf"\quad {escape(line)}") for x in words for line in wrap(x, 70)]


class Formulas(Sequence[Formula]):
    """Several gradients that share their named lines. Unpack it, or index it by label."""

    def __init__(self, formulas: Sequence[Formula]) -> None:
        self._formulas = formulas
        self.lines = {name: text for f in formulas for name, text in f.lines.items()}
        self.values = {name: x for f in formulas for name, x in f.values.items()}
        self.assumes = list(dict.fromkeys(x for f in formulas for x in f.assumes))

    def __len__(self) -> int:
        return len(self._formulas)

    def __getitem__(self, key: Any) -> Any:
        key = key.label if isinstance(key, Node) else key
        return {f.wrt: f for f in self}[key] if isinstance(key, str) else self._formulas[key]

    def __repr__(self) -> str:
        rows = sorted(
            dict.fromkeys(row for f in self for row in f._rows()), key=lambda row: row[0] == "#"
        )
        return with_rows("\n".join(f"{f.title} = {f.text}" for f in self), rows)

    @property
    def latex(self) -> str:
        """The equations in LaTeX, without dollar signs."""
        each = [f.latex_rows() for f in self]
        rest = sorted(
            dict.fromkeys(row for rows in each for row in rows[1:]), key=lambda row: not row[0]
        )
        return aligned([rows[0] for rows in each] + rest)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex}$"
