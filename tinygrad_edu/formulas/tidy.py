"""Making an expression shorter, with a bounded amount of work.

The one idea that matters: if the user has named y, and y is a fraction in some inner function k,
as 1/(1 + k) is in k = exp(-z), then k can be written in terms of y. Put that into a slope, factor,
and keep whichever form is shorter. That is how y*(1 - y) is reached. No activation is known here.
"""

import math
from typing import Any

import sympy

from .algebra import Algebra
from .terms import ONE, Expr, Term, is_a, product, size, split

MOST_ATTEMPTS = 300  # calls of sympy.factor for one formula
MOST_TERMS = 400  # in a polynomial once it is multiplied out
MOST_SYMBOLS, MOST_DEGREE, LONGEST_SUM = 8, 24, 250


class Tidier:
    """Shortens the expressions of one formula."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.inverses: dict[Term, list[dict[Term, Expr]]] = {}
        self.users: dict[Term, list[Term]] = {}  # the names whose definitions hold a given Term
        self.shortest: dict[Expr, Expr] = {}
        self.attempts_left = MOST_ATTEMPTS

    def learn(self, name: Term) -> None:
        """Note a name's definition, in case it can be solved for what is inside it."""
        inside = self._equation(name)[1].free_symbols
        for term in inside | _symbols(name.definition):
            self.users.setdefault(term, []).append(name)

    def tidy(self, expr: Expr) -> Expr:
        result, powers = split(expr)
        for group in self._related(powers):
            part = product((term, powers[term]) for term in group)
            if part not in self.shortest:
                self.shortest[part] = min(self._forms(part), key=lambda form: form[0])[1]
            result *= self.shortest[part]
        return result

    def _related(self, powers: dict[Term, Any]) -> list[list[Term]]:
        """The factors, in groups that have symbols in common and so might cancel."""
        groups: list[tuple[set[Term], list[Term]]] = []
        for term in powers:
            symbols, members = _symbols(term), [term]
            outputs = {name for x in symbols for name in self._outputs(x)}
            symbols |= outputs | {
                x for name in outputs for x in self._equation(name)[0].free_symbols
            }
            for other in [group for group in groups if not group[0].isdisjoint(symbols)]:
                groups.remove(other)
                symbols, members = symbols | other[0], members + other[1]
            groups.append((symbols, members))
        return [members for _, members in groups]

    def _outputs(self, term: Term) -> list[Term]:
        """The names that `term` might be rewritten with: those that it is inside or divides."""
        return [
            name
            for name in self.users.get(term, [])
            if _is_function(term)
            or _divides(term, name)
            or any(term in x for x in self._solved(name))
        ]

    def _forms(self, expr: Expr) -> list[tuple[float, Expr]]:
        """The expression and its other forms, each with a score; lower is better."""
        forms: list[tuple[float, Expr]] = [(_score(expr), expr)]
        symbols, opened = _symbols(expr), _open(expr)
        if any(term.head == "sum" for term in split(expr)[1]):
            forms += [(_score(form), form) for form in self._factored(opened)]
        outputs = {name for term in symbols for name in self._outputs(term)}
        for name in sorted(outputs, key=lambda term: term.rank):
            for inverse in self._solved(name):
                for form in self._factored(_substitute(opened, inverse)):
                    # A new denominator could be zero where the slope is fine.
                    if _poles(form) <= _poles(expr):
                        forms.append((_score(form) - 0.5, form))
            if name in symbols and any(_divides(term, name) for term in symbols):
                # The quotient rule says -y/b, but a textbook prefers -a/b**2.
                spelt_out = opened.xreplace({name: _open(name.definition)})
                forms += [(_score(form) - 1.5, form) for form in self._factored(spelt_out)]
        return forms

    def _equation(self, name: Term) -> tuple[Expr, Expr, dict[Term, Expr]]:
        """A name's definition as `value = fraction`, and the names that were looked through."""
        value, fraction = name, name.definition
        number, inner = fraction.as_coeff_Mul()
        if is_a(inner, "log", "log1p"):
            value = self.algebra.function("exp", name / number)
            fraction = inner.parts[0] + int(inner.head == "log1p")
        fraction = _open(fraction)
        steps: dict[Term, Expr] = {}  # names that the user gave to parts of one activation
        while len(steps) < 4 and len(fraction.free_symbols) == 1:
            (step,) = fraction.free_symbols
            inside = set() if step.definition is None else _symbols(step.definition)
            if len(inside) != 1 or not any(
                _is_function(x) or x.definition is not None for x in inside
            ):
                break
            spelt_out = {step: _open(step.definition)}
            steps = {x: form.xreplace(spelt_out) for x, form in steps.items()} | spelt_out
            fraction = fraction.xreplace(spelt_out)
        return value, fraction, steps

    def _solved(self, name: Term) -> list[dict[Term, Expr]]:
        """Ways to write the insides of a name's definition in terms of the name."""
        if name not in self.inverses:
            self.inverses[name] = []
            value, fraction, steps = self._equation(name)
            for k in sorted(filter(_is_function, fraction.free_symbols), key=lambda x: x.rank):
                if (
                    k.shape == name.shape
                    and _affordable(fraction)
                    and (root := _solve(fraction, k, value))
                ):
                    self.inverses[name].append({**steps, k: root})
        return self.inverses[name]

    def _factored(self, expr: Expr) -> list[Expr]:
        if expr is None or not self.attempts_left or not _affordable(expr):
            return []
        self.attempts_left -= 1
        number, powers = split(sympy.factor(expr))
        if not number.is_Rational or not all(
            e.is_Integer or isinstance(x, Term) for x, e in powers.items()
        ):
            return []
        forms = [powers]
        for a in powers:  # (1 - y)*(1 + y) reads better as 1 - y**2; likewise for exp(-y)
            for b in powers:
                if a.is_Add and b.is_Add and a != b and powers[a] == powers[b]:
                    both = sympy.expand(a * b)
                    if len(both.args) == 2:
                        rest = {x: e for x, e in powers.items() if x not in (a, b)}
                        forms.append(rest | {both: powers[a]})
                elif a.is_Add and is_a(b, "exp") and powers[a] == 1 and powers[b] < 0:
                    rest = {x: e for x, e in powers.items() if x not in (a, b)}
                    forms.append(rest | {sympy.expand(a * b ** powers[b]): ONE})
        return [number * product((self._close(x), e) for x, e in form.items()) for form in forms]

    def _close(self, polynomial: Expr) -> Expr:
        """A SymPy sum as a Term: 1 - y and not y - 1, and outputs before data, as in y - t."""
        if not polynomial.is_Add:
            return polynomial

        def place(part: Expr) -> Any:
            powers = split(part)[1]
            computed = any(x.definition is not None or x.head != "name" for x in powers)
            return bool(powers), not computed, sum(powers.values()), sorted(x.rank for x in powers)

        amounts = {
            part: n for n, part in (x.as_coeff_Mul() for x in sorted(polynomial.args, key=place))
        }
        sign = sympy.sign(next(iter(amounts.values())))
        return sign * self.algebra.bracket({part: sign * n for part, n in amounts.items()})


def _score(expr: Expr) -> int:
    return size(expr) + 2 * len(_symbols(expr))


def _openable(term: Term, exponent: Any) -> bool:
    return term.head == "sum" and term.size <= LONGEST_SUM and exponent.is_Integer


def _open(expr: Expr) -> Expr:
    """The expression with its sums as SymPy's own, so that SymPy can work on them."""
    number, powers = split(expr) if not expr.is_Add else (sympy.Add(*map(_open, expr.args)), {})
    return number * product(
        (sympy.Add(*map(_open, term.parts)) if _openable(term, e) else term, e)
        for term, e in powers.items()
    )


def _symbols(expr: Expr) -> set[Term]:
    """The Terms that are left once the sums are opened."""
    found: set[Term] = set()
    for term, e in split(expr)[1].items():
        found |= set().union(*map(_symbols, term.parts)) if _openable(term, e) else {term}
    return found


def _is_function(term: Term) -> bool:
    if term.head == "name":  # such as e, after `e = np.exp(z)`
        inside = [] if term.definition is None else list(split(term.definition)[1])
        return len(inside) == 1 and inside[0].head != "name" and _is_function(inside[0])
    return term.op is not None and term.op.elementwise and not term.boolean


def _divides(term: Term, name: Term) -> bool:
    return any(e < 0 and term in _symbols(x) for x, e in split(name.definition)[1].items())


def _poles(expr: Expr) -> set[Term]:
    return {term for term, e in split(expr)[1].items() if e < 0 and term.head != "exp"}


def _powers_of(k: Term, expr: Expr) -> list[Any]:
    exponents = [power.exp for power in expr.atoms(sympy.Pow) if power.base == k]
    bare = expr.xreplace({k**e: ONE * sympy.Dummy() for e in exponents}).has(k)
    return exponents + [ONE] * bare


def _in_units(expr: Expr, k: Term, unit: Any, new: Expr) -> Expr:
    """The expression with `new` for k**unit; None if other powers of k would be left."""
    exponents = _powers_of(k, expr)
    if all((e / unit).is_Integer for e in exponents):
        return expr.xreplace({k**e: new ** (e / unit) for e in exponents})
    return None


def _solve(definition: Expr, k: Term, value: Expr) -> tuple[Any, Any, Expr] | None:
    """Solve definition = value, if it is a ratio of two linear functions of some power of k."""
    unit = sympy.gcd(_powers_of(k, definition))
    x = sympy.Dummy()
    top, bottom = sympy.fraction(sympy.cancel(_in_units(definition, k, unit, x)))
    terms = dict(sympy.Poly(top - value * bottom, x).terms())
    if len(terms) != 2 or (0,) not in terms:
        return None
    (degree,) = max(terms)
    return unit, degree, -terms[0,] / terms[degree,]


def _substitute(expr: Expr, inverse: dict[Term, Expr]) -> Expr:
    *_, k = inverse
    unit, degree, root = inverse[k]
    expr = expr.xreplace({name: form for name, form in inverse.items() if name != k})
    if not expr.has(k) or not _affordable(expr):
        return None
    if degree > 1:  # tanh is a fraction in k**2: its slope shows that only once it is cancelled
        x = sympy.Dummy()
        if (expr := _in_units(expr, k, unit, x)) is None:
            return None
        expr = sympy.cancel(expr).xreplace({x: k**unit})
    return _in_units(expr, k, unit * degree, root)


def _affordable(expr: Expr) -> bool:
    """Whether SymPy can be trusted to factor this quickly."""

    def measure(x: Expr) -> tuple[int, int, int]:
        """Upper bounds on the terms above and below the line, and on the degree."""
        if x.is_Pow:
            top, bottom, degree = measure(x.base)
            n = min(max(abs(x.exp.p), x.exp.q), MOST_DEGREE + 1)
            top, bottom = (math.comb(min(t, MOST_TERMS) + n - 1, n) for t in (top, bottom))
            return (top, bottom, n * degree) if x.exp > 0 else (bottom, top, n * degree)
        if not x.args:
            return 1, 1, int(x.is_Symbol)
        tops, bottoms, degrees = zip(*map(measure, x.args))
        bottom = math.prod(bottoms)
        if x.is_Mul:
            return math.prod(tops), bottom, sum(degrees)
        return sum(t * bottom // b for t, b in zip(tops, bottoms)), bottom, max(degrees)

    if len(expr.free_symbols) > MOST_SYMBOLS or expr.has(sympy.zoo, sympy.nan):
        return False
    top, bottom, degree = measure(expr)
    # In one or two symbols like terms collect, so there are far fewer than the bound says.
    few = len(expr.free_symbols) <= 2 or max(top, bottom) <= MOST_TERMS
    return few and degree <= MOST_DEGREE
