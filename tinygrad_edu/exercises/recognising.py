"""Telling from its numbers how a plain array may have been made from labelled ones.

NumPy computes `1 - t` before the graph sees it. A match could be chance, so whatever relies on one
says so.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

from ..data import as_array
from ..engine import Node
from ..ops import Array, Function, elementwise, reductions

# What NumPy may have made of a labelled array before the graph saw it. These fill losses.
FORMS: dict[str, Callable[[Any], Any]] = {
    "1 - {}": lambda t: 1 - t,
    "-{}": lambda t: -t,
    "{} - 1": lambda t: t - 1,
    "{}": lambda t: elementwise.identity(t),
    "2*{} - 1": lambda t: 2 * t - 1,
    "1 + {}": lambda t: 1 + t,
    "2*{}": lambda t: 2 * t,
    "-2*{}": lambda t: -2 * t,
    "{}/2": lambda t: t / 2,
    "-{}/2": lambda t: -t / 2,
}
PAIRS: dict[str, Function] = {
    "{}*{}": np.multiply,
    "{} - {}": np.subtract,
    "{} @ {}": np.matmul,
    "{}.T @ {}": lambda a, b: a.T @ b,
    "{} @ {}.T": lambda a, b: a @ b.T,
}
MOST_ARRAYS, MOST_ENTRIES = 20, 1000  # beyond these, pairs are not tried


class Reading(NamedTuple):
    text: str
    make: Function
    sources: tuple[Any, ...]


Named = Sequence[tuple[str, Any]]  # labelled arrays or Values, newest first


def _with_numbers(known: Named) -> Iterator[tuple[str, Any, Array]]:
    for name, x in known:
        with suppress(TypeError, ValueError):  # a data frame with text in it, say
            yield name, x, x.numbers if isinstance(x, Node) else as_array(x)


def from_one(data: Array, known: Named, arithmetic: bool) -> Iterator[Reading]:
    """At most one reading for each array: as one-hot rows of it, or by `arithmetic` on it."""
    classes = data.shape[-1]
    for name, source, t in _with_numbers(known):
        labels = t.dtype.kind in "iu" and t.ndim and t.shape == data.shape[:-1] and np.ptp(t) > 0
        if labels and np.array_equal(data, reductions.one_hot(t, classes)):
            text = f"np.eye({classes})[{name}]"
            yield Reading(text, lambda t: reductions.one_hot(t, classes), (source,))
        elif arithmetic and data.dtype != bool:
            yield from [*_simple(data, name, t, source)][:1]


def _simple(data: Array, name: str, t: Array, source: Any) -> Iterator[Reading]:
    def made_by(form: Function, turned: bool) -> Function:
        return lambda t: form(1.0 * (t.T if turned else t))

    for turned in [False, True][: t.ndim]:
        for text, form in FORMS.items() if (t.T if turned else t).shape == data.shape else ():
            if np.array_equal(data, made_by(form, turned)(t)):
                yield Reading(text.format(name + ".T" * turned), made_by(form, turned), (source,))


def from_two(data: Array, known: Named) -> Iterator[Reading]:
    """The first product or difference of two arrays that gives it, unless it is whole numbers."""
    if data.size > MOST_ENTRIES or not np.any(data % 1):
        return
    arrays = _with_numbers(known[:MOST_ARRAYS])
    small = [(k, x, t) for k, x, t in arrays if t.size <= MOST_ENTRIES and t.dtype != bool]
    for ((a, x, s), (b, y, t)), (text, make) in product(permutations(small, 2), PAIRS.items()):
        with suppress(ValueError), np.errstate(all="ignore"):  # their shapes may not fit
            if np.array_equal(data, make(s, t)):
                yield Reading(text.format(a, b), make, (x, y))
                return
