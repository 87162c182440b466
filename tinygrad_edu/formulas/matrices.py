"""Products, sums along axes and rearrangements of expressions.

An expression leaves out broadcasting: the gradient of a sum is the number 1, not an array of ones.
So each method is told the true shapes, and fills an operand out only where nothing neater will do.
"""

import math
from typing import Any

from ..ops import TABLE
from .algebra import Algebra
from .terms import ONE, ZERO, Expr, Shape, Term, is_a, is_expr, is_mask, product, shape_of, split

SHORT = 12  # a vector up to this long may be written out entry by entry


def _scalars_out(expr: Expr) -> tuple[Expr, Expr]:
    """The expression as a scalar times the rest."""
    rest = product(pair for pair in split(expr)[1].items() if pair[0].shape)
    return expr / rest, rest


def _padded(shape: Shape, ndim: int) -> Shape:
    return (1,) * (ndim - len(shape)) + shape


def without_ones(shape: Shape) -> Shape:
    return tuple(n for n in shape if n != 1)


class Matrices(Algebra):
    """`Algebra`, for arrays."""

    def full(self, expr: Expr, shape: Shape) -> Expr:
        """The expression with its broadcasting written out, if it needs any."""
        if shape_of(expr) == shape:
            return expr
        term = self.term("full", expr, shape=shape)
        term.boolean = is_mask(expr)
        return term

    def linear(self, head: str, expr: Expr, true: Shape, *settings: Any, shape: Shape) -> Expr:
        """A linear operation on one array; scalar factors stay outside."""
        scalar, rest = _scalars_out(expr)
        term = self.term(head, self.full(rest, true), *settings, shape=shape, op=TABLE.get(head))
        term.boolean = is_mask(rest) and head != "scatter"
        return scalar * term

    def add(self, *exprs: Expr, written: bool = False) -> Expr:
        if len(exprs) > 1 and all(is_a(x, "vector") and x.shape == exprs[0].shape for x in exprs):
            entries = (self.add(*each) for each in zip(*(x.parts for x in exprs)))
            return self.term("vector", *entries, shape=exprs[0].shape)
        return super().add(*exprs, written=written)

    def matmul(self, a: Expr, b: Expr, left: Shape, right: Shape, shape: Shape) -> Expr:
        (s, a), (t, b) = _scalars_out(a), _scalars_out(b)
        scalar = self.multiply(s, t)
        if len(left) <= 2 and len(right) <= 2:
            if a is ONE:  # a product with ones is a sum
                return scalar * self.total(b, right, (0,), False)
            if b is ONE:
                return scalar * self.total(a, left, (len(left) - 1,), len(left) == len(right) == 2)
            if (is_a(a, "eye") or is_a(b, "eye")) and (shape_of(a), shape_of(b)) == (left, right):
                return scalar * (b if is_a(a, "eye") else a)
        return scalar * self.term("matmul", self.full(a, left), self.full(b, right), shape=shape)

    def outer(self, a: Expr, b: Expr, shape: Shape) -> Expr:
        (s, a), (t, b) = _scalars_out(a), _scalars_out(b)
        scalar = self.multiply(s, t)
        if a is ONE or b is ONE:
            return scalar * b * self.reshape(a, shape[:1], (shape[0], 1))
        a, b = self.full(a, shape[:1]), self.full(b, shape[1:])
        return scalar * self.term("outer", a, b, shape=shape, op=TABLE["outer"])

    def transpose(self, expr: Expr, true: Shape, axes: tuple[int, ...]) -> Expr:
        scalar, x = _scalars_out(expr)
        shape = tuple(true[i] for i in axes)
        if x is ONE or axes == tuple(range(len(true))):
            return expr
        if axes == (1, 0) and isinstance(x, Term) and x.shape == true:
            if x.head in ("eye", "diag"):
                return expr
            if x.head == "transpose":
                return scalar * x.parts[0]
            if x.head == "sum" and all(
                is_a(_scalars_out(part)[1], "eye", "diag", "outer") for part in x.parts
            ):
                return scalar * self.add(*(self.transpose(part, true, axes) for part in x.parts))
            if x.head == "outer":
                return scalar * self.outer(x.parts[1], x.parts[0], shape)
            if x.head == "matmul" and any(is_a(part, "transpose") for part in x.parts):
                b, a = (self.transpose(part, shape_of(part), axes) for part in x.parts)
                return scalar * self.matmul(a, b, shape_of(a), shape_of(b), shape)
        return self.linear("transpose", expr, true, axes, shape=shape)

    def total(
        self, expr: Expr, true: Shape, axis: Shape | None, keepdims: bool, look_inside: bool = True
    ) -> Expr:
        axes = tuple(range(len(true))) if axis is None else axis

        def varies(term: Term) -> bool:
            lengths = _padded(term.shape, len(true))
            return any(lengths[i] != 1 for i in axes) or bool(term.shape and not keepdims)

        x = product(pair for pair in split(expr)[1].items() if varies(pair[0]))
        own = shape_of(x)
        missing = len(true) - len(own)
        copies = math.prod(true[i] for i in axes if _padded(own, len(true))[i] == 1)
        outside, axes = copies * expr / x, tuple(i - missing for i in axes if i >= missing)
        if not axes:
            return outside * x
        if is_a(x, "one_hot") and axes == (len(own) - 1,):
            return outside
        if is_a(x, "diag") and len(axes) == 1 and not keepdims:
            return outside * x.parts[0]
        if is_a(x, "transpose") and len(own) == 2 and not keepdims:
            x, own, axes = x.parts[0], own[::-1], tuple(sorted(1 - i for i in axes))
        keepdims = keepdims and len(axes) < len(own)
        shape = tuple(1 if i in axes else n for i, n in enumerate(own) if keepdims or i not in axes)
        term = self.term("total", x, axes, keepdims, shape=shape)
        if not look_inside:
            return self.multiply(outside, self.known.get(term, term))
        return self.multiply(outside, self._known_total(x, own, axes, keepdims, term))

    def _known_total(self, x: Expr, true: Shape, axes: Shape, keepdims: bool, term: Term) -> Expr:
        """The sum of x if what it is made of gives that away, as for probabilities; else `term`."""
        inside = getattr(x, "definition", None) or x
        if is_a(inside, "softmax") and inside.parts[1] == axes and inside.shape == true:
            return ONE
        found = term
        if is_a(x, "sum") and not x.written and x.size < 40:
            found = self.add(*(self.total(part, true, axes, keepdims) for part in x.parts))
        elif inside is not x and not isinstance(inside, Term):  # e/sum(e), say
            found = self.total(inside, true, axes, keepdims, look_inside=False)
        return found if found.is_Rational else self.known.get(term, term)

    def reshape(self, expr: Expr, true: Shape, shape: Shape) -> Expr:
        scalar, x = _scalars_out(expr)
        if x is ONE:
            return expr
        if without_ones(true) == without_ones(shape):  # only axes of length 1 come or go
            lengths = iter(n for n, m in zip(_padded(shape_of(x), len(true)), true) if m != 1)
            true, shape = shape_of(x), tuple(n if n == 1 else next(lengths) for n in shape)
        if is_a(x, "reshape") and x.shape == true:
            x = x.parts[0]
            true = shape_of(x)
        if _padded(true, len(shape)) == shape and shape_of(x) == true:
            return scalar * x
        return self.linear("reshape", scalar * x, true, shape, shape=shape)

    def index(self, expr: Expr, true: Shape, key: list[Any], shape: Shape) -> Expr:
        scalar, x = _scalars_out(expr)
        if x is ONE or _only_adds_axes(key):
            return self.reshape(expr, true, shape)
        if is_a(x, "vector") and x.shape == true and _is_one_position(key):
            return self.multiply(scalar, x.parts[key[0]])
        return self.linear("index", expr, true, *key, shape=shape)

    def one_hot(self, labels: Expr, classes: int) -> Term:
        return self.term("one_hot", labels, classes, shape=(*shape_of(labels), classes))

    def scatter(self, g: Expr, true: Shape, key: list[Any], shape: Shape) -> Expr:
        """Zeros of the given shape, with g added at `key`: as a textbook would put it."""
        if _only_adds_axes(key) or math.prod(shape) == math.prod(true) == 1:
            return self.reshape(g, true, shape)
        divisors = [x for x, e in split(g)[1].items() if e == -1 and x.head == "index"]
        for x in divisors if _is_one_position(key) and len(shape) == 1 else ():
            if list(x.parts[1:]) == key and shape_of(x.parts[0]) == shape:  # as from log(p[k])
                return g * x / x.parts[0] * self.one_hot(self.number(key[0] % shape[0]), shape[0])
        if _is_one_position(key) and len(shape) == 1 and shape[0] <= SHORT:
            entries = (g if i == key[0] % shape[0] else ZERO for i in range(shape[0]))
            return self.term("vector", *entries, shape=shape)
        if len(key) == 1 and getattr(key[0], "boolean", False):
            if key[0].shape == shape and not shape_of(g):
                return self.multiply(key[0], g)
        elif all(isinstance(part, slice) and part.step in (None, 1) for part in key):
            spans = [range(n)[part] for n, part in zip(shape, key + [slice(None)] * len(shape))]
            margins = tuple((s.start, n - s.start - len(s)) for s, n in zip(spans, shape))
            return self.linear("pad", g, true, margins, shape=shape)
        elif all(part in (slice(None), slice(None, None, -1)) for part in key):
            return self.index(g, true, key, shape)  # flipping undoes itself
        elif all(
            is_expr(x) and shape_of(x) == true[:1] and not getattr(x, "boolean", False) for x in key
        ):
            if len(key) == len(shape) == 2 and is_a(key[0], "arange") and true == shape[:1]:
                # Where the one-hot row is 1, the entry that was picked from p is just p.
                picked = {
                    x: x.parts[0]
                    for x in split(g)[1]
                    if x.head == "index"
                    and list(x.parts[1:]) == key
                    and shape_of(x.parts[0]) == shape
                }
                whole = product(pair for pair in split(g)[1].items() if pair[0] in picked)
                if all(e.is_Integer for e in split(whole)[1].values()):
                    column = self.reshape(g / whole, true, (*true, 1))
                    return column * whole.xreplace(picked) * self.one_hot(key[1], shape[1])
            if len(key) == 1 and len(true) == len(shape) <= 2 and shape[0] <= 2000:
                rows = self.transpose(self.one_hot(key[0], shape[0]), (true[0], shape[0]), (1, 0))
                return self.matmul(rows, g, (shape[0], true[0]), true, shape)
        return self.linear("scatter", g, true, *key, shape=shape)


def _only_adds_axes(key: list[Any]) -> bool:
    return all(part is None or part is ... or part == slice(None) for part in key)


def _is_one_position(key: list[Any]) -> bool:
    return len(key) == 1 and type(key[0]) is int
