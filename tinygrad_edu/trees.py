"""Nested lists, tuples and dicts of arrays, taken apart and put together again.

As in JAX, None is a nest with nothing in it.
"""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from numpy import ndarray

NESTS = (list, tuple, dict)
Tree = Any  # an array or some other leaf, or a nest of trees


def is_numbers(x: object) -> bool:
    """Whether x is a list of plain numbers, or of equal such lists: data, and not a container."""
    if type(x) is not list or not x:
        return False
    if type(x[0]) is list:
        return all(is_numbers(row) and len(row) == len(x[0]) for row in x)
    return isinstance(x[0], (int, float)) and all(isinstance(item, (int, float)) for item in x)


def is_nest(x: object) -> bool:
    return x is None or (isinstance(x, NESTS) and not is_numbers(x))


def tree_map(f: Callable[[Any], object], tree: object) -> Tree:
    """The same nest of containers, with f applied to everything in it.

    >>> tree_map(abs, {"w": -1, "b": (2, -3), "c": None})
    {'w': 1, 'b': (2, 3), 'c': None}
    """
    return unflatten(tree, map(f, flatten(tree)))


def flatten(tree: Tree) -> list[Any]:
    """Everything in the nest, in order."""
    if not is_nest(tree):
        return [tree]
    leaves: list[object] = []
    for x in tree.values() if isinstance(tree, dict) else tree or ():
        if isinstance(x, NESTS):
            leaves += flatten(x)
        elif x is not None:
            leaves.append(x)
    return leaves


def unflatten(like: Tree, leaves: Iterable[object]) -> Tree:
    """The leaves, nested as `like` is."""
    leaves = iter(leaves)
    if not is_nest(like):
        return next(leaves)
    if like is None:
        return None
    if isinstance(like, dict):
        filled = copy(like)  # so that an OrderedDict or a defaultdict stays one
        for key, x in like.items():
            filled[key] = unflatten(x, leaves)
        return filled
    items = [next(leaves) if type(x) is ndarray else unflatten(x, leaves) for x in like]
    return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)


def _paired(like: Tree, tree: Tree, what: str) -> Iterable[tuple[Tree, Tree]]:
    if isinstance(like, dict):
        if not isinstance(tree, dict) or tree.keys() != like.keys():
            raise ValueError(f"expected a dict with the keys {list(like)}, {what}")
        return [(like[key], tree[key]) for key in like]
    if like is not None and (not isinstance(tree, list | tuple) or len(tree) != len(like)):
        raise ValueError(f"expected a list or tuple of {len(like)}, {what}")
    return () if like is None else zip(like, tree)


def flatten_like(like: object, tree: object) -> list[Any]:
    """What `tree` holds at the place of each leaf of `like`."""
    if not is_nest(like):
        return [tree]
    return [x for pair in _paired(like, tree, "one for each input") for x in flatten_like(*pair)]


def spread(axes: Tree, tree: object, name: str) -> list[int | None]:
    """An axis for each leaf of the tree. One axis, or None, may stand for a whole branch.

    >>> spread((None, 0), ({"w": 1.0, "b": 2.0}, 3.0), "in_axes")
    [None, None, 0]
    """
    if axes is None or hasattr(axes, "__index__"):
        return [axes if axes is None else int(axes)] * len(flatten(tree))
    if not is_nest(tree) or not isinstance(axes, list | tuple | dict):
        raise ValueError(f"{name} must be an integer or None for each array, not {axes!r}")
    pairs = _paired(tree, axes, f"as {name}, not {axes!r}")
    return [axis for part, its in pairs for axis in spread(its, part, name)]
