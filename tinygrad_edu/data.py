"""Turning what people hold (lists, integers, data frames) into arrays, or saying why not."""

import numbers
from decimal import Decimal
from typing import Any

import numpy as np

from .ops import Array, Tensor

FLOAT = np.float64  # the numbers of a scalar


def as_array(data: Any) -> Array:
    """`data` as an array of bools, integers or real floats. It may share memory with `data`."""
    if type(data) is not np.ndarray:
        if type(data).__name__ == "MaskedArray" and np.any(data.mask):
            raise TypeError("a masked array would lose its mask: use its .filled() or np.where")
        try:
            data = np.asarray(data)
        except ValueError as error:
            raise ValueError("ragged data: give every row the same length") from error
    if data.dtype.kind in "biuf":
        return data
    for item in data.ravel().tolist() if data.dtype.kind in "OUSc" else [data.dtype]:
        if isinstance(item, Tensor):
            raise TypeError(
                "taking Values for plain data would cut them off from their gradients: use "
                "np.stack([x, y]) to join them, or x.data for the bare numbers"
            )
        if not isinstance(item, numbers.Real | Decimal | np.bool_):
            what = {str: "strings", complex: "complex numbers", type(None): "None"}
            raise TypeError(
                f"data must be real numbers, not {what.get(type(item), type(item).__name__)} "
                f"(found {item!r:.40}): convert or drop it first"
            )
    return data.astype(np.float64)


def as_floats(data: Any) -> Any:
    """A private, read-only float copy of `data`: float32 stays float32, the rest is float64."""
    if type(data) in (float, int, FLOAT):
        return FLOAT(data)
    array = as_array(data)
    return frozen(array.astype(np.float32 if array.dtype.char == "f" else np.float64))


def as_gradient(grad: object, like: Array) -> Any:
    """What was assigned to `.grad`, as a private array like the data; None for a plain 0."""
    if grad is None or (type(grad) in (int, float) and grad == 0):
        return None
    array = as_array(grad)
    if array.shape != like.shape and (array.ndim or array != 0):
        raise ValueError(
            f".grad must have the shape of .data, {like.shape}, not {array.shape}; "
            "to clear it, assign 0 or None"
        )
    return np.full(like.shape, array, like.dtype)[()]


def frozen(array: Array) -> Any:
    """Make an array read-only, so that it is safe to share. A 0-d array becomes a scalar."""
    if array.ndim == 0:
        return array[()]
    array.setflags(False)  # type: ignore[call-arg]  # `write`; by keyword it takes twice as long
    return array


def same(a: Array, b: Array) -> bool:
    """Whether two arrays hold the same bits. Unlike `==`, this finds a NaN equal to itself."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.size < 2000 or a.itemsize > 8:
        return bool(a.tobytes() == b.tobytes())
    bits = f"u{a.itemsize}"
    return bool((a.view(bits) == b.view(bits)).all())


def holds_tensors(x: object) -> bool:
    """Whether there is a Value anywhere in nested lists, tuples and arrays of objects."""
    if isinstance(x, np.ndarray):
        return x.dtype.kind == "O" and any(isinstance(item, Tensor) for item in x.flat)
    return isinstance(x, list | tuple) and any(
        isinstance(item, Tensor) or holds_tensors(item) for item in x
    )
