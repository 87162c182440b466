"""Padding, sliding windows, and the convolutions that are made of them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..ops import Operand, Tensor, linalg, shapes
from .refusals import refuse
from .registry import Ints, implements, in_the_graph, operand
from .reshaping import along, flip, stand_in

Mode = Literal["valid", "same", "full"]
COPYING_MODES = "edge", "reflect", "symmetric", "wrap"


def pad_with(fill: ArrayLike, x: Operand, widths: Sequence[Sequence[int]]) -> Operand:
    """`widths` holds a pair, before and after, for each axis. So may `fill`."""
    if not any(map(any, widths)):
        return x
    fills = operand(fill)
    if not isinstance(fills, Tensor) and not fills.any():
        shape = tuple(before + n + after for n, (before, after) in zip(x.shape, widths))
        inside = [slice(before, before + n) for n, (before, _) in zip(x.shape, widths)]
        return shapes.scatter(x, shape, *inside)
    fills = np.broadcast_to(fills.astype(x.dtype), (x.ndim, 2))
    for axis, width in enumerate(widths):
        if any(width):
            before, after = (
                np.broadcast_to(fills[axis, end], (*x.shape[:axis], n, *x.shape[axis + 1 :]))
                for end, n in enumerate(width)
            )
            x = shapes.concatenate(axis, before, x, after)
    return x


@implements(np.pad, several=True)
def pad(
    array: Operand,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: ArrayLike = 0,
    reflect_type: str = "even",
) -> Operand:
    if isinstance(pad_width, dict):  # from axis to width
        given = dict(zip(normalize_axis_tuple([*pad_width], array.ndim), pad_width.values()))
        pad_width = [np.broadcast_to(given.get(i, 0), 2) for i in range(array.ndim)]
    np.pad(np.empty((1,) * array.ndim, []), pad_width, "empty")  # raises for a bad width
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if mode == "constant":
        return pad_with(constant_values, array, widths)
    refuse("pad", mode=None if mode in COPYING_MODES else mode)
    refuse("pad", reflect_type=None if reflect_type == "even" else reflect_type)
    for axis, (n, width) in enumerate(zip(array.shape, widths)):
        if any(width):  # pad the positions, and look them up
            array = along(array, axis, np.pad(np.arange(n), width, mode))
    return array


@implements(sliding_window_view)
def window_view(
    x: Operand,
    window_shape: Ints,
    axis: Ints | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Operand:
    refuse("sliding_window_view", writeable=writeable or None)
    # NumPy raises if the windows do not fit.
    made = sliding_window_view(stand_in(x), window_shape, axis)  # type: ignore[arg-type]
    sizes = made.shape[x.ndim :]
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim, None, True)
    if len(set(axes)) == len(axes):
        return shapes.windows(x, sizes, axes, (1,) * len(axes))
    for size, axis in zip(sizes, axes):
        x = shapes.windows(x, (size,), (axis,), (1,))
    return x


def _signals(a: ArrayLike, v: ArrayLike, mode: Mode) -> list[Operand]:
    signals = [np.atleast_1d(x) for x in in_the_graph(a, v)]
    first, second = (np.ones(np.minimum(x.shape, 1)) for x in signals)
    np.correlate(first, second, mode)  # raises for a bad mode or shape
    return signals


def _slide(signal: Operand, kernel: Operand, mode: Mode) -> Operand:
    """The kernel's dot product with each window of the signal, which is the longer of the two."""
    n = len(kernel)
    ends = {"valid": (0, 0), "same": (n // 2, (n - 1) // 2), "full": (n - 1, n - 1)}[mode]
    padded = pad_with(0, signal, [ends])
    return linalg.matmul(shapes.windows(padded, (n,), (0,), (1,)), kernel)


@implements(np.convolve, several=True)
def convolve(a: ArrayLike, v: ArrayLike, mode: Mode = "full") -> Operand:
    signal, kernel = sorted(_signals(a, v, mode), key=len, reverse=True)
    return _slide(signal, flip(kernel), mode)


@implements(np.correlate, several=True)
def correlate(a: ArrayLike, v: ArrayLike, mode: Mode = "valid") -> Operand:
    a, v = _signals(a, v, mode)
    return _slide(a, v, mode) if len(a) >= len(v) else flip(_slide(v, a, mode))
