"""Ways to tell later whether something is still as it is now, and to put it back if it is not."""

import io
import operator
import pickle
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from ..engine import Node
from ..ops import Array

UNSET = object()  # what a variable holds when it does not exist
# Python keeps records of its own among the attributes of classes and modules.
PYTHONS_OWN = {"__slotnames__", "__warningregistry__", "__annotations__", "__annotations_cache__"}
PYTHONS_OWN |= {"__annotate__", "__annotate_func__"}


class Watch(NamedTuple):
    name: str  # as the user would write it, such as state['v']
    holds: Callable[[], bool]
    restore: Callable[[], object] = lambda: None


def variable(name: str, space: Mapping[str, object], key: str, owner: object) -> Watch:
    """One entry of a namespace: a global, or an attribute of `owner`."""
    then = space.get(key, UNSET)
    restore = partial(_store, space, key, owner, then)
    return Watch(name, lambda: space.get(key, UNSET) is then, restore)


def _store(space: Mapping[str, object], key: str, owner: object, x: object) -> None:
    if not isinstance(space, dict):  # a class hands out a read-only view of its own
        _assign(owner, key, x)
    elif x is UNSET:
        del space[key]
    else:
        space[key] = x


def no_more(name: str, space: Mapping[str, object], owner: object) -> Watch:
    """That a namespace gains no entry, which might hide another or replace a default."""
    keys = space.keys()
    known = {*keys, *PYTHONS_OWN}

    def restore() -> None:
        for key in keys - known:
            _store(space, key, owner, UNSET)

    return Watch(f"the attributes of {name}", lambda: keys <= known, restore)


def slot(name: str, owner: object, key: str) -> Watch:
    """An attribute that is in no namespace, as with `__slots__` or a closure's variable."""
    then = read(owner, key)
    return Watch(name, lambda: read(owner, key) is then, lambda: _assign(owner, key, then))


def read(owner: object, key: str) -> object:
    try:
        return getattr(owner, key, UNSET)
    except ValueError:  # a closure's variable that has not been assigned yet
        return UNSET


def _assign(owner: object, key: str, x: object) -> None:
    return delattr(owner, key) if x is UNSET else setattr(owner, key, x)


def sequence(name: str, x: list[Any] | deque[Any] | set[Any]) -> Watch:
    then = list(x)

    def restore() -> None:
        x.clear()
        (x.update if isinstance(x, set) else x.extend)(then)

    return Watch(name, lambda: len(x) == len(then) and all(map(operator.is_, x, then)), restore)


def mapping(name: str, x: dict[Any, Any]) -> Watch:
    keys, values = list(x), list(x.values())

    def holds() -> bool:
        return list(x) == keys and all(map(operator.is_, x.values(), values))

    def restore() -> None:
        x.clear()
        for key, value in zip(keys, values):
            x[key] = value

    return Watch(name, holds, restore)


def nest(name: str, x: object) -> list[Watch]:
    """A watch on each list and dict in a nest of them."""
    if not isinstance(x, list | tuple | dict):
        return []
    items = x.items() if isinstance(x, dict) else enumerate(x)
    inner = [watch for key, part in items for watch in nest(f"{name}[{key!r}]", part)]
    if isinstance(x, tuple):
        return inner
    return [mapping(name, x) if isinstance(x, dict) else sequence(name, x), *inner]


def array(name: str, x: Array) -> Watch:
    shape, dtype, then = x.shape, x.dtype, bytearray(x.tobytes())
    in_one_piece = x.flags.c_contiguous and dtype.kind in "biuf"  # so it needs no copy to compare

    def holds() -> bool:
        now: object = x.data if in_one_piece else x.tobytes()
        return x.shape == shape and x.dtype == dtype and then == now

    return Watch(name, holds, lambda: np.copyto(x, np.frombuffer(then, dtype).reshape(x.shape)))


def leaf(name: str, x: Node) -> Watch:
    """A Value's shape and type. Its numbers may change, since compiled code reads them afresh."""
    shape, dtype = x.shape, x.dtype
    return Watch(name, lambda: x.numbers.shape == shape and x.numbers.dtype == dtype)


class Pickled(pickle.Pickler):
    """The state of a library's object, as bytes. Values and code in it are set aside in `met`."""

    def __init__(self, x: object) -> None:
        super().__init__(file := io.BytesIO(), protocol=5)
        self.met: list[object] = []
        self.dump(x)
        self.state = file.getvalue()

    def persistent_id(self, x: object) -> int | None:
        if not isinstance(x, (Node, FunctionType, type)):
            return None
        self.met.append(x)
        return id(x)
