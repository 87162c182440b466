"""Running a function on Values, and compiling what it did."""

import inspect
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data import as_array, as_floats, frozen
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
from ..ops import QUIET, Function
from ..trees import NESTS, Tree, flatten, tree_map
from .rehearsal import Given, rehearse
from .surroundings import Surroundings
from .translation import Translation
from .writing import Writer

NO_COLUMNS = (
    "Inside jit a data frame is an array, without its names or methods: pick the columns outside, "
    'as in f(frame["x"], frame["t"])'
)


def _staying_a_float(name: str) -> Function:
    def operator(*operands: object) -> Value:
        result = getattr(Value, name)(*operands)
        if all(type(x) in (int, float, PythonFloat) for x in operands):
            result.__class__ = PythonFloat
        return result

    return operator


class PythonFloat(Value):
    """A float argument, or arithmetic on such. Like a real one, it lets float32 stay so."""

    __slots__ = ()

    def as_input(self, inputs: Sequence[object]) -> Value:
        narrow = any(getattr(x, "dtype", None) == np.float32 for x in inputs)
        return self.astype(np.float32) if narrow else self


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "neg", "abs"):
    for _method in {f"__{_name}__", f"__r{_name}__"} & {*dir(Value)}:
        setattr(PythonFloat, _method, _staying_a_float(_method))


def as_plain(x: Any) -> Any:
    """Data of any kind as an array of a type that the engine holds. Anything else as it is."""
    if type(x) is not list and not hasattr(type(x), "__array__"):
        return x
    array = as_array(x)
    array = as_floats(array) if array.dtype.kind == "f" and array.dtype.char not in "fd" else array
    return array[()] if isinstance(x, np.generic) else array


def _as_node(x: object) -> object:
    if type(x) is float:
        return PythonFloat(x)
    if not isinstance(x := as_plain(x), np.ndarray | np.number | np.bool_):
        return x
    return Value(x) if x.dtype.kind == "f" else new(Constant, frozen(np.array(x)))


def _output(y: object) -> object:
    if isinstance(y, int | float | str | list | np.generic | None):
        return y
    if not hasattr(y, "__array__"):
        raise TypeError(f"jit cannot return a {type(y).__name__}: use a tuple, list or dict")
    return as_value(y)


def _objects_in(x: object) -> list[object]:
    """What an argument brings besides numbers: other objects, and the classes of its containers."""
    if not isinstance(x, NESTS):
        return [] if isinstance(x, Node) else [x]
    parts = x.values() if isinstance(x, dict) else x
    return [type(x), *(y for part in parts for y in _objects_in(part))]


def _run(f: Function, nodes: Given, trace: Trace) -> Tree:
    with setting(tracing, trace), setting(recording, True):
        return tree_map(_output, f(*nodes[0], **nodes[1]))


def run_eagerly(f: Function, given: Given) -> Tree:
    """f's results as arrays, by the ordinary engine with all its care."""
    result = _run(f, tree_map(_as_node, given), Trace(symbolic=False))
    return tree_map(lambda y: raw(y).copy() if isinstance(y, Node) else y, result)


class Compiled:
    """f, compiled for arguments of one signature. It holds until something `around` it changes.

    `run(*args)` raises ArithmeticError or ValueError when it meets what it was not compiled for.
    """

    reused = False
    retraces = 0  # how many versions in a row went stale before a second call

    def __init__(self, f: Function, given: Given) -> None:
        start, trace = tick(), Trace(symbolic=True)
        nodes = args, kwargs = tree_map(_as_node, given)
        named = [*zip(_parameter_names(f, len(args)), args), *kwargs.items()]
        objects = [(name, x) for name, nest in named for x in _objects_in(nest)]
        name = getattr(f, "__name__", "f").strip("<>")
        self.around = Surroundings([(name, f), *objects])
        with self.around.left_alone(named):
            try:
                result = _run(f, nodes, trace)
            except (LookupError, AttributeError) as error:
                if any(hasattr(x, "iloc") for x in flatten(given)):
                    error.add_note(NO_COLUMNS)
                raise

        if any(text in y for y in flatten(result) if isinstance(y, str) for text in trace.texts):
            raise TypeError(
                "this function returns numbers as text, which compiled code would not write "
                "again: return the numbers, and format them outside"
            )

        graph = Translation(nodes, result, trace, start)
        self._write(name, graph, [(hint, graph.of(x)) for hint, x in named], graph.of(result))
        with self.around.left_alone():
            rehearse(f, given, self._answer, lambda given: run_eagerly(f, given))

    def _write(
        self, name: str, graph: Translation, parameters: list[tuple[str, Tree]], result: object
    ) -> None:
        writer = Writer(graph.program, flatten(result), graph.checked, graph.resizable)
        parameters += [("", step) for step in graph.values.values()]
        self.source = writer.module(name, parameters, result)
        module: dict[str, Any] = {}
        exec(compile(self.source, "<jit>", "exec"), module)
        module.update(writer.extras)  # the constants themselves, in place of those written out

        code, values = module[writer.entry], list(graph.values)
        code = _one_at_a_time(code) if writer.memory.buffers else code
        self.around.watch_values(values)
        self.run: Function = lambda *args: QUIET.copy().run(code, *args)
        if values:  # their present numbers are further arguments
            self.run = lambda *args: QUIET.copy().run(code, *args, *map(Node.current, values))

    def _answer(self, given: Given) -> object:
        args, kwargs = tree_map(as_plain, given)
        return self.run(*args, *kwargs.values())


def _one_at_a_time(run: Function) -> Function:
    lock = threading.Lock()  # there is one set of buffers

    def locked(*args: object) -> object:
        with lock:
            return run(*args)

    return locked


def _parameter_names(f: Function, count: int) -> list[str]:
    written_in_python = hasattr(inspect.unwrap(f), "__code__")
    names = list(inspect.signature(f).parameters) if written_in_python else []
    return [names[i] if i < len(names) else f"x{i}" for i in range(count)]
