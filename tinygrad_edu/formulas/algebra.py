"""Entry-by-entry arithmetic on expressions. Every rewrite here holds for negative numbers too."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from ..ops import TABLE, Op
from .terms import ONE, ZERO, Expr, Shape, Term, is_a, is_expr, is_risky, product, shape_of, split

OPPOSITES = {"less": "greater_equal", "greater": "less_equal", "equal": "not_equal"}
OPPOSITES |= {b: a for a, b in OPPOSITES.items()}


class Algebra:
    """Builds the expressions of one formula. Asked twice for a Term, it gives the same one."""

    def __init__(self) -> None:
        self.made: dict[Any, Term] = {}
        self.sums: dict[Any, tuple[Term, Any]] = {}
        self.known: dict[Expr, Term] = {}  # what the user has a name for, should a rule redo it
        self.decimals = False  # whether the user writes 0.3, and so should not be shown 3/10

    def term(self, head: str, *parts: Any, shape: Shape, op: Op | None = None) -> Term:
        key = (head, op, shape, *(part if is_expr(part) else repr(part) for part in parts))
        if key not in self.made:
            self.made[key] = Term.make(head, parts, shape)
            self.made[key].op = op
        return self.made[key]

    def number(self, x: Any) -> Expr:
        """A fraction if a short one is exact; otherwise the number is left alone, as a Term."""
        if isinstance(x, int | np.integer | np.bool_):
            return sympy.Integer(int(x))
        if math.isfinite(x):
            if (
                simple := Fraction(float(x)).limit_denominator(12)
            ).numerator / simple.denominator == x:
                self.decimals |= simple.denominator in (5, 10)
                return sympy.Rational(simple.numerator, simple.denominator)
            if len(str(x).partition("e")[0].strip("-0.")) <= 8:
                self.decimals = True
                return sympy.Rational(str(x))
        return (-1 if x < 0 else 1) * self.term("number", abs(float(x)), shape=())

    def multiply(self, a: Expr, b: Expr) -> Expr:
        number, powers = split(a * b)
        for term, exponent in list(powers.items()):
            if term.boolean and exponent > 1:
                powers[term] = ONE
            elif term.head == "sign" and exponent == 1 and powers.get(x := term.parts[0], 0) >= 1:
                del powers[term]
                powers[x] -= 1
                magnitude = self.function("abs", x)
                powers[magnitude] = powers.get(magnitude, ZERO) + 1
        # Start afresh before the number is past what a float holds, or the product past reading.
        if max(abs(number.p), number.q).bit_length() > 900 or len(powers) > 24:
            return self.term("sum", a, shape=shape_of(a)) * self.term("sum", b, shape=shape_of(b))
        return number * product(powers.items())

    def power(self, base: Expr, exponent: Expr) -> Expr:
        if not exponent.is_Rational or (base == 0 and exponent < 0):
            return self.function("power", base, exponent)
        number = split(base)[0]
        if exponent.is_Integer and abs(exponent) * math.log2(max(abs(number.p), number.q)) < 200:
            return base**exponent
        if not isinstance(base, Term):  # (x**2)**(1/2) is not x, so keep the base whole
            base = self.term("sum", base, shape=shape_of(base))
        return base**exponent

    def add(self, *exprs: Expr, written: bool = False) -> Expr:
        """A sum. Unless the user wrote it, what its terms have in common is taken outside."""
        exprs = tuple(expr for expr in exprs if expr != 0)
        if len(exprs) < 2:
            return exprs[0] if exprs else ZERO
        common = ONE if written else _common_factor(exprs)
        amounts: dict[Expr, Any] = {}
        for i, expr in enumerate(exprs):
            number, rest = (expr / common).as_coeff_Mul()
            loose = is_a(rest, "sum") and (i == 0 and number == 1 if written else not rest.written)
            for part in rest.parts if loose and abs(number) == 1 else [rest]:
                amount, part = part.as_coeff_Mul()
                amounts[part] = amounts.get(part, ZERO) + number * amount
        amounts = {part: amount for part, amount in amounts.items() if amount != 0}
        return common * (self._two_branches(amounts) or self.bracket(amounts, written))

    def bracket(self, amounts: dict[Expr, Any], written: bool = False) -> Expr:
        """The sum of amount * part, reusing any earlier sum of which it is a multiple."""
        if len(amounts) < 2:
            return sum((amount * part for part, amount in amounts.items()), ZERO)
        scale = amounts[min(amounts, key=hash)]
        key = frozenset((part, amount / scale) for part, amount in amounts.items())
        if key not in self.sums:
            parts = [amount * part for part, amount in amounts.items()]
            term = self.term("sum", *parts, shape=shape_of(*parts))
            term.written = written
            self.sums[key] = term, scale
        term, its_scale = self.sums[key]
        return scale / its_scale * term

    def _two_branches(self, amounts: dict[Expr, Any]) -> Expr:
        """mask*a + (not mask)*b is where(mask, a, b)."""
        if len(amounts) == 2:
            a, b = (amount * part for part, amount in amounts.items())
            for mask in split(a)[1]:
                if mask.boolean and (other := self.opposite(mask)) in split(b)[1]:
                    if other.rank < mask.rank:  # the condition as the user wrote it
                        return self.where(other, b / other, a / mask)
                    return self.where(mask, a / mask, b / other)
        return None

    def function(self, name: str, *args: Any, boolean: bool = False) -> Expr:
        """A built-in elementwise operation, applied."""
        scale = ONE
        if name == "exp":  # exp(-z) and exp(2*z) are powers of one thing
            scale, inner = args[0].as_coeff_Mul()
            if scale == 0 or max(abs(scale.p), scale.q) > 1000:
                scale, inner = ONE, args[0]
            args = (inner,)
        term = self.term(name, *args, shape=shape_of(*filter(is_expr, args)), op=TABLE[name])
        term.boolean |= boolean
        return term**scale

    def opposite(self, mask: Term) -> Expr:
        if mask.head in OPPOSITES and not any(map(is_risky, mask.parts)):  # NaN fails both
            return self.function(OPPOSITES[mask.head], *mask.parts, boolean=True)
        if mask.head == "logical_not" and getattr(mask.parts[0], "boolean", False):
            return mask.parts[0]
        return self.function("logical_not", mask, boolean=True)

    def where(self, condition: Expr, a: Expr, b: Expr) -> Expr:
        if condition.is_Rational or a == b:
            return a if condition != 0 else b
        if not getattr(condition, "boolean", False):
            condition = self.function("not_equal", condition, ZERO, boolean=True)
        if b == 0:
            return self.multiply(condition, a)
        if a == 0:
            return self.multiply(self.opposite(condition), b)
        return self.function("where", condition, a, b)


def _common_factor(exprs: tuple[Expr, ...]) -> Expr:
    numbers, powers = zip(*map(split, exprs))
    common = ONE if len({abs(number) for number in numbers}) > 1 else abs(numbers[0])
    for term in set(powers[0]).intersection(*powers[1:]):
        exponents = {each[term] for each in powers}
        if len(exponents) == 1 or all(e.is_Integer and e > 0 for e in exponents):
            common *= term ** min(exponents)
    return -common if all(number < 0 for number in numbers) else common
