"""What every notation shares: the order of factors, signs, and when parentheses are needed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from ..terms import Expr, Shape, Term, children, is_a, is_risky, product, split

COMPARISON, SUM, PRODUCT, POWER, ATOM = range(5)  # how tightly a piece of text holds together


class Ink(NamedTuple):
    text: str
    hold: int = ATOM


def _plus_first(parts: Iterable[Expr]) -> list[Expr]:
    return sorted(parts, key=lambda part: bool(split(part)[0] < 0))


@dataclass
class Layout:
    """A notation. `names` holds what to write for each Term that is not to be spelt out."""

    names: Mapping[Any, str]
    decimals: bool = False

    def write(self, expr: Expr) -> str:
        return self.expr(expr).text

    def expr(self, expr: Expr) -> Ink:
        number, powers = split(expr)
        if number < 0 and list(powers.values()) == [1] and self._turns(term := next(iter(powers))):
            return self.product(
                -number, [(term, self.sum(_plus_first(-x for x in term.parts)))], []
            )
        masks = [
            term for term in powers if (term.boolean or term.head == "one_hot") and powers[term] > 0
        ]
        if (
            masks
            and is_risky(expr)
            and (expr / product((term, powers[term]) for term in masks)).free_symbols
        ):
            mask = product((term, powers[term]) for term in masks)
            return self.guarded(mask, expr / mask)
        above: list[tuple[Term, Ink]] = []
        below: list[tuple[Term, Ink]] = []
        for term in sorted(powers, key=self._place):
            exponent = powers[term]
            if term.head == "exp" and term not in self.names:
                above.append((term, self.exp(exponent * term.parts[0])))
            else:
                ours = term is not expr and self._turns(term)
                ink = self.sum(_plus_first(term.parts)) if ours else self.term(term)
                ink = ink if abs(exponent) == 1 else self.power(ink, abs(exponent), term.shape)
                (above if exponent > 0 else below).append((term, ink))
        return self.product(number, above, below)

    def _turns(self, term: Term) -> bool:
        """Whether -(a - b) may be written b - a: not if the user wrote a - b, nor for 1 - y."""
        if term.head != "sum" or term.written or term in self.names:
            return False
        return not term.parts[0].is_Rational and any(split(part)[0] < 0 for part in term.parts)

    def _place(self, term: Term) -> tuple[Any, ...]:
        """Inputs first, then each output beside its slope, as in x*y*(1 - y)*(t - y)."""
        inside = list(children(term)) if term.head == "sum" else [term]
        latest: float = max((x.age for x in inside if x.definition is not None), default=-1)
        late = any(is_a(x, "matmul", "total", "einsum", "error") for x in inside)
        if term.op and not term.boolean and term not in self.names and any(children(term)):
            latest = math.inf
        kind = {"number": 0, "name": 1, "sum": 3}.get(term.head, 2) if term not in self.names else 1
        return late, latest, kind, len(inside), len(term.shape), term.age, term.rank

    def sum(self, parts: Any) -> Ink:
        if len(parts) == 1:
            return self.expr(parts[0])
        text = self.within(self.first_of_sum(parts), SUM)
        for part in parts[1:]:
            sign = -1 if split(part)[0] < 0 else 1
            text += (" - " if sign < 0 else " + ") + self.within(self.expr(sign * part), PRODUCT)
        return Ink(text, SUM)

    def first_of_sum(self, parts: Any) -> Ink:
        return self.expr(parts[0])

    def fraction(self, number: Any) -> tuple[str, str]:
        """A positive rational, as what goes above and below the line; "" stands for 1."""
        decimal = Decimal(number.p) / Decimal(number.q)
        exact = decimal.as_integer_ratio() == (number.p, number.q)
        if max(number.p, number.q) >= 2**63 or (exact and self.decimals and number.q > 2):
            return repr(float(decimal)), ""
        return str(number.p) * (number.p != 1), str(number.q) * (number.q != 1)

    def within(self, ink: Ink, hold: int) -> str:
        """The text, in parentheses unless it holds together at least this tightly."""
        return ink.text if ink.hold >= hold else self.parenthesise(ink.text)

    def parenthesise(self, text: str) -> str:
        return f"({text})"

    def term(self, term: Term) -> Ink:
        return self.name(term) if term in self.names else self.spell(term)

    def name(self, term: Term) -> Ink:
        return Ink(self.names[term])

    def spell(self, term: Term) -> Ink:
        raise NotImplementedError

    def product(
        self, number: Any, above: list[tuple[Term, Ink]], below: list[tuple[Term, Ink]]
    ) -> Ink:
        raise NotImplementedError

    def power(self, base: Ink, exponent: Any, shape: Shape = ()) -> Ink:
        raise NotImplementedError

    def exp(self, exponent: Expr) -> Ink:
        raise NotImplementedError

    def guarded(self, mask: Expr, expr: Expr) -> Ink:
        raise NotImplementedError
