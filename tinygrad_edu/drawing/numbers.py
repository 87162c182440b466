"""Numbers as a textbook would print them, and as colours."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import notation
from ..ops import Array

ALARM = "#8f1d5c"
BLUE, ORANGE = np.array([64, 150, 210]), np.array([235, 130, 40])  # dark text is legible on both
MAP_ROWS, MAP_COLUMNS = 8, 16


def summary(x: ArrayLike) -> str:
    """`notation.summary`, with the signs that a picture has and a terminal may lack.

    >>> summary(-1.5e-09), summary(float("inf")), summary(range(12))
    ('−1.5e−9', '∞', '0 to 11')
    """
    return notation.summary(x).replace("inf", "∞").replace("-", "−")


def bracketed(x: float) -> str:
    """A number that may follow a sign."""
    return f"({summary(x)})" if x < 0 else summary(x)


def as_by_hand(x: Array) -> Array:
    """x with whole numbers in place of entries that only round-off keeps from being whole.

    >>> as_by_hand(np.array([0.1 + 0.2 - 0.3, 0.25])), as_by_hand(np.array([1e-20, 3e-20]))
    (array([0.  , 0.25]), array([1.e-20, 3.e-20]))
    """
    if x.dtype.kind != "f" or not np.isfinite(x).all():
        return x
    noise = 1e-14 * min(np.abs(x).max(initial=0), 100)
    return np.where(np.abs(x - np.rint(x)) < noise, np.rint(x), x)


def as_rows(x: Array) -> Array:
    """x as one matrix. A vector is a row, and the matrices of a stack lie one below another."""
    return np.reshape(x, (math.prod(x.shape[:-1]), -1))


def heat_map(x: Array) -> Array:
    """x as a small matrix. Where a square covers several entries it has the one furthest from 0.

    >>> heat_map(np.arange(-16, 16))[0, [0, 1, -1]]
    array([-16., -14.,  15.])
    """
    low = high = as_rows(x)
    for axis, most in enumerate((MAP_ROWS, MAP_COLUMNS)):
        length = low.shape[axis]
        starts = np.unique(np.arange(most) * length // most)
        low, high = np.minimum.reduceat(low, starts, axis), np.maximum.reduceat(high, starts, axis)
    low, high = low.astype(float), high.astype(float)
    return np.where(-low > high, low, high)


def shades(x: Array) -> list[list[str]]:
    """A colour for each entry of a matrix: blue below zero, white at it, orange above.

    >>> shades(np.array([[-2, 0, 1, np.nan]]))
    [['#4096d2', '#ffffff', '#f5c093', '#8f1d5c']]
    """
    largest = np.abs(x[np.isfinite(x)]).max(initial=0) or 1

    def shade(entry: float) -> str:
        if not math.isfinite(entry):
            return ALARM
        mixed = 255 + ((BLUE if entry < 0 else ORANGE) - 255) * (abs(entry) / largest)
        return f"#{bytes(mixed.astype(np.uint8)).hex()}"

    return [[shade(entry) for entry in row] for row in x]
