"""Nested lists, tuples and dicts of arrays, taken apart and put together again."""

from collections.abc import Callable, Iterable
from typing import Any


def is_numbers(x: Any) -> bool:
    """Whether x is a list of plain numbers, or of equal such lists: data, and not a container."""
    if type(x) is not list or not x:
        return False
    if type(x[0]) is list:
        return all(is_numbers(row) and len(row) == len(x[0]) for row in x)
    return isinstance(x[0], (int, float)) and all(isinstance(item, (int, float)) for item in x)


def is_nest(x: Any) -> bool:
    return isinstance(x, (list, tuple, dict)) and not is_numbers(x)


def tree_map(f: Callable[[Any], Any], tree: Any) -> Any:
    """The same nest of containers, with f applied to everything in it.

    >>> tree_map(abs, {"w": -1, "b": (2, -3)})
    {'w': 1, 'b': (2, 3)}
    """
    return unflatten(tree, map(f, flatten(tree)))


def flatten(tree: Any) -> list[Any]:
    """Everything in the nest, in order."""
    if not is_nest(tree):
        return [tree]
    leaves: list[Any] = []
    for x in tree.values() if isinstance(tree, dict) else tree:
        if is_nest(x):
            leaves += flatten(x)
        else:
            leaves.append(x)
    return leaves


def unflatten(like: Any, leaves: Iterable[Any]) -> Any:
    """The leaves, nested as `like` is."""
    leaves = iter(leaves)
    if not is_nest(like):
        return next(leaves)
    if isinstance(like, dict):
        return {key: unflatten(x, leaves) for key, x in like.items()}
    items = [unflatten(x, leaves) if is_nest(x) else next(leaves) for x in like]
    return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)


def flatten_like(like: Any, tree: Any) -> list[Any]:
    """What `tree` holds at the place of each leaf of `like`."""
    if isinstance(like, dict):
        if not isinstance(tree, dict) or tree.keys() != like.keys():
            raise ValueError(f"expected a dict with the keys {list(like)}, one for each input")
        return [x for key in like for x in flatten_like(like[key], tree[key])]
    if is_nest(like):
        if not isinstance(tree, list | tuple) or len(tree) != len(like):
            raise ValueError(f"expected a list or tuple of {len(like)}, one for each input")
        return [x for pair in zip(like, tree) for x in flatten_like(*pair)]
    return [tree]
