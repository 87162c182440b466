"""Turning what people hold (lists, integers, data frames) into arrays, or saying why not."""

import numbers
from decimal import Decimal
from typing import Any

import numpy as np


def as_array(data: Any) -> Any:
    """`data` as an array of bools, integers or real floats. It may share memory with `data`."""
    if type(data) is not np.ndarray:
        if type(data).__name__ == "MaskedArray" and data.mask.any():
            raise TypeError("a masked array would lose its mask: use its .filled() or np.where")
        try:
            data = np.asarray(data)
        except ValueError as error:
            raise ValueError("ragged data: give every row the same length") from error
    if data.dtype.kind in "biuf":
        return data
    for item in data.ravel().tolist() if data.dtype.kind in "OUSc" else [data.dtype]:
        if not isinstance(item, numbers.Real | Decimal | np.bool_):
            what = {str: "strings", complex: "complex numbers", type(None): "None"}
            raise TypeError(
                f"data must be real numbers, not {what.get(type(item), type(item).__name__)} "
                f"(found {item!r:.40}): convert or drop it first"
            )
    return data.astype(np.float64)


def as_floats(data: Any) -> Any:
    """A private, read-only float copy of `data`: float32 stays float32, the rest is float64."""
    if type(data) in (float, int, np.float64):
        return np.float64(data)
    array = as_array(data)
    return frozen(array.astype(np.float32 if array.dtype.char == "f" else np.float64))


def frozen(array: Any) -> Any:
    """Make an array read-only, so that it is safe to share. A 0-d array becomes a scalar."""
    if array.ndim == 0:
        return array[()]
    array.setflags(False)  # `write`; by keyword it takes twice as long
    return array


def same(a: Any, b: Any) -> bool:
    """Whether two arrays hold the same bits. Unlike `==`, this finds a NaN equal to itself."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.size < 2000 or a.itemsize > 8:
        return bool(a.tobytes() == b.tobytes())
    bits = f"u{a.itemsize}"
    return bool((a.view(bits) == b.view(bits)).all())
