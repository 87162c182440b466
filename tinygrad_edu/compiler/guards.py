"""What a traced function depends on besides its arguments, and whether that has since changed."""

import functools
import inspect
import operator
import random
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..data import as_array, same
from ..engine import PACKAGE, Node

MOST_GUARDS, LONGEST_LIST = 20_000, 2000
LARGEST_WATCHED = 1 << 20  # bytes of an array whose contents are compared on every call
LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
MAKES_RANDOMNESS = {"default_rng", "RandomState", "SystemRandom", "urandom"}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: Any) -> bool:
    return str(getattr(module, "__file__", None) or LIBRARIES[0]).startswith(LIBRARIES)


class Surroundings:
    """Follows the variables that f names, through functions, containers and attributes."""

    def __init__(self, *roots: Any) -> None:
        self.guards: list[tuple[Any, Any, Any, Any]] = []  # get, holder, key, what was there
        self.lengths: list[tuple[Any, int]] = []
        self.arrays: list[Any] = []
        self.generators: list[Any] = []
        self.makes_randomness = False
        self._names = {"__call__", "__getitem__", "__iter__"}
        self._objects: dict[int, tuple[Any, set[str]]] = {}  # with the attributes seen so far
        self._seen: dict[int, Any] = {}
        self._waiting = list(roots)
        while self._waiting and len(self.guards) < MOST_GUARDS:
            while self._waiting and len(self.guards) < MOST_GUARDS:
                if id(x := self._waiting.pop()) not in self._seen:
                    self._seen[id(x)] = x
                    self._visit(x)
            for x, done in self._objects.values():  # new code may have named more attributes
                self._attributes(x, done)
        self.random_state = self._random_state()

    def _guard(self, get: Any, holder: Any, key: Any) -> None:
        try:
            found = get(holder, key)
        except (
            AttributeError,
            LookupError,
            ValueError,
        ):  # a built-in name, or a variable that is not set yet
            return
        if not isinstance(found, ModuleType):
            self.guards.append((get, holder, key, found))
        self._waiting.append(found)

    def _visit(self, x: Any) -> None:
        if isinstance(x, FunctionType):
            self._function(x)
        elif isinstance(x, MethodType):
            self._waiting += [x.__func__, x.__self__]
        elif isinstance(x, functools.partial):
            self._waiting += [x.func, x.args, x.keywords]
        elif isinstance(x, list | deque | dict):
            self.lengths.append((x, len(x)))
            for key in (
                (x if isinstance(x, dict) else range(len(x))) if len(x) <= LONGEST_LIST else ()
            ):
                self._guard(operator.getitem, x, key)
        elif isinstance(x, tuple):
            self._waiting += x[:LONGEST_LIST]
        elif isinstance(x, Node | np.generic):
            pass
        elif hasattr(type(x), "__array__"):
            self.arrays.append(x)
        elif isinstance(x, random.Random) or type(x).__name__ in ("Generator", "RandomState"):
            self.generators.append(x)
        elif not isinstance(x, int | float | str | None) and not (
            isinstance(x, ModuleType) and _is_library(x)
        ):
            self._objects[id(x)] = x, set()

    def _function(self, f: FunctionType) -> None:
        ours = f.__globals__.get("__package__", "") or ""
        ours = ours.partition(".")[0] == PACKAGE
        users = not ours and not f.__code__.co_filename.startswith(LIBRARIES)
        if ours and hasattr(f, "__wrapped__"):  # made by grad or jit, whose own state is not f's
            self._waiting.append(f.__wrapped__)
            return
        for cell in f.__closure__ or ():
            self._guard(getattr, cell, "cell_contents")
        self._waiting += [f.__defaults__, tuple((f.__kwdefaults__ or {}).values())]
        names = dict.fromkeys(_names(f.__code__))
        self._names.update(names if users or ours else ())
        for name in names if users else ():
            self.makes_randomness |= name in MAKES_RANDOMNESS
            self._guard(operator.getitem, f.__globals__, name)

    def _attributes(self, x: Any, done: set[str]) -> None:
        if isinstance(x, ModuleType) and x.__name__.partition(".")[0] == PACKAGE:
            return
        kinds = x.__mro__ if isinstance(x, type) else type(x).__mro__
        for name in self._names - done:
            done.add(name)
            # Any class may supply the code, since a method may call its parent's.
            for found in (vars(kind)[name] for kind in kinds if name in vars(kind)):
                code = (
                    found.fget if isinstance(found, property) else getattr(found, "__func__", found)
                )
                if isinstance(code, FunctionType):
                    self._waiting.append(code)
            # Plain data is the same object each time that it is asked for; a method is not.
            found = inspect.getattr_static(x, name, None)
            stored = not hasattr(found, "__get__") or name in getattr(x, "__dict__", ())
            is_data = (stored or inspect.ismemberdescriptor(found)) and not isinstance(
                found, classmethod
            )
            if (
                is_data
                and not name.startswith("__")
                and inspect.getattr_static(x, name, x) is not x
            ):
                self._guard(getattr, x, name)

    def _random_state(self) -> list[Any]:
        shared = [np.random] if "numpy.random" in sys.modules else []
        states: list[Any] = [random.getstate()]
        for source in (*shared, *self.generators):
            if hasattr(source, "bit_generator") and not isinstance(source, ModuleType):
                states.append(repr(source.bit_generator.state))
            elif hasattr(source, "get_state"):
                states.append([np.asarray(part).tobytes() for part in source.get_state()])
            elif type(source) is random.Random:
                states.append(source.getstate())
        return states

    def drew_random_numbers(self) -> bool:
        return self.makes_randomness or self._random_state() != self.random_state

    def settle(self, held: list[Any], copied: list[tuple[Any, Any]]) -> None:
        """Call after the trace, with the arrays that the code holds and those it has copied."""
        # Plain NumPy work on an array leaves no trace. So watch the contents of each array that
        # the graph does not use, and of them all if it uses one of unknown origin.
        named = set(map(id, self.arrays))
        used = {id(x) for array in held for x in (array, array.base)}
        unexplained = any(named.isdisjoint([id(x), id(x.base)]) for x in held)
        self.contents = list(copied)
        for x in self.arrays:
            array = np.asarray(x)
            small = array.dtype.kind in "biuf" and array.nbytes <= LARGEST_WATCHED
            if small and (unexplained or id(x) not in used):
                self.contents.append((x, array.copy()))

        def holds(get: Any, holder: Any, key: Any, found: Any) -> bool:
            try:
                return get(holder, key) is found
            except (AttributeError, LookupError, ValueError):
                return False

        # What f changes by itself, such as a log of its calls, is not watched.
        self.guards = [guard for guard in self.guards if holds(*guard)]
        self.lengths = [(x, n) for x, n in self.lengths if len(x) == n]

    def unchanged(self) -> bool:
        try:
            for get, holder, key, found in self.guards:
                if get(holder, key) is not found:
                    return False
        except (AttributeError, LookupError, ValueError):
            return False
        if self.lengths and any(len(x) != n for x, n in self.lengths):
            return False
        return not self.contents or all(same(as_array(x), then) for x, then in self.contents)
