"""An exercise: a function with declared inputs, which can be run at any size and any point."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import update_wrapper
from itertools import cycle
from types import FrameType
from typing import Any
from weakref import finalize

import numpy as np

from ..data import frozen
from ..engine import (
    Constant,
    Value,
    as_value,
    complaints,
    differentiate,
    history,
    leaving,
    new,
    recording,
    setting,
    tick,
    youngest_first,
)
from ..naming import Found, loop_variables, name_all
from ..ops import Array, Function
from .facts import LARGEST, Declared, parse

Seed = int | np.random.Generator | None
MOST_ENTRIES = 10_000_000  # of one input

# The facts of the exercise that each example came from, for `derive` and `check` to assume.
# It goes by serial number, since a weak key would be compared with ==, which on Values is an array.
examples: dict[int, dict[str, Declared]] = {}


def exercise(**inputs: str) -> Callable[[Function], "Exercise"]:
    """Declare a function's inputs, so that it can be derived and marked at every size.

    Each is its sizes, joined by commas, and then its facts: positive, unit, binary, signs,
    one-hot, simplex, labels:k, symmetric, spd or invertible. "" is one number. The function is
    given Values, its variables become labels, and it can still be called.

    >>> import tinygrad_edu as tg
    >>> @tg.exercise(X="n,d", t="n", w="d")
    ... def linear(X, t, w):
    ...     y = X @ w
    ...     E = ((y - t) ** 2).sum() / (2 * len(X))
    ...     return E
    >>> tg.derive(linear, "w")
    dE/dw = X.T @ (y - t)/n
    """
    declared = {name: parse(name, text) for name, text in inputs.items()}
    return lambda function: Exercise(function, declared)


@dataclass
class Run:
    """One run of an exercise: a labelled graph."""

    exercise: "Exercise"
    output: Value
    inputs: dict[str, Value]
    sizes: dict[str, int]
    variables: dict[str, object]  # the function's own, as they stood when it returned
    start: int  # the tick at which it began


class Exercise:
    """What `exercise` makes of a function. `inputs` holds the declarations, `sizes` their letters.

    >>> square = exercise(x="d")(lambda x: x @ x)
    >>> square.sizes, square(np.array([1, 2])).item(), square.example(rng=0, d=2).shape
    (['d'], 5, ())
    """

    __name__ = "the exercise"

    def __init__(self, function: Function, inputs: dict[str, Declared]) -> None:
        if not callable(function):
            raise TypeError(f"exercise(...) goes on a function, not a {type(function).__name__}")
        update_wrapper(self, function, updated=())
        self.function, self.inputs = function, inputs
        letters = (n for x in inputs.values() for n in (*x.sizes, x.classes))
        self.sizes = [n for n in dict.fromkeys(letters) if isinstance(n, str)]
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        takes = ", ".join(parameters) or "nothing"
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            for name in (name for name in inputs if name not in parameters):
                raise TypeError(f"{name} is declared, but {self.__name__} takes {takes}")
        for name, p in parameters.items():
            optional = p.default is not p.empty or p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            if name not in inputs and not optional:
                raise TypeError(
                    f'{self.__name__} takes {name}, which is not declared: add {name}="n,d", say, '
                    f'or {name}="" for one number'
                )
        if not inputs:
            raise TypeError('declare the inputs, as in @exercise(X="n,d", w="d")')

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<exercise {self.__name__}({', '.join(self.inputs)})>"

    def draw(
        self, sizes: Mapping[str, int], rng: np.random.Generator, scale: float = 1, step: float = 0
    ) -> dict[str, Array]:
        """Numbers for each input, within its facts."""
        return {name: x.draw(sizes, rng, scale, step) for name, x in self.inputs.items()}

    def run(self, numbers: Mapping[str, Array], sizes: Mapping[str, int]) -> Run:
        """Call the function on Values, and label its graph with its variables."""
        leaving(None, "running an exercise", "call the function itself")
        start, inputs = tick(), {}
        for name, x in numbers.items():
            whole = self.inputs[name].classes is not None
            inputs[name] = new(Constant, frozen(np.array(x))) if whole else Value(x)
            inputs[name].label = name
        bound = self._signature.bind_partial()
        named = {name: x for name, x in inputs.items() if name in self._signature.parameters}
        bound.arguments.update(named)
        others = {name: x for name, x in inputs.items() if name not in named}
        with setting(recording, True):
            result, frame = _call(self.function, bound.args, bound.kwargs | others)
            if result is None or isinstance(result, tuple | dict):
                raise TypeError(
                    f"{self.__name__} returned {'None' if result is None else 'several things'}: "
                    "return the one Value that is to be differentiated"
                )
            output = as_value(result)
        variables = dict(frame.f_locals) if frame else {}
        free = {name: x for name, x in variables.items() if name not in inputs}
        taken = {**free, **inputs}
        name_all(taken, Found, loop_variables(frame.f_code) if frame else (), f"run {start}")
        if not output.label:
            spare = ("out", "f", "output") if output.size > 1 else ("E", "f", "loss")
            output.label = Found(next((name for name in spare if name not in taken), ""))
        return Run(self, output, inputs, dict(sizes), variables, start)

    def runs(self, lengths: Sequence[int], rng: np.random.Generator, **fixed: int) -> Iterator[Run]:
        """Runs at random points, with sizes taken from `lengths`, at which the output is finite.

        Not every size suits every function, so when one fails the lengths are dealt out again.
        """
        order, error, found = list(lengths), None, False
        for attempt in range(40):
            sizes = dict(zip(self.sizes, cycle(order))) | fixed
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                    run = self.run(self.draw(sizes, rng, 0.7 ** (attempt % 4)), sizes)
                if np.isfinite(run.output.numbers).all() and run.output.size:
                    found = True
                    yield run
                    continue
            except (ValueError, IndexError, ArithmeticError) as failure:
                error = error or (failure, sizes)
            order = rng.permutation(lengths).tolist()
        if not found:
            raise self._misfit(*error or (None, {})) from error and error[0]

    def _misfit(self, error: Exception | None, sizes: Mapping[str, int]) -> ValueError:
        if error is None:
            return ValueError(
                f"{self.__name__} is NaN or infinite wherever it was tried: declare what keeps it "
                'in its domain, as in x="n positive" or S="d,d spd"'
            )
        shapes = ", ".join(
            f'{name}="{",".join(map(str, x.sizes))}" is {x.shape(sizes)}'
            for name, x in self.inputs.items()
        )
        return ValueError(
            f"the declarations do not fit {self.__name__}, where {shapes}: {error}. Give one name "
            "to sizes that must be equal, and a number to one that the function fixes"
        )

    def example(self, rng: Seed = None, **sizes: int) -> Value:
        """One labelled graph, with small numbers that can be worked by hand.

        It sits on no kink, and none of its gradients is all zeros. `rng` is a seed: the same one
        gives the same example. Sizes that you leave out are 2 or 3.
        """
        for name, n in sizes.items():
            if name not in self.sizes:
                known = ", ".join(self.sizes) or "none"
                raise TypeError(f"{self.__name__} has no size {name}; its sizes are {known}")
            if not isinstance(n, int | np.integer) or not 0 < n <= LARGEST:
                raise ValueError(f"{name} must be a whole number from 1 to {LARGEST:,}, not {n!r}")
        largest = dict.fromkeys(self.sizes, 3) | sizes
        if any(np.prod(x.shape(largest), dtype=float) > MOST_ENTRIES for x in self.inputs.values()):
            raise ValueError(f"an input may have {MOST_ENTRIES:,} entries: choose smaller sizes")
        rng = np.random.default_rng(rng)
        try:
            sizes = next(self.runs([3, 2, 2], rng, **sizes)).sizes
        except ValueError:  # a convolution, say, needs more room
            sizes = next(self.runs([4, 2, 3, 6], rng, **sizes)).sizes
        tried: list[tuple[tuple[int, ...], int, dict[str, Array]]] = []
        with np.errstate(all="ignore"), setting(complaints, []):
            for scale, step in ((1.5, 1), (1, 0.5), (0.5, 0.5), (0.25, 0.1)):
                for _ in range(40 if max(sizes.values(), default=1) < 10 else 2):
                    numbers = self.draw(sizes, rng, scale, step)
                    tried.append((self._flaws(numbers, sizes, rng), len(tried), numbers))
                    if not any(tried[-1][0]):
                        break
                if not any(tried[-1][0]):
                    break
        output = self.run(min(tried)[2], sizes).output
        examples[output.serial] = self.inputs
        finalize(output, examples.pop, output.serial)
        return output

    def _flaws(
        self, numbers: dict[str, Array], sizes: Mapping[str, int], rng: np.random.Generator
    ) -> tuple[int, ...]:
        """What would spoil these numbers as an example, worst first."""
        nudged = [
            {
                name: x if self.inputs[name].is_discrete else x + sign * way
                for name, x in numbers.items()
                for way in [1e-6 * np.random.default_rng(len(name) + x.size).normal(size=x.shape)]
            }
            for sign in (1, -1)
        ]
        try:
            with warnings.catch_warnings(action="ignore"):
                runs = [self.run(x, sizes) for x in (numbers, *nudged)]
        except (ValueError, ArithmeticError):
            return (2,)
        here, *near = map(_gradients, runs)
        if not all(np.isfinite(x).all() for x in (runs[0].output.numbers, *here)):
            return (1,)
        kink = any(
            len(other) != len(here)
            or not all(
                a.shape == b.shape and np.allclose(a, b, 1e-3, 1e-3) for a, b in zip(here, other)
            )
            for other in near
        )
        calls = [x.call for x in history(runs[0].output) if x.call]
        flat = sum(call.op.saturates and np.abs(call.args[0]).max() > 4 for call in calls)
        level = sum(x.size > 1 and np.ptp(1.0 * x) == 0 for x in numbers.values())  # hides a flip
        return 0, kink, sum(abs(g).max() < 1e-3 for g in here), flat, level


def _gradients(run: Run) -> list[Array]:
    order = youngest_first(run.output)
    seed = 1 + np.arange(run.output.size).reshape(run.output.shape) ** 1.5
    grads = differentiate(order, seed[()], [x for x in order if not x.call])
    return [g for node, g in grads.items() if node.label and node.size]


def _call(
    function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, FrameType | None]:
    """The function's result, and its frame, which keeps its variables after it has returned."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    frames: list[FrameType] = []
    tracer = sys.gettrace()  # a debugger's, perhaps

    def catch(frame: FrameType, event: Any, arg: object) -> Any:
        if code is None or frame.f_code is code:
            frames.append(frame)
            sys.settrace(tracer)
        return tracer and tracer(frame, event, arg)

    sys.settrace(catch)
    try:
        return function(*args, **kwargs), frames[0] if frames else None
    finally:
        sys.settrace(tracer)
