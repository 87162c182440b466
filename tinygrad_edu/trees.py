"""Nested lists, tuples and dicts of arrays, taken apart and put together again."""

from collections.abc import Callable, Iterable
from typing import Any


def is_numbers(x: Any) -> bool:
    """Whether x is a list of plain numbers, or of equal such lists: data, and not a container."""
    if type(x) is not list or not x:
        return False
    if type(x[0]) is list:
        return all(is_numbers(row) and len(row) == len(x[0]) for row in x)
    return all(isinstance(item, int | float) for item in x)


def tree_map(
    f: Callable[[Any], Any], tree: Any, is_leaf: Callable[[Any], bool] = is_numbers
) -> Any:
    """The same nest of containers, with f applied to everything in it.

    >>> tree_map(abs, {"w": -1, "b": (2, -3)})
    {'w': 1, 'b': (2, 3)}
    """
    if isinstance(tree, dict):
        return {key: tree_map(f, x, is_leaf) for key, x in tree.items()}
    if isinstance(tree, list | tuple) and not is_leaf(tree):
        items = [tree_map(f, x, is_leaf) for x in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return f(tree)


def flatten(tree: Any) -> list[Any]:
    """Everything in the nest, in order."""
    leaves: list[Any] = []
    tree_map(leaves.append, tree)
    return leaves


def unflatten(like: Any, leaves: Iterable[Any]) -> Any:
    """The leaves, nested as `like` is."""
    remaining = iter(leaves)
    return tree_map(lambda _: next(remaining), like)


def flatten_like(like: Any, tree: Any) -> list[Any]:
    """What `tree` holds at the place of each leaf of `like`."""
    if isinstance(like, dict):
        if not isinstance(tree, dict) or tree.keys() != like.keys():
            raise ValueError(f"expected a dict with the keys {list(like)}, to match the other")
        return [x for key in like for x in flatten_like(like[key], tree[key])]
    if isinstance(like, list | tuple) and not is_numbers(like):
        if not isinstance(tree, list | tuple) or len(tree) != len(like):
            raise ValueError(f"expected a list or tuple of {len(like)}, to match the other")
        return [x for pair in zip(like, tree) for x in flatten_like(*pair)]
    return [tree]
