"""Recognising `1 - t` for a plain array t, which NumPy works out before the graph sees it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import arrays
from .node import Node
from .value import Value, as_value

FORMS = (1, -1), (0, -1), (-1, 1)  # offset and sign of 1 - t, -t and t - 1, which fill losses


def forms_of(array: Any, t: Any) -> list[tuple[int, int]]:
    """Each (offset, sign) for which every entry of the array is exactly offset + sign * t."""
    t = np.asarray(t)
    if t.shape != array.shape or t.dtype.kind not in "biuf" or array.dtype == bool:
        return []
    return [form for form in FORMS if np.array_equal(array, form[0] + form[1] * (1.0 * t))]


def derived_constants(nodes: Iterable[Node]) -> dict[Node, tuple[int, int, Value]]:
    """The unlabelled arrays that are `offset + sign * t` for a labelled t, in just one way."""
    constants = [node for node in nodes if hasattr(node, "source") and node._data.ndim]
    in_graph = [node.source for node in constants if node.label]
    found = {}
    for node in constants:
        for candidates in () if node.label else (in_graph, list(arrays.labelled.values())):
            matches = [(*form, t) for t in candidates for form in forms_of(node._data, t)]
            if len(matches) == 1:
                offset, sign, t = matches[0]
                found[node] = offset, sign, as_value(t)
            if matches:
                break
    return found
