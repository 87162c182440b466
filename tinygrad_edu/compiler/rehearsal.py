"""Holding newly compiled code to the function itself.

A trace hands f a Value where the caller gave an array, a float or a list. Most code cannot tell,
but `isinstance` can, as can `+` on a list and `+=` on an array. There is no end to such cases, so
f is simply run on the real arguments too, and must give the same answer.
"""

import copy
import io
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any

import numpy as np

from ..data import as_array, same
from ..ops import Function
from ..transforms import LostUpdate, alike
from ..trees import flatten, flatten_like, tree_map

Given = tuple[Sequence[Any], dict[str, Any]]  # a call's arguments, and its keyword arguments

IN_PLACE = (
    "this function changes an argument in place, as `x += 1` does, which compiled code would not "
    "do: write `x = x + 1`, and return the new array"
)
DIFFERENT = (
    "this function gives another answer when jit hands it a Value for each array, float, list of "
    "numbers and data frame. Pass data as np.array(data) and settings as a tuple; ask np.ndim(x), "
    "not isinstance or np.isscalar; and write `h = h + 1` where `h += 1` would change two variables"
)
UNREPEATABLE = (
    "this function gives another answer each time, as it would if it drew random numbers: get "
    "them outside, and pass them in as an argument"
)


def rehearse(f: Function, given: Given, *ways: Function) -> None:
    """Refuse f unless one of the `ways` to answer a call gives what f gives."""
    points = [given]
    if any(map(_is_all_zero, flatten(given))):  # times zero, any two answers are the same
        points.append(tree_map(lambda x: x + 0.375 if _is_all_zero(x) else x, given))
    unseen = io.StringIO()  # the trace has shown what f prints
    with redirect_stdout(unseen), redirect_stderr(unseen), warnings.catch_warnings(action="ignore"):
        for point in points:
            for expected in _as_written(f, point):
                if not any(_gives(way, point, expected) for way in ways):
                    repeats = _gives(lambda given: _as_written(f, given)[0], point, expected)
                    raise TypeError(DIFFERENT if repeats else UNREPEATABLE)


def _is_all_zero(x: object) -> bool:
    floats = isinstance(x, float | np.floating) or (type(x) is np.ndarray and x.dtype.kind == "f")
    return floats and not np.any(x)  # type: ignore[call-overload]


def _as_written(f: Function, given: Given) -> list[object]:
    """f's answer; or none, if f was written for Values alone, as one that calls x.relu() is."""
    lent = tree_map(_lend, given)
    args, kwargs = tree_map(lambda x: x, lent)
    try:
        answer = f(*args, **kwargs)
    except LostUpdate:
        raise
    except Exception as error:
        if isinstance(error, ValueError) and "read-only" in str(error):
            raise TypeError(IN_PLACE) from error
        return []
    for mine, theirs in zip(flatten_like(given, lent), flatten(given)):
        if _is_copied(theirs) and not same(as_array(mine), as_array(theirs)):
            raise TypeError(IN_PLACE)
    return [answer]


def _is_copied(x: object) -> bool:
    return type(x) is list or (hasattr(type(x), "__array__") and type(x) is not np.ndarray)


def _lend(x: Any) -> object:
    """An argument in a form through which f cannot change the caller's."""
    if type(x) is np.ndarray:
        x = x.view()
        x.flags.writeable = False
    return copy.deepcopy(x) if _is_copied(x) else x


def _gives(way: Function, given: Given, expected: object) -> bool:
    with suppress(ArithmeticError, ValueError):
        found = way(given)
        return all(map(alike, flatten(found), flatten_like(found, expected)))
    return False
