"""Other ways to bracket an expression: multiplied out, factorised, or with terms gathered."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import combinations, product

from sympy.polys import QQ, ring
from sympy.polys.rings import PolyElement

from .sums import on_the_diagonal, opened, total
from .terms import (
    Atom,
    Expr,
    Index,
    Number,
    add,
    call,
    has,
    is_a,
    is_mask,
    is_positive,
    multiply,
    number,
    of,
    remembered,
    rename,
)

Powers = tuple[int, ...]  # of each symbol, in one term of a polynomial
MOST_TERMS = 40  # once multiplied out
# Functions that are NaN or infinite for some finite inputs.
PARTIAL = {"log", "log2", "log10", "log1p", "power", "arcsin", "arccos", "arccosh", "arctanh"}


def is_risky(x: Atom, e: Number = 1) -> bool:
    """Whether x**e may be NaN, so that a mask must guard it with np.where and not multiply it."""
    if (e < 0 or e.denominator > 1) and not is_positive(x):
        return True
    inside = x.head not in ("where", "exp") and not is_mask(x)
    within = inside and any(is_risky(*pair) for arg in x.args for pair in arg.powers.items())
    return within or x.head in PARTIAL or has(x, "risky")


def _is_masked(term: Expr) -> bool:
    return any(
        is_mask(x) or (x.head == "add" and all(map(_is_masked, x.args))) for x in term.powers
    )


@remembered
def guarded(expr: Expr) -> Expr:
    """A product with its masks made into a `where`, if they hide entries that may be NaN."""
    masks = expr.where(lambda x: _is_masked(of(x)) and expr.powers[x] == 1)
    risky = expr.where(lambda x: x.free >= masks.free and is_risky(x, expr.powers[x])).bare
    risky = risky.where(lambda x: x not in masks.powers)
    if not masks.powers or not risky.powers:
        return expr
    for x in (x for x in masks.powers if x.head == "add"):
        return expr / risky / of(x) * add(*(guarded(term * risky) for term in x.args))
    alike = expr.where(lambda x: x not in masks.powers and x.free <= risky.free) * abs(expr.number)
    return expr / masks / alike * call("where", masks, alike, number(0))


@remembered
def expanded(expr: Expr, under_sums: bool) -> Expr:
    """Multiplied out, unless that would make too many terms."""
    factors = []
    for x, e in expr.powers.items():
        if x.head == "add" and e.denominator == 1 and 0 < e <= 4:
            factors += [add(*(expanded(term, under_sums) for term in x.args)).terms] * int(e)
        elif under_sums and is_a(x, "sum") and e == 1:
            body, bound = opened(x, expr.free)
            factors.append([total(term, bound) for term in expanded(body, True).terms])
        else:
            factors.append([of(x, e)])
    if math.prod(map(len, factors)) > MOST_TERMS:
        return expr
    return add(*(on_the_diagonal(multiply(each)) for each in product(*factors))) * expr.number


def shared(terms: list[Expr]) -> Expr:
    """The lowest power of each atom among the terms: what is left has no denominators."""
    atoms = dict.fromkeys(x for term in terms for x in term.powers)
    lowest = [(x, min(term.powers.get(x, 0) for term in terms)) for x in atoms]
    return multiply(of(x, e) for x, e in lowest if e)


def _has_fraction(term: Expr) -> bool:
    return any(e < 0 and x.head != "exp" for x, e in term.powers.items())


@remembered
def factorised(expr: Expr) -> Expr:
    """Over one denominator, with the numerator in factors. This is what makes things cancel."""
    outside = expr.where(lambda x: x.head != "add" or expr.powers[x] < 0)
    terms = expanded(expr / outside, False).terms
    for x, e in outside.powers.items():  # a denominator may hold fractions of its own
        if x.head == "add" and e.denominator == 1 and any(_has_fraction(t) for t in x.args):
            outside *= (factorised(of(x)) / of(x)) ** e
    if any(map(_is_masked, terms)) and any(is_risky(*p) for t in terms for p in t.powers.items()):
        return expr
    for _ in range(2):  # clearing a denominator brings in a sum, to be multiplied out
        outside *= (common := shared(terms))
        terms = add(*(expanded(term / common, False) for term in terms)).terms
    atoms = list(dict.fromkeys(x for term in terms for x in term.powers))
    exponents = [[term.powers.get(x, 0) for x in atoms] for term in terms]
    steps = [Fraction(1, math.lcm(*(e.denominator for e in column))) for column in zip(*exponents)]
    degrees = [tuple(int(e / step) for e, step in zip(row, steps)) for row in exponents]
    easy = len(atoms) <= 7 and all(0 <= e <= 8 for row in degrees for e in row)
    if not (atoms and easy and 2 <= len(terms) <= 20):
        return outside * add(*terms)
    polynomial = {row: Fraction(term.number) for row, term in zip(degrees, terms)}
    for factor, n in _factors(*sorted(polynomial.items())):
        powers = [(c, zip(atoms, steps, row)) for row, c in factor.items()]
        outside *= add(*(multiply(of(x) ** (s * e) for x, s, e in p) * c for c, p in powers)) ** n
    return outside


@remembered
def _factors(*terms: tuple[Powers, Fraction]) -> list[tuple[dict[Powers, Fraction], int]]:
    """A polynomial's factors, each with how often it occurs."""
    polynomials, *symbols = ring(f"x:{len(terms[0][0])}", QQ)
    rest = polynomials({row: QQ(c.numerator, c.denominator) for row, c in terms})
    found: list[tuple[PolyElement, int]] = []
    # Factoring in many symbols is a random search, which can take minutes. But a*x + b has no
    # factors except those that a and b share, and those are quick to find.
    for x in symbols:
        if rest.degree(x) == 1:
            common = rest.gcd(rest.diff(x))
            rest, found = common, [*found, (rest.exquo(common), 1)]
    if sum(n > 0 for n in rest.degrees()) in (1, 2, 3):
        content, more = rest.factor_list()
        rest, found = polynomials(content), found + more
    return [
        ({row: Fraction(int(c.numerator), int(c.denominator)) for row, c in factor.items()}, n)
        for factor, n in [*found, (rest, 1)]
    ]


def paired(expr: Expr) -> Iterator[Expr]:
    """With two brackets multiplied together, as 1 - y**2 is from (1 - y)*(1 + y)."""
    for (a, e), (b, n) in combinations(expr.powers.items(), 2):
        both = of(a) * of(b)
        if a.head == "add" == b.head and e == n and len(expanded(both, False).terms) == 2:
            yield expr / both**e * expanded(both, False) ** e


def gathered(expr: Expr, best: Callable[[Expr], Expr]) -> Iterator[Expr]:
    """A sum, with a factor that several terms share taken out, though it be under a Σ.

    `best` tidies what is left inside the bracket.
    """
    terms = expr.terms
    groups: dict[tuple[Expr, frozenset[Index]], dict[Expr, Expr]] = {}
    for term in terms:
        for x, e in term.powers.items():
            if not (is_risky(x, e) and _is_masked(term)):
                factor = of(x, e if e.denominator > 1 else 1 if e > 0 else -1)
                groups.setdefault((factor, frozenset()), {})[term] = term / factor
            body, bound = opened(x, expr.free) if is_a(x, "sum") and e == 1 else (None, frozenset())
            for y in body.powers if body else ():
                own = [i for i in y.at or sorted(y.free) if i in bound]
                start = max([tag for _, tag in expr.free | bound]) + 1
                to = {i: (i[0], max(start, 40) + k) for k, i in enumerate(dict.fromkeys(own))}
                if body and body.powers[y] > 0 and not (is_risky(y) or _is_masked(body)):
                    rest = term / of(x) * total(rename(body / of(y), to), bound - set(to))
                    groups.setdefault((rename(of(y), to), frozenset(to.values())), {})[term] = rest
    largest = sorted(groups.items(), key=lambda group: (-len(group[1]), -group[0][0].size))
    for (factor, bound), members in largest[:3]:
        if len(members) > 1:
            others = [term for term in terms if term not in members]
            joined = total(factor * best(add(*members.values())), bound)
            yield add(best(add(*others)), joined) if others else joined
    for a, b in combinations(terms, 2) if len(terms) < 9 else ():  # two branches of one `where`
        for x in (*a.powers, *b.powers):
            yes, no = (b, a) if x in a.powers else (a, b)
            if x.head == "logical_not" and x.args[0].atom in yes.powers:
                chosen = call("where", x.args[0], best(yes / x.args[0]), best(no / of(x)))
                yield best(
                    add(chosen, *(term for term in terms if term is not a and term is not b))
                )
