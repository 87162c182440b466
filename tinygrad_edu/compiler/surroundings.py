"""All that a function can reach besides its arguments. Compiled code holds while that stays put.

Starting from the function, the search follows:

- from a function, the variables that it names;
- from a list, tuple, set or dict, every item;
- from an object, class or module of the user's, each attribute that any such function names, or
  all of them if one uses `getattr` or the like;
- from a library's object, such as a data frame, all that `pickle` would store.

Arrays are watched entry by entry. What cannot be watched is refused. A library's functions are
trusted to depend on their arguments alone, except for those in `names.OUTSIDE`.
"""

import builtins
import logging
import pickle
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from importlib import import_module
from inspect import ismemberdescriptor, isroutine
from numbers import Number
from operator import attrgetter, methodcaller
from types import FunctionType, GetSetDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..engine import PACKAGE, Node
from . import watches
from .names import OUTSIDE, RANDOM, is_library, is_library_class, names_in
from .watches import UNSET, Pickled, Watch

MOST_ITEMS = 1_000_000  # in all the containers together, since each is looked at on every call

CONSTANTS = (Number, str, bytes, range, slice, np.bool_, np.dtype, np.ufunc, type(None))
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
SWAPPED = ("__code__", "__defaults__", "__kwdefaults__")  # as a notebook's autoreload does
WRAPPED = ("__wrapped__", "__func__", "__self__", "func", "args", "keywords", "fget")


def refusal(what: str) -> TypeError:
    return TypeError(
        f"this function {what}, which jit cannot repeat on later calls: get the numbers outside, "
        "and pass them in as an argument"
    )


@dataclass
class Namespace:
    """Where the attributes of an object, a class or a module are kept."""

    name: str
    owner: object
    entries: Mapping[str, object]
    watched: bool  # a library's own modules and classes are trusted to stay as they are
    followed: set[str] = field(default_factory=set)


class Surroundings:
    """A watch on everything that can be reached from the roots, each of which has a name."""

    def __init__(self, roots: Iterable[tuple[str, object]]) -> None:
        self.watches: list[Watch] = []
        self.generators: list[Watch] = []  # these matter only if the function itself draws
        self.attributes: set[str] = set()  # the names that follow a dot in the code met so far
        self.said: set[str] = set()  # those of them that the user's own code may run
        self.by_text = False  # whether it may look one up by a name that it has computed
        self.spaces: list[Namespace] = []
        self.seen: dict[int, object] = {}
        self.items = 0
        self.waiting = deque([*roots, ("random", random.random), ("np.random", np.random.rand)])
        self.setting_up: list[tuple[str, object]] = []  # constructors and cached properties
        self.strict = True
        self._search(everything=False)
        # The rest has most likely run already, or never runs, so it may mention a clock or a file.
        self.strict = False
        self.waiting += self.setting_up
        self._search(everything=self.by_text)
        self.watches += [
            watches.no_more(x.name, x.entries, x.owner) for x in self.spaces if x.watched
        ]

    def changed(self) -> Watch | None:
        """The first thing that is not as it was."""
        for watch in self.watches:
            if not watch.holds():
                return watch
        return None

    def watch_values(self, values: Iterable[Node]) -> None:
        """Add the Values that a trace has turned out to use."""
        self.watches += [watches.leaf("a Value", x) for x in values if id(x) not in self.seen]

    @contextmanager
    def left_alone(self, arguments: Iterable[tuple[str, object]] = ()) -> Iterator[None]:
        """Refuse a run that changes these things or its arguments, and put back what it changed."""
        lent = [watch for name, x in arguments for watch in watches.nest(name, x)]
        try:
            yield
        finally:
            changed = [watch for watch in (*lent, *self.watches) if not watch.holds()]
            for watch in changed:
                watch.restore()
        for generator in self.generators:
            if not generator.holds():
                raise refusal(f"{RANDOM} from {generator.name}")
        if changed:
            raise TypeError(
                f"this function changes {changed[0].name}, which compiled code would not do "
                "again: build a new value and return it, then store it outside"
            )

    def _search(self, everything: bool) -> None:
        while True:
            while self.waiting:
                name, x = self.waiting.popleft()
                if id(x) not in self.seen and not isinstance(x, CONSTANTS):
                    self.seen[id(x)] = x
                    self._visit(name, x)
            for space in self.spaces:  # code that was met later may have named more attributes
                self._follow_attributes(space, everything)
            if not self.waiting:
                return

    def _visit(self, name: str, x: Any) -> None:
        if x is UNSET or x is sys.stdout or x is sys.stderr or isinstance(x, logging.Logger):
            return  # printing is allowed, though only the first call does it
        if x is vars(builtins):
            return  # `eval` leaves this in any dict that it is given
        library = is_library_class(type(x))
        if isinstance(x, Node):
            self.watches += [] if x.op else [watches.leaf(name, x)]
        elif type(x) is np.ndarray and not x.dtype.hasobject:
            self.watches.append(watches.array(name, x))
        elif isinstance(x, GENERATORS):
            self.generators.append(self._pickled(name, x)[0])
        elif isinstance(x, attrgetter | methodcaller):
            self.by_text = True
        elif isinstance(x, GetSetDescriptorType):
            return  # the `__dict__` of a class, which only leads to its instances' attributes
        elif isinstance(x, Iterator):  # as a file is
            raise refusal(f"can reach {name}, an iterator or a file")
        elif isinstance(x, ModuleType):
            self.spaces.append(Namespace(name, x, vars(x), not is_library(x.__name__)))
        elif isinstance(x, type):
            self._class(name, x)
        elif isinstance(x, cached_property):
            (self.setting_up if self.strict else self.waiting).append((name, x.func))
        elif isinstance(x, FunctionType):
            self._function(name, x)
        elif library and (isroutine(x) or isinstance(x, partial | property)):
            self._refuse_if_outside(getattr(x, "__name__", ""))
            self.waiting += [(name, getattr(x, part, None)) for part in WRAPPED]
        elif isinstance(x, list | tuple | set | frozenset | deque | dict):
            self._container(name, x)
        elif not library or type(x) is SimpleNamespace or type(x).__module__.startswith(PACKAGE):
            self._object(name, x)
        else:
            watch, parts = self._pickled(name, x)
            self.watches.append(watch)
            self.waiting += [(name, part) for part in parts]

    def _function(self, name: str, f: FunctionType) -> None:
        cells = list(zip(f.__code__.co_freevars, f.__closure__ or ()))
        inside = [(key, watches.read(cell, "cell_contents")) for key, cell in cells]
        if is_library(f.__globals__.get("__name__", "")):
            self._refuse_if_outside(f.__name__)
            # What grad or jit was given is the user's; their own state is not.
            self.waiting += [(name, f.__wrapped__)] if hasattr(f, "__wrapped__") else inside
            return
        names = names_in(f.__code__)
        self.watches += [watches.slot(key, cell, "cell_contents") for key, cell in cells]
        self.watches += [watches.variable(key, f.__globals__, key, None) for key in names.variables]
        self.watches += [watches.slot(name, f, key) for key in SWAPPED if getattr(f, key)]
        self.spaces.append(Namespace(name, f, vars(f), watched=True))
        inside += [(f"a default of {name}", x) for x in (f.__defaults__, f.__kwdefaults__)]
        visible = vars(builtins) | f.__globals__
        inside += [(key, visible.get(key)) for key in names.variables]
        inside += [(key, import_module(key)) for key in names.imports]
        self.attributes |= names.read
        if self.strict:
            self.attributes |= names.written
            self.said |= names.read
            self.by_text |= names.by_text
        self.waiting += inside

    def _class(self, name: str, kind: type) -> None:
        library = is_library_class(kind)
        self.spaces.append(Namespace(name, kind, vars(kind), watched=not library))
        self.waiting += [(name, base) for base in kind.__bases__ if base is not object]
        if library:
            self._refuse_if_outside(kind.__name__)
            return
        # A library's method may call one of the user's, as Module's __call__ does `forward`.
        for base in kind.__mro__:
            for x in vars(base).values() if is_library_class(base) else ():
                self.attributes |= names_in(x.__code__).read if type(x) is FunctionType else set()

    def _container(self, name: str, x: Any) -> None:
        self.items += len(x)
        if self.items > MOST_ITEMS:
            raise TypeError(
                f"jit cannot watch over {MOST_ITEMS:,} items, and {name} takes it past that: make "
                "it an array, or pass in the part that is needed"
            )
        if isinstance(x, dict):
            self.watches.append(watches.mapping(name, x))
            self.waiting += [(f"a key of {name}", key) for key in x]
        elif not isinstance(x, tuple | frozenset):
            self.watches.append(watches.sequence(name, x))
        items = x.items() if isinstance(x, dict) else enumerate(x)
        self.waiting += [(f"{name}[{k!r}]", y) for k, y in items if type(y) not in (int, float)]
        if not is_library_class(type(x)):
            self._object(name, x)

    def _object(self, name: str, x: object) -> None:
        self.waiting.append((name, type(x)))
        for kind in type(x).__mro__:
            for key, member in vars(kind).items() if "__slots__" in vars(kind) else ():
                if ismemberdescriptor(member) and not key.startswith("__"):
                    self.watches.append(watches.slot(f"{name}.{key}", x, key))
                    self.waiting.append((f"{name}.{key}", watches.read(x, key)))
        if hasattr(x, "__dict__"):
            self.spaces.append(Namespace(name, x, vars(x), watched=True))

    def _pickled(self, name: str, x: object) -> tuple[Watch, list[object]]:
        try:
            then = Pickled(x)
        except (TypeError, NotImplementedError, AttributeError, pickle.PicklingError):
            raise refusal(f"can reach {name}, a {type(x).__name__} with hidden state") from None
        return Watch(name, lambda: Pickled(x).state == then.state), then.met

    def _follow_attributes(self, space: Namespace, everything: bool) -> None:
        owner, entries = space.owner, space.entries
        kind: type = type(owner)
        for key in self.said & _cached_properties(kind):
            getattr(owner, key)  # filled in now, or that would count as a change
        keys = entries.keys() & (self.attributes if space.watched else self.said)
        if space.watched:
            # Python calls methods such as __call__, and a library may read any attribute.
            special = {k for k, x in entries.items() if k[:2] == "__" and type(x) is FunctionType}
            keys |= special - watches.PYTHONS_OWN
            if everything or _has_a_library_class(owner):
                keys |= {key for key in entries if not key.startswith(("__", "_abc_"))}
        for key in sorted(keys - space.followed):
            name = f"{space.name}.{key}"
            self.watches += [watches.variable(name, entries, key, owner)] if space.watched else []
            if key in ("__init__", "__post_init__") and self.strict:
                self.setting_up.append((name, entries[key]))
            elif space.watched or isinstance(owner, ModuleType) or key in OUTSIDE:
                self.waiting.append((name, entries[key]))
        space.followed |= keys

    def _refuse_if_outside(self, function: str) -> None:
        if self.strict and function in OUTSIDE:
            raise refusal(f"{OUTSIDE[function]} with {function}")


@lru_cache(maxsize=256)
def _cached_properties(kind: type) -> set[str]:
    members = [member for base in kind.__mro__ for member in vars(base).items()]
    return {key for key, x in members if isinstance(x, cached_property)}


def _has_a_library_class(x: object) -> bool:
    if isinstance(x, type | ModuleType):
        return False
    return any(is_library_class(kind) for kind in type(x).__mro__[:-1])
