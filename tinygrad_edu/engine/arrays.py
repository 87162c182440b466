"""Recognising a plain array when it turns up again."""

from typing import Any

import numpy as np

from .node import Node

labels: dict[Any, str] = {}  # by `identity`, for as long as the array lives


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
