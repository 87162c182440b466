"""Functions that rearrange or pick entries.

Where NumPy's conventions are intricate, NumPy itself is asked: given a stand-in that has the right
shape, it works out the answer's shape and raises its own errors.
"""

import operator
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from ..data import as_array
from ..ops import Array, Function, Operand, Shape, Tensor, elementwise, shapes
from .refusals import refuse
from .registry import Ints, implements, operand


def _hollow(x: Operand) -> Array:
    """An array of x's shape that takes no memory."""
    return np.empty(x.shape, [])


def stand_in(x: object) -> Any:
    """For a Tensor, an array of its shape and type, to ask NumPy about. Anything else as it is."""
    return np.empty(x.shape, x.dtype) if isinstance(x, Tensor) else x


def _as_tuple(shape: Ints) -> Shape:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


def index_parts(key: object) -> list[Any]:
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
def reshape(a: Operand, shape: Ints, order: str = "C") -> Operand:
    if order == "F":
        return shapes.reshape(a.T, _as_tuple(shape)[::-1]).T
    refuse("reshape", order=None if order == "C" else order)
    return shapes.reshape(a, _as_tuple(shape))


@implements(np.ravel)
def ravel(a: Operand, order: str = "C") -> Operand:
    return reshape(a, -1, order)


@implements(np.squeeze)
def squeeze(a: Operand, axis: Ints | None = None) -> Operand:
    return reshape(a, np.squeeze(_hollow(a), axis).shape)


@implements(np.expand_dims)
def expand_dims(a: Operand, axis: Ints) -> Operand:
    return reshape(a, np.expand_dims(_hollow(a), axis).shape)


def _at_least(a: ArrayLike, ndim: int) -> Operand:
    a = operand(a)
    return a if a.ndim >= ndim else reshape(a, (1,) * (ndim - a.ndim) + a.shape)


def _each_as(function: Function, *arrays: ArrayLike) -> Operand | tuple[Operand, ...]:
    """Each array in the shape that the function would give it."""
    shaped = [(a, function(_hollow(a)).shape) for a in map(operand, arrays)]
    results = tuple(a if a.shape == shape else reshape(a, shape) for a, shape in shaped)
    return results[0] if len(results) == 1 else results


for at_least in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    implements(at_least)(partial(_each_as, at_least))
implements(np.copy)(lambda a: elementwise.identity(a))
implements(np.real)(lambda val: val)


@implements(np.astype)
def astype(x: Operand, dtype: DTypeLike) -> Operand:
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return elementwise.truncate(x, dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"a Value holds float32 or float64, not {dtype}: choose one of those")
    return x if x.dtype == dtype else elementwise.astype(x, dtype)


def floats(x: Operand) -> Operand:
    """x, as float64 if it holds integers or bools."""
    return x if x.dtype.kind == "f" else astype(x, float)


@implements(np.transpose)
def transpose(a: Operand, axes: Ints | None = None) -> Operand:
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return shapes.transpose(a, order)


@implements(np.swapaxes)
def swapaxes(a: Operand, axis1: int, axis2: int) -> Operand:
    order = list(range(a.ndim))
    i, j = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order[i], order[j] = j, i
    return shapes.transpose(a, tuple(order))


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Operand) -> Operand:
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Operand, source: Ints, destination: Ints) -> Operand:
    order = np.moveaxis(np.empty(range(a.ndim), []), source, destination).shape  # axis i is i long
    return a if order == tuple(range(a.ndim)) else shapes.transpose(a, order)


@implements(np.broadcast_to)
def broadcast_to(array: Operand, shape: Ints) -> Operand:
    return shapes.broadcast(array, np.broadcast_to(_hollow(array), shape).shape)


@implements(np.full_like)
def full_like(
    a: Operand, fill_value: ArrayLike, dtype: DTypeLike | None = None, *, shape: Ints | None = None
) -> Operand:
    filled = np.full_like(stand_in(a), 0, dtype, shape=shape)
    fill_value = operand(fill_value)
    if isinstance(fill_value, Tensor):  # only then is there a gradient to hand on
        return broadcast_to(astype(fill_value, filled.dtype), filled.shape)
    return np.full_like(filled, fill_value)


def _parts(arrays: Iterable[ArrayLike], out: None, dtype: DTypeLike | None) -> list[Operand]:
    refuse("concatenate or np.stack", out=out)
    return [operand(x) if dtype is None else astype(operand(x), dtype) for x in arrays]


@implements(np.concatenate)
def concatenate(
    arrays: Iterable[ArrayLike],
    axis: int | None = 0,
    out: None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Operand:
    parts = _parts(arrays, out, dtype)
    if axis is None:
        parts, axis = [ravel(x) for x in parts], 0
    return shapes.concatenate(normalize_axis_index(axis, parts[0].ndim), *parts)


@implements(np.stack)
def stack(
    arrays: Iterable[ArrayLike], axis: int = 0, out: None = None, *, dtype: DTypeLike | None = None
) -> Operand:
    parts = _parts(arrays, out, dtype)
    return shapes.stack(normalize_axis_index(axis, parts[0].ndim + 1), *parts)


@implements(np.hstack)
def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Operand:
    parts = [_at_least(x, 1) for x in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype)


@implements(np.vstack)
def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Operand:
    return concatenate([_at_least(x, 2) for x in tup], dtype=dtype)


@implements(np.dstack)
def dstack(tup: Iterable[ArrayLike]) -> Operand:
    return concatenate([_each_as(np.atleast_3d, x) for x in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Iterable[ArrayLike]) -> Operand:
    return concatenate([x if x.ndim > 1 else reshape(x, (-1, 1)) for x in map(operand, tup)], 1)


@implements(np.append)
def append(arr: Operand, values: ArrayLike, axis: int | None = None) -> Operand:
    return concatenate([arr, values], axis)


def along(a: Operand, axis: int, key: object) -> Operand:
    """`a[key]`, on the given axis and not the first."""
    return shapes.index(a, *[slice(None)] * normalize_axis_index(axis, a.ndim), key)


@implements(np.array_split)
def array_split(ary: Operand, indices_or_sections: Ints, axis: int = 0) -> list[Operand]:
    if np.ndim(indices_or_sections):
        ends = [0, *_as_tuple(indices_or_sections), None]
    else:
        parts = np.array_split(_hollow(ary), indices_or_sections, axis)
        ends = [0, *np.cumsum([part.shape[axis] for part in parts]).tolist()]
    return [along(ary, axis, slice(*span)) for span in pairwise(ends)]


@implements(np.split)
def split(ary: Operand, indices_or_sections: Ints, axis: int = 0) -> list[Operand]:
    np.split(_hollow(ary), indices_or_sections, axis)  # raises unless the parts come out equal
    return array_split(ary, indices_or_sections, axis)


implements(np.hsplit)(
    lambda ary, indices_or_sections: split(ary, indices_or_sections, int(ary.ndim > 1))
)
implements(np.dsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))


@implements(np.vsplit)
def vsplit(ary: Operand, indices_or_sections: Ints) -> list[Operand]:
    np.vsplit(_hollow(ary), indices_or_sections)  # raises for a vector
    return split(ary, indices_or_sections)


@implements(np.take)
def take(a: Operand, indices: ArrayLike, axis: int | None = None) -> Operand:
    a, (indices,) = operand(a), index_parts((indices,))
    if np.result_type(stand_in(indices)).kind == "b":
        indices = np.astype(indices, int)
    return along(ravel(a), 0, indices) if axis is None else along(a, axis, indices)


@implements(np.take_along_axis)
def take_along_axis(arr: Operand, indices: ArrayLike, axis: int | None = -1) -> Operand:
    if axis is None:
        arr, axis = ravel(arr), 0
    key: list[ArrayLike] = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    return shapes.index(arr, *key)


@implements(np.sort, several=True)
def sort(
    a: Operand, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Operand:
    if axis is None:
        a, axis = ravel(a), 0
    return take_along_axis(a, shapes.argsort(a, axis), axis)


@implements(np.repeat, several=True)
def repeat(a: Operand, repeats: ArrayLike, axis: int | None = None) -> Operand:
    if axis is None:
        a, axis = ravel(a), 0
    a = _at_least(a, 1)
    return along(a, axis, np.repeat(np.arange(a.shape[axis]), as_array(repeats)))


@implements(np.tile, several=True)
def tile(A: Operand, reps: Ints) -> Operand:
    reps = _as_tuple(reps)
    A = _at_least(A, len(reps))
    pairs = list(zip((1,) * (A.ndim - len(reps)) + reps, A.shape))
    spaced = reshape(A, [n for _, length in pairs for n in (1, length)])
    copies = shapes.broadcast(spaced, tuple(n for pair in pairs for n in pair))
    return reshape(copies, [times * length for times, length in pairs])


@implements(np.flip)
def flip(m: Operand, axis: Ints | None = None) -> Operand:
    flipped = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return shapes.index(
        m, *(slice(None, None, -1 if i in flipped else None) for i in range(m.ndim))
    )


implements(np.flipud)(lambda m: flip(m, 0))
implements(np.fliplr)(lambda m: flip(m, 1))


@implements(np.rot90, several=True)
def rot90(m: Operand, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Operand:
    np.rot90(_hollow(m), k, axes)  # raises for bad axes
    for _ in range(k % 4):
        m = swapaxes(flip(m, axes[1]), *axes)
    return m


@implements(np.tril, several=True)
def tril(m: Operand, k: int = 0) -> Operand:
    return where(np.tril(np.ones(m.shape[-2:], bool), k), m, m.dtype.type(0).item())


@implements(np.triu, several=True)
def triu(m: Operand, k: int = 0) -> Operand:
    return where(np.triu(np.ones(m.shape[-2:], bool), k), m, m.dtype.type(0).item())


@implements(np.roll, several=True)
def roll(a: Operand, shift: Ints, axis: Ints | None = None) -> Operand:
    return take(a, np.roll(np.arange(a.size).reshape(a.shape), shift, axis))


@implements(np.diff, several=True)
def diff(
    a: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Operand:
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
def where(condition: ArrayLike, *branches: ArrayLike) -> Any:
    if not branches:
        return np.nonzero(operand(condition))
    if isinstance(condition, tuple):
        condition = operand(condition)
    return elementwise.where(condition, *branches)


@implements(np.clip, several=True)
def clip(
    a: Operand,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
) -> Operand:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@implements(np.round, np.around, several=True)
def round_to(a: Operand, decimals: int = 0) -> Operand:
    scale = 10.0 ** abs(operator.index(decimals))  # exact, where 0.1 would not be
    if decimals >= 0:
        return np.rint(a * scale) / scale if a.dtype.kind == "f" else a
    return astype(np.rint(a / scale) * scale, a.dtype)
