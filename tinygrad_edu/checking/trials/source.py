"""A source of trials. They are the same for every claim, so a whole class shares them."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import count, islice
from numbers import Real
from typing import Any, Self, TypeVar

import numpy as np

from ...data import frozen
from ...engine import Node, origins
from ...exercises import Exercise, Study
from ...naming import identifier
from .inputs import Input
from .kinks import far_sides
from .trial import REFUSALS, Key, Point, Question, Trial, renamed

T = TypeVar("T")
Sizes = Mapping[str, int]

TRIALS = 80
LARGE = 500_000  # entries in a trial. Larger ones are few, and are not kept.
STYLES = [
    ("any", 1), ("alike", 1), ("mixed", 1), ("any", 0.3), ("near", 1), ("any", 3), ("mixed", 0.5),
    ("any", 10), ("mixed", 0.01), ("any", 1), ("mixed", 100),
]  # fmt: skip


class Source:
    """What the two kinds have in common. A subclass says how to `_run` a point."""

    is_graph = False
    question: Question
    inputs: dict[Key, Input]
    example: Trial  # an ordinary trial, from which names and shapes are read
    size_sets: list[Sizes]  # the first is the most ordinary
    labels: dict[str, list[Key]]
    work: int  # the entries in a trial

    def __init__(self, question: Question) -> None:
        self.question = question
        self._kept: dict[Hashable, Any] = {}

    def _run(self, point: Point) -> Trial | None:
        raise NotImplementedError

    def smaller(self, sizes: Sizes) -> list[str]:
        """The sizes that a counterexample may shrink in."""
        return [name for name, n in sizes.items() if n > 1]

    @property
    def name(self) -> str:
        return self.example.root.label or "E"

    def run(self, point: Point) -> Trial | None:
        """The trial at a point, or None if that is outside the domain."""
        try:
            trial = self._run(point)
        except (*REFUSALS, AssertionError):
            return None
        return trial if trial and np.isfinite(trial.root.numbers).all() else None

    def variant(self, **changes: object) -> Self:
        """The same source with some of its attributes changed, and so with trials of its own."""
        other = copy(self)
        vars(other).update(changes, _kept={})
        return other

    def assuming(self, facts: Mapping[Key, str]) -> Self:
        more = {key: self.inputs[key].with_fact(fact) for key, fact in facts.items()}
        return self.kept((*facts.items(),), lambda: self.variant(inputs=self.inputs | more), 1)

    def kept(self, key: Hashable, make: Callable[[], T], work: int = 0) -> T:
        """What `make` gives, made only once unless it is too large to keep."""
        if key not in self._kept:
            if (work or self.work) > LARGE:
                return make()
            self._kept[key] = make()
        return self._kept[key]

    def draw(self, sizes: Sizes, seed: int, style: str = "any", scale: float = 1) -> Trial | None:
        def make() -> Trial | None:
            rng, numbers = np.random.default_rng([seed, *sizes.values()]), {}
            for key, x in self.inputs.items():
                own = str(rng.choice(["any", "alike", "near"])) if style == "mixed" else style
                size = scale if style != "mixed" or rng.random() < 0.6 else 1
                try:
                    numbers[key] = frozen(np.asarray(x.draw(sizes, rng, own, size)))
                except ValueError:  # no such numbers at these sizes
                    return None
            trial = self.run(Point(sizes, numbers, (seed + 1) * (style != "plain")))
            return None if trial and scale > 10 and trial.saturated else trial

        return self.kept((*sizes.values(), seed, style, scale), make)

    def generic(self, sizes: Sizes) -> list[Trial]:
        """A few trials at which nothing is special: no zeros, ties or saturation."""

        def make() -> list[Trial]:
            styles = [("any", 1), ("alike", 1), ("any", 0.5), ("mixed", 0.3), ("near", 1)]
            tame, rest = list[Trial](), list[Trial]()
            for i in range(60 if self.work <= LARGE else 6):
                if trial := self.draw(sizes, 1000 + i, *styles[i % 5]):
                    (rest if trial.saturated else tame).append(trial)
                if len(tame) == (8 if self.work <= LARGE else 2):
                    break
            return tame if len(tame) > 3 else (tame + rest)[: 8 if self.work <= LARGE else 2]

        return self.kept(("generic", *sizes.values()), make)

    @property
    def wanted(self) -> int:
        """How many trials a claim is put to."""
        return int(np.clip(10 * LARGE // self.work, 30, TRIALS)) if self.work <= LARGE else 6

    def trials(self) -> Iterator[Trial]:
        """Random trials, then some on each side of a kink that those have missed."""

        def drawn() -> Iterator[Trial]:
            for i in range(4 * self.wanted):
                sizes = self.size_sets[(i + i // len(STYLES)) % len(self.size_sets)]
                if trial := self.draw(sizes, i, *STYLES[i % len(STYLES)]):
                    yield trial

        def make() -> list[Trial]:
            found = [*islice(drawn(), self.wanted)]
            return [*found, *far_sides(found, self.run, self.inputs)]

        return iter(self.kept("all", make)) if self.work <= LARGE else islice(drawn(), self.wanted)

    def shaken(self, trial: Trial) -> Iterator[Trial]:
        for i in range(3 if trial.work <= LARGE else 1):
            yield self.kept(("shaken", trial, i), lambda: trial.shaken(i), trial.work)  # noqa: B023

    def nearby(self, trial: Trial) -> Iterator[Trial | None]:
        """Trials close by, and so on no kink and at no coincidence."""

        def make(seed: int) -> Trial | None:
            rng, moved = np.random.default_rng(seed), {}
            for key, x in self.inputs.items():
                data = trial.point.numbers[key]
                if x.is_free:
                    size = np.where(data, np.minimum(abs(data), 1), 1)
                    moved[key] = data + 1e-5 * size * rng.uniform(-1, 1, np.shape(data))
                elif not x.is_discrete:  # a mixture of two arrays keeps their facts
                    moved[key] = data + 1e-6 * (x.draw(trial.point.sizes, rng, "any", 1) - data)
            return self.run(trial.point.moved(moved))

        for i in range(3 if trial.work <= LARGE else 1):
            yield self.kept(("nearby", trial, i), lambda: make(i), trial.work)  # noqa: B023

    def typical(self, key: Key, trial: Trial) -> float:
        """The usual size of a derivative, so that a tiny one is held to a tiny tolerance."""

        def make() -> float:
            sizes, shaky = [], 0
            for usual in (self.generic(self.size_sets[0]) or [self.example])[:5]:
                if is_variable(usual.named.get(key)):
                    truth, again = usual.truth(key), next(self.shaken(usual)).truth(key)
                    if 0 < (size := abs(truth).max(initial=0)) < np.inf:
                        sizes.append(size)
                        shaky += abs(again - truth).max() > size / 100
            return float(np.median(sizes)) if 4 * shaky < len(sizes) else 0

        # If it is zero but for round-off, that is left over from the larger gradients.
        return self.kept(("typical", key), make, work=1) or trial.steepest

    def key_of(self, x: object) -> Key | None:
        """The key for one of the user's own Values or arrays, if the trials have it."""
        return None

    def is_variable(self, key: Key) -> bool:
        """Whether a gradient can flow to it, on some branch."""
        if key in self.example.named and not isinstance(self.example.named[key], Real):
            return is_variable(self.example.named[key])
        return any(is_variable(trial.named.get(key)) for trial in self.trials())

    def find(self, name: str, loosely: bool = False) -> Key | None:
        """What a label stands for. `theta` will do for θ, and loosely `h_1` for h1."""

        def spelt(label: str) -> str:
            return identifier(label).replace("_", "") if loosely else identifier(label)

        found = self.labels.get(name) or [
            key
            for label, keys in self.labels.items()
            if spelt(label) == spelt(name)
            for key in keys
        ]
        if len(found) > 1:
            raise ValueError(
                f"{len(found)} Values in the graph are labelled {name!r}: relabel one, or name a "
                "Value by making it a default, as in `lambda a=my_value: ...`"
            )
        return found[0] if found else None


def is_variable(x: object) -> bool:
    return isinstance(x, Node) and x.differentiable


class FromExercise(Source):
    """An exercise is run afresh for each trial, so it needs no guesses."""

    def __init__(self, exercise: Exercise, question: Question) -> None:
        super().__init__(question)
        self.exercise, self.work, self._output = exercise, 1, ""
        self.inputs = {name: Input(x) for name, x in exercise.inputs.items()}
        self.size_sets = self._size_sets()
        self.example = self._ordinary(self.size_sets[0]) or self._any()
        self.work = self.example.work
        if self.work > LARGE:
            self._kept.clear()

    @cached_property
    def labels(self) -> dict[str, list[Key]]:  # type: ignore[override]
        return {str(name): [name] for x in (self.example, *self.trials()) for name in x.named}

    def _ordinary(self, sizes: Sizes) -> Trial | None:
        styles = [("any", 1), ("alike", 1), ("any", 0.3), ("alike", 0.3), ("mixed", 1)]
        for trial in filter(None, (self.draw(sizes, i, *x) for i, x in enumerate(styles))):
            with suppress(*REFUSALS):  # X.T @ X has no inverse if n < d, though NumPy may find one
                if np.allclose(trial.shaken(0).root.numbers, trial.root.numbers, 1e-5):
                    return trial
        return None

    def _any(self) -> Trial:
        for trial in self.trials():
            return trial
        raise ValueError(
            f'{self.exercise.__name__} is seldom finite: declare facts such as "positive"'
        )

    def _size_sets(self) -> list[Sizes]:
        """Sizes that suit the function: first some that all differ, then any, then one large."""
        rng, names = np.random.default_rng(0), self.exercise.sizes
        lengths = [3, 4, 5, 2, *range(6, len(names) + 3)]

        def distinct() -> Iterator[list[int]]:
            yield from (lengths, [5, 3, 2, 4, *lengths[4:]], [4, 5, 3, 6, 2, *lengths[5:]])
            yield from (rng.permutation([*lengths, 6, 8]).tolist() for _ in range(30))

        found: dict[tuple[int, ...], Sizes] = {}
        for wanted, candidates in [
            (3, distinct()),
            (2, ([n] * len(names) for n in (3, 4, 1, 2))),
            (9, (rng.choice([1, 2, 2, 3, 4, 6, 7], len(names)).tolist() for _ in count())),
            (min(len(names), 4), ([12 if i == k else n for i, n in enumerate(lengths)]
                                  for k in range(len(names)))),
        ]:  # fmt: skip
            enough = len(found) + wanted
            for numbers in islice(candidates, 40):
                sizes = dict(zip(names, numbers))
                if len(found) < enough and self._ordinary(sizes):
                    found[tuple(sizes.values())] = sizes
        # If none suits, `runs` finds some that do, or says what is wrong with the declarations.
        return [*found.values()] or [next(self.exercise.runs([4, 8, 2, 12], rng)).sizes]

    def _run(self, point: Point) -> Trial | None:
        run = self.exercise.run({str(key): x for key, x in point.numbers.items()}, point.sizes)
        study = Study(run)
        origins.decisions.clear()  # each would be looked at again for every later run
        if any(not x.size and x.op and not x.call.nodes[1:] for x in study.nodes):  # type: ignore[union-attr]
            return None  # a window that is longer than its signal, say
        if any(map(_has_swapped_operands, study.nodes)):
            return None
        if study.root.label not in run.variables:  # a made-up name must not vary with the sizes
            study.root.label = self._output = self._output or study.root.label
        variables = {name: x for name, x in run.variables.items() if _is_numbers(x)}
        named: dict[Key, Any] = {str(x.label): x for x in study.nodes if x.label}
        named |= {name: renamed(x, study.copies) for name, x in (variables | run.inputs).items()}
        return Trial(self.question, point, study.nodes, study.root, {**point.sizes, **named})


def _has_swapped_operands(node: Node) -> bool:
    """NumPy exchanges a signal and a longer kernel, which no course means it to."""
    if not (node.op and node.op.composite and node.op.name in ("convolve", "correlate")):
        return False
    return np.size(node.args[1]) < np.size(node.args[2]) if len(node.args) > 2 else False


def _is_numbers(x: object) -> bool:
    if isinstance(x, list | tuple):
        return bool(x) and all(isinstance(item, Node | np.ndarray | Real) for item in x)
    return isinstance(x, Node | np.ndarray | np.generic | Real)
