"""Naming Values and plain arrays after the variables that hold them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import arrays
from .arrays import Found
from .data import as_array
from .node import Node
from .value import Value, as_value, snapshots


class Chosen(str):
    """A label given as a keyword. Only another keyword, or `.label = ...`, replaces it."""


def label(mapping: Mapping[str, Any] | None = None, /, **named: Any) -> None:
    """Name Values and plain arrays, for formulas and pictures: `label(locals())`, `label(w=w)`.

    Other objects and names that start with `_` are skipped, and a label set by hand stays.

    >>> from tinygrad_edu import Value, label
    >>> w, b = Value(0.5), Value(0.1, label="bias")
    >>> label({"w": w, "b": b})
    >>> w.label, b.label
    ('w', 'bias')
    """
    if not isinstance(mapping, Mapping | None):
        raise TypeError("label takes a mapping or keywords: label(locals()) or label(w=w)")
    for kind, variables in ((Found, mapping or {}), (Chosen, named)):
        names: dict[int, tuple[Any, list[str]]] = {}  # one object may be in several variables
        for name, x in list(variables.items()):
            if isinstance(name, str) and not name.startswith("_"):
                names.setdefault(id(x), (x, []))[1].append(name)
        for x, aliases in names.values():
            _name(x, aliases, kind)


def _name(x: Any, aliases: list[str], kind: type[str]) -> None:
    def choose(old: str) -> str:
        if old and type(old) not in (Found, kind):
            return old
        return kind(old if old in aliases else aliases[0])

    if isinstance(x, Node):
        x.label = choose(x.label)
        return
    key = arrays.identity(x)
    if hasattr(type(x), "__array__") and not isinstance(x, np.generic):
        arrays.set_label(x, choose(arrays.labels.get(key, "")))
    if (copy := snapshots.get(key)) is not None:
        copy.label = choose(copy.label)


def derived_constants(nodes: Iterable[Node]) -> dict[Node, tuple[int, int, Value]]:
    """The unlabelled arrays among the nodes that are `offset + sign * t` for a labelled array t.

    With a plain array t, NumPy works out `1 - t` before the graph sees it. Losses are full of
    `1 - t`, `t - 1` and `-t`, so those are recognised: if every entry matches, in just one way.
    """
    constants = [node for node in nodes if hasattr(node, "source") and node._data.ndim]
    in_graph = [node.source for node in constants if node.label]
    found = {}
    for node in constants:
        if node.label or node._data.dtype == bool:
            continue
        for candidates in (in_graph, list(arrays.labelled.values())):
            matches = [
                (offset, sign, t)
                for t in candidates
                if np.shape(t) == node._data.shape and np.asarray(t).dtype.kind in "biuf"
                for offset, sign in ((1, -1), (0, -1), (-1, 1))
                if np.array_equal(node._data, offset + sign * (1.0 * as_array(t)))
            ]
            if len(matches) == 1:
                found[node] = (*matches[0][:2], as_value(matches[0][2]))
            if matches:
                break
    return found
