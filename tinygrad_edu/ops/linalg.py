"""Matrix operations. `.mT` transposes the last two axes, so the rules serve stacks too."""

import operator
from functools import partial

import numpy as np

from .contraction import contract
from .op import Op, Operand, primitive
from .shapes import scatter

of_matrix = partial(primitive, stacks=True)

# `matmul` never sees a vector against a stack of matrices: `@` makes the vector a matrix first.


def _left_rule(g: Operand, y: Operand, a: Operand, b: Operand) -> Operand:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else outer(g, b)
    return b @ g if a.ndim == 1 else g @ b.mT


def _right_rule(g: Operand, y: Operand, a: Operand, b: Operand) -> Operand:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else outer(a, g)
    return a.mT @ g


def _reverse(spec: str, order: str) -> str:
    """An einsum's gradient is the same einsum, with an operand and the output exchanged."""
    a, b, y = spec.replace("->", ",").split(",")
    return order.format(a=a, b=b, y=y)


def _solve_rule(g: Operand, y: Operand, a: Operand, b: Operand) -> Operand:
    return -outer(solve(a.mT, g), y) if b.ndim == 1 else -solve(a.mT, g) @ y.mT


def cofactors(a: Operand) -> Operand:
    """det(a) * inv(a).T, by a route that also works when a is singular."""
    u, s, vt = np.linalg.svd(np.nan_to_num(a))
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None, :]).prod(axis=-1)
    sign = np.sign(np.linalg.det(u @ vt))[..., None, None]
    return sign * (u * others[..., None, :]) @ vt + 0 * a  # 0 * a hands on any NaN


def _cofactor_rule(g: Operand, y: Operand, a: Operand) -> Operand:
    # Each cofactor is the determinant of a minor, so this needs no inverse either.
    n = a.shape[-1]
    if n < 2:
        return 0 * g
    others = np.array([np.delete(np.arange(n), i) for i in range(n)])
    key = (..., others[:, None, :, None], others[None, :, None, :])
    signs = (-1) ** np.add.outer(np.arange(n), np.arange(n))
    return scatter((g * signs)[..., None, None] * cofactor(a[key]), a.shape, *key)


def _cholesky_rule(g: Operand, y: Operand, a: Operand) -> Operand:
    # NumPy reads the lower triangle alone, so each entry there answers for its mirror image too.
    lower = (np.tri(a.shape[-1]) - np.eye(a.shape[-1]) / 2).astype(y.dtype)
    undo = inv(y)
    half = undo.mT @ (lower * (y.mT @ g)) @ undo
    return lower * (half + half.mT)


def _pinv_rule(g: Operand, y: Operand, a: Operand) -> Operand:
    # The inverse's rule, and a term for each side on which y fails to undo a. The rank is fixed.
    left, right = g.mT @ y @ y.mT, y.mT @ y @ g.mT
    return -y.mT @ g @ y.mT + (left - a @ (y @ left)) + (right - right @ y @ a)


matmul = primitive("matmul", operator.matmul, _left_rule, _right_rule, polynomial=True)
outer = primitive(
    "outer",
    lambda a, b: np.outer(a, b),
    lambda g, y, a, b: g @ b,
    lambda g, y, a, b: g.mT @ a,
)
# Two operands, and each letter in at least two of the three places.
einsum: Op = primitive(
    "einsum",
    contract,
    lambda g, y, a, b, spec: einsum(g, b, _reverse(spec, "{y},{b}->{a}")),
    lambda g, y, a, b, spec: einsum(a, g, _reverse(spec, "{a},{y}->{b}")),
)
solve: Op = primitive(
    "solve",
    lambda a, b: np.linalg.solve(a, b),
    _solve_rule,
    lambda g, y, a, b: solve(a.mT, g),
)
inv = of_matrix("inv", lambda a: np.linalg.inv(a), lambda g, y, a: -y.mT @ g @ y.mT)
pinv = of_matrix("pinv", lambda a: np.linalg.pinv(a), _pinv_rule)
cholesky = of_matrix("cholesky", lambda a: np.linalg.cholesky(a), _cholesky_rule)
det = of_matrix("det", lambda a: np.linalg.det(a), lambda g, y, a: g[..., None, None] * cofactor(a))
cofactor: Op = of_matrix("cofactor", cofactors, _cofactor_rule)
det_sign = of_matrix("det_sign", lambda a: np.linalg.slogdet(a)[0])
logabsdet = of_matrix(
    "logabsdet",
    lambda a: np.linalg.slogdet(a)[1],
    lambda g, y, a: g[..., None, None] * inv(a).mT,
)
