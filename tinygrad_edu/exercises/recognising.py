"""Telling from its numbers how a plain array may have been made from labelled ones.

NumPy computes `1 - t` before the graph sees it. A match could be chance, so whatever relies on one
says so.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import permutations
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


def _numbers(known: Mapping[str, Any]) -> dict[str, Array]:
    found = {}
    for name, x in known.items():
        with suppress(TypeError, ValueError):  # a data frame with text in it, say
            found[name] = x.numbers if isinstance(x, Node) else as_array(x)
    return found


def from_one(data: Array, known: Mapping[str, Any], arithmetic: bool) -> Iterator[Reading]:
    """At most one reading for each array: as one-hot rows of it, or by `arithmetic` on it."""
    classes = data.shape[-1]
    for name, t in _numbers(known).items():
        labels = t.dtype.kind in "iu" and t.ndim and t.shape == data.shape[:-1] and np.ptp(t) > 0
        if labels and np.array_equal(data, reductions.one_hot(t, classes)):
            text = f"np.eye({classes})[{name}]"
            yield Reading(text, lambda t: reductions.one_hot(t, classes), (known[name],))
        elif arithmetic and data.dtype != bool:
            yield from [*_simple(data, name, t, known[name])][:1]


def _simple(data: Array, name: str, t: Array, source: Any) -> Iterator[Reading]:
    def made_by(form: Function, turned: bool) -> Function:
        return lambda t: form(1.0 * (t.T if turned else t))

    for turned in [False, True][: t.ndim]:
        for text, form in FORMS.items() if (t.T if turned else t).shape == data.shape else ():
            if np.array_equal(data, made_by(form, turned)(t)):
                yield Reading(text.format(name + ".T" * turned), made_by(form, turned), (source,))


def from_two(data: Array, known: Mapping[str, Any]) -> Iterator[Reading]:
    """The first product or difference of two arrays that gives it, unless it is whole numbers."""
    arrays = _numbers(known) if len(known) <= MOST_ARRAYS and np.any(data % 1) else {}
    small = [name for name, x in arrays.items() if x.size <= MOST_ENTRIES and x.dtype != bool]
    for a, b in permutations(small, 2) if data.size <= MOST_ENTRIES else ():
        for text, make in PAIRS.items():
            with suppress(ValueError), np.errstate(all="ignore"):  # their shapes may not fit
                if np.array_equal(data, make(arrays[a], arrays[b])):
                    yield Reading(text.format(a, b), make, (known[a], known[b]))
                    return
