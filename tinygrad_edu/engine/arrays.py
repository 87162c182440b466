"""Recognising a plain array when it turns up again."""

import weakref
from typing import Any

import numpy as np

from .label_kinds import Found
from .node import Node

# Labelled arrays and their labels, by `identity`, for as long as each array lives.
labelled: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
labels: dict[Any, str] = {}


class Answer(np.intp):
    """An integer that NumPy read off a Value's numbers, as `argmax` does."""


def set_label(x: Any, label: str) -> None:
    """Give a plain array a label, for the graphs that will use it."""
    if (key := identity(x)) not in labels:
        weakref.finalize(x, labels.pop, key, None)
        labelled[key] = x
    labels[key] = label


def named_answer(answer: Any, name: str) -> Any:
    """Mark what was read off today's numbers, so that a formula names it and does not quote it."""
    for part in answer if type(answer) is tuple else [answer]:
        if type(part) is np.ndarray:
            set_label(part, Found(name))
    return Answer(answer) if type(answer) is np.intp else answer


def identity(x: Any) -> Any:
    """A key for x. Each `A[:10]` is a new object, so a view goes by the memory that it shows."""
    if type(x) is np.ndarray and x.base is not None:
        return x.ctypes.data, x.shape, x.strides, x.dtype
    return id(x)


def is_transpose(view: Any) -> bool:
    """Whether a view is `A.T` for the whole of a matrix A."""
    base = view.base
    return (
        type(base) is np.ndarray
        and view.ndim == 2
        and view.strides == base.strides[::-1] != base.strides
        and (view.shape, view.dtype) == (base.shape[::-1], base.dtype)
        and identity(view) not in labels
    )


def holds_nodes(items: Any) -> bool:
    """Whether there is a node anywhere in nested lists and tuples."""
    return any(
        isinstance(x, Node) or (isinstance(x, list | tuple) and holds_nodes(x)) for x in items
    )
