"""Finding what a module holds, however deep in lists and dicts, and putting arrays back there."""

import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def has_numbers(x: object) -> bool:
    """Whether x is a Value, an array, a NumPy scalar, or the like, such as a column of a frame."""
    return hasattr(type(x), "__array__")


class Holder:
    """Something whose attributes are searched: a module."""

    def _members(self) -> dict[str, Any]:
        return vars(self)


def parts_of(x: object) -> dict[str, Any]:
    """What a module, dict, list or tuple holds, under the names that a dotted path would use."""
    if isinstance(x, Holder):
        return x._members()
    if isinstance(x, dict):
        return {str(key): part for key, part in x.items()}
    return {str(i): part for i, part in enumerate(x)} if isinstance(x, list | tuple) else {}


def walk(x: object, path: str = "", above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The modules, Values and arrays at or inside x, each with its dotted path."""
    if id(x) in above:  # a child may point back to its parent
        return
    if isinstance(x, Holder) or has_numbers(x):
        yield path, x
    for key, part in parts_of(x).items():
        if isinstance(part, (Holder, dict, list, tuple)) or has_numbers(part):
            yield from walk(part, f"{path}.{key}" if path else key, (*above, id(x)))


def once(named: list[tuple[str, T]]) -> list[tuple[str, T]]:
    """Each thing under the first of its names."""
    first: dict[int, tuple[str, T]] = {}
    for name, x in named:
        first.setdefault(id(x), (name, x))
    return list(first.values())


def locate(x: object, key: str) -> tuple[list[str], object, list[str]]:
    """Follow a dotted key as far as it goes. Gives the names followed, the find, and the rest."""
    steps, left = [], key.split(".")
    while left:
        parts = parts_of(x)
        # A dict's own keys may have dots in them.
        n = next((n for n in range(len(left), 0, -1) if ".".join(left[:n]) in parts), 0)
        if not n:
            break
        steps.append(".".join(left[:n]))
        x, left = parts[steps[-1]], left[n:]
    return steps, x, left


def put(holder: Any, names: Sequence[str], x: object) -> object:
    """The holder, with x at the end of those names. Lists and dicts are made where None was."""
    if not names:
        return x
    name, *rest = names
    old = parts_of(holder).get(name)
    if (new := put(old, rest, x)) is old:
        return holder
    if isinstance(holder, Holder):
        setattr(holder, name, new)
        return holder
    if holder is None:
        holder = [] if name == "0" else {}
    if isinstance(holder, dict):
        keys = {str(key): key for key in holder}
        holder[keys.get(name, int(name) if name.isdecimal() else name)] = new
        return holder
    items = holder if isinstance(holder, list) else [*holder]
    items += [None] * (int(name) + 1 - len(items))
    items[int(name)] = new
    return items if items is holder else getattr(holder, "_make", tuple)(items)


def stage() -> str:
    """Which of these a module is in the middle of: "__init__", "forward", or neither, ""."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        method = frame.f_code.co_name.replace("__call__", "forward")
        if method in ("__init__", "forward") and isinstance(frame.f_locals.get("self"), Holder):
            return method
    return ""
