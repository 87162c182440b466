"""Kinks, masks and branches: which sides of them a trial is on, and how to reach the others.

Random points never find the far side of `np.clip(w, -5000, 5000)`. But each such place compares
two numbers, and their difference has a gradient, so Newton's method can walk there.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ...engine import Node, differentiate, youngest_first
from ...ops import Array, elementwise
from .inputs import Input
from .trial import Key, Point, Trial

Side = tuple[int, str, bool]  # which kink, its operation, and whether the first operand is greater
MOST_WALKS, MOST_STEPS = 12, 45
CLOSE = 0.01  # each side of a kink should have a trial this near to it


def is_epsilon(x: Node) -> bool:
    """Whether x is like `y + 1e-8`, which is as good as a kink where y is about that small."""
    return x.op is elementwise.add and any(isinstance(y, float) and 0 < y < 1e-3 for y in x.inputs)


def _kinks(trial: Trial) -> list[Node]:
    return [
        x
        for x in trial.nodes
        if x.op and x.op.elementwise and len(x.inputs) < 3 and x.op is not elementwise.truncate
        if x.op.kinked or x.dtype == bool or is_epsilon(x)
        if any(getattr(y, "differentiable", False) for y in x.inputs)
    ]


def _margin(kink: Node) -> Array:
    a, b = (*kink.args, 0)[:2]
    return np.broadcast_to(1.0 * a - b, kink.shape)


def sides(trial: Trial) -> dict[Side, Node]:
    """The sides that some entry is on, each with its kink."""
    return {
        (i, kink.op.name, above): kink  # type: ignore[union-attr]
        for i, kink in enumerate(_kinks(trial))
        for above in (False, True)
        if (_margin(kink) * (1 if above else -1) > 0).any()
    }


def far_sides(
    trials: list[Trial], run: Callable[[Point], Trial | None], inputs: Mapping[Key, Input]
) -> Iterator[Trial]:
    """Trials just across each kink, where none of the given ones is.

    Only there does a claim with the wrong threshold differ from the truth.
    """
    first: dict[Side, Trial] = {}  # the most ordinary, and so the best to set out from
    closest: dict[Side, tuple[float, Trial]] = {}

    def note(trial: Trial) -> None:
        for side, kink in sides(trial).items():
            first.setdefault(side, trial)
            gap = _gaps(kink, side).min()
            if side not in closest or gap < closest[side][0]:
                closest[side] = gap, trial

    def gap_across(side: Side) -> float:
        return closest.get((*side[:2], not side[2]), [np.inf])[0]

    for trial in trials:
        note(trial)
    tried: set[tuple[Side, Trial]] = set()
    for _ in range(MOST_WALKS):
        starts = [
            (side, first[side] if gap_across(side) == np.inf else nearest)
            for side, (_, nearest) in closest.items()
            if gap_across(side) > CLOSE
        ]
        if not (starts := [start for start in starts if start not in tried]):
            return
        side, start = max(starts, key=lambda start: gap_across(start[0]))
        tried.add((side, start))
        for trial in _walk(start, side, run, inputs):
            note(trial)
            yield trial


def _gaps(kink: Node, side: Side) -> Array:
    """How far each entry on this side is from the kink."""
    margin = _margin(kink) * (1 if side[2] else -1)
    return np.where(margin > 0, margin, np.inf)


def _walk(
    start: Trial, side: Side, run: Callable[[Point], Trial | None], inputs: Mapping[Key, Input]
) -> list[Trial]:
    trial, (i, name, above) = start, side
    moving = [key for key, x in inputs.items() if x.declared.facts <= {"positive", "unit"}]
    moving = [key for key in moving if not inputs[key].is_discrete]
    entry = _gaps(sides(start)[side], side).argmin()
    for _ in range(MOST_STEPS):
        kinks, numbers = _kinks(trial), trial.point.numbers
        if i >= len(kinks) or kinks[i].op.name != name or kinks[i].size <= entry:  # type: ignore[union-attr]
            return []
        margin = _margin(kinks[i]).flat[entry]
        if margin and (margin > 0) != above:  # we are across: go a little further too
            gone = {key: numbers[key] - start.point.numbers[key] for key in moving}
            further = (
                run(trial.point.moved({key: numbers[key] + t * gone[key] for key in moving}))
                for t in (0.01, 0.3)
            )
            return [trial, *(x for x in further if x and _is_allowed(x.point, inputs))]
        a, b = (*kinks[i].inputs, 0)[:2]
        difference = np.broadcast_to(a - b, kinks[i].shape).ravel()[entry]
        grads = differentiate(youngest_first(difference), np.float64(1), [])
        way = {key: grads[x] for key in moving if (x := trial.named[key]) in grads}
        steepness = sum(np.vdot(g, g) for g in way.values())
        if not 0 < steepness < np.inf:
            return []
        step = 1.02 * margin / steepness
        point = trial.point.moved({key: numbers[key] - step * g for key, g in way.items()})
        if not _is_allowed(point, inputs) or not (moved := run(point)):
            return []
        trial = moved
    return []


def _is_allowed(point: Point, inputs: Mapping[Key, Input]) -> bool:
    return all(x.is_free or x.allows(point.numbers[key], point.sizes) for key, x in inputs.items())
