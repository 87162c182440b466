"""Expressions as NumPy source that evaluates to them."""

import math
from typing import Any

from ...notation import OPERATORS, Binds, Code, fill, literal, subscript, template
from ..matrices import without_ones
from ..terms import ONE, Expr, Shape, Term, is_expr, is_mask, shape_of
from .layout import ATOM, COMPARISON, POWER, PRODUCT, SUM, Ink, Layout

CONSTANTS = {math.pi: "np.pi", math.e: "np.e", math.log(2): "np.log(2)", math.log(10): "np.log(10)"}


class Text(Layout):
    times, prefix = "*", "np."

    def product(
        self, number: Any, above: list[tuple[Term, Ink]], below: list[tuple[Term, Ink]]
    ) -> Ink:
        top, bottom = self.fraction(abs(number))
        if number == 1 and len(above) == 1 and not below:
            return above[0][1]
        arrays = sum(bool(term.shape) for term, _ in above + below)
        ups = [
            self.factor(term, ink, arrays == 1, ink is above[-1][1] and not below)
            for term, ink in above
        ]
        downs = [self.within(ink, POWER) for _, ink in below]
        if not top and (not above or (number < 0 and above[0][0].boolean)):
            top = "1"  # NumPy will not negate a mask
        ups, downs = [top] * bool(top) + ups, [bottom] * bool(bottom) + downs
        text = "-" * bool(number < 0) + self.times.join(ups)
        if downs:
            text += "/" + (downs[0] if len(downs) == 1 else f"({self.times.join(downs)})")
        return Ink(text, ATOM if text == top else PRODUCT)

    def factor(self, term: Term, ink: Ink, only_array: bool, last: bool) -> str:
        # `2*X.T @ r` means the same however it is grouped; `y*X.T @ r` does not.
        bare = term.head == "matmul" and only_array and bool(term.shape)
        return self.within(ink, PRODUCT if bare else POWER)

    def power(self, base: Ink, exponent: Any, shape: Shape = ()) -> Ink:
        if exponent == ONE / 2:
            return Ink(f"{self.prefix}sqrt({base.text})")
        return Ink(f"{self.within(base, ATOM)}**{self.within(self.expr(exponent), ATOM)}", POWER)

    def exp(self, exponent: Expr) -> Ink:
        return Ink(f"{self.prefix}exp({self.numeric(exponent).text})")

    def guarded(self, mask: Expr, expr: Expr) -> Ink:
        return Ink(f"{self.prefix}where({self.write(mask)}, {self.write(expr)}, 0)")

    def numeric(self, expr: Expr) -> Ink:
        """The expression as numbers, even if it is a mask: NumPy adds masks with "or"."""
        ink = self.expr(expr)
        return Ink(f"1.0*{self.within(ink, PRODUCT)}", PRODUCT) if is_mask(expr) else ink

    def first_of_sum(self, parts: Any) -> Ink:
        two_masks = is_mask(parts[1]) or is_mask(-parts[1])
        return self.numeric(parts[0]) if two_masks else self.expr(parts[0])

    def code(self, part: Any, masks: bool = False) -> Code:
        if not is_expr(part):
            return literal(part)
        ink = self.expr(part) if masks else self.numeric(part)
        return Code(ink.text, Binds.ATOM if ink.hold == ATOM else Binds.COMPARISON)

    def spell(self, term: Term) -> Ink:
        parts, head = term.parts, term.head
        match head:
            case "sum" | "error":
                return self.sum(parts)
            case "number":
                return Ink(CONSTANTS.get(parts[0], literal(parts[0])))
            case "matmul":
                a, b = map(self.numeric, parts)
                chained = getattr(parts[0], "head", "") == "matmul"
                return Ink(
                    f"{self.within(a, PRODUCT if chained else POWER)} @ {self.within(b, POWER)}",
                    PRODUCT,
                )
            case "power":
                return Ink("**".join(self.within(self.numeric(x), ATOM) for x in parts), POWER)
            case "index" | "scatter":
                key = subscript(self.code(x, masks=True) if is_expr(x) else x for x in parts[1:])
                x = self.code(parts[0], masks=term.boolean)
                if head == "index":
                    return Ink(f"{x:tight}[{key}]")
                size, flat = math.prod(term.shape), len(term.shape) == 1
                back = "" if flat else f".reshape{term.shape}"
                places = f"np.arange({size}){back}[{key}]"
                return Ink(f"np.bincount(np.ravel({places}), np.ravel({x}), {size}){back}")
            case "call":
                args = (
                    self.names.get((term, i)) or self.code(x, True) for i, x in enumerate(parts)
                )
                return Ink(f"{self.names[term.op]}({', '.join(args)})")
        keeps_masks = term.boolean or head in ("total", "one_hot")
        codes = [
            self.code(x, keeps_masks or (head, i) == ("where", 0)) for i, x in enumerate(parts)
        ]
        if (text := _array_notation(term, codes)) is not None:
            return Ink(text, SUM if head == "log_softmax" else ATOM)
        assert term.op is not None
        if term.op.forward in OPERATORS:
            sides = (self.within(self.expr(x), ATOM if "bitwise" in head else SUM) for x in parts)
            return Ink(f" {OPERATORS[term.op.forward]} ".join(sides), COMPARISON)
        code = fill(template(term.op.forward), codes)
        text = code.replace(" / ", "/").replace("np.absolute", "np.abs").replace(", 1/2)", ", 0.5)")
        return Ink(text, ATOM if code.binds == Binds.ATOM else COMPARISON)


def _along(term: Term, axes: Any, keepdims: bool) -> str:
    every = axes is None or len(axes) == len(shape_of(term.parts[0]))
    axis = "" if every else f", axis={axes[0] if len(axes) == 1 else axes}"
    return axis + ", keepdims=True" * keepdims


def _array_notation(term: Term, codes: list[Code]) -> str | None:
    """How NumPy's users write an array operation, where that is not how its forward function is."""
    x, parts, shape = codes[0], term.parts, term.shape
    size = literal(shape[0] if len(shape) == 1 else shape)
    match term.head:
        case "array":
            return f"np.array({x})"
        case "vector":
            return f"np.array([{', '.join(codes)}])"
        case "arange" | "eye" | "diag":
            return f"np.{term.head}({x})"
        case "full":
            return f"np.full({size}, {x})"
        case "pad":
            return f"np.pad({x}, {literal(parts[1][0]) if len(shape) == 1 else codes[1]})"
        case "one_hot":
            return f"np.eye({parts[1]})[{x}]"
        case "transpose" if parts[1] == tuple(range(len(shape)))[::-1]:
            return f"{x:tight}.T"
        case "reshape" if (own := shape_of(parts[0])) == without_ones(shape):
            return f"{x:tight}[{', '.join('None' if n == 1 else ':' for n in shape)}]" if own else x
        case "reshape":
            return f"{x:tight}.reshape({size.strip('()') or '()'})"
        case "total" | "max" | "min" | "norm":
            name = {"total": "sum", "norm": "linalg.norm"}.get(term.head, term.head)
            return f"np.{name}({x}{_along(term, *parts[1:])})"
        case "logsumexp" | "log_softmax" | "softmax":
            axis = literal(parts[1][0] if parts[1] and len(parts[1]) == 1 else parts[1])
            keep = ", keepdims=True" * (term.head != "logsumexp" or parts[2])
            total = f"np.logaddexp.reduce({x}, axis={axis}{keep})"
            forms = {"log_softmax": f"{x} - {total}", "softmax": f"np.exp({x} - {total})"}
            return forms.get(term.head, total)
        case "cumsum":
            return f"np.cumsum({x}, axis={parts[1]})"
        case "einsum":
            return f"np.einsum({codes[2]}, {x}, {codes[1]})"
        case "concatenate" | "stack":
            return f"np.{term.head}([{', '.join(codes[1:])}], axis={x})"
    return None
