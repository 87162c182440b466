"""Sums, spreads, products and extremes."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from ..ops import Operand, Tensor, reductions
from ..ops.reductions import Axis, count, how_many
from .refusals import refuse
from .registry import Ints, implements, operand
from .reshaping import along, astype, concatenate, floats, moveaxis, ravel, reshape


def axes(a: Operand | Tensor, axis: Ints | None) -> Axis:
    """Any way of naming axes, in the one form that the operations take."""
    if axis is None or (a.ndim == 0 and axis in (0, -1)):
        return None
    if type(axis) is int:
        return (normalize_axis_index(axis, a.ndim),)
    return tuple(sorted(normalize_axis_tuple(axis, a.ndim)))


def _typed(name: str, a: Operand, dtype: DTypeLike | None, out: None) -> Operand:
    if out is None and dtype is None:
        return a
    refuse(name, out=out)
    # In NumPy, narrow integers wrap round and a mean in integers is rounded at every stage.
    if np.dtype(dtype).kind != "f" and (np.dtype(dtype) != int or name in ("mean", "var", "std")):
        raise TypeError(
            f"np.{name} of a Value is not computed in {np.dtype(dtype)}: leave dtype out, and "
            "use .astype on the result"
        )
    return astype(a, dtype)


@implements(np.sum)
def total(
    a: Operand,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Operand:
    return reductions.total(_typed("sum", a, dtype, out), axes(a, axis), bool(keepdims))


@implements(np.mean)
def mean(
    a: Operand,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Operand:
    return reductions.mean(_typed("mean", a, dtype, out), axes(a, axis), bool(keepdims))


@implements(np.max, np.amax)
def largest(
    a: Operand, axis: Ints | None = None, out: None = None, keepdims: bool = False
) -> Operand:
    return reductions.largest(_typed("max", a, None, out), axes(a, axis), bool(keepdims))


@implements(np.min, np.amin)
def smallest(
    a: Operand, axis: Ints | None = None, out: None = None, keepdims: bool = False
) -> Operand:
    return reductions.smallest(_typed("min", a, None, out), axes(a, axis), bool(keepdims))


@implements(np.cumsum)
def cumsum(
    a: Operand, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Operand:
    a = _typed("cumsum", a, dtype, out)
    if axis is None or a.ndim == 0:
        a, axis = a if a.ndim == 1 else ravel(a), axis or 0
    return reductions.cumsum(a, normalize_axis_index(axis, a.ndim))


def _freedom(a: Operand, axis: Ints | None, ddof: float, correction: float | None) -> Operand:
    """What a sum of squares is divided by."""
    if ddof and correction is not None:
        raise ValueError("ddof and correction mean the same: give only one of them")
    lost = min(float(correction or ddof), float(how_many(a, axes(a, axis))))
    return count(a, axes(a, axis)) - lost if lost else count(a, axes(a, axis))


@implements(np.var, several=True)
def var(
    a: Operand,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Operand:
    a = _typed("var", a, dtype, out)
    squares = total((a - mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return squares / _freedom(a, axis, ddof, correction)


@implements(np.std, several=True)
def std(
    a: Operand,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Operand:
    # A norm, and not the root of the variance, so that equal entries get slope 0 and not NaN.
    a = _typed("std", a, dtype, out)
    alone = how_many(a, axes(a, axis)) == 1  # then it is 0 everywhere, and has no kink
    measure = reductions.total if alone else reductions.norm
    length = measure(a - mean(a, axis, keepdims=True), axes(a, axis), bool(keepdims))
    return length / np.sqrt(_freedom(a, axis, ddof, correction))


@implements(np.prod, several=True)
def prod(
    a: Operand,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Operand:
    a = _typed("prod", a, dtype or (None if a.dtype.kind == "f" else int), out)
    chosen = axes(a, axis)
    over = tuple(range(a.ndim)) if chosen is None else chosen
    for k in sorted(over, reverse=True):
        a = reductions.product(a, (k,), keepdims)
    return a if over else a * 1


@implements(np.cumprod, several=True)
def cumprod(
    a: Operand, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Operand:
    # Each round doubles the run of entries that a product covers, so a zero is never divided by.
    a = _typed("cumprod", a, dtype or (None if a.dtype.kind == "f" else int), out)
    if axis is None or a.ndim == 0:
        a, axis = ravel(a), axis or 0
    run = 1
    while run < a.shape[normalize_axis_index(axis, a.ndim)]:
        longer = along(a, axis, slice(run, None)) * along(a, axis, slice(-run))
        a, run = concatenate([along(a, axis, slice(run)), longer], axis), 2 * run
    return a


@implements(np.average, several=True)
def average(
    a: Operand,
    axis: Ints | None = None,
    weights: ArrayLike | None = None,
    *,
    keepdims: bool = False,
) -> Operand:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = floats(operand(a)), floats(operand(weights))
    if weights.shape != a.shape:
        over = () if axis is None else normalize_axis_tuple(axis, a.ndim)
        if not over or weights.shape != tuple(a.shape[i] for i in over):
            raise ValueError("weights must have the data's shape, or that of the given axes")
        padded = reshape(weights, weights.shape + (1,) * (a.ndim - len(over)))
        weights = np.broadcast_to(moveaxis(padded, range(len(over)), over), a.shape)
    return total(a * weights, axis, keepdims=keepdims) / total(weights, axis, keepdims=keepdims)
