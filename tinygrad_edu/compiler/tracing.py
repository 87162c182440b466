"""Running a function on Values, and compiling what it did."""

import inspect
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..data import frozen
from ..engine import (
    Constant,
    Node,
    Trace,
    Value,
    as_value,
    new,
    raw,
    recording,
    setting,
    tick,
    tracing,
)
from ..trees import flatten, tree_map
from .guards import Surroundings
from .translation import Translation
from .writing import Writer


class PythonFloat(Value):
    """A float argument. Like the float that it stands for, it lets float32 stay so."""

    __slots__ = ()

    def as_input(self, inputs: Sequence[Any]) -> Value:
        narrow = any(isinstance(x, Node | np.ndarray) and x.dtype == np.float32 for x in inputs)
        return self.astype(np.float32) if narrow else self


def _run(f: Callable[..., Any], given: Any, trace: Trace) -> tuple[Any, Any]:
    """Call f with a node for each array or float that it is given. Return those, and its result."""

    def node(x: Any) -> Any:
        if type(x) is float:
            return PythonFloat(x)
        if not isinstance(x, np.ndarray | np.number | np.bool_):
            return x
        return Value(x) if x.dtype.kind == "f" else new(Constant, frozen(np.array(x)))

    def output(y: Any) -> Any:
        if isinstance(y, int | float | str | list | np.generic | None):
            return y
        if not hasattr(y, "__array__"):
            raise TypeError(f"jit cannot return a {type(y).__name__}: use a tuple, list or dict")
        return as_value(y)

    nodes = tree_map(node, given)
    args, kwargs = tree_map(lambda x: x, nodes)  # new containers, which f is free to change
    with setting(tracing, trace), setting(recording, True):
        return nodes, tree_map(output, f(*args, **kwargs))


def run_eagerly(f: Callable[..., Any], given: Any) -> Any:
    """f's results as arrays, by the ordinary engine with all its care."""
    _, result = _run(f, given, Trace(symbolic=False))
    return tree_map(lambda y: raw(y).copy() if isinstance(y, Node) else y, result)


class Reshaped(Exception):
    """A closed-over Value has a new shape or type, so the function must be traced again."""


class Compiled:
    """f, compiled for arguments of one signature.

    `run(*args)` raises ArithmeticError or ValueError when it meets what it was not compiled for.
    """

    def __init__(self, f: Callable[..., Any], given: Any) -> None:
        self.around = Surroundings(f, *(x for x in flatten(given) if not isinstance(x, np.ndarray)))
        start, trace = tick(), Trace(symbolic=True)
        (args, kwargs), result = _run(f, given, trace)
        if self.around.drew_random_numbers():
            raise TypeError(
                "random numbers drawn inside jit would be the same on every call: draw them "
                "outside, and pass them in as an argument"
            )
        graph = Translation((args, kwargs), result, trace, start)
        self.around.settle(graph.arrays, graph.copied)

        result = graph.of(result)
        writer = Writer(graph.program, flatten(result), graph.checked, graph.resizable)
        parameters = [
            *zip(_parameter_names(f, len(args)), graph.of(args)),
            *graph.of(kwargs).items(),
        ]
        parameters += [("", step) for step, _ in graph.values]
        self.source = writer.module(getattr(f, "__name__", "f").strip("<>"), parameters, result)
        module: dict[str, Any] = {}
        exec(compile(self.source, "<jit>", "exec"), module)
        module.update(writer.extras)  # the user's own arrays, in place of the copies written out

        self.run: Callable[..., Any] = np.errstate(all="ignore")(module[writer.entry])
        if writer.memory.buffers:
            self.run = _one_at_a_time(self.run)
        if graph.values:
            self.run = _reading(self.run, [node for _, node in graph.values])


def _one_at_a_time(run: Callable[..., Any]) -> Callable[..., Any]:
    lock = threading.Lock()  # there is one set of buffers

    def locked(*args: Any) -> Any:
        with lock:
            return run(*args)

    return locked


def _reading(run: Callable[..., Any], values: list[Node]) -> Callable[..., Any]:
    """Pass the Values' present numbers as further arguments."""
    kinds = [(x.numbers.shape, x.numbers.dtype) for x in values]

    def with_values(*args: Any) -> Any:
        now = [x.current() for x in values]
        if [(data.shape, data.dtype) for data in now] != kinds:
            raise Reshaped
        return run(*args, *now)

    return with_values


def _parameter_names(f: Callable[..., Any], count: int) -> list[str]:
    written_in_python = hasattr(inspect.unwrap(f), "__code__")
    names = list(inspect.signature(f).parameters) if written_in_python else []
    return [names[i] if i < len(names) else f"x{i}" for i in range(count)]
