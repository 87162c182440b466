"""Products, einsum and `np.linalg`."""

import operator
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from ..ops import Function, Operand, linalg, reductions, shapes
from .reducing import axes, total
from .refusals import refuse
from .registry import Ints, implements, in_the_graph, operand
from .reshaping import floats, moveaxis, ravel, reshape, transpose


def matmul(a: ArrayLike, b: ArrayLike) -> Operand:
    # A list or a data frame goes in as it is, so that the graph can find its label.
    left = getattr(a, "shape", None) or operand(a).shape
    right = getattr(b, "shape", None) or operand(b).shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise ValueError(
            f"@ cannot multiply shapes {left} and {right}: the last axis on the left must be as "
            "long as the rows on the right are many. Transpose one with .T, or use * for a scalar"
        )
    if len(left) > 2 and len(right) == 1:
        return linalg.matmul(a, operand(b)[:, None])[..., 0]
    if len(left) == 1 and len(right) > 2:
        return linalg.matmul(operand(a)[None], b)[..., 0, :]
    return linalg.matmul(a, b)


@implements(np.dot)
def dot(a: ArrayLike, b: ArrayLike, out: None = None) -> Operand:
    refuse("dot", out=out)
    if np.ndim(a) == 0 or np.ndim(b) == 0:  # here, unlike in a * b, a Python float is a float64
        return operand(a) * operand(b)
    return matmul(a, b) if np.ndim(b) <= 2 else tensordot(a, b, (-1, -2))


@implements(np.vdot)
def vdot(a: ArrayLike, b: ArrayLike) -> Operand:
    return matmul(ravel(operand(a)), ravel(operand(b)))


@implements(np.linalg.vecdot, several=True)
def vecdot(x1: ArrayLike, x2: ArrayLike, *, axis: int = -1) -> Operand:
    a, b = (moveaxis(x, axis, -1) for x in in_the_graph(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot needs vectors of one length, not {a.shape[-1]} and {b.shape[-1]}")
    return total(a * b, -1)


@implements(np.kron, several=True)
def kron(a: ArrayLike, b: ArrayLike) -> Operand:
    a, b = in_the_graph(a, b)
    left, right = ((1,) * (max(a.ndim, b.ndim) - x.ndim) + x.shape for x in (a, b))
    a = reshape(a, [n for length in left for n in (length, 1)])
    b = reshape(b, [n for length in right for n in (1, length)])
    return reshape(a * b, [m * n for m, n in zip(left, right)])


@implements(np.inner)
def inner(a: ArrayLike, b: ArrayLike) -> Operand:
    return dot(a, b) if np.ndim(a) == 0 or np.ndim(b) <= 1 else tensordot(a, b, (-1, -1))


@implements(np.outer)
def outer(a: ArrayLike, b: ArrayLike) -> Operand:
    return linalg.outer(*(x if x.ndim == 1 else ravel(x) for x in (operand(a), operand(b))))


@implements(np.tensordot)
def tensordot(a: ArrayLike, b: ArrayLike, axes: int | tuple[Ints, Ints] = 2) -> Operand:
    a, b = operand(a), operand(b)
    ours, theirs = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    ours, theirs = normalize_axis_tuple(ours, a.ndim), normalize_axis_tuple(theirs, b.ndim)
    if [a.shape[i] for i in ours] != [b.shape[j] for j in theirs]:
        raise ValueError(f"axes {ours} of {a.shape} do not match axes {theirs} of {b.shape}")
    left, right = ascii_letters[: a.ndim], list(ascii_letters[a.ndim : a.ndim + b.ndim])
    for i, j in zip(ours, theirs):
        right[j] = left[i]
    free = [c for c in (*left, *right) if (c in left) != (c in right)]
    return linalg.einsum(a, b, f"{left},{''.join(right)}->{''.join(free)}")


def _parse_einsum(given: tuple[Any, ...]) -> tuple[list[Operand], list[str], str]:
    """The operands, each one's letters and the result's letters, with any `...` spelt out."""
    if not isinstance(given[0], str):  # einsum(a, [0, 1], b, [1, 2], [0, 2])
        lists = [*given[1::2], *given[len(given) // 2 * 2 :]]
        alphabet = ascii_letters.swapcase()
        words = ["".join("..." if i is ... else alphabet[i] for i in part) for part in lists]
        count = len(given) // 2
        given = ("->".join([",".join(words[:count]), *words[count:]]), *given[: 2 * count : 2])
    spec, operands = given[0].replace(" ", ""), [operand(x) for x in given[1:]]
    np.einsum(spec, *(np.zeros((1,) * x.ndim) for x in operands))  # raises for a bad spec
    inputs, arrow, result = spec.partition("->")
    words = inputs.split(",")
    spans = [x.ndim - len(word.replace("...", "")) for x, word in zip(operands, words)]
    dots = "".join(c for c in ascii_letters if c not in spec)[: max(spans)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    words = [word.replace("...", dots[len(dots) - span :]) for word, span in zip(words, spans)]
    return operands, words, result.replace("...", dots)


def _prepare(x: Operand, word: str, needed: str, lengths: dict[str, int]) -> tuple[Operand, str]:
    """Do what concerns one operand alone: diagonals, broadcasting, sums over its own letters."""
    for c in dict.fromkeys(word):
        while word.count(c) > 1:
            first, last = word.index(c), word.rindex(c)
            if x.shape[first] != x.shape[last]:
                raise ValueError(f"einsum: the axes called {c!r} differ in shape {x.shape}")
            x = diagonal(x, 0, first, last)
            word = word[:first] + word[first + 1 : last] + word[last + 1 :] + c
    if x.shape != (shape := tuple(lengths[c] for c in word)):
        x = np.broadcast_to(x, shape)
    if alone := tuple(i for i, c in enumerate(word) if c not in needed):
        x = total(x, alone)
    return x, "".join(c for c in word if c in needed)


@implements(np.einsum, several=True)
def einsum(*given: object, optimize: object = False) -> Operand:
    operands, words, result = _parse_einsum(given)
    lengths: dict[str, int] = {}
    for x, word in zip(operands, words):
        for c, n in zip(word, x.shape):
            if lengths.get(c, 1) == 1:
                lengths[c] = n
            elif n not in (1, lengths[c]):
                raise ValueError(f"einsum: the axes called {c!r} have lengths {lengths[c]} and {n}")
    y, have = _prepare(operands[0], words[0], "".join(words[1:]) + result, lengths)
    for i in range(1, len(operands)):  # two at a time, from the left
        later = "".join(words[i + 1 :]) + result
        x, word = _prepare(operands[i], words[i], have + later, lengths)
        keep = "".join(c for c in dict.fromkeys(have + word) if c in later)
        keep = result if i == len(operands) - 1 else keep
        y, have = linalg.einsum(y, x, f"{have},{word}->{keep}"), keep
    return y if have == result else transpose(y, [have.index(c) for c in result])


@implements(np.diagonal, several=True)
def diagonal(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Operand:
    a = moveaxis(a, (axis1, axis2), (-2, -1))
    row, column = max(-offset, 0), max(offset, 0)
    steps = np.arange(min(a.shape[-2] - row, a.shape[-1] - column))
    return a[..., steps + row, steps + column]


@implements(np.trace, several=True)
def trace(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Operand:
    return total(diagonal(a, offset, axis1, axis2), -1)


@implements(np.diag, several=True)
def diag(v: Operand, k: int = 0) -> Operand:
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"np.diag takes a vector or a matrix, not shape {v.shape}")
    steps, size = np.arange(len(v)), len(v) + abs(k)
    return shapes.scatter(v, (size, size), steps + max(-k, 0), steps + max(k, 0))


@implements(np.linalg.norm, several=True)
def norm(x: Operand, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Operand:
    np.linalg.norm(np.ones((1,) * x.ndim), ord, axis)  # raises for a bad ord or axis
    x = floats(x)
    over = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if ord in (None, "fro", "f") or (ord == 2 and len(over) == 1):
        return reductions.norm(x, axes(x, axis), bool(keepdims))
    largest = np.max if x.size else np.sum  # the largest of no magnitudes at all is 0
    extreme: Function = largest if ord != "nuc" and ord > 0 else np.min
    if len(over) == 2:  # the largest or smallest sum down a column (ord 1) or along a row (inf)
        refuse("linalg.norm of a matrix", ord=ord if ord in (2, -2, "nuc") else None)
        sums = total(abs(x), over[abs(ord) != 1], keepdims=True)
        return extreme(sums, over, keepdims=keepdims)
    if abs(ord) == np.inf:
        return extreme(abs(x), over, keepdims=keepdims)
    if ord in (0, 1):
        return total(abs(x if ord else np.sign(x)), over, keepdims=keepdims)
    ord = float(ord)
    powers = total(abs(x) ** ord, over, keepdims=keepdims)
    return np.where(powers == 0, 0, powers ** (1 / ord))


@implements(np.linalg.solve)
def solve(a: ArrayLike, b: ArrayLike) -> Operand:
    a, b = operand(a), operand(b)
    return linalg.solve(a, b[:, None])[..., 0] if b.ndim == 1 and a.ndim > 2 else linalg.solve(a, b)


@implements(np.linalg.cholesky)
def cholesky(a: Operand, *, upper: bool = False) -> Operand:
    return linalg.cholesky(a.mT).mT if upper else linalg.cholesky(a)


class SignAndLog(NamedTuple):
    sign: Operand
    logabsdet: Operand


implements(np.linalg.inv)(lambda a: linalg.inv(a))


@implements(np.linalg.matrix_power, several=True)
def matrix_power(a: Operand, n: int) -> Operand:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(
            f"only a square matrix has powers, and this has shape {a.shape}"
        )
    if (n := operator.index(n)) < 0:
        return matrix_power(linalg.inv(a), -n)
    if n < 2:
        return a * 1 if n else a * 0 + np.eye(a.shape[-1], dtype=a.dtype)
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


implements(np.linalg.pinv)(lambda a: linalg.pinv(a))
implements(np.linalg.det)(lambda a: linalg.det(a))
implements(np.linalg.slogdet)(lambda a: SignAndLog(linalg.det_sign(a), linalg.logabsdet(a)))
