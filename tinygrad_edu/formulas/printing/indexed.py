"""Expressions entry by entry, with a Σ for each sum, as a lecture writes them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

from ..matrices import without_ones
from ..terms import Expr, Shape, Term, is_a, is_expr, shape_of
from .layout import ATOM, POWER, PRODUCT, Ink
from .text import Text


@dataclass
class Indexed(Text):
    at: tuple[str, ...] = ()  # the entry being written; broadcasting lines it up from the right
    lengths: dict[str, int] = field(default_factory=dict)  # of the letters now in use
    cases: int | None = None  # the length of the axis that n runs over
    times, prefix = " ", ""

    def entry(self, expr: Expr, shape: Shape) -> tuple[str, str]:
        """The letters of a typical entry of the expression, and that entry."""
        self.lengths = {}
        letters = [self._letter(n, i == 0 and n == self.cases) for i, n in enumerate(shape)]
        return "".join(letters), self._at(expr, letters).text

    def _letter(self, length: int, for_cases: bool) -> str:
        spare: Iterator[str] = chain("n" * for_cases, "ijklmpqrs", (f"i{k}" for k in count(1)))
        letter = next(x for x in spare if x not in self.lengths and x not in self.names.values())
        self.lengths[letter] = length
        if letter == "n" and self.cases is None:
            self.cases = length
        return letter

    def _at(self, expr: Expr, at: Any) -> Ink:
        outer, self.at = self.at, tuple(at)
        ink = self.expr(expr)
        self.at = outer
        return ink

    def _own(self, term: Term) -> list[str]:
        """The term's indices. An axis of length 1 that is broadcast stays at its one entry."""
        at = self.at[len(self.at) - len(term.shape) :]
        return [x if self.lengths.get(x, n) == n else "0" for x, n in zip(at, term.shape)]

    def _product(self, *entries: tuple[Expr, Any]) -> Ink:
        inks = [self._at(expr, at) for expr, at in entries]
        hold = [POWER if set("Σ/") & set(ink.text) else PRODUCT for ink in inks[:-1]] + [PRODUCT]
        return Ink(" ".join(map(self.within, inks, hold)), PRODUCT)

    def _sum_over(self, letters: list[str], *entries: tuple[Expr, Any]) -> Ink:
        body = self._product(*entries)
        for letter in letters:
            del self.lengths[letter]
        return Ink("".join(f"Σ_{x} " for x in letters) + body.text, PRODUCT)

    def factor(self, term: Term, ink: Ink, only_array: bool, last: bool) -> str:
        # A Σ reaches to the end of its product, so the last factor needs no parentheses.
        return self.within(ink, PRODUCT if last and ink.text[0] != "-" else POWER)

    def numeric(self, expr: Expr) -> Ink:
        return self.expr(expr)

    def name(self, term: Term) -> Ink:
        return Ink(self.names[term] + "_" * bool(term.shape) + "".join(self._own(term)))

    def spell(self, term: Term) -> Ink:
        at, parts = self._own(term), term.parts
        own = shape_of(parts[0]) if is_expr(parts[0]) else ()
        match term.head:
            case "matmul":
                a, b = parts
                k = self._letter(own[-1], is_a(a, "transpose") or len(own) == 1)
                rows, columns = len(own) > 1, len(shape_of(b)) > 1
                left = [*at[: len(at) - columns], k]
                right = [*at[: len(at) - columns - rows], k, *at[len(at) - columns :]]
                return self._sum_over([k], (a, left), (b, right))
            case "total":
                letters = {i: self._letter(own[i], i == 0) for i in parts[1]}
                kept = iter(x for i, x in enumerate(at) if not parts[2] or i not in letters)
                inner = [letters.get(i) or next(kept) for i in range(len(own))]
                return self._sum_over(list(letters.values()), (parts[0], inner))
            case "einsum":
                a, b, y = parts[2].replace("->", ",").split(",")
                summed = {c: self._letter(n, False) for c, n in zip(a, own) if c not in y}
                letter = dict(zip(y, at)) | summed
                entries = ((x, [letter[c] for c in word]) for x, word in zip(parts, (a, b)))
                return self._sum_over(list(summed.values()), *entries)
            case "outer":
                return self._product((parts[0], at[:1]), (parts[1], at[1:]))
            case "transpose":
                return self._at(parts[0], [at[parts[1].index(i)] for i in range(len(at))])
            case "full":
                return self._at(parts[0], at)
            case "reshape" if without_ones(own) == without_ones(term.shape):
                kept = iter(x for x, n in zip(at, term.shape) if n != 1)
                return self._at(parts[0], ["0" if n == 1 else next(kept) for n in own])
            case "one_hot":
                return Ink(f"[{self._at(parts[0], at[:-1]).text} = {at[-1]}]")
            case "eye":
                return Ink(f"[{at[0]} = {at[1]}]")
            case "diag":
                entry = self.within(self._at(parts[0], at[:1]), POWER)
                return Ink(f"[{at[0]} = {at[1]}] {entry}", PRODUCT)
            case "softmax" if parts[1] == (len(at) - 1,):
                return Ink(f"softmax({Text(self.names).write(parts[0])})_{''.join(at)}")
        if term.head in ("sum", "error", "number") or (term.op and term.op.elementwise):
            text, hold = super().spell(term)
            return Ink(text.replace("np.", "") if term.head != "sum" else text, hold)
        whole = Text(self.names, self.decimals).spell(term)  # it has no index notation
        return Ink(f"{self.within(whole, ATOM)}_{''.join(at)}") if at else whole
