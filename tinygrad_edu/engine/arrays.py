"""Plain arrays in a graph: copying each once, and recognising it when it turns up again."""

import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray

from ..data import as_array, frozen, same
from .node import Node

N = TypeVar("N", bound=Node)

# Each training step frees its arrays and asks for new ones. On Linux, malloc hands large blocks
# back to the system, and touching fresh ones can take as long as the arithmetic. Once it has seen
# this block freed, it keeps up to twice as much for reuse. The block itself is never touched.
np.empty(31 * 2**20, np.uint8)


@dataclass
class Known:
    """What is known of a plain array, for as long as it lives."""

    array: weakref.ref[Any]
    label: str = ""
    origin: object = None  # a `Recipe`, if it was read off a Value's numbers


class Answer(np.intp):
    """An integer that was read off a Value's numbers, as by `argmax`."""

    origin: object = None


known: dict[Hashable, Known] = {}
# The copies that graphs hold just now, so that an array used many times is held once.
snapshots: dict[Hashable, weakref.ref[Any]] = {}


def identity(x: object) -> Hashable:
    """A key for x. Each `A[:10]` is a new object, so a view goes by the memory that it shows."""
    if type(x) is ndarray and x.base is not None:
        return x.__array_interface__["data"][0], x.shape, x.strides, x.dtype
    return id(x)


def about(x: object) -> Known:
    """The record of a plain array, begun now if there is none."""
    if (key := identity(x)) not in known:
        known[key] = Known(weakref.ref(x, lambda _, forget=known.pop: forget(key, None)))  # type: ignore[misc]
    return known[key]


def labelled() -> list[tuple[str, Any]]:
    """Every plain array that has a label, with that label, newest first."""
    return [(its.label, its.array()) for its in reversed([*known.values()]) if its.label]


def copy_in_use(key: Hashable) -> Any:
    """The node that some graph holds for the array with this `identity`, or None."""
    return held() if (held := snapshots.get(key)) else None


def snapshot(x: Any, kind: type[N]) -> N:
    """The node that holds a copy of x: the one in use if x has not changed, or else a new one."""
    if type(x) is np.matrix:
        raise TypeError(
            "an np.matrix gives * and ** meanings of its own: convert it with np.asarray, and "
            "write @ for a matrix product"
        )
    key, array = identity(x), x if type(x) is ndarray and x.dtype.kind == "f" else as_array(x)
    node = copy_in_use(key) if key in snapshots else None
    if node is None or not same(node.numbers, array):
        node = object.__new__(kind).holding(frozen(array.copy("K")))
        snapshots[key] = weakref.ref(node, partial(snapshots.pop, key))
        node.source = x  # type: ignore[attr-defined]
        if its := known.get(key):
            node.label, node.origin = its.label, its.origin  # type: ignore[attr-defined]
        elif type(x) is Answer:
            node.origin = x.origin  # type: ignore[attr-defined]
    return node


def is_transpose(view: Any) -> bool:
    """Whether a view is `A.T` for the whole of a matrix A, whose copy and label it can share."""
    return (
        type(view) is np.ndarray
        and type(base := view.base) is np.ndarray
        and view.ndim == 2
        and view.strides == base.strides[::-1] != base.strides
        and (view.shape, view.dtype) == (base.shape[::-1], base.dtype)
        and identity(view) not in known
    )
