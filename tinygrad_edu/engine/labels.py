"""Naming Values and plain arrays after the variables that hold them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import arrays
from .label_kinds import Chosen, Found, may_replace
from .node import Node
from .value import snapshots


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


def _name(x: Any, aliases: list[str], kind: type[Found | Chosen]) -> None:
    def choose(old: str) -> str:
        if not may_replace(old, kind):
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
