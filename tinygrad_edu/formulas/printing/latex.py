"""Expressions as LaTeX. Only identifiers and escaped text go in, so a label cannot run a macro."""

import re
from typing import Any

from ...notation import literal, subscript
from ..matrices import without_ones
from ..terms import ONE, Expr, Shape, Term, is_expr, shape_of
from .layout import ATOM, POWER, PRODUCT, SUM, Ink, Layout
from .text import CONSTANTS

GREEK = re.compile(
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|"
    "chi|psi|omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega"
)
SHORT_FOR = {"lam": "lambda", "eps": "epsilon"}
RELATIONS = {"less": "<", "greater": ">", "equal": "=", "not_equal": r"\neq"}
RELATIONS |= {"less_equal": r"\leq", "greater_equal": r"\geq"}
RELATIONS |= {
    "bitwise_and": r"\wedge",
    "logical_and": r"\wedge",
    "bitwise_or": r"\vee",
    "logical_or": r"\vee",
}
FUNCTIONS = {x: "\\" + x for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "log", "det")}
FUNCTIONS |= {"sigmoid": r"\sigma", "maximum": r"\max", "minimum": r"\min", "log2": r"\log_2"}
ESCAPES = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", " ": r"\ ", "<": "{<}", ">": "{>}"}
ESCAPES |= {c: "\\" + c for c in "{}_$%#&"}


def escape(text: str) -> str:
    return rf"\mathrm{{{''.join(ESCAPES.get(c, c) for c in text)}}}"


def symbol(name: str) -> str:
    r"""An identifier as a mathematician would set it: theta_1 is \theta_{1}, y_hat is \hat{y}."""
    found = re.fullmatch(r"([A-Za-z]+)(_hat|_bar)?_?([A-Za-z0-9_]*)", name)
    if found is None:
        return escape(name)
    stem, accent, below = found.groups()
    stem = SHORT_FOR.get(stem, stem)
    text = "\\" + stem if GREEK.fullmatch(stem) else stem if len(stem) == 1 else escape(stem)
    text = rf"\{accent[1:]}{{{text}}}" if accent else text
    if below:
        return f"{text}_{{{below if below.isdigit() else symbol(below)}}}"
    return text


def _decimal(text: str) -> str:
    digits, _, exponent = text.partition("e")
    if not exponent:
        return text
    return rf"{digits} \times " * (digits != "1") + f"10^{{{int(exponent)}}}"


def _is_column(term: Term) -> bool:
    return term.head == "reshape" and term.shape == (*shape_of(term.parts[0]), 1) != (1,)


class Latex(Layout):
    def parenthesise(self, text: str) -> str:
        return rf"\left({text}\right)"

    def product(
        self, number: Any, above: list[tuple[Term, Ink]], below: list[tuple[Term, Ink]]
    ) -> Ink:
        if number == 1 and len(above) == 1 and not below:
            return above[0][1]
        top, bottom = map(_decimal, self.fraction(abs(number)))
        sign = "-" * bool(number < 0)
        if below:
            text = rf"\frac{{{self._join(top, above, True)}}}{{{self._join(bottom, below, True)}}}"
        else:
            text = self._join(rf"\frac{{{top or 1}}}{{{bottom}}}" if bottom else top, above, False)
        return Ink(sign + text, ATOM if text.isdigit() and not sign else PRODUCT)

    def _join(self, text: str, factors: list[tuple[Term, Ink]], alone: bool) -> str:
        if alone and not text and len(factors) == 1:
            return factors[0][1].text
        arrays, seen = sum(bool(term.shape) for term, _ in factors), False
        columns = [
            pair
            for pair in factors
            if _is_column(pair[0]) and arrays == 2 and pair[0].shape[1:] == (1,)
        ]
        if len(columns) == 1 and all(len(term.shape) != 1 for term, _ in factors):
            # Scaling the rows of a matrix is a product with a diagonal matrix.
            rest = [pair for pair in factors if pair is not columns[0]]
            rows = rf"\mathrm{{diag}}{self.parenthesise(self.write(columns[0][0].parts[0]))}"
            return self._join(text + r" \, " * bool(text) + rows, rest, False)
        for term, ink in factors:
            bare = (
                term.head in ("matmul", "outer", "total") and arrays <= 1 and ink is factors[-1][1]
            )
            piece = self.within(ink, PRODUCT if bare else POWER)
            # Side by side, two arrays would mean a matrix product.
            gap = (
                r" \odot " if seen and term.shape else r" \cdot " if piece[0].isdigit() else r" \, "
            )
            gap = " " if gap == r" \, " and piece.startswith(r"\left(") else gap
            text, seen = text + gap * bool(text) + piece, seen or bool(term.shape)
        return text or "1"

    def power(self, base: Ink, exponent: Any, shape: Shape = ()) -> Ink:
        if exponent == ONE / 2:
            return Ink(rf"\sqrt{{{base.text}}}", POWER)
        entrywise = r"\odot " if len(shape) > 1 else ""  # or it would be a matrix power
        return Ink(f"{self.within(base, ATOM)}^{{{entrywise}{self.write(exponent)}}}", POWER)

    def exp(self, exponent: Expr) -> Ink:
        text = self.write(exponent)
        if "e" in self.names.values() or r"\frac" in text:
            return Ink(rf"\exp{self.parenthesise(text)}")
        return Ink(f"e^{{{text}}}", POWER)

    def guarded(self, mask: Expr, expr: Expr) -> Ink:
        return Ink(rf"{self.write(mask)} \cdot {self.within(self.expr(expr), POWER)}", PRODUCT)

    def spell(self, term: Term) -> Ink:
        parts, head = term.parts, term.head
        if head in ("sum", "error"):
            return self.sum(parts)
        inks = [self.expr(x) if is_expr(x) else Ink(escape(literal(x))) for x in parts]
        x, last = inks[0], inks[-1]
        match head:
            case "number":
                known = CONSTANTS.get(parts[0], "").replace("np.e", "e").replace("np.", "\\")
                return Ink(known or _decimal(f"{parts[0]:.6g}").replace("inf", r"\infty"))
            case "matmul":
                dot = r" \cdot " if not term.shape else r" \, "
                left = self.within(x, POWER)
                if len(shape_of(parts[0])) == 1 and term.shape:  # vectors are columns
                    b = parts[1]
                    turned = getattr(b, "head", "") == "transpose"
                    matrix = self.expr(b.parts[0]) if turned else self._transposed(last)
                    return Ink(rf"{self.within(matrix, POWER)} \, {left}", PRODUCT)
                return Ink(left + dot + self.within(last, POWER), PRODUCT)
            case "outer":
                return Ink(rf"{self.within(x, POWER)} \, {self._transposed(last).text}", PRODUCT)
            case "transpose" if len(term.shape) == 2:
                return self._transposed(x)
            case "inv":
                return self.power(x, -ONE)
            case "solve":
                return Ink(rf"{self.power(x, -ONE).text} \, {self.within(last, POWER)}", PRODUCT)
            case "power":
                return self.power(x, parts[1], term.shape)
            case "total":
                every = len(parts[1]) == len(shape_of(parts[0]))
                axis = "" if every else rf"_{{\mathrm{{axis}}\ {','.join(map(str, parts[1]))}}}"
                return Ink(rf"\sum{axis} {self.within(x, PRODUCT)}", PRODUCT)
            case "abs":
                return Ink(rf"\left|{x.text}\right|")
            case "norm" if not term.shape:
                return Ink(rf"\left\Vert {x.text}\right\Vert ")
            case "eye":
                return Ink("I")
            case "full":
                ones = r"\mathbf{1}"
                return (
                    Ink(ones)
                    if parts[0] == 1
                    else Ink(rf"{self.within(x, PRODUCT)} \odot {ones}", PRODUCT)
                )
            case "reshape" if _is_column(term):
                return Ink(rf"{self.within(x, POWER)} \, \mathbf{{1}}^{{\top}}", PRODUCT)
            case "reshape" if without_ones(shape_of(parts[0])) == without_ones(term.shape):
                return x
            case "index":
                key = (
                    ink.text if is_expr(p) else escape(subscript([p]))
                    for p, ink in zip(parts[1:], inks[1:])
                )
                return Ink(rf"{self.within(x, ATOM)}\left[{', '.join(key)}\right]")
            case "vector":
                return Ink(r"\left[" + r",\ ".join(ink.text for ink in inks) + r"\right]")
            case "array":
                return x
            case "max" | "min" | "norm" | "logsumexp":
                inks = inks[:1] + [Ink(escape(f"axis={parts[1]}"))] * bool(term.shape)
            case "softmax" | "log_softmax" if parts[1] != (len(term.shape) - 1,):
                inks = [x, Ink(escape(f"axis={parts[1]}"))]
            case "softmax" | "log_softmax" | "one_hot" | "heaviside":
                inks = inks[:1]
            case _ if head in RELATIONS:
                a, b = (self.within(ink, SUM) for ink in inks)
                return Ink(rf"\left[{a} {RELATIONS[head]} {b}\right]")
        name = self.names[term.op] if head == "call" else FUNCTIONS.get(head) or escape(head)
        return Ink(name + self.parenthesise(", ".join(ink.text for ink in inks)))

    def _transposed(self, ink: Ink) -> Ink:
        return Ink(rf"{self.within(ink, ATOM)}^{{\top}}", POWER)
