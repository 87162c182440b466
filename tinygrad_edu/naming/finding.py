"""From a label back to its node, and what to say when a label no longer means what it did."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from ..data import same
from ..engine import Node
from .identifiers import identifier
from .labels import newest


def _loosely(label: str) -> str:
    """A label as it might be typed from memory: h[1], h_1 and h1 are one."""
    return identifier(label).replace("_", "")


def nearest(name: str, labels: Iterable[str]) -> str:
    """A sentence that offers the labels most like a name."""
    labels = list(dict.fromkeys(map(str, labels)))
    close = [x for x in labels if x.lower() == name.lower()] or get_close_matches(name, labels)
    if close:
        return f"Did you mean {' or '.join(close)}?"
    return f"The labels are {', '.join(labels[:40])}." if labels else "Call label(locals()) first."


def find(nodes: Sequence[Node], key: Node | str) -> Node:
    """The node that a Value or a label picks in a graph, given oldest first.

    A Value from outside the graph comes back as it is, unless it has replaced one inside.
    """
    output = nodes[-1].label or "the output"
    if not isinstance(key, str):
        if isinstance(key, Node) and key.label and key not in set(nodes):
            for node in nodes:
                if node.label == key.label and node.serial < key.serial:
                    raise ValueError(
                        f"{output} was computed from an earlier {key.label}, and not from this "
                        f"one: compute {output} again"
                    )
        return key
    found = [x for x in nodes if x.label == key]
    found = found or [x for x in nodes if x.label and _loosely(x.label) == _loosely(key)]
    if len(found) > 1:
        raise ValueError(
            f"{len(found)} Values in the graph are labelled {key!r}: relabel one, or pass the "
            "Value itself"
        )
    if not found:
        labels = (x.label for x in nodes if x.label)
        raise ValueError(f"nothing behind {output} is labelled {key!r}. {nearest(key, labels)}")
    return found[0]


def _is_replaced(node: Node) -> bool:
    latest = newest.get((getattr(node.label, "scope", ""), str(node.label)))
    return latest is not None and latest.serial > node.serial


def outdated(nodes: Sequence[Node]) -> list[str]:
    """Sentences that say where a graph, oldest first, is not what its labels now stand for."""
    output = nodes[-1].label or "the output"
    left = {
        x: None
        for node in nodes
        if node.call
        for x, then in zip(node.call.inputs, node.call.args)
        if isinstance(x, Node) and x.current() is not then and not same(x.numbers, then)
    }
    # If the output's label has moved too, this is simply an earlier run of the same code.
    replaced = [] if _is_replaced(nodes[-1]) else [x for x in nodes if _is_replaced(x)]
    notes = []
    for found, what in ((left, "has changed"), (replaced, "now names a newer Value")):
        if names := list(dict.fromkeys(x.label or "a leaf" for x in found)):
            listed = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
            notes.append(
                f"{'Each of ' * (len(names) > 1)}{listed} {what} since {output} was computed, and "
                f"these are the numbers from then: compute {output} again to use the new ones."
            )
    return notes
