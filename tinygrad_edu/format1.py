"""Opening the pickles of release 0.1, which name classes and functions that have since gone."""

import sys
from dataclasses import dataclass

from .engine import node, storing, value
from .naming import kinds
from .ops import Array


@dataclass(slots=True)
class Stale:
    grad: Array


class Blank(Stale):
    __slots__ = ()


def _restore(
    kind: type[node.Node], data: Array, call: node.Call | None, grad: Array | None, label: str
) -> node.Node:
    standing: node.Standing = "fresh"
    if isinstance(grad, Stale):  # an optimiser's step was the usual way to make one
        standing, grad = "blank" if isinstance(grad, Blank) else "spent", grad.grad
    if call and call.output is not data:  # a result's data could be edited then
        data = call.output
    return storing.restore((), kind, data, call, grad, standing, label)


vars(node).update(Stale=Stale, Blank=Blank)
vars(value).update(_restore=_restore, PythonFloat=value.Value)
sys.modules[f"{__package__}.engine.label_kinds"] = kinds
