"""Telling which of a function's numbers are sizes, by running it at others.

`len(X)` is a plain 5 by the time that the graph sees it. But if it is 12 when X has 12 rows, and
6 when X has 6, then it is n.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from ..engine import Node, history
from .exercise import Exercise, Run

Point = Mapping[str, int]  # a number for each size
Product = tuple[float, dict[str, Fraction]]  # a number, times powers of expressions in the sizes

# Sizes to try. Those declared first are the largest, as the cases outnumber the features.
LENGTHS = [7, 5, 4, 3, 6], [8, 4, 2, 6, 12, 3], [2, 3]


def _structure(run: Run) -> list[object]:
    nodes = history(run.output)
    place = {node: i for i, node in enumerate(nodes)}
    return [
        (x.op and x.op.name, x.ndim, [place[y] for y in x.inputs if isinstance(y, Node)])
        for x in nodes
    ]


def _units(run: Run) -> list[bool]:
    return [n == 1 for x in history(run.output) for n in x.shape]


class Family:
    """One run of an exercise, and others that differ from it only in their numbers and sizes."""

    def __init__(self, exercise: Exercise) -> None:
        self.exercise, self.rng = exercise, np.random.default_rng(0)
        for lengths in LENGTHS:
            try:
                self._start(next(exercise.runs(lengths, self.rng)))
                break
            except ValueError:
                if lengths is LENGTHS[-1]:
                    raise
        for _ in range(2):  # after pooling, say, an axis may have length 1 by accident
            if self.far and _units(self.base) != _units(self.far):
                self._start(self.far)
        if self.far is None and self.fixed:  # a Python loop over a size: keep it short
            short = {name: min(self.base.sizes[name], 3) for name in self.fixed}
            self._start(next(self._at(self.base.sizes | short), self.base))

    def _start(self, base: Run) -> None:
        self.base, self.structure = base, _structure(base)
        vars(self).pop("near", None)
        self.far = self._like({name: 2 * n + 2 for name, n in base.sizes.items()})

    def _at(self, sizes: Point, tries: int = 1) -> Iterator[Run]:
        for _ in range(tries):
            try:
                with np.errstate(all="ignore"):
                    yield self.exercise.run(self.exercise.draw(sizes, self.rng), sizes)
            except (ValueError, IndexError, ArithmeticError):
                return

    def _like(self, sizes: Point) -> Run | None:
        """A run at these sizes that took the same path through the function."""
        return next((x for x in self._at(sizes, 8) if _structure(x) == self.structure), None)

    @cached_property
    def near(self) -> dict[str, list[Run]]:
        """For each size, runs at which it alone is different."""
        found: dict[str, list[Run]] = {}
        for name, n in self.base.sizes.items():
            runs = (self._like({**self.base.sizes, name: m}) for m in (n + 1, n + 2, n + 5, 2 * n))
            found[name] = [run for run in runs if run][:3]
        return found

    @property
    def fixed(self) -> list[str]:
        """The sizes that cannot change without the graph changing too."""
        return [] if self.far else [name for name, runs in self.near.items() if not runs]

    @property
    def has_other_paths(self) -> bool:
        """Whether other numbers, at the same sizes, make the function do something else."""
        return any(_structure(run) != self.structure for run in self._at(self.base.sizes, 4))


def as_whole(values: Sequence[float], points: Sequence[Point]) -> str | None:
    """Whole numbers as an expression in the sizes, if a simple one gives them all.

    >>> points = [{"n": 5, "k": 3}, {"n": 6, "k": 3}, {"n": 5, "k": 4}, {"n": 9, "k": 4}]
    >>> as_whole([3, 4, 2, 6], points)
    'n - k + 1'
    """
    names, y = list(points[0]), np.array(values, float)
    sizes = np.array([[point[name] for name in names] for point in points], float)
    if not np.allclose(y, y.round(), 1e-9, 1e-9):
        return None
    slopes = np.linalg.lstsq(sizes - sizes[0], y - y[0], rcond=None)[0]
    for below in (1, 2, 3, 4):
        above = (below * slopes).round().astype(int)
        for extra in range(below):
            start = int(below * y[0].round() - sizes[0] @ above) + extra
            if np.array_equal((sizes @ above + start) // below, y.round()):
                pairs = sorted([*zip(above, names), (start, "")], key=lambda pair: pair[0] < 0)
                pairs.sort(key=lambda pair: not pair[1] and above.max(initial=0) > 0)
                terms = [
                    f"{a}*{x}".replace("1*", "") if abs(a) == 1 and x else f"{a}*{x}".rstrip("*")
                    for a, x in pairs
                    if a
                ]
                text = " + ".join(terms).replace("+ -", "- ") or "0"
                return text if below == 1 else f"{f'({text})' if terms[1:] else text}//{below}"
    found = _as_powers(y, dict(zip(names, sizes.T)))
    if found and found[0] == round(found[0]) and set(found[1].values()) <= {1, 2}:
        factors = [name for name, e in found[1].items() for _ in range(int(e))]
        return "*".join([str(round(found[0]))] * (found[0] != 1) + factors)
    return None


def as_product(values: Sequence[float], points: Sequence[Point]) -> Product | None:
    """Any numbers as a product of powers of the sizes, or of simple expressions in them."""
    y = np.array(values, float)
    if not np.isfinite(y).all() or not y.all():
        return None
    sizes = {name: np.array([point[name] for point in points], float) for name in points[0]}
    sizes = {name: column for name, column in sizes.items() if np.ptp(column)}
    if found := _as_powers(y, sizes):
        return found
    for e in map(Fraction, (1, -1, 0.5, -0.5)):
        for scale in (1, -1, 2, 0.5, -0.5):
            if (y / scale > 0).all() and (text := as_whole((y / scale) ** float(1 / e), points)):
                return scale, {text: e}
    for name, n in sizes.items():
        others = {f"{name} - 1": n - 1, f"{name} + 1": n + 1, f"np.log({name})": np.log(n)}
        for text, column in others.items():
            if column.all() and (found := _as_powers(y, sizes | {text: column})):
                return found
    return None


def _as_powers(y: np.ndarray, columns: dict[str, np.ndarray]) -> Product | None:
    if not columns or not y.all():
        return None
    logs = np.log(list(columns.values())).T
    slopes = np.linalg.lstsq(logs - logs[0], np.log(abs(y / y[0])), rcond=None)[0]
    powers = (4 * slopes).round() / 4
    rest = y / np.exp(logs @ powers)
    if not np.allclose(rest, rest[0], 1e-6, 0):
        return None
    short = float(f"{rest[0]:.6g}")
    exact = np.allclose(rest, short, 1e-12, 0) or not np.allclose(rest, rest[0], 1e-12, 0)
    exponents = {text: Fraction(e) for text, e in zip(columns, powers.tolist()) if e}
    return short if exact else float(rest[0]), exponents
