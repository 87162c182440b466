"""A claimed derivative: what its names stand for, and whether it is wrong in a trial."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from types import CodeType
from typing import Any

import numpy as np

from ...data import as_array
from ...engine import history, raw
from ...naming import nearest
from ...ops import Array, Function
from ..report import listing
from ..trials import REFUSALS, FromGraph, Key, Source, Trial, is_variable, label_of
from .typed import Refused, Typed
from .vocabulary import CONSTANTS, TYPES

MOST_ROWS = 2000  # of a Jacobian or a Hessian, each of which takes a backward pass
RELATIVE = 1e-6  # two numbers that are this close agree
Said = Array | BaseException  # what a claim gave, or the error that it raised
Wrapper = Callable[[Function], Function]


def question_of(source: Source, key: object) -> Key:
    """What a claim's key picks: a Value, or its label."""
    if isinstance(key, str):
        found = source.find(key) or _gradient_named(source, key) or source.find(key, loosely=True)
        if found is None:
            raise ValueError(_why_missing(source, key))
    elif not is_variable(key):
        found = None
    elif not isinstance(source, FromGraph):
        raise TypeError('an exercise makes new Values at each run, so pick one by its label: "w"')
    elif (found := source.keys.get(node := source.study.find(key))) is None:  # type: ignore[arg-type]
        E, w = source.name, node.label
        if source.output in set(history(node)):
            raise ValueError(
                f"{w or 'E'} is computed from {E}, so they are the wrong way round: write "
                f"check({w or 'E'}, {{{E}: ...}})"
            )
        raise ValueError(
            f"{E} was not computed from {w or 'that Value'}. If you have made it anew, as by "
            f"running its cell again, compute {E} again"
        )
    if found is None or not source.is_variable(found):
        raise TypeError(
            "a claim is about a Value, or its label. Plain arrays, masks and class numbers are "
            "constants and have no gradient: wrap them in Value(...) before computing with them"
        )
    example = source.example
    size = np.size(raw(example.named.get(found)))
    rows = example.root.size**example.has_rows * size ** (source.question.order - 1)
    if rows > MOST_ROWS:
        raise ValueError(
            f"that derivative has {rows:,} rows, and the limit is {MOST_ROWS:,}: use smaller "
            'sizes, take the output\'s .sum(), or for a backward pass give upstream="dout"'
        )
    return found


def _prefixes(E: str) -> list[str]:
    """What people put before a label to name its gradient."""
    return ["delta_", "d_", "d", "grad_", f"d{E}_d", f"d{E}d", f"d{E}/d", "δ_"]


def _gradient_named(source: Source, name: str) -> Key | None:
    """The key of z, if the name is dz, d_z, delta_z or the like."""
    for prefix in _prefixes(source.name):
        label = name.removeprefix(prefix)
        if label not in (name, "") and (key := source.find(label)) and source.is_variable(key):
            return key
    return None


def _why_missing(source: Source, name: str, outer: object = None) -> str:
    labels = [*source.labels]
    if isinstance(outer, Number):
        return f"{name} is a plain number: leave it out of the parameters, and use it as it is."
    close = nearest(name, [*labels, *filter(None, [source.question.upstream])])
    close = f" {close}" * close.startswith("Did")
    if not isinstance(source, FromGraph):
        return f"{name!r:.40} is not a name in the exercise.{close} It has {listing(labels, 40)}."
    known = f"Its labels are {listing(labels, 40)}." if labels else "It has no labels."
    text = (
        f"nothing in the graph is labelled {name!r:.40}. {known}{close} If it went into "
        f"{source.name}, call label(locals()) once {source.name} is computed. If it is a size, "
        "write it as len(X) or X.shape[1]."
    )
    if not all(label.isidentifier() for label in labels):
        text += " Where a label is no Python name, make its Value a default: `lambda a=value: ...`."
    return text


class Unanswered(Refused):
    """A blank, or the `...` that stood in the question."""


class Answer:
    """Text, a Formula or a function, with each of its names bound.

    values     the names that stand for a trial's numbers
    gradients  those, such as dz, that stand for a true gradient
    constants  those that are the same in every trial
    """

    def __init__(self, source: Source, given: Any, keys: list[Key], wrap: Wrapper) -> None:
        given = "" if given is ... else given
        self.source, self.given = source, given
        self.values: dict[str, Key] = {}
        self.gradients: dict[str, Key] = {}
        self.constants: dict[str, Any] = {}
        self.upstream: list[str] = []
        self.outer: dict[str, object] = {}  # what a function reads from outside its parameters
        self.compute: Callable[[Mapping[str, Any]], Any]
        if isinstance(given, str):
            taken = {*source.labels, source.question.upstream or ""}
            typed = Typed.read(given, source.name, taken, [f"d{label_of(x)}" for x in keys])
            self.compute = wrap(typed)
            for name in typed.names:
                self._bind(name, (CONSTANTS | TYPES).get(name, inspect.Parameter.empty))
        elif hasattr(given, "lines") and hasattr(given, "text"):
            self._bind_formula(given)
        elif callable(given):
            self._bind_function(given, wrap(given))
        else:
            raise TypeError(
                "a claim is a function of labels or a formula in them, not its numbers at one "
                'point: write it as {w: lambda x, t, y: ...} or {w: "x*(y - t)"}'
            )

    def _bind(self, name: str, default: Any = inspect.Parameter.empty) -> None:
        source = self.source
        if name == source.question.upstream:
            self.upstream.append(name)
        elif (key := source.find(name)) is not None:
            self.values[name] = key
        elif default is not inspect.Parameter.empty:
            self.constants[name] = self.outer[name] = default
        elif not source.example.has_rows and (key := _gradient_named(source, name)) is not None:
            self.gradients[name] = key
        elif (key := source.find(name, loosely=True)) is not None:
            self.values[name] = key
        elif isinstance(source, FromGraph) and (x := source.outside(name)) is not None:
            if advice := source.one_hot_advice(name, x):
                raise ValueError(advice)
            self.constants[name] = self.outer[name] = x
        else:
            outer = getattr(self.given, "__globals__", {}).get(name)
            raise ValueError(_why_missing(source, name, outer))

    def _bind_formula(self, formula: Any) -> None:
        question = self.source.question
        if (formula.order, formula.upstream) != (
            question.order,
            question.upstream,
        ):
            raise ValueError("give check the same order= and upstream= as derive was given")
        functions = {name: f for name, f in formula.values.items() if callable(f)}
        self.compute = typed = Typed(formula.text, formula.lines, functions)
        for name in typed.names:
            if (key := self.source.key_of(formula.nodes.get(name))) is not None:
                self.values[name] = key
            else:
                self._bind(name, formula.values.get(name, TYPES.get(name, inspect.Parameter.empty)))
        self.outer = {}

    def _bind_function(self, function: Function, stand_in: Function) -> None:
        signature = inspect.signature(function)
        for name, parameter in signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(f"a claim names each label that it needs: spell out {parameter}")
            if (key := self.source.key_of(parameter.default)) is not None:
                self.values[name] = key
            else:
                self._bind(name, parameter.default)
        self.outer |= _outer_variables(function)

        def compute(values: Mapping[str, Any]) -> Any:
            bound = signature.bind_partial()
            for name, parameter in signature.parameters.items():
                x = values[name]
                if x is not parameter.default or parameter.kind is parameter.POSITIONAL_ONLY:
                    bound.arguments[name] = _private(x)
            return stand_in(*bound.args, **bound.kwargs)

        self.compute = compute


def _private(x: Any) -> Any:
    """A copy, which a function may write into."""
    if isinstance(x, list):
        return [_private(item) for item in x]
    return x.copy() if isinstance(x, np.ndarray) else x


def _outer_variables(function: Function) -> dict[str, object]:
    if not inspect.isfunction(function):
        return {}
    codes = [function.__code__]
    for code in codes:  # grows as we go: a comprehension has code of its own
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    # Not co_names, which holds attributes too: W.T does not read a variable T.
    steps = [step for code in codes for step in dis.get_instructions(code)]
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    found = {name: function.__globals__.get(name) for name in names}
    with suppress(ValueError):  # a variable that has not been set yet
        found |= inspect.getclosurevars(function).nonlocals
    return found


def claims_in(
    source: Source, key: Any, given: Any, wrap: Wrapper = lambda f: f
) -> Iterator["Claim"]:
    """The claims in one item of a dict of claims: one, or several if the key is a tuple."""
    keys = [question_of(source, x) for x in (key if isinstance(key, tuple) else [key])]
    if isinstance(key, tuple) and not isinstance(given, str) and hasattr(given, "__len__"):
        if len(given) != len(key):
            raise TypeError(f"{len(key)} keys need {len(key)} claims, but were given {len(given)}")
        for pair in zip(key, given):
            yield from claims_in(source, *pair, wrap)
        return
    named = source.example.named
    answer = Answer(source, given, keys, wrap)
    for name, asked in answer.gradients.items() if source.question.order == 1 else ():
        if any(named.get(asked, asked) is named.get(x, x) for x in keys):
            raise ValueError(
                f"{name} is the very gradient that this claim must work out: start from that of a "
                "later step"
            )
    for i, x in enumerate(keys):
        yield Claim(source, x, answer, (i, len(keys)) if isinstance(key, tuple) else None)


@dataclass(eq=False)
class Claim:
    """An answer, or one `part` of it, that is said to be the derivative for one key."""

    source: Source
    key: Key
    answer: Answer
    part: tuple[int, int] | None = None  # which result, of how many
    per_case: str = ""  # a size: the batch's, if a result's gradient is that of its own case's loss

    @property
    def label(self) -> str:
        return label_of(self.key).replace("unlabelled", "(unlabelled)")

    @property
    def title(self) -> str:
        order = self.source.question.order
        power = f"^{order}" * (order > 1)
        of = self.source.name if not self.source.question.upstream else ""
        return f"d{power}{of}/d{self.label}{power}" if of or power else f"d{self.label}"

    def scale(self, trial: Trial, key: Key) -> int:
        x, n = trial.named[key], trial.point.sizes.get(self.per_case, 1)
        return n if n > 1 and x.op and n in x.shape else 1

    def lacks(self, trial: Trial) -> list[str]:
        """The names that have no meaning on the branch that this trial took."""
        named = (self.answer.values | self.answer.gradients).items()
        return [name for name, key in named if key not in trial.named]

    def given(self, trial: Trial) -> dict[str, Any]:
        """The numbers for the claim's names."""
        answer = self.answer
        values = answer.constants | dict.fromkeys(answer.upstream, trial.seed)
        values |= {name: trial.value(key) for name, key in answer.values.items()}
        for name, key in answer.gradients.items():
            values[name] = trial.grad(key) * self.scale(trial, key)
        return values

    def compute(self, values: Mapping[str, Any]) -> Any:
        result = self.answer.compute(values)
        if isinstance(result, Mapping):
            names = [prefix + self.label for prefix in (*_prefixes(self.source.name), "")]
            if not (names := [name for name in names if name in result]):
                raise Refused(f"it returned a dict with no 'd{self.label}' or '{self.label}' in it")
            result = result[names[0]]
        elif self.part and result is not None and result is not ...:
            i, count = self.part
            found = len(result) if isinstance(result, tuple | list) else 1
            if found != count:
                raise Refused(f"it must return {count} gradients, in order, but returned {found}")
            result = result[i] if isinstance(result, tuple | list) else result
        if result is ...:
            raise Unanswered
        if result is None:
            raise Refused("a claim returned None: return the gradient")
        return result

    def say(self, trial: Trial, swaps: Mapping[str, Any] = {}) -> Said:
        """What the claim gives in a trial, or the error that it raised."""
        try:
            result = self.compute(self.given(trial) | dict(swaps))
        except Refused:
            raise
        except (*REFUSALS, AssertionError, SystemExit) as error:  # mostly shapes that do not fit
            return error
        return as_array(raw(result)).astype(float)

    def truth(self, trial: Trial, said: object = None) -> Array:
        """The true derivative, in the form that the claim gave it if it has more than one."""
        shape = getattr(said, "shape", None)
        truth = trial.truth(self.key) if shape is None else trial.truth_like(self.key, shape)
        return truth * self.scale(trial, self.key) if self.per_case else truth

    def compare(self, trial: Trial) -> tuple[Array | None, Array]:
        """The claim less the truth, or None if they cannot be compared; and the tolerance."""
        said = self.say(trial)
        truth = self.truth(trial, said)
        # Far below its usual size, a gradient is all round-off in any formula with 1 - y in it.
        tolerance = RELATIVE * abs(truth) + 1e-12 * self.source.typical(self.key, trial)
        if isinstance(said, BaseException) or said.shape not in (truth.shape, ()):
            return None, tolerance
        return np.where(np.isfinite(said), said - truth, np.inf), tolerance

    def is_wrong(self, trial: Trial) -> bool | None:
        """Whether a trial is a counterexample. None if it shows nothing either way."""
        if self.lacks(trial) or not is_variable(trial.named.get(self.key)):
            return None
        gap, tolerance = self.compare(trial)
        if not np.isfinite(tolerance).all():
            return None
        if gap is None:
            # `squeeze` and its like change their meaning where a size happens to be 1.
            usual = self.source.size_sets[0]
            odd = any(n == 1 != usual[name] for name, n in trial.point.sizes.items())
            near = (
                x and not self.lacks(x) and self.compare(x)[0] is None
                for x in self.source.nearby(trial)
            )
            return None if odd or trial.saturated or not all(near) else True
        if not (wrong := abs(gap) > tolerance).any():
            return False
        if not np.isfinite(gap).all() and trial.saturated:
            return None

        # Round-off is not a mistake. It shows itself by changing when the last digits do.
        noise = np.zeros(gap.shape)
        try:
            for shaken in self.source.shaken(trial):
                if (again := self.compare(shaken)[0]) is None:
                    return None
                noise = np.maximum(noise, np.where(again == gap, 0, abs(again - gap)))
        except REFUSALS:
            return None
        if not (wrong := wrong & (abs(gap) > 2 * noise)).any():
            return False if abs(gap).max() <= 1e-9 * self.source.typical(self.key, trial) else None

        # Nor is a convention at a kink, or 0/0 at one point. A mistake is there close by as well.
        for nearby in self.source.nearby(trial):
            if not nearby or self.lacks(nearby) or not is_variable(nearby.named.get(self.key)):
                return None
            gap, tolerance = self.compare(nearby)
            if gap is None or gap.shape != wrong.shape:
                return None
            # An exercise that draws a mask of its own has its mistake in other entries each time.
            redrawn = abs(nearby.root.numbers.sum() / trial.root.numbers.sum() - 1) > 0.01
            if not (wrong := (wrong | redrawn) & (abs(gap) > tolerance)).any():
                return None
        return True

    def search(self) -> tuple[Trial | None, int]:
        """The first counterexample, if there is one, and how many trials agreed before it."""
        agreed = 0
        for trial in self.source.trials():
            if wrong := self.is_wrong(trial):
                return trial, agreed
            agreed += wrong is False
        return None, agreed
