"""Matrices of derivatives. A backward pass seeded with v gives M @ v; this takes the v off."""

from .matrices import Matrices
from .terms import ZERO, Expr, Term, children, is_a, shape_of, split, terms_in


def matrix_of(expr: Expr, v: Term, algebra: Matrices) -> Expr:
    """The M for which expr is M @ v. Raises NotImplementedError if there is no neat one."""
    (n,) = v.shape
    found: dict[Term, Expr] = {v: algebra.term("eye", n, shape=(n, n))}

    def of(x: Expr) -> Expr:
        if x == 0:
            return ZERO
        linear = [(term, e) for term, e in split(x)[1].items() if term in found]
        if len(linear) != 1 or linear[0][1] != 1 or len(shape := shape_of(x)) > 1:
            raise NotImplementedError
        term = linear[0][0]
        scale, matrix = x / term, found[term]
        if not shape_of(scale):
            return algebra.multiply(scale, matrix)
        if not term.shape:
            return algebra.outer(scale, matrix, (*shape, n))
        if term.head == "sum" and v in term.parts:  # as in softmax: diag(p) - outer(p, p)
            return algebra.add(*(of(scale * part) for part in term.parts))
        if is_a(matrix, "eye") and shape_of(scale) == (n,):
            return algebra.term("diag", scale, shape=(n, n))
        return algebra.multiply(algebra.reshape(scale, shape, (*shape, 1)), matrix)

    for term in terms_in(expr):
        if not any(child in found for child in children(term)):
            continue
        parts, shape = term.parts, (*term.shape, n)
        if term.head in ("sum", "full"):
            found[term] = algebra.add(*map(of, parts))
        elif term.head == "total":
            found[term] = algebra.total(of(parts[0]), (*shape_of(parts[0]), n), (0,), False)
        elif term.head == "matmul":
            a, x = parts
            if not found.keys().isdisjoint(split(a)[1]):  # x @ A is A.T @ x
                a, x = algebra.transpose(x, shape_of(x), (1, 0)[-len(shape_of(x)) :]), a
            found[term] = algebra.matmul(a, of(x), shape_of(a), (*shape_of(x), n), shape)
        elif term.head == "index" and not term.shape and len(parts) == 2:
            found[term] = algebra.index(of(parts[0]), (*shape_of(parts[0]), n), [parts[1]], shape)
        elif term.head == "vector":
            rows = (algebra.full(of(part), (n,)) for part in parts)
            found[term] = algebra.term("stack", 0, *rows, shape=shape)
        else:
            raise NotImplementedError
    return of(expr)
