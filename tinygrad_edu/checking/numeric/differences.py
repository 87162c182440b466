"""Measuring one slope by centred differences, and knowing how far to trust the measurement."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...ops import Array

# Three centred differences, unevenly spaced so that no period of f can hide between them. A cubic
# is fitted through them. A smooth f lies on that cubic; what is left over is round-off or a kink.
OFFSETS = np.array([-1, -0.618, -0.271, 0, 0.271, 0.618, 1])
POWERS = np.vander(OFFSETS, 4, increasing=True)
FIT = np.linalg.pinv(POWERS)

SHARP = 1e-4  # a measurement confirms a slope only if its error is at most this share of it
UNDERFLOW = 1e-150  # a rule that multiplies two numbers smaller than this gets 0


class Estimate(NamedTuple):
    """A slope, as measured with one step."""

    step: float
    slope: float
    roughness: float  # how far f strays from the cubic, as a slope
    round_off: float  # how far rounding alone could move the slope
    moved: Array  # which outputs changed at all

    @property
    def error(self) -> float:
        return 30 * self.roughness + self.round_off

    def allows(self, claimed: float, slack: float) -> bool:
        """Whether the claim is within the error, give or take its own round-off."""
        return abs(claimed - self.slope) <= self.error + slack + UNDERFLOW


def estimate(changes: Callable[[float], Array], weights: Array, step: float) -> Estimate:
    """The slope at 0 of `weights @ changes(t)`, where `changes(0)` is 0."""
    samples = np.array([changes(step * t) if t else 0 * weights for t in OFFSETS])
    heights = samples @ weights
    cubic = FIT @ heights
    roughness = np.abs(heights - POWERS @ cubic).max()
    moved = np.asarray(samples.any(axis=0))
    return Estimate(step, float(cubic[1] / step), float(roughness / step), 0, moved)


def steps_for(scale: float) -> list[float]:
    """Steps to try in turn. A long one beats round-off, and a short one stays clear of kinks."""
    steps = [1e-5 * scale, 1e-3 * scale, 1e-7 * scale]
    # The input's size is only a guess at the scale on which f bends: think of exp at 1e-9.
    return steps if 0.01 < scale < 1000 else [*steps, 1e-3, 1e-5]


def has_kink(estimates: Sequence[Estimate]) -> bool:
    """As the step shrinks, curvature fades and round-off grows. A kink looks just the same."""
    short, longer = sorted(estimates, key=lambda e: e.step)[:2]
    return short.roughness > short.round_off and 1 / 3 < longer.roughness / short.roughness < 3


def refutation(
    estimates: Sequence[Estimate], claimed: float, slack: float, height: float
) -> list[Estimate]:
    """The estimates that convict a claim: the most accurate, and others that tell the same story.

    One alone is not enough. Nor does an estimate count if f wiggled too fast for its step:
    it must be smooth beside its own slope, or beside `height`, the size of f.
    """
    clear = [
        e for e in estimates if e.roughness <= max(1e-10 * height / e.step, abs(e.slope) / 1000)
    ]
    if not clear or has_kink(estimates):
        return []
    best, *others = sorted(clear, key=lambda e: e.error)
    for e in estimates:  # a shorter step may see detail that the longer ones smooth over
        sees_more = e.roughness > 10 * e.round_off or not e.allows(best.slope, best.error)
        if e.step < best.step and sees_more and e.allows(claimed, slack):
            return []
    seconds = [
        e
        for e in others
        if not e.allows(claimed, slack)
        and abs(e.slope - best.slope) < abs(claimed - best.slope) / 3
    ]
    return [best, *seconds] if seconds and not best.allows(claimed, slack) else []
