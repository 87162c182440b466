"""Sums, spreads, products and extremes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..ops import reductions
from ..ops.reductions import Axis, count, how_many
from .registry import implements, operand, refuse
from .reshaping import astype, concatenate, moveaxis, ravel, reshape


def axes(a: Any, axis: Any) -> Axis:
    """Any way of naming axes, in the one form that the operations take."""
    if axis is None or (a.ndim == 0 and axis in (0, -1)):
        return None
    if type(axis) is int:
        return (normalize_axis_index(axis, a.ndim),)
    return tuple(sorted(normalize_axis_tuple(axis, a.ndim)))


def _typed(name: str, a: Any, dtype: Any, out: Any) -> Any:
    if out is not None:
        refuse(name, out=out)
    return a if dtype is None else astype(a, dtype)


@implements(np.sum)
def total(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False
) -> Any:
    return reductions.total(_typed("sum", a, dtype, out), axes(a, axis), bool(keepdims))


@implements(np.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False
) -> Any:
    return reductions.mean(_typed("mean", a, dtype, out), axes(a, axis), bool(keepdims))


@implements(np.max, np.amax)
def largest(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return reductions.largest(_typed("max", a, None, out), axes(a, axis), bool(keepdims))


@implements(np.min, np.amin)
def smallest(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return reductions.smallest(_typed("min", a, None, out), axes(a, axis), bool(keepdims))


@implements(np.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    a = _typed("cumsum", a, dtype, out)
    if axis is None or a.ndim == 0:
        a, axis = a if a.ndim == 1 else ravel(a), axis or 0
    return reductions.cumsum(a, normalize_axis_index(axis, a.ndim))


def _freedom(a: Any, axis: Any, ddof: float, correction: float | None) -> Any:
    """What a sum of squares is divided by."""
    if ddof and correction is not None:
        raise ValueError("ddof and correction mean the same: give only one of them")
    lost = min(float(correction or ddof), float(how_many(a, axes(a, axis))))
    return count(a, axes(a, axis)) - lost if lost else count(a, axes(a, axis))


@implements(np.var, several=True)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: Any = False,
    *,
    correction: float | None = None,
) -> Any:
    a = _typed("var", a, dtype, out)
    squares = total((a - mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return squares / _freedom(a, axis, ddof, correction)


@implements(np.std, several=True)
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: Any = False,
    *,
    correction: float | None = None,
) -> Any:
    # A norm, and not the root of the variance, so that equal entries get slope 0 and not NaN.
    a = _typed("std", a, dtype, out)
    alone = how_many(a, axes(a, axis)) == 1  # then it is 0 everywhere, and has no kink
    measure = reductions.total if alone else reductions.norm
    length = measure(a - mean(a, axis, keepdims=True), axes(a, axis), bool(keepdims))
    return length / np.sqrt(_freedom(a, axis, ddof, correction))


@implements(np.prod, several=True)
def prod(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False
) -> Any:
    # Multiplied out in pairs. The usual rule, product / entry, fails where an entry is zero.
    a = _typed("prod", a, dtype or (None if a.dtype.kind == "f" else int), out)
    chosen = axes(a, axis)
    over = tuple(range(a.ndim)) if chosen is None else chosen
    shape = [1 if i in over else n for i, n in enumerate(a.shape) if keepdims or i not in over]
    rows = reshape(moveaxis(a, over, range(len(over))), [int(how_many(a, over)), *shape])
    if not len(rows):
        return total(rows, 0) + 1
    while (half := len(rows) // 2) > 0:
        paired = rows[:half] * rows[half : 2 * half]
        rows = concatenate([paired, rows[-1:]]) if len(rows) % 2 else paired
    return rows[0]


@implements(np.average, several=True)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = (x if x.dtype.kind == "f" else 1.0 * x for x in map(operand, (a, weights)))
    if weights.shape != a.shape:
        over = () if axis is None else normalize_axis_tuple(axis, a.ndim)
        if not over or weights.shape != tuple(a.shape[i] for i in over):
            raise ValueError("weights must have the data's shape, or that of the given axes")
        padded = reshape(weights, weights.shape + (1,) * (a.ndim - len(over)))
        weights = np.broadcast_to(moveaxis(padded, range(len(over)), over), a.shape)
    return total(a * weights, axis, keepdims=keepdims) / total(weights, axis, keepdims=keepdims)
