"""Finding a short form of an expression, with a bounded amount of work.

The one idea that matters: a label's definition is an equation, and can be solved for what is
inside it. If y = 1/(1 + k), then k = 1/y - 1. Put that into a slope, regroup, and keep what is
shortest. That is how y*(1 - y) is reached. No activation is known here.
"""

import heapq
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from .regrouping import expanded, factorised, gathered, paired, shared
from .sums import inner_sums, opened, packed, total
from .terms import (
    Atom,
    Expr,
    Number,
    Table,
    add,
    atoms_in,
    entry,
    is_a,
    is_mask,
    is_positive,
    may_vanish,
    memory,
    number,
    of,
    rebuilt,
    remembered,
    rename,
)

DEEPEST = 1  # brackets inside brackets, in one regrouping
LARGEST = 150  # the size of an expression that is worth working on


class Rule(NamedTuple):
    """atom**power = value, at any indices."""

    atom: Atom
    power: Number
    value: Expr
    exact: bool = False  # it holds at the atom's own indices alone


def _instance(rule: Rule, x: Atom) -> Expr | None:
    """The rule's value at x's indices, if x is the rule's atom at some."""
    if x.outline != rule.atom.outline or (rule.exact and x is not rule.atom):
        return None
    if x.head == "entry":
        return rename(rule.value, dict(zip(rule.atom.at, x.at)))
    for order in permutations(sorted(x.free)) if len(x.free) == len(rule.atom.free) <= 4 else ():
        to = dict(zip(sorted(rule.atom.free), order))
        image = rename(of(rule.atom), to)
        fits = all(i[0] == j[0] for i, j in to.items()) and image.atom is x
        if fits and (image.number == 1 or rule.power.denominator == 1):
            return rename(rule.value, to) / number(image.number) ** rule.power
    return None


def rewritten(expr: Expr, rule: Rule) -> Expr:
    """The expression with a rule applied wherever it fits."""
    needs = rule.atom.tables - {rule.atom.table} if is_a(rule.atom, "sum") else rule.atom.tables
    return _rewritten(expr, rule) if needs <= expr.tables else expr


@remembered
def _rewritten(expr: Expr, rule: Rule) -> Expr:
    result = number(expr.number)
    for x, e in expr.powers.items():
        times = e // rule.power if x.head == "exp" else int(Fraction(e) / rule.power)
        if times and (value := _instance(rule, x)):
            safe = not any(n * times < 0 and may_vanish(y) for y, n in value.powers.items())
            result *= value**times * of(x) ** (e - times * rule.power) if safe else of(x, e)
        elif is_a(x, "sum"):
            body, bound = opened(x, expr.free)
            for inside, over in inner_sums(body, bound) if is_a(rule.atom, "sum") else ():
                inner = packed(inside, over)
                if over != bound and rule.power == 1 and _instance(rule, inner.first):
                    body, bound = body / inside * inner, bound - over
                    break
            changed = rewritten(body, rule)
            result *= of(x, e) if changed is body else total(changed, bound) ** e
        elif x.args and not is_mask(x):  # rounding could tip a comparison
            args = tuple(rewritten(arg, rule) for arg in x.args)
            result *= of(x, e) if args == x.args else rebuilt(x, args) ** e
        else:
            result *= of(x, e)
    return result


def unfolding(table: Table) -> Rule:
    """The rule that puts a name's definition in its place."""
    return Rule(table.entry.first, 1, table.meaning.entry)


class Search:
    """Shortens the expressions of one derivation. `cost` says how long each is, as written."""

    def __init__(self, cost: Callable[[Expr], float]) -> None:
        self.cost, self.enabled = cost, True
        self._stop = 0
        self._depth = 0
        self.rules: list[Rule] = []
        self.divisors: set[int] = set()  # the outlines of what the graph itself divides by
        self._regrouped: dict[Expr, Expr] = {}
        self._shortest: dict[tuple[Expr, int], Expr] = {}

    @property
    def fuel(self) -> int:
        """How many more expressions may be built: a count, so that every machine finds the same."""
        return self._stop - len(memory.get())

    def learn(self, table: Table, inside_sums: bool = True) -> None:
        """Solve a name's definition for each thing in it that has all of its indices."""
        y, definition = table.entry, table.definition
        if definition is None or definition.size > 60:
            return
        found = [unfolding(table)]
        for x, e in definition.powers.items():
            if not may_vanish(x) or len(definition.powers) == 1:  # a mask also guards divisions
                found.append(Rule(x, e, y / (definition / of(x, e))))
        if inside_sums and any(x.head == "add" for x in definition.powers):
            below = definition.where(lambda x: definition.powers[x] < 0)
            terms = expanded(definition / below - y / below, False).terms
            for x in dict.fromkeys(x for term in terms for x in term.powers if x not in y.powers):
                exponents = sorted({term.powers.get(x, 0) for term in terms})
                if len(exponents) == 2 and len(terms) <= 6:
                    low, high = (
                        add(*(t / of(x) ** e for t in terms if t.powers.get(x, 0) == e))
                        for e in exponents
                    )
                    # Books do not trade an input for a later quantity, to save a symbol.
                    if not is_a(x, "name") or high.tables <= y.tables:
                        found.append(Rule(x, exponents[1] - exponents[0], -low / high))
        self.rules += [
            rule
            for rule in dict.fromkeys(found)
            if rule.atom.free == y.free
            and all(rule.atom.at.count(i) <= 1 for i in y.free)
            and not is_a(rule.atom, "size", "number", "delta")
        ]

    def rename(self, old: Table, new: Table) -> None:
        """From now on, write one name in place of another."""
        self.rules = [rule for rule in self.rules if old not in rule.value.tables]
        self.rules.append(Rule(old.entry.first, 1, entry(new, old.axes)))

    def _is_never_zero(self, x: Atom) -> bool:
        if x.outline in self.divisors or is_positive(x):
            return True
        inside = x.table.definition if x.table else x.args[0] if x.head == "group" else None
        return bool(inside and all(map(self._is_never_zero, inside.powers)))

    def _poles(self, expr: Expr) -> set[int]:
        """What it divides by that the graph did not: that could be 0 where the slope is fine."""
        inner = [expr]
        for x in atoms_in(expr):
            inner += [x.table.parts[0].entry] if is_a(x, "sum") else x.args
        below = [x for part in inner for x, e in part.powers.items() if e < 0]
        return {x.outline for x in below if not self._is_never_zero(x)}

    def regrouped(self, expr: Expr) -> Expr:
        """The shortest bracketing that is found, with the same symbols."""
        if expr in self._regrouped:
            return self._regrouped[expr]
        spent = self._depth > DEEPEST or self.fuel <= 0 or expr.size > LARGEST
        if spent or all(x.head != "add" for x in atoms_in(expr)):
            return expr
        self._regrouped[expr] = expr  # so that going round in a circle ends here
        self._depth += 1
        self._regrouped[expr] = min(self._bracketings(expr), key=self.cost)
        self._depth -= 1
        return self._regrouped[expr]

    def _bracketings(self, expr: Expr) -> Iterator[Expr]:
        yield expr
        if len(expr.terms) > 1:
            yield from gathered(expr, self.regrouped)
            yield add(*map(self.regrouped, expr.terms))
        else:
            for x, e in expr.powers.items():
                if is_a(x, "sum"):
                    body, bound = opened(x, expr.free)
                    yield expr / of(x, e) * total(self.regrouped(body), bound) ** e
                elif x.head == "add" and e == 1:
                    yield expr / of(x) * self.regrouped(of(x))
        if any(x.head == "add" for x in expr.powers):
            factors = factorised(expr)
            yield from (factors, *paired(factors))
            for x in (x for x, e in factors.powers.items() if x.head == "add" and e == 1):
                yield factors / of(x) * self.regrouped(of(x))
        for flat in {expanded(expr, False): None, expanded(expr, True): None}:
            if flat is not expr:
                common = shared(flat.terms).where(lambda x: x.head != "add")
                yield self.regrouped(flat)
                yield common * self.regrouped(add(*(term / common for term in flat.terms)))

    def shortest(self, expr: Expr, patience: int, fuel: int) -> Expr:
        """Try the most promising forms first, until `patience` of them have led to nothing."""
        if (expr, patience) in self._shortest or expr.size > LARGEST or not expr.powers:
            return self._shortest.get((expr, patience), expr)
        self._stop = len(memory.get()) + fuel * self.enabled
        poles, best, left = self._poles(expr), expr, patience
        seen, waiting = {expr}, [(self.cost(expr), expr.serial, expr)]
        while waiting and left and self.fuel > 0:
            *_, form = heapq.heappop(waiting)
            left -= 1
            changed = [new for rule in self.rules if (new := rewritten(form, rule)) is not form]
            for new in (form, *sorted(changed, key=lambda x: x.size)):
                if self.fuel <= 0:
                    break
                # The bare substitution is kept too, as its brackets may be another label's.
                for each in (new, self.regrouped(new)) if new.size <= 2 * form.size + 25 else ():
                    if each not in seen:
                        seen.add(each)
                        heapq.heappush(waiting, (self.cost(each), each.serial, each))
                        if self.cost(each) < self.cost(best) and self._poles(each) <= poles:
                            best, left = each, patience
        self._shortest[expr, patience] = best
        return best
