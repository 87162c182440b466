"""Recognising `1 - t` for a plain array t, which NumPy works out before the graph sees it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..engine import Node, Value, arrays, as_value

FORMS = (1, -1), (0, -1), (-1, 1)  # offset and sign of 1 - t, -t and t - 1, which fill losses


def forms_of(array: Any, t: Any) -> list[tuple[int, int]]:
    """Each (offset, sign) for which every entry of the array is exactly offset + sign * t."""
    t = np.asarray(t)
    if t.shape != array.shape or t.dtype.kind not in "biuf" or array.dtype == bool:
        return []
    return [form for form in FORMS if np.array_equal(array, form[0] + form[1] * (1.0 * t))]


def derived_constants(nodes: Iterable[Node]) -> dict[Node, tuple[int, int, Value]]:
    """The unlabelled arrays that are `offset + sign * t` for a labelled t, in just one way."""
    nodes = list(nodes)
    calls = [call for node in nodes if (call := node.call)]
    in_arithmetic = {
        x
        for call in calls
        for i, x in enumerate(call.inputs)
        if i in call.op.ruled and hasattr(x, "source")
    }
    constants: list[Any] = [node for node in nodes if node in in_arithmetic and node.numbers.size]
    in_graph = {id(node.source) for node in constants if node.label}
    matches = {
        node: [(*form, t) for _, t in arrays.labelled() for form in forms_of(node.numbers, t)]
        for node in constants
        # A list was typed out, and an array of equal entries could match by accident.
        if not node.label and hasattr(node.source, "shape") and np.ptp(1.0 * node.numbers) > 0
    }
    # A match with an array that the graph does not use counts only if there is a second one.
    votes = Counter(id(t) for found in matches.values() for *_, t in found)
    derived = {}
    for node, found in matches.items():
        likely = [m for m in found if id(m[2]) in in_graph] or [
            m for m in found if votes[id(m[2])] > 1
        ]
        if len(likely) == 1:
            offset, sign, t = likely[0]
            derived[node] = offset, sign, as_value(t)
    return derived
