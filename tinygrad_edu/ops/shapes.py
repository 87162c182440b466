"""Operations that move entries about. Each rule moves the gradient back the same way."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .op import Array, Op, Operand, Shape, primitive

move = partial(primitive, rearranges=True)


class Piece(NamedTuple):
    """A gradient that is zero except at `key`, where it is `g`.

    Indexing returns this in place of a full array of mostly zeros. Otherwise a loop over the n
    rows of a matrix would cost n whole matrices.
    """

    g: Operand
    key: tuple[Any, ...]


def add_at(total: Array, key: tuple[Any, ...], g: Array) -> Array:
    """Add g to total[key], counting an index that occurs twice as twice."""
    if not any(isinstance(part, np.ndarray) for part in key):
        total[key] += g
    elif len(key) == 1 and total.ndim == 2 and key[0].dtype.kind == "i":
        # Whole rows, as in an embedding. NumPy is several times faster given one flat index.
        places = key[0].astype(np.intp)[..., None] * total.shape[1] + np.arange(total.shape[1])
        np.add.at(total.reshape(-1), places.ravel(), np.ravel(g))
    else:
        np.add.at(total, key, g)
    return total


def cut_windows(x: Array, sizes: Shape, axes: Shape, steps: Shape) -> Array:
    """x's axes say where a window starts, and new axes at the end give a place within it."""
    key = [slice(None)] * x.ndim
    for axis, step in zip(axes, steps):
        key[axis] = slice(None, None, step)
    view = np.lib.stride_tricks.sliding_window_view(x, sizes, axes)[tuple(key)]
    if view.size > 30_000_000 or not axes:
        return view
    # NumPy crawls along an axis as short as a window's. So store them as "im2col" does, by channel
    # and then by place in the window, which also lets a matrix product use them as they lie.
    outer = [*range(min(axes))[-1:], *range(x.ndim, view.ndim)]
    order = outer + [i for i in range(x.ndim) if i not in outer]
    return view.transpose(order).copy().transpose([order.index(i) for i in range(view.ndim)])


def add_windows(g: Array, shape: Shape, axes: Shape, steps: Shape) -> Array:
    """Put each window back where it was cut from, adding where they overlap."""
    sizes, key = g.shape[len(shape) :], [slice(None)] * len(shape)
    if not g.size:
        return np.zeros(shape, g.dtype)
    corner: Any = (..., *[0] * len(sizes))
    total = np.zeros_like(g[corner], shape=shape)  # stored in the same order as g
    overlap = any(size > step for size, step in zip(sizes, steps))
    for place in np.ndindex(sizes):  # that place in all the windows at once
        for axis, step, start in zip(axes, steps, place):
            key[axis] = slice(start, start + step * g.shape[axis], step)
        if overlap:
            total[tuple(key)] += g[(..., *place)]
        else:
            total[tuple(key)] = g[(..., *place)]
    return total


def _concatenate_rule(g: Operand, y: Operand, axis: int, *parts: Operand) -> list[Operand | None]:
    ends = accumulate((part.shape[axis] for part in parts), initial=0)
    return [None, *(g[(slice(None),) * axis + (slice(*span),)] for span in pairwise(ends))]


reshape = move(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, y, x, shape: g.reshape(x.shape),
)
transpose = move(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, y, x, axes: g.transpose([axes.index(i) for i in range(x.ndim)]),
)
broadcast = move(
    "broadcast_to",
    lambda x, shape: np.full(shape, x),
    lambda g, y, x, shape: g,  # the backward loop undoes broadcasting, for every operation
)
index = move(
    "index",
    lambda x, *key: x[key],
    lambda g, y, x, *key: Piece(g, key),
)
scatter = primitive(
    "scatter",
    lambda x, shape, *key: add_at(np.zeros(shape, x.dtype), key, x),
    lambda g, y, x, shape, *key: index(g, *key),
    polynomial=True,
)
# A convolution is windows and a product. No axis is named twice in `axes`.
windows: Op = move(
    "windows",
    cut_windows,
    lambda g, y, x, sizes, axes, steps: overlap_add(g, x.shape, axes, steps),
)
overlap_add: Op = primitive(
    "overlap_add",
    add_windows,
    lambda g, y, x, shape, axes, steps: windows(g, x.shape[len(shape) :], axes, steps),
    polynomial=True,
)
concatenate = move(
    "concatenate",
    lambda axis, *parts: np.concatenate(parts, axis),
    _concatenate_rule,
    variadic=True,
)
stack = move(
    "stack",
    lambda axis, *parts: np.stack(parts, axis),
    lambda g, y, axis, *parts: [None, *np.moveaxis(g, axis, 0)],
    variadic=True,
)
argsort = primitive("argsort", lambda x, axis: np.argsort(x, axis=axis, kind="stable"), along=True)
