"""`jit` itself: sorting each call by its signature, and keeping a few compiled versions."""

from collections.abc import Iterable
from functools import wraps
from threading import RLock
from typing import Any, Protocol, cast

import numpy as np

from ..engine import Node, tracing, transforming, warn
from ..ops import Function
from ..trees import NESTS, flatten, is_numbers, tree_map
from .rehearsal import Given
from .tracing import Compiled, as_plain, run_eagerly

MOST_VERSIONS = 16
PATIENCE = 50  # calls in a row that are traced again, before the user is told why
_compiling = RLock()  # one thread at a time, since a rehearsal borrows sys.stdout


class Jitted(Protocol):
    """A compiled function. `source` is the code that its latest call ran."""

    source: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


class NotPlain(Exception):
    """An argument is a Value, or data that has yet to be made an array."""


def _signature(items: Iterable[object]) -> tuple[object, ...]:
    """Shapes and types for what is traced, and the value itself for anything else."""
    return tuple([(x.shape, x.dtype) if type(x) is np.ndarray else _describe(x) for x in items])


def _describe(x: Any) -> object:
    kind = type(x)
    if kind is not list and isinstance(x, NESTS) and getattr(x, "__dict__", None):
        raise TypeError(
            f"jit follows the items of a {kind.__name__}, and would miss its attributes: pass a "
            "plain dict or tuple"
        )
    if isinstance(x, (list, tuple)):
        if kind is list and x and type(x[0]) is not np.ndarray and is_numbers(x):
            raise NotPlain
        return kind, _signature(x)
    if kind is float or isinstance(x, np.number | np.bool_):
        return kind
    if isinstance(x, dict):
        return kind, tuple(x), _signature(x.values())
    if hasattr(kind, "__array__"):
        raise NotPlain
    try:
        hash(x)
    except TypeError:
        return kind, id(x)  # what is inside it is watched
    return kind, x


def _is_unusual(x: object) -> bool:
    """Whether x holds a kind of number that the engine does not, such as float16."""
    numbers = isinstance(x, np.ndarray | np.number)
    return numbers and x.dtype.kind not in "biu" and x.dtype.char not in "fd"  # type: ignore[attr-defined]


def jit(f: Function) -> Jitted:
    """Compile f to straight-line NumPy, which gives the numbers that f gives, as arrays.

    f is traced once for each combination of shapes and types; ints and strings count by value.
    It is traced again if anything else that it can reach has changed, other than a Value's numbers.
    What compiled code could not repeat is an error: changing something, drawing random numbers,
    reading an iterator, a file or a clock. A `print` shows only while f is traced.

    Given Values, or called inside `grad`, f just runs as it is written. A gradient that meets a NaN
    or an infinity is computed again by the ordinary engine.

    >>> import numpy as np, tinygrad_edu as tg
    >>> slope = tg.jit(tg.grad(lambda w, x: np.tanh(x @ w).sum()))
    >>> slope(np.zeros(2), np.array([[1.0, 2.0], [3.0, 4.0]]))
    array([4., 6.])
    >>> "np.tanh(x.dot(w))" in slope.source
    True
    """
    if not callable(f):
        raise TypeError(f"jit takes a function, not a {type(f).__name__}: write jit(f)(x)")
    versions: dict[object, Compiled] = {}

    def compile_for(key: object, given: Given) -> Compiled:
        with _compiling:
            old, version = versions.pop(key, None), Compiled(f, given)
            versions[key] = version
            for oldest in list(versions)[:-MOST_VERSIONS]:
                del versions[oldest]
        if old and not old.reused and (watch := old.around.changed()):
            version.retraces = old.retraces + 1
            if version.retraces == PATIENCE:
                warn(
                    f"jit is tracing this function on every call, which is slow, because "
                    f"{watch.name} keeps changing: pass what changes as an argument",
                    UserWarning,
                )
        return version

    @wraps(f, updated=())
    def jitted(*args: Any, **kwargs: Any) -> Any:
        if transforming.get() or tracing.get():
            return f(*args, **kwargs)
        given = args, kwargs
        try:
            key = (_signature(args), _describe(kwargs)) if kwargs else _signature(args)
        except NotPlain:
            if any(isinstance(x, Node) for x in flatten(given)):
                return f(*args, **kwargs)  # its result may yet be differentiated
            args, kwargs = tree_map(as_plain, given)
            key = _signature(args), _describe(kwargs), *map(type, flatten(given))
        version = versions.get(key)
        if version and not version.around.changed():
            version.reused = True
        elif any(map(_is_unusual, flatten((args, kwargs)))):
            return jitted(*tree_map(as_plain, args), **tree_map(as_plain, kwargs))
        else:
            version = compile_for(key, given)
        result.source = version.source
        try:
            return version.run(*args, *kwargs.values()) if kwargs else version.run(*args)
        except (ArithmeticError, ValueError):
            pass  # the code has met what it was not written for
        return run_eagerly(f, given)

    result = cast(Jitted, jitted)
    result.source = "# Call the function once, and its code will be here.\n"
    return result
