"""`jit` itself: sorting each call by its signature, and keeping a few compiled versions."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, cast

import numpy as np

from ..data import as_array, as_floats
from ..engine import Node, tracing, transforming
from ..trees import flatten, is_numbers, tree_map
from .tracing import Compiled, Reshaped, run_eagerly

MOST_VERSIONS = 16


class Jitted(Protocol):
    """A compiled function. `source` is the code that its latest call ran."""

    source: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


class NotPlain(Exception):
    """An argument is a Value, or data that has yet to be made an array."""


def _signature(items: Any) -> tuple[Any, ...]:
    """Shapes and types for what is traced, and the value itself for anything else."""
    return tuple([(x.shape, x.dtype) if type(x) is np.ndarray else _describe(x) for x in items])


def _describe(x: Any) -> Any:
    kind = type(x)
    if isinstance(x, list | tuple):
        if kind is list and x and type(x[0]) is not np.ndarray and is_numbers(x):
            raise NotPlain
        return kind, _signature(x)
    if kind is float or isinstance(x, np.number | np.bool_):
        return kind
    if isinstance(x, dict):
        return dict, tuple(x), _signature(x.values())
    if hasattr(kind, "__array__"):
        raise NotPlain
    if kind.__hash__ is None:
        raise TypeError(f"jit cannot tell if a {kind.__name__} has changed: pass a dict or tuple")
    return kind, x


def _plain(x: Any) -> Any:
    if type(x) is not list and not hasattr(type(x), "__array__"):
        return x
    array = as_array(x)
    array = as_floats(array) if array.dtype.kind == "f" and array.dtype.char not in "fd" else array
    return array[()] if isinstance(x, np.generic) else array


def jit(f: Callable[..., Any]) -> Jitted:
    """Compile f to straight-line NumPy. f must depend on nothing that jit cannot see.

    jit sees f's arguments, the Values and arrays that it closes over, and the rebinding of any
    variable or attribute that it names. It does not see state that f reaches in other ways, or
    plain NumPy work on a closed-over array that is later changed in place: pass those as arguments.
    Side effects, such as `print`, happen only while f is traced.

    f is traced once for each combination of shapes and types; ints, strings and other objects count
    by value. Arrays come out. Given Values, or called inside `grad`, f just runs as it is written.
    A call that meets a NaN or an infinity is done again by the ordinary engine.

    >>> import numpy as np, tinygrad_edu as tg
    >>> slope = tg.jit(tg.grad(lambda w, x: np.tanh(x @ w).sum()))
    >>> slope(np.zeros(2), np.array([[1.0, 2.0], [3.0, 4.0]]))
    array([4., 6.])
    >>> "np.tanh(x.dot(w))" in slope.source
    True
    """
    if not callable(f):
        raise TypeError(f"jit takes a function, not a {type(f).__name__}: write jit(f)(x)")
    versions: dict[Any, Compiled] = {}

    @wraps(f, updated=())
    def jitted(*args: Any, **kwargs: Any) -> Any:
        if transforming.get() or tracing.get():
            return f(*args, **kwargs)
        try:
            key = (_signature(args), _describe(kwargs)) if kwargs else _signature(args)
        except NotPlain:
            if any(isinstance(x, Node) for x in flatten((args, kwargs))):
                return f(*args, **kwargs)  # its result may yet be differentiated
            return jitted(*tree_map(_plain, args), **tree_map(_plain, kwargs))
        version = versions.get(key)
        if version is None or not version.around.unchanged():
            arrays = [x for x in flatten((args, kwargs)) if hasattr(x, "dtype")]
            if any(x.dtype.kind not in "biu" and x.dtype.char not in "fd" for x in arrays):
                return jitted(*tree_map(_plain, args), **tree_map(_plain, kwargs))
            version = versions[key] = Compiled(f, (args, kwargs))
            for oldest in list(versions)[:-MOST_VERSIONS]:
                versions.pop(oldest, None)
        result.source = version.source
        try:
            return version.run(*args, *kwargs.values()) if kwargs else version.run(*args)
        except Reshaped:
            versions.pop(key, None)
            return jitted(*args, **kwargs)
        except (ArithmeticError, ValueError):
            pass
        return run_eagerly(f, (args, kwargs))

    result = cast(Jitted, jitted)
    result.source = "# Call the function once, and its code will be here.\n"
    return result
