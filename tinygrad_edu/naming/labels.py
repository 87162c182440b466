"""Naming Values and plain arrays after the variables that hold them."""

import dis
import re
import sys
from collections.abc import Container, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from weakref import WeakValueDictionary

import numpy as np

from ..engine import Node, arrays
from .kinds import Chosen, Found, may_replace

LONGEST_LIST = 500  # a longer one is data, and its items get no names

# For each scope and name, the Value that was last given that name there.
newest: WeakValueDictionary[tuple[str, str], Node] = WeakValueDictionary()


def label(mapping: Mapping[str, object] | None = None, /, **named: object) -> None:
    """Name Values and plain arrays, for formulas and pictures: `label(locals())`, `label(w=w)`.

    The items of a list h become h0, h1 and so on, and those of a dict take their keys. Other
    objects and names that start with `_` are skipped, and a label set by hand stays.

    >>> from tinygrad_edu import Value, label
    >>> w, b, h = Value(0.5), Value(0.1, label="bias"), [Value(0.0), Value(1.0)]
    >>> label({"w": w, "b": b, "h": h})
    >>> w.label, b.label, h[1].label
    ('w', 'bias', 'h1')
    """
    if not isinstance(mapping, Mapping | None):
        raise TypeError("label takes a mapping or keywords: label(locals()) or label(w=w)")
    caller = sys._getframe(1)
    scope = f"{caller.f_globals.get('__name__')}.{caller.f_code.co_qualname}"
    loops = set(loop_variables(caller.f_code))
    cells = (mapping or {}).get("_ih")  # a notebook's earlier cells may have had loops too
    for targets in re.findall(r"(?m)^\s*for (.+?) in ", "\n".join(cells)) if cells else ():  # type: ignore[arg-type]
        loops.update(re.findall(r"\w+", targets))
    name_all(mapping or {}, Found, loops, scope)
    name_all(named, Chosen, (), scope)


@lru_cache(maxsize=64)
def loop_variables(code: CodeType) -> frozenset[str]:
    """The variables that a `for` assigns to."""
    found: set[str] = set()
    waiting = 0
    for before, step in pairwise(dis.get_instructions(code)):
        waiting = 1 if before.opname == "FOR_ITER" else waiting
        if waiting and step.opname == "UNPACK_SEQUENCE":
            waiting += step.argval - 1
        elif waiting and step.opname.startswith("STORE_"):  # one step may store two variables
            names = step.argval if type(step.argval) is tuple else [step.argval]
            names = names[: step.opname.count("STORE_")]
            found.update(names)
            waiting = max(waiting - len(names), 0)
    return frozenset(found)


def name_all(
    variables: Mapping[str, object], kind: type[Found], loops: Container[str], scope: str
) -> None:
    """Give each thing the best of its names: a variable's, then an item's, then a loop's."""
    variables = {
        name: x for name, x in [*variables.items()] if isinstance(name, str) and name[:1] != "_"
    }
    ranked: dict[int, tuple[object, list[tuple[int, str]]]] = {}
    taken = {name for name, x in variables.items() if _has_numbers(x)}
    for name, x in variables.items():
        for rank, title, thing in [(2 * (name in loops), name, x), *_items(name, x, taken)]:
            ranked.setdefault(id(thing), (thing, []))[1].append((rank, title))
    for thing, titles in ranked.values():
        best = min(titles)[0]
        _name(thing, [title for rank, title in titles if rank == best], kind, scope, best == 2)


def _has_numbers(x: object) -> bool:
    return hasattr(type(x), "__array__") and not isinstance(x, np.generic)


def _items(name: str, x: object, taken: set[str]) -> Iterator[tuple[int, str, object]]:
    # IPython keeps every cell's result in Out.
    if not isinstance(x, list | tuple | dict) or len(x) > LONGEST_LIST or name == "Out":
        return
    for key, item in x.items() if isinstance(x, dict) else enumerate(x):
        if _has_numbers(item):
            titles = [f"{name}_{key}"]
            if isinstance(key, str):
                titles.insert(0, key)
            elif not name[-1].isdigit() and str(key).isdigit():
                titles.insert(0, f"{name}{key}")
            if title := next((title for title in titles if title not in taken), ""):
                taken.add(title)
                yield 1, title, item


def _name(x: object, titles: list[str], kind: type[Found], scope: str, by_loop: bool) -> None:
    def chosen(old: str) -> str:
        if not may_replace(old, kind) or (by_loop and old):
            return old
        new = kind(old if old in titles else titles[0])
        new.scope = scope
        return new

    if isinstance(x, Node):
        x.label = chosen(x.label)
        newest[getattr(x.label, "scope", scope), str(x.label)] = x
        return
    if _has_numbers(x):
        arrays.about(x).label = chosen(arrays.about(x).label)
    if (copy := arrays.copy_in_use(arrays.identity(x))) is not None:
        copy.label = chosen(copy.label)
