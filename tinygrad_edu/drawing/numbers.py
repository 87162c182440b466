"""Numbers and arrays, short enough to fit in a box."""

from typing import Any

import numpy as np

MOST_ENTRIES = 4  # a larger array is summed up by its range


def number(x: Any) -> str:
    """One number to four significant digits.

    >>> number(-0.668187), number(2.0), number(1.5e-09), number(float("nan"))
    ('−0.6682', '2', '1.5e−9', 'NaN')
    """
    if isinstance(x, bool | np.bool_):
        return str(x)
    whole = isinstance(x, int | np.integer) or 1000 <= abs(float(x)) < 1e6
    text = f"{x:.0f}" if whole else f"{x + 0:.4g}"  # adding 0 turns -0.0 into 0
    for python, book in (("e+0", "e"), ("e+", "e"), ("e-0", "e-"), ("nan", "NaN"), ("inf", "∞")):
        text = text.replace(python, book)
    return text.replace("-", "−")


def summary(x: Any) -> str:
    """A number, a small array in full, or what matters most about a large one.

    >>> summary(np.array([1.0, 2.5])), summary(np.arange(12.0)), summary(np.full(12, np.nan))
    ('[1, 2.5]', '0 … 11', '12 of 12 NaN')
    """
    x = np.asarray(x)
    if x.ndim == 0:
        return number(x[()])
    if x.size == 0:
        return "empty"
    if x.size <= MOST_ENTRIES:
        return f"[{', '.join(map(summary, x))}]"
    if x.dtype == bool:
        return f"{x.sum():,} of {x.size:,} True"
    if nans := np.isnan(x).sum():
        return f"{nans:,} of {x.size:,} NaN"
    low, high = x.min(), x.max()
    return f"all {number(low)}" if low == high else f"{number(low)} … {number(high)}"
