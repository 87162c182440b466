"""Functions that rearrange or pick entries.

Where NumPy's conventions are intricate, NumPy itself is asked: given a stand-in that has the right
shape, it works out the answer's shape and raises its own errors.
"""

import operator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..data import as_array
from ..ops import Tensor, elementwise, shapes
from .registry import implements, operand, refuse


def _hollow(x: Any) -> Any:
    """An array of x's shape that takes no memory."""
    return np.empty(x.shape, [])


def stand_in(x: Any) -> Any:
    """For a Tensor, an array of its shape and type, to ask NumPy about. Anything else as it is."""
    return np.empty(x.shape, x.dtype) if isinstance(x, Tensor) else x


def _as_tuple(shape: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


def index_parts(key: Any) -> list[Any]:
    """The parts of `x[key]`, each of which becomes one input of the index operation."""
    parts = list(key) if type(key) is tuple else [key]
    for i, part in enumerate(parts):
        if isinstance(part, slice):
            ends = part.start, part.stop, part.step
            parts[i] = slice(*(None if end is None else operator.index(end) for end in ends))
        elif isinstance(part, list | tuple | range):
            parts[i] = operand(part) if len(part) else np.empty(0, int)
        elif isinstance(part, Tensor) and part.differentiable:
            raise TypeError("an index must be integers or a mask, not floats: use .astype(int)")
    return parts


@implements(np.reshape)
def reshape(a: Any, shape: Any, order: str = "C") -> Any:
    if order == "F":
        return shapes.reshape(a.T, _as_tuple(shape)[::-1]).T
    refuse("reshape", order=None if order == "C" else order)
    return shapes.reshape(a, _as_tuple(shape))


@implements(np.ravel)
def ravel(a: Any, order: str = "C") -> Any:
    return reshape(a, -1, order)


@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    return reshape(a, np.squeeze(_hollow(a), axis).shape)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    return reshape(a, np.expand_dims(_hollow(a), axis).shape)


def _at_least(a: Any, ndim: int) -> Any:
    a = operand(a)
    return a if a.ndim >= ndim else reshape(a, (1,) * (ndim - a.ndim) + a.shape)


def _each_at_least(arrays: tuple[Any, ...], ndim: int) -> Any:
    results = tuple(_at_least(a, ndim) for a in arrays)
    return results[0] if len(results) == 1 else results


implements(np.atleast_1d)(lambda *arrays: _each_at_least(arrays, 1))
implements(np.atleast_2d)(lambda *arrays: _each_at_least(arrays, 2))
implements(np.copy)(lambda a: elementwise.identity(a))


@implements(np.astype)
def astype(x: Any, dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return elementwise.truncate(x, dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"a Value holds float32 or float64, not {dtype}: choose one of those")
    return x if x.dtype == dtype else elementwise.astype(x, dtype)


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return shapes.transpose(a, order)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    order = list(range(a.ndim))
    i, j = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order[i], order[j] = j, i
    return shapes.transpose(a, tuple(order))


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    order = np.moveaxis(np.empty(range(a.ndim), []), source, destination).shape  # axis i is i long
    return a if order == tuple(range(a.ndim)) else shapes.transpose(a, order)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    return shapes.broadcast(array, np.broadcast_to(_hollow(array), shape).shape)


@implements(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    filled = np.full_like(stand_in(a), 0, dtype, shape=shape)
    fill_value = operand(fill_value)
    if isinstance(fill_value, Tensor):  # only then is there a gradient to hand on
        return broadcast_to(astype(fill_value, filled.dtype), filled.shape)
    return np.full_like(filled, fill_value)


@implements(np.concatenate)
def concatenate(arrays: Any, axis: int | None = 0) -> Any:
    parts = [operand(x) for x in arrays]
    if axis is None:
        parts, axis = [ravel(x) for x in parts], 0
    return shapes.concatenate(normalize_axis_index(axis, parts[0].ndim), *parts)


@implements(np.stack)
def stack(arrays: Any, axis: int = 0) -> Any:
    parts = [operand(x) for x in arrays]
    return shapes.stack(normalize_axis_index(axis, parts[0].ndim + 1), *parts)


@implements(np.hstack)
def hstack(tup: Any) -> Any:
    parts = [_at_least(x, 1) for x in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@implements(np.vstack)
def vstack(tup: Any) -> Any:
    return concatenate([_at_least(x, 2) for x in tup])


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return concatenate([x if x.ndim > 1 else reshape(x, (-1, 1)) for x in map(operand, tup)], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return concatenate([arr, values], axis)


def along(a: Any, axis: int, key: Any) -> Any:
    """`a[key]`, on the given axis and not the first."""
    return shapes.index(a, *[slice(None)] * normalize_axis_index(axis, a.ndim), key)


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    if np.ndim(indices_or_sections):
        ends = [0, *_as_tuple(indices_or_sections), None]
    else:
        parts = np.array_split(_hollow(ary), indices_or_sections, axis)
        ends = [0, *np.cumsum([part.shape[axis] for part in parts]).tolist()]
    return [along(ary, axis, slice(*span)) for span in pairwise(ends)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    np.split(_hollow(ary), indices_or_sections, axis)  # raises unless the parts come out equal
    return array_split(ary, indices_or_sections, axis)


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    a, (indices,) = operand(a), index_parts((indices,))
    if np.result_type(stand_in(indices)).kind == "b":
        indices = np.astype(indices, int)
    return along(ravel(a), 0, indices) if axis is None else along(a, axis, indices)


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    if axis is None:
        arr, axis = ravel(arr), 0
    key = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    return shapes.index(arr, *key)


@implements(np.sort, several=True)
def sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    if axis is None:
        a, axis = ravel(a), 0
    return take_along_axis(a, shapes.argsort(a, axis), axis)


@implements(np.repeat, several=True)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    if axis is None:
        a, axis = ravel(a), 0
    a = _at_least(a, 1)
    return along(a, axis, np.repeat(np.arange(a.shape[axis]), as_array(repeats)))


@implements(np.tile, several=True)
def tile(A: Any, reps: Any) -> Any:
    reps = _as_tuple(reps)
    A = _at_least(A, len(reps))
    pairs = list(zip((1,) * (A.ndim - len(reps)) + reps, A.shape))
    spaced = reshape(A, [n for _, length in pairs for n in (1, length)])
    copies = shapes.broadcast(spaced, tuple(n for pair in pairs for n in pair))
    return reshape(copies, [times * length for times, length in pairs])


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    flipped = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return shapes.index(
        m, *(slice(None, None, -1 if i in flipped else None) for i in range(m.ndim))
    )


@implements(np.roll, several=True)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    return take(a, np.roll(np.arange(a.size).reshape(a.shape), shift, axis))


@implements(np.diff, several=True)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    np.diff(np.zeros((1,) * np.ndim(a)), n, axis)  # raises for a bad n or axis
    if n and (prepend is not None or append is not None):
        a = operand(a)
        edge = tuple(1 if i == axis % a.ndim else length for i, length in enumerate(a.shape))
        parts = [operand(x) for x in (prepend, a, append) if x is not None]
        a = concatenate([x if x.ndim else shapes.broadcast(x, edge) for x in parts], axis)
    for _ in range(n):
        a = along(a, axis, slice(1, None)) - along(a, axis, slice(-1))
    return a


@implements(np.where)
def where(condition: Any, *branches: Any) -> Any:
    if not branches:
        return np.nonzero(condition)
    if isinstance(condition, tuple):
        condition = operand(condition)
    return elementwise.where(condition, *branches)


@implements(np.clip, several=True)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@implements(np.round, np.around, several=True)
def round_to(a: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(operator.index(decimals))  # exact, where 0.1 would not be
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale
