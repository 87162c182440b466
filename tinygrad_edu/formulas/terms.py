"""What formulas are made of.

An expression is a SymPy product: a rational number times powers of `Term`s. Everything else, sums
included, is wrapped in a Term, which SymPy takes for a plain symbol. So SymPy cancels and collects
powers, but never turns `-(t - y)` round, and a part that is used twice is held once.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import sympy

from ..ops import Op

Expr = Any  # SymPy has no type annotations
Shape = tuple[int, ...]
ONE, ZERO = sympy.Integer(1), sympy.Integer(0)
_ranks = count()

# Functions that are NaN or infinite for some finite inputs.
PARTIAL = {"log", "log2", "log10", "log1p", "power", "arcsin", "arccos", "arccosh", "arctanh"}


class Term(sympy.Dummy):  # type: ignore[misc]
    """A name, a sum, or an operation applied to expressions."""

    head: str  # "name", "number", "sum", or what is applied
    parts: tuple[Any, ...]  # expressions and settings
    shape: Shape
    rank: int  # a Term is made after its parts
    size: int  # roughly, how much ink it takes
    op: Op | None = None
    boolean = False  # a mask: NumPy cannot negate it, and its square is itself
    risky = False  # may be NaN, so a mask must guard it with np.where and not just multiply it
    written = False  # a sum that the user wrote, to be kept that way round
    age = -1  # of a name: when its node was made
    definition: Expr = None  # of a name that stands for something computed

    @staticmethod
    def make(head: str, parts: tuple[Any, ...], shape: Shape) -> "Term":
        term = Term()
        term.head, term.parts, term.shape, term.rank = head, parts, shape, next(_ranks)
        inside = [part for part in parts if is_expr(part)]
        term.size = sum(map(size, inside)) + (len(inside) if head == "sum" else 3) if inside else 1
        term.risky = head in PARTIAL or (head == "sum" and any(map(is_risky, inside)))
        return term


def is_expr(x: Any) -> bool:
    return isinstance(x, sympy.Expr)


def split(expr: Expr) -> tuple[Any, dict[Term, Any]]:
    """An expression's number, and the exponent of each of its Terms."""
    number, rest = expr.as_coeff_Mul()
    factors = () if rest is ONE else sympy.Mul.make_args(rest)
    return number, dict(factor.as_base_exp() for factor in factors)


def product(powers: Iterable[tuple[Term, Any]]) -> Expr:
    return sympy.Mul(*(term**exponent for term, exponent in powers))


def size(expr: Expr) -> int:
    number, powers = split(expr)
    inks = [term.size + (abs(exponent) != 1) + 1 for term, exponent in powers.items()]
    return max(sum(inks) - 1 + 2 * (abs(number) != 1), 1)


def shape_of(*exprs: Expr) -> Shape:
    """The shape that NumPy would give. It may be smaller than that of the node that was read."""
    shapes = {term.shape for expr in exprs for term in split(expr)[1]}
    return np.broadcast_shapes(*shapes) if len(shapes) != 1 else shapes.pop()


def is_risky(expr: Expr) -> bool:
    return any(
        term.risky or (term.head != "exp" and (exponent < 0 or not exponent.is_Integer))
        for term, exponent in split(expr)[1].items()
    )


def is_mask(expr: Expr) -> bool:
    number, powers = split(expr)
    return bool(number == 1 and powers) and all(term.boolean for term in powers)


def is_a(expr: Expr, *heads: str) -> bool:
    return isinstance(expr, Term) and expr.head in heads


def children(term: Term) -> Iterator[Term]:
    return (child for part in term.parts if is_expr(part) for child in split(part)[1])


def terms_in(*exprs: Expr) -> list[Term]:
    """Every Term inside the expressions, each after its parts."""
    found = list({term: None for expr in exprs for term in split(expr)[1]})
    seen = set(found)
    for term in found:
        for child in children(term):
            if child not in seen:
                seen.add(child)
                found.append(child)
    return sorted(found, key=lambda term: term.rank)
